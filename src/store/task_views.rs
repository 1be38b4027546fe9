//! Tasks as the API and the dashboard list them.

use sqlx::FromRow;
use strum::VariantArray;

use super::columns::{Flag, text};
use super::query::sql;
use super::{Error, NANO_PER_USD, Store};
use crate::domain::job::JobKind;
use crate::domain::task_view::{TaskState, TaskType, TaskView, Visibility};
use crate::domain::{PullNumber, RepoId, Scope, Subject, TaskId};

/// Every field that is set narrows the list.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub repository: Option<RepoId>,
    pub pull: Option<PullNumber>,
    pub task_type: Option<TaskType>,
    pub state: Option<TaskState>,
    pub outcome: Option<String>,
    pub only_active: bool,
    pub only_ended: bool,
    pub before: Option<TaskId>,
}

#[derive(FromRow)]
struct TaskRow {
    id: TaskId,
    kind: JobKind,
    state: TaskState,
    #[sqlx(flatten)]
    subject: Subject,
    title: Option<String>,
    is_draft: Flag,
    held: Flag,
    posted_by: Option<String>,
    depth: Option<Scope>,
    outcome: Option<String>,
    reason: Option<String>,
    requested_by: Option<String>,
    review_id: Option<TaskId>,
    attempts: i64,
    used_tokens: i64,
    used_nano_usd: i64,
    unpriced_calls: i64,
    estimated_calls: i64,
    created_at: i64,
    started_at: Option<i64>,
    finished_at: Option<i64>,
}

macro_rules! tasks {
    ($($condition:literal),+) => {
        concat!(
            "SELECT tasks.*, installation_id, name, title, COALESCE(draft, held) AS is_draft, posted_by
             FROM tasks LEFT JOIN repositories ON repositories.id = tasks.repo_id
                  LEFT JOIN pulls ON pulls.repo_id = tasks.repo_id AND number = pull_number
                  LEFT JOIN reports ON reports.review_id = tasks.id
             WHERE ",
            $($condition),+
        )
    };
}

/// Picks the ids first, so that only the rows of one page are joined. `$indexed` repeats some filters in a form that
/// an index can serve.
macro_rules! page {
    ($indexed:literal) => {
        tasks!(
            "tasks.id IN (SELECT id FROM tasks WHERE listed = 1 AND ",
            $indexed,
            " AND (CAST($1 AS TEXT) IS NULL OR $1 LIKE '%,' || CAST(repo_id AS TEXT) || ',%')
              AND (CAST($2 AS BIGINT) IS NULL OR repo_id = $2) AND (CAST($3 AS BIGINT) IS NULL OR pull_number = $3)
              AND (CAST($4 AS TEXT) IS NULL OR kind = $4) AND (CAST($5 AS TEXT) IS NULL OR state = $5)
              AND (CAST($6 AS TEXT) IS NULL OR outcome = $6 AND finished_at IS NOT NULL) AND id < $7
              ORDER BY id DESC LIMIT $8) ORDER BY tasks.id DESC"
        )
    };
}

/// For `CAST($n AS TEXT) IS NULL OR $n LIKE '%,' || id || ',%'`, since the two databases share no list type.
pub fn id_list(visibility: &Visibility) -> Option<String> {
    match visibility {
        Visibility::All => None,
        Visibility::Only(ids) => Some(ids.iter().fold(",".to_owned(), |list, id| format!("{list}{id},"))),
    }
}

impl Store {
    pub async fn task(&self, id: TaskId) -> Result<Option<TaskView>, Error> {
        let select = sql(tasks!("listed = 1 AND tasks.id = $1")).bind(id);
        Ok(select.optional(&mut self.read()).await?.and_then(view))
    }

    /// Newest first.
    pub async fn tasks(
        &self,
        visibility: &Visibility,
        filter: &Filter,
        limit: u32,
    ) -> Result<Vec<TaskView>, Error> {
        let select = sql(match filter {
            Filter { only_active: true, .. } => {
                page!("id IN (SELECT id FROM tasks WHERE state IN ('queued', 'running'))")
            }
            Filter { repository: Some(_), pull: Some(_), .. } => page!("repo_id = $2 AND pull_number = $3"),
            Filter { only_ended: true, .. } => page!("state NOT IN ('queued', 'running')"),
            _ => page!("TRUE"),
        })
        .bind(id_list(visibility))
        .bind(filter.repository)
        .bind(filter.pull)
        .bind(filter.task_type.map(TaskType::kind))
        .bind(filter.state)
        .bind(filter.outcome.as_deref().map(text))
        .bind(filter.before.unwrap_or(TaskId(i64::MAX)))
        .bind(i64::from(limit));
        Ok(select.all(&mut self.read()).await?.into_iter().filter_map(view).collect())
    }
}

fn view(row: TaskRow) -> Option<TaskView> {
    let spent_usd = row.used_nano_usd as f64 / NANO_PER_USD;
    Some(TaskView {
        id: row.id,
        task_type: *TaskType::VARIANTS.iter().find(|task_type| task_type.kind() == row.kind)?,
        state: row.state,
        repo_id: row.subject.repository.id,
        repo: row.subject.repository.name.to_string(),
        item_number: row.subject.pull,
        title: row.title,
        head: row.subject.head,
        base_branch: row.subject.base_branch,
        draft: row.is_draft.0,
        outcome: if row.state.is_active() { None } else { row.outcome },
        reason: row.reason,
        requested_by: row.requested_by,
        review_id: row.review_id,
        attempts: row.attempts,
        spent_tokens: row.used_tokens,
        spent_usd,
        cost_usd: (row.unpriced_calls == 0).then_some(spent_usd),
        estimated_calls: row.estimated_calls,
        created_at: row.created_at,
        started_at: row.started_at,
        finished_at: row.finished_at,
        repository: row.subject.repository,
        is_held: row.held.0 && row.posted_by.is_none(),
        scope: row.depth.unwrap_or(Scope::Changes),
    })
}
