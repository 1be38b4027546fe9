//! Work that no event will bring: pull requests whose events were missed, and reviews that are due another try.

use std::collections::BTreeSet;
use std::time::Duration;

use sqlx::Row;

use super::transaction::Tx;
use super::{Error, Store, tasks};
use crate::domain::{PullNumber, Repository, Subject, TaskKind};

impl Store {
    /// Compares the pull requests that GitHub lists as ready for review with ours, and has GitHub asked about each
    /// that differs, since the list may be stale already. The flag marks one from before the App was installed.
    pub async fn compare(&self, repository: &Repository, ready: &[(Subject, bool)]) -> Result<usize, Error> {
        let select =
            self.sql("SELECT number FROM pulls WHERE repo_id = $1 AND ready = 1").bind(repository.id.0);
        let ours = select.fetch_all(&self.0.readers).await?;
        let mut unlisted: BTreeSet<_> =
            ours.iter().map(|row| row.try_get(0).map(PullNumber)).collect::<Result<_, _>>()?;

        let mut differing = 0;
        for (subject, is_backlog) in ready {
            unlisted.remove(&subject.pull);
            differing += usize::from(self.notice(subject, *is_backlog).await?);
        }
        for &pull in &unlisted {
            let mut tx = self.begin().await?;
            let subject = tx.known_subject(repository, pull).await?;
            tx.reconcile(&subject, None, Duration::ZERO).await?;
            tx.commit().await?;
        }
        Ok(differing + unlisted.len())
    }

    /// Has GitHub asked about a pull request that was seen ready for review, unless we have it so. True if not.
    pub async fn notice(&self, subject: &Subject, is_backlog: bool) -> Result<bool, Error> {
        let mut tx = self.begin().await?;
        tx.known_subject(&subject.repository, subject.pull).await?;
        let differs = !tx.is_in_step(subject).await?;
        if differs && is_backlog {
            let hold =
                tx.sql("UPDATE pulls SET unasked = 1 WHERE repo_id = $1 AND number = $2 AND head IS NULL");
            tx.run(hold.bind(subject.repository.id.0).bind(subject.pull.0)).await?;
        }
        if differs {
            tx.reconcile(subject, None, Duration::ZERO).await?;
        }
        tx.commit().await.map(|()| differs)
    }

    pub async fn has_delivery(&self, id: &str) -> Result<bool, Error> {
        let select = self.sql("SELECT 1 FROM deliveries WHERE id = $1").bind(super::dialect::text(id));
        Ok(select.fetch_optional(&self.0.readers).await?.is_some())
    }

    /// Queues another try of each stopped review that is due one and is still its pull request's latest.
    pub async fn retry_stopped(&self) -> Result<usize, Error> {
        let select = self.sql(
            "SELECT review.*, installation_id, name
             FROM reports JOIN tasks review ON review.id = reports.review_id
                          JOIN repositories ON repositories.id = review.repo_id
             WHERE retry_at <= {now} AND access = 'active' ORDER BY retry_at LIMIT 200",
        );
        let mut queued = 0;
        for row in select.fetch_all(&self.0.readers).await? {
            let (subject, stopped) = (tasks::subject(&row)?, row.try_get::<i64, _>("id")?);
            let mut tx = self.begin().await?;
            tx.lock_pull(&subject).await?;
            let take =
                tx.sql("UPDATE reports SET retry_at = NULL WHERE review_id = $1 AND retry_at IS NOT NULL");
            if tx.run(take.bind(stopped)).await? > 0 && tx.needs_retry(&subject).await? {
                // What a writer admitted stays admitted. What the first try covered is not done again.
                let admitted = row.try_get::<Option<String>, _>("depth")?.is_some();
                let scope = if admitted { Some(tx.scope_to_continue(&subject).await?) } else { None };
                let review = tx.add_review(&subject, None, Duration::ZERO).await?;
                let inherit = tx.sql("UPDATE tasks SET retries = $2 + 1, depth = $3 WHERE id = $1");
                let inherit = inherit.bind(review.0).bind(row.try_get::<i64, _>("retries")?);
                tx.run(inherit.bind(scope.map(|scope| scope.as_str().to_owned()))).await?;
                let held =
                    tx.sql("UPDATE tasks SET held = (SELECT held FROM tasks WHERE id = $2) WHERE id = $1");
                tx.run(held.bind(review.0).bind(stopped)).await?;
                queued += 1;
            }
            tx.commit().await?;
        }
        Ok(queued)
    }
}

impl Tx {
    /// Whether we have the pull request as ready at this head and base branch, with a review that was not cut short.
    /// A later review of another head does not count if it came to nothing, as one that a late event began does.
    pub async fn is_in_step(&mut self, subject: &Subject) -> Result<bool, Error> {
        let select = self.sql(
            "SELECT 1 FROM pulls JOIN tasks ON tasks.id = (
                      SELECT MAX(id) FROM tasks LEFT JOIN reports ON reports.review_id = id
                      WHERE repo_id = $1 AND pull_number = $2 AND kind = 'review'
                        AND (head = $3 OR finished_at IS NULL OR reports.review_id IS NOT NULL))
                  JOIN checks ON checks.review_id = tasks.id LEFT JOIN reports ON reports.review_id = tasks.id
             WHERE pulls.repo_id = $1 AND number = $2 AND ready = 1 AND pulls.head = $3 AND pulls.base_branch = $4
               AND tasks.head = $3 AND tasks.base_branch = $4
               AND (wanted <> 'cancelled' OR state = 'succeeded' AND reports.review_id IS NULL)",
        );
        let select = select.bind(subject.repository.id.0).bind(subject.pull.0).bind(subject.head.as_str());
        Ok(self.row(select.bind(&subject.base_branch)).await?.is_some())
    }

    async fn needs_retry(&mut self, subject: &Subject) -> Result<bool, Error> {
        let paused =
            self.sql("SELECT 1 FROM pulls WHERE repo_id = $1 AND number = $2 AND paused_by IS NOT NULL");
        Ok(self.row(paused.bind(subject.repository.id.0).bind(subject.pull.0)).await?.is_none()
            && self.is_in_step(subject).await?
            && self.active(TaskKind::Review, subject).await?.is_none()
            && self
                .last_report(subject)
                .await?
                .is_some_and(|it| !it.review.gaps.is_empty() && it.review.overridden.is_none()))
    }
}
