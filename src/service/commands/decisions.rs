//! `dismiss` and `override`.

use super::execution::{CommandResult, Execution};
use crate::domain::command::Source;
use crate::domain::job::JobKind;
use crate::domain::ledger::{Entry, State};
use crate::domain::{Finding, FindingId, Ledger, PullNumber};
use crate::github::{self, Client};
use crate::service::{ErrorKind, ServiceError, cancel, ledgers, reports};
use crate::{publish, render};

const DISMISS_USAGE: &str =
    "Write `/tribunal dismiss ID reason`, or `/tribunal dismiss reason` in the finding's thread.";

impl Execution<'_> {
    pub(super) async fn override_check(&self, reason: &str) -> Result<CommandResult, ServiceError> {
        if reason.is_empty() {
            return Err(invalid("An override needs a reason, for the record: `/tribunal override reason`."));
        }
        self.require_reviewable().await?;
        self.require_seen_head().await?;
        let subject = &self.subject;
        let gate = self.service.gate_or_strictest(&subject.repository).await;
        let mut tx = self.begin().await?;
        self.sync_pull(&mut tx).await?;
        if tx.override_of(subject).await?.is_some() {
            return self.commit(tx, CommandResult::reply("This commit is overridden already.")).await;
        }
        tx.add_decision(subject, None, self.context.author, reason).await?;
        let report =
            tx.last_report(subject).await?.unwrap_or_else(|| cancel::blank_report(subject, None, gate));
        let reason = "A maintainer waived the review.";
        match tx.active_task(JobKind::Review, subject).await? {
            Some(review) => cancel::stop_review(&mut tx, review.id, report, reason).await?,
            None => reports::reissue(&mut tx, subject, report, reason).await?,
        }
        let reply = format!("Overridden for {}. The next commit is reviewed as usual.", subject.head.short());
        self.commit(tx, CommandResult::reply(reply)).await
    }

    /// `arguments` are a finding's id, unless the thread tells it, and a reason.
    pub(super) async fn dismiss(&self, arguments: &str) -> Result<CommandResult, ServiceError> {
        self.require_open()?;
        let ledger = ledgers::load(&mut self.service.store.read(), &self.subject).await?;
        let (Entry { finding, state, .. }, reason) = self.named_finding(&ledger, arguments).await?;
        let id = &finding.id;
        match state {
            State::Open => {}
            State::Fixed(_) => return Ok(CommandResult::reply(format!("`{id}` is fixed already."))),
            State::Dismissed(decision) => {
                return Ok(CommandResult::reply(format!(
                    "`{id}` has been dismissed by {}.",
                    render::line(&decision.by)
                )));
            }
        }
        if reason.is_empty() {
            return Err(invalid(format!("A dismissal needs a reason, for the record. {DISMISS_USAGE}")));
        }
        self.require_may_dismiss(finding, &ledger).await?;

        let subject = &self.subject;
        let mut tx = self.begin().await?;
        self.sync_pull(&mut tx).await?;
        tx.add_decision(subject, Some(finding), self.context.author, reason).await?;
        // On a draft no new report is stored now, so the next webhook must not settle for the old one.
        if let Some(last) = tx.last_reported_review(subject).await? {
            tx.clear_final(last).await?;
        }
        // An active review applies the dismissal when it ends.
        if tx.pull(subject).await?.is_ready_at(subject)
            && tx.active_task(JobKind::Review, subject).await?.is_none()
            && let Some(report) = tx.last_report(subject).await?
        {
            reports::reissue(&mut tx, subject, report, "A finding was dismissed.").await?;
        }
        let reply = format!("Dismissed `{id}`. It stays quiet until its code changes.");
        let result = self.commit(tx, CommandResult::reply(reply)).await?;
        if let Err(error) = self.resolve_thread(id).await {
            tracing::warn!("cannot resolve a dismissed finding's thread: {error}");
        }
        Ok(result)
    }

    /// The finding, and the rest of the arguments.
    async fn named_finding<'a>(
        &self,
        ledger: &'a Ledger,
        arguments: &'a str,
    ) -> Result<(&'a Entry, &'a str), ServiceError> {
        let (first, rest) = arguments.split_once(' ').unwrap_or((arguments, ""));
        let id = first.trim_matches(['`', '#', ':', ',']).to_ascii_lowercase();
        if let Some(entry) = ledger.entries.iter().find(|entry| entry.finding.id.as_str() == id) {
            return Ok((entry, rest));
        }
        if FindingId::is_shaped(&id) && id.contains(|c: char| c.is_ascii_digit()) {
            return Err(invalid(format!("This pull request has no finding `{id}`.")));
        }
        match finding_of_thread(&self.client, self.pull.number, self.context.source, ledger).await? {
            Some(entry) => Ok((entry, arguments)),
            None => Err(invalid(format!("Which finding? {DISMISS_USAGE}"))),
        }
    }

    /// A question or an older defect of blocking severity counts as a blocker, since a later push can make it one.
    async fn require_may_dismiss(&self, finding: &Finding, ledger: &Ledger) -> Result<(), ServiceError> {
        if !self.pull.author.as_ref().is_some_and(|author| author.eq_ignore_ascii_case(self.context.author)) {
            return Ok(());
        }
        let policy = self.service.policy(&self.pull.repository).await?;
        let adds_risk = finding.affects_verdict() && policy.gate.too_risky(&ledger.open_findings());
        if !policy.author_may_dismiss && (finding.severity >= policy.gate.block_on || adds_risk) {
            let message = format!(
                "`{}` can block your own pull request, so someone else with write access has to dismiss it \
                 (`gate.author_may_dismiss`).",
                finding.id
            );
            return Err(ServiceError::new(ErrorKind::Forbidden, message));
        }
        Ok(())
    }

    async fn resolve_thread(&self, finding: &FindingId) -> Result<(), github::Error> {
        let comments = self.client.own_thread_comments(self.pull.number).await?;
        let Some(thread) = publish::thread_of(&comments, finding) else { return Ok(()) };
        self.client.set_threads_resolved(self.pull.number, &[(thread, true)]).await
    }
}

/// The finding in whose thread a command was given.
pub async fn finding_of_thread<'a>(
    client: &Client,
    pull: PullNumber,
    source: Option<Source>,
    ledger: &'a Ledger,
) -> Result<Option<&'a Entry>, github::Error> {
    let Some(Source::Thread { thread, .. }) = source else { return Ok(None) };
    let mut comments = client.own_thread_comments(pull).await?;
    comments.retain(|comment| comment.id == thread);
    Ok(ledger.entries.iter().find(|entry| publish::thread_of(&comments, &entry.finding.id).is_some()))
}

fn invalid(message: impl Into<String>) -> ServiceError {
    ServiceError::new(ErrorKind::Invalid, message)
}
