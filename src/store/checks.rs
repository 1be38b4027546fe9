//! Each review's check run, as two facts: what it should show, and what it is known to show.
//!
//! A check task closes the gap between them, whatever changed in the meantime.

use sqlx::Row;

use super::dialect::text;
use super::tasks::{self, End};
use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::{Subject, TaskId, TaskKind};

/// GitHub ends a run by itself after fourteen days.
const STALE_AFTER_MILLIS: i64 = 14 * 24 * 60 * 60 * 1000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Check {
    /// Finds the run on GitHub when its id was never learned. Random, so that no other database has it too.
    pub external_id: String,
    /// GitHub's id of the run.
    pub run: Option<i64>,
}

/// The next thing to do to a check run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Move {
    Queue,
    Start,
    Cancel {
        reason: String,
    },
    /// Shows the review's report, which no publish task is left to do.
    Conclude,
}

pub fn external_id(review: TaskId) -> String {
    format!("{review}-{:016x}", rand::random::<u64>())
}

impl Store {
    pub async fn check(&self, claim: &Claim) -> Result<Check, Error> {
        let select = self.sql("SELECT external_id, run_id FROM checks WHERE review_id = $1");
        let row = select.bind(claim.task.review.0).fetch_one(&self.0.readers).await?;
        Ok(Check { external_id: row.try_get("external_id")?, run: row.try_get("run_id")? })
    }

    /// Whether a review of the claim's commit, of whichever pull request, is still waiting for its run to be made.
    pub async fn commit_awaits_run(&self, claim: &Claim) -> Result<bool, Error> {
        let subject = &claim.task.subject;
        let select = self.sql(
            "SELECT 1 FROM tasks JOIN checks ON checks.review_id = tasks.review_id
             WHERE repo_id = $1 AND head = $2 AND finished_at IS NULL AND run_id IS NULL AND wanted <> 'cancelled'
             LIMIT 1",
        );
        let select = select.bind(subject.repository.id.0).bind(subject.head.as_str());
        Ok(select.fetch_optional(&self.0.readers).await?.is_some())
    }

    /// What a check task must do next. If nothing, the task ends, in one transaction with finding that out.
    pub async fn next_move(&self, claim: &Claim) -> Result<Option<Move>, Error> {
        let mut tx = self.begin_for(claim).await?;
        let (review, subject) = (claim.task.review, &claim.task.subject);
        let select = tx.sql("SELECT wanted, shown, reason FROM checks WHERE review_id = $1");
        let row = tx.one(select.bind(review.0)).await?;
        let (wanted, shown): (String, String) = (row.try_get("wanted")?, row.try_get("shown")?);
        let next = match (wanted.as_str(), shown.as_str()) {
            (_, "ended") => None,
            ("queued" | "running", "nothing") => Some(Move::Queue),
            ("running", "queued") => Some(Move::Start),
            ("cancelled", _) => Some(Move::Cancel { reason: row.try_get("reason")? }),
            ("concluded", _) if tx.speaks_for_commit(review, subject).await? => Some(Move::Conclude),
            ("concluded", _) => {
                Some(Move::Cancel { reason: "A newer review of this commit took over.".to_owned() })
            }
            _ => None,
        };
        if next.is_none() {
            tx.end_task(claim.task.id, End::Succeeded, None).await?;
        }
        tx.commit().await.map(|()| next)
    }

    /// Records a move that GitHub has accepted.
    pub async fn moved(&self, claim: &Claim, made: &Move, run: Option<i64>) -> Result<(), Error> {
        let shown = match made {
            Move::Queue => "queued",
            Move::Start => "running",
            Move::Cancel { .. } | Move::Conclude => "ended",
        };
        let mut tx = self.begin_for(claim).await?;
        let update =
            tx.sql("UPDATE checks SET shown = $2, run_id = COALESCE($3, run_id) WHERE review_id = $1");
        tx.run(update.bind(claim.task.review.0).bind(shown).bind(run)).await?;
        if matches!(made, Move::Cancel { .. }) {
            tx.restate_newer_result(claim).await?;
        }
        tx.commit().await
    }

    /// Ends a check task whose run waits for another pull request on its commit.
    pub async fn leave_open(&self, claim: &Claim) -> Result<(), Error> {
        let mut tx = self.begin_for(claim).await?;
        tx.end_task(claim.task.id, End::Succeeded, None).await?;
        tx.commit().await
    }

    /// Makes a task that was put off due now, if a newer review of its commit waits behind it for a run. So the task
    /// learns that the commit's earlier pass must go. Each review does this once, which `revisit_at` records.
    pub async fn wake_for_new_checks(&self) -> Result<(), Error> {
        // SQLite uses the index of live tasks only for a query that repeats its condition word for word.
        let select = self.sql(
            "SELECT ahead.id, behind.review_id
             FROM tasks ahead JOIN tasks behind ON behind.repo_id = ahead.repo_id AND behind.head = ahead.head
                              JOIN checks ON checks.review_id = behind.review_id
             WHERE ahead.kind IN ('check', 'publish') AND ahead.state IN ('queued', 'running')
               AND ahead.state = 'queued' AND ahead.due_at > {now}
               AND behind.id > ahead.id AND behind.review_id <> ahead.review_id AND behind.finished_at IS NULL
               AND run_id IS NULL AND wanted <> 'cancelled' AND revisit_at = 0
             LIMIT 200",
        );
        for row in select.fetch_all(&self.0.readers).await? {
            let mut tx = self.begin().await?;
            let wake = tx.sql("UPDATE tasks SET due_at = {now} WHERE id = $1 AND state = 'queued'");
            if tx.run(wake.bind(row.try_get::<i64, _>("id")?)).await? > 0 {
                let record = tx.sql("UPDATE checks SET revisit_at = {now} WHERE review_id = $1");
                tx.run(record.bind(row.try_get::<i64, _>("review_id")?)).await?;
                tx.wake_workers();
            }
            tx.commit().await?;
        }
        Ok(())
    }

    /// Gives a check task to open runs that no live task will finish, and returns how many there were.
    ///
    /// A run that keeps coming back, as in a repository that the App has lost, is tried ever more rarely.
    pub async fn adopt_checks(&self) -> Result<usize, Error> {
        let select = self.sql(
            "SELECT review.*, installation_id, name
             FROM checks JOIN tasks review ON review.id = checks.review_id
                         JOIN repositories ON repositories.id = review.repo_id
             WHERE shown <> 'ended' AND revisit_at <= {now} AND review.created_at > {now} - $1
               AND review.finished_at IS NOT NULL AND access = 'active'
               AND NOT EXISTS (SELECT 1 FROM tasks live
                               WHERE live.review_id = review.id AND live.state IN ('queued', 'running'))
             ORDER BY revisit_at LIMIT 200",
        );
        let orphans = select.bind(STALE_AFTER_MILLIS).fetch_all(&self.0.readers).await?;
        for row in &orphans {
            let review = TaskId(row.try_get("id")?);
            let mut tx = self.begin().await?;
            tx.lock_pull(&tasks::subject(row)?).await?;
            let update = tx.sql(
                "UPDATE checks SET wanted = CASE wanted WHEN 'published' THEN 'concluded' ELSE wanted END,
                                   revisit_at = {now} + ({now} - $2) / 2
                 WHERE review_id = $1",
            );
            tx.run(update.bind(review.0).bind(row.try_get::<i64, _>("finished_at")?)).await?;
            tx.add_task_for(review, TaskKind::Check).await?;
            tx.commit().await?;
        }
        Ok(orphans.len())
    }
}

impl Tx {
    pub async fn add_check(&mut self, review: TaskId) -> Result<(), Error> {
        let insert = self.sql("INSERT INTO checks (review_id, external_id) VALUES ($1, $2)");
        self.run(insert.bind(review.0).bind(external_id(review))).await?;
        self.add_task_for(review, TaskKind::Check).await
    }

    pub async fn start_check(&mut self, review: TaskId) -> Result<(), Error> {
        let update =
            self.sql("UPDATE checks SET wanted = 'running' WHERE review_id = $1 AND wanted = 'queued'");
        match self.run(update.bind(review.0)).await? {
            0 => Ok(()),
            _ => self.add_task_for(review, TaskKind::Check).await,
        }
    }

    pub async fn cancel_check(&mut self, review: TaskId, reason: &str) -> Result<(), Error> {
        let update = self.sql("UPDATE checks SET wanted = 'cancelled', reason = $2 WHERE review_id = $1");
        self.run(update.bind(review.0).bind(text(reason))).await?;
        self.add_task_for(review, TaskKind::Check).await
    }

    /// From here on the run is the publish task's to conclude.
    pub async fn hand_check_over(&mut self, review: TaskId) -> Result<(), Error> {
        let update = self.sql("UPDATE checks SET wanted = 'published' WHERE review_id = $1");
        self.run(update.bind(review.0)).await?;
        self.add_task_for(review, TaskKind::Publish).await
    }

    /// GitHub lists a commit's runs by when they ended, so a result is given again after an older run's ending.
    async fn restate_newer_result(&mut self, older: &Claim) -> Result<(), Error> {
        let subject = &older.task.subject;
        let reopen = self.sql(
            "UPDATE checks SET wanted = 'concluded', shown = 'running'
             WHERE review_id = (SELECT MAX(id) FROM tasks WHERE repo_id = $1 AND head = $2 AND kind = 'review')
               AND review_id > $3 AND shown = 'ended' AND wanted <> 'cancelled'
             RETURNING review_id",
        );
        let reopen =
            reopen.bind(subject.repository.id.0).bind(subject.head.as_str()).bind(older.task.review.0);
        match self.row(reopen).await? {
            Some(newer) => self.add_task_for(TaskId(newer.try_get("review_id")?), TaskKind::Check).await,
            None => Ok(()),
        }
    }

    /// Has a published review's run concluded again, since its result depends on other pull requests.
    pub async fn restate_check(&mut self, review: TaskId) -> Result<(), Error> {
        let reopen =
            self.sql("UPDATE checks SET wanted = 'concluded', shown = 'running' WHERE review_id = $1");
        self.run(reopen.bind(review.0)).await?;
        self.add_task_for(review, TaskKind::Check).await
    }

    /// It is an open pull request's latest review, or the last word on a commit that no pull request is at.
    async fn speaks_for_commit(&mut self, review: TaskId, subject: &Subject) -> Result<bool, Error> {
        let peers = self.peers(subject).await?;
        Ok(peers.iter().any(|peer| peer.review == review)
            || peers.is_empty() && self.newest_review(subject).await? == Some(review))
    }

    pub async fn check_ended(&mut self, review: TaskId, run: i64) -> Result<(), Error> {
        let update = self.sql("UPDATE checks SET shown = 'ended', run_id = $2 WHERE review_id = $1");
        self.run(update.bind(review.0).bind(run)).await.map(drop)
    }
}
