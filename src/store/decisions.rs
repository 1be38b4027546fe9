//! Dismissals and overrides: who, when and why. Rows are only ever added.

use sqlx::FromRow;

use super::columns::{Json, text};
use super::query::sql;
use super::{Error, Tx};
use crate::domain::ledger::{Decision, Dismissal};
use crate::domain::task_view::Waiver;
use crate::domain::{Finding, PullNumber, RepoId, Severity, Sha, Subject};

#[derive(FromRow)]
struct DecisionRow {
    pull_number: PullNumber,
    head: Sha,
    /// This and the next two are set for a dismissal.
    finding: Option<String>,
    /// As JSON, since code can hold a NUL and must come back exactly.
    quote: Option<Json<String>>,
    severity: Option<Severity>,
    author: String,
    reason: String,
    made_at: i64,
}

impl DecisionRow {
    fn decision(&self) -> Decision {
        Decision { by: self.author.clone(), at: self.made_at, reason: self.reason.clone() }
    }
}

impl Tx {
    /// Records the dismissal of `finding`, or without one an override of the subject's head.
    pub async fn add_decision(
        &mut self,
        subject: &Subject,
        finding: Option<&Finding>,
        by: &str,
        reason: &str,
    ) -> Result<(), Error> {
        sql("INSERT INTO decisions (repo_id, pull_number, head, base_branch, kind, finding, quote, severity, author,
                                    reason, made_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, {now})")
        .bind_subject(subject)
        .bind(if finding.is_some() { "dismissal" } else { "override" })
        .bind(finding.map(|finding| finding.id.as_str()))
        .bind(finding.map(|finding| Json(&finding.location.quote)))
        .bind(finding.map(|finding| finding.severity))
        .bind(by)
        .bind(text(reason))
        .execute(self)
        .await
    }

    /// An override covers one head against one base branch.
    pub async fn override_of(&mut self, subject: &Subject) -> Result<Option<Decision>, Error> {
        let select = sql("SELECT * FROM decisions
             WHERE repo_id = $1 AND pull_number = $2 AND kind = 'override' AND head = $3 AND base_branch = $4
             ORDER BY id LIMIT 1");
        Ok(select.bind_subject(subject).optional(self).await?.as_ref().map(DecisionRow::decision))
    }

    pub async fn dismissals(&mut self, subject: &Subject) -> Result<Vec<Dismissal>, Error> {
        let select = sql(
            "SELECT * FROM decisions WHERE repo_id = $1 AND pull_number = $2 AND kind = 'dismissal' ORDER BY id",
        );
        let dismissal = |row: DecisionRow| {
            let decision = row.decision();
            Some(Dismissal { finding: row.finding?, quote: row.quote?.0, severity: row.severity?, decision })
        };
        Ok(select.bind_pull(subject).all(self).await?.into_iter().filter_map(dismissal).collect())
    }

    /// Newest first.
    pub async fn waivers(&mut self, repository: RepoId, limit: u32) -> Result<Vec<Waiver>, Error> {
        let select = sql("SELECT * FROM decisions WHERE repo_id = $1 ORDER BY id DESC LIMIT $2");
        let waiver = |row: DecisionRow| Waiver {
            decision: row.decision(),
            pull: row.pull_number,
            head: row.head,
            finding: row.finding.zip(row.severity.map(|severity| severity.to_string())),
        };
        Ok(select.bind(repository).bind(i64::from(limit)).all(self).await?.into_iter().map(waiver).collect())
    }
}
