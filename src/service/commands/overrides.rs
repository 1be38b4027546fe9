//! `override`.

use super::execution::{CommandResult, Execution};
use crate::domain::Repository;
use crate::domain::job::{Job, JobKind};
use crate::domain::ledger::DecisionKind;
use crate::github::RetryPolicy;
use crate::render;
use crate::service::{ErrorKind, Service, ServiceError, cancel, reports};
use crate::store::{NewDecision, NewTask};

impl Service {
    /// Whether `gate.override_by` names the person, or a team of theirs.
    pub(super) async fn is_named_to_override(
        &self,
        repository: &Repository,
        login: &str,
    ) -> Result<bool, ServiceError> {
        let layers = self.layers(repository).await?;
        if let Some(problem) = layers.problem() {
            let message = format!(
                "{} Until that is fixed, an override needs the maintain or admin role.",
                render::line(&problem)
            );
            return Err(ServiceError::new(ErrorKind::Forbidden, message));
        }
        let policy = layers.policy();
        if policy.names_to_override(login) {
            return Ok(true);
        }
        for team in policy.teams_to_override(repository.name.owner()) {
            match self.app()?.repository(repository).is_team_member(team, login).await {
                Ok(true) => return Ok(true),
                Ok(false) => {}
                Err(error) if error.retry_policy() == RetryPolicy::GiveUp => {
                    let message = format!("The teams in `gate.override_by` cannot be checked: {error}.");
                    return Err(ServiceError::new(ErrorKind::Forbidden, message));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(false)
    }
}

impl Execution<'_> {
    pub(super) async fn override_check(&self, reason: &str) -> Result<CommandResult, ServiceError> {
        if reason.is_empty() {
            let usage = "An override needs a reason, for the record: `/tribunal override reason`.";
            return Err(ServiceError::new(ErrorKind::Invalid, usage));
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
        let by = self.context.author;
        let decision =
            NewDecision { kind: DecisionKind::Override, finding: None, by, reason, patch_id: None };
        tx.add_decision(subject, decision).await?;
        tx.enqueue(&Job::RecordPatch, subject, NewTask::default()).await?;
        let report =
            tx.last_report(subject).await?.unwrap_or_else(|| cancel::blank_report(subject, None, gate));
        let reason = "The review was overridden.";
        match tx.active_task(JobKind::Review, subject).await? {
            Some(review) => cancel::stop_review(&mut tx, review.id, report, reason).await?,
            None => reports::reissue(&mut tx, subject, report, reason).await?,
        }
        let head = subject.head.short();
        let reply =
            format!("Overridden for {head}. That holds through a rebase, and ends when the patch changes.");
        self.commit(tx, CommandResult::reply(reply)).await
    }
}
