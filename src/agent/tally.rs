//! Counts what each stage, model and role used, for the report.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::domain::{RoleUsage, Spender, Stage, StageUsage, Usage};
use crate::telemetry::METRICS;

/// By stage and model, since a fallback model may answer some of a stage's assignments.
#[derive(Default)]
pub struct Tally(Mutex<BTreeMap<(Stage, String), Account>>);

struct Account {
    roles: BTreeMap<String, Usage>,
    running: usize,
    /// When `running` last rose from zero.
    since: Instant,
    busy: Duration,
}

/// One assignment's usage. It is booked on drop, so an assignment that fails or is cancelled counts too.
pub struct Meter<'a> {
    tally: &'a Tally,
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

impl Tally {
    pub fn open(&self, spender: Spender) -> Meter<'_> {
        let mut accounts = self.accounts();
        let account = accounts.entry((spender.stage, spender.model.clone())).or_insert_with(|| Account {
            roles: BTreeMap::new(),
            running: 0,
            since: Instant::now(),
            busy: Duration::ZERO,
        });
        if account.running == 0 {
            account.since = Instant::now();
        }
        account.running += 1;
        Meter { tally: self, spender, started: Instant::now(), counts: Mutex::default() }
    }

    pub fn stages(&self) -> Vec<StageUsage> {
        let line = |((stage, model), account): (&(Stage, String), &Account)| StageUsage {
            stage: *stage,
            model: model.clone(),
            usage: account.roles.values().copied().sum(),
            seconds: account.busy.as_secs_f64(),
        };
        self.accounts().iter().map(line).collect()
    }

    pub fn roles(&self) -> Vec<RoleUsage> {
        let line = |(role, usage): (&String, &Usage)| RoleUsage { role: role.clone(), usage: *usage };
        self.accounts().values().flat_map(|account| account.roles.iter().map(line)).collect()
    }

    fn accounts(&self) -> MutexGuard<'_, BTreeMap<(Stage, String), Account>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Meter<'_> {
    pub fn add(&self, usage: Usage) {
        self.counts().new += usage;
    }

    pub fn add_restored(&self, usage: Usage) {
        self.counts().restored += usage;
    }

    pub fn usage(&self) -> Usage {
        let Counts { new, restored } = *self.counts();
        [new, restored].into_iter().sum()
    }

    fn counts(&self) -> MutexGuard<'_, Counts> {
        self.counts.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        let Spender { stage, model, role } = self.spender.clone();
        let new = self.counts().new;
        if new.calls > 0 {
            METRICS.assignment(stage, new, self.started.elapsed());
        }
        if let Some(account) = self.tally.accounts().get_mut(&(stage, model)) {
            *account.roles.entry(role).or_default() += self.usage();
            account.running -= 1;
            if account.running == 0 {
                account.busy += account.since.elapsed();
            }
        }
    }
}
