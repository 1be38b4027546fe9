//! The checkpoint keys of the releases up to database format 5, so that a review which one of them left
//! unfinished does not pay for its answers again.

use super::candidate::{Candidate, FindingText, MAX_CODE_SHOWN};
use super::prompts::{excerpt, fence, quote_lines};
use super::session::Session;
use crate::agent::Interrupted;
use crate::domain::text::digest;

/// The key of a finder's saved answer about this diff, if there is one.
pub async fn finder(session: &Session, pass: &str, diff_id: &str) -> Result<Option<String>, Interrupted> {
    if_saved(session, format!("{pass}/{diff_id}")).await
}

/// The key of a saved verdict on this candidate, if there is one. It cannot vouch for a merge, which it never saw.
pub async fn verifier(session: &Session, candidate: &Candidate) -> Result<Option<String>, Interrupted> {
    let mut claim = FindingText::from(candidate).in_full();
    // Those releases trimmed the first line of each piece of code.
    let code = |code: &str| quote_lines(excerpt(code, MAX_CODE_SHOWN).trim());
    let quote = &candidate.location.quote;
    claim = claim.replacen(&quote_lines(&excerpt(quote, MAX_CODE_SHOWN)), &code(quote), 1);
    if let Some(fix) = &candidate.fix {
        claim += &format!("Proposed fix:\n{}", code(&fix.code));
    }
    let guidance = session.prepared.policy.verifier_guidance.join("\n\n");
    let key = if_saved(session, format!("verifier/{}", digest([fence(&claim), guidance]))).await?;
    Ok(if candidate.merged_with.is_empty() { key } else { None })
}

async fn if_saved(session: &Session, key: String) -> Result<Option<String>, Interrupted> {
    Ok(session.store.load(&key).await?.map(|_| key))
}
