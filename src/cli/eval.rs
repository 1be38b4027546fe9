//! `tribunal eval`: reviews labelled cases or a branch's history, and reports how that went.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};

use super::args::EvalArgs;
use super::{Exit, local, print, say, target};
use crate::config::{Policy, RepoSettings, SETTINGS_PATH, Settings, SettingsLocation};
use crate::domain::DepthSetting;
use crate::domain::case::{Case, Source};
use crate::domain::text::{count, one_line, prefix, shorten};
use crate::eval::Variant;
use crate::git::{Checkout, Local};
use crate::review;

pub async fn run(args: EvalArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let repo = args.repo.clone().unwrap_or_else(|| ".".into());
    let (cases, read_default_branch_file, default_name) = match &args.cases {
        Some(file) => (args.eval_options.read(file, settings)?, None, "each repository's own"),
        None => {
            let (cases, file) = history(&repo, args.base.clone(), args.history.unwrap_or(1).into()).await?;
            (cases, Some(file), "the branch's own")
        }
    };
    let load = |file| Settings::load(Some(file), SettingsLocation::UserFolder);
    let other_settings = args.compare_config.as_deref().map(load).transpose()?;

    let variant = |file: Option<&PathBuf>, config: Option<&PathBuf>, settings| {
        let names: Vec<_> = file.into_iter().chain(config).map(|file| file.display().to_string()).collect();
        let mut name = if names.is_empty() { default_name.to_owned() } else { names.join(" with ") };
        if let Some(agents) = &args.agents {
            name += &format!(", as {}", agents.join(","));
        }
        let file =
            file.map(|file| target::read_settings(file, settings)).transpose()?.map(|(bytes, _)| bytes);
        validate_variant(Variant {
            name,
            settings,
            models: local::models(settings)?,
            file: file.or(read_default_branch_file.clone()),
            overrides: target::with_panel(args.agents.clone()),
        })
    };
    let mut variants = vec![variant(args.settings.as_ref(), None, settings)?];
    if args.compare.is_some() || other_settings.is_some() {
        let file = args.compare.as_ref().or(args.settings.as_ref());
        let settings = other_settings.as_ref().unwrap_or(settings);
        variants.push(variant(file, args.compare_config.as_ref(), settings)?);
    }
    let variants = at_depths(variants, &args.depth)?;

    let subject = args.cases.as_deref().unwrap_or(&repo);
    let models: Vec<_> = variants.iter().map(|it| &it.models).collect();
    let eval_run = args.eval_options.prepare_run("eval", subject, cases, settings, &models)?;
    let Some(evaluation) = eval_run.run(&variants, args.repeat.into()).await? else {
        return Ok(Exit::Incomplete);
    };
    print(&args.format.choose(&evaluation.markdown(), &evaluation)?)?;
    if !evaluation.is_complete() {
        return Ok(Exit::Incomplete);
    }
    eval_run.finish()?;
    Ok(Exit::Passed)
}

/// Each variant at each of the depths, if any is given.
fn at_depths<'a>(variants: Vec<Variant<'a>>, depths: &[DepthSetting]) -> anyhow::Result<Vec<Variant<'a>>> {
    if depths.is_empty() {
        return Ok(variants);
    }
    if (1..depths.len()).any(|index| depths[..index].contains(&depths[index])) {
        bail!("--depth names a depth twice; --repeat reviews each case several times");
    }
    let mut all = Vec::new();
    for variant in &variants {
        for &depth in depths {
            let mut at_depth = variant.clone();
            at_depth.name = if variants.len() > 1 {
                format!("{}, depth {depth}", variant.name)
            } else {
                format!("depth {depth}")
            };
            at_depth.overrides.review.depth = Some(depth);
            all.push(at_depth);
        }
    }
    Ok(all)
}

/// Invalid settings would fail every case, so they are reported once, as a usage error.
fn validate_variant(variant: Variant<'_>) -> anyhow::Result<Variant<'_>> {
    if let Some(file) = &variant.file {
        let parsed = RepoSettings::parse(file, &variant.settings.defaults)
            .map_err(|problem| anyhow!("`{SETTINGS_PATH}` on the branch, {problem}"))?;
        Policy::resolve(variant.settings, &parsed).with(&variant.overrides).panel()?;
    }
    Ok(variant)
}

/// The last changes that landed on the branch, and the settings that it has today.
async fn history(repo: &Path, branch: Option<String>, wanted: usize) -> anyhow::Result<(Vec<Case>, Vec<u8>)> {
    let local = |base, head| Local { repo: repo.to_owned(), base, head };
    let landed = local(branch, None).merged_commits(wanted).await?;
    let Some(tip) = landed.first().map(|it| Some(it.id.clone())) else {
        bail!(
            "the branch has no commit with a parent; if this is a shallow clone, run `git fetch --unshallow`"
        );
    };
    if landed.len() < wanted {
        say(&format!("note: the branch's history here has only {}.", count(landed.len(), "change")));
    }
    let file = review::trusted_settings_file(&Checkout::local(local(tip.clone(), tip)).await?).await?;
    let cases = landed.into_iter().map(|it| Case {
        name: format!("{} {}", prefix(&it.id, 7), shorten(&one_line(it.subject()), 100)),
        source: Source::Path(repo.to_owned()),
        base: it.parent,
        head: it.id,
        description: None,
        expected: None,
        evidence: None,
    });
    Ok((cases.collect(), file.unwrap_or_default()))
}
