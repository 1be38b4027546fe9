//! The writes that take a commit's check runs to the desired state.
//!
//! GitHub cannot reopen a finished run, and does not document which of several runs with one name decides. So older
//! runs are ended first and the newest is written last, which makes it also the last completed and the last updated.

use super::check_run::{CheckRun, CheckRunId, Output, Status};
use super::desired::DesiredCheck;
use crate::domain::verdict::Conclusion;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CheckWrite {
    /// Turns a pass into `action_required`. It comes first, because creating a run may wait for the hourly write limit.
    Withdraw(CheckRunId, Output),
    Update(CheckRunId, Status, Output),
    Create(Status, Output),
}

pub fn plan(desired: &DesiredCheck, runs: &[CheckRun]) -> Vec<CheckWrite> {
    let mut runs: Vec<&CheckRun> = runs.iter().collect();
    runs.sort_by_key(|run| run.id);
    let (status, output) = match desired {
        DesiredCheck::Absent { reason } => return cancel_unfinished(&runs, reason),
        DesiredCheck::Pending(stage, output) => (Status::Pending(*stage), output),
        DesiredCheck::Done(conclusion, output) => (Status::Done(*conclusion), output),
    };
    let Some((newest, older)) = runs.split_last() else {
        return vec![CheckWrite::Create(status, output.clone())];
    };

    let mut writes = cancel_unfinished(older, "A newer check run replaced this one.");
    let last_finished = runs.iter().rfind(|run| run.status.is_done());
    // Cancelling an older run makes it the last completed one, so even a valid pass then needs a new run. Withdrawing the
    // pass first records that need on GitHub, in case the process dies before the new run is created.
    if let Some(pass) = last_finished.filter(|run| run.status.passes())
        && (!status.passes() || !writes.is_empty())
    {
        let summary = "This commit passed, but that result is out of date. A new check run follows as soon as the \
                       limit on writes to GitHub allows.";
        writes.insert(0, CheckWrite::Withdraw(pass.id, Output::new("Replaced by a newer check", summary)));
    }

    let status = match (newest.status, status) {
        // A run never goes back from running to queued.
        (Status::Pending(shown), Status::Pending(wanted)) => Status::Pending(shown.max(wanted)),
        _ => status,
    };
    let status_matches = newest.status == status && writes.is_empty();
    if status_matches && output_matches(newest, output) {
        return Vec::new();
    }
    if status_matches || !newest.status.is_done() {
        writes.push(CheckWrite::Update(newest.id, status, output.clone()));
    } else {
        writes.push(CheckWrite::Create(status, output.clone()));
    }
    writes
}

fn cancel_unfinished(runs: &[&CheckRun], reason: &str) -> Vec<CheckWrite> {
    let cancelled = Status::Done(Conclusion::Cancelled);
    let unfinished = runs.iter().filter(|run| !run.status.is_done());
    unfinished.map(|run| CheckWrite::Update(run.id, cancelled, Output::new("Cancelled", reason))).collect()
}

/// GitHub defaults `details_url` to the App's home page, so it is compared only if we set one.
fn output_matches(run: &CheckRun, output: &Output) -> bool {
    run.output.title == output.title
        && run.output.summary.trim() == output.summary.trim()
        && (output.details_url.is_none() || run.output.details_url == output.details_url)
}
