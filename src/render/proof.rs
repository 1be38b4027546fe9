//! Proofs in Markdown. The command line prints the same words without the markup.

use super::cross::{Destination, cost_line, patch_block};
use super::finding::{fold, headline};
use super::sanitize::{code_block, code_span, line, sanitize};
use super::summary::price_warning;
use crate::domain::Sha;
use crate::domain::proof::{Proof, ProofReport, ProofResult};
use crate::domain::text::{count, shorten, suffix};

/// With these limits, a proof and its patch fit in one GitHub comment.
const MAX_TEST_BYTES: usize = 6000;
const MAX_OUTPUT_BYTES: usize = 3000;
const MAX_NOTICES: usize = 30;

/// `patch_place` says where the user can get the patch.
pub fn proof(
    proof: &Proof,
    head: Option<&Sha>,
    destination: Destination,
    patch_place: Option<&str>,
) -> String {
    let code = head.map_or("the working tree", Sha::short);
    let result = match proof.result {
        ProofResult::Reproduced => {
            format!("**Reproduced.** The test fails on {code}, and passes with the fix.")
        }
        ProofResult::NotReproduced => format!(
            "**Not reproduced.** The test passes on {code}. That does not clear the finding: check that it tests the right case."
        ),
        ProofResult::Inconclusive => {
            let reason = line(&shorten(proof.reason.as_deref().unwrap_or_default(), 2000));
            format!("**Inconclusive** on {code}, after {}. {reason}", count(proof.attempts, "attempt"))
        }
    };
    let mut blocks = vec![headline(&proof.finding), result, sanitize(&proof.summary, None)];
    if let Some(test) = &proof.test {
        let (language, text) = match &test.diff {
            Some(diff) => ("diff", diff),
            None => (test.path.extension().unwrap_or_default(), &test.content),
        };
        blocks.push(format!("The test, in {}:", code_span(&test.path.to_string())));
        blocks.push(code_block(language, &shorten(text, MAX_TEST_BYTES)));
    }
    if !proof.output.trim().is_empty() {
        let output = code_block("text", suffix(&proof.output, MAX_OUTPUT_BYTES).trim_start_matches('\n'));
        blocks.push(match (destination, proof.result) {
            (Destination::Comment, ProofResult::NotReproduced) => fold("The end of its output", &output),
            _ => format!("The end of its output:\n\n{output}"),
        });
    }
    if proof.result == ProofResult::Reproduced {
        let place = patch_place.map(code_span);
        blocks.extend(place.map(|place| format!("The test and the fix, for `git apply`, are at {place}.")));
        blocks.push("The fix was only run against this one test file.".to_owned());
        blocks.extend(patch_block(&proof.patch, destination));
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n")
}

/// The counts, what was left out, and the cost. A comment also lists the findings, whose proofs are in their threads.
pub fn proof_summary(report: &ProofReport, destination: Destination) -> String {
    let mut counts = Vec::new();
    for result in [ProofResult::Reproduced, ProofResult::NotReproduced, ProofResult::Inconclusive] {
        let number = report.proofs.iter().filter(|proof| proof.result == result).count();
        counts.extend((number > 0).then(|| format!("{number} {}", result.words())));
    }
    let mut blocks = vec![match (counts.is_empty(), &report.reason) {
        (true, None) => "**There is no finding to prove.**".to_owned(),
        (true, Some(_)) => "**Nothing was proved.**".to_owned(),
        (false, _) => format!("**Proofs: {}.**", counts.join(", ")),
    }];
    blocks.extend(report.reason.as_deref().map(|reason| line(&shorten(reason, 3000))));
    let mut entries = Vec::new();
    if destination == Destination::Comment {
        entries.extend(
            report
                .proofs
                .iter()
                .map(|proof| format!("- {}: {}", headline(&proof.finding), proof.result.words())),
        );
    }
    entries.extend(report.notices.iter().take(MAX_NOTICES).map(|notice| format!("- {}", line(notice))));
    if report.notices.len() > MAX_NOTICES {
        entries.push(format!("- And {} more.", report.notices.len() - MAX_NOTICES));
    }
    blocks.extend((!entries.is_empty()).then(|| entries.join("\n")));
    blocks.extend((report.usage.calls > 0).then(|| cost_line(&report.usage)));
    blocks.extend(price_warning(&report.stages, code_span));
    blocks.join("\n\n")
}
