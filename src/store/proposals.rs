//! What `tribunal evolve` last proposed for each repository.

use super::columns::Json;
use super::query::sql;
use super::{Error, Store};
use crate::domain::RepoId;
use crate::domain::proposal::Proposal;

impl Store {
    pub async fn save_proposals(&self, repository: RepoId, proposals: &[&Proposal]) -> Result<(), Error> {
        let upsert = sql("INSERT INTO proposals (repo_id, json, made_at) VALUES ($1, $2, {now})
             ON CONFLICT (repo_id) DO UPDATE SET json = $2, made_at = {now}");
        upsert.bind(repository).bind(Json(proposals)).execute(&mut self.autocommit()).await
    }

    /// With the time at which they were made.
    pub async fn proposals(&self, repository: RepoId) -> Result<Option<(Vec<Proposal>, i64)>, Error> {
        let select = sql("SELECT json, made_at FROM proposals WHERE repo_id = $1").bind(repository);
        Ok(select.optional(&mut self.read()).await?.map(|(Json(proposals), made_at)| (proposals, made_at)))
    }
}
