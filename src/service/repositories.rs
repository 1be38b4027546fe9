//! Follows which repositories the App is installed on.

use crate::domain::task_view::TaskState;
use crate::domain::webhook::Access;
use crate::domain::{InstallationId, RepoId, Repository};
use crate::store::{DAY_MILLIS, Error, Store, Tx};

/// With an empty database and an old installation, pull requests older than this are a backlog, not missed webhooks.
const MAX_MISSED_MILLIS: i64 = 3 * DAY_MILLIS;

pub(super) async fn add(tx: &mut Tx, repositories: &[Repository]) -> Result<(), Error> {
    for repository in repositories {
        tx.save_repository(repository).await?;
        tx.request_first_scan(repository.id).await?;
    }
    Ok(())
}

/// Those that a webhook or GitHub has named since `seen_before` stay.
pub(super) async fn remove(tx: &mut Tx, repositories: &[Repository], seen_before: i64) -> Result<(), Error> {
    for repository in repositories {
        if tx.remove_repository(repository, seen_before).await? {
            cancel_tasks(tx, repository.id).await?;
        }
    }
    Ok(())
}

pub(super) async fn set_access(
    tx: &mut Tx,
    installation: InstallationId,
    access: Access,
) -> Result<(), Error> {
    for repository in tx.set_access(installation, access).await? {
        if access != Access::Active {
            cancel_tasks(tx, repository).await?;
        }
    }
    Ok(())
}

/// If the access comes back, upkeep syncs the checks that this leaves dirty, and a scan finds the heads without a result.
async fn cancel_tasks(tx: &mut Tx, repository: RepoId) -> Result<(), Error> {
    for task in tx.active_tasks_of_repository(repository).await? {
        tx.end_task(task.id, TaskState::Cancelled, Some("The App lost its access to the repository."))
            .await?;
    }
    Ok(())
}

/// Saves repositories that GitHub lists, and has each scanned. `added_by` is the latest time at which they were added.
pub async fn save_listed(
    store: &Store,
    repositories: &[Repository],
    added_by: Option<i64>,
) -> Result<(), Error> {
    let now = store.read().now().await?;
    let backlog_before = added_by.unwrap_or(now).max(now - MAX_MISSED_MILLIS);
    for repository in repositories {
        let mut tx = store.begin().await?;
        tx.save_repository(repository).await?;
        tx.request_scan(repository.id, backlog_before).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// After a listing that began at `started`, removes what it did not have. The `unlisted` installations are left alone.
pub async fn remove_missing(store: &Store, started: i64, unlisted: &[InstallationId]) -> Result<(), Error> {
    for repository in store.read().repositories_not_seen_since(started).await? {
        if !unlisted.contains(&repository.installation) {
            let mut tx = store.begin().await?;
            remove(&mut tx, &[repository], started).await?;
            tx.commit().await?;
        }
    }
    Ok(())
}
