//! Turns events, from webhooks or from polling, into tasks. Each is stored in the same transaction as the work that it causes.

use std::time::Duration;

use serde::Serialize;

use super::pulls::{self, Applied};
use super::repositories;
use crate::config::Settings;
use crate::domain::command::{Command, CommandBatch, Source};
use crate::domain::job::{Job, JobKind};
use crate::domain::webhook::{PullAction, PullEvent, WebhookEvent};
use crate::domain::{PullStatus, Repository, Sha, Subject, TaskId};
use crate::store::{Error, Lease, NewTask, Store, StoredPull, Tx};

/// The time in which `limits.command_burst` is counted.
pub const BURST_WINDOW: Duration = Duration::from_secs(600);
/// From one person on one pull request in that time. Each costs a task and some requests, only to find out if it is for us.
const MAX_OTHER_COMMENTS: i64 = 100;

#[derive(Clone, Debug)]
pub struct Delivery {
    /// GitHub's id, which a redelivery keeps. Polling makes its own from what it found.
    pub id: String,
    pub event: WebhookEvent,
}

/// The answer to a delivery, which GitHub's list of recent deliveries shows to the operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Receipt {
    pub status: &'static str,
    pub reason: &'static str,
    pub task_id: Option<TaskId>,
}

impl Receipt {
    pub fn ignored(reason: &'static str) -> Self {
        Self { status: "ignored", reason, task_id: None }
    }

    fn new(status: &'static str, reason: &'static str, task: TaskId) -> Self {
        Self { status, reason, task_id: Some(task) }
    }

    fn duplicate(task_id: Option<TaskId>) -> Self {
        Self { status: "duplicate", reason: "this delivery was received before", task_id }
    }
}

/// Stores all of them or none.
pub(super) async fn store_all(
    settings: &Settings,
    store: &Store,
    deliveries: &[Delivery],
) -> Result<Vec<Receipt>, Error> {
    let mut repositories: Vec<&Repository> =
        deliveries.iter().filter_map(|it| it.event.repository()).collect();
    // Every process locks them in the same order, so two batches cannot deadlock.
    repositories.sort_by_key(|repository| repository.id);
    repositories.dedup();

    let mut tx = store.begin_urgent().await?;
    for repository in repositories {
        tx.save_repository(repository).await?;
    }
    let mut receipts = Vec::new();
    for delivery in deliveries {
        // With the repository locked, a copy of the delivery is either stored already or still to come.
        if let Some(earlier) = tx.delivery(&delivery.id).await? {
            receipts.push(Receipt::duplicate(earlier.task_id));
            continue;
        }
        let receipt = handle(&mut tx, settings, delivery).await?;
        tx.add_delivery(&delivery.id, receipt.task_id).await?;
        receipts.push(receipt);
    }
    tx.commit().await?;
    Ok(receipts)
}

async fn handle(tx: &mut Tx, settings: &Settings, delivery: &Delivery) -> Result<Receipt, Error> {
    match &delivery.event {
        WebhookEvent::Pull(event) => return handle_pull(tx, settings, &delivery.id, event).await,
        WebhookEvent::Comment { repository, pull, commands } => {
            // The task gets the head that is known now, so that a later push can be detected.
            let subject = tx.lock_or_add_pull(repository.id, *pull).await?.subject(repository);
            return queue_commands(tx, settings, &delivery.id, &subject, commands).await;
        }
        WebhookEvent::Click { repository, head, commands } => {
            return handle_click(tx, settings, &delivery.id, repository, head, commands).await;
        }
        WebhookEvent::MergeGroup(group) => {
            if let Some(polled) = tx.delivery(&polled_group_id(group)).await? {
                return Ok(Receipt::duplicate(polled.task_id));
            }
            return queue_group(tx, &delivery.id, group).await;
        }
        WebhookEvent::RepositoriesAdded(added) => repositories::add(tx, added).await?,
        WebhookEvent::RepositoriesRemoved(removed) => repositories::remove(tx, removed, i64::MAX).await?,
        WebhookEvent::Installation(id, access) => repositories::set_access(tx, *id, *access).await?,
        // Its new name and installation are saved already, as with any event.
        WebhookEvent::RepositoryMoved(_) => {}
    }
    Ok(Receipt { status: "noted", reason: "the App's repositories have changed", task_id: None })
}

async fn handle_pull(
    tx: &mut Tx,
    settings: &Settings,
    delivery: &str,
    event: &PullEvent,
) -> Result<Receipt, Error> {
    let subject = &event.snapshot.subject;
    let new_task = NewTask { delivery: Some(delivery), ..NewTask::default() };
    let mut stored = tx.lock_pull(subject).await?;
    record_pusher(&mut stored, event);
    let may_be_late = record_event(&mut stored, event);
    if event.requests_review {
        pulls::allow_reviews(tx, &stored, subject).await?;
    } else if event.predates_install && stored.head.is_none() {
        tx.set_predates_install(subject, true).await?;
    }

    let applied = if may_be_late {
        tx.save_pull(subject.repository.id, &stored).await?;
        match tx.active_task(JobKind::Review, subject).await? {
            Some(review)
                if event.snapshot.status == PullStatus::Ready && review.subject.same_change(subject) =>
            {
                Applied::Existing(review.id)
            }
            _ => {
                let task = pulls::queue_refresh(tx, subject, new_task).await?;
                return Ok(Receipt::new(
                    "checking",
                    "the event may be out of date, so GitHub will be asked",
                    task,
                ));
            }
        }
    } else {
        let debounce = if event.action == PullAction::Pushed { settings.worker.debounce_seconds } else { 0 };
        let new_task = NewTask { delay: Duration::from_secs(debounce), ..new_task };
        pulls::apply_snapshot(tx, &stored, &event.snapshot, new_task).await?
    };
    Ok(match applied {
        Applied::Queued(review) => Receipt::new("queued", "a review is queued", review),
        Applied::Existing(review) => {
            // An automatic review would have been posted, so one that was to be held no longer is.
            tx.set_held(review, false).await?;
            Receipt::new("existing", "this head and base branch have a review already", review)
        }
        Applied::Cancelled(review) => {
            // No review is left to ask GitHub, so nothing else would notice if this event was a late one.
            pulls::queue_refresh(tx, subject, new_task).await?;
            Receipt::new("cancelled", "the pull request's review is cancelled", review)
        }
        Applied::NotReady => Receipt::ignored("the pull request is closed or a draft"),
    })
}

/// For `review.skip_authors`. A push whose webhook is missing or late breaks the chain of the author's own heads.
fn record_pusher(stored: &mut StoredPull, event: &PullEvent) {
    let Some(sender) = &event.sender else { return };
    let continues_chain = match event.action {
        PullAction::Opened => stored.author_head.is_none(),
        PullAction::Pushed => stored.author_head.is_some() && stored.author_head == event.previous_head,
        PullAction::Retargeted => false,
        PullAction::Other => return,
    };
    if event.snapshot.author.as_ref() != Some(sender) {
        stored.other_pusher = Some(sender.clone());
    } else if continues_chain {
        stored.author_head = Some(event.snapshot.subject.head.clone());
    }
}

/// Returns whether the event may be out of date. Such an event must not disturb a running review before GitHub has been
/// asked. It cannot be dropped either, since a branch can go back to an earlier head.
fn record_event(stored: &mut StoredPull, event: &PullEvent) -> bool {
    stored.default_branch.clone_from(&event.default_branch);
    let is_older = event.snapshot.updated_at.is_some() && event.snapshot.updated_at < stored.updated_at;
    if is_older || stored.previous_head.as_ref() == Some(&event.snapshot.subject.head) {
        stored.updated_at = stored.updated_at.max(event.snapshot.updated_at);
        return true;
    }
    stored.updated_at = event.snapshot.updated_at.or(stored.updated_at);
    stored.previous_head = event.previous_head.clone().or(stored.previous_head.take());
    false
}

/// A click is for everything that has the check's commit at its head. On an old commit it is for the pull request that
/// was reviewed there last, whose command then replies that the head has moved.
async fn handle_click(
    tx: &mut Tx,
    settings: &Settings,
    delivery: &str,
    repository: &Repository,
    head: &Sha,
    commands: &CommandBatch,
) -> Result<Receipt, Error> {
    let mut receipt = Receipt::ignored("the check is not of any pull request that is known here");
    if let Some(group) = tx.subjects_of_commit(JobKind::MergeGroup, repository.id, head).await?.pop() {
        receipt = queue_group(tx, delivery, &group).await?;
    }
    let ready = tx.ready_pulls_at(repository.id, head).await?;
    let mut subjects: Vec<_> = ready.iter().map(|pull| pull.subject(repository)).collect();
    if subjects.is_empty() {
        subjects.extend(tx.subjects_of_commit(JobKind::Review, repository.id, head).await?.pop());
    }
    for subject in subjects {
        tx.lock_pull(&subject).await?;
        receipt = queue_commands(tx, settings, delivery, &subject, commands).await?;
    }
    Ok(receipt)
}

/// The first batch over the limit is queued, to be answered with a notice. Later ones are dropped. One that may not
/// be for Tribunal is counted only once its task has found that it is.
async fn queue_commands(
    tx: &mut Tx,
    settings: &Settings,
    delivery: &str,
    subject: &Subject,
    batch: &CommandBatch,
) -> Result<Receipt, Error> {
    // A comment is executed once, under whichever delivery id it comes.
    let key = match batch.source {
        _ if batch.commands == [Command::ResolveThread] => format!("resolved {delivery}"),
        Source::Conversation { comment } => format!("conversation {comment}"),
        Source::Thread { comment, .. } => format!("thread {comment}"),
        Source::Check => format!("check {delivery}"),
    };
    if let Some(task) = tx.command_batch(subject, &key).await? {
        return Ok(Receipt::duplicate(Some(task)));
    }
    let recent = tx.count_recent_batches(subject, &batch.author, BURST_WINDOW).await?;
    let mut position = 0;
    if batch.is_addressed_to_app() {
        position = recent.with_commands + 1;
    } else if recent.others >= MAX_OTHER_COMMENTS {
        return Ok(Receipt::ignored("this person has written too many comments"));
    }
    if position > i64::from(settings.limits.command_burst) + 1 {
        return Ok(Receipt::ignored("this person has given too many commands"));
    }
    let new_task = NewTask { delivery: Some(delivery), ..NewTask::default() };
    let task = tx.enqueue(&Job::Command(batch.clone()), subject, new_task).await?;
    tx.add_command_batch(subject, task, &key, &batch.author, position).await?;
    let reason = if position > 0 {
        "a command is queued"
    } else {
        "it may be meant for Tribunal, which a task will find out"
    };
    Ok(Receipt::new("queued", reason, task))
}

/// The place of a task's batch among its author's recent ones. A batch that was not counted when it came is counted now.
pub async fn count_batch(store: &Store, lease: &Lease, author: &str) -> Result<i64, Error> {
    let task = &lease.task;
    let position = store.read().command_batch_position(task.id).await?;
    if position > 0 {
        return Ok(position);
    }
    let mut tx = store.begin_for_pull(lease).await?;
    let position = tx.count_recent_batches(&task.subject, author, BURST_WINDOW).await?.with_commands + 1;
    tx.set_command_batch_position(task.id, position).await?;
    tx.commit().await?;
    Ok(position)
}

/// The id of the delivery that polling makes for a merge group.
pub(super) fn polled_group_id(group: &Subject) -> String {
    format!("poll-{}-group-{}", group.repository.id, group.head)
}

async fn queue_group(tx: &mut Tx, delivery: &str, group: &Subject) -> Result<Receipt, Error> {
    tx.lock_pull(group).await?;
    let task = tx
        .enqueue(&Job::MergeGroup, group, NewTask { delivery: Some(delivery), ..NewTask::default() })
        .await?;
    Ok(Receipt::new("queued", "the merge group's check is queued", task))
}
