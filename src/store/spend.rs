//! Spend, held against the ceilings before a model is called and corrected afterwards.
//!
//! Each ceiling has one running total, so a reservation costs the same however many came before it. Adding to a
//! total locks its row, which makes the check atomic across processes. The accounts of `daily_spend` are `service`,
//! a repository's id, and `ID#NUMBER` for a pull request.
//!
//! A reservation also adds the call's estimate to the task's usage, so that a crash leaves a fair figure.

use serde::{Deserialize, Serialize};
use serde_json::json;
use sqlx::Row;
use sqlx::any::AnyRow;
use tracing::Instrument;

use super::dialect::integer;
use super::transaction::Tx;
use super::usage::Counts;
use super::{Claim, Error, Store};
use crate::domain::{Ceilings, Exhausted, PlannedCall, Spend, Spender, Usage};

const SERVICE_ACCOUNT: &str = "service";

struct Totals {
    review: Spend,
    pull_day: Spend,
    repository_day: Spend,
    service_day: Spend,
}

/// What stands for an open reservation in its task's usage.
#[derive(Serialize, Deserialize)]
struct Estimate {
    spender: Spender,
    counts: Counts,
}

impl Store {
    /// Returns the reservation's id. Until it is settled, which after a crash is never, budgets count all of it.
    pub async fn reserve(
        &self,
        claim: &Claim,
        call: PlannedCall,
        ceilings: Ceilings,
    ) -> Result<Result<i64, Exhausted>, Error> {
        let (tokens, micro_usd) = (integer(call.worst_case.tokens), integer(call.worst_case.micro_usd));
        let estimate = Estimate { spender: call.spender, counts: call.estimate.into() };
        let mut tx = self.begin().await?;
        tx.fence(claim).await?;
        let insert = tx.sql(
            "INSERT INTO reservations (task_id, day, tokens, micro_usd, estimate)
             VALUES ($1, {now} / 86400000, $2, $3, $4) RETURNING id, day",
        );
        let insert = insert.bind(claim.task.id.0).bind(tokens).bind(micro_usd);
        let row = tx.one(insert.bind(json!(estimate).to_string())).await?;
        tx.add_usage(claim.task.id, &estimate.spender, estimate.counts).await?;
        let totals = tx.charge(claim, row.try_get("day")?, tokens, micro_usd).await?;
        // The pull request's comes last, since raising it is no help while another is reached too.
        let broken = [
            (totals.review, ceilings.review, Exhausted::Review),
            (totals.repository_day, ceilings.repository_day, Exhausted::RepositoryDay),
            (totals.service_day, ceilings.service_day, Exhausted::ServiceDay),
            (totals.pull_day, ceilings.pull_day, Exhausted::PullDay { ceiling: ceilings.pull_day }),
        ];
        if let Some((.., exhausted)) = broken.into_iter().find(|(total, ceiling, _)| !total.fits(*ceiling)) {
            return Ok(Err(exhausted));
        }
        tx.commit().await?;
        Ok(Ok(row.try_get("id")?))
    }

    /// Replaces a reservation by what was really spent, on the day that it was made. Only the first call counts.
    ///
    /// The provider bills a call whatever has become of its task, so this is recorded even as it reports a lost claim.
    pub async fn settle(
        &self,
        claim: &Claim,
        reservation: i64,
        spent: Spend,
        used: Usage,
    ) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        let fenced = tx.fence(claim).await;
        match fenced {
            Ok(()) => {}
            Err(Error::Fenced) => tx.lock_task(claim).await?,
            Err(error) => return Err(error),
        }
        let delete = tx.sql("DELETE FROM reservations WHERE id = $1 AND task_id = $2 RETURNING *");
        if let Some(held) = tx.row(delete.bind(reservation).bind(claim.task.id.0)).await? {
            tx.replace_estimate(claim, &held, used).await?;
            let tokens = integer(spent.tokens) - held.try_get::<i64, _>("tokens")?;
            let micro_usd = integer(spent.micro_usd) - held.try_get::<i64, _>("micro_usd")?;
            tx.charge(claim, held.try_get("day")?, tokens, micro_usd).await?;
        }
        tx.commit().await?;
        fenced
    }

    /// Corrects the estimate of a call that has not been settled, in the background and whether or not the claim holds.
    /// Budgets keep its worst case.
    pub fn update_estimate(&self, claim: &Claim, reservation: i64, estimate: Usage) {
        let (store, owned) = (self.clone(), claim.clone());
        claim.write_later(async move { store.correct_estimate(&owned, reservation, estimate).await });
    }

    /// Gives back, in the background, a reservation whose call was never made.
    pub fn release(&self, claim: &Claim, reservation: i64) {
        let (store, owned) = (self.clone(), claim.clone());
        claim.write_later(async move {
            store.settle(&owned, reservation, Spend::default(), Usage::default()).await
        });
    }

    async fn correct_estimate(&self, claim: &Claim, reservation: i64, estimate: Usage) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        tx.lock_task(claim).await?;
        let select = tx.sql("SELECT estimate FROM reservations WHERE id = $1 AND task_id = $2");
        if let Some(held) = tx.row(select.bind(reservation).bind(claim.task.id.0)).await? {
            let new = tx.replace_estimate(claim, &held, estimate).await?;
            let update = tx.sql("UPDATE reservations SET estimate = $2 WHERE id = $1");
            tx.run(update.bind(reservation).bind(json!(new).to_string())).await?;
        }
        tx.commit().await
    }
}

impl Claim {
    /// If the write fails, or the process ends first, the call's first estimate stands.
    fn write_later(&self, write: impl Future<Output = Result<(), Error>> + Send + 'static) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let write = async {
            match write.await {
                Ok(()) | Err(Error::Fenced) => {}
                Err(error) => tracing::warn!(%error, "could not store the usage of a call that was cut off"),
            }
        };
        self.usage_writes.spawn_on(write.in_current_span(), &runtime);
    }

    /// Waits for those writes, so that a report has the same figures as its task.
    pub(super) async fn flush_usage(&self) {
        // Closing lets the wait end, and does not keep later writes out.
        self.usage_writes.close();
        self.usage_writes.wait().await;
    }
}

impl Tx {
    async fn lock_task(&mut self, claim: &Claim) -> Result<(), Error> {
        self.run(self.sql("UPDATE tasks SET epoch = epoch WHERE id = $1").bind(claim.task.id.0))
            .await
            .map(drop)
    }

    async fn replace_estimate(
        &mut self,
        claim: &Claim,
        reservation: &AnyRow,
        usage: Usage,
    ) -> Result<Estimate, Error> {
        let old: Estimate =
            serde_json::from_str(reservation.try_get("estimate")?).map_err(Error::unreadable)?;
        let counts = Counts::from(usage);
        self.add_usage(claim.task.id, &old.spender, counts.minus(old.counts)).await?;
        Ok(Estimate { spender: old.spender, counts })
    }

    async fn charge(
        &mut self,
        claim: &Claim,
        day: i64,
        tokens: i64,
        micro_usd: i64,
    ) -> Result<Totals, Error> {
        let update = self.sql(
            "UPDATE tasks SET spent_tokens = spent_tokens + $2, spent_micro_usd = spent_micro_usd + $3
             WHERE id = $1 RETURNING spent_tokens AS tokens, spent_micro_usd AS micro_usd",
        );
        let repository = claim.task.subject.repository.id.to_string();
        let pull = format!("{repository}#{}", claim.task.subject.pull);
        Ok(Totals {
            review: spend(&self.one(update.bind(claim.task.id.0).bind(tokens).bind(micro_usd)).await?)?,
            pull_day: self.charge_day(day, &pull, tokens, micro_usd).await?,
            repository_day: self.charge_day(day, &repository, tokens, micro_usd).await?,
            service_day: self.charge_day(day, SERVICE_ACCOUNT, tokens, micro_usd).await?,
        })
    }

    async fn charge_day(
        &mut self,
        day: i64,
        account: &str,
        tokens: i64,
        micro_usd: i64,
    ) -> Result<Spend, Error> {
        let upsert = self.sql(
            "INSERT INTO daily_spend (day, account, tokens, micro_usd) VALUES ($1, $2, $3, $4)
             ON CONFLICT (day, account) DO UPDATE
                 SET tokens = daily_spend.tokens + $3, micro_usd = daily_spend.micro_usd + $4
             RETURNING tokens, micro_usd",
        );
        spend(&self.one(upsert.bind(day).bind(account).bind(tokens).bind(micro_usd)).await?)
    }
}

fn spend(row: &AnyRow) -> Result<Spend, Error> {
    let total = |column| u64::try_from(row.try_get::<i64, _>(column)?).map_err(Error::unreadable);
    Ok(Spend { tokens: total("tokens")?, micro_usd: total("micro_usd")? })
}
