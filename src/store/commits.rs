//! Which commits have a check that may be out of date.
//!
//! A transaction that changes a fact about a commit raises its generation and queues a `SyncCheck` task. That job
//! stores the generation that it read, so a change that comes while it works is not lost.

use std::time::Duration;

use sqlx::FromRow;

use super::columns::Millis;
use super::query::sql;
use super::{Error, NewTask, Tx};
use crate::domain::Subject;
use crate::domain::job::{Job, JobKind};
use crate::domain::webhook::Access;

#[derive(FromRow)]
pub struct StoredCommit {
    pub generation: i64,
    /// The check run that was created last.
    pub run_id: Option<i64>,
    /// The unfinished run that the last sync left, as JSON.
    pub open_run: Option<String>,
}

#[derive(FromRow)]
pub struct DirtyCommit {
    #[sqlx(flatten)]
    pub subject: Subject,
    pub dirty_millis: i64,
}

impl Tx {
    /// Takes effect when the transaction commits.
    pub fn mark_dirty(&mut self, subject: &Subject) {
        self.on_commit.dirty_commits.push(subject.clone());
    }

    pub(super) async fn save_dirty_commits(&mut self) -> Result<(), Error> {
        let mut dirty = std::mem::take(&mut self.on_commit.dirty_commits);
        // Every transaction locks them in the same order.
        dirty.sort_by(|a, b| (a.repository.id, a.head.as_str()).cmp(&(b.repository.id, b.head.as_str())));
        dirty.dedup_by(|a, b| a.repository.id == b.repository.id && a.head == b.head);
        for subject in dirty {
            let upsert = sql("INSERT INTO commits (repo_id, pull_number, head, base_branch, changed_at)
                 VALUES ($1, $2, $3, $4, {now})
                 ON CONFLICT (repo_id, head) DO UPDATE SET generation = commits.generation + 1, pull_number = $2,
                                                           base_branch = $4, changed_at = {now}, retry_at = 0
                 RETURNING (SELECT access FROM repositories WHERE id = $1)");
            // Otherwise upkeep queues it when the App has access again.
            if upsert.bind_subject(&subject).value::<Access>(self).await? == Access::Active {
                self.enqueue(&Job::SyncCheck, &subject, NewTask::default()).await?;
            }
        }
        Ok(())
    }

    pub async fn stored_commit(&mut self, subject: &Subject) -> Result<StoredCommit, Error> {
        let select = sql("SELECT generation, run_id, open_run FROM commits WHERE repo_id = $1 AND head = $2");
        select.bind_commit(subject).one(self).await
    }

    pub async fn set_check_run(&mut self, subject: &Subject, run: i64) -> Result<(), Error> {
        let update = sql("UPDATE commits SET run_id = $3 WHERE repo_id = $1 AND head = $2");
        update.bind_commit(subject).bind(run).execute(self).await
    }

    pub async fn set_open_run(&mut self, subject: &Subject, json: Option<String>) -> Result<(), Error> {
        let update = sql("UPDATE commits SET open_run = $3 WHERE repo_id = $1 AND head = $2");
        update.bind_commit(subject).bind(json).execute(self).await
    }

    /// False if the commit has been marked dirty since `generation` was read.
    pub async fn mark_synced(&mut self, subject: &Subject, generation: i64) -> Result<bool, Error> {
        let update = sql(
            "UPDATE commits SET synced_generation = $3 WHERE repo_id = $1 AND head = $2 AND generation = $3",
        );
        Ok(update.bind_commit(subject).bind(generation).count_changes(self).await? > 0)
    }

    pub async fn schedule_recheck(&mut self, subject: &Subject, delay: Duration) -> Result<(), Error> {
        let update = sql("UPDATE commits SET recheck_at = {now} + $3 WHERE repo_id = $1 AND head = $2");
        update.bind_commit(subject).bind(Millis(delay)).execute(self).await
    }

    /// Makes the commits whose recheck is due dirty. One with an active task waits, as that may have cached its runs.
    pub async fn start_rechecks(&mut self) -> Result<(), Error> {
        let update = sql("UPDATE commits SET generation = generation + 1, recheck_at = NULL, open_run = NULL
             WHERE recheck_at <= {now}
               AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.repo_id = commits.repo_id AND tasks.head = commits.head
                                                     AND kind = $1 AND finished_at IS NULL)");
        update.bind(JobKind::SyncCheck).execute(self).await
    }

    /// Dirty commits that have no active task and are due for a retry.
    pub async fn commits_to_retry(&mut self, max_age: Duration) -> Result<Vec<DirtyCommit>, Error> {
        let select = sql("SELECT repo_id, installation_id, name, pull_number, head, base_branch,
                    {now} - changed_at AS dirty_millis
             FROM commits JOIN repositories ON repositories.id = repo_id
             WHERE synced_generation < generation AND retry_at <= {now} AND changed_at > {now} - $1 AND access = 'active'
               AND NOT EXISTS (SELECT 1 FROM tasks WHERE tasks.repo_id = commits.repo_id AND tasks.head = commits.head
                                                     AND kind = $2 AND finished_at IS NULL)
             ORDER BY retry_at LIMIT 200");
        select.bind(Millis(max_age)).bind(JobKind::SyncCheck).all(self).await
    }

    pub async fn schedule_commit_retry(&mut self, subject: &Subject, millis: i64) -> Result<(), Error> {
        let update = sql("UPDATE commits SET retry_at = {now} + $3 WHERE repo_id = $1 AND head = $2");
        update.bind_commit(subject).bind(millis).execute(self).await
    }
}
