//! Pull requests as the API and the dashboard list them, from a copy of what each one's check shows.

use sqlx::FromRow;

use super::columns::text;
use super::query::{Query, sql};
use super::task_views::id_list;
use super::{Error, Lease, NANO_PER_USD, Store};
use crate::domain::pull_view::{PullState, PullSummary, TotalCost};
use crate::domain::task_view::Visibility;
use crate::domain::verdict::Conclusion;
use crate::domain::{PullNumber, RepoId, Sha};

/// Every field that is set narrows the list of open pull requests.
#[derive(Clone, Debug, Default)]
pub struct PullFilter {
    pub repository: Option<RepoId>,
    pub state: Option<PullState>,
    /// A number, or a part of the title or of the author's login.
    pub search: String,
}

/// What the check on a pull request's head shows.
pub struct CachedCheck {
    pub state: PullState,
    pub conclusion: Option<Conclusion>,
    pub title: Option<String>,
    /// Absent leaves the count as it was.
    pub open_findings: Option<i64>,
}

#[derive(FromRow)]
struct PullRow {
    name: String,
    number: PullNumber,
    title: Option<String>,
    author: Option<String>,
    head: Sha,
    base_branch: String,
    state: PullState,
    check_head: Option<Sha>,
    check_state: Option<PullState>,
    check_conclusion: Option<Conclusion>,
    check_title: Option<String>,
    last_event_at: i64,
}

macro_rules! state {
    () => {
        "CASE WHEN ready = 0 AND open_draft = 1 THEN 'draft' WHEN ready = 0 THEN 'closed'
              WHEN check_head = head AND check_state = 'blocked' AND check_conclusion = 'neutral' THEN 'advisory'
              WHEN check_head = head THEN check_state ELSE 'queued' END"
    };
}

/// Takes the parameters of [`bind_filter`].
macro_rules! open_pulls {
    () => {
        r" FROM pulls JOIN repositories ON repositories.id = repo_id
           WHERE (ready = 1 OR open_draft = 1) AND access = 'active'
             AND (CAST($1 AS TEXT) IS NULL OR $1 LIKE '%,' || CAST(repo_id AS TEXT) || ',%')
             AND (CAST($2 AS BIGINT) IS NULL OR repo_id = $2)
             AND (CAST($3 AS TEXT) IS NULL OR search_text LIKE $3 ESCAPE '\' OR number = $4)"
    };
}

fn bind_filter(query: Query, visibility: &Visibility, filter: &PullFilter) -> Query {
    let search = filter.search.trim().trim_start_matches('@').to_lowercase();
    let literal = text(&search).replace('\\', r"\\").replace('%', r"\%").replace('_', r"\_");
    let pattern = (!search.is_empty()).then(|| format!("%{literal}%"));
    let number: i64 = search.trim_start_matches('#').parse().unwrap_or(0);
    query.bind(id_list(visibility)).bind(filter.repository).bind(pattern).bind(number)
}

impl Store {
    /// Open ones, the most recently changed first.
    pub async fn open_pulls(
        &self,
        visibility: &Visibility,
        filter: &PullFilter,
        offset: i64,
        limit: i64,
    ) -> Result<Vec<PullSummary>, Error> {
        let select = sql(concat!(
            "SELECT pulls.*, name, ",
            state!(),
            " AS state",
            open_pulls!(),
            " AND (CAST($5 AS TEXT) IS NULL OR $5 = ",
            state!(),
            ") ORDER BY last_event_at DESC, repo_id, number DESC LIMIT $6 OFFSET $7"
        ));
        let select = bind_filter(select, visibility, filter).bind(filter.state).bind(limit).bind(offset);
        Ok(select.all(&mut self.read()).await?.into_iter().map(summary).collect())
    }

    /// How many of them are in each state. The filter's own state is ignored.
    pub async fn count_open_pulls(
        &self,
        visibility: &Visibility,
        filter: &PullFilter,
    ) -> Result<Vec<(PullState, i64)>, Error> {
        let select = sql(concat!("SELECT ", state!(), ", COUNT(*)", open_pulls!(), " GROUP BY 1"));
        bind_filter(select, visibility, filter).all(&mut self.read()).await
    }

    pub async fn pull_summary(
        &self,
        repository: RepoId,
        pull: PullNumber,
    ) -> Result<Option<PullSummary>, Error> {
        let select = sql(concat!(
            "SELECT pulls.*, name, ",
            state!(),
            " AS state FROM pulls JOIN repositories ON repositories.id = repo_id
              WHERE repo_id = $1 AND number = $2 AND head IS NOT NULL"
        ));
        Ok(select.bind(repository).bind(pull).optional(&mut self.read()).await?.map(summary))
    }

    pub async fn pull_cost(&self, repository: RepoId, pull: PullNumber) -> Result<TotalCost, Error> {
        let select = sql(
            "SELECT CAST(COALESCE(SUM(used_tokens), 0) AS BIGINT), CAST(COALESCE(SUM(used_nano_usd), 0) AS BIGINT),
                    CAST(COALESCE(SUM(unpriced_calls), 0) AS BIGINT), CAST(COALESCE(SUM(estimated_calls), 0) AS BIGINT)
             FROM tasks WHERE calls_model = 1 AND repo_id = $1 AND pull_number = $2",
        );
        let (spent_tokens, nano_usd, unpriced_calls, estimated_calls): (i64, i64, i64, i64) =
            select.bind(repository).bind(pull).one(&mut self.read()).await?;
        let cost_usd = (unpriced_calls == 0).then_some(nano_usd as f64 / NANO_PER_USD);
        Ok(TotalCost { spent_tokens, cost_usd, estimated_calls })
    }

    /// For the `check` job, whose head it is. It does nothing if the pull request has moved on, or the lease is lost.
    pub async fn cache_check(
        &self,
        lease: &Lease,
        pull: PullNumber,
        check: CachedCheck,
    ) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        sql("UPDATE pulls SET check_head = head, check_state = $4, check_conclusion = $5, check_title = $6,
                              open_findings = COALESCE($7, open_findings)
             WHERE repo_id = $1 AND head = $2 AND number = $3
               AND EXISTS (SELECT 1 FROM tasks WHERE id = $8 AND epoch = $9 AND state = 'running')")
        .bind_commit(&lease.task.subject)
        .bind(pull)
        .bind(check.state)
        .bind(check.conclusion)
        .bind(check.title.as_deref().map(text))
        .bind(check.open_findings)
        .bind(lease.task.id)
        .bind(lease.epoch)
        .execute(&mut tx)
        .await?;
        tx.commit().await
    }
}

fn summary(row: PullRow) -> PullSummary {
    let is_current = row.check_head.as_ref() == Some(&row.head) && row.state != PullState::Draft;
    let outcome = row.check_state.filter(|_| is_current).and_then(PullState::outcome);
    PullSummary {
        repo: row.name,
        number: row.number,
        title: row.title,
        author: row.author,
        head: row.head,
        base_branch: row.base_branch,
        state: row.state,
        outcome,
        check_title: outcome.and(row.check_title),
        conclusion: outcome.and(row.check_conclusion),
        updated_at: row.last_event_at,
    }
}
