//! Measures the service against the tests' stand-ins, and fails if a figure misses its target.
//!
//! Run with `.ci/with-postgres cargo bench --bench service`. Words after `--` choose among the measurements.

#[path = "../../tests/it/support/mod.rs"]
#[expect(
    dead_code,
    unused_imports,
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "the tests' harness, which reports by panicking and of which the benchmark needs a part"
)]
mod support;

mod acknowledgements;
mod load;
mod reviews;

use anyhow::{Context, Result, ensure};
use support::{NO_DAILY_BUDGET, Service, Setup, World};

/// The defaults, in place of the tests' short times.
const SETTINGS: &str = "worker = { lease_seconds = 60, upkeep_seconds = 30 }";

#[derive(Default)]
struct Sheet {
    misses: usize,
}

impl Sheet {
    fn note(&self, measure: &str, value: f64) {
        println!("{measure:64} {value:9.2}");
    }

    fn at_most(&mut self, measure: &str, value: f64, target: f64) {
        self.judge(measure, value, value <= target, &format!("at most {target}"));
    }

    fn at_least(&mut self, measure: &str, value: f64, target: f64) {
        self.judge(measure, value, value >= target, &format!("at least {target}"));
    }

    fn judge(&mut self, measure: &str, value: f64, holds: bool, target: &str) {
        self.misses += usize::from(!holds);
        println!("{measure:64} {value:9.2}  {target}{}", if holds { "" } else { ": MISSED" });
    }
}

async fn world(settings: &str, setup: Setup<'_>) -> World {
    let mut world = World::stopped(Setup { settings: &[NO_DAILY_BUDGET, SETTINGS].concat(), ..setup }).await;
    world.service.program.configure(settings);
    world.restart().await;
    world
}

fn on_sqlite<'a>() -> Setup<'a> {
    Setup { on_sqlite: true, ..Setup::default() }
}

/// `field` is `VmRSS` for the present, and `VmHWM` for the peak.
fn mib(service: &Service, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{}/status", service.pid()))?;
    let kib = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.trim_start_matches(':').trim().strip_suffix(" kB"));
    Ok(kib.context("the process has no figure for its memory")?.parse::<f64>()? / 1024.0)
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

#[tokio::main]
async fn main() -> Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let wants = |name: &str| chosen.is_empty() || chosen.iter().any(|word| word == name);
    let mut sheet = Sheet::default();
    if wants("start") {
        reviews::start_up(&mut sheet).await?;
    }
    if wants("acknowledgements") {
        acknowledgements::at_full_speed(&mut sheet).await?;
    }
    if wants("busy") {
        acknowledgements::while_reviewing(&mut sheet).await?;
    }
    if wants("latency") {
        reviews::latency(&mut sheet).await?;
    }
    if wants("workers") {
        reviews::scaling(&mut sheet).await?;
    }
    if wants("growth") {
        reviews::growth(&mut sheet).await?;
    }
    // The figures of an unoptimised build say nothing.
    ensure!(cfg!(debug_assertions) || sheet.misses == 0, "{} of the targets were missed", sheet.misses);
    Ok(())
}
