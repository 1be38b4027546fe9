//! What must hold once the faults have ended.

use std::collections::BTreeSet;
use std::fs;
use std::time::{Duration, Instant};

use super::people::{People, is_open};
use crate::support::github::Deciding;
use crate::support::{Conclusion, Pull, ReviewState, Service, World};

/// How long the service may go without getting any further. Its longest pause after an outage is two minutes.
const STUCK_AFTER: Duration = Duration::from_secs(200);
/// Longer than from one catch-up to the next, which must find nothing to do.
const QUIET_MILLIS: i64 = 15_000;

/// Waits for as long as the service makes progress, and returns all that is wrong then.
pub async fn once_settled(world: &World, people: &People<'_>, processes: &[&Service]) -> Vec<String> {
    let (mut fewest, mut since) = (usize::MAX, Instant::now());
    loop {
        let active = world.database.count("tasks WHERE state IN ('queued', 'running')").await;
        let mut pending: Vec<_> = (0..active).map(|_| "a task has not ended".to_owned()).collect();
        pending.extend(people.pulls.iter().flat_map(|pull| unsettled(pull, people)));
        pending.extend(leftovers(processes));
        let lately = chrono::Utc::now().timestamp_millis() - QUIET_MILLIS;
        let is_restless = world.database.count(&format!("tasks WHERE created_at > {lately}")).await > 0;
        pending.extend(is_restless.then(|| "tasks are still being queued".to_owned()));
        if pending.len() < fewest {
            (fewest, since) = (pending.len(), Instant::now());
        }
        let lasting: Vec<_> =
            people.pulls.iter().flat_map(doubled).chain(falsely_passed(world, people)).collect();
        if pending.is_empty() || !lasting.is_empty() || since.elapsed() > STUCK_AFTER {
            return if lasting.is_empty() { pending } else { lasting };
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
}

fn name(pull: &Pull) -> String {
    format!("{}#{}", pull.read(|repo| repo.full_name()), pull.number)
}

/// An open head has the right result whichever run decides, no run or review is left pending, and a block is posted.
fn unsettled(pull: &Pull, people: &People) -> Vec<String> {
    let (head, mut faults) = (pull.head(), Vec::new());
    let is_flawed = people.is_flawed[&head];
    let right = if is_flawed { Conclusion::Failure } else { Conclusion::Success };
    let runs = pull.checks_on(&head);
    let pending = pull.reviews().into_iter().filter(|review| review.state == ReviewState::Pending);
    faults.extend(pending.map(|review| format!("has a pending review of {}", review.commit)));
    if is_open(pull) {
        for rule in Deciding::ALL {
            let shown = rule.pick(&runs).and_then(|run| run.conclusion);
            faults.extend(
                (shown != Some(right))
                    .then(|| format!("shows {shown:?} at {head} by {rule:?}, not {right:?}")),
            );
        }
        faults.extend(
            (is_flawed && pull.inline_comments().is_empty())
                .then(|| "has no thread for its finding".to_owned()),
        );
        let blocks = pull.reviews().iter().any(|review| review.state == ReviewState::ChangesRequested);
        faults.extend((blocks != is_flawed).then(|| format!("has changes requested: {blocks}, at {head}")));
    }
    if pull.read(|repo| repo.pulls[0].number == pull.number) {
        let open = pull.read(|repo| {
            repo.check_runs.iter().filter(|run| run.conclusion.is_none()).cloned().collect::<Vec<_>>()
        });
        faults.extend(open.iter().map(|run| {
            format!("is in a repository whose run {} at {} has not ended", run.external_id, run.head)
        }));
    }
    faults.into_iter().map(|fault| format!("{} {fault}", name(pull))).collect()
}

/// No report is posted twice, no review has two check runs, no head gets one verdict twice, and no finding gets a second thread.
fn doubled(pull: &Pull) -> Vec<String> {
    let reviews: Vec<_> =
        pull.reviews().into_iter().filter(|review| review.state != ReviewState::Pending).collect();
    let markers =
        reviews.iter().map(|review| review.body.trim_end().lines().last().unwrap_or_default().to_owned());
    let verdicts = reviews.iter().filter(|review| review.state != ReviewState::Commented);
    let verdicts = verdicts.map(|review| format!("a verdict on {}", review.commit));
    let threads = pull.inline_comments().into_iter().filter(|it| it.in_reply_to.is_none());
    let threads = threads.map(|thread| thread.body.trim_end().lines().last().unwrap_or_default().to_owned());
    let runs = pull.checks_on(&pull.head()).into_iter().map(|run| format!("the run {}", run.external_id));
    let mut seen = BTreeSet::new();
    let repeats = markers.chain(verdicts).chain(threads).chain(runs).filter(|it| !seen.insert(it.clone()));
    repeats.map(|repeat| format!("{} has twice: {repeat}", name(pull))).collect()
}

/// Not even for a moment, so this reads the requests and not only how the runs ended.
fn falsely_passed(world: &World, people: &People) -> Vec<String> {
    let requests =
        ["checks/create", "checks/update"].map(|operation| world.github.requests_to(operation)).concat();
    let state = world.github.state();
    let runs: Vec<_> = state.repositories.iter().flat_map(|repo| &repo.check_runs).collect();
    let passes = requests
        .iter()
        .filter(|it| ["success", "neutral", "skipped"].iter().any(|word| it.body["conclusion"] == *word));
    let heads = passes.map(|request| {
        let id = request.path.rsplit('/').next().unwrap().parse::<u64>().ok();
        runs.iter()
            .find(|run| Some(run.id) == id)
            .map_or_else(|| request.body["head_sha"].as_str().unwrap(), |run| &run.head)
    });
    heads
        .filter(|head| people.is_flawed[*head])
        .map(|head| format!("{head} was passed, and is flawed"))
        .collect()
}

/// Worktrees, and any process that a service started, whether or not that service still lives.
fn leftovers(processes: &[&Service]) -> Vec<String> {
    let mut left = Vec::new();
    for process in processes {
        process.assert_alive();
        let data = process.data_dir();
        left.extend(
            fs::read_dir(data.join("worktrees")).into_iter().flatten().map(|it| format!("{it:?} is left")),
        );
        for folder in fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path()) {
            // A child starts in the service's folder, or in one below it.
            let is_there =
                fs::read_link(folder.join("cwd")).is_ok_and(|cwd| cwd.starts_with(process.program.home()));
            let is_service = folder.ends_with(process.pid().to_string());
            left.extend(
                (is_there && !is_service).then(|| format!("the process {} is left", folder.display())),
            );
        }
    }
    left
}
