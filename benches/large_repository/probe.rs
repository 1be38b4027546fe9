//! Scripts one agent to read a file and then search six times, and notes the time and CPU use at each model call.

use std::sync::{Arc, Mutex};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::repository::RARE_NAME;
use crate::support::model::Model;
use crate::support::wait::lock;
use crate::support::{Answer, ToolCall};

/// No other agent runs at the same time.
pub const ROLE: &str = "pre-audit";
const SEARCHES: usize = 6;
/// Linux reports CPU time in hundredths of a second.
const TICKS_PER_SECOND: f64 = 100.0;

pub struct Probe {
    review: Arc<Mutex<Option<Review>>>,
    expected_matches: usize,
}

struct Review {
    pid: u32,
    started: Instant,
    calls: Vec<Call>,
}

struct Call {
    role: String,
    at: Instant,
    cpu_seconds: Option<f64>,
    tool_results: Vec<String>,
}

pub struct Measured {
    pub read_seconds: f64,
    pub start_to_read_seconds: f64,
    pub search_cpu_seconds: f64,
    pub end_seconds: f64,
}

pub struct CpuSeconds {
    pub own: f64,
    /// Of those that have ended.
    pub children: f64,
}

impl Probe {
    pub fn install(model: &Model, expected_matches: usize) -> Self {
        let probe = Self { review: Arc::default(), expected_matches };
        let review = probe.review.clone();
        model.script(move |request| {
            if let Some(review) = lock(&review).as_mut() {
                review.calls.push(Call {
                    role: request.role.clone(),
                    at: Instant::now(),
                    cpu_seconds: cpu_seconds(review.pid).ok().map(|cpu| cpu.own),
                    tool_results: request.tool_results.clone(),
                });
            }
            let search = ToolCall::new("search", json!({ "pattern": RARE_NAME }));
            match (request.role.as_str(), request.turn) {
                (ROLE, 0) => Some(ToolCall::read_file("README.md").into()),
                (ROLE, 1) => Some(Answer::Calls(vec![search; SEARCHES])),
                _ => None,
            }
        });
        probe
    }

    pub fn start(&self, pid: u32) {
        *lock(&self.review) = Some(Review { pid, started: Instant::now(), calls: Vec::new() });
    }

    /// To be called as soon as the review has ended.
    pub fn finish(&self) -> Result<Measured> {
        let Review { started, calls, .. } = lock(&self.review).take().context("no review was started")?;
        let end_seconds = calls.last().context("the model was not called")?.at.elapsed().as_secs_f64();
        let own: Vec<_> = calls.iter().filter(|call| call.role == ROLE).collect();
        let [first, after_read, after_searches] =
            own.first_chunk().context("the agent took too few turns")?;

        let (read, searches) = after_searches.tool_results.split_first().context("no tool was run")?;
        ensure!(read.contains("A small web shop."), "read_file failed: {read}");
        let is_complete = |result: &String| {
            let total = self.expected_matches;
            result.contains(&format!(": {total} in all.")) || result.contains(&format!(" of {total}. "))
        };
        ensure!(
            searches.len() == SEARCHES && searches.iter().all(is_complete),
            "the searches disagree with git grep: {searches:?}"
        );
        let (before, after) =
            after_read.cpu_seconds.zip(after_searches.cpu_seconds).context("no CPU time")?;
        Ok(Measured {
            read_seconds: (after_read.at - first.at).as_secs_f64(),
            start_to_read_seconds: (after_read.at - started).as_secs_f64(),
            search_cpu_seconds: after - before,
            end_seconds,
        })
    }
}

/// User plus system time.
pub fn cpu_seconds(pid: u32) -> Result<CpuSeconds> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    let (_, after_name) = stat.rsplit_once(") ").context("the process has no name")?;
    let ticks: Vec<f64> = after_name.split(' ').skip(11).take(4).map(str::parse).collect::<Result<_, _>>()?;
    let [user, system, children_user, children_system] = ticks.first_chunk().context("no CPU time")?;
    Ok(CpuSeconds {
        own: (user + system) / TICKS_PER_SECOND,
        children: (children_user + children_system) / TICKS_PER_SECOND,
    })
}
