//! What `tribunal evolve` reads of past reviews, and what it last proposed.

use sqlx::Row;

use super::{Error, Store};
use crate::domain::ledger::Decision;
use crate::domain::proposal::Proposal;
use crate::domain::{Ledger, RepoId, Subject};

impl Store {
    /// The pull request's ledger as it is now, and the override of the subject's head.
    pub async fn hindsight(&self, of: &Subject) -> Result<(Ledger, Option<Decision>), Error> {
        let mut tx = self.begin().await?;
        let known = (tx.ledger(of).await?, tx.waiver(of).await?);
        tx.commit().await.map(|()| known)
    }

    pub async fn save_proposals(&self, repository: RepoId, proposals: &[&Proposal]) -> Result<(), Error> {
        let upsert = self.sql(
            "INSERT INTO proposals (repo_id, json, made_at) VALUES ($1, $2, {now})
             ON CONFLICT (repo_id) DO UPDATE SET json = $2, made_at = {now}",
        );
        let json = serde_json::to_string(proposals).map_err(Error::unreadable)?;
        upsert.bind(repository.0).bind(json).execute(&self.0.writers).await?;
        Ok(())
    }

    /// With the time at which they were made.
    pub async fn proposals(&self, repository: RepoId) -> Result<Option<(Vec<Proposal>, i64)>, Error> {
        let select = self.sql("SELECT json, made_at FROM proposals WHERE repo_id = $1").bind(repository.0);
        let Some(row) = select.fetch_optional(&self.0.readers).await? else { return Ok(None) };
        Ok(Some((
            serde_json::from_str(row.try_get("json")?).map_err(Error::unreadable)?,
            row.try_get("made_at")?,
        )))
    }
}
