//! Times `tribunal plan` on changes of three sizes, and fails if it is slow, large or worse than linear.
//!
//! Run with `cargo bench --bench plan`. Peak memory is read from `/proc`, so it needs Linux.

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

/// The least time of several runs, since other work on the machine only ever adds to it, and the most memory.
fn measure(files: usize) -> Result<Cost> {
    let home = tempfile::tempdir()?;
    let repo = home.path().join("repo");
    commit(&repo, files, "10")?;
    commit(&repo, files, "20")?;
    (0..RUNS).try_fold(Cost { seconds: f64::INFINITY, mib: 0.0 }, |so_far, _| {
        let cost = plan(home.path(), &repo, files)?;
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

fn plan(home: &Path, repo: &Path, files: usize) -> Result<Cost> {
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
    let items = plan["items"].as_array().map_or(0, Vec::len);
    ensure!(items == files * (FUNCTIONS_PER_FILE + 1), "the plan of {files} files has {items} items");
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
