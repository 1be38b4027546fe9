//! People's orders: admitted once each and within limits, and kept for the task that carries them out.

use std::time::Duration;

use sqlx::Row;

use super::transaction::Tx;
use super::{Admission, Claim, Error, Store};
use crate::domain::command::{Order, Source};
use crate::domain::{PullNumber, Repository, Sha, Subject, TaskId, TaskKind};

pub const BURST_WINDOW: Duration = Duration::from_secs(600);

pub struct StoredOrder {
    pub order: Order,
    /// Its place among its author's orders on this pull request within [`BURST_WINDOW`], from 1.
    pub nth: u32,
}

impl Store {
    /// The order of a command or question task.
    pub async fn order(&self, claim: &Claim) -> Result<StoredOrder, Error> {
        let select = self.sql("SELECT json, nth FROM orders WHERE task_id = $1");
        let row = select.bind(claim.task.id.0).fetch_one(&self.0.readers).await?;
        let order = serde_json::from_str(row.try_get("json")?).map_err(Error::unreadable)?;
        Ok(StoredOrder { order, nth: row.try_get::<i64, _>("nth")?.try_into().map_err(Error::unreadable)? })
    }
}

impl Tx {
    /// The task's head is the one that we knew when the comment came, so that a later push can be told.
    pub async fn admit_comment(
        &mut self,
        repository: &Repository,
        pull: PullNumber,
        order: &Order,
        delivery: &str,
        burst: u32,
    ) -> Result<Admission, Error> {
        let subject = self.known_subject(repository, pull).await?;
        self.admit_order(&subject, order, delivery, burst).await
    }

    /// A click on one run is for that run's pull request, and one on the whole suite for all on that commit.
    pub async fn admit_click(
        &mut self,
        on: (&Repository, &Sha, Option<&str>),
        order: &Order,
        delivery: &str,
        burst: u32,
    ) -> Result<Admission, Error> {
        let (repository, head, external_id) = on;
        let select = self.sql(
            "SELECT DISTINCT kind, pull_number, base_branch FROM tasks LEFT JOIN checks ON checks.review_id = id
             WHERE repo_id = $1 AND head = $2
               AND (kind = 'group' OR kind = 'review' AND (external_id = $3 OR $3 = '' AND EXISTS (
                   SELECT 1 FROM pulls WHERE pulls.repo_id = $1 AND number = pull_number AND ready = 1
                                         AND pulls.head = $2 AND pulls.base_branch = tasks.base_branch)))",
        );
        let select = select.bind(repository.id.0).bind(head.as_str()).bind(external_id.unwrap_or_default());
        let mut admission = Admission::Unknown;
        for row in self.rows(select).await? {
            let (pull, base_branch) = (PullNumber(row.try_get("pull_number")?), row.try_get("base_branch")?);
            let subject = Subject { repository: repository.clone(), pull, head: head.clone(), base_branch };
            admission = if row.try_get::<String, _>("kind")? == TaskKind::Group.as_str() {
                self.admit_group(&subject, delivery).await?
            } else {
                self.lock_pull(&subject).await?;
                self.admit_order(&subject, order, delivery, burst).await?
            };
        }
        Ok(admission)
    }

    /// The order after the last allowed one is kept, to be answered with a notice. Later ones cost nothing.
    async fn admit_order(
        &mut self,
        on: &Subject,
        order: &Order,
        delivery: &str,
        burst: u32,
    ) -> Result<Admission, Error> {
        let key = match order.source {
            Source::Conversation { comment } => format!("conversation {comment}"),
            Source::Thread { comment, .. } => format!("thread {comment}"),
            Source::Check => format!("check {delivery}"),
        };
        let select = self.sql(
            "SELECT MAX(CASE WHEN key = $3 THEN task_id END) AS same,
                    COUNT(CASE WHEN author = $4 AND nth > 0 AND received_at > {now} - $5 THEN 1 END) AS recent
             FROM orders WHERE repo_id = $1 AND pull_number = $2",
        );
        let select = select.bind(on.repository.id.0).bind(on.pull.0).bind(&key).bind(&order.author);
        let row = self.one(select.bind(super::dialect::millis(BURST_WINDOW))).await?;
        let recent: i64 = row.try_get("recent")?;
        if let Some(task) = row.try_get::<Option<i64>, _>("same")? {
            Ok(Admission::Duplicate(Some(TaskId(task))))
        } else if recent > i64::from(burst) {
            Ok(Admission::Flooded)
        } else {
            let task = self.add_task(TaskKind::Command, on, Some(delivery), Duration::ZERO).await?;
            self.add_order(task, on, &key, order, recent + 1).await.map(|()| Admission::Ordered(task))
        }
    }

    /// `nth` is zero for an order that another one gave rise to.
    pub async fn add_order(
        &mut self,
        task: TaskId,
        on: &Subject,
        key: &str,
        order: &Order,
        nth: i64,
    ) -> Result<(), Error> {
        let insert = self.sql(
            "INSERT INTO orders (task_id, repo_id, pull_number, key, author, nth, json, received_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, {now})",
        );
        let insert =
            insert.bind(task.0).bind(on.repository.id.0).bind(on.pull.0).bind(key).bind(&order.author);
        self.run(insert.bind(nth).bind(serde_json::to_string(order).map_err(Error::unreadable)?))
            .await
            .map(drop)
    }

    /// Locks the pull request's row, making it if need be. A head that we have not heard of is the null id.
    pub async fn known_subject(
        &mut self,
        repository: &Repository,
        pull: PullNumber,
    ) -> Result<Subject, Error> {
        let upsert = self.sql(
            "INSERT INTO pulls (repo_id, number, version) VALUES ($1, $2, 1)
             ON CONFLICT (repo_id, number) DO UPDATE SET version = pulls.version
             RETURNING head, base_branch",
        );
        let row = self.one(upsert.bind(repository.id.0).bind(pull.0)).await?;
        let head = row.try_get::<Option<String>, _>("head")?.and_then(|head| head.parse().ok());
        let base_branch = row.try_get::<Option<String>, _>("base_branch")?.unwrap_or_default();
        Ok(Subject {
            repository: repository.clone(),
            pull,
            head: head.unwrap_or_else(Sha::null),
            base_branch,
        })
    }
}
