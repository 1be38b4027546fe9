//! Adding, finding and ending rows of the queue. Writers hold the pull request's lock.

use std::time::Duration;

use serde_json::json;
use sqlx::FromRow;

use super::columns::{Flag, Json, Millis, text};
use super::lease::decode_job;
use super::query::sql;
use super::{Error, Tx};
use crate::domain::job::{Concurrency, Job, JobKind};
use crate::domain::task_view::TaskState;
use crate::domain::{RepoId, Sha, Subject, TaskId};

/// The optional parts of a new task.
#[derive(Clone, Copy, Default)]
pub struct NewTask<'a> {
    pub delivery: Option<&'a str>,
    pub requested_by: Option<&'a str>,
    pub delay: Duration,
}

/// A task that is queued or running.
#[derive(FromRow)]
pub struct ActiveTask {
    pub id: TaskId,
    pub kind: JobKind,
    #[sqlx(flatten)]
    pub subject: Subject,
}

#[derive(FromRow)]
pub struct TaskStatus {
    pub id: TaskId,
    pub state: TaskState,
    pub reason: Option<String>,
    pub due_at: i64,
}

macro_rules! active_tasks {
    ($condition:literal) => {
        concat!(
            "SELECT tasks.id, kind, repo_id, installation_id, name, pull_number, head, base_branch
             FROM tasks JOIN repositories ON repositories.id = repo_id WHERE ",
            $condition
        )
    };
}

fn pull_key(kind: JobKind, subject: &Subject) -> String {
    format!("{kind}:{}#{}", subject.repository.id, subject.pull)
}

fn dedup_key(kind: JobKind, subject: &Subject) -> Option<String> {
    match kind.rules().concurrency {
        Concurrency::OnePerPull => Some(pull_key(kind, subject)),
        Concurrency::OnePerCommit => Some(format!("{kind}:{}@{}", subject.repository.id, subject.head)),
        Concurrency::Unlimited | Concurrency::InOrderPerPull => None,
    }
}

impl Tx {
    /// If the job's rules allow no second task, this wakes the active one and returns its id.
    pub async fn enqueue(&mut self, job: &Job, subject: &Subject, new: NewTask<'_>) -> Result<TaskId, Error> {
        let kind = JobKind::from(job);
        let rules = kind.rules();
        let order_key = (rules.concurrency == Concurrency::InOrderPerPull).then(|| pull_key(kind, subject));
        if rules.affects_check {
            self.mark_dirty(subject);
        }
        self.on_commit.queue_changed = true;
        sql("INSERT INTO tasks (repo_id, pull_number, head, base_branch, kind, payload, review_id, dedup_key, order_key,
                                listed, calls_model, delivery_id, requested_by, due_at, created_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, {now} + $14, {now})
             ON CONFLICT (dedup_key) WHERE dedup_key IS NOT NULL DO UPDATE SET woken = 1,
                 due_at = CASE WHEN tasks.state = 'queued' AND tasks.due_at > excluded.due_at
                               THEN excluded.due_at ELSE tasks.due_at END
             RETURNING id")
        .bind_subject(subject)
        .bind(kind)
        .bind(json!(job).get("payload").cloned().map(Json))
        .bind(job.review())
        .bind(dedup_key(kind, subject))
        .bind(order_key)
        .bind(Flag(rules.is_listed))
        .bind(Flag(rules.calls_model))
        .bind(new.delivery)
        .bind(new.requested_by)
        .bind(Millis(new.delay))
        .value(self)
        .await
    }

    /// For a kind that has one active task at most. That task may be of another head than the subject's.
    pub async fn active_task(
        &mut self,
        kind: JobKind,
        subject: &Subject,
    ) -> Result<Option<ActiveTask>, Error> {
        sql(active_tasks!("dedup_key = $1")).bind(dedup_key(kind, subject)).optional(self).await
    }

    pub async fn active_tasks_of_pull(&mut self, subject: &Subject) -> Result<Vec<ActiveTask>, Error> {
        let select =
            sql(active_tasks!("state IN ('queued', 'running') AND repo_id = $1 AND pull_number = $2"));
        select.bind_pull(subject).all(self).await
    }

    pub async fn active_tasks_of_repository(&mut self, repository: RepoId) -> Result<Vec<ActiveTask>, Error> {
        sql(active_tasks!("state IN ('queued', 'running') AND repo_id = $1")).bind(repository).all(self).await
    }

    /// The subjects that tasks of this kind have had on a commit, oldest first.
    pub async fn subjects_of_commit(
        &mut self,
        kind: JobKind,
        repository: RepoId,
        head: &Sha,
    ) -> Result<Vec<Subject>, Error> {
        let select = sql("SELECT repo_id, installation_id, name, pull_number, head, base_branch
             FROM tasks JOIN repositories ON repositories.id = repo_id
             WHERE repo_id = $1 AND head = $2 AND kind = $3 ORDER BY tasks.id");
        select.bind(repository).bind(head).bind(kind).all(self).await
    }

    pub async fn last_task_of_commit(
        &mut self,
        kind: JobKind,
        subject: &Subject,
    ) -> Result<Option<TaskStatus>, Error> {
        let select = sql("SELECT id, state, reason, due_at FROM tasks
             WHERE repo_id = $1 AND head = $2 AND kind = $3 ORDER BY id DESC LIMIT 1");
        select.bind_commit(subject).bind(kind).optional(self).await
    }

    /// The last task of this kind that works on a review, or the postponed one that it waits behind.
    pub async fn last_task_of_review(
        &mut self,
        kind: JobKind,
        review: TaskId,
    ) -> Result<Option<TaskStatus>, Error> {
        let select = sql("SELECT id, state, reason, due_at FROM tasks WHERE review_id = $1 AND kind = $2
             ORDER BY (state = 'queued' AND reason IS NOT NULL) DESC, id DESC LIMIT 1");
        select.bind(review).bind(kind).optional(self).await
    }

    /// The last task that was to bring edits to the pull request's posted reviews, whichever review they were made to.
    pub async fn last_update_of_posted(&mut self, subject: &Subject) -> Result<Option<TaskStatus>, Error> {
        let select = sql("SELECT id, state, reason, due_at FROM tasks
             WHERE review_id IN (SELECT id FROM tasks WHERE listed = 1 AND repo_id = $1 AND pull_number = $2) AND kind = $3
             ORDER BY (state = 'queued' AND reason IS NOT NULL) DESC, id DESC LIMIT 1");
        select.bind_pull(subject).bind(JobKind::UpdatePosted).optional(self).await
    }

    /// Whether the review is being amended, posted or updated now. A task that is postponed for long does not count.
    pub async fn has_work_under_way(&mut self, review: TaskId) -> Result<bool, Error> {
        let select = sql("SELECT 1 FROM tasks
             WHERE review_id = $1 AND state IN ('queued', 'running') AND (state = 'running' OR listed = 1 OR due_at < {now} + 3000)
               AND kind <> $2 LIMIT 1");
        select.bind(review).bind(JobKind::Notion).exists(self).await
    }

    pub async fn is_requested_by_someone(&mut self, task: TaskId) -> Result<bool, Error> {
        sql("SELECT 1 FROM tasks WHERE id = $1 AND requested_by IS NOT NULL").bind(task).exists(self).await
    }

    pub async fn job(&mut self, task: TaskId) -> Result<Job, Error> {
        let select = sql("SELECT kind, payload FROM tasks WHERE id = $1");
        let (kind, payload): (JobKind, Option<String>) = select.bind(task).one(self).await?;
        decode_job(kind, payload.as_deref())
    }

    /// A worker that runs a cancelled or superseded task is stopped.
    pub async fn end_task(
        &mut self,
        task: TaskId,
        state: TaskState,
        reason: Option<&str>,
    ) -> Result<(), Error> {
        let update = sql("UPDATE tasks SET state = $2, reason = $3, finished_at = {now}, dedup_key = NULL, order_key = NULL
             WHERE id = $1 AND state IN ('queued', 'running')
             RETURNING id, kind, repo_id, pull_number, head, base_branch,
                 (SELECT installation_id FROM repositories WHERE repositories.id = repo_id) AS installation_id,
                 (SELECT name FROM repositories WHERE repositories.id = repo_id) AS name");
        let update = update.bind(task).bind(state).bind(reason.map(text));
        let Some(ended) = update.optional::<ActiveTask>(self).await? else { return Ok(()) };
        if ended.kind.rules().affects_check {
            self.mark_dirty(&ended.subject);
        }
        if matches!(state, TaskState::Cancelled | TaskState::Superseded) {
            self.on_commit.stopped_tasks.push(task);
        }
        // A task that waited behind this one may run now.
        self.on_commit.queue_changed = true;
        Ok(())
    }

    pub async fn set_outcome(&mut self, task: TaskId, outcome: Option<&str>) -> Result<(), Error> {
        sql("UPDATE tasks SET outcome = $2 WHERE id = $1").bind(task).bind(outcome).execute(self).await
    }
}
