//! Claiming a task, keeping its lease, and putting it back.

use std::sync::Arc;
use std::time::Duration;

use sqlx::FromRow;
use tokio_util::task::TaskTracker;

use super::columns::{Flag, Millis, text};
use super::query::sql;
use super::{Error, Lease, Store, Tx};
use crate::domain::job::JobKind;
use crate::domain::task_view::TaskState;
use crate::domain::{RepoId, Subject, Task, TaskId};

/// The active tasks of kind `$1` that do not wait behind an older one.
macro_rules! claimable {
    () => {
        " FROM tasks task
          WHERE kind = $1 AND state IN ('queued', 'running')
            AND (order_key IS NULL OR NOT EXISTS (
                SELECT 1 FROM tasks older WHERE older.order_key = task.order_key AND older.id < task.id)) "
    };
}

#[derive(FromRow)]
struct Claimed {
    id: TaskId,
    #[sqlx(flatten)]
    subject: Subject,
    payload: Option<String>,
    delivery_id: Option<String>,
    epoch: i64,
    #[sqlx(try_from = "i64")]
    attempts: u32,
    #[sqlx(try_from = "i64")]
    retries: u32,
    age: Millis,
}

impl Store {
    /// How long until a task of this kind can be claimed, if there is one.
    pub async fn next_due(&self, kind: JobKind) -> Result<Option<Duration>, Error> {
        let select = sql(concat!("SELECT due_at - {now}", claimable!(), "ORDER BY due_at, id LIMIT 1"));
        Ok(select.bind(kind).optional_value(&mut self.read()).await?.map(|Millis(wait)| wait))
    }

    /// Whether no task of this kind is running, although one has been due for `overdue`.
    pub async fn is_stalled(&self, kind: JobKind, overdue: Duration) -> Result<bool, Error> {
        // SQLite uses the index of active tasks only for a query that repeats its condition word for word.
        let select = sql(concat!(
            "SELECT id",
            claimable!(),
            "AND due_at <= {now} - $2
             AND NOT EXISTS (SELECT 1 FROM tasks busy
                             WHERE busy.kind = $1 AND busy.state IN ('queued', 'running')
                               AND busy.state = 'running' AND busy.due_at > {now})
             LIMIT 1"
        ));
        select.bind(kind).bind(Millis(overdue)).exists(&mut self.read()).await
    }

    /// The repositories with a task that is due, in the order in which to serve them. Installations are ranked first,
    /// then their repositories: by the fewest running tasks, then by the oldest last claim.
    async fn repositories_to_serve(&self, kind: JobKind) -> Result<Vec<RepoId>, Error> {
        let select = sql(concat!(
            "WITH waiting AS (SELECT repo_id, MIN(due_at) AS due_at",
            claimable!(),
            "AND due_at <= {now} GROUP BY repo_id),
                  busy AS (SELECT repo_id, installation_id FROM tasks JOIN repositories ON repositories.id = repo_id
                           WHERE kind = $1 AND state IN ('queued', 'running') AND state = 'running' AND due_at > {now})
             SELECT repo_id FROM waiting JOIN repositories repository ON repository.id = repo_id
             ORDER BY (SELECT COUNT(*) FROM busy WHERE busy.installation_id = repository.installation_id),
                      (SELECT COALESCE(MAX(taken_at), 0) FROM last_claims
                       WHERE kind = $1 AND last_claims.installation_id = repository.installation_id),
                      (SELECT COUNT(*) FROM busy WHERE busy.repo_id = repository.id),
                      (SELECT COALESCE(MAX(taken_at), 0) FROM last_claims
                       WHERE kind = $1 AND last_claims.repo_id = repository.id),
                      due_at, repo_id
             LIMIT 8"
        ));
        select.bind(kind).values(&mut self.read()).await
    }

    /// Claims the task that has been due longest in the repository that is next. It may be one whose lease expired.
    /// That uses an attempt too, so that a task which kills its worker is given up in the end.
    pub async fn claim(&self, kind: JobKind, length: Duration) -> Result<Option<Lease>, Error> {
        // Another process may have the first repository's task locked, and may be frozen.
        for repository in self.repositories_to_serve(kind).await? {
            if let Some(lease) = self.claim_in(repository, kind, length).await? {
                return Ok(Some(lease));
            }
        }
        Ok(None)
    }

    async fn claim_in(
        &self,
        repository: RepoId,
        kind: JobKind,
        length: Duration,
    ) -> Result<Option<Lease>, Error> {
        let mut tx = self.begin().await?;
        let claim = sql(concat!(
            "UPDATE tasks SET state = 'running', epoch = epoch + 1, attempts = attempts + 1, due_at = {now} + $2,
                              woken = 0, started_at = COALESCE(started_at, {now})
             WHERE id = (SELECT id",
            claimable!(),
            "AND due_at <= {now} AND repo_id = $3 ORDER BY due_at, id LIMIT 1 {skip_locked})
             RETURNING id, repo_id, pull_number, head, base_branch, payload, delivery_id, epoch, attempts, retries,
                 {now} - created_at AS age,
                 (SELECT installation_id FROM repositories WHERE repositories.id = repo_id) AS installation_id,
                 (SELECT name FROM repositories WHERE repositories.id = repo_id) AS name"
        ));
        let claim = claim.bind(kind).bind(Millis(length)).bind(repository);
        let Some(row) = claim.optional::<Claimed>(&mut tx).await? else { return Ok(None) };
        let record = sql(
            "INSERT INTO last_claims (kind, repo_id, installation_id, taken_at) VALUES ($1, $2, $3, {now})
             ON CONFLICT (kind, repo_id) DO UPDATE SET installation_id = $3, taken_at = {now}",
        );
        record.bind(kind).bind(repository).bind(row.subject.repository.installation).execute(&mut tx).await?;
        tx.commit().await?;

        let task = Task {
            id: row.id,
            kind,
            subject: row.subject,
            delivery: row.delivery_id,
            attempt: row.attempts,
            retries: row.retries,
            age: row.age.0,
        };
        let usage_writes = TaskTracker::new();
        Ok(Some(Lease { task, epoch: row.epoch, payload: row.payload, events: Arc::default(), usage_writes }))
    }

    /// Begins a transaction that fails unless the lease still holds.
    pub async fn begin_leased(&self, lease: &Lease) -> Result<Tx, Error> {
        let mut tx = self.begin().await?;
        tx.check_lease(lease).await?;
        Ok(tx)
    }

    /// The same, for a transaction that adds or ends tasks and so needs the pull request's lock.
    pub async fn begin_for_pull(&self, lease: &Lease) -> Result<Tx, Error> {
        let mut tx = self.begin().await?;
        tx.lock_pull(&lease.task.subject).await?;
        tx.check_lease(lease).await?;
        Ok(tx)
    }

    pub async fn renew(&self, lease: &Lease, length: Duration) -> Result<(), Error> {
        let mut tx = self.begin_leased(lease).await?;
        let update = sql("UPDATE tasks SET due_at = {now} + $2 WHERE id = $1");
        update.bind(lease.task.id).bind(Millis(length)).execute(&mut tx).await?;
        tx.commit().await
    }

    /// Puts the task back after a failed attempt.
    pub async fn retry(&self, lease: &Lease, wait: Duration, reason: &str) -> Result<(), Error> {
        self.requeue(lease, wait, reason, false).await
    }

    /// Puts the task back without counting this attempt.
    pub async fn postpone(&self, lease: &Lease, wait: Duration, reason: &str) -> Result<(), Error> {
        self.requeue(lease, wait, reason, true).await
    }

    async fn requeue(&self, lease: &Lease, wait: Duration, reason: &str, is_free: bool) -> Result<(), Error> {
        let mut tx = self.begin_leased(lease).await?;
        let update = sql("UPDATE tasks SET state = 'queued', reason = $3, attempts = attempts - $4,
                              due_at = CASE woken WHEN 1 THEN {now} ELSE {now} + $2 END
             WHERE id = $1");
        update
            .bind(lease.task.id)
            .bind(Millis(wait))
            .bind(text(reason))
            .bind(Flag(is_free))
            .execute(&mut tx)
            .await?;
        tx.on_commit.queue_changed = true;
        tx.commit().await
    }

    /// Lets the tasks that wait behind this one run, although it has not ended.
    pub async fn release_order(&self, lease: &Lease) -> Result<(), Error> {
        let mut tx = self.begin_leased(lease).await?;
        sql("UPDATE tasks SET order_key = NULL WHERE id = $1").bind(lease.task.id).execute(&mut tx).await?;
        tx.commit().await
    }

    pub async fn succeed(&self, lease: &Lease) -> Result<(), Error> {
        let mut tx = self.begin_for_pull(lease).await?;
        tx.succeed(lease).await?;
        tx.commit().await
    }

    pub async fn fail(&self, lease: &Lease, reason: &str) -> Result<(), Error> {
        let mut tx = self.begin_for_pull(lease).await?;
        tx.end_task(lease.task.id, TaskState::Failed, Some(reason)).await?;
        tx.commit().await
    }
}

impl Tx {
    /// Fails unless the lease still holds, and locks the task so that it holds until the commit.
    pub async fn check_lease(&mut self, lease: &Lease) -> Result<(), Error> {
        let lock = sql("UPDATE tasks SET epoch = epoch WHERE id = $1 AND epoch = $2 AND state = 'running'");
        if lock.bind(lease.task.id).bind(lease.epoch).count_changes(self).await? == 0 {
            return Err(Error::LeaseLost);
        }
        self.on_commit.lease = Some(lease.clone());
        Ok(())
    }

    pub async fn succeed(&mut self, lease: &Lease) -> Result<(), Error> {
        self.delete_checkpoints(lease).await?;
        self.end_task(lease.task.id, TaskState::Succeeded, None).await
    }
}
