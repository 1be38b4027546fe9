//! `tribunal fix`: the fix loop on a local change. It ends in a new branch or a patch, and edits no file of the user's.

use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::bail;
use serde_json::json;

use super::args::FixArgs;
use super::local::Local;
use super::open_findings::OpenFindings;
use super::proof_files::ProofFile;
use super::{Exit, print};
use crate::config::Settings;
use crate::domain::fix::{Fix, FixOutcome};
use crate::domain::selection::Selection;
use crate::domain::text::{digest, prefix};
use crate::fix::{self, Commands};
use crate::git::{Checkout, CommitMetadata, Draft};
use crate::render::{self, Destination};

pub async fn run(args: FixArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let selection = args.choice.selection()?;
    let local = Local::open(settings, args.choice.range.check_out()).await?;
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
    let OpenFindings { mut targets, gaps, usage, stages } =
        args.choice.open_findings(local, selection).await?;
    targets.proofs = ProofFile::of(&local.fix_context(&policy)).await?.load();
    let keep = |fix| -> futures::future::BoxFuture<'_, _> {
        *latest.lock().unwrap_or_else(PoisonError::into_inner) = fix;
        Box::pin(async { Ok(()) })
    };

    let mut fix = fix::run(fix::Input {
        fix_context: local.fix_context(&policy),
        commands: &Commands::local(local.settings),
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
