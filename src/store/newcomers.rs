//! Pull requests that are heard of for the first time. They have no history to weigh, so any number of them are stored
//! by the same five statements, and it is the number of statements that bounds how quickly a burst is acknowledged.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};
use sqlx::Row;

use super::dialect::{millis, text};
use super::transaction::Tx;
use super::{Delivery, Error, checks, pulls};
use crate::domain::{Sighting, TaskId};

impl Tx {
    /// Stores those of `ready` whose pull request and id are both new, and returns the review of each by that id.
    /// The caller holds their repositories' locks.
    pub async fn admit_newcomers(&mut self, ready: &[&Delivery]) -> Result<HashMap<String, TaskId>, Error> {
        let (mut ids, mut numbers) = (HashSet::new(), HashSet::new());
        let key = |it: &Delivery| (it.sighting.subject.repository.id.0, it.sighting.subject.pull.0);
        let firsts: Vec<_> =
            ready.iter().filter(|it| ids.insert(&it.id) && numbers.insert(key(it))).collect();
        if firsts.is_empty() {
            return Ok(HashMap::new());
        }
        let insert = self.sql(
            "INSERT INTO pulls (repo_id, number, version, ready, updated_at, moved_at, left_head, default_branch, head, base_branch, title)
             SELECT CAST(value ->> 'repo' AS BIGINT), CAST(value ->> 'pull' AS BIGINT), 1, 1,
                    CAST(value ->> 'updated' AS BIGINT), CAST(value ->> 'updated' AS BIGINT),
                    value ->> 'left', value ->> 'default', value ->> 'head', value ->> 'base', value ->> 'title'
             FROM {entries} WHERE NOT EXISTS (SELECT 1 FROM deliveries WHERE deliveries.id = value ->> 'id')
             ON CONFLICT DO NOTHING RETURNING repo_id, number",
        );
        let stored = self.rows(insert.bind(list(firsts.iter().map(|it| entry(it))))).await?;
        let stored: HashSet<(i64, i64)> =
            stored.iter().map(|row| Ok((row.try_get(0)?, row.try_get(1)?))).collect::<Result<_, Error>>()?;
        if stored.is_empty() {
            return Ok(HashMap::new());
        }

        let insert = self.sql(
            "INSERT INTO tasks (kind, repo_id, pull_number, head, base_branch, delivery_id, due_at, created_at)
             SELECT 'review', CAST(value ->> 'repo' AS BIGINT), CAST(value ->> 'pull' AS BIGINT), value ->> 'head',
                    value ->> 'base', value ->> 'id', {now} + CAST(value ->> 'delay' AS BIGINT), {now}
             FROM {entries} RETURNING delivery_id, id",
        );
        let new = firsts.iter().filter(|it| stored.contains(&key(it)));
        let reviews = self.rows(insert.bind(list(new.map(|it| entry(it))))).await?;
        let reviews: Vec<(String, TaskId)> = reviews
            .iter()
            .map(|row| Ok((row.try_get(0)?, TaskId(row.try_get(1)?))))
            .collect::<Result<_, Error>>()?;

        let entries = list(reviews.iter().map(
            |(id, review)| json!({ "id": id, "review": review, "check": checks::external_id(*review) }),
        ));
        for statement in [
            "INSERT INTO checks (review_id, external_id) SELECT CAST(value ->> 'review' AS BIGINT), value ->> 'check' FROM {entries}",
            "INSERT INTO tasks (kind, review_id, repo_id, pull_number, head, base_branch, delivery_id, due_at, created_at)
             SELECT 'check', id, repo_id, pull_number, head, base_branch, delivery_id, {now}, {now}
             FROM tasks WHERE id IN (SELECT CAST(value ->> 'review' AS BIGINT) FROM {entries}) ORDER BY id",
            "INSERT INTO deliveries (id, task_id, received_at)
             SELECT value ->> 'id', CAST(value ->> 'review' AS BIGINT), {now} FROM {entries}",
        ] {
            self.run(self.sql(statement).bind(&entries)).await?;
        }
        self.wake_workers();
        Ok(reviews.into_iter().collect())
    }
}

fn entry(Delivery { id, sighting, default_branch, left_head, debounce, .. }: &Delivery) -> Value {
    let Sighting { subject, updated_at, title, .. } = sighting;
    json!({
        "id": id, "repo": subject.repository.id, "pull": subject.pull, "head": subject.head, "base": subject.base_branch,
        "updated": updated_at, "left": left_head, "default": default_branch.as_deref().map(text),
        "title": title.as_deref().map(pulls::stored_title), "delay": millis(*debounce),
    })
}

fn list(entries: impl Iterator<Item = Value>) -> String {
    Value::from_iter(entries).to_string()
}
