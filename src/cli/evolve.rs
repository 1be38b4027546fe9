//! `tribunal evolve`: writes proposals to a file, or makes the change of one of them.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};

use super::args::{EvalOptions, EvolveArgs};
use super::eval_run::EvalRun;
use super::progress::Display;
use super::{Exit, local, past, print, say, target};
use crate::agent::{AgentStore, MemoryStore};
use crate::change::encoding;
use crate::config::{self, RepoSettings, SETTINGS_PATH, Settings};
use crate::domain::Repository;
use crate::domain::proposal::Figures;
use crate::domain::text::count;
use crate::eval::Variant;
use crate::evolve::{self, Edit, EvolveReport, ProposedEdit, SettingsFile, markdown};
use crate::git::Local;
use crate::llm::Models;
use crate::{app, render};

const MAX_PROPOSALS_BYTES: usize = 8 * 1024 * 1024;

pub async fn run(args: EvolveArgs, settings: &Settings) -> anyhow::Result<Exit> {
    if let Some(number) = args.apply {
        return apply(&args, number, settings);
    }
    let EvalOptions { judge, max_usd, max_tokens, clones, jobs, fresh } = &args.eval_options;
    let is_for_cases = judge.is_some()
        || max_usd.is_some()
        || max_tokens.is_some()
        || clones.is_some()
        || jobs.is_some()
        || *fresh;
    ensure!(
        args.cases.is_some() || !is_for_cases,
        "--judge, --max-usd, --max-tokens, --clones, --jobs and --fresh need --cases; proposing alone is bounded by budget.max_usd"
    );
    let models = local::models(settings)?;
    let past::Gathered { runs, misses, memories, origin } = past::gather(&args, settings).await?;
    let before =
        current_settings_file(&args, settings, origin.as_ref().map(|(_, repository)| repository)).await?;
    let file = SettingsFile::read(before.as_deref(), settings)
        .map_err(|problem| anyhow!("{SETTINGS_PATH}: {problem}"))?;
    check_output(&args.output)?;
    let eval_run = args.cases.as_ref().map(|file| {
        let cases = args.eval_options.read(file, settings)?;
        args.eval_options.prepare_run("evolve", file, cases, settings, &[&models])
    });
    let eval_run = eval_run.transpose()?;

    // With cases, the model's answer is checkpointed too, so that a resumed run measures the same proposals.
    let store: Arc<dyn AgentStore> = match &eval_run {
        Some(eval_run) => eval_run.resume_file.scope("evolve"),
        None => Arc::new(MemoryStore::default()),
    };
    let display = Display::default();
    let input = evolve::Input {
        runs: &runs,
        misses: &misses,
        memories: &memories,
        file: &file,
        models: &models,
        store,
        progress: display.progress(),
    };
    let Some(Ok(mut report)) = display.until_interrupted(evolve::run(input)).await? else {
        say("The model gave no answer, so no proposals were written.");
        return Ok(Exit::Incomplete);
    };

    if !misses.is_empty() && eval_run.is_some() {
        let caution = "The proposals were written with missed bugs in view. If those are among the cases, the gain is overstated; measure on other cases.";
        report.notices.push(caution.to_owned());
    }
    let is_complete = match &eval_run {
        Some(eval_run) if !report.proposals.is_empty() => {
            measure(&mut report, eval_run, before.unwrap_or_default(), settings, &models).await?
        }
        _ => true,
    };
    let text = report.markdown();
    print(&args.format.choose(&text, &report)?)?;
    write_atomically(&args.output, &text)?;
    say(&format!("Wrote {} to {}.", count(report.proposals.len(), "proposal"), args.output.display()));
    if let Some((store, repository)) = origin {
        let proposals: Vec<_> = report.proposals.iter().map(|proposed| &proposed.proposal).collect();
        store.save_proposals(repository.id, &proposals).await?;
        store.close().await;
    }
    if is_complete && let Some(eval_run) = eval_run {
        eval_run.finish()?;
    }
    Ok(if is_complete { Exit::Passed } else { Exit::Incomplete })
}

/// Scores the cases before and after each proposal. Returns whether every case was reviewed.
async fn measure(
    report: &mut EvolveReport,
    eval_run: &EvalRun,
    before: Vec<u8>,
    settings: &Settings,
    models: &Models,
) -> anyhow::Result<bool> {
    let variant = |name, file| Variant {
        name,
        settings,
        models: models.clone(),
        file: Some(file),
        overrides: RepoSettings::default(),
    };
    // A new case changes no review, so it needs no run of its own.
    let affects_reviews = |proposed: &ProposedEdit| !matches!(proposed.edit, Edit::AddCase { .. });
    let mut variants = vec![variant("as it is".to_owned(), before)];
    for proposed in report.proposals.iter().filter(|it| affects_reviews(it)) {
        variants
            .push(variant(format!("proposal {}", proposed.proposal.number), proposed.after.clone().into()));
    }
    let Some(evaluation) = eval_run.run(&variants, 1).await? else {
        report.notices.push("There are no figures, as the evaluation was interrupted.".to_owned());
        return Ok(false);
    };
    let mut compared = evaluation.compared.iter();
    for proposed in &mut report.proposals {
        let own = if affects_reviews(proposed) { compared.next() } else { None };
        let after = own.unwrap_or(&evaluation.first);
        proposed.proposal.figures =
            Some(Figures { before: evaluation.first.summary(), after: after.summary() });
    }
    let caution = "Each figure is from one run, and a small difference may be chance; `tribunal eval --compare` gives intervals.";
    report.notices.push(format!("{} {caution}", evaluation.method()));
    Ok(evaluation.is_complete())
}

fn apply(args: &EvolveArgs, number: usize, settings: &Settings) -> anyhow::Result<Exit> {
    ensure!(
        args.output.exists(),
        "there is no {}; run `tribunal evolve` on some reviews first, or name the file with --output",
        args.output.display()
    );
    let edit = markdown::read_edit(&target::read_text(&args.output, MAX_PROPOSALS_BYTES)?, number);
    let edit = edit.map_err(|problem| anyhow!("{}: {problem}", args.output.display()))?;
    let path = settings_path(args)?;
    let file = SettingsFile::read(read_if_exists(&path)?.as_deref(), settings)
        .map_err(|problem| anyhow!("{}: {problem}", path.display()))?;
    let after =
        file.edited(&edit).map_err(|reason| anyhow!("proposal {number} cannot be applied: {reason}"))?;
    std::fs::create_dir_all(folder_of(&path))?;
    write_atomically(&path, &after)?;
    print(&render::printable(&file.diff(&after)))?;
    say(&format!("Changed {}. It takes effect once it is on the default branch.", path.display()));
    Ok(Exit::Passed)
}

/// Reads the settings from GitHub for the service's reviews, unless `--repo` is given, and otherwise from the checkout.
async fn current_settings_file(
    args: &EvolveArgs,
    settings: &Settings,
    repository: Option<&Repository>,
) -> anyhow::Result<Option<Vec<u8>>> {
    if args.repo.is_none()
        && let Some(repository) = repository
        && let Ok(Some(github)) = app::github_app(settings, None)
    {
        let file = github.repository(repository).read_default_branch_file(SETTINGS_PATH).await;
        return file.with_context(|| {
            format!("cannot read {SETTINGS_PATH} from GitHub; --repo takes it from a checkout")
        });
    }
    read_if_exists(&settings_path(args)?)
}

fn settings_path(args: &EvolveArgs) -> anyhow::Result<PathBuf> {
    let repo = args.repo.clone().unwrap_or_else(|| ".".into());
    let root = Local { repo: repo.clone(), base: None, head: None }.root().ok().flatten();
    let Some(root) = root else {
        bail!("{} is not in a checkout; name the repository's with --repo", repo.display());
    };
    let root = root.canonicalize()?;
    let path = root.join(SETTINGS_PATH);
    // A link in a checkout may lead anywhere on this machine.
    let real = path.ancestors().find_map(|it| it.canonicalize().ok());
    ensure!(real.is_some_and(|real| real.starts_with(&root)), "{} leads out of the checkout", path.display());
    Ok(path.canonicalize().unwrap_or(path))
}

fn read_if_exists(path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    match config::read_bounded(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read.with_context(|| format!("cannot read {}", path.display()))?)),
    }
}

/// Fails before anything is spent, if the proposals could not be written or would replace something else.
fn check_output(path: &Path) -> anyhow::Result<()> {
    ensure!(folder_of(path).is_dir(), "there is no folder {} for --output", folder_of(path).display());
    let old = read_if_exists(path)?.unwrap_or_default();
    if !old.is_empty()
        && !encoding::decode(&old).trim_start_matches('\u{feff}').starts_with(markdown::HEADING)
    {
        bail!("{} holds something other than proposals; name another file with --output", path.display());
    }
    Ok(())
}

/// Leaves either the old file or the whole new one.
fn write_atomically(path: &Path, text: &str) -> anyhow::Result<()> {
    let write = || {
        let usual = std::os::unix::fs::PermissionsExt::from_mode(0o666);
        let mut file = tempfile::Builder::new().permissions(usual).tempfile_in(folder_of(path))?;
        if let Ok(old) = path.metadata() {
            file.as_file().set_permissions(old.permissions())?;
        }
        file.write_all(text.as_bytes())?;
        file.persist(path).map(drop).map_err(|error| error.error)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
