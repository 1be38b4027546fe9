//! `tribunal fix`: the fix loop on a local change. It ends in a new branch or a patch, and edits no file of the user's.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context as _, anyhow, bail};
use serde_json::json;

use super::args::FixArgs;
use super::ledger_file::{LedgerFile, Stored};
use super::local::Local;
use super::{Exit, print, target};
use crate::config::Settings;
use crate::domain::cross::CrossReview;
use crate::domain::fix::{Fix, FixOutcome, FixTargets, Selection};
use crate::domain::text::{digest, prefix};
use crate::domain::{Report, Review, Sha, StageUsage, Usage};
use crate::fix::{self, Gates};
use crate::git::{Checkout, CommitMetadata, Draft};
use crate::render::{self, Destination};
use crate::review;

pub async fn run(args: FixArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let selection = Selection::parse(&args.findings.join(" ")).map_err(|word| {
        anyhow!("{word:?} is neither a finding's id nor a severity (critical, important, suggestion)")
    })?;
    let local = Local::open(settings, args.range.check_out()).await?;
    if let Some(name) = &args.branch {
        local.checkout.check_new_branch(name)?;
    }
    if let Some(file) = args.patch.as_ref().filter(|file| file.exists()) {
        bail!("{} exists already; give --patch a new name", file.display());
    }
    let latest = Mutex::new(Fix::new(local.checkout.head().cloned()));
    let draft = local.checkout.draft();
    let result = local.display.until_interrupted(run_fix(&local, &args, &selection, &draft, &latest)).await?;
    let latest =
        Fix { patch: draft.patch().await?, ..latest.into_inner().unwrap_or_else(PoisonError::into_inner) };
    let mut fix = match result {
        Some(Ok(fix)) => fix,
        Some(Err(error)) if latest.patch.is_empty() => return Err(error),
        Some(Err(error)) => latest.ended(FixOutcome::Incomplete, format!("The fix failed: {error:#}.")),
        None => latest.ended(FixOutcome::Incomplete, "Interrupted."),
    };
    let patch_file = create_branch_or_patch(&local.checkout, &args, &mut fix).await?;
    let markdown =
        render::fix(&fix, Destination::File, patch_file.as_deref().map(Path::to_string_lossy).as_deref());
    let mut json = json!(fix);
    json["patchFile"] = json!(patch_file.map(|file| file.display().to_string()));
    print(&args.format.choose(&markdown, &json)?)?;
    Ok(match fix.outcome {
        FixOutcome::Fixed | FixOutcome::NothingToFix => Exit::Passed,
        FixOutcome::Blocked => Exit::Blocked,
        FixOutcome::Incomplete => Exit::Incomplete,
    })
}

async fn run_fix(
    local: &Local<'_>,
    args: &FixArgs,
    selection: &Selection,
    draft: &Draft,
    latest: &Mutex<Fix>,
) -> anyhow::Result<Fix> {
    let policy = local.policy().await?;
    let missing = fix::model_problems(&local.models).await;
    if !missing.is_empty() {
        let reason = format!("The fix cannot start: {}.", missing.join("; and "));
        return Ok(Fix::new(local.checkout.head().cloned()).ended(FixOutcome::Incomplete, reason));
    }
    let FixInput { mut targets, gaps, usage, stages } = match &args.report {
        Some(file) => FixInput::read(file, local.checkout.head())?,
        None => FixInput::from(review_first(local, args, selection).await?),
    };
    targets.findings =
        selection.pick(targets.findings).map_err(|id| anyhow!("there is no open finding {id}"))?;
    let keep = |fix| -> futures::future::BoxFuture<'_, _> {
        *latest.lock().unwrap_or_else(PoisonError::into_inner) = fix;
        Box::pin(async { Ok(()) })
    };

    let mut fix = fix::run(fix::Input {
        fix_context: local.fix_context(&policy),
        gates: &Gates::local(local.settings),
        context: &local.context(),
        targets,
        draft: draft.clone(),
        save_progress: &keep,
    })
    .await?;
    if fix.outcome == FixOutcome::NothingToFix && !gaps.is_empty() {
        fix = fix.ended(FixOutcome::Incomplete, "Nothing was found to fix, but not everything was reviewed.");
    }
    fix.notices.extend(gaps);
    fix.usage += usage;
    fix.stages.splice(..0, stages);
    Ok(fix)
}

/// With the branch's ledger, only what has changed since is reviewed, and its findings keep their ids.
async fn review_first(local: &Local<'_>, args: &FixArgs, selection: &Selection) -> anyhow::Result<Review> {
    let has_the_ids = |file: &LedgerFile| {
        !selection.ids.is_empty()
            && file.stored.as_ref().is_some_and(|it| selection.pick(it.ledger.open_findings()).is_ok())
    };
    let file = LedgerFile::of_branch(&args.range);
    let file = if args.incremental { Some(file?) } else { file.ok().filter(has_the_ids) };
    let stored = file.as_ref().and_then(|file| file.stored.as_ref());
    let mut input = local.review();
    if let Some(stored) = stored {
        input.ledger = stored.ledger.clone();
        input.full = false;
    }
    let finished = review::run(input).await?;
    // This review had the default agents and settings, so it must not pass for one with others.
    if let Some((file, ledger)) = file.as_ref().zip(finished.ledger)
        && stored.is_none_or(|stored| stored.options.is_empty())
    {
        file.save(&Stored::new(String::new(), ledger));
    }
    Ok(finished.report.review)
}

/// What a review or a cross-review leaves to be fixed.
#[derive(Default)]
struct FixInput {
    targets: FixTargets,
    /// Why the targets may be incomplete.
    gaps: Vec<String>,
    /// What this command spent on the review.
    usage: Usage,
    stages: Vec<StageUsage>,
}

impl From<Review> for FixInput {
    fn from(Review { findings, gaps, usage, stages, .. }: Review) -> Self {
        let gaps = gaps.iter().map(|gap| format!("The review was incomplete: {}", gap.detail)).collect();
        Self { targets: FixTargets { findings, ..FixTargets::default() }, gaps, usage, stages }
    }
}

impl FixInput {
    /// Takes what `review` or `cross-review` printed as JSON about `head`.
    fn read(file: &Path, head: Option<&Sha>) -> anyhow::Result<Self> {
        let text = target::read_text(file, target::MAX_REPORT_BYTES)?;
        let name = file.display();
        let (of, source) = match serde_json::from_str::<CrossReview>(&text) {
            Ok(review) => {
                let mut gaps = Vec::new();
                if review.reviewer.is_none() {
                    gaps.push("The cross-review came to no judgement.".to_owned());
                }
                let targets = FixTargets { issues: review.blocking, ..FixTargets::default() };
                (review.head, Self { targets, gaps, ..Self::default() })
            }
            Err(_) => {
                let Report { review, .. } = serde_json::from_str(&text)
                    .with_context(|| format!("{name} is not what `tribunal review --format json` prints"))?;
                (review.head.clone(), Self { usage: Usage::default(), stages: Vec::new(), ..review.into() })
            }
        };
        if let Some((of, head)) = of.as_ref().zip(head).filter(|(of, head)| of != head) {
            bail!("{name} is about {}, not {}; review again, or pass --head {of}", of.short(), head.short());
        }
        Ok(source)
    }
}

/// Makes the branch, or else writes the patch and returns its file.
async fn create_branch_or_patch(
    checkout: &Checkout,
    args: &FixArgs,
    fix: &mut Fix,
) -> anyhow::Result<Option<PathBuf>> {
    if fix.patch.is_empty() {
        return Ok(None);
    }
    let wants_branch = fix.outcome == FixOutcome::Fixed && args.patch.is_none();
    if wants_branch && checkout.head().is_none() {
        fix.notices.push("No branch was made, since there is uncommitted or untracked work.".to_owned());
    } else if wants_branch {
        let branch = async {
            let time = chrono::Utc::now().timestamp();
            let metadata = CommitMetadata { message: fix::commit_message(fix), author: None, time };
            let commit = checkout.commit(&fix.patch, &metadata).await?;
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
