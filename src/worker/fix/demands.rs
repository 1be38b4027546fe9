//! Collects what a fix on GitHub is to bring about: findings, blocking issues and unresolved threads.

use std::collections::HashMap;

use crate::domain::Remark;
use crate::domain::command::{self, Commission, Role, Work};
use crate::domain::fix::{FixTargets, Selection};
use crate::github::Client;
use crate::publish;
use crate::store::Claim;
use crate::worker::command::finding_of_thread;
use crate::worker::{Setback, Worker};

const MAX_THREADS: usize = 50;

/// The inner error is for the person who asked.
pub async fn gather(
    worker: &Worker,
    claim: &Claim,
    request: &Commission,
) -> Result<Result<FixTargets, String>, Setback> {
    let (store, client, pull) = (&worker.store, worker.client(claim), claim.task.subject.pull);
    let ledger = store.ledger(claim).await?;
    let mut selection =
        if let Work::Fix(selection) = &request.work { selection.clone() } else { Selection::default() };
    if selection.is_all() {
        let own = finding_of_thread(&client, pull, request.place_of_answer(), &ledger).await?;
        selection.ids.extend(own.map(|entry| entry.finding.id.to_string()));
    }
    let findings = match selection.pick(ledger.open_findings()) {
        Ok(findings) => findings,
        Err(id) => return Ok(Err(format!("This pull request has no open finding `{id}`."))),
    };
    let own = client.own_thread_comments(pull).await?;
    let chosen: Vec<_> =
        findings.iter().filter_map(|finding| publish::thread_of(&own, &finding.id)).collect();
    let is_wanted =
        |first: i64| chosen.contains(&first) || selection.is_all() && own.iter().all(|it| it.id != first);
    let (mut roles, mut threads) = (HashMap::new(), Vec::new());
    let unresolved = client.unresolved_threads(pull).await?;
    for (_, remarks) in unresolved.into_iter().filter(|(first, _)| is_wanted(*first)).take(MAX_THREADS) {
        threads.extend(
            Some(of_writers(&client, remarks, &mut roles).await?).filter(|remarks| !remarks.is_empty()),
        );
    }
    let cross_review = store.last_cross_review(&claim.task.subject).await?.filter(|_| selection.is_all());
    Ok(Ok(FixTargets {
        findings,
        issues: cross_review.map(|review| review.blocking).unwrap_or_default(),
        threads,
    }))
}

/// What is pushed must not be steered by someone who could not push it, so only writers' remarks count.
async fn of_writers(
    client: &Client,
    remarks: Vec<Remark>,
    roles: &mut HashMap<String, Role>,
) -> Result<Vec<Remark>, Setback> {
    let mut kept = Vec::new();
    for remark in remarks {
        let role = match roles.get(&remark.author) {
            Some(role) => *role,
            None => client.role(&remark.author).await?,
        };
        roles.insert(remark.author.clone(), role);
        let is_only_a_command = remark.body.lines().count() == 1 && !command::parse(&remark.body).is_empty();
        kept.extend((role >= Role::Writer && !is_only_a_command).then_some(remark));
    }
    Ok(kept)
}
