//! Has a model answer a reply in a finding's thread, and withdraws the finding if the answer allows it.

use super::Worker;
use super::question::unanswered;
use crate::domain::Subject;
use crate::domain::job::{JobKind, ReplyRequest};
use crate::domain::verdict::Gate;
use crate::publish;
use crate::queue::JobError;
use crate::render::{self, Links};
use crate::review::{self, Concession, Objection, Response, Unanswered};
use crate::service::{ledgers, withdrawals};
use crate::store::Lease;

/// The checkpoint with the answer to a concession. It is saved together with the concession's effect.
const SETTLED: &str = "reply/settled";

pub async fn run(worker: &Worker, lease: &Lease, request: &ReplyRequest) -> Result<(), JobError> {
    let store = &worker.store;
    let text = match store.checkpoint(lease, SETTLED).await? {
        Some(text) => Some(text),
        None => answer(worker, lease, request).await?,
    };
    let subject = &lease.task.subject;
    let withdrawals = ledgers::load(&mut store.read(), subject).await?.withdrawals();
    let is_withdrawn = withdrawals.iter().any(|it| it.finding == request.finding.as_str());
    if let Some(text) = text {
        let text = if is_withdrawn { publish::mark_withdrawal(&text) } else { text };
        worker.reply(lease, request.source(), &text).await?;
    }
    if is_withdrawn {
        publish::resolve_threads(&worker.client(lease), subject.pull, &[&request.finding]).await;
    }
    Ok(store.succeed(lease).await?)
}

pub async fn give_up(
    worker: &Worker,
    lease: &Lease,
    request: &ReplyRequest,
    reason: &str,
) -> Result<(), JobError> {
    let settled = worker.store.checkpoint(lease, SETTLED).await?;
    worker.reply(lease, request.source(), &settled.unwrap_or_else(|| unanswered(reason))).await
}

/// `None` if the reply needs no answer.
async fn answer(worker: &Worker, lease: &Lease, request: &ReplyRequest) -> Result<Option<String>, JobError> {
    let tx = &mut worker.store.read();
    // The reply may be about a fix that was just pushed, which the review will answer.
    if tx.active_task(JobKind::Review, &lease.task.subject).await?.is_some() {
        return Err(JobError::waiting("the pull request is being reviewed"));
    }
    let client = worker.client(lease);
    let pull = client.pull(lease.task.subject.pull).await?;
    let subject = Subject::from(&pull);
    let ledger = ledgers::load(tx, &subject).await?;
    let Some(entry) = ledger.open_entry(&request.finding).filter(|_| pull.open) else { return Ok(None) };
    let earlier_replies = client.earlier_replies(pull.number, request.thread, request.comment).await?;
    if let Some(rule) = entry.finding.rule {
        let is_answer_needed = earlier_replies.is_empty() || request.mentions_app;
        return Ok(is_answer_needed.then(|| render::rule_stands(&request.finding, rule)));
    }

    let (checkout, context) = worker.check_out_with_context(&pull).await?;
    let layers = worker.layers(&pull, Some(&checkout)).await?;
    let gate = layers.gate_for_closing();
    let objection = Objection {
        finding: &entry.finding,
        thread: &earlier_replies,
        author: &request.author,
        text: &request.text,
        mentions_app: request.mentions_app,
        needs_second_opinion: withdrawals::needs_second_opinion(tx, &subject, &gate, &ledger, entry).await?,
    };
    let task_store = worker.task_store(lease);
    let input =
        worker.review_input(&checkout, context, &layers.settings, ledger.clone(), task_store.clone()).await?;
    let response = review::respond(input, objection).await;
    drop(checkout);

    let links = Links::to(client.web_url());
    Ok(Some(match response {
        Ok(Response::NoAnswerNeeded) => return Ok(None),
        Ok(Response::Holds(answer)) if !answer.is_empty() => render::sanitize(&answer, Some(&links)),
        Ok(Response::Holds(_) | Response::Unsupported) => format!(
            "I could not find code in this commit that defeats `{}`, so it stands. If there is some, tell me its file and line.",
            request.finding
        ),
        Ok(Response::Concedes(concession)) => {
            settle(worker, lease, &subject, &gate, request, &concession, &links).await?
        }
        Err(Unanswered::Reason(reason)) => unanswered(&reason),
        Err(Unanswered::Failed(error)) => return Err(task_store.cause_of(error)),
    }))
}

async fn settle(
    worker: &Worker,
    lease: &Lease,
    subject: &Subject,
    gate: &Gate,
    request: &ReplyRequest,
    concession: &Concession,
    links: &Links,
) -> Result<String, JobError> {
    let mut tx = worker.store.begin_for_pull(lease).await?;
    let Some(outcome) =
        withdrawals::settle(&mut tx, &worker.settings, subject, gate, request, concession).await?
    else {
        return Err(JobError::waiting("the pull request changed while the reply was being answered"));
    };
    let text =
        format!("{}\n\n{outcome}", render::concession(&concession.answer, &concession.evidence, links));
    tx.save_checkpoint(lease, SETTLED, &text).await?;
    tx.commit().await?;
    Ok(text)
}
