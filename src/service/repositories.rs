//! Follows which repositories the App is installed on.

use std::collections::HashMap;

use crate::domain::task_view::TaskState;
use crate::domain::webhook::Access;
use crate::domain::{InstallationId, RepoId, Repository};
use crate::store::{DAY_MILLIS, Error, Store, Tx};

/// With an empty database and an old installation, pull requests older than this are a backlog, not missed webhooks.
/// Older comments are no longer commands either.
pub const MAX_MISSED_MILLIS: i64 = 3 * DAY_MILLIS;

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

/// What GitHub listed as an installation's repositories.
pub struct Listing<'a> {
    pub installation: InstallationId,
    pub repositories: &'a [Repository],
    /// When the list was asked for, by the database's clock.
    pub started: i64,
    /// Pull requests from before this time predate the App in any repository that is new here.
    pub added_after: Option<i64>,
}

/// Saves and scans the repositories that are new, have changed or are not being polled, and removes the unlisted.
pub async fn apply_listing(
    store: &Store,
    listing: Listing<'_>,
    is_polled: impl Fn(RepoId) -> bool,
) -> Result<(), Error> {
    let Listing { installation, repositories, started, added_after } = listing;
    let active = store.read().repositories_of_installation(installation, Access::Active).await?;
    let mut unlisted: HashMap<_, _> = active.into_iter().map(|it| (it.id, it)).collect();
    let backlog_before = added_after.unwrap_or(started).max(started - MAX_MISSED_MILLIS);
    for repository in repositories {
        let stored = unlisted.remove(&repository.id);
        if stored.as_ref() != Some(repository) || !is_polled(repository.id) {
            let mut tx = store.begin().await?;
            tx.save_repository(repository).await?;
            tx.request_scan(repository.id, backlog_before).await?;
            tx.commit().await?;
        }
    }
    let suspended = store.read().repositories_of_installation(installation, Access::Suspended).await?;
    for repository in unlisted.into_values().chain(suspended) {
        let mut tx = store.begin().await?;
        remove(&mut tx, &[repository], started).await?;
        tx.commit().await?;
    }
    Ok(())
}

/// Removes the repositories of every installation that a list which was asked for at `started` did not have.
pub async fn remove_uninstalled(store: &Store, listed: &[InstallationId], started: i64) -> Result<(), Error> {
    for installation in store.read().installations().await? {
        if !listed.contains(&installation) {
            let listing = Listing { installation, repositories: &[], started, added_after: None };
            apply_listing(store, listing, |_| false).await?;
        }
    }
    Ok(())
}

/// For an installation that GitHub lists as suspended.
pub async fn suspend(store: &Store, installation: InstallationId) -> Result<(), Error> {
    if store.read().repositories_of_installation(installation, Access::Active).await?.is_empty() {
        return Ok(());
    }
    let mut tx = store.begin().await?;
    set_access(&mut tx, installation, Access::Suspended).await?;
    tx.commit().await
}
