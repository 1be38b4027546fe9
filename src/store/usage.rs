//! What each task used, by stage, model and role. Every figure that people see comes from these rows.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use sqlx::FromRow;

use super::columns::{integer, text};
use super::query::sql;
use super::{Error, Tx};
use crate::domain::text::prefix;
use crate::domain::{Review, RoleUsage, Spender, Stage, StageUsage, TaskId, Tokens, Usage};

pub const NANO_PER_USD: f64 = 1e9;
/// Models and roles are part of a key, whose size PostgreSQL limits.
const MAX_NAME_BYTES: usize = 500;

/// A usage in whole numbers, so that an estimate can be taken back exactly.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize, FromRow)]
pub struct Counts {
    calls: i64,
    input_tokens: i64,
    cache_read_tokens: i64,
    cache_write_tokens: i64,
    output_tokens: i64,
    nano_usd: i64,
    unpriced_calls: i64,
    estimated_calls: i64,
}

impl From<Usage> for Counts {
    fn from(usage: Usage) -> Self {
        Self {
            calls: integer(usage.calls),
            input_tokens: integer(usage.tokens.input_tokens),
            cache_read_tokens: integer(usage.tokens.cache_read_tokens),
            cache_write_tokens: integer(usage.tokens.cache_write_tokens),
            output_tokens: integer(usage.tokens.output_tokens),
            nano_usd: integer((usage.cost_usd.unwrap_or(0.0) * NANO_PER_USD).round() as u64),
            unpriced_calls: integer(usage.unpriced_calls()),
            estimated_calls: integer(usage.estimated_calls),
        }
    }
}

impl Counts {
    pub fn minus(self, other: Self) -> Self {
        self.combine(other, i64::saturating_sub)
    }

    fn add(&mut self, other: Self) {
        *self = self.combine(other, i64::saturating_add);
    }

    fn combine(self, other: Self, operation: fn(i64, i64) -> i64) -> Self {
        Self {
            calls: operation(self.calls, other.calls),
            input_tokens: operation(self.input_tokens, other.input_tokens),
            cache_read_tokens: operation(self.cache_read_tokens, other.cache_read_tokens),
            cache_write_tokens: operation(self.cache_write_tokens, other.cache_write_tokens),
            output_tokens: operation(self.output_tokens, other.output_tokens),
            nano_usd: operation(self.nano_usd, other.nano_usd),
            unpriced_calls: operation(self.unpriced_calls, other.unpriced_calls),
            estimated_calls: operation(self.estimated_calls, other.estimated_calls),
        }
    }

    fn usage(self) -> Usage {
        let natural = |count: i64| u64::try_from(count).unwrap_or(0);
        Usage {
            calls: natural(self.calls),
            tokens: Tokens {
                input_tokens: natural(self.input_tokens),
                cache_read_tokens: natural(self.cache_read_tokens),
                cache_write_tokens: natural(self.cache_write_tokens),
                output_tokens: natural(self.output_tokens),
            },
            cost_usd: (self.unpriced_calls == 0).then_some(self.nano_usd as f64 / NANO_PER_USD),
            estimated_calls: natural(self.estimated_calls),
        }
    }
}

/// One task's rows, in the order of the stages.
pub struct TaskUsage(BTreeMap<Spender, Counts>);

#[derive(FromRow)]
struct UsageRow {
    stage: Stage,
    model: String,
    role: String,
    #[sqlx(flatten)]
    counts: Counts,
}

impl TaskUsage {
    /// Also true of a task that an earlier release finished, whose report has the only figures.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn total(&self) -> Usage {
        let mut total = Counts::default();
        self.0.values().for_each(|counts| total.add(*counts));
        total.usage()
    }

    /// A row for each stage and model. Only the engine knows the times, so they come from its rows, `timed`.
    pub fn stages(&self, timed: &[StageUsage]) -> Vec<StageUsage> {
        let mut sums = BTreeMap::<(Stage, &str), Counts>::new();
        for (spender, counts) in &self.0 {
            sums.entry((spender.stage, &spender.model)).or_default().add(*counts);
        }
        let mut stages = Vec::new();
        for ((stage, model), counts) in sums {
            let same = timed.iter().filter(|row| row.stage == stage && row.model == model);
            let seconds = same.fold(0.0, |sum, row| sum + row.seconds);
            stages.push(StageUsage { stage, model: model.to_owned(), usage: counts.usage(), seconds });
        }
        // A fix runs its fixer before its cross-reviewer.
        stages.sort_by_key(|row| row.stage == Stage::CrossReviewer);
        stages
    }

    fn roles(&self) -> Vec<RoleUsage> {
        let mut sums = BTreeMap::<(Stage, &str), Counts>::new();
        for (spender, counts) in &self.0 {
            sums.entry((spender.stage, &spender.role)).or_default().add(*counts);
        }
        sums.into_iter()
            .map(|((_, role), counts)| RoleUsage { role: role.to_owned(), usage: counts.usage() })
            .collect()
    }

    /// Replaces the engine's figures, which miss what earlier attempts left unfinished.
    pub fn apply_to(&self, review: &mut Review) {
        review.usage = self.total();
        review.stages = self.stages(&review.stages);
        review.roles = self.roles();
    }
}

impl Tx {
    pub async fn usage(&mut self, task: TaskId) -> Result<TaskUsage, Error> {
        let mut rows: Vec<UsageRow> =
            sql("SELECT * FROM task_usage WHERE task_id = $1").bind(task).all(self).await?;
        // A call that was reserved and then not made leaves zeros.
        rows.retain(|row| row.counts != Counts::default());
        let entry = |UsageRow { stage, model, role, counts }| (Spender { stage, model, role }, counts);
        Ok(TaskUsage(rows.into_iter().map(entry).collect()))
    }

    /// The caller holds the task's lock. Counts are negative where an estimate was too high.
    pub(super) async fn add_usage(
        &mut self,
        task: TaskId,
        spender: &Spender,
        change: Counts,
    ) -> Result<(), Error> {
        let upsert = sql(
                "INSERT INTO task_usage AS used (task_id, stage, model, role, calls, input_tokens, cache_read_tokens,
                     cache_write_tokens, output_tokens, nano_usd, unpriced_calls, estimated_calls)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)
                 ON CONFLICT (task_id, stage, model, role) DO UPDATE SET calls = used.calls + $5,
                     input_tokens = used.input_tokens + $6, cache_read_tokens = used.cache_read_tokens + $7,
                     cache_write_tokens = used.cache_write_tokens + $8, output_tokens = used.output_tokens + $9,
                     nano_usd = used.nano_usd + $10, unpriced_calls = used.unpriced_calls + $11,
                     estimated_calls = used.estimated_calls + $12",
            )
            .bind(task)
            .bind(spender.stage)
            .bind(text(prefix(&spender.model, MAX_NAME_BYTES)))
            .bind(text(prefix(&spender.role, MAX_NAME_BYTES)))
            .bind(change.calls)
            .bind(change.input_tokens)
            .bind(change.cache_read_tokens)
            .bind(change.cache_write_tokens)
            .bind(change.output_tokens)
            .bind(change.nano_usd)
            .bind(change.unpriced_calls)
            .bind(change.estimated_calls);
        upsert.execute(self).await?;

        let tokens =
            change.input_tokens + change.cache_read_tokens + change.cache_write_tokens + change.output_tokens;
        let update =
            sql("UPDATE tasks SET used_tokens = used_tokens + $2, used_nano_usd = used_nano_usd + $3,
                     unpriced_calls = unpriced_calls + $4, estimated_calls = estimated_calls + $5
                 WHERE id = $1")
            .bind(task)
            .bind(tokens)
            .bind(change.nano_usd)
            .bind(change.unpriced_calls)
            .bind(change.estimated_calls);
        update.execute(self).await
    }
}
