//! `dismiss`, and resolving a finding's thread.

use super::execution::{CommandResult, Execution};
use crate::domain::command::{Role, Source, is_bot};
use crate::domain::ledger::{Decision, DecisionKind, Entry, State};
use crate::domain::{Finding, FindingId, Ledger, PullNumber};
use crate::github::{self, Client};
use crate::service::{ErrorKind, ServiceError, ledgers, memories, reports};
use crate::store::{NewDecision, Tx};
use crate::{publish, render};

const USAGE: &str =
    "Write `/tribunal dismiss ID reason`, or `/tribunal dismiss reason` in the finding's thread.";

impl Execution<'_> {
    /// `arguments` are the ids of findings, unless the thread tells which, and a reason. If one is refused, all are.
    pub(super) async fn dismiss(&self, arguments: &str) -> Result<CommandResult, ServiceError> {
        self.require_open()?;
        let ledger = ledgers::load(&mut self.service.store.read(), &self.subject).await?;
        let (entries, reason) = self.named_findings(&ledger, arguments).await?;
        self.dismiss_entries(&ledger, &entries, reason).await
    }

    pub(super) async fn dismiss_one(&self, id: &str, reason: &str) -> Result<CommandResult, ServiceError> {
        self.require_open()?;
        let ledger = ledgers::load(&mut self.service.store.read(), &self.subject).await?;
        let entry = ledger.entries.iter().find(|it| it.finding.id.as_str() == id && it.state == State::Open);
        let entry = entry
            .ok_or_else(|| ServiceError::conflict("This is not an open finding of the pull request."))?;
        self.dismiss_entries(&ledger, &[entry], reason).await
    }

    async fn dismiss_entries(
        &self,
        ledger: &Ledger,
        entries: &[&Entry],
        reason: &str,
    ) -> Result<CommandResult, ServiceError> {
        let open: Vec<_> =
            entries.iter().filter(|it| it.state == State::Open).map(|it| &it.finding).collect();
        if reason.is_empty() && !open.is_empty() {
            return Err(invalid(format!("A dismissal needs a reason, for the record. {USAGE}")));
        }
        for finding in &open {
            if !self.may_dismiss(finding, ledger).await? {
                let id = &finding.id;
                let message = format!(
                    "`{id}` can block your own pull request, so someone else with write access has to dismiss it \
                     (`gate.author_may_dismiss`)."
                );
                return Err(ServiceError::new(ErrorKind::Forbidden, message));
            }
        }

        let is_remembered =
            !reason.is_empty() && !self.is_own_change().await? && !is_bot(self.context.author);
        let mut tx = self.begin().await?;
        self.add_dismissals(&mut tx, &open, reason).await?;
        let mut lines = Vec::new();
        for entry in entries {
            let mut line = describe(entry);
            // A finding that its author dismissed, or whose thread was resolved, can still be given a reason to remember.
            if is_remembered
                && matches!(entry.state, State::Open | State::Dismissed(Decision { basis: None, .. }))
                && let Some(id) =
                    memories::add_dismissal(&mut tx, &self.subject, entry, self.context.author, reason)
                        .await?
            {
                line += &format!(" Later pull requests will remember this, as entry {id}.");
            }
            lines.push(line);
        }
        let result = self.commit(tx, CommandResult::reply(lines.join("\n\n"))).await?;
        let ids: Vec<_> = open.iter().map(|finding| &finding.id).collect();
        publish::resolve_threads(&self.client, self.pull.number, &ids).await;
        Ok(result)
    }

    /// It has no reason, so it is not remembered. Only a blocker's thread is told what came of it.
    pub(super) async fn dismiss_resolved(&self) -> Result<CommandResult, ServiceError> {
        let Some(Source::Thread { thread, .. }) = self.context.source else {
            return Ok(CommandResult::default());
        };
        let ledger = ledgers::load(&mut self.service.store.read(), &self.subject).await?;
        let entry = finding_of_thread(&self.client, self.pull.number, self.context.source, &ledger).await?;
        let Some(Entry { finding, state: State::Open, .. }) = entry else {
            return Ok(CommandResult::default());
        };
        // A late webhook can come after the thread was opened again.
        if !self.pull.open || !self.client.is_thread_resolved(self.pull.number, thread).await? {
            return Ok(CommandResult::default());
        }
        let gate = self.service.layers(&self.pull.repository).await?.gate_for_closing();
        let can_block = gate.can_block(finding, &ledger.open_findings());
        let if_blocker =
            |text: String| CommandResult { reply: can_block.then_some(text), ..CommandResult::default() };
        let id = &finding.id;
        if !self.may_dismiss(finding, &ledger).await? {
            return Ok(if_blocker(format!(
                "Resolving this thread did not close `{id}`. A push that fixes it will. If it is wrong, reply here and \
                 say why. {} can dismiss it with `/tribunal dismiss reason`.",
                render::who_may_dismiss(&gate)
            )));
        }
        let mut tx = self.begin().await?;
        self.add_dismissals(&mut tx, &[finding], "Resolved its thread.").await?;
        let by = render::line(self.context.author);
        self.commit(tx, if_blocker(format!("Dismissed `{id}`, since {by} resolved this thread."))).await
    }

    async fn add_dismissals(
        &self,
        tx: &mut Tx,
        findings: &[&Finding],
        reason: &str,
    ) -> Result<(), ServiceError> {
        if findings.is_empty() {
            return Ok(());
        }
        self.sync_pull(tx).await?;
        for &finding in findings {
            let (kind, by) = (DecisionKind::Dismissal, self.context.author);
            tx.add_decision(
                &self.subject,
                NewDecision { kind, finding: Some(finding), by, reason, patch_id: None },
            )
            .await?;
        }
        Ok(reports::reissue_without_closed(tx, &self.subject, "A finding was dismissed.").await?)
    }

    /// The findings, and the rest of the arguments.
    async fn named_findings<'a>(
        &self,
        ledger: &'a Ledger,
        arguments: &'a str,
    ) -> Result<(Vec<&'a Entry>, &'a str), ServiceError> {
        let mut entries: Vec<&Entry> = Vec::new();
        let mut reason = arguments;
        loop {
            let next =
                if entries.is_empty() { reason } else { reason.strip_prefix("and ").unwrap_or(reason) };
            let (word, rest) = next.split_once([' ', ',']).unwrap_or((next, ""));
            let id = word.trim_matches(['`', '#', ':', '.', ';']).to_ascii_lowercase();
            match ledger.entries.iter().find(|entry| entry.finding.id.as_str() == id) {
                Some(entry) if entries.contains(&entry) => {}
                Some(entry) => entries.push(entry),
                None if FindingId::is_shaped(&id) && id.contains(|c: char| c.is_ascii_digit()) => {
                    return Err(invalid(format!("This pull request has no finding `{id}`.")));
                }
                None => break,
            }
            reason = rest.trim_start();
        }
        if entries.is_empty() {
            let entry =
                finding_of_thread(&self.client, self.pull.number, self.context.source, ledger).await?;
            entries.push(entry.ok_or_else(|| invalid(format!("Which finding? {USAGE}")))?);
        }
        Ok((entries, reason))
    }

    async fn may_dismiss(&self, finding: &Finding, ledger: &Ledger) -> Result<bool, ServiceError> {
        if self.context.role < Role::Writer || !self.is_own_change().await? {
            return Ok(self.context.role >= Role::Writer);
        }
        let gate = self.service.layers(&self.pull.repository).await?.gate_for_closing();
        Ok(gate.author_may_dismiss || !gate.can_block(finding, &ledger.open_findings()))
    }

    /// A bot's pull request also belongs to the last person who pushed to it.
    async fn is_own_change(&self) -> Result<bool, ServiceError> {
        if self.is_by_author() || !self.pull.author.as_deref().is_some_and(is_bot) {
            return Ok(self.is_by_author());
        }
        let stored =
            self.service.store.read().find_pull(self.subject.repository.id, self.pull.number).await?;
        let pusher = stored.and_then(|pull| pull.other_pusher);
        Ok(pusher.is_some_and(|login| login.eq_ignore_ascii_case(self.context.author)))
    }
}

/// What a dismissal does to a finding that was in this state.
fn describe(entry: &Entry) -> String {
    let id = &entry.finding.id;
    match &entry.state {
        State::Open => format!("Dismissed `{id}`. It stays quiet until its code changes."),
        State::Fixed(_) => format!("`{id}` is fixed already."),
        State::Dismissed(decision) if decision.is_withdrawal() => format!("`{id}` has been withdrawn."),
        State::Dismissed(decision) => format!("`{id}` has been dismissed by {}.", render::line(&decision.by)),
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
    if ledger.entries.is_empty() {
        return Ok(None);
    }
    let mut comments = client.own_thread_comments(pull).await?;
    comments.retain(|comment| comment.id == thread);
    Ok(ledger.entries.iter().find(|entry| publish::thread_of(&comments, &entry.finding.id).is_some()))
}

fn invalid(message: impl Into<String>) -> ServiceError {
    ServiceError::new(ErrorKind::Invalid, message)
}
