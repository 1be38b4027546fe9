//! The columns of `tasks` that only reviews use, read together with each review's report and its last publish task.

use sqlx::FromRow;

use super::columns::Flag;
use super::query::sql;
use super::{Error, Tx};
use crate::domain::job::JobKind;
use crate::domain::task_view::TaskState;
use crate::domain::verdict::{Conclusion, Outcome};
use crate::domain::{Scope, Subject, TaskId};

#[derive(FromRow)]
pub struct StoredReview {
    pub id: TaskId,
    #[sqlx(flatten)]
    pub subject: Subject,
    pub state: TaskState,
    pub reason: Option<String>,
    pub started_at: Option<i64>,
    /// Set once a writer has asked for it, or it has passed triage.
    #[sqlx(rename = "depth")]
    pub scope: Option<Scope>,
    /// Everyone who asked for it wants it held as a draft.
    #[sqlx(rename = "held", try_from = "Flag")]
    pub is_held: bool,
    #[sqlx(rename = "exempt", try_from = "Flag")]
    pub is_exempt: bool,
    pub retries: i64,
    pub delivery_id: Option<String>,
    /// It outlasts the report, which can be pruned.
    pub outcome: Option<Outcome>,
    /// Absent without a report.
    pub conclusion: Option<Conclusion>,
    /// Its report is held, and nobody has posted it.
    #[sqlx(try_from = "Flag")]
    pub is_draft: bool,
    /// It has a report, and another webhook for the same change is no reason to review again.
    #[sqlx(try_from = "Flag")]
    pub is_final: bool,
    pub publish_id: Option<TaskId>,
    pub publish_state: Option<TaskState>,
    pub publish_reason: Option<String>,
    /// The publish task has a result, though it may still be replying in threads.
    #[sqlx(try_from = "Flag")]
    pub is_posted: bool,
}

impl StoredReview {
    pub fn is_requested_or_started(&self) -> bool {
        self.scope.is_some()
    }
}

/// `$1` is the kind of a publish task.
macro_rules! reviews {
    ($condition:literal) => {
        sql(concat!(
            "SELECT review.*, installation_id, name, conclusion, COALESCE(is_final, 0) AS is_final, COALESCE(draft, 0) AS is_draft,
                    publish.id AS publish_id, publish.state AS publish_state, publish.reason AS publish_reason,
                    (SELECT COUNT(*) FROM task_results WHERE task_id = publish.id) AS is_posted
             FROM tasks review JOIN repositories ON repositories.id = review.repo_id
                  LEFT JOIN reports ON reports.review_id = review.id
                  LEFT JOIN tasks publish
                      ON publish.id = (SELECT MAX(id) FROM tasks WHERE review_id = review.id AND kind = $1)
             WHERE ",
            $condition
        ))
        .bind(JobKind::Publish)
    };
}

impl Tx {
    pub async fn review(&mut self, id: TaskId) -> Result<StoredReview, Error> {
        reviews!("review.id = $2").bind(id).one(self).await
    }

    /// The pull request's latest review of the subject's head, against any base branch.
    pub async fn last_review_of_head(&mut self, subject: &Subject) -> Result<Option<StoredReview>, Error> {
        let select = reviews!(
            "review.id = (SELECT MAX(id) FROM tasks WHERE repo_id = $2 AND head = $3 AND pull_number = $4 AND kind = $5)"
        );
        select.bind_commit(subject).bind(subject.pull).bind(JobKind::Review).optional(self).await
    }

    /// Incomplete reviews whose automatic retry is due.
    pub async fn reviews_to_retry(&mut self) -> Result<Vec<StoredReview>, Error> {
        reviews!("retry_at <= {now} AND access = 'active' ORDER BY retry_at LIMIT 200").all(self).await
    }

    /// The scope of the last review of this change that had one.
    pub async fn last_scope(&mut self, subject: &Subject) -> Result<Option<Scope>, Error> {
        let select = sql("SELECT depth FROM tasks
             WHERE repo_id = $1 AND pull_number = $2 AND head = $3 AND base_branch = $4 AND depth IS NOT NULL
             ORDER BY id DESC LIMIT 1");
        select.bind_subject(subject).optional_value(self).await
    }

    pub async fn has_reviewed_other_head(&mut self, subject: &Subject) -> Result<bool, Error> {
        let select = sql("SELECT 1 FROM tasks
             WHERE listed = 1 AND repo_id = $1 AND pull_number = $2 AND head <> $3 AND kind = $4 AND outcome IS NOT NULL
             LIMIT 1");
        select.bind_pull(subject).bind(&subject.head).bind(JobKind::Review).exists(self).await
    }

    pub async fn set_scope(&mut self, review: TaskId, scope: Scope) -> Result<(), Error> {
        sql("UPDATE tasks SET depth = $2 WHERE id = $1").bind(review).bind(scope).execute(self).await
    }

    pub async fn set_requested_by(&mut self, review: TaskId, by: &str) -> Result<(), Error> {
        sql("UPDATE tasks SET requested_by = $2 WHERE id = $1").bind(review).bind(by).execute(self).await
    }

    pub async fn set_held(&mut self, review: TaskId, is_held: bool) -> Result<(), Error> {
        let update = sql("UPDATE tasks SET held = $2 WHERE id = $1 AND finished_at IS NULL");
        update.bind(review).bind(Flag(is_held)).execute(self).await
    }

    pub async fn set_retries(&mut self, review: TaskId, retries: i64) -> Result<(), Error> {
        sql("UPDATE tasks SET retries = $2 WHERE id = $1").bind(review).bind(retries).execute(self).await
    }

    pub async fn set_exempt(
        &mut self,
        review: TaskId,
        subject: &Subject,
        is_exempt: bool,
    ) -> Result<(), Error> {
        let update = sql("UPDATE tasks SET exempt = $2 WHERE id = $1 AND exempt <> $2");
        if update.bind(review).bind(Flag(is_exempt)).count_changes(self).await? > 0 {
            self.mark_dirty(subject);
        }
        Ok(())
    }
}
