//! Counts the tokens, cost and time of each stage, model and role, for the report.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::domain::{RoleUsage, Spender, Stage, StageUsage, Usage};
use crate::telemetry::METRICS;

/// By stage and model, since a fallback model may answer some of a stage's assignments.
#[derive(Default)]
pub struct UsageTracker(Mutex<BTreeMap<(Stage, String), StageTotals>>);

struct StageTotals {
    roles: BTreeMap<String, Usage>,
    running: usize,
    /// When `running` last rose from zero.
    since: Instant,
    busy: Duration,
}

/// One assignment's usage. It is recorded on drop, so an assignment that fails or is cancelled counts too.
pub struct UsageMeter<'a> {
    tracker: &'a UsageTracker,
    pub spender: Spender,
    started: Instant,
    counts: Mutex<Counts>,
}

#[derive(Clone, Copy, Default)]
struct Counts {
    new: Usage,
    /// What an earlier attempt paid for, and the metrics have already counted.
    restored: Usage,
}

impl UsageTracker {
    pub fn open(&self, spender: Spender) -> UsageMeter<'_> {
        let mut totals = self.totals();
        let stage_totals = totals.entry((spender.stage, spender.model.clone())).or_insert_with(|| {
            StageTotals { roles: BTreeMap::new(), running: 0, since: Instant::now(), busy: Duration::ZERO }
        });
        if stage_totals.running == 0 {
            stage_totals.since = Instant::now();
        }
        stage_totals.running += 1;
        UsageMeter { tracker: self, spender, started: Instant::now(), counts: Mutex::default() }
    }

    pub fn stages(&self) -> Vec<StageUsage> {
        let line = |((stage, model), stage_totals): (&(Stage, String), &StageTotals)| StageUsage {
            stage: *stage,
            model: model.clone(),
            usage: stage_totals.roles.values().copied().sum(),
            seconds: stage_totals.busy.as_secs_f64(),
        };
        self.totals().iter().map(line).collect()
    }

    pub fn roles(&self) -> Vec<RoleUsage> {
        let line = |(role, usage): (&String, &Usage)| RoleUsage { role: role.clone(), usage: *usage };
        self.totals().values().flat_map(|stage_totals| stage_totals.roles.iter().map(line)).collect()
    }

    fn totals(&self) -> MutexGuard<'_, BTreeMap<(Stage, String), StageTotals>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl UsageMeter<'_> {
    pub fn add(&self, usage: Usage) {
        self.counts().new += usage;
    }

    pub fn add_restored(&self, usage: Usage) {
        self.counts().restored += usage;
    }

    /// What the conversation has used, in all attempts.
    pub fn usage(&self) -> Usage {
        let Counts { new, restored } = *self.counts();
        [new, restored].into_iter().sum()
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for UsageMeter<'_> {
    fn drop(&mut self) {
        let Spender { stage, model, role } = self.spender.clone();
        let new = self.counts().new;
        if new.calls > 0 {
            METRICS.assignment(stage, new, self.started.elapsed());
        }
        if let Some(stage_totals) = self.tracker.totals().get_mut(&(stage, model)) {
            *stage_totals.roles.entry(role).or_default() += self.usage();
            stage_totals.running -= 1;
            if stage_totals.running == 0 {
                stage_totals.busy += stage_totals.since.elapsed();
            }
        }
    }
}
