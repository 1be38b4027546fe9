//! What the API and the dashboard read: tasks, repositories and the record of decisions.

use serde_json::json;
use sqlx::Row;
use sqlx::any::AnyRow;

use super::{Error, NANO_PER_USD, Store, ledgers, tasks};
use crate::domain::run::{Run, Sight, TaskState, TaskType, Waiver};
use crate::domain::{PullNumber, RepoId, Repository, Scope, TaskId};

/// Every field that is set narrows the list.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub repository: Option<RepoId>,
    pub pull: Option<PullNumber>,
    pub task_type: Option<TaskType>,
    pub state: Option<TaskState>,
    pub outcome: Option<String>,
    pub only_active: bool,
    pub before: Option<TaskId>,
}

macro_rules! runs {
    ($($rest:literal),+) => {
        concat!(
            "SELECT tasks.*, installation_id, name, title, COALESCE(draft, held) AS is_draft, posted_by
             FROM tasks LEFT JOIN repositories ON repositories.id = tasks.repo_id
                  LEFT JOIN pulls ON pulls.repo_id = tasks.repo_id AND number = pull_number
                  LEFT JOIN reports ON reports.review_id = tasks.id
             WHERE ",
            $($rest),+
        )
    };
}

/// Picks the ids first, so that only the rows of one page are joined. `$narrow` repeats some filters in a form that
/// an index can serve.
macro_rules! listed {
    ($narrow:literal) => {
        runs!(
            "tasks.id IN (SELECT id FROM tasks WHERE kind IN ('review', 'fix', 'cross-review', 'amend') AND ",
            $narrow,
            " AND (CAST($1 AS TEXT) IS NULL OR $1 LIKE '%,' || CAST(repo_id AS TEXT) || ',%')
              AND (CAST($2 AS BIGINT) IS NULL OR repo_id = $2) AND (CAST($3 AS BIGINT) IS NULL OR pull_number = $3)
              AND (CAST($4 AS TEXT) IS NULL OR kind = $4) AND (CAST($5 AS TEXT) IS NULL OR state = $5)
              AND (CAST($6 AS TEXT) IS NULL OR outcome = $6 AND finished_at IS NOT NULL) AND id < $7
              ORDER BY id DESC LIMIT $8) ORDER BY tasks.id DESC"
        )
    };
}

/// For `CAST($n AS TEXT) IS NULL OR $n LIKE '%,' || id || ',%'`, since the two databases share no list type.
pub(super) fn in_sight(sight: &Sight) -> Option<String> {
    match sight {
        Sight::All => None,
        Sight::Only(repositories) => {
            Some(repositories.iter().fold(",".to_owned(), |list, id| format!("{list}{id},")))
        }
    }
}

impl Store {
    pub async fn run(&self, id: TaskId) -> Result<Option<Run>, Error> {
        self.sql(runs!("kind IN ('review', 'fix', 'cross-review', 'amend') AND tasks.id = $1"))
            .bind(id.0)
            .fetch_optional(&self.0.readers)
            .await?
            .as_ref()
            .map(run)
            .transpose()
    }

    /// Newest first.
    pub async fn runs(&self, sight: &Sight, filter: &Filter, limit: u32) -> Result<Vec<Run>, Error> {
        let select = self.sql(match filter {
            Filter { only_active: true, .. } => {
                listed!("id IN (SELECT id FROM tasks WHERE state IN ('queued', 'running'))")
            }
            Filter { repository: Some(_), pull: Some(_), .. } => listed!("repo_id = $2 AND pull_number = $3"),
            _ => listed!("TRUE"),
        });
        let select = select
            .bind(in_sight(sight))
            .bind(filter.repository.map(|it| it.0))
            .bind(filter.pull.map(|it| it.0))
            .bind(filter.task_type.map(|it| it.kind().as_str()))
            .bind(filter.state.map(|it| it.to_string()))
            .bind(filter.outcome.as_deref().map(super::dialect::text))
            .bind(filter.before.map_or(i64::MAX, |it| it.0))
            .bind(i64::from(limit));
        select.fetch_all(&self.0.readers).await?.iter().map(run).collect()
    }

    /// Those that the App is installed on, by name.
    pub async fn repositories(&self, sight: &Sight) -> Result<Vec<Repository>, Error> {
        let select = self.sql("SELECT id AS repo_id, installation_id, name FROM repositories WHERE access = 'active' ORDER BY LOWER(name), id");
        let all = select
            .fetch_all(&self.0.readers)
            .await?
            .iter()
            .map(tasks::repository)
            .collect::<Result<Vec<_>, _>>()?;
        Ok(all.into_iter().filter(|repository| sight.has(repository.id)).collect())
    }

    /// Newest first.
    pub async fn waivers(&self, repository: RepoId, limit: u32) -> Result<Vec<Waiver>, Error> {
        let select = self.sql("SELECT * FROM decisions WHERE repo_id = $1 ORDER BY id DESC LIMIT $2");
        let waiver = |row: &AnyRow| {
            Ok(Waiver {
                pull: PullNumber(row.try_get("pull_number")?),
                head: tasks::parsed(row, "head")?,
                finding: row
                    .try_get::<Option<String>, _>("finding")?
                    .zip(row.try_get::<Option<String>, _>("severity")?),
                decision: ledgers::decision(row)?,
            })
        };
        select
            .bind(repository.0)
            .bind(i64::from(limit))
            .fetch_all(&self.0.readers)
            .await?
            .iter()
            .map(waiver)
            .collect()
    }
}

fn run(row: &AnyRow) -> Result<Run, Error> {
    let (subject, kind) = (tasks::subject(row)?, row.try_get::<String, _>("kind")?);
    let task_type = TaskType::ALL
        .into_iter()
        .find(|it| it.kind().as_str() == kind)
        .ok_or_else(|| Error::unreadable(&kind))?;
    let state: TaskState =
        serde_json::from_value(json!(row.try_get::<String, _>("state")?)).map_err(Error::unreadable)?;
    let spent_usd = row.try_get::<i64, _>("used_nano_usd")? as f64 / NANO_PER_USD;
    let is_priced = row.try_get::<i64, _>("unpriced_calls")? == 0;
    Ok(Run {
        id: TaskId(row.try_get("id")?),
        task_type,
        state,
        repo_id: subject.repository.id,
        repo: subject.repository.name.to_string(),
        item_number: subject.pull,
        title: row.try_get("title")?,
        head: subject.head,
        base_branch: subject.base_branch,
        draft: row.try_get::<i64, _>("is_draft")? == 1,
        outcome: row.try_get::<Option<String>, _>("outcome")?.filter(|_| !state.is_active()),
        reason: row.try_get("reason")?,
        requested_by: row.try_get("requested_by")?,
        review_id: row.try_get::<Option<i64>, _>("about_id")?.map(TaskId),
        attempts: row.try_get("attempts")?,
        spent_tokens: row.try_get("used_tokens")?,
        spent_usd,
        cost_usd: is_priced.then_some(spent_usd),
        estimated_calls: row.try_get("estimated_calls")?,
        created_at: row.try_get("created_at")?,
        started_at: row.try_get("started_at")?,
        finished_at: row.try_get("finished_at")?,
        repository: subject.repository,
        is_held: row.try_get::<i64, _>("held")? == 1
            && row.try_get::<Option<String>, _>("posted_by")?.is_none(),
        scope: row.try_get::<Option<String>, _>("depth")?.as_deref().map_or(Scope::Changes, Scope::named),
    })
}
