//! Decides, before anything is spent, whether a pull request is reviewed, skipped or waits for a person.

use super::Worker;
use crate::config::{Policy, Trigger};
use crate::domain::{Context, Hold, Pull, Report, Review};
use crate::git::Checkout;
use crate::queue::JobError;
use crate::service::reviews::{self, TriageFacts};
use crate::store::{Lease, PullVersion};

pub struct ReviewInputs {
    pub checkout: Checkout,
    pub context: Context,
    pub policy: Policy,
}

/// Fetches the change if it is to be reviewed. Otherwise the task has ended.
pub async fn run(
    worker: &Worker,
    lease: &Lease,
    pull: &Pull,
    version: PullVersion,
) -> Result<Option<ReviewInputs>, JobError> {
    let store = &worker.store;
    loop {
        let facts = reviews::triage_facts(&mut store.read(), lease).await?;
        let hold = hold(worker, pull, &facts).await?;
        // Nothing of a pull request that waits for a person is fetched.
        let fetched = if hold.is_none() { Some(worker.check_out_with_context(pull).await?) } else { None };
        let policy = worker.policy(pull, fetched.as_ref().map(|(checkout, _)| checkout)).await?;
        if policy.exempts_branch(pull) {
            if !reviews::exempt(store, lease, version).await? {
                return Err(JobError::waiting("the pull request changed while it was being read"));
            }
            return Ok(None);
        }
        let Some(report) = report_without_review(pull, &facts, hold, &policy) else {
            return Ok(fetched.map(|(checkout, context)| ReviewInputs { checkout, context, policy }));
        };
        tracing::info!(outcome = %report.outcome, "not reviewed");
        if reviews::skip(store, lease, &facts, report).await? {
            return Ok(None);
        }
    }
}

/// What makes the review wait whatever the settings say.
async fn hold(worker: &Worker, pull: &Pull, facts: &TriageFacts) -> Result<Option<Hold>, JobError> {
    Ok(match facts {
        TriageFacts { is_requested: true, .. } => None,
        TriageFacts { paused_by: Some(by), .. } => Some(Hold::Paused { by: by.clone() }),
        TriageFacts { predates_install: true, .. } => Some(Hold::BeforeInstall),
        _ => worker.service.is_from_outsider(pull).await?.then_some(Hold::Outsider),
    })
}

/// `None` if the review goes ahead.
fn report_without_review(
    pull: &Pull,
    facts: &TriageFacts,
    hold: Option<Hold>,
    policy: &Policy,
) -> Option<Report> {
    if facts.is_requested {
        return None;
    }
    let mut review = Review { head: Some(pull.head.clone()), ..Review::default() };
    let trigger = if facts.has_earlier_result { Trigger::Push } else { Trigger::Opened };
    if let Some(author) = pull.author.as_ref().filter(|author| policy.exempts_author(author)) {
        review.skipped = Some(format!("pull requests by {author} are exempt (review.skip_authors)."));
    } else if hold.is_some() {
        review.waiting = hold;
    } else if !policy.triggers.contains(&trigger) {
        review.waiting = Some(Hold::OnRequest);
    } else if !facts.is_overridden {
        return None;
    }
    Some(Report::new(review, policy.gate))
}
