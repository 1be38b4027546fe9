//! `/tribunal dismiss`: which finding is meant, and whether this person may close it.

use super::Answer::{self, Done, Refused};
use super::obey::Scene;
use crate::domain::FindingId;
use crate::domain::command::{Order, Source};
use crate::domain::ledger::{Entry, State};
use crate::domain::{Finding, Ledger, PullNumber};
use crate::github::Client;
use crate::store::Act;
use crate::worker::Setback;
use crate::{publish, render};

const USAGE: &str =
    "Write `/tribunal dismiss ID reason`, or `/tribunal dismiss reason` in the finding's thread.";

impl Scene<'_> {
    pub(super) async fn dismiss(&self, order: &Order, index: usize, words: &str) -> Result<Answer, Setback> {
        let (number, ledger) = (self.pull.number, self.worker.store.ledger(self.claim).await?);
        let (first, rest) = words.split_once(' ').unwrap_or((words, ""));
        let id = first.trim_matches(['`', '#', ':', ',']).to_ascii_lowercase();
        let is_id = FindingId::is_shaped(&id) && id.contains(|c: char| c.is_ascii_digit());
        let (entry, reason) = match ledger.entries.iter().find(|entry| entry.finding.id.as_str() == id) {
            Some(entry) => (Some(entry), rest),
            None if is_id => return Ok(Refused(format!("This pull request has no finding `{id}`."))),
            None => (finding_of_thread(&self.client, number, order.source, &ledger).await?, words),
        };
        let Some(Entry { finding, state, .. }) = entry else {
            return Ok(Refused(format!("Which finding? {USAGE}")));
        };
        let id = &finding.id;

        match state {
            State::Open => {}
            State::Fixed(_) => return Ok(Done(format!("`{id}` is fixed already."))),
            State::Dismissed(decision) => {
                return Ok(Done(format!("`{id}` has been dismissed by {}.", render::line(&decision.by))));
            }
        }
        if reason.is_empty() {
            return Ok(Refused(format!("A dismissal needs a reason, for the record. {USAGE}")));
        }
        let is_author =
            self.pull.author.as_ref().is_some_and(|author| author.eq_ignore_ascii_case(&order.author));
        if is_author && !self.author_may_dismiss(finding, &ledger).await? {
            let why = "can block your own pull request, so someone else with write access has to dismiss it";
            return Ok(Refused(format!("`{id}` {why} (`gate.author_may_dismiss`).")));
        }

        let done = format!("Dismissed `{id}`. It stays quiet until its code changes.");
        let answer = self.act(order, index, Act::Dismiss(finding, reason), &done, &done).await?;
        let resolve = async {
            let thread = publish::thread_of(&self.client.own_thread_comments(number).await?, id);
            self.client.mark_threads(number, thread.map(|thread| (thread, true)).as_slice()).await
        };
        if let Err(error) = resolve.await {
            tracing::warn!("a dismissed finding's thread stays open: {error}");
        }
        Ok(answer)
    }

    /// A question or an older defect of blocking severity counts as a blocker, since a later push can make it one.
    async fn author_may_dismiss(&self, finding: &Finding, ledger: &Ledger) -> Result<bool, Setback> {
        let policy = self.policy().await?;
        let adds_risk = finding.counts() && policy.gate.too_risky(&ledger.open_findings());
        Ok(policy.author_may_dismiss || !(finding.severity >= policy.gate.block_on || adds_risk))
    }
}

pub async fn finding_of_thread<'a>(
    client: &Client,
    pull: PullNumber,
    source: Source,
    ledger: &'a Ledger,
) -> Result<Option<&'a Entry>, Setback> {
    let Source::Thread { thread, .. } = source else { return Ok(None) };
    let mut comments = client.own_thread_comments(pull).await?;
    comments.retain(|comment| comment.id == thread);
    Ok(ledger.entries.iter().find(|entry| publish::thread_of(&comments, &entry.finding.id).is_some()))
}
