//! Dismissals, withdrawals and overrides: who, when and why. No row is ever deleted.

use sqlx::FromRow;

use super::columns::{Json, text};
use super::query::sql;
use super::task_views::id_list;
use super::{Error, Tx};
use crate::domain::ledger::{Decision, DecisionKind, Dismissal};
use crate::domain::task_view::{Visibility, WaivedFinding, Waiver};
use crate::domain::{Finding, FindingId, PullNumber, RepoId, RepoName, Severity, Sha, Subject};

pub struct NewDecision<'a> {
    pub kind: DecisionKind,
    /// Absent for an override.
    pub finding: Option<&'a Finding>,
    pub by: &'a str,
    pub reason: &'a str,
    pub patch_id: Option<&'a str>,
}

#[derive(FromRow)]
pub struct StoredOverride {
    pub id: i64,
    pub head: Sha,
    /// Absent until it has been recorded.
    pub patch_id: Option<String>,
}

#[derive(FromRow)]
struct DecisionRow {
    kind: DecisionKind,
    pull_number: PullNumber,
    head: Sha,
    /// This and the next two are absent for an override.
    finding: Option<String>,
    /// As JSON, since code can hold a NUL and must come back exactly.
    quote: Option<Json<String>>,
    severity: Option<Severity>,
    author: String,
    reason: String,
    made_at: i64,
}

#[derive(FromRow)]
struct WaiverRow {
    id: i64,
    repo_id: RepoId,
    name: RepoName,
    #[sqlx(flatten)]
    row: DecisionRow,
}

#[derive(Clone, Copy, Default)]
pub struct WaiverFilter {
    pub pull: Option<PullNumber>,
    /// A decision's id.
    pub before: Option<i64>,
}

impl DecisionRow {
    fn decision(&self) -> Decision {
        Decision { by: self.author.clone(), at: self.made_at, reason: self.reason.clone(), basis: None }
    }
}

impl Tx {
    pub async fn add_decision(&mut self, subject: &Subject, new: NewDecision<'_>) -> Result<Decision, Error> {
        let insert = sql(
            "INSERT INTO decisions (repo_id, pull_number, head, base_branch, kind, finding, quote, severity,
                                    author, reason, patch_id, made_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, {now}) RETURNING *",
        )
        .bind_subject(subject)
        .bind(new.kind)
        .bind(new.finding.map(|finding| finding.id.as_str()))
        .bind(new.finding.map(|finding| Json(&finding.location.quote)))
        .bind(new.finding.map(|finding| finding.severity))
        .bind(new.by)
        .bind(text(new.reason))
        .bind(new.patch_id);
        Ok(insert.one::<DecisionRow>(self).await?.decision())
    }

    /// An override covers one head against one base branch.
    pub async fn override_of(&mut self, subject: &Subject) -> Result<Option<Decision>, Error> {
        let select = sql("SELECT * FROM decisions
             WHERE repo_id = $1 AND pull_number = $2 AND head = $3 AND base_branch = $4 AND kind = $5
             ORDER BY id LIMIT 1");
        let select = select.bind_subject(subject).bind(DecisionKind::Override);
        Ok(select.optional(self).await?.as_ref().map(DecisionRow::decision))
    }

    /// The pull request's latest override against the subject's base branch, of any head.
    pub async fn last_override(&mut self, subject: &Subject) -> Result<Option<StoredOverride>, Error> {
        let select = sql("SELECT id, head, patch_id FROM decisions
             WHERE repo_id = $1 AND pull_number = $2 AND base_branch = $3 AND kind = $4 ORDER BY id DESC LIMIT 1");
        select.bind_pull(subject).bind(&subject.base_branch).bind(DecisionKind::Override).optional(self).await
    }

    pub async fn set_overridden_patch(&mut self, subject: &Subject, patch_id: &str) -> Result<(), Error> {
        let update = sql("UPDATE decisions SET patch_id = $6
             WHERE repo_id = $1 AND pull_number = $2 AND head = $3 AND base_branch = $4 AND kind = $5");
        update.bind_subject(subject).bind(DecisionKind::Override).bind(patch_id).execute(self).await
    }

    /// Stores an override again, for another head.
    pub async fn copy_override(&mut self, id: i64, head: &Sha) -> Result<(), Error> {
        let insert =
            sql("INSERT INTO decisions (repo_id, pull_number, head, base_branch, kind, author, reason, patch_id, made_at)
             SELECT repo_id, pull_number, $2, base_branch, kind, author, reason, patch_id, made_at
             FROM decisions WHERE id = $1");
        insert.bind(id).bind(head).execute(self).await
    }

    pub async fn dismissals(&mut self, subject: &Subject) -> Result<Vec<Dismissal>, Error> {
        let select =
            sql("SELECT * FROM decisions WHERE repo_id = $1 AND pull_number = $2 AND kind = $3 ORDER BY id");
        let rows = select.bind_pull(subject).bind(DecisionKind::Dismissal).all(self).await?;
        let dismissal = |row: DecisionRow| {
            let decision = row.decision();
            Some(Dismissal { finding: row.finding?, quote: row.quote?.0, severity: row.severity?, decision })
        };
        Ok(rows.into_iter().filter_map(dismissal).collect())
    }

    pub async fn patches_of_refused_withdrawals(
        &mut self,
        subject: &Subject,
        finding: &FindingId,
    ) -> Result<Vec<String>, Error> {
        let select = sql(
            "SELECT patch_id FROM decisions WHERE repo_id = $1 AND pull_number = $2 AND finding = $3 AND kind = $4",
        );
        select
            .bind_pull(subject)
            .bind(finding.as_str())
            .bind(DecisionKind::RefusedWithdrawal)
            .values(self)
            .await
    }

    /// Newest first, and without the findings' titles.
    pub async fn waivers(
        &mut self,
        visibility: &Visibility,
        filter: WaiverFilter,
        limit: u32,
    ) -> Result<Vec<Waiver>, Error> {
        let select =
            sql("SELECT decisions.*, name FROM decisions JOIN repositories ON repositories.id = repo_id
             WHERE (CAST($1 AS TEXT) IS NULL OR $1 LIKE '%,' || CAST(repo_id AS TEXT) || ',%')
               AND (CAST($2 AS BIGINT) IS NULL OR pull_number = $2) AND decisions.id < $3 AND kind <> $4
             ORDER BY decisions.id DESC LIMIT $5")
            .bind(id_list(visibility))
            .bind(filter.pull)
            .bind(filter.before.unwrap_or(i64::MAX))
            .bind(DecisionKind::RefusedWithdrawal)
            .bind(i64::from(limit));
        let waiver = |WaiverRow { id, repo_id, name, row }| Waiver {
            id,
            repo_id,
            repo: name,
            decision: row.decision(),
            kind: row.kind,
            pull: row.pull_number,
            head: row.head,
            finding: row.finding.zip(row.severity).map(|(id, severity)| WaivedFinding {
                id,
                severity,
                title: None,
                path: None,
            }),
        };
        Ok(select.all(self).await?.into_iter().map(waiver).collect())
    }
}
