//! `ask`, `fix`, `prove`, `cross-review`, `amend` and replies, each of which queues a task that calls a model.

use super::dismissals::finding_of_thread;
use super::execution::{CommandResult, Execution};
use crate::domain::FindingId;
use crate::domain::command::{Role, Source};
use crate::domain::job::{
    AmendRequest, CrossReviewRequest, FixRequest, Job, JobKind, ProveRequest, Question, ReplyRequest,
};
use crate::domain::selection::Selection;
use crate::domain::task_view::TaskState;
use crate::render;
use crate::service::{ErrorKind, ServiceError, ledgers, proofs};
use crate::store::Tx;

const AMEND_USAGE: &str = "Write `/tribunal amend instruction`, or `/tribunal amend parts: instruction`, where a part is \
                           a finding's id, `critical`, `important`, `suggestions`, `strengths` or `recommendation`.";

impl Execution<'_> {
    pub(super) async fn ask(&self, question: &str) -> Result<CommandResult, ServiceError> {
        if question.is_empty() {
            return Err(ServiceError::new(ErrorKind::Invalid, "Put the question after `/tribunal ask`."));
        }
        let source = self.context.source.unwrap_or(Source::Check);
        self.enqueue(self.begin().await?, Job::Question(Question { source, text: question.to_owned() })).await
    }

    /// Only the author and people with write access are answered, and others are not told so.
    pub(super) async fn reply(
        &self,
        finding: &FindingId,
        text: &str,
        mentions_app: bool,
    ) -> Result<CommandResult, ServiceError> {
        let Some(Source::Thread { comment, thread }) = self.context.source else {
            return Ok(CommandResult::default());
        };
        if !self.pull.open || self.context.role < Role::Writer && !self.is_by_author() {
            return Ok(CommandResult::default());
        }
        let (author, finding, text) = (self.context.author.to_owned(), finding.clone(), text.to_owned());
        let mut tx = self.begin().await?;
        self.sync_pull(&mut tx).await?;
        self.enqueue(tx, Job::Reply(ReplyRequest { author, comment, thread, finding, text, mentions_app }))
            .await
    }

    pub(super) async fn fix(&self, selection: &Selection) -> Result<CommandResult, ServiceError> {
        self.start_or_join(Job::Fix(FixRequest { source: self.context.source, selection: selection.clone() }))
            .await
    }

    /// A request for other findings waits behind the proofs that are under way.
    pub(super) async fn prove(&self, selection: &Selection) -> Result<CommandResult, ServiceError> {
        self.require_startable().await?;
        let request =
            ProveRequest { source: self.context.source, selection: selection.clone(), is_automatic: false };
        let mut tx = self.begin().await?;
        self.sync_pull(&mut tx).await?;
        if let Some(active) = proofs::active_task_for(&mut tx, &self.subject, &request).await? {
            let reply = CommandResult::reply("These findings are being proved already.");
            return self.commit(tx, CommandResult { task: Some(active), ..reply }).await;
        }
        self.enqueue(tx, Job::Prove(request)).await
    }

    pub(super) async fn cross_review(
        &self,
        implementer: Option<String>,
    ) -> Result<CommandResult, ServiceError> {
        self.start_or_join(Job::CrossReview(CrossReviewRequest { source: self.context.source, implementer }))
            .await
    }

    pub(super) async fn amend(
        &self,
        parts: &[String],
        instruction: &str,
    ) -> Result<CommandResult, ServiceError> {
        if instruction.is_empty() {
            return Err(ServiceError::new(ErrorKind::Invalid, AMEND_USAGE));
        }
        let store = &self.service.store;
        let source = self.context.source;
        let Some(review) = store.read().last_reported_review(&self.subject).await? else {
            return Err(ServiceError::conflict("This pull request has no review to amend yet."));
        };
        let mut parts = parts.to_vec();
        if parts.is_empty() {
            let ledger = ledgers::load(&mut store.read(), &self.subject).await?;
            let entry = finding_of_thread(&self.client, self.pull.number, source, &ledger).await?;
            parts.extend(entry.map(|entry| entry.finding.id.to_string()));
        }
        if let Err(name) = store.read().require_document(review).await?.parts(&parts) {
            let problem =
                format!("names {}, which is no section and no open finding", render::code_span(&name));
            return Err(ServiceError::invalid("parts", &problem));
        }
        let by = self.context.author.to_owned();
        let request = AmendRequest { by, source, review, parts, instruction: instruction.to_owned() };
        self.enqueue(self.begin().await?, Job::Amend(request)).await
    }

    /// A cross-review of an older head is superseded. A fix of one runs on, so that its patch is not lost.
    async fn start_or_join(&self, job: Job) -> Result<CommandResult, ServiceError> {
        self.require_startable().await?;
        let kind = JobKind::from(&job);
        let mut tx = self.begin().await?;
        self.sync_pull(&mut tx).await?;
        if let Some(active) = tx.active_task(kind, &self.subject).await? {
            if kind == JobKind::Fix || active.subject.head == self.subject.head {
                let reply = format!("A {kind} of this pull request is under way already.");
                return self
                    .commit(tx, CommandResult { task: Some(active.id), ..CommandResult::reply(reply) })
                    .await;
            }
            tx.end_task(active.id, TaskState::Superseded, Some("A newer commit is being cross-reviewed."))
                .await?;
        }
        self.enqueue(tx, job).await
    }

    async fn enqueue(&self, mut tx: Tx, job: Job) -> Result<CommandResult, ServiceError> {
        self.count_as_paid(&mut tx).await?;
        let task = tx.enqueue(&job, &self.subject, self.new_task()).await?;
        self.commit(tx, CommandResult { reply: None, task: Some(task), is_new: true }).await
    }
}
