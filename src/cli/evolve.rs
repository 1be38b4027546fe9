//! `tribunal evolve`: writes proposals to a file, or makes the change of one of them.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail, ensure};

use super::args::{EvolveArgs, Trials};
use super::progress::Display;
use super::trials::Sitting;
use super::{Exit, local, past, print, say, target};
use crate::agent::{AgentStore, MemoryStore};
use crate::change::encoding;
use crate::config::{self, RepoSettings, SETTINGS_PATH, Settings};
use crate::domain::Repository;
use crate::domain::proposal::Figures;
use crate::domain::text::count;
use crate::eval::Variant;
use crate::evolve::{self, Edit, Evolution, File, Offer, page};
use crate::git::Local;
use crate::llm::Models;
use crate::{app, render};

const MAX_PAGE_BYTES: usize = 8 * 1024 * 1024;

pub async fn run(args: EvolveArgs, settings: &Settings) -> anyhow::Result<Exit> {
    if let Some(number) = args.apply {
        return apply(&args, number, settings);
    }
    let Trials { judge, max_usd, max_tokens, clones, fresh } = &args.trials;
    let is_for_cases =
        judge.is_some() || max_usd.is_some() || max_tokens.is_some() || clones.is_some() || *fresh;
    ensure!(
        args.cases.is_some() || !is_for_cases,
        "--judge, --max-usd, --max-tokens, --clones and --fresh need --cases; proposing alone is bounded by budget.max_usd"
    );
    let models = local::models(settings)?;
    let past::Gathered { runs, origin } = past::gather(&args, settings).await?;
    let before = present_file(&args, settings, origin.as_ref().map(|(_, repository)| repository)).await?;
    let file =
        File::read(before.as_deref(), settings).map_err(|problem| anyhow!("{SETTINGS_PATH}: {problem}"))?;
    check_output(&args.output)?;
    let sitting = args.cases.as_ref().map(|cases| {
        args.trials.sit(("evolve", cases), args.trials.read(cases, settings)?, settings, &[&models])
    });
    let sitting = sitting.transpose()?;

    // With cases, the answer is kept too, so that a resumed run measures the same proposals.
    let store: Arc<dyn AgentStore> = match &sitting {
        Some(sitting) => sitting.logbook.chapter("evolve"),
        None => Arc::new(MemoryStore::default()),
    };
    let display = Display::new();
    let job = evolve::Job { runs: &runs, file: &file, models: &models, store, progress: display.progress() };
    let evolution = app::on_signal()?.run_until_cancelled(evolve::run(job)).await;
    display.clear();
    let Some(Ok(mut evolution)) = evolution else {
        say("The model gave no answer, so no proposals were written.");
        return Ok(Exit::Incomplete);
    };

    let is_whole = match sitting.as_ref().filter(|_| !evolution.proposals.is_empty()) {
        Some(sitting) => {
            measure(&mut evolution, sitting, before.unwrap_or_default(), settings, &models).await?
        }
        None => true,
    };
    let markdown = evolution.markdown();
    print(&args.format.choose(&markdown, &evolution)?)?;
    replace(&args.output, &markdown)?;
    say(&format!("Wrote {} to {}.", count(evolution.proposals.len(), "proposal"), args.output.display()));
    if let Some((store, repository)) = origin {
        let proposals: Vec<_> = evolution.proposals.iter().map(|offer| &offer.proposal).collect();
        store.save_proposals(repository.id, &proposals).await?;
        store.close().await;
    }
    sitting.filter(|_| is_whole).map(Sitting::close).transpose()?;
    Ok(if is_whole { Exit::Passed } else { Exit::Incomplete })
}

/// Gives each proposal its figures. Returns whether every case was reviewed.
async fn measure(
    evolution: &mut Evolution,
    sitting: &Sitting,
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
    let bears = |offer: &Offer| !matches!(offer.edit, Edit::AddCase { .. });
    let proposed = evolution
        .proposals
        .iter()
        .filter(|it| bears(it))
        .map(|it| variant(format!("proposal {}", it.proposal.number), it.after.clone().into()));
    let variants: Vec<_> = [variant("as it is".to_owned(), before)].into_iter().chain(proposed).collect();
    let Some(evaluation) = sitting.run(&variants).await? else {
        evolution.notices.push("There are no figures, as the evaluation was interrupted.".to_owned());
        return Ok(false);
    };
    let mut compared = evaluation.compared.iter();
    for offer in &mut evolution.proposals {
        let after = bears(offer).then(|| compared.next()).flatten().unwrap_or(&evaluation.first);
        offer.proposal.figures = Some(Figures { before: evaluation.first.summary(), after: after.summary() });
    }
    let caution = "Each figure is from one run, and a small difference may be chance; `tribunal eval --compare` gives intervals.";
    evolution.notices.push(format!("{} {caution}", evaluation.method()));
    Ok(evaluation.is_whole())
}

fn apply(args: &EvolveArgs, number: usize, settings: &Settings) -> anyhow::Result<Exit> {
    ensure!(
        args.output.exists(),
        "there is no {}; run `tribunal evolve` on some reviews first, or name the file with --output",
        args.output.display()
    );
    let edit = page::edit_in(&target::read_text(&args.output, MAX_PAGE_BYTES)?, number);
    let edit = edit.map_err(|fault| anyhow!("{}: {fault}", args.output.display()))?;
    let path = settings_path(args)?;
    let file = File::read(read_if_there(&path)?.as_deref(), settings)
        .map_err(|problem| anyhow!("{}: {problem}", path.display()))?;
    let after =
        file.edited(&edit).map_err(|reason| anyhow!("proposal {number} cannot be applied: {reason}"))?;
    path.parent().map(std::fs::create_dir_all).transpose()?;
    replace(&path, &after)?;
    print(&render::printable(&file.diff(&after)))?;
    say(&format!("Changed {}. It takes effect once it is on the default branch.", path.display()));
    Ok(Exit::Passed)
}

/// For the service's reviews the default branch's file, unless a checkout is named. Otherwise the checkout's.
async fn present_file(
    args: &EvolveArgs,
    settings: &Settings,
    of: Option<&Repository>,
) -> anyhow::Result<Option<Vec<u8>>> {
    match of.filter(|_| args.repo.is_none()).zip(app::github_app(settings, None).ok().flatten()) {
        Some((repository, github)) => {
            let file = github.repository(repository).default_file(SETTINGS_PATH).await;
            file.with_context(|| {
                format!("cannot read {SETTINGS_PATH} from GitHub; --repo takes it from a checkout")
            })
        }
        None => read_if_there(&settings_path(args)?),
    }
}

fn settings_path(args: &EvolveArgs) -> anyhow::Result<PathBuf> {
    let repo = args.repo.clone().unwrap_or_else(|| ".".into());
    let root = Local { repo: repo.clone(), base: None, head: None }.root().ok().flatten();
    let root = root
        .with_context(|| {
            format!("{} is not in a checkout; name the repository's with --repo", repo.display())
        })?
        .canonicalize()?;
    let path = root.join(SETTINGS_PATH);
    // A link in a checkout may lead anywhere on this machine.
    let real = path.ancestors().find_map(|it| it.canonicalize().ok());
    ensure!(real.is_some_and(|real| real.starts_with(&root)), "{} leads out of the checkout", path.display());
    Ok(path.canonicalize().unwrap_or(path))
}

fn read_if_there(path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    match config::read_bounded(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(Some(read.with_context(|| format!("cannot read {}", path.display()))?)),
    }
}

/// Fails before anything is spent, if the proposals could not be written or would replace something else.
fn check_output(path: &Path) -> anyhow::Result<()> {
    ensure!(folder_of(path).is_dir(), "there is no folder {} for --output", folder_of(path).display());
    match read_if_there(path)? {
        Some(old)
            if !old.is_empty()
                && !encoding::decode(&old).trim_start_matches('\u{feff}').starts_with(page::HEADING) =>
        {
            bail!("{} holds something other than proposals; name another file with --output", path.display())
        }
        _ => Ok(()),
    }
}

/// Leaves either the old file or the whole new one.
fn replace(path: &Path, text: &str) -> anyhow::Result<()> {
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
