//! Counts what each stage and role used, for the report.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::domain::{RoleUsage, Stage, StageUsage, Usage};
use crate::telemetry::METRICS;

#[derive(Default)]
pub struct Tally(Mutex<BTreeMap<Stage, Account>>);

struct Account {
    model: String,
    usage: Usage,
    roles: BTreeMap<String, Usage>,
    running: usize,
    /// When `running` last rose from zero.
    since: Instant,
    busy: Duration,
}

/// One assignment's usage. It is booked on drop, so an assignment that fails or is cancelled counts too.
pub struct Meter<'a> {
    tally: &'a Tally,
    stage: Stage,
    role: String,
    started: Instant,
    /// Its usage is that of an earlier attempt, which the metrics have had.
    is_recalled: bool,
    pub usage: Usage,
}

impl Tally {
    pub fn open(&self, stage: Stage, role: &str, model: &str) -> Meter<'_> {
        let mut accounts = self.accounts();
        let account = accounts.entry(stage).or_insert_with(|| Account {
            model: model.to_owned(),
            usage: Usage::default(),
            roles: BTreeMap::new(),
            running: 0,
            since: Instant::now(),
            busy: Duration::ZERO,
        });
        if account.running == 0 {
            account.since = Instant::now();
        }
        account.running += 1;
        Meter {
            tally: self,
            stage,
            role: role.to_owned(),
            started: Instant::now(),
            is_recalled: false,
            usage: Usage::default(),
        }
    }

    pub fn stages(&self) -> Vec<StageUsage> {
        let line = |(stage, account): (&Stage, &Account)| StageUsage {
            stage: *stage,
            model: account.model.clone(),
            usage: account.usage,
            seconds: account.busy.as_secs_f64(),
        };
        self.accounts().iter().map(line).collect()
    }

    pub fn roles(&self) -> Vec<RoleUsage> {
        let line = |(role, usage): (&String, &Usage)| RoleUsage { role: role.clone(), usage: *usage };
        self.accounts().values().flat_map(|account| account.roles.iter().map(line)).collect()
    }

    fn accounts(&self) -> MutexGuard<'_, BTreeMap<Stage, Account>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Meter<'_> {
    pub fn recall(mut self, usage: Usage) {
        (self.usage, self.is_recalled) = (usage, true);
    }
}

impl Drop for Meter<'_> {
    fn drop(&mut self) {
        if !self.is_recalled {
            METRICS.assignment(self.stage, self.usage, self.started.elapsed());
        }
        if let Some(account) = self.tally.accounts().get_mut(&self.stage) {
            account.usage += self.usage;
            *account.roles.entry(std::mem::take(&mut self.role)).or_default() += self.usage;
            account.running -= 1;
            if account.running == 0 {
                account.busy += account.since.elapsed();
            }
        }
    }
}
