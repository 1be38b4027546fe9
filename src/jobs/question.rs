//! Has a model answer `/tribunal ask`.

use super::Worker;
use crate::domain::job::Question;
use crate::domain::text::shorten;
use crate::queue::JobError;
use crate::render::{self, Links};
use crate::review::{self, Unanswered};
use crate::service::{finding_of_thread, ledgers};
use crate::store::Lease;

const MAX_ANSWER_BYTES: usize = 8000;

pub async fn run(worker: &Worker, lease: &Lease, question: &Question) -> Result<(), JobError> {
    let client = worker.client(lease);
    let pull = client.pull(lease.task.subject.pull).await?;
    let ledger = ledgers::load(&mut worker.store.read(), &lease.task.subject).await?;
    let entry = finding_of_thread(&client, pull.number, Some(question.source), &ledger).await?;
    let finding = entry.map(|entry| entry.finding.clone());

    let settings = worker.service.settings_for(&pull.repository).await?;
    let (checkout, context) = worker.check_out_with_context(&pull).await?;
    let task_store = worker.task_store(lease);
    let input = worker.review_input(&checkout, context, &settings, ledger, task_store.clone()).await?;
    let answer = review::ask(input, &question.text, finding.as_ref()).await;
    drop(checkout);

    let text = match answer {
        Ok(answer) => {
            render::sanitize(&shorten(&answer, MAX_ANSWER_BYTES), Some(&Links::to(client.web_url())))
        }
        Err(Unanswered::Reason(reason)) => unanswered(&reason),
        Err(Unanswered::Failed(error)) => return Err(task_store.cause_of(error)),
    };
    worker.reply(lease, question.source, &text).await?;
    Ok(worker.store.succeed(lease).await?)
}

pub async fn give_up(
    worker: &Worker,
    lease: &Lease,
    question: &Question,
    reason: &str,
) -> Result<(), JobError> {
    worker.reply(lease, question.source, &unanswered(reason)).await
}

pub fn unanswered(reason: &str) -> String {
    format!("This could not be answered: {}", render::line(reason))
}
