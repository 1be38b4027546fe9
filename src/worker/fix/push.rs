//! Pushes a finished fix, at most once, and only onto the head that it was made for.

use serde::{Deserialize, Serialize};

use crate::domain::Sha;
use crate::domain::fix::{Fix, FixOutcome};
use crate::fix::commit_message;
use crate::git::CommitMetadata;
use crate::store::Claim;
use crate::worker::{Setback, Worker};

pub const MOVED: &str = "The pull request was pushed to, retargeted or closed after the fix was asked for.";
const STEP: &str = "fix/push";

/// Is on record before git is started, so that any later attempt makes and looks for the very same commit.
#[derive(Serialize, Deserialize)]
struct Intent {
    stamp: CommitMetadata,
    commit: Sha,
    branch: String,
}

pub async fn deliver(worker: &Worker, claim: &Claim, fix: Fix) -> Result<Fix, Setback> {
    let (subject, client) = (&claim.task.subject, worker.client(claim));
    let (pull, earlier) = (client.pull(subject.pull).await?, intent(worker, claim).await?);
    let pushed =
        |fix, Intent { commit, branch, .. }| Fix { commit: Some(commit), branch: Some(branch), ..fix };
    if !subject.is_at(&pull) {
        if let Some(intent) = earlier {
            let commits = client.commits_ahead(subject.head.as_str(), &pull.head).await?;
            if commits.iter().any(|commit| commit.sha == intent.commit) {
                return Ok(pushed(fix, intent));
            }
        }
        return Ok(fix.ended(FixOutcome::Blocked, MOVED));
    }
    let stamp = match earlier {
        Some(intent) => intent.stamp,
        None => {
            let login = client.login().await?;
            let author = Some((login.clone(), format!("{login}@users.noreply.github.com")));
            CommitMetadata { message: commit_message(&fix), author, time: chrono::Utc::now().timestamp() }
        }
    };
    let checkout = worker.check_out(&pull).await?;
    let intent =
        Intent { commit: checkout.commit(&fix.patch, &stamp).await?, stamp, branch: pull.head_branch };
    let remote = client.push_remote().await?;
    worker.store.save_step(claim, STEP, &serde_json::json!(intent).to_string()).await?;
    let result = checkout.push(&intent.commit, &intent.branch, &remote).await;
    checkout.close().await;
    match result {
        Ok(()) => Ok(pushed(fix, intent)),
        Err(error) if error.is_stale_push() => Ok(fix.ended(FixOutcome::Blocked, MOVED)),
        Err(ref error) if let Some(message) = error.push_refusal() => {
            Ok(fix.ended(FixOutcome::Blocked, format!("GitHub refused the push: {message}")))
        }
        // It may have gone through, which the next attempt finds out.
        Err(error) => Err(error.into()),
    }
}

/// For a task that is given up: a word of warning if a push was begun and its end never seen.
pub async fn doubt(worker: &Worker, claim: &Claim) -> Result<Option<String>, Setback> {
    let doubt = |it: Intent| {
        format!("The push of {} was never confirmed; look at the branch first.", it.commit.short())
    };
    Ok(intent(worker, claim).await?.map(doubt))
}

async fn intent(worker: &Worker, claim: &Claim) -> Result<Option<Intent>, Setback> {
    Ok(worker.store.step(claim, STEP).await?.and_then(|json| serde_json::from_str(&json).ok()))
}
