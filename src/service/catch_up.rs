//! Work that no webhook will bring: pull requests whose webhooks were missed, and retries that are due.

use std::time::Duration;

use super::{pulls, reviews};
use crate::domain::job::{Job, JobKind};
use crate::domain::{Pull, Repository, Subject};
use crate::store::{Error, NewTask, Store, StoredPull, Tx};

/// GitHub ends a check run by itself after fourteen days.
const MAX_CHECK_RETRY_AGE: Duration = Duration::from_secs(14 * 24 * 3600);

/// Compares the open pull requests that GitHub lists with ours, and returns how many differ. Each of those is fetched
/// again, since the list may be stale already. One created before `backlog_before` predates the App's installation.
pub async fn compare(
    store: &Store,
    repository: &Repository,
    open: &[Pull],
    backlog_before: i64,
) -> Result<usize, Error> {
    update_list_details(store, repository, open).await?;
    let mut unlisted = store.read().ready_pulls(repository.id).await?;
    let mut differing = 0;
    for pull in open.iter().filter(|pull| !pull.draft) {
        unlisted.retain(|ours| ours.number != pull.number);
        let is_backlog = pull.created_at.unwrap_or(0) < backlog_before;
        differing += usize::from(refresh_if_behind(store, &pull.into(), is_backlog).await?);
    }
    for pull in &unlisted {
        let mut tx = store.begin().await?;
        pulls::queue_refresh(&mut tx, &pull.subject(repository), NewTask::default()).await?;
        tx.commit().await?;
    }
    Ok(differing + unlisted.len())
}

/// Titles, authors and drafts do not bear on any check, so the list is taken at its word.
async fn update_list_details(store: &Store, repository: &Repository, open: &[Pull]) -> Result<(), Error> {
    let mut changed = store.read().draft_pulls(repository.id).await?;
    changed.retain(|ours| open.iter().all(|pull| pull.number != ours.number));
    changed.iter_mut().for_each(|closed| closed.is_draft = false);
    for pull in open {
        let stored = store.read().find_pull(repository.id, pull.number).await?;
        let Some(ours) = stored.filter(|ours| ours.head.is_some()) else { continue };
        if (ours.is_draft, ours.title.as_ref(), &ours.author) != (pull.draft, Some(&pull.title), &pull.author)
        {
            let (title, author) = (Some(pull.title.clone()), pull.author.clone());
            changed.push(StoredPull { is_draft: pull.draft, title, author, ..ours });
        }
    }
    for pull in changed {
        let mut tx = store.begin().await?;
        tx.save_list_details(repository.id, &pull).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// For a pull request that GitHub showed as ready for review. False if we have it so already.
pub async fn refresh_if_behind(store: &Store, subject: &Subject, is_backlog: bool) -> Result<bool, Error> {
    let mut tx = store.begin().await?;
    let stored = tx.lock_pull(subject).await?;
    if pulls::is_up_to_date(&mut tx, &stored, subject).await? {
        return Ok(false);
    }
    if is_backlog && stored.head.is_none() {
        tx.set_predates_install(subject, true).await?;
    }
    pulls::queue_refresh(&mut tx, subject, NewTask::default()).await?;
    tx.commit().await?;
    Ok(true)
}

/// Queues a task for each dirty commit that has none, and returns how many there were.
pub async fn retry_checks(store: &Store) -> Result<usize, Error> {
    let mut tx = store.begin().await?;
    tx.start_rechecks().await?;
    tx.commit().await?;
    let dirty = store.read().commits_to_retry(MAX_CHECK_RETRY_AGE).await?;
    for commit in &dirty {
        let mut tx = store.begin().await?;
        tx.lock_pull(&commit.subject).await?;
        // The longer a commit has been dirty, the longer until its next retry.
        tx.schedule_commit_retry(&commit.subject, commit.dirty_millis / 2).await?;
        tx.enqueue(&Job::SyncCheck, &commit.subject, NewTask::default()).await?;
        tx.commit().await?;
    }
    Ok(dirty.len())
}

/// Queues another review for each incomplete one whose retry is due, and returns how many there were.
pub async fn retry_reviews(store: &Store) -> Result<usize, Error> {
    let mut queued = 0;
    for earlier in store.read().reviews_to_retry().await? {
        let subject = &earlier.subject;
        let mut tx = store.begin().await?;
        tx.lock_pull(subject).await?;
        if tx.take_retry(earlier.id).await? && needs_retry(&mut tx, subject).await? {
            let review = tx.enqueue(&Job::Review, subject, NewTask::default()).await?;
            // What has passed triage once does not need a writer's approval again.
            if earlier.is_requested_or_started() {
                let scope = reviews::scope_to_continue(&mut tx, subject).await?;
                tx.set_scope(review, scope).await?;
            }
            tx.set_retries(review, earlier.retries + 1).await?;
            tx.set_held(review, earlier.is_held).await?;
            queued += 1;
        }
        tx.commit().await?;
    }
    Ok(queued)
}

async fn needs_retry(tx: &mut Tx, subject: &Subject) -> Result<bool, Error> {
    let stored = tx.pull(subject).await?;
    let Some(report) = tx.last_report(subject).await? else { return Ok(false) };
    Ok(stored.paused_by.is_none()
        && !report.review.gaps.is_empty()
        && report.review.overridden.is_none()
        && pulls::is_up_to_date(tx, &stored, subject).await?
        && tx.active_task(JobKind::Review, subject).await?.is_none())
}
