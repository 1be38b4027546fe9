//! `tribunal fix`: the fix loop on a local change. It ends in a new branch or a patch, and edits no file of the user's.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, anyhow, bail};
use serde_json::json;

use super::args::FixArgs;
use super::local::Local;
use super::{Exit, print, target};
use crate::config::Settings;
use crate::domain::cross::CrossReview;
use crate::domain::fix::{Demands, Fix, FixOutcome, Selection};
use crate::domain::text::{digest, prefix};
use crate::domain::{Report, Usage};
use crate::fix::{self, Gates};
use crate::git::{Checkout, Stamp};
use crate::render::{self, Medium};
use crate::review;

const MAX_REPORT_BYTES: usize = 64 << 20;

pub async fn run(args: FixArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let selection = Selection::parse(&args.findings.join(" ")).map_err(|word| {
        anyhow!("{word:?} is neither a finding's id nor a severity (critical, important, suggestion)")
    })?;
    let local = Local::open(settings, args.range.check_out()).await?;
    args.branch.as_deref().map(|name| local.checkout.check_new_branch(name)).transpose()?;
    if let Some(file) = args.patch.as_ref().filter(|file| file.exists()) {
        bail!("{} exists already; give --patch a new name", file.display());
    }
    let latest = Mutex::new(Fix::of(local.checkout.head().cloned()));
    let worked = local.until_interrupted(work(&local, &args, &selection, &latest)).await?;
    let latest = latest.into_inner().unwrap_or_else(PoisonError::into_inner);
    let mut fix = match worked {
        Some(Ok(fix)) => fix,
        Some(Err(error)) if latest.patch.is_empty() => return Err(error),
        Some(Err(error)) => latest.ended(FixOutcome::Incomplete, format!("The fix broke off: {error:#}.")),
        None => latest.ended(FixOutcome::Incomplete, "Interrupted."),
    };
    let patch_file = hand_over(&local.checkout, &args, &mut fix).await?;
    let markdown =
        render::fix(&fix, Medium::File, patch_file.as_deref().map(Path::to_string_lossy).as_deref());
    let mut json = json!(fix);
    json["patchFile"] = json!(patch_file.map(|file| file.display().to_string()));
    print(&args.format.choose(&markdown, &json)?)?;
    Ok(match fix.outcome {
        FixOutcome::Fixed | FixOutcome::NothingToFix => Exit::Passed,
        FixOutcome::Blocked => Exit::Blocked,
        FixOutcome::Incomplete => Exit::Incomplete,
    })
}

async fn work(
    local: &Local<'_>,
    args: &FixArgs,
    selection: &Selection,
    latest: &Mutex<Fix>,
) -> anyhow::Result<Fix> {
    let (policy, blank) = (local.policy().await?, Fix::of(local.checkout.head().cloned()));
    let missing = fix::missing(&local.models).await;
    if !missing.is_empty() {
        return Ok(
            blank.ended(FixOutcome::Incomplete, format!("The fix cannot start: {}.", missing.join("; and ")))
        );
    }
    let (mut demands, mut review) = (Demands::default(), None);
    match &args.report {
        Some(file) => demands = read_report(file)?,
        None => review = Some(review::run(local.review()).await?.report.review),
    }
    let found = review.as_ref().map_or(demands.findings, |review| review.findings.clone());
    demands.findings = selection.pick(found).map_err(|id| anyhow!("there is no open finding {id}"))?;
    let gaps = review
        .iter()
        .flat_map(|review| &review.gaps)
        .map(|gap| format!("The review was incomplete: {}", gap.detail));
    let gaps: Vec<_> = gaps.collect();
    let keep = |fix| -> futures::future::BoxFuture<'_, _> {
        *latest.lock().unwrap_or_else(PoisonError::into_inner) = fix;
        Box::pin(async { Ok(()) })
    };
    let (gates, context) = (Gates::local(local.settings), local.context());
    let mut fix = fix::run(fix::Job {
        bench: local.bench(&policy),
        gates: &gates,
        context: &context,
        demands,
        keep: &keep,
    })
    .await?;
    if fix.outcome == FixOutcome::NothingToFix && !gaps.is_empty() {
        fix = fix.ended(FixOutcome::Incomplete, "Nothing was found to fix, but not everything was reviewed.");
    }
    fix.notices.extend(gaps);
    fix.usage += review.as_ref().map_or_else(Usage::default, |review| review.usage);
    fix.stages.splice(..0, review.into_iter().flat_map(|review| review.stages));
    Ok(fix)
}

/// Takes what `review` or `cross-review` printed as JSON.
fn read_report(file: &Path) -> anyhow::Result<Demands> {
    let text = target::read_text(file, MAX_REPORT_BYTES)?;
    if let Ok(review) = serde_json::from_str::<CrossReview>(&text) {
        return Ok(Demands { issues: review.blocking, ..Demands::default() });
    }
    let report: Report = serde_json::from_str(&text)
        .with_context(|| format!("{} is not what `tribunal review --format json` prints", file.display()))?;
    Ok(Demands { findings: report.review.findings, ..Demands::default() })
}

/// Makes the branch, or else writes the patch and returns its file.
async fn hand_over(checkout: &Checkout, args: &FixArgs, fix: &mut Fix) -> anyhow::Result<Option<PathBuf>> {
    if fix.patch.is_empty() {
        return Ok(None);
    }
    if fix.outcome == FixOutcome::Fixed && args.patch.is_none() && checkout.head().is_some() {
        let branch = async {
            let stamp = Stamp {
                message: fix::commit_message(fix),
                author: None,
                time: chrono::Utc::now().timestamp(),
            };
            let commit = checkout.commit(&fix.patch, &stamp).await?;
            let name = args.branch.clone().unwrap_or_else(|| format!("tribunal/fix-{}", commit.short()));
            checkout.create_branch(&name, &commit).map(|()| (Some(name), Some(commit)))
        };
        match branch.await {
            Ok(made) => {
                (fix.branch, fix.commit) = made;
                return Ok(None);
            }
            Err(error) => fix.notices.push(format!("The branch could not be made: {error}.")),
        }
    }
    let name = format!("fix-{}.patch", prefix(&digest([&fix.patch]), 7));
    let own = checkout.git_dir().map(|folder| folder.join("tribunal").join(&name));
    for file in args.patch.clone().into_iter().chain(own).chain([std::env::temp_dir().join(&name)]) {
        let folder = file.parent().filter(|folder| !folder.as_os_str().is_empty());
        match folder.map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(&file, &fix.patch))
        {
            Ok(()) => return Ok(Some(file)),
            Err(error) => fix.notices.push(format!("{} could not be written: {error}.", file.display())),
        }
    }
    bail!("the patch could not be written anywhere, so here it is:\n{}", fix.patch)
}
