//! Times `tribunal plan` on changes of three sizes and on large lock files, and fails if it is slow, large or worse than linear.
//!
//! Run with `cargo bench --bench plan`. Peak memory is read from `/proc`, so it needs Linux.

#[path = "../tests/it/support/locks.rs"]
mod locks;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

const SIZES: [usize; 3] = [3_000, 30_000, 300_000];
const RUNS: usize = 3;
/// Each has one line removed and one added, which makes 100 changed lines a file.
const FUNCTIONS_PER_FILE: usize = 50;

const BOUNDED_SIZE: usize = 30_000;
const MAX_SECONDS: f64 = 2.0;
const MAX_MIB: f64 = 200.0;
const LOCK_FILE_BYTES: usize = 20_000_000;
/// What ten times the input may cost.
const MAX_GROWTH: f64 = 12.0;

/// An extension, a file's opening, and a function in which `NAME` and `LIMIT` are filled in.
const LANGUAGES: [(&str, &str, &str); 4] = [
    ("py", "import os\n\n", "def NAME(items):\n    total = sum(items)\n    return min(total, LIMIT)\n\n"),
    (
        "go",
        "package shop\n\n",
        "func NAME(a, b int) int {\n\ttotal := a + b\n\treturn min(total, LIMIT)\n}\n\n",
    ),
    (
        "rs",
        "use std::cmp;\n\n",
        "fn NAME(a: u32) -> u32 {\n    let total = a * 2;\n    total.min(LIMIT)\n}\n\n",
    ),
    ("ts", "", "function NAME(a: number) {\n  const total = a * 2;\n  return Math.min(total, LIMIT);\n}\n\n"),
];

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    mib: f64,
}

fn main() -> Result<()> {
    source_files()?;
    lock_files()
}

fn lock_files() -> Result<()> {
    println!("\n{:>8} {:>9} {:>8} {:>9}", "format", "packages", "seconds", "peak MiB");
    let mut is_within_limits = true;
    for format in locks::Format::ALL {
        let (packages, cost) = measure_lock_file(format)?;
        println!("{:>8} {packages:>9} {:>8.2} {:>9.1}", format!("{format:?}"), cost.seconds, cost.mib);
        is_within_limits &= cost.mib <= MAX_MIB && (cfg!(debug_assertions) || cost.seconds <= MAX_SECONDS);
    }
    ensure!(is_within_limits, "a lock file takes more than {MAX_SECONDS} s or {MAX_MIB} MiB");
    Ok(())
}

/// The change upgrades every hundredth package, and swaps the hash of the last.
fn measure_lock_file(format: locks::Format) -> Result<(usize, Cost)> {
    let hash_length = match format {
        locks::Format::Go => 44,
        locks::Format::Cargo | locks::Format::Uv | locks::Format::Poetry => 64,
        locks::Format::Npm | locks::Format::Pnpm | locks::Format::Yarn => 88,
        locks::Format::Berry => 128,
    };
    let package = |number: usize| {
        locks::locked(&format!("package-number-{number:06}"), "1.0.0", &format!("{number:a>hash_length$}"))
    };
    let count = 1000 * LOCK_FILE_BYTES / format.write(&Vec::from_iter((0..1000).map(package))).len() + 1000;
    let mut packages = Vec::from_iter((0..count).map(package));
    let home = tempfile::tempdir()?;
    let repo = home.path().join("repo");
    fs::create_dir(&repo)?;
    fs::write(repo.join(format.file_name()), format.write(&packages))?;
    commit_all(&repo)?;
    packages[..count - 1].iter_mut().step_by(100).for_each(|package| package.version = "1.1.0".into());
    packages[count - 1].hash = "b".repeat(hash_length);
    fs::write(repo.join(format.file_name()), format.write(&packages))?;
    commit_all(&repo)?;
    let is_right = |plan: &Value| {
        plan["lockFiles"][0]["changes"] == (count - 1).div_ceil(100)
            && plan["findings"][0]["rule"] == "dependency-hash-changed"
    };
    Ok((count, best_of_runs(home.path(), &repo, is_right)?))
}

fn source_files() -> Result<()> {
    println!("{:>8} {:>6} {:>8} {:>9}", "lines", "files", "seconds", "peak MiB");
    let mut costs = Vec::new();
    for lines in SIZES {
        let files = lines / (2 * FUNCTIONS_PER_FILE);
        let cost = measure(files)?;
        println!("{lines:>8} {files:>6} {:>8.2} {:>9.1}", cost.seconds, cost.mib);
        costs.push((lines, cost));
    }

    for (&(_, smaller), &(lines, cost)) in costs.iter().zip(&costs[1..]) {
        let (time, memory) = (cost.seconds / smaller.seconds, cost.mib / smaller.mib);
        println!("{lines} lines take {time:.1} times the time and {memory:.1} times the memory of a tenth");
        ensure!(time.max(memory) <= MAX_GROWTH, "that is more than {MAX_GROWTH} times");
        if lines == BOUNDED_SIZE {
            ensure!(cost.mib <= MAX_MIB, "{lines} lines take more than {MAX_MIB} MiB");
            // The time of an unoptimised build says nothing.
            ensure!(
                cfg!(debug_assertions) || cost.seconds <= MAX_SECONDS,
                "{lines} lines take over {MAX_SECONDS} s"
            );
        }
    }
    Ok(())
}

fn measure(files: usize) -> Result<Cost> {
    let home = tempfile::tempdir()?;
    let repo = home.path().join("repo");
    commit(&repo, files, "10")?;
    commit(&repo, files, "20")?;
    let items = files * (FUNCTIONS_PER_FILE + 1);
    best_of_runs(home.path(), &repo, |plan| plan["items"].as_array().map(Vec::len) == Some(items))
}

/// The least time, since other work on the machine only ever adds to it, and the most memory.
fn best_of_runs(home: &Path, repo: &Path, is_right: impl Fn(&Value) -> bool) -> Result<Cost> {
    (0..RUNS).try_fold(Cost { seconds: f64::INFINITY, mib: 0.0 }, |so_far, _| {
        let cost = plan(home, repo, &is_right)?;
        Ok(Cost { seconds: so_far.seconds.min(cost.seconds), mib: so_far.mib.max(cost.mib) })
    })
}

fn commit(repo: &Path, files: usize, limit: &str) -> Result<()> {
    for (file, (extension, opening, function)) in (0..files).zip(LANGUAGES.iter().cycle()) {
        let folder = repo.join(format!("packages/package_{}", file / 10));
        let function = function.replace("LIMIT", limit);
        let functions =
            (0..FUNCTIONS_PER_FILE).map(|nth| function.replace("NAME", &format!("total_{file}_{nth}")));
        fs::create_dir_all(&folder)?;
        fs::write(
            folder.join(format!("file_{file}.{extension}")),
            opening.to_string() + &functions.collect::<String>(),
        )?;
    }
    commit_all(repo)
}

fn commit_all(repo: &Path) -> Result<()> {
    for args in ["init --quiet", "add --all", "commit --quiet --message=Change"] {
        let mut git = isolated("git", repo);
        git.args([
            "-c",
            "user.name=author",
            "-c",
            "user.email=author@example.com",
            "-c",
            "maintenance.auto=false",
            "-c",
            "init.defaultBranch=main",
        ]);
        ensure!(git.args(args.split(' ')).status().context("cannot run git")?.success(), "git {args} failed");
    }
    Ok(())
}

fn plan(home: &Path, repo: &Path, is_right: impl Fn(&Value) -> bool) -> Result<Cost> {
    let output = home.join("plan.json");
    let mut command = isolated(env!("CARGO_BIN_EXE_tribunal"), repo);
    command.args(["plan", "--format", "json", "--base", "HEAD~", "--head", "HEAD"]);
    command.env("HOME", home).stdout(fs::File::create(&output)?);

    let started = Instant::now();
    let mut child = command.spawn()?;
    let mut peak = None;
    let status = loop {
        peak = peak_mib(child.id()).or(peak);
        match child.try_wait()? {
            Some(status) => break status,
            None => thread::sleep(Duration::from_millis(2)),
        }
    };
    let seconds = started.elapsed().as_secs_f64();

    ensure!(status.success(), "tribunal plan ended with {status}");
    let plan: Value = serde_json::from_slice(&fs::read(output)?)?;
    ensure!(is_right(&plan), "the plan is not the expected one");
    Ok(Cost { seconds, mib: peak.context("cannot read the peak memory from /proc")? })
}

fn peak_mib(pid: u32) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}

/// A command that sees none of the settings or keys of whoever runs the benchmark.
fn isolated(program: &str, dir: &Path) -> Command {
    let mut command = Command::new(program);
    command.current_dir(dir).stdin(Stdio::null()).env_clear();
    command.env("PATH", env::var_os("PATH").unwrap_or_default()).env("GIT_CONFIG_NOSYSTEM", "1");
    command
}
