//! Spend, held against the ceilings before a model is called and corrected afterwards.
//!
//! Each ceiling has one running total, so a reservation costs the same however many came before it. Adding to a
//! total locks its row, which makes the check atomic across processes. The accounts of `daily_spend` are `service`,
//! a repository's id, and `ID#NUMBER` for a pull request.

use sqlx::Row;
use sqlx::any::AnyRow;

use super::dialect::integer;
use super::transaction::Tx;
use super::{Claim, Error, Store};
use crate::domain::{Ceilings, Exhausted, Spend};

const SERVICE_ACCOUNT: &str = "service";

struct Totals {
    review: Spend,
    pull_day: Spend,
    repository_day: Spend,
    service_day: Spend,
}

impl Store {
    /// Returns the reservation's id. Until it is settled, which after a crash is never, all of it counts as spent.
    pub async fn reserve(
        &self,
        claim: &Claim,
        amount: Spend,
        ceilings: Ceilings,
    ) -> Result<Result<i64, Exhausted>, Error> {
        let (tokens, micro_usd) = (integer(amount.tokens), integer(amount.micro_usd));
        let mut tx = self.begin().await?;
        tx.fence(claim).await?;
        let insert = tx.sql(
            "INSERT INTO reservations (task_id, day, tokens, micro_usd) VALUES ($1, {now} / 86400000, $2, $3)
             RETURNING id, day",
        );
        let row = tx.one(insert.bind(claim.task.id.0).bind(tokens).bind(micro_usd)).await?;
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
    pub async fn settle(&self, claim: &Claim, reservation: i64, spent: Spend) -> Result<(), Error> {
        let mut tx = self.begin().await?;
        tx.fence(claim).await?;
        let delete = tx
            .sql("DELETE FROM reservations WHERE id = $1 AND task_id = $2 RETURNING day, tokens, micro_usd");
        if let Some(held) = tx.row(delete.bind(reservation).bind(claim.task.id.0)).await? {
            let tokens = integer(spent.tokens) - held.try_get::<i64, _>("tokens")?;
            let micro_usd = integer(spent.micro_usd) - held.try_get::<i64, _>("micro_usd")?;
            tx.charge(claim, held.try_get("day")?, tokens, micro_usd).await?;
        }
        tx.commit().await
    }
}

impl Tx {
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
