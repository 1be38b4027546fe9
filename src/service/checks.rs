//! Reads the stored facts from which `gate::desired` decides what a commit's check shows.

use super::ledgers;
use crate::config::Settings;
use crate::domain::job::JobKind;
use crate::domain::pull_view::PullState;
use crate::domain::task_view::TaskState;
use crate::domain::text::prefix;
use crate::domain::verdict::Outcome;
use crate::domain::{Subject, TaskId};
use crate::gate::{
    self, CommitFacts, DesiredCheck, GroupFacts, Output, PendingStatus, PullFacts, ReviewState,
};
use crate::publish::{Plan, Posted};
use crate::render::{self, Links};
use crate::store::{CachedCheck, Error, Lease, Store, StoredReview, Tx};

const MAX_REASON_BYTES: usize = 2000;

pub fn review_state(review: &StoredReview) -> ReviewState {
    match (review.conclusion, review.publish_state) {
        (Some(conclusion), _) if review.is_posted => ReviewState::Finished(conclusion),
        (Some(_), Some(TaskState::Cancelled | TaskState::Superseded)) => ReviewState::Cancelled,
        (Some(conclusion), Some(publish)) if publish.is_active() => ReviewState::Posting(conclusion),
        (Some(conclusion), _) => ReviewState::Finished(conclusion),
        (None, _) => match review.state {
            TaskState::Cancelled | TaskState::Superseded => ReviewState::Cancelled,
            _ if review.is_exempt && review.outcome.is_none() => ReviewState::Exempt,
            TaskState::Succeeded | TaskState::Failed => ReviewState::Cancelled,
            TaskState::Queued | TaskState::Running if review.started_at.is_some() => ReviewState::Running,
            TaskState::Queued | TaskState::Running => ReviewState::Queued,
        },
    }
}

/// The facts about the subject's head.
pub async fn load_facts(
    tx: &mut Tx,
    settings: &Settings,
    links: &Links,
    commit: &Subject,
) -> Result<CommitFacts, Error> {
    let mut facts = CommitFacts::default();
    for pull in tx.ready_pulls_at(commit.repository.id, &commit.head).await? {
        let subject = pull.subject(&commit.repository);
        let pull_facts = match tx.last_review_of_head(&subject).await? {
            Some(review) if review.subject.same_change(&subject) => PullFacts {
                number: pull.number,
                review: review_state(&review),
                outcome: if review.is_draft { Some(Outcome::Waiting) } else { review.outcome },
                output: Output {
                    details_url: settings.dashboard_url(review.id),
                    ..output(tx, settings, links, &review).await?
                },
            },
            // The pull request changed between the two reads, so the commit is dirty again.
            _ => PullFacts {
                number: pull.number,
                review: ReviewState::Queued,
                outcome: None,
                output: queued(),
            },
        };
        facts.pulls.push(pull_facts);
    }
    // A merged group's commit can become the head of a release pull request, whose result must then decide.
    if facts.pulls.is_empty() || !has_left_merge_queue(tx, commit).await? {
        facts.merge_group = group_facts(tx, commit).await?;
    }
    if let Some(last) = tx.last_task_of_commit(JobKind::Review, commit).await? {
        facts.cancel_reason = cancel_reason(&tx.review(last.id).await?);
    }
    Ok(facts)
}

/// Copies what the check is about to show to each pull request, so that lists need not work it out for every row.
pub async fn cache_state(store: &Store, lease: &Lease, facts: &CommitFacts) -> Result<(), Error> {
    let deciding = gate::deciding_pull(facts);
    for pull in &facts.pulls {
        let mut shown =
            CachedCheck { state: PullState::Exempt, conclusion: None, title: None, open_findings: None };
        match &deciding {
            _ if pull.review == ReviewState::Exempt => {}
            Some((_, DesiredCheck::Pending(PendingStatus::Queued, _))) => shown.state = PullState::Queued,
            Some((_, DesiredCheck::Pending(PendingStatus::Running, _))) => shown.state = PullState::Running,
            Some((deciding, DesiredCheck::Done(conclusion, output))) => {
                let outcome = deciding.outcome.filter(|_| deciding.review != ReviewState::Cancelled);
                shown.state = outcome.map_or(PullState::Cancelled, PullState::from);
                shown.conclusion = Some(*conclusion);
                shown.title = Some(output.title.clone());
                let subject = Subject { pull: pull.number, ..lease.task.subject.clone() };
                shown.open_findings =
                    Some(ledgers::load(&mut store.read(), &subject).await?.open_findings().len() as i64);
            }
            Some((_, DesiredCheck::Absent { .. })) | None => {}
        }
        store.cache_check(lease, pull.number, shown).await?;
    }
    Ok(())
}

async fn output(
    tx: &mut Tx,
    settings: &Settings,
    links: &Links,
    review: &StoredReview,
) -> Result<Output, Error> {
    Ok(match review_state(review) {
        ReviewState::Queued | ReviewState::Exempt => queued(),
        ReviewState::Running | ReviewState::Posting(_) => {
            Output::new("Reviewing", "The review is running, or is waiting to be posted.")
        }
        ReviewState::Cancelled => Output::new(
            "Cancelled",
            cancel_reason(review).unwrap_or_else(|| "The review has no result.".to_owned()),
        ),
        ReviewState::Finished(_) => {
            let posted = publish_result(tx, review.publish_id).await?;
            let output =
                Plan::of(&tx.require_document(review.id).await?, links.clone()).check_output(&posted.notes);
            if settings.github.only_polls() { output.with_commands_for_buttons() } else { output }
        }
    })
}

fn queued() -> Output {
    Output::new("Queued", "The review will start shortly.")
}

async fn publish_result(tx: &mut Tx, task: Option<TaskId>) -> Result<Posted, Error> {
    let Some(task) = task else { return Ok(Posted::default()) };
    Ok(tx.result(task).await?.unwrap_or_default())
}

fn cancel_reason(review: &StoredReview) -> Option<String> {
    let reason = match review_state(review) {
        ReviewState::Exempt => Some("Pull requests into this branch are not reviewed."),
        ReviewState::Cancelled => review.publish_reason.as_deref().or(review.reason.as_deref()),
        _ => None,
    };
    reason.map(|reason| render::sanitize(prefix(reason, MAX_REASON_BYTES), None))
}

/// Whether the commit was the head of a merge group whose pull request is known to be closed or a draft.
async fn has_left_merge_queue(tx: &mut Tx, commit: &Subject) -> Result<bool, Error> {
    let groups = tx.subjects_of_commit(JobKind::MergeGroup, commit.repository.id, &commit.head).await?;
    let Some(group) = groups.last() else { return Ok(false) };
    let pull = tx.pull(group).await?;
    Ok(pull.head.is_some() && !pull.is_ready)
}

async fn group_facts(tx: &mut Tx, commit: &Subject) -> Result<Option<GroupFacts>, Error> {
    let Some(task) = tx.last_task_of_commit(JobKind::MergeGroup, commit).await? else { return Ok(None) };
    Ok(match task.state {
        TaskState::Queued | TaskState::Running => Some(GroupFacts::Waiting),
        TaskState::Succeeded => tx.result(task.id).await?.map(GroupFacts::Members),
        TaskState::Failed | TaskState::Cancelled | TaskState::Superseded => {
            let reason = task.reason.unwrap_or_default();
            Some(GroupFacts::Failed { reason: render::line(prefix(&reason, MAX_REASON_BYTES)) })
        }
    })
}
