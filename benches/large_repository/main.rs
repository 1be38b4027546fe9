//! Measures searches and waiting times in repositories of many files, and fails if a figure misses its target.
//!
//! Run with `cargo bench --bench large_repository`. Numbers after `--` are the sizes, in files.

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

mod probe;
mod repository;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use probe::{Measured, Probe, ROLE};
use support::samples::{notes, project};
use support::{Conclusion, NO_DAILY_BUDGET, Setup, World};

const MAX_SEARCH_RATIO: f64 = 3.0;
const MAX_END_SECONDS: f64 = 1.0;
const TIMEOUT: Duration = Duration::from_secs(600);
/// The defaults, in place of the tests' short times.
const SETTINGS: &str = "worker = { lease_seconds = 60, upkeep_seconds = 30 }";

#[derive(Clone, Copy, PartialEq, Eq)]
enum Start {
    AtOnce,
    AfterCheckout,
}

#[tokio::main]
async fn main() -> Result<()> {
    let words = std::env::args().skip(1).filter(|word| !word.starts_with('-'));
    let mut sizes: Vec<usize> = words.map(|word| word.parse()).collect::<Result<_, _>>()?;
    if sizes.is_empty() {
        sizes = if cfg!(debug_assertions) { vec![1_000] } else { vec![10_000, 100_000] };
    }
    let mut misses = 0;
    for files in sizes {
        misses += measure(files).await?;
    }
    // The figures of an unoptimised build say nothing.
    ensure!(cfg!(debug_assertions) || misses == 0, "{misses} of the targets were missed");
    Ok(())
}

/// Prints the figures for one size, and returns the number of misses.
async fn measure(files: usize) -> Result<usize> {
    println!("{files} files");
    let settings = [NO_DAILY_BUDGET, SETTINGS].concat();
    let world = World::stopped(Setup { settings: &settings, on_sqlite: true, ..Setup::default() }).await;
    let repo = world.github.state().create_repository("large", &project());
    let clone = {
        let state = world.github.state();
        let large = state.repo(repo);
        repository::populate(&large.clone, &large.bare, files)?;
        large.clone.dir.clone()
    };
    let grep = repository::git_grep(&clone)?;
    world.restart().await;

    let probe = Probe::install(&world.model, grep.lines);
    // The first review clones the mirror.
    review_pull(&world, repo, &probe, Start::AtOnce).await?;
    let early = review_pull(&world, repo, &probe, Start::AtOnce).await?;
    let late = review_pull(&world, repo, &probe, Start::AfterCheckout).await?;
    let local = review_locally(&world, &clone, &probe).await?;

    let ratio = |review: &Measured| review.search_cpu_seconds / grep.cpu_seconds;
    let rows = [
        ("One git grep, in CPU seconds", grep.cpu_seconds, None),
        (
            "Six searches against that, while the worktree is being filled",
            ratio(&early),
            Some(MAX_SEARCH_RATIO),
        ),
        ("The same once it is filled", ratio(&late), Some(MAX_SEARCH_RATIO)),
        ("The same in tribunal review", ratio(&local), Some(MAX_SEARCH_RATIO)),
        ("First read_file call to its result, in s", early.read_seconds, None),
        ("Webhook to that result, in s", early.start_to_read_seconds, None),
        (
            "Last model call to the end of the check, in s",
            early.end_seconds.max(late.end_seconds),
            Some(MAX_END_SECONDS),
        ),
        ("Last model call to the end of tribunal review, in s", local.end_seconds, Some(MAX_END_SECONDS)),
    ];
    let mut misses = 0;
    for (measure, value, target) in rows {
        let verdict = match target {
            None => String::new(),
            Some(target) if value <= target => format!("  at most {target}"),
            Some(target) => {
                misses += 1;
                format!("  at most {target}: MISSED")
            }
        };
        println!("  {measure:64} {value:7.3}{verdict}");
    }
    Ok(misses)
}

async fn review_pull(world: &World, repo: u64, probe: &Probe, start: Start) -> Result<Measured> {
    let change = notes(&format!("after {} calls", world.model.calls()));
    let (pull, events) = world.github.withholding(world.open_pull_in(repo, change)).await;
    let hold = world.model.hold(ROLE);
    probe.start(world.service.pid());
    world.github.deliver_all(&events).await;
    if start == Start::AfterCheckout {
        let records = world.service.data_dir().join(format!("mirrors/{repo}.git/worktrees"));
        // Git writes the index last, and the service then counts the files.
        until("the worktree is filled", || entries(&records).iter().any(|it| it.join("index").exists()))
            .await?;
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    hold.release();

    let head = pull.head();
    until("the check ends", || pull.checks_on(&head).iter().any(|run| run.conclusion.is_some())).await?;
    let measured = probe.finish()?;
    ensure!(pull.settled_check().await == Conclusion::Success, "the review did not pass");
    let worktrees = world.service.data_dir().join("worktrees");
    until("the worktree is removed", || entries(&worktrees).is_empty()).await?;
    Ok(measured)
}

/// The clone is at the head of the last pull request.
async fn review_locally(world: &World, clone: &Path, probe: &Probe) -> Result<Measured> {
    let program = &world.service.program;
    let mut command = program.command(&["review", "--base", "main", "--config"]);
    command.arg(program.settings_file()).current_dir(clone).stdout(Stdio::null()).stderr(Stdio::piped());
    let child = tokio::process::Command::from(command).kill_on_drop(true).spawn()?;
    probe.start(child.id().unwrap_or_default());
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "tribunal review failed: {}", String::from_utf8_lossy(&output.stderr));
    probe.finish()
}

async fn until(what: &str, holds: impl Fn() -> bool) -> Result<()> {
    let started = Instant::now();
    while !holds() {
        ensure!(started.elapsed() < TIMEOUT, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    Ok(())
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    std::fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect()
}
