//! `tribunal cases --escaped N`: prints a case for each merged change that later needed a fix.

use anyhow::{Context, bail, ensure};

use super::args::CasesArgs;
use super::progress::Display;
use super::{Exit, local, print, say};
use crate::agent::Failure;
use crate::config::{Policy, RepoSettings, Settings};
use crate::domain::Spend;
use crate::domain::case::EvidenceKind;
use crate::domain::text::count;
use crate::eval::escaped::{self, Labeller, Miner, MiningStats};
use crate::git::{self, Local};
use crate::render;

pub async fn run(args: CasesArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let repo = args.repo.canonicalize().with_context(|| format!("cannot open {}", args.repo.display()))?;
    ensure!(repo.to_str().is_some(), "the path {} is not UTF-8, so a case cannot name it", repo.display());
    let repository = Local { repo, base: args.base.clone(), head: None };
    let commits = match escaped::read_commits(&repository).await {
        Err(git::Error::NoBase) => bail!("the repository has no commits"),
        commits => commits?,
    };
    if !repository.is_full_clone() {
        say("note: this clone is shallow or partial, so some of its history cannot be read.");
    }
    let display = Display::default();
    let mut labeller = labeller(&args, settings, &display)?;

    let mut miner = Miner::new(&repository, &commits, labeller.as_mut());
    let mut kinds = Vec::new();
    // Each case is printed at once, so that an interruption loses none.
    let mine = async {
        for commit in &commits {
            if let Some(case) = miner.examine(commit).await {
                print(&serde_json::to_string(&case)?)?;
                kinds.push(case.evidence.kind);
            }
            if kinds.len() == usize::from(args.escaped) {
                break;
            }
        }
        anyhow::Ok(())
    };
    let has_finished = display.until_interrupted(mine).await?.transpose()?.is_some();
    let stats = miner.stats;

    say_summary(&kinds, &stats);
    if let Some(labeller) = labeller {
        say(&format!(
            "The model rejected {}. Cost: {}.",
            count(stats.rejected, "commit"),
            render::cost(&labeller.usage)
        ));
    }
    if !has_finished {
        say("Interrupted.");
    }
    let is_short = kinds.len() < usize::from(args.escaped);
    let has_failed = !has_finished || stats.model_failure.is_some() || !stats.skipped.is_empty();
    Ok(if is_short && has_failed { Exit::Incomplete } else { Exit::Passed })
}

fn labeller(args: &CasesArgs, settings: &Settings, display: &Display) -> anyhow::Result<Option<Labeller>> {
    if args.no_model || settings.models.is_empty() {
        return Ok(None);
    }
    let mut policy = Policy::resolve(settings, &RepoSettings::default());
    let ceiling = &mut policy.ceilings.review;
    ceiling.tokens = args.max_tokens.unwrap_or(ceiling.tokens);
    ceiling.micro_usd = args.max_usd.map_or(ceiling.micro_usd, |usd| Spend::new(0, usd).micro_usd);
    let labeller = Labeller::new(local::models(settings)?, policy, display.live_progress_only());
    if args.max_usd.is_some() && labeller.spec().prices.is_none() {
        bail!(local::unknown_price(labeller.spec()));
    }
    Ok(Some(labeller))
}

fn say_summary(kinds: &[EvidenceKind], stats: &MiningStats) {
    let number = |kind| kinds.iter().filter(|it| **it == kind).count();
    say(&format!(
        "Found {} in {}: {} named by a fix, {} reverted, {} confirmed by a model (model-labelled).",
        count(kinds.len(), "case"),
        count(stats.commits, "commit"),
        number(EvidenceKind::Named),
        number(EvidenceKind::Revert),
        number(EvidenceKind::Confirmed),
    ));
    match &stats.model_failure {
        Some(Failure::Budget(_)) => say(
            "warning: the budget ran out, so the model was not asked further. Raise --max-usd or --max-tokens.",
        ),
        Some(failure) => say(&format!("warning: the model failed, and was not asked further: {failure}.")),
        None => {}
    }
    if stats.unconfirmed > 0 {
        let commits = count(stats.unconfirmed, "commit");
        say(&format!(
            "No cause was found for {commits} with a fix's subject. Only a model can confirm what blame says."
        ));
    }
    if let Some(first) = stats.skipped.first() {
        say(&format!(
            "warning: {} could not be examined, such as {first}.",
            count(stats.skipped.len(), "commit")
        ));
    }
}
