//! Turns what polling finds into the events that webhooks would have brought.
//!
//! Each function may be given the same list again, or one whose webhooks arrive too: an event takes effect once.

use super::pulls;
use super::webhooks::{self, Delivery};
use crate::config::Settings;
use crate::domain::command::{CommandBatch, Source};
use crate::domain::job::JobKind;
use crate::domain::webhook::{PullAction, PullEvent, WebhookEvent};
use crate::domain::{Pull, PullNumber, Repository, Subject};
use crate::store::{Error, NewTask, PollTarget, Store, StoredPull, Tx};

/// Deliveries in one transaction. Webhooks wait for it.
const MAX_BATCH: usize = 20;

/// Makes an event of each open pull request that differs from ours, and returns how many there were.
pub async fn receive_pulls(
    settings: &Settings,
    store: &Store,
    target: &PollTarget,
    open: &[&Pull],
) -> Result<usize, Error> {
    let mut deliveries = Vec::new();
    for pull in open {
        let stored = store.read().find_pull(target.repository.id, pull.number).await?;
        let stored = stored.filter(|stored| stored.head.is_some());
        match stored {
            Some(stored) if !has_changed(&mut store.read(), &stored, pull).await? => {
                update_title_and_author(store, stored, pull).await?;
            }
            stored => deliveries.push(pull_delivery(target, stored.as_ref(), pull)),
        }
    }
    submit(settings, store, &deliveries).await?;
    Ok(deliveries.len())
}

async fn has_changed(tx: &mut Tx, stored: &StoredPull, pull: &Pull) -> Result<bool, Error> {
    let subject = Subject::from(pull);
    if pull.draft {
        return Ok(!stored.is_draft || !stored.subject(&subject.repository).same_change(&subject));
    }
    if !pulls::is_up_to_date(tx, stored, &subject).await? {
        return Ok(true);
    }
    // A pull request into an exempt branch needs a review once it joins a stack into a branch that is not exempt.
    let may_have_joined_stack = pull.stack_base.is_some()
        && (pull.target_branch() == pull.default_branch || pull.updated_at > stored.updated_at);
    if !may_have_joined_stack {
        return Ok(false);
    }
    Ok(tx.last_review_of_head(&subject).await?.is_some_and(|it| it.is_exempt && !it.state.is_active()))
}

fn pull_delivery(target: &PollTarget, stored: Option<&StoredPull>, pull: &Pull) -> Delivery {
    let event = PullEvent {
        snapshot: pull.into(),
        action: PullAction::Other,
        sender: None,
        previous_head: stored.and_then(|stored| stored.head.clone()).filter(|head| *head != pull.head),
        requests_review: !pull.draft && stored.is_some_and(|stored| !stored.is_ready),
        predates_install: !pull.draft && pull.created_at.unwrap_or(0) < target.backlog_before,
        default_branch: Some(pull.default_branch.clone()),
    };
    // Each event raises the version, so a pull request that returns to an earlier state gets a new id.
    let version: i64 = stored.map_or(0, |stored| stored.version.into());
    let id = format!("poll-{}-pull-{}-{version}", target.repository.id, pull.number);
    Delivery { id, event: WebhookEvent::Pull(event) }
}

async fn update_title_and_author(store: &Store, stored: StoredPull, pull: &Pull) -> Result<(), Error> {
    let (title, author) = (Some(pull.title.clone()), pull.author.clone());
    if stored.title == title && stored.author == author {
        return Ok(());
    }
    save_list_details(store, &pull.repository, &StoredPull { title, author, ..stored }).await
}

async fn save_list_details(store: &Store, repository: &Repository, pull: &StoredPull) -> Result<(), Error> {
    let mut tx = store.begin().await?;
    tx.save_list_details(repository.id, pull).await?;
    tx.commit().await
}

/// For those of our open pull requests that a complete list lacks. A ready one is fetched before its review is ended,
/// since the list may be stale. Returns how many were ready.
pub async fn close_unlisted(store: &Store, repository: &Repository, open: &[&Pull]) -> Result<usize, Error> {
    let is_unlisted = |ours: &StoredPull| open.iter().all(|pull| pull.number != ours.number);
    for draft in store.read().draft_pulls(repository.id).await?.into_iter().filter(is_unlisted) {
        save_list_details(store, repository, &StoredPull { is_draft: false, ..draft }).await?;
    }
    let mut ready = store.read().ready_pulls(repository.id).await?;
    ready.retain(is_unlisted);
    for pull in &ready {
        let mut tx = store.begin().await?;
        pulls::queue_refresh(&mut tx, &pull.subject(repository), NewTask::default()).await?;
        tx.commit().await?;
    }
    Ok(ready.len())
}

pub async fn is_new_comment(store: &Store, repository: &Repository, source: Source) -> Result<bool, Error> {
    Ok(store.read().delivery(&comment_id(repository, source)).await?.is_none())
}

/// `comments` are oldest first, and have the text that their authors first wrote.
pub async fn receive_comments(
    settings: &Settings,
    store: &Store,
    repository: &Repository,
    comments: Vec<(PullNumber, CommandBatch)>,
) -> Result<(), Error> {
    let delivery = |(pull, commands): (PullNumber, CommandBatch)| Delivery {
        id: comment_id(repository, commands.source),
        event: WebhookEvent::Comment { repository: repository.clone(), pull, commands },
    };
    submit(settings, store, &comments.into_iter().map(delivery).collect::<Vec<_>>()).await
}

/// Later polls skip the comment. Its webhook, which has the original text, still counts.
pub async fn ignore_comment(store: &Store, repository: &Repository, source: Source) -> Result<(), Error> {
    let mut tx = store.begin().await?;
    tx.add_delivery(&comment_id(repository, source), None).await?;
    tx.commit().await
}

fn comment_id(repository: &Repository, source: Source) -> String {
    match source {
        Source::Conversation { comment } => format!("poll-{}-comment-{comment}", repository.id),
        Source::Thread { comment, .. } => format!("poll-{}-review-comment-{comment}", repository.id),
        Source::Check => format!("poll-{}-check", repository.id),
    }
}

pub async fn is_new_group(store: &Store, group: &Subject) -> Result<bool, Error> {
    Ok(store.read().last_task_of_commit(JobKind::MergeGroup, group).await?.is_none())
}

/// In one transaction, since a group's task finds the groups ahead of it among the stored ones.
pub async fn receive_groups(settings: &Settings, store: &Store, groups: Vec<Subject>) -> Result<(), Error> {
    let delivery =
        |group| Delivery { id: webhooks::polled_group_id(&group), event: WebhookEvent::MergeGroup(group) };
    store_batch(settings, store, &groups.into_iter().map(delivery).collect::<Vec<_>>()).await
}

async fn submit(settings: &Settings, store: &Store, deliveries: &[Delivery]) -> Result<(), Error> {
    for batch in deliveries.chunks(MAX_BATCH) {
        store_batch(settings, store, batch).await?;
    }
    Ok(())
}

async fn store_batch(settings: &Settings, store: &Store, deliveries: &[Delivery]) -> Result<(), Error> {
    if deliveries.is_empty() {
        return Ok(());
    }
    let receipts = webhooks::store_all(settings, store, deliveries).await?;
    for (Delivery { id: delivery, event }, receipt) in deliveries.iter().zip(receipts) {
        let repository = event.repository().map(|repository| repository.name.to_string());
        let task = receipt.task_id.map(|task| task.0);
        tracing::info!(delivery, task, repository, "{}: {}", receipt.status, receipt.reason);
    }
    Ok(())
}
