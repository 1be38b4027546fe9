//! Decides, before anything is spent, whether a pull request is reviewed, skipped, held or left alone.

use super::{Setback, Worker};
use crate::config::{Policy, Trigger};
use crate::domain::command::Role;
use crate::domain::{Hold, Pull, Report, Review};
use crate::store::{Claim, Standing};

impl Worker {
    /// Anyone can open a pull request on a public repository, and each would spend the operator's money.
    pub(super) async fn is_outsiders(&self, pull: &Pull) -> Result<bool, Setback> {
        let Some(author) = pull.author.as_ref().filter(|_| pull.public && pull.from_fork) else {
            return Ok(pull.public && pull.from_fork);
        };
        Ok(self.github.repository(&pull.repository).role(author).await? < Role::Writer)
    }
}

/// What holds the review back whatever the settings say. Nothing of such a pull request is fetched.
pub async fn hold(worker: &Worker, pull: &Pull, standing: &Standing) -> Result<Option<Hold>, Setback> {
    Ok(match standing {
        Standing { scope: Some(_), .. } => None,
        Standing { paused_by: Some(by), .. } => Some(Hold::Paused { by: by.clone() }),
        Standing { unasked: true, .. } => Some(Hold::BeforeInstall),
        _ => worker.is_outsiders(pull).await?.then_some(Hold::Outsider),
    })
}

pub enum Triage {
    GoAhead,
    /// The task has ended.
    Settled,
    /// A command came in between, so the question is open again.
    Overtaken,
}

pub async fn decide(
    worker: &Worker,
    claim: &Claim,
    pull: &Pull,
    standing: &Standing,
    hold: Option<Hold>,
    policy: &Policy,
) -> Result<Triage, Setback> {
    if policy.exempts_branch(pull) {
        worker.store.exempt(claim).await?;
        return Ok(Triage::Settled);
    }
    if standing.scope.is_some() {
        return Ok(Triage::GoAhead);
    }
    let exempt_author = pull.author.as_ref().filter(|author| policy.exempts_author(author));
    let skipped =
        exempt_author.map(|author| format!("pull requests by {author} are exempt (review.skip_authors)."));
    let trigger = if standing.pushed { Trigger::Push } else { Trigger::Opened };
    let waiting = hold.or_else(|| (!policy.triggers.contains(&trigger)).then_some(Hold::OnRequest));
    if skipped.is_none() && waiting.is_none() && !standing.overridden {
        return Ok(Triage::GoAhead);
    }
    let review = Review {
        head: Some(pull.head.clone()),
        waiting: waiting.filter(|_| skipped.is_none()),
        skipped,
        ..Review::default()
    };
    let report = Report::new(review, policy.gate);
    tracing::info!(outcome = %report.outcome, "not reviewed");
    let settled = worker.store.settle_review(claim, standing, report).await?;
    Ok(if settled { Triage::Settled } else { Triage::Overtaken })
}
