//! What a command does to a pull request. Each act takes effect once, however often its task is tried.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use sqlx::Row;

use super::pulls::Version;
use super::tasks::End;
use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::command::{Commission, Order};
use crate::domain::verdict::Gate;
use crate::domain::{Finding, Hold, PullStatus, Report, Review, Scope, Sighting, Subject, TaskKind};

/// An act that its author has been found entitled to.
pub enum Act<'a> {
    Review(Scope),
    Cancel,
    Pause,
    Resume,
    Dismiss(&'a Finding, &'a str),
    Override(&'a str),
    /// Hands a question to a task of its own, since it takes a model's time.
    Ask(&'a Order),
    Commission(&'a Commission),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Effect {
    Done,
    /// Things were that way already.
    Nothing,
    /// Its author has started as much paid work on this pull request as an hour allows.
    TooCostly,
}

pub struct Deed<'a> {
    pub act: Act<'a>,
    /// Tells it apart from other acts of the same order.
    pub index: usize,
    pub by: &'a str,
    /// For a report that this act brings about where there is none yet.
    pub gate: Gate,
    pub paid_per_hour: u32,
}

impl Store {
    /// `truth` is what GitHub said after `asked_at` was read. Nothing if newer news has overtaken it.
    pub async fn act(
        &self,
        claim: &Claim,
        deed: &Deed<'_>,
        asked_at: Version,
        truth: &Sighting,
    ) -> Result<Option<Effect>, Error> {
        let step = format!("act {}", deed.index);
        if let Some(effect) = self.step(claim, &step).await? {
            return serde_json::from_str(&effect).map_err(Error::unreadable);
        }
        let mut tx = self.begin().await?;
        tx.note_repository(&truth.subject.repository).await?;
        if tx.raise_version(&truth.subject).await? != asked_at {
            return Ok(None);
        }
        tx.fence(claim).await?;
        let effect = if matches!(deed.act, Act::Ask(_)) || truth.status == PullStatus::Ready {
            tx.carry_out(claim, deed, truth).await?
        } else {
            tx.note_for_later(deed, &truth.subject).await?
        };
        tx.save_step(claim, &step, &serde_json::json!(effect).to_string()).await?;
        tx.commit().await.map(|()| Some(effect))
    }

    /// Whether the head or the base branch may have changed after the order was given. GitHub tells the
    /// time in whole seconds, so a push in the same second counts.
    pub async fn moved_since(&self, claim: &Claim, order: &Order, now: &Subject) -> Result<bool, Error> {
        let select = self.sql("SELECT 1 FROM pulls WHERE repo_id = $1 AND number = $2 AND moved_at >= $3");
        let select = select.bind(now.repository.id.0).bind(now.pull.0).bind(order.written_at);
        Ok(!claim.task.subject.same_change(now) || select.fetch_optional(&self.0.readers).await?.is_some())
    }
}

impl Tx {
    async fn carry_out(&mut self, claim: &Claim, deed: &Deed<'_>, truth: &Sighting) -> Result<Effect, Error> {
        let (subject, delivery, by) = (&truth.subject, claim.task.delivery.as_deref(), deed.by.to_owned());
        if !matches!(deed.act, Act::Ask(_)) && !self.is_in_step(subject).await? {
            self.apply(truth, delivery, Duration::ZERO).await?;
        }
        let blank = |waiting| {
            Report::new(Review { head: Some(subject.head.clone()), waiting, ..Review::default() }, deed.gate)
        };
        match deed.act {
            Act::Review(scope) => self.request(claim, deed, subject, scope).await,
            Act::Cancel => {
                let had_work = self.cancel_commissions(subject, &format!("Cancelled by {by}.")).await?;
                let effect = self.stop(subject, blank(Some(Hold::Cancelled { by }))).await?;
                Ok(if had_work { Effect::Done } else { effect })
            }
            Act::Pause => {
                self.stop(subject, blank(Some(Hold::Paused { by }))).await?;
                self.note_for_later(deed, subject).await
            }
            Act::Resume => self.resume(claim, deed, subject).await,
            Act::Dismiss(..) => {
                self.note_for_later(deed, subject).await?;
                // A review under way takes the dismissal in as it ends.
                if self.active(TaskKind::Review, subject).await?.is_none()
                    && let Some(report) = self.last_report(subject).await?
                {
                    self.reissue(subject, report, "A finding was dismissed.").await?;
                }
                Ok(Effect::Done)
            }
            Act::Override(_) if self.waiver(subject).await?.is_some() => Ok(Effect::Nothing),
            Act::Override(reason) => {
                self.decide(subject, None, deed.by, reason).await?;
                let report = self.last_report(subject).await?.unwrap_or_else(|| blank(None));
                if self.stop(subject, report.clone()).await? == Effect::Nothing {
                    self.reissue(subject, report, "A maintainer waived the review.").await?;
                }
                Ok(Effect::Done)
            }
            Act::Commission(request) if self.commissioned(request.kind(), subject).await?.is_some() => {
                Ok(Effect::Nothing)
            }
            Act::Ask(_) | Act::Commission(_) if !self.pay(claim, deed).await? => Ok(Effect::TooCostly),
            Act::Commission(request) => {
                self.commission(request, subject, delivery).await.map(|_| Effect::Done)
            }
            Act::Ask(order) => {
                let task = self.add_task(TaskKind::Question, subject, delivery, Duration::ZERO).await?;
                self.add_order(task, subject, &format!("question {task}"), order, 0)
                    .await
                    .map(|()| Effect::Done)
            }
        }
    }

    /// The part of an act that holds whether or not the pull request is ready for review.
    async fn note_for_later(&mut self, deed: &Deed<'_>, on: &Subject) -> Result<Effect, Error> {
        let paused_by = match deed.act {
            Act::Dismiss(finding, reason) => {
                // If no report is issued now, as on a draft, the next event must not make do with an old one.
                let outdate = self.sql(
                    "UPDATE reports SET stands = 0 WHERE review_id IN (
                         SELECT id FROM tasks WHERE repo_id = $1 AND pull_number = $2 AND kind = 'review')",
                );
                self.run(outdate.bind(on.repository.id.0).bind(on.pull.0)).await?;
                return self.decide(on, Some(finding), deed.by, reason).await.map(|()| Effect::Done);
            }
            Act::Pause => Some(deed.by.to_owned()),
            Act::Resume => None,
            _ => return Ok(Effect::Nothing),
        };
        let update = self.sql(
            "UPDATE pulls SET paused_by = $3
             WHERE repo_id = $1 AND number = $2 AND (paused_by IS NULL) <> (CAST($3 AS TEXT) IS NULL)",
        );
        let changed = self.run(update.bind(on.repository.id.0).bind(on.pull.0).bind(paused_by)).await?;
        Ok(if changed == 0 { Effect::Nothing } else { Effect::Done })
    }

    async fn request(
        &mut self,
        claim: &Claim,
        deed: &Deed<'_>,
        subject: &Subject,
        scope: Scope,
    ) -> Result<Effect, Error> {
        let active = self.active(TaskKind::Review, subject).await?;
        if let Some(under_way) = active.filter(|active| active.scope >= Some(scope)) {
            return self.release_hold(under_way.id).await.map(|()| Effect::Nothing);
        }
        if !self.pay(claim, deed).await? {
            return Ok(Effect::TooCostly);
        }
        self.ask_for_review(subject, scope, deed.by, claim.task.delivery.as_deref())
            .await
            .map(|_| Effect::Done)
    }

    async fn resume(&mut self, claim: &Claim, deed: &Deed<'_>, subject: &Subject) -> Result<Effect, Error> {
        let held = self.last_report(subject).await?.and_then(|report| report.review.waiting);
        let restarts = matches!(held, Some(Hold::Paused { .. } | Hold::Cancelled { .. }))
            && self.active(TaskKind::Review, subject).await?.is_none();
        if restarts && !self.pay(claim, deed).await? {
            return Ok(Effect::TooCostly);
        }
        let effect = self.note_for_later(deed, subject).await?;
        if !restarts {
            return Ok(effect);
        }
        self.add_review(subject, claim.task.delivery.as_deref(), Duration::ZERO).await.map(|_| Effect::Done)
    }

    /// Ends the active review, if there is one, with `report` in place of its own.
    async fn stop(&mut self, subject: &Subject, report: Report) -> Result<Effect, Error> {
        let Some(active) = self.active(TaskKind::Review, subject).await? else { return Ok(Effect::Nothing) };
        self.stop_worker(active.id);
        self.conclude(active.id, subject, report, End::Cancelled, Some("A command stopped it.")).await?;
        Ok(Effect::Done)
    }

    /// Counts one paid act against its author, unless that would be one too many.
    async fn pay(&mut self, claim: &Claim, deed: &Deed<'_>) -> Result<bool, Error> {
        let subject = &claim.task.subject;
        let select = self.sql(
            "SELECT CAST(COALESCE(SUM(paid), 0) AS BIGINT) AS paid FROM orders
             WHERE repo_id = $1 AND pull_number = $2 AND author = $3 AND received_at > {now} - 3600000",
        );
        let row = self.one(select.bind(subject.repository.id.0).bind(subject.pull.0).bind(deed.by)).await?;
        if row.try_get::<i64, _>("paid")? >= i64::from(deed.paid_per_hour) {
            return Ok(false);
        }
        self.run(self.sql("UPDATE orders SET paid = paid + 1 WHERE task_id = $1").bind(claim.task.id.0))
            .await?;
        Ok(true)
    }
}
