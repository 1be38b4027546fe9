//! Leases: taking a task, keeping it, and giving it back.

use std::sync::Arc;
use std::time::Duration;

use sqlx::Row;
use tokio_util::task::TaskTracker;

use super::dialect::{duration, millis, text};
use super::events::Outbox;
use super::tasks::{self, End};
use super::{Error, Store};
use crate::domain::{Task, TaskId, TaskKind};

/// The right to work on a task and to write for it.
#[derive(Clone, Debug)]
pub struct Claim {
    pub task: Task,
    pub(super) epoch: i64,
    /// What its steps are filed under.
    pub(super) work: String,
    pub(super) outbox: Arc<Outbox>,
    /// Writes about dropped model calls, which nobody awaits.
    pub(super) usage_writes: TaskTracker,
}

/// The active tasks of kind `$1` whose turn it is.
///
/// Tasks that write to one commit's check runs go one at a time, oldest first. So no two of them can both create
/// a review's run, and an old run is ended before a newer one shows anything. A pull request's commands also go in order, and so do
/// the copies of its document.
macro_rules! in_turn {
    () => {
        "FROM tasks task
         WHERE kind = $1 AND state IN ('queued', 'running')
           AND (review_id IS NULL OR NOT EXISTS (
               SELECT 1 FROM tasks earlier
               WHERE earlier.repo_id = task.repo_id AND earlier.head = task.head AND earlier.id < task.id
                 AND earlier.review_id IS NOT NULL AND earlier.finished_at IS NULL))
           AND (kind NOT IN ('command', 'reword', 'notion') OR NOT EXISTS (
               SELECT 1 FROM tasks earlier
               WHERE earlier.kind = task.kind AND earlier.state IN ('queued', 'running') AND earlier.id < task.id
                 AND earlier.repo_id = task.repo_id AND earlier.pull_number = task.pull_number))"
    };
}

impl Store {
    /// How long until a task of this kind can be claimed, if any is waiting. It takes no lock.
    pub async fn next_due(&self, kind: TaskKind) -> Result<Option<Duration>, Error> {
        let select =
            self.sql(concat!("SELECT due_at - {now} AS wait ", in_turn!(), " ORDER BY due_at, id LIMIT 1"));
        let row = select.bind(kind.as_str()).fetch_optional(&self.0.readers).await?;
        Ok(row.map(|row| row.try_get("wait")).transpose()?.map(duration))
    }

    /// Whether no worker is serving this kind of task: none is running, though one has been due for `patience`.
    pub async fn is_untended(&self, kind: TaskKind, patience: Duration) -> Result<bool, Error> {
        let select = self.sql(concat!(
            "SELECT id ",
            in_turn!(),
            " AND due_at <= {now} - $2
              AND NOT EXISTS (SELECT 1 FROM tasks busy
                              WHERE busy.kind = $1 AND busy.state IN ('queued', 'running')
                                AND busy.state = 'running' AND busy.due_at > {now})
              LIMIT 1"
        ));
        Ok(select.bind(kind.as_str()).bind(millis(patience)).fetch_optional(&self.0.readers).await?.is_some())
    }

    /// The repositories to serve next, of those with a task that is due: first by installation and then within it, the
    /// one with the fewest tasks running, and then the one whose last turn is longest ago. It takes no lock.
    async fn whose_turn(&self, kind: TaskKind) -> Result<Vec<i64>, Error> {
        let select = self.sql(concat!(
            "WITH waiting AS (SELECT repo_id, MIN(due_at) AS due_at ",
            in_turn!(),
            " AND due_at <= {now} GROUP BY repo_id),
                  busy AS (SELECT repo_id, installation_id FROM tasks JOIN repositories ON repositories.id = repo_id
                           WHERE kind = $1 AND state IN ('queued', 'running') AND state = 'running' AND due_at > {now})
             SELECT repo_id FROM waiting JOIN repositories repository ON repository.id = repo_id
             ORDER BY (SELECT COUNT(*) FROM busy WHERE busy.installation_id = repository.installation_id),
                      (SELECT COALESCE(MAX(taken_at), 0) FROM turns WHERE kind = $1 AND turns.installation_id = repository.installation_id),
                      (SELECT COUNT(*) FROM busy WHERE busy.repo_id = repository.id),
                      (SELECT COALESCE(MAX(taken_at), 0) FROM turns WHERE kind = $1 AND turns.repo_id = repository.id),
                      due_at, repo_id
             LIMIT 8"
        ));
        let rows = select.bind(kind.as_str()).fetch_all(&self.0.readers).await?;
        Ok(rows.iter().map(|row| row.try_get("repo_id")).collect::<Result<_, _>>()?)
    }

    /// Takes the task that has been due longest in the repository whose turn it is. It may be one whose lease ran
    /// out. That uses up an attempt, so that a task which kills its worker is counted too.
    pub async fn claim(&self, kind: TaskKind, lease: Duration) -> Result<Option<Claim>, Error> {
        // Another process may have the first one's task locked, and may be frozen.
        for repository in self.whose_turn(kind).await? {
            if let Some(claim) = self.claim_in(repository, kind, lease).await? {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    async fn claim_in(
        &self,
        repository: i64,
        kind: TaskKind,
        lease: Duration,
    ) -> Result<Option<Claim>, Error> {
        let mut tx = self.begin().await?;
        let take = tx.sql(concat!(
            "UPDATE tasks SET state = 'running', epoch = epoch + 1, attempts = attempts + 1, due_at = {now} + $2,
                              started_at = COALESCE(started_at, {now})
             WHERE id = (SELECT id ",
            in_turn!(),
            " AND due_at <= {now} AND repo_id = $3 ORDER BY due_at, id LIMIT 1 {skip_locked})
             RETURNING id, COALESCE(review_id, about_id, id) AS review, repo_id, pull_number, head, base_branch, delivery_id,
                 epoch, attempts, retries, {now} - created_at AS age,
                 (SELECT installation_id FROM repositories WHERE repositories.id = repo_id) AS installation_id,
                 (SELECT name FROM repositories WHERE repositories.id = repo_id) AS name"
        ));
        let Some(row) = tx.row(take.bind(kind.as_str()).bind(millis(lease)).bind(repository)).await? else {
            return Ok(None);
        };
        let turn = tx.sql(
            "INSERT INTO turns (kind, repo_id, installation_id, taken_at) VALUES ($1, $2, $3, {now})
             ON CONFLICT (kind, repo_id) DO UPDATE SET installation_id = $3, taken_at = {now}",
        );
        tx.run(turn.bind(kind.as_str()).bind(repository).bind(row.try_get::<i64, _>("installation_id")?))
            .await?;
        tx.commit().await?;

        let task = Task {
            id: TaskId(row.try_get("id")?),
            kind,
            subject: tasks::subject(&row)?,
            review: TaskId(row.try_get("review")?),
            delivery: row.try_get("delivery_id")?,
            attempt: row.try_get::<i64, _>("attempts")?.try_into().map_err(Error::unreadable)?,
            retries: row.try_get::<i64, _>("retries")?.try_into().map_err(Error::unreadable)?,
            age: duration(row.try_get("age")?),
        };
        let work = super::steps::work(&task);
        Ok(Some(Claim {
            task,
            epoch: row.try_get("epoch")?,
            work,
            outbox: Arc::default(),
            usage_writes: TaskTracker::new(),
        }))
    }

    pub async fn renew(&self, claim: &Claim, lease: Duration) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        tx.fence(claim).await?;
        let renew = tx.sql("UPDATE tasks SET due_at = {now} + $2 WHERE id = $1");
        tx.run(renew.bind(claim.task.id.0).bind(millis(lease))).await?;
        tx.commit().await
    }

    /// Puts the task back after a failed attempt.
    pub async fn retry(&self, claim: &Claim, wait: Duration, reason: &str) -> Result<(), Error> {
        self.put_back(claim, wait, reason, 0).await
    }

    /// Puts the task back as if this attempt had not been made.
    pub async fn postpone(&self, claim: &Claim, wait: Duration, reason: &str) -> Result<(), Error> {
        self.put_back(claim, wait, reason, 1).await
    }

    async fn put_back(&self, claim: &Claim, wait: Duration, reason: &str, refund: i64) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        tx.fence(claim).await?;
        let update = tx.sql(
            "UPDATE tasks SET state = 'queued', due_at = {now} + $2, reason = $3, attempts = attempts - $4
             WHERE id = $1",
        );
        tx.run(update.bind(claim.task.id.0).bind(millis(wait)).bind(text(reason)).bind(refund)).await?;
        tx.wake_workers();
        tx.commit().await
    }

    /// Ends a task that leaves nothing else to do.
    pub async fn done(&self, claim: &Claim) -> Result<(), Error> {
        let mut tx = self.begin_for(claim).await?;
        tx.forget_steps(claim).await?;
        tx.end_task(claim.task.id, End::Succeeded, None).await?;
        tx.commit().await
    }

    /// Gives a task up. A check run that this leaves open is found by [`Store::adopt_checks`].
    pub async fn fail(&self, claim: &Claim, reason: &str) -> Result<(), Error> {
        let mut tx = self.begin_for(claim).await?;
        tx.end_task(claim.task.id, End::Failed, Some(reason)).await?;
        tx.commit().await
    }
}
