//! Merge groups: the commits that a merge queue wants a check on.

use std::time::Duration;

use sqlx::Row;

use super::transaction::Tx;
use super::{Admission, Claim, Error, Store};
use crate::domain::{PullNumber, Sha, Subject, TaskId, TaskKind};

impl Store {
    /// The pull requests that a merge group holds besides its own: those of earlier groups among `commits`, and
    /// open ones whose head is among `merged`.
    pub async fn group_members(
        &self,
        claim: &Claim,
        commits: &[&Sha],
        merged: &[&Sha],
    ) -> Result<Vec<PullNumber>, Error> {
        let lookups = [
            ("SELECT pull_number FROM tasks WHERE repo_id = $1 AND head = $2 AND kind = 'group'", commits),
            ("SELECT number FROM pulls WHERE repo_id = $1 AND head = $2 AND ready = 1", merged),
        ];
        let mut members = Vec::new();
        for (select, heads) in lookups {
            for head in heads {
                let select = self.sql(select).bind(claim.task.subject.repository.id.0).bind(head.as_str());
                for row in select.fetch_all(&self.0.readers).await? {
                    members.push(PullNumber(row.try_get(0)?));
                }
            }
        }
        Ok(members)
    }
}

impl Tx {
    /// A merge group that is being answered already is not queued again.
    pub async fn admit_group(&mut self, group: &Subject, delivery: &str) -> Result<Admission, Error> {
        self.known_subject(&group.repository, group.pull).await?;
        let select = self.sql(
            "SELECT id FROM tasks WHERE repo_id = $1 AND head = $2 AND kind = 'group' AND finished_at IS NULL",
        );
        Ok(Admission::Grouped(
            match self.row(select.bind(group.repository.id.0).bind(group.head.as_str())).await? {
                Some(row) => TaskId(row.try_get("id")?),
                None => self.add_task(TaskKind::Group, group, Some(delivery), Duration::ZERO).await?,
            },
        ))
    }
}
