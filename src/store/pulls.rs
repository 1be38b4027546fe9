//! Keeps a pull request's review in step with how the pull request stands.

use std::time::Duration;

use sqlx::Row;

use super::dialect::{millis, text};
use super::tasks::End;
use super::transaction::Tx;
use super::{Claim, Delivery, Error, Store};
use crate::domain::text::shorten;
use crate::domain::{PullNumber, PullStatus, RepoId, Sha, Sighting, Subject, TaskId, TaskKind};

const MAX_TITLE_BYTES: usize = 1024;
/// How often to ask GitHub about a pull request, if newer news keeps overtaking its answer.
pub const MAX_ASKS: usize = 5;

/// What news of a pull request led to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Admission {
    Queued(TaskId),
    /// This review, active or complete, is of the same head and base branch.
    Existing(TaskId),
    Cancelled(TaskId),
    /// The event may be a late one, and this task will ask GitHub.
    Doubted(TaskId),
    /// The pull request is closed or a draft, and had no review to cancel.
    NothingToDo,
    Ordered(TaskId),
    Grouped(TaskId),
    /// The command's author has given too many.
    Flooded,
    /// The click was on a check that this database has no record of.
    Unknown,
    /// The App gained, lost or moved repositories.
    Noted,
    /// The delivery was stored before.
    Duplicate(Option<TaskId>),
}

impl Admission {
    pub fn task(self) -> Option<TaskId> {
        match self {
            Self::Queued(task)
            | Self::Existing(task)
            | Self::Cancelled(task)
            | Self::Doubted(task)
            | Self::Ordered(task)
            | Self::Grouped(task) => Some(task),
            Self::Duplicate(task) => task,
            Self::NothingToDo | Self::Flooded | Self::Unknown | Self::Noted => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Followed {
    /// The claimed review is the right one, and has started.
    Confirmed,
    /// The claimed task is over, and the queue holds whatever the pull request needs.
    Ended,
    /// Other news came while GitHub was being asked, so it must be asked again.
    Overtaken,
}

/// How much news of a pull request there had been at some moment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Version(pub(super) i64);

/// What the events of a pull request have said, the latest included.
pub struct History {
    pub first: bool,
    pub updated_at: Option<i64>,
    pub left_head: Option<String>,
}

pub fn stored_title(title: &str) -> String {
    text(&shorten(title, MAX_TITLE_BYTES))
}

impl Store {
    /// To be read before GitHub is asked, and handed back with the answer. A pull request that is not known yet has
    /// the version that it would start at.
    pub async fn version(&self, repository: RepoId, pull: PullNumber) -> Result<Version, Error> {
        let select = self.sql("SELECT version FROM pulls WHERE repo_id = $1 AND number = $2");
        let row = select.bind(repository.0).bind(pull.0).fetch_optional(&self.0.readers).await?;
        Ok(Version(row.map_or(Ok(1), |row| row.try_get("version"))?))
    }

    /// Acts on what GitHub told the holder of a review or reconcile task.
    ///
    /// GitHub's API can trail its own events, so an answer that contradicts one is checked after `second_look`.
    pub async fn follow(
        &self,
        claim: &Claim,
        asked_at: Version,
        truth: &Sighting,
        second_look: Duration,
    ) -> Result<Followed, Error> {
        let (task, subject) = (&claim.task, &truth.subject);
        let mut tx = self.begin().await?;
        tx.note_repository(&subject.repository).await?;
        let version = tx.raise_version(&task.subject).await?;
        tx.fence(claim).await?;

        let is_review = task.kind == TaskKind::Review;
        if is_review && truth.status == PullStatus::Ready && task.subject.same_change(subject) {
            tx.start_check(task.id).await?;
            return tx.commit().await.map(|()| Followed::Confirmed);
        }
        if version != asked_at {
            return Ok(Followed::Overtaken);
        }
        tx.apply(truth, task.delivery.as_deref(), Duration::ZERO).await?;
        if !is_review {
            tx.end_task(task.id, End::Succeeded, None).await?;
        }
        if is_review || !task.subject.same_change(subject) {
            tx.reconcile(subject, task.delivery.as_deref(), second_look).await?;
        }
        tx.commit().await.map(|()| Followed::Ended)
    }
}

impl Tx {
    /// Records an event's facts, and locks the pull request's row.
    pub async fn note_pull(&mut self, delivery: &Delivery) -> Result<History, Error> {
        let Delivery { sighting: Sighting { subject, updated_at, .. }, left_head, default_branch, .. } =
            delivery;
        let upsert = self.sql(
            "INSERT INTO pulls (repo_id, number, version, updated_at, left_head, default_branch)
             VALUES ($1, $2, 1, $3, $4, $6)
             ON CONFLICT (repo_id, number) DO UPDATE SET
                 version = pulls.version + 1,
                 default_branch = $6,
                 updated_at = CASE WHEN $3 < pulls.updated_at THEN pulls.updated_at
                                   ELSE COALESCE($3, pulls.updated_at) END,
                 left_head = CASE WHEN $3 < pulls.updated_at OR pulls.left_head = $5 THEN pulls.left_head
                                  ELSE COALESCE($4, pulls.left_head) END
             RETURNING version, updated_at, left_head, unasked",
        );
        let upsert = upsert.bind(subject.repository.id.0).bind(subject.pull.0).bind(*updated_at);
        let upsert = upsert.bind(left_head.as_ref().map(Sha::to_string)).bind(subject.head.as_str());
        let row = self.one(upsert.bind(default_branch.clone())).await?;
        if delivery.asks && row.try_get::<i64, _>("unasked")? == 1 {
            self.lift_unasked(subject).await?;
        }
        Ok(History {
            first: row.try_get::<i64, _>("version")? == 1,
            updated_at: row.try_get("updated_at")?,
            left_head: row.try_get("left_head")?,
        })
    }

    /// Locks the pull request's row, and returns the version that it had.
    pub async fn raise_version(&mut self, subject: &Subject) -> Result<Version, Error> {
        let raise = self.sql(
            "UPDATE pulls SET version = version + 1 WHERE repo_id = $1 AND number = $2 RETURNING version - 1 AS was",
        );
        Ok(Version(self.one(raise.bind(subject.repository.id.0).bind(subject.pull.0)).await?.try_get("was")?))
    }

    /// Takes the sighting for true, and ends or adds reviews to suit it.
    pub async fn apply(
        &mut self,
        sighting: &Sighting,
        delivery: Option<&str>,
        debounce: Duration,
    ) -> Result<Admission, Error> {
        let left = self.note_standing(sighting).await?;
        let admission = self.suit_reviews(sighting, delivery, debounce).await?;
        if let Some(head) = left {
            self.align(&Subject { head, ..sighting.subject.clone() }, None).await?;
        }
        Ok(admission)
    }

    /// Returns the head at which the pull request is no longer ready for review, if there is one.
    pub async fn note_standing(&mut self, sighting: &Sighting) -> Result<Option<Sha>, Error> {
        let Sighting { subject, status, updated_at, title } = sighting;
        let select =
            self.sql("SELECT head, base_branch FROM pulls WHERE repo_id = $1 AND number = $2 AND ready = 1");
        let was = self.row(select.bind(subject.repository.id.0).bind(subject.pull.0)).await?;
        let update = self.sql(
            "UPDATE pulls SET moved_at = CASE WHEN head = $3 AND base_branch = $4 THEN moved_at ELSE $6 END,
                              head = $3, base_branch = $4, ready = $5, title = COALESCE($7, title)
             WHERE repo_id = $1 AND number = $2",
        );
        let ready = *status == PullStatus::Ready;
        let update = update.bind(subject.repository.id.0).bind(subject.pull.0).bind(subject.head.as_str());
        let update = update.bind(&subject.base_branch).bind(i64::from(ready)).bind(*updated_at);
        self.run(update.bind(title.as_deref().map(stored_title))).await?;

        let Some(was) = was else { return Ok(None) };
        let (head, base_branch): (String, String) = (was.try_get("head")?, was.try_get("base_branch")?);
        let stays = ready && head == subject.head.as_str() && base_branch == subject.base_branch;
        Ok(head.parse().ok().filter(|_| !stays))
    }

    /// Someone has asked for a review of a pull request from before the App was installed.
    pub async fn lift_unasked(&mut self, of: &Subject) -> Result<(), Error> {
        let statements = [
            "UPDATE pulls SET unasked = 0 WHERE repo_id = $1 AND number = $2",
            "UPDATE reports SET stands = 0 WHERE outcome = 'waiting' AND review_id IN (
                 SELECT id FROM tasks WHERE repo_id = $1 AND pull_number = $2 AND kind = 'review')",
        ];
        for statement in statements {
            self.run(self.sql(statement).bind(of.repository.id.0).bind(of.pull.0)).await?;
        }
        Ok(())
    }

    async fn suit_reviews(
        &mut self,
        sighting: &Sighting,
        delivery: Option<&str>,
        debounce: Duration,
    ) -> Result<Admission, Error> {
        let subject = &sighting.subject;
        let Some(active) = self.active(TaskKind::Review, subject).await? else {
            return match sighting.status {
                PullStatus::Ready => self.ensure_review(subject, delivery, debounce).await,
                PullStatus::Draft | PullStatus::Closed => Ok(Admission::NothingToDo),
            };
        };
        let reason = match sighting.status {
            PullStatus::Ready if active.subject.same_change(subject) => {
                return Ok(Admission::Existing(active.id));
            }
            PullStatus::Ready => {
                let reason = if active.subject.head == subject.head {
                    "The pull request's base branch changed.".to_owned()
                } else {
                    format!("The pull request's head is now {}.", subject.head.short())
                };
                self.revoke(&active, End::Superseded, &reason).await?;
                return self.ensure_review(subject, delivery, debounce).await;
            }
            PullStatus::Draft => "The pull request became a draft.",
            PullStatus::Closed => "The pull request was closed.",
        };
        self.revoke(&active, End::Cancelled, reason).await?;
        Ok(Admission::Cancelled(active.id))
    }

    /// A report that stands will do only while its run is the commit's newest and its report the pull request's.
    /// Otherwise a new task makes a new run, and publishes that report again.
    async fn ensure_review(
        &mut self,
        subject: &Subject,
        delivery: Option<&str>,
        debounce: Duration,
    ) -> Result<Admission, Error> {
        let select = self.sql(
            "SELECT id FROM tasks JOIN reports ON reports.review_id = id JOIN checks ON checks.review_id = id
             WHERE id = (SELECT MAX(id) FROM tasks WHERE repo_id = $1 AND head = $2 AND kind = 'review')
               AND id = (SELECT MAX(id) FROM tasks JOIN reports ON reports.review_id = id
                         WHERE repo_id = $1 AND pull_number = $3 AND kind = 'review')
               AND base_branch = $4 AND stands = 1 AND wanted IN ('published', 'concluded')",
        );
        let select = select.bind(subject.repository.id.0).bind(subject.head.as_str());
        match self.row(select.bind(subject.pull.0).bind(&subject.base_branch)).await? {
            Some(row) => Ok(Admission::Existing(TaskId(row.try_get("id")?))),
            None => self.add_review(subject, delivery, debounce).await.map(Admission::Queued),
        }
    }

    pub async fn add_review(
        &mut self,
        subject: &Subject,
        delivery: Option<&str>,
        debounce: Duration,
    ) -> Result<TaskId, Error> {
        let review = self.add_task(TaskKind::Review, subject, delivery, debounce).await?;
        self.add_check(review).await?;
        Ok(review)
    }

    /// Sees to it that GitHub is asked about the pull request, after `delay` at the latest.
    pub async fn reconcile(
        &mut self,
        subject: &Subject,
        delivery: Option<&str>,
        delay: Duration,
    ) -> Result<TaskId, Error> {
        // One that is asking at this moment may get an answer from before the cause of this call.
        self.raise_version(subject).await?;
        let Some(active) = self.active(TaskKind::Reconcile, subject).await? else {
            return self.add_task(TaskKind::Reconcile, subject, delivery, delay).await;
        };
        // A task with a reason to wait is waiting for GitHub, and is not hurried.
        let hurry = self.sql(
            "UPDATE tasks SET due_at = {now} + $2
             WHERE id = $1 AND state = 'queued' AND reason IS NULL AND due_at > {now} + $2",
        );
        self.run(hurry.bind(active.id.0).bind(millis(delay))).await?;
        self.wake_workers();
        Ok(active.id)
    }
}
