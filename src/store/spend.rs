//! Spend, held against the ceilings before a model is called and corrected afterwards.
//!
//! Each ceiling has one running total, so a reservation costs the same however many came before it. Adding to a
//! total locks its row, which makes the check atomic across processes. The accounts of `daily_spend` are `service`,
//! a repository's id, and `ID#NUMBER` for a pull request.
//!
//! A reservation also adds the call's estimate to the task's usage, so that a crash leaves a fair figure.

use serde::{Deserialize, Serialize};
use sqlx::FromRow;
use tracing::Instrument;

use super::columns::{Json, integer};
use super::query::sql;
use super::usage::Counts;
use super::{Error, Lease, Store, Tx};
use crate::domain::{Ceilings, Exhausted, PlannedCall, Spend, SpendTotals, Spender, Usage};

const SERVICE_ACCOUNT: &str = "service";

#[derive(FromRow)]
struct SpendRow {
    #[sqlx(try_from = "i64")]
    tokens: u64,
    #[sqlx(try_from = "i64")]
    micro_usd: u64,
}

#[derive(FromRow)]
struct Reservation {
    day: i64,
    tokens: i64,
    micro_usd: i64,
    estimate: Json<Estimate>,
}

/// What an open reservation adds to its task's usage.
#[derive(Serialize, Deserialize)]
struct Estimate {
    spender: Spender,
    counts: Counts,
}

impl Store {
    /// Returns the reservation's id. Until it is settled, which after a crash is never, budgets count all of it.
    pub async fn reserve(
        &self,
        lease: &Lease,
        call: PlannedCall,
        ceilings: Ceilings,
    ) -> Result<Result<i64, Exhausted>, Error> {
        let (tokens, micro_usd) = (integer(call.worst_case.tokens), integer(call.worst_case.micro_usd));
        let estimate = Estimate { spender: call.spender, counts: call.estimate.into() };
        let mut tx = self.begin_leased(lease).await?;
        let insert = sql("INSERT INTO reservations (task_id, day, tokens, micro_usd, estimate)
             VALUES ($1, {now} / 86400000, $2, $3, $4) RETURNING id, day");
        let insert = insert.bind(lease.task.id).bind(tokens).bind(micro_usd).bind(Json(&estimate));
        let (id, day) = insert.one(&mut tx).await?;
        tx.add_usage(lease.task.id, &estimate.spender, estimate.counts).await?;
        let totals = tx.charge(lease, day, tokens, micro_usd).await?;
        if let Some(exhausted) = ceilings.first_exceeded_by(&totals) {
            return Ok(Err(exhausted));
        }
        tx.commit().await?;
        Ok(Ok(id))
    }

    /// Replaces a reservation by what was really spent, on the day that it was made. Only the first call counts.
    ///
    /// The provider bills a call whatever has become of its task, so this is recorded even as it reports a lost lease.
    pub async fn settle(
        &self,
        lease: &Lease,
        reservation: i64,
        spent: Spend,
        used: Usage,
    ) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        let checked = tx.check_lease(lease).await;
        match checked {
            Ok(()) => {}
            Err(Error::LeaseLost) => tx.lock_task(lease).await?,
            Err(error) => return Err(error),
        }
        let delete = sql("DELETE FROM reservations WHERE id = $1 AND task_id = $2 RETURNING *");
        if let Some(held) =
            delete.bind(reservation).bind(lease.task.id).optional::<Reservation>(&mut tx).await?
        {
            tx.replace_estimate(lease, held.estimate.0, used).await?;
            let tokens = integer(spent.tokens) - held.tokens;
            let micro_usd = integer(spent.micro_usd) - held.micro_usd;
            tx.charge(lease, held.day, tokens, micro_usd).await?;
        }
        tx.commit().await?;
        checked
    }

    /// Corrects the estimate of a call that has not been settled, in the background and whether or not the lease holds.
    /// Budgets keep its worst case.
    pub fn update_estimate(&self, lease: &Lease, reservation: i64, estimate: Usage) {
        let (store, owned) = (self.clone(), lease.clone());
        lease.write_later(async move { store.correct_estimate(&owned, reservation, estimate).await });
    }

    /// Gives back, in the background, a reservation whose call was never made.
    pub fn release(&self, lease: &Lease, reservation: i64) {
        let (store, owned) = (self.clone(), lease.clone());
        lease.write_later(async move {
            store.settle(&owned, reservation, Spend::default(), Usage::default()).await
        });
    }

    async fn correct_estimate(&self, lease: &Lease, reservation: i64, estimate: Usage) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        tx.lock_task(lease).await?;
        let select = sql("SELECT estimate FROM reservations WHERE id = $1 AND task_id = $2");
        if let Some(Json(old)) = select.bind(reservation).bind(lease.task.id).optional_value(&mut tx).await? {
            let new = tx.replace_estimate(lease, old, estimate).await?;
            let update = sql("UPDATE reservations SET estimate = $2 WHERE id = $1");
            update.bind(reservation).bind(Json(new)).execute(&mut tx).await?;
        }
        tx.commit().await
    }
}

impl Lease {
    /// If the write fails, or the process ends first, the call's first estimate stands.
    fn write_later(&self, write: impl Future<Output = Result<(), Error>> + Send + 'static) {
        let Ok(runtime) = tokio::runtime::Handle::try_current() else { return };
        let write = async {
            match write.await {
                Ok(()) | Err(Error::LeaseLost) => {}
                Err(error) => tracing::warn!(%error, "could not store the usage of a call that was cut off"),
            }
        };
        self.usage_writes.spawn_on(write.in_current_span(), &runtime);
    }
}

impl Tx {
    async fn lock_task(&mut self, lease: &Lease) -> Result<(), Error> {
        sql("UPDATE tasks SET epoch = epoch WHERE id = $1").bind(lease.task.id).execute(self).await
    }

    async fn replace_estimate(
        &mut self,
        lease: &Lease,
        old: Estimate,
        usage: Usage,
    ) -> Result<Estimate, Error> {
        let counts = Counts::from(usage);
        self.add_usage(lease.task.id, &old.spender, counts.minus(old.counts)).await?;
        Ok(Estimate { spender: old.spender, counts })
    }

    async fn charge(
        &mut self,
        lease: &Lease,
        day: i64,
        tokens: i64,
        micro_usd: i64,
    ) -> Result<SpendTotals, Error> {
        let update =
            sql("UPDATE tasks SET spent_tokens = spent_tokens + $2, spent_micro_usd = spent_micro_usd + $3
             WHERE id = $1 RETURNING spent_tokens AS tokens, spent_micro_usd AS micro_usd");
        let repository = lease.task.subject.repository.id.to_string();
        let pull = format!("{repository}#{}", lease.task.subject.pull);
        Ok(SpendTotals {
            review: update.bind(lease.task.id).bind(tokens).bind(micro_usd).one(self).await.map(spend)?,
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
        let upsert = sql("INSERT INTO daily_spend (day, account, tokens, micro_usd) VALUES ($1, $2, $3, $4)
             ON CONFLICT (day, account) DO UPDATE
                 SET tokens = daily_spend.tokens + $3, micro_usd = daily_spend.micro_usd + $4
             RETURNING tokens, micro_usd");
        upsert.bind(day).bind(account).bind(tokens).bind(micro_usd).one(self).await.map(spend)
    }
}

fn spend(SpendRow { tokens, micro_usd }: SpendRow) -> Spend {
    Spend { tokens, micro_usd }
}
