//! Pushes a finished fix, at most once, and only onto the head that it was made for.

use serde::{Deserialize, Serialize};

use crate::domain::Sha;
use crate::domain::fix::{Fix, FixOutcome};
use crate::fix::commit_message;
use crate::git::CommitMetadata;
use crate::jobs::Worker;
use crate::queue::JobError;
use crate::store::Lease;

pub const MOVED: &str = "The pull request was pushed to, retargeted or closed after the fix was asked for.";
const CHECKPOINT: &str = "fix/push";

/// Saved before git is started, so that any later attempt makes and looks for the very same commit.
#[derive(Serialize, Deserialize)]
struct PlannedPush {
    stamp: CommitMetadata,
    commit: Sha,
    branch: String,
}

pub async fn push(worker: &Worker, lease: &Lease, fix: Fix) -> Result<Fix, JobError> {
    let subject = &lease.task.subject;
    let client = worker.client(lease);
    let pull = client.pull(subject.pull).await?;
    let earlier = load_planned(worker, lease).await?;
    let pushed =
        |fix, PlannedPush { commit, branch, .. }| Fix { commit: Some(commit), branch: Some(branch), ..fix };
    if !subject.is_at(&pull) {
        if let Some(planned) = earlier {
            let commits = client.commits_ahead(subject.head.as_str(), &pull.head).await?;
            if commits.iter().any(|commit| commit.sha == planned.commit) {
                return Ok(pushed(fix, planned));
            }
        }
        return Ok(fix.ended(FixOutcome::Blocked, MOVED));
    }
    let stamp = match earlier {
        Some(planned) => planned.stamp,
        None => {
            let login = client.login().await?;
            let author = Some((login.clone(), format!("{login}@users.noreply.github.com")));
            CommitMetadata { message: commit_message(&fix), author, time: chrono::Utc::now().timestamp() }
        }
    };
    let checkout = worker.check_out(&pull).await?;
    let planned =
        PlannedPush { commit: checkout.commit(&fix.patch, &stamp).await?, stamp, branch: pull.head_branch };
    let remote = client.push_remote().await?;
    worker.store.save_checkpoint(lease, CHECKPOINT, &serde_json::json!(planned).to_string()).await?;
    let result = checkout.push(&planned.commit, &planned.branch, &remote).await;
    drop(checkout);
    match result {
        Ok(()) => Ok(pushed(fix, planned)),
        Err(error) if error.is_stale_push() => Ok(fix.ended(FixOutcome::Blocked, MOVED)),
        Err(ref error) if let Some(message) = error.push_refusal() => {
            Ok(fix.ended(FixOutcome::Blocked, format!("GitHub refused the push: {message}")))
        }
        // It may have gone through, which the next attempt finds out.
        Err(error) => Err(error.into()),
    }
}

/// For a task that is given up: a warning if a push was started and never confirmed.
pub async fn unconfirmed_notice(worker: &Worker, lease: &Lease) -> Result<Option<String>, JobError> {
    let notice = |it: PlannedPush| {
        format!("The push of {} was never confirmed; look at the branch first.", it.commit.short())
    };
    Ok(load_planned(worker, lease).await?.map(notice))
}

async fn load_planned(worker: &Worker, lease: &Lease) -> Result<Option<PlannedPush>, JobError> {
    Ok(worker.store.checkpoint(lease, CHECKPOINT).await?.and_then(|json| serde_json::from_str(&json).ok()))
}
