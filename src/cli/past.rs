//! Gathers the reviews that `evolve` learns from: saved reports and evaluations, and tasks in the service's database.

use std::path::{Path, PathBuf};

use anyhow::{Context, bail, ensure};

use super::args::EvolveArgs;
use super::{database, target};
use crate::config::Settings;
use crate::domain::case::Miss;
use crate::domain::memory::Memory;
use crate::domain::task_view::{TaskType, TaskView, Visibility};
use crate::domain::{Report, Repository, SCHEMA_VERSION, TaskId};
use crate::eval::SavedEvaluation;
use crate::evolve::PastReview;
use crate::service::ledgers;
use crate::store::{Filter, Store};

const MAX_FILES: usize = 1000;

#[derive(Default)]
pub struct Gathered {
    pub runs: Vec<PastReview>,
    pub misses: Vec<Miss>,
    pub memories: Vec<Memory>,
    /// The database and the repository, if any review came from there.
    pub origin: Option<(Store, Repository)>,
}

pub fn are_stored(args: &EvolveArgs) -> bool {
    args.recent.is_some() || args.sources.iter().any(|source| task_id(source).is_some())
}

fn task_id(source: &Path) -> Option<TaskId> {
    source.to_str()?.parse().ok().filter(|_| !source.exists()).map(TaskId)
}

pub async fn gather(args: &EvolveArgs, settings: &Settings) -> anyhow::Result<Gathered> {
    let mut gathered = if are_stored(args) { stored(args, settings).await? } else { Gathered::default() };
    let files = args.sources.iter().filter(|source| task_id(source).is_none()).map(|source| files(source));
    let files = files.collect::<anyhow::Result<Vec<_>>>()?.concat();
    ensure!(files.len() <= MAX_FILES, "that is more than {MAX_FILES} reports; name fewer");
    for file in files {
        let text = target::read_text(&file, target::MAX_REPORT_BYTES)?;
        match serde_json::from_str::<SavedEvaluation>(&text) {
            Ok(evaluation) => gathered.misses.extend(evaluation.misses()),
            Err(_) => gathered.runs.push(saved(&file, &text)?),
        }
    }
    gathered.runs.retain(|run| run.report.review.strategy.is_some() || run.overridden.is_some());
    ensure!(
        !gathered.runs.is_empty() || !gathered.misses.is_empty(),
        "there is no review to learn from: none that was named got as far as its agents, and no evaluation has a miss"
    );
    Ok(gathered)
}

fn files(source: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let Ok(entries) = std::fs::read_dir(source) else { return Ok(vec![source.to_owned()]) };
    let mut files: Vec<_> = entries.map(|entry| Ok(entry?.path())).collect::<std::io::Result<_>>()?;
    files.retain(|file| file.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")));
    files.sort();
    ensure!(!files.is_empty(), "{} has no .json file", source.display());
    Ok(files)
}

fn saved(file: &Path, text: &str) -> anyhow::Result<PastReview> {
    let name = file.display().to_string();
    let report: Report = serde_json::from_str(text).with_context(|| {
        format!("{name} is not what `tribunal review --format json` prints, nor `tribunal eval`")
    })?;
    ensure!(report.schema_version <= SCHEMA_VERSION, "{name} was written by a newer Tribunal");
    let overridden = report.review.overridden.clone();
    Ok(PastReview { name, pull: None, overridden, report, ledger: Vec::new() })
}

async fn stored(args: &EvolveArgs, settings: &Settings) -> anyhow::Result<Gathered> {
    database::require(settings).await?;
    let store = Store::open_existing(&settings.data_dir, settings.database_url.as_ref()).await?;
    let mut tasks: Vec<TaskView> = Vec::new();
    for id in args.sources.iter().filter_map(|source| task_id(source)) {
        let run =
            store.task(id).await?.with_context(|| format!("there is no task {id}, and no such file"))?;
        ensure!(
            run.task_type == TaskType::Review && run.outcome.is_some(),
            "task {id} is not a finished review"
        );
        tasks.push(run);
    }
    if let Some(name) = &args.recent {
        let mut all = store.read().repositories(&Visibility::All).await?.into_iter();
        let repository = all.find(|it| it.name.to_string().eq_ignore_ascii_case(name.trim()));
        let repository = repository
            .with_context(|| format!("the App is not installed on {name:?}; give it as OWNER/NAME"))?;
        let filter = Filter {
            repository: Some(repository.id),
            task_type: Some(TaskType::Review),
            ..Filter::default()
        };
        tasks.extend(store.tasks(&Visibility::All, &filter, args.limit).await?);
    }
    tasks.sort_by_key(|run| std::cmp::Reverse(run.id.0));
    if let Some([a, b]) = tasks.windows(2).find(|pair| pair[0].repo_id != pair[1].repo_id) {
        bail!(
            "the tasks are of {} and {}; settings are proposed for one repository at a time",
            a.repo,
            b.repo
        );
    }

    let mut runs = Vec::new();
    for task in &tasks {
        let Some(document) = store.read().document(task.id).await? else { continue };
        let ledger = ledgers::load(&mut store.read(), &task.subject()).await?;
        let overridden = store.read().override_of(&task.subject()).await?;
        let (name, pull) =
            (format!("pull request {}, task {}", task.item_number, task.id), Some(task.item_number));
        runs.push(PastReview { name, pull, report: document.report, ledger: ledger.entries, overridden });
    }
    let memories = match tasks.first() {
        Some(task) => store.read().memories(task.repo_id).await?,
        None => Vec::new(),
    };
    Ok(Gathered {
        runs,
        misses: Vec::new(),
        memories,
        origin: tasks.pop().map(|task| (store, task.repository)),
    })
}
