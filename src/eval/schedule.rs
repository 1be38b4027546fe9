//! Reviews several cases at once, as far as the budget allows.

use std::collections::VecDeque;
use std::sync::Arc;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Mutex;

use super::case_result::{CaseResult, Status};
use super::input::Input;
use super::run_case::{self, CaseRepository, Column};
use crate::agent::Interrupted;
use crate::config::{Policy, RepoSettings};
use crate::domain::case::Case;
use crate::domain::text::digest;
use crate::domain::{Checkpoints, Progress, Spend};

/// The next case may well cost more than any so far.
const COST_MARGIN: u64 = 2;

/// For each variant and each of its runs, the results of all cases in their order.
pub async fn run_all(input: &Input<'_>) -> Result<Vec<Vec<CaseResult>>, Interrupted> {
    let runs_of = |variant| (0..input.runs).map(move |run| Column { variant, run });
    let columns: Vec<_> = (0..input.variants.len()).flat_map(runs_of).collect();
    // A case counts in all columns or in none, so that their scores are of the same cases.
    let mut table: Vec<Vec<_>> =
        columns.iter().map(|_| input.cases.iter().map(CaseResult::not_run).collect()).collect();

    let fetching = Mutex::new(());
    let finished = input.resume_file.scope("finished");
    let mut waiting = finished_first(input.cases, &*finished).await?;
    let mut running = FuturesUnordered::new();
    let mut highest_cost = None;
    loop {
        let case_cost = highest_cost.map_or_else(|| worst_case(input), |cost: Spend| cost * COST_MARGIN);
        while has_room(input, running.len(), case_cost)
            && let Some(index) = waiting.pop_front()
        {
            let (columns, fetching) = (&columns, &fetching);
            running.push(async move { (index, run_columns(input, index, columns, fetching).await) });
        }
        let Some((index, results)) = running.next().await else { return Ok(table) };
        let Some(results) = results? else {
            waiting.clear();
            continue;
        };
        let is_finished = results.iter().all(|result| result.status == Status::Reviewed);
        if is_finished {
            finished.save(&key_of(&input.cases[index]), String::new()).await?;
        }
        if is_finished && results.iter().all(|result| result.usage.calls > 0) {
            highest_cost = Some(highest_cost.unwrap_or_default().max(cost_of(&results)));
        }
        table.iter_mut().zip(results).for_each(|(column, result)| column[index] = result);
    }
}

/// The cases' indices. Those that an earlier run finished come first, so that they are scored even if the budget is spent.
async fn finished_first(cases: &[Case], finished: &dyn Checkpoints) -> Result<VecDeque<usize>, Interrupted> {
    let mut first = VecDeque::new();
    let mut rest = Vec::new();
    for (index, case) in cases.iter().enumerate() {
        match finished.load(&key_of(case)).await? {
            Some(_) => first.push_back(index),
            None => rest.push(index),
        }
    }
    first.extend(rest);
    Ok(first)
}

fn key_of(case: &Case) -> String {
    digest([&case.name, &case.base, &case.head])
}

/// Another case starts only if the budget is likely to finish it and those that are running. Otherwise it could run
/// out with several cases half reviewed, and none scored.
fn has_room(input: &Input<'_>, running: usize, case_cost: Spend) -> bool {
    running == 0 || running < input.jobs && input.resume_file.can_afford(case_cost * (running as u64 + 1))
}

/// What one case may cost, before any has shown what it does.
fn worst_case(input: &Input<'_>) -> Spend {
    let ceilings = input
        .variants
        .iter()
        .map(|it| Policy::resolve(it.settings, &RepoSettings::default()).ceilings.review);
    ceilings.fold(Spend::default(), |sum, ceiling| sum + ceiling) * input.runs as u64
}

fn cost_of(results: &[CaseResult]) -> Spend {
    let usages = results.iter().flat_map(|result| [result.usage, result.judge_usage]);
    usages.fold(Spend::default(), |sum, usage| {
        sum + Spend::new(usage.tokens.total(), usage.cost_usd.unwrap_or(0.0))
    })
}

/// `None` if the evaluation's budget ran out.
async fn run_columns(
    input: &Input<'_>,
    index: usize,
    columns: &[Column],
    fetching: &Mutex<()>,
) -> Result<Option<Vec<CaseResult>>, Interrupted> {
    let case = &input.cases[index];
    let number = format!("[{}/{}]", index + 1, input.cases.len());
    let heading = format!("{number} {}", case.name);
    (input.log)(&heading);
    let shared_progress = input.progress.clone();
    let progress: Progress = Arc::new(move |event| shared_progress(event.with_label_prefix(&number)));

    let roots = input.variants.first().map(|variant| variant.settings.roots.clone()).unwrap_or_default();
    // Two cases may share a repository, into which only one can fetch at a time.
    let guard = fetching.lock().await;
    let case_repository = CaseRepository::of(case, input.cache, &roots).await;
    drop(guard);

    let mut results = Vec::new();
    for &column in columns {
        let result = match &case_repository {
            Ok(case_repository) => run_case::run(input, &progress, column, case, case_repository).await?,
            Err(error) => CaseResult::failed(case, error.to_string()),
        };
        let mut line = heading.clone();
        if input.variants.len() > 1 {
            line += &format!(", {}", input.variants[column.variant].name);
        }
        if input.runs > 1 {
            line += &format!(", run {}", column.run + 1);
        }
        let earlier = if result.is_cached { " (reviewed before)" } else { "" };
        (input.log)(&format!("{line}: {}{earlier}", result.summary()));
        if result.status == Status::NotRun {
            return Ok(None);
        }
        results.push(result);
    }
    Ok(Some(results))
}
