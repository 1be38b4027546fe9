//! The fix job, in three steps that each survive a crash: work the loop, push, and say what came of it.

mod demands;
mod push;

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;

use super::journal::StoredJournal;
use super::{Setback, Worker};
use crate::config::SETTINGS_PATH;
use crate::domain::Pull;
use crate::domain::command::Commission;
use crate::domain::fix::{Fix, FixOutcome};
use crate::fix::{self, Gates};
use crate::github;
use crate::publish;
use crate::render::{self, Medium};
use crate::store::Claim;

/// Is on record once the loop has ended.
const WORKED: &str = "fix/worked";

pub async fn run(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let store = &worker.store;
    let (request, stored) = store.commission::<Fix>(claim.task.id).await?;
    let mut fix: Fix = match store.step(claim, WORKED).await?.and(stored.clone()) {
        Some(fix) => fix,
        None => {
            let earlier = stored.map(|fix| fix.patch).unwrap_or_default();
            let fix = or_earlier(work(worker, claim, &request, &earlier).await?, &earlier);
            store.keep(claim, &fix, Some((WORKED, ""))).await.map(|()| fix)?
        }
    };
    if fix.outcome == FixOutcome::Fixed && fix.commit.is_none() {
        fix = push::deliver(worker, claim, fix).await?;
        store.keep(claim, &fix, None).await?;
    }
    tracing::info!(outcome = ?fix.outcome, rounds = fix.rounds.len(), "the fix has ended");
    post_report(worker, claim).await?;
    Ok(store.done(claim).await?)
}

pub async fn give_up(worker: &Worker, claim: &Claim, reason: &str) -> Result<(), Setback> {
    let (_, stored) = worker.store.commission::<Fix>(claim.task.id).await?;
    let mut fix = stored.unwrap_or_else(|| Fix::of(Some(claim.task.subject.head.clone())));
    if fix.commit.is_none() && fix.reason.is_none() {
        fix = fix.ended(FixOutcome::Incomplete, format!("The fix was given up: {reason}."));
        fix.notices.extend(push::doubt(worker, claim).await?);
        worker.store.keep(claim, &fix, None).await?;
    }
    post_report(worker, claim).await
}

/// Reads the report back, as the store adds what every attempt used.
async fn post_report(worker: &Worker, claim: &Claim) -> Result<(), Setback> {
    let (request, stored) = worker.store.commission(claim.task.id).await?;
    let fix = stored.ok_or_else(|| Setback::Failure("the fix's report is not stored".to_owned()))?;
    let place = worker.settings.page_of(claim.task.id).unwrap_or_else(|| format!("/runs/{}", claim.task.id));
    let text = render::fix(&fix, Medium::Comment, Some(&place));
    Ok(publish::answer(&worker.client(claim), request.place_of_answer(), &text, &worker.store, claim).await?)
}

/// An attempt that has no patch of its own keeps the one that an interrupted attempt left.
fn or_earlier(mut fix: Fix, patch: &str) -> Fix {
    if fix.patch.is_empty() && !patch.is_empty() {
        fix.patch = patch.to_owned();
        fix.notices.push("The patch is that of an attempt which was interrupted.".to_owned());
    }
    fix
}

async fn work(worker: &Worker, claim: &Claim, request: &Commission, earlier: &str) -> Result<Fix, Setback> {
    let (subject, client) = (&claim.task.subject, worker.client(claim));
    let stopped = |why: String| Ok(Fix::of(Some(subject.head.clone())).ended(FixOutcome::Incomplete, why));
    let pull = client.pull(subject.pull).await?;
    if !subject.is_at(&pull) {
        return stopped(push::MOVED.to_owned());
    }
    let policy = match worker.strict_policy(&pull).await? {
        Ok(policy) => policy,
        Err(problem) => return stopped(format!("`{SETTINGS_PATH}` on the default branch, {problem}.")),
    };
    let switches = [
        (worker.settings.fix.enabled, "by the operator (`fix.enabled`)".to_owned()),
        (
            policy.fix.enabled,
            format!("on the default branch (`enabled = true` under `[fix]` in `{SETTINGS_PATH}`)"),
        ),
    ];
    let off: Vec<_> = switches.into_iter().filter(|(is_on, _)| !is_on).map(|(_, place)| place).collect();
    if !off.is_empty() {
        return stopped(format!("Fixing is off until it is turned on {}.", off.join(", and ")));
    }
    let (sandboxed, mut missing) =
        (Gates::sandboxed(&worker.settings).await, fix::missing(&worker.models).await);
    missing.extend(sandboxed.as_ref().err().map(ToString::to_string));
    missing.extend(cannot_push(&client, &pull).await?);
    let Some(gates) = sandboxed.ok().filter(|_| missing.is_empty()) else {
        return stopped(format!("The fix cannot start: {}.", missing.join("; and ")));
    };
    if worker.store.is_under_review(claim).await? {
        return Err(Setback::Outage(Duration::ZERO, "waiting for the review of this commit".to_owned()));
    }
    let demands = match demands::gather(worker, claim, request).await? {
        Ok(demands) => demands,
        Err(why) => return stopped(why),
    };
    let (checkout, context) =
        tokio::try_join!(worker.check_out(&pull), async { Ok(client.promises(&pull).await?) })?;
    let journal = Arc::new(StoredJournal::new(worker.store.clone(), claim.clone()));
    let keep = |fix| journal.keep(or_earlier(fix, earlier)).boxed();
    let bench = worker.bench(&checkout, &policy, journal.clone());
    let worked = fix::run(fix::Job {
        bench,
        gates: &gates,
        context: &context,
        demands,
        draft: checkout.draft(),
        keep: &keep,
    })
    .await;
    checkout.close().await;
    worked.map_err(|error| journal.setback().unwrap_or(error.into()))
}

async fn cannot_push(client: &github::Client, pull: &Pull) -> Result<Option<String>, Setback> {
    if pull.from_fork {
        return Ok(Some(
            "the App has no right to push to a fork; run `tribunal fix` in a clone of it".to_owned(),
        ));
    }
    if pull.head_branch == pull.default_branch {
        return Ok(Some(
            "the pull request's branch is the default one, to which Tribunal never pushes".to_owned(),
        ));
    }
    match client.push_remote().await {
        Err(error @ github::Error::Permission { .. }) => {
            Ok(Some(format!("there is no right to push, as {error}")))
        }
        remote => Ok(remote.map(|_| None)?),
    }
}
