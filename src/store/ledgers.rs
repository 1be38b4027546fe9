//! Each pull request's ledger of what was reviewed and what was found.

use super::columns::Json;
use super::query::sql;
use super::{Error, Tx};
use crate::domain::ledger::State;
use crate::domain::{Ledger, PullNumber, RepoId, Subject};

impl Tx {
    pub async fn stored_ledger(&mut self, subject: &Subject) -> Result<Option<Ledger>, Error> {
        self.ledger_of(subject.repository.id, subject.pull).await
    }

    pub async fn ledger_of(&mut self, repository: RepoId, pull: PullNumber) -> Result<Option<Ledger>, Error> {
        let select = sql("SELECT json FROM ledgers WHERE repo_id = $1 AND pull_number = $2");
        Ok(select.bind(repository).bind(pull).optional_value(self).await?.map(|Json(ledger)| ledger))
    }

    pub async fn save_ledger(&mut self, subject: &Subject, ledger: &Ledger) -> Result<(), Error> {
        let fixed = ledger.entries.iter().filter(|entry| matches!(entry.state, State::Fixed(_))).count();
        let upsert = sql("INSERT INTO ledgers (repo_id, pull_number, json, findings, fixed, updated_at)
             VALUES ($1, $2, $3, $4, $5, {now})
             ON CONFLICT (repo_id, pull_number) DO UPDATE SET json = $3, findings = $4, fixed = $5, updated_at = {now}");
        let upsert = upsert.bind_pull(subject).bind(Json(ledger));
        upsert.bind(ledger.entries.len() as i64).bind(fixed as i64).execute(self).await
    }
}
