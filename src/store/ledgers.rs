//! Each pull request's ledger, and the record of what people decided: who, when and why.

use sqlx::Row;
use sqlx::any::AnyRow;

use super::dialect::text;
use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::ledger::{Decision, Dismissal, State};
use crate::domain::verdict::Outcome;
use crate::domain::{Finding, Ledger, Report, Review, Subject};

impl Store {
    /// The ledger of the claim's pull request, with every dismissal applied.
    pub async fn ledger(&self, claim: &Claim) -> Result<Ledger, Error> {
        let mut tx = self.begin().await?;
        let ledger = tx.ledger(&claim.task.subject).await?;
        tx.commit().await.map(|()| ledger)
    }
}

impl Tx {
    pub async fn ledger(&mut self, of: &Subject) -> Result<Ledger, Error> {
        let select = self.sql("SELECT json FROM ledgers WHERE repo_id = $1 AND pull_number = $2");
        let Some(row) = self.row(select.bind(of.repository.id.0).bind(of.pull.0)).await? else {
            return Ok(Ledger::default());
        };
        let mut ledger: Ledger = serde_json::from_str(row.try_get("json")?).map_err(Error::unreadable)?;
        if ledger.lacks_its_review()
            && let Some(review) = self.last_review_with_manifest(of).await?
        {
            ledger.complete_from(review);
        }
        ledger.dismiss(&self.dismissals(of).await?);
        Ok(ledger)
    }

    async fn last_review_with_manifest(&mut self, of: &Subject) -> Result<Option<Review>, Error> {
        let select = self.sql(
            r#"SELECT json FROM reports JOIN tasks ON id = reports.review_id
               WHERE repo_id = $1 AND pull_number = $2 AND kind = 'review' AND json LIKE '%"manifest":[{%'
               ORDER BY id DESC LIMIT 1"#,
        );
        let Some(row) = self.row(select.bind(of.repository.id.0).bind(of.pull.0)).await? else {
            return Ok(None);
        };
        let report: Report = serde_json::from_str(row.try_get("json")?).map_err(Error::unreadable)?;
        Ok(Some(report.review))
    }

    pub async fn save_ledger(&mut self, of: &Subject, ledger: &Ledger) -> Result<(), Error> {
        let upsert = self.sql(
            "INSERT INTO ledgers (repo_id, pull_number, json, findings, fixed, updated_at) VALUES ($1, $2, $3, $4, $5, {now})
             ON CONFLICT (repo_id, pull_number) DO UPDATE SET json = $3, findings = $4, fixed = $5, updated_at = {now}",
        );
        let json = serde_json::to_string(ledger).map_err(Error::unreadable)?;
        let fixed = ledger.entries.iter().filter(|entry| matches!(entry.state, State::Fixed(_))).count();
        let upsert = upsert.bind(of.repository.id.0).bind(of.pull.0).bind(json);
        self.run(upsert.bind(ledger.entries.len() as i64).bind(fixed as i64)).await.map(drop)
    }

    /// Records the dismissal of `finding`, or without one an override of the subject's head.
    pub async fn decide(
        &mut self,
        on: &Subject,
        finding: Option<&Finding>,
        by: &str,
        reason: &str,
    ) -> Result<(), Error> {
        let insert = self.sql(
            "INSERT INTO decisions (kind, repo_id, pull_number, head, base_branch, finding, quote, severity, author, reason, made_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, {now})",
        );
        let insert = insert
            .bind(if finding.is_some() { "dismissal" } else { "override" })
            .bind(on.repository.id.0)
            .bind(on.pull.0)
            .bind(on.head.as_str())
            .bind(&on.base_branch)
            .bind(finding.map(|finding| finding.id.to_string()))
            // As JSON, since code can hold a NUL and must come back exactly.
            .bind(finding.map(|finding| serde_json::json!(finding.location.quote).to_string()))
            .bind(finding.map(|finding| finding.severity.to_string()))
            .bind(by)
            .bind(text(reason));
        self.run(insert).await.map(drop)
    }

    /// The report as it stands after all that people have decided. Every report passes here before it is stored,
    /// under the pull request's lock, so a decision made during a review is never lost.
    pub async fn judge(&mut self, of: &Subject, report: Report) -> Result<Report, Error> {
        let mut report = report.dismiss(&self.dismissals(of).await?);
        // A review that never began knows nothing of the blockers that are open.
        if report.outcome == Outcome::Incomplete && report.review.strategy.is_none() {
            report.review.findings = self.ledger(of).await?.open_findings();
        }
        Ok(Report::new(Review { overridden: self.waiver(of).await?, ..report.review }, report.gate))
    }

    /// An override covers one head against one base branch.
    pub async fn waiver(&mut self, of: &Subject) -> Result<Option<Decision>, Error> {
        let select = self.sql(
            "SELECT author, reason, made_at FROM decisions
             WHERE repo_id = $1 AND pull_number = $2 AND kind = 'override' AND head = $3 AND base_branch = $4
             ORDER BY id LIMIT 1",
        );
        let select =
            select.bind(of.repository.id.0).bind(of.pull.0).bind(of.head.as_str()).bind(&of.base_branch);
        self.row(select).await?.as_ref().map(decision).transpose()
    }

    async fn dismissals(&mut self, of: &Subject) -> Result<Vec<Dismissal>, Error> {
        let select = self.sql(
            "SELECT finding, quote, severity, author, reason, made_at FROM decisions
             WHERE repo_id = $1 AND pull_number = $2 AND kind = 'dismissal' ORDER BY id",
        );
        let dismissal = |row: &AnyRow| {
            let quote = serde_json::from_str(row.try_get("quote")?).map_err(Error::unreadable)?;
            let severity = serde_json::Value::String(row.try_get("severity")?);
            let severity = serde_json::from_value(severity).map_err(Error::unreadable)?;
            Ok(Dismissal { finding: row.try_get("finding")?, quote, severity, decision: decision(row)? })
        };
        self.rows(select.bind(of.repository.id.0).bind(of.pull.0)).await?.iter().map(dismissal).collect()
    }
}

pub fn decision(row: &AnyRow) -> Result<Decision, Error> {
    Ok(Decision { by: row.try_get("author")?, at: row.try_get("made_at")?, reason: row.try_get("reason")? })
}
