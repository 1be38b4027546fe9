//! Decides, before anything is spent, whether a pull request is reviewed, skipped or waits for a person.

use std::sync::Arc;

use super::{Worker, overrides};
use crate::config::{Policy, Settings, Trigger};
use crate::domain::{Context, Hold, Pull, Report, Review};
use crate::git::Checkout;
use crate::queue::JobError;
use crate::service::reviews::{self, TriageFacts};
use crate::store::{Lease, PullVersion};

pub struct ReviewInputs {
    pub checkout: Checkout,
    pub context: Context,
    /// With the shared settings.
    pub settings: Arc<Settings>,
    pub policy: Policy,
    /// Why an exempt author's pull request is reviewed.
    pub notice: Option<String>,
}

/// Fetches the change if it is to be reviewed. Otherwise the task has ended.
pub async fn run(
    worker: &Worker,
    lease: &Lease,
    pull: &Pull,
    version: PullVersion,
) -> Result<Option<ReviewInputs>, JobError> {
    let store = &worker.store;
    overrides::carry_forward(worker, lease, pull).await?;
    loop {
        let facts = reviews::triage_facts(&mut store.read(), lease).await?;
        let hold = hold(worker, pull, &facts).await?;
        // Nothing of a pull request that waits for a person is fetched.
        let fetched = if hold.is_none() { Some(worker.check_out_with_context(pull).await?) } else { None };
        let layers = worker.layers(pull, fetched.as_ref().map(|(checkout, _)| checkout)).await?;
        let policy = layers.policy();
        if policy.exempts_branch(pull) {
            if !reviews::exempt(store, lease, version).await? {
                return Err(JobError::waiting("the pull request changed while it was being read"));
            }
            return Ok(None);
        }
        let exemption = exemption(worker, pull, &facts, &policy).await?;
        let Some(report) = report_without_review(pull, &facts, hold, &exemption, &policy) else {
            let notice = if let Exemption::Lost(reason) = exemption { Some(reason) } else { None };
            let settings = layers.settings;
            return Ok(fetched.map(|(checkout, context)| ReviewInputs {
                checkout,
                context,
                settings,
                policy,
                notice,
            }));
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

/// What `review.skip_authors` means for a pull request.
enum Exemption {
    None,
    /// With the author's login.
    Applies(String),
    /// With a sentence that says why.
    Lost(String),
}

/// Anyone can put another's name on a commit, so only GitHub's word on who pushed counts: its webhooks, and its record
/// of the branch, which also has the pushes from before the pull request was opened.
async fn exemption(
    worker: &Worker,
    pull: &Pull,
    facts: &TriageFacts,
    policy: &Policy,
) -> Result<Exemption, JobError> {
    let Some(author) = pull.author.as_ref().filter(|author| policy.exempts_author(author)) else {
        return Ok(Exemption::None);
    };
    let client = worker.github.repository(&pull.repository);
    let pushes = if pull.from_fork { Vec::new() } else { client.pushes(&pull.head_branch).await? };
    let mut pushers =
        pushes.iter().map(|push| push.actor.as_ref().map_or("an unknown account", |it| &it.login));
    let other = facts.other_pusher.as_deref().or(pushers.find(|login| !login.eq_ignore_ascii_case(author)));
    let is_whole_record = pushes.first().is_some_and(|it| it.after == pull.head)
        && pushes.last().is_some_and(|it| it.is_creation());
    let reason = match other {
        Some(other) => format!("{other} has changed this one"),
        None if facts.is_authors_head || is_whole_record => return Ok(Exemption::Applies(author.clone())),
        None => "GitHub has not shown that every push to this one came from that account".to_owned(),
    };
    Ok(Exemption::Lost(format!(
        "Pull requests by {author} are exempt (`review.skip_authors`), but {reason}."
    )))
}

/// `None` if the review goes ahead.
fn report_without_review(
    pull: &Pull,
    facts: &TriageFacts,
    hold: Option<Hold>,
    exemption: &Exemption,
    policy: &Policy,
) -> Option<Report> {
    if facts.is_requested {
        return None;
    }
    let mut review = Review { head: Some(pull.head.clone()), ..Review::default() };
    let trigger = if facts.has_earlier_result { Trigger::Push } else { Trigger::Opened };
    if let Exemption::Applies(author) = exemption {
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
