//! What people do with a finished review: read it, edit it and post it.

use super::{ErrorKind, Service, ServiceError, Viewer, reports};
use crate::config::Settings;
use crate::domain::cross::{CrossReview, Issue};
use crate::domain::document::{Document, Edits, Revision};
use crate::domain::fix::Fix;
use crate::domain::job::{Job, JobKind};
use crate::domain::proof::ProofReport;
use crate::domain::task_view::{TaskState, TaskType, TaskView, Visibility};
use crate::domain::verdict::{Mode, ReviewEvent};
use crate::domain::{Subject, TaskId};
use crate::store::{self, Filter, NewTask, Tx};

/// How many of a pull request's cross-reviews, and of its fixes, are read for follow-ups.
const MAX_FOLLOW_UP_TASKS: u32 = 50;

impl Service {
    pub async fn document(&self, task: &TaskView) -> Result<Document, ServiceError> {
        if task.task_type != TaskType::Review {
            return Err(ServiceError::conflict("only a review has a document"));
        }
        self.store.read().document(task.id).await?.ok_or_else(|| no_report(task))
    }

    pub async fn fix(&self, task: &TaskView) -> Result<Option<Fix>, ServiceError> {
        Ok(if task.task_type == TaskType::Resolve { self.store.read().result(task.id).await? } else { None })
    }

    pub async fn cross_review(&self, task: &TaskView) -> Result<Option<CrossReview>, ServiceError> {
        Ok(if task.task_type == TaskType::CrossReview {
            self.store.read().result(task.id).await?
        } else {
            None
        })
    }

    pub async fn proof_report(&self, task: &TaskView) -> Result<Option<ProofReport>, ServiceError> {
        Ok(if task.task_type == TaskType::Prove { self.store.read().result(task.id).await? } else { None })
    }

    /// A fix's patch, or a proof's. `finding` chooses among a task's proofs.
    pub async fn patch(
        &self,
        viewer: &Viewer,
        id: TaskId,
        finding: Option<&str>,
    ) -> Result<String, ServiceError> {
        let task = self.task(viewer, id).await?;
        let mut patches = Vec::from_iter(self.fix(&task).await?.map(|fix| fix.patch));
        let proofs = self.proof_report(&task).await?.into_iter().flat_map(|report| report.proofs);
        patches.extend(
            proofs.filter(|proof| finding.is_none_or(|id| id == proof.id.as_str())).map(|proof| proof.patch),
        );
        patches.retain(|patch| !patch.is_empty());
        if patches.len() > 1 {
            return Err(ServiceError::invalid(
                "finding",
                "is missing, and the task has a patch for several findings",
            ));
        }
        patches.pop().ok_or_else(|| ServiceError::new(ErrorKind::NotFound, format!("task {id} has no patch")))
    }

    /// What the pull request's cross-reviews raised without blocking.
    pub async fn follow_ups(&self, review: &TaskView) -> Result<Vec<Issue>, ServiceError> {
        let mut follow_ups: Vec<Issue> = Vec::new();
        for task_type in [TaskType::CrossReview, TaskType::Resolve] {
            let filter = Filter {
                repository: Some(review.repo_id),
                pull: Some(review.item_number),
                task_type: Some(task_type),
                ..Filter::default()
            };
            for task in self.store.tasks(&Visibility::All, &filter, MAX_FOLLOW_UP_TASKS).await? {
                let of_fix = self.fix(&task).await?.and_then(|fix| fix.combined_judgement());
                let Some(cross_review) = self.cross_review(&task).await?.or(of_fix) else { continue };
                for issue in cross_review.non_blocking.into_iter().chain(cross_review.suggestions) {
                    if !follow_ups.iter().any(|known| known.is_same(&issue)) {
                        follow_ups.push(issue);
                    }
                }
            }
        }
        Ok(follow_ups)
    }

    /// `base` is the revision that the editor started from. Returns the number of the latest revision. Saving without a
    /// change copies it to Notion again, and to GitHub if that failed before.
    pub async fn save(
        &self,
        viewer: &Viewer,
        id: TaskId,
        base: i64,
        new: Edits,
    ) -> Result<i64, ServiceError> {
        let (subject, document, mut tx) = self.lock_document(viewer, id).await?;
        if base != document.revision() {
            let message = "someone has saved another revision since; read it, and save again";
            return Err(ServiceError::of_field(ErrorKind::Conflict, "baseRevision", message));
        }
        let edits = document
            .edited_by_person(new)
            .map_err(|(field, problem)| ServiceError::invalid(&field, &problem))?;
        let mut revision = base;
        if edits == document.edits() {
            let update = tx.last_update_of_posted(&subject).await?;
            if update.is_some_and(|task| task.state == TaskState::Failed) {
                tx.enqueue(&Job::UpdatePosted { review: id }, &subject, NewTask::default()).await?;
            }
            queue_notion(&mut tx, &self.settings, id, &subject).await?;
        } else {
            revision = add_revision(&mut tx, &self.settings, id, viewer.name(), None, edits).await?;
        }
        tx.commit().await?;
        Ok(revision)
    }

    /// Posts a draft, once. `revision` is the one that the poster read, if they say. The check shows the report's own
    /// conclusion, whichever `event` they choose.
    pub async fn post(
        &self,
        viewer: &Viewer,
        id: TaskId,
        event: ReviewEvent,
        revision: Option<i64>,
    ) -> Result<(), ServiceError> {
        let task = self.task(viewer, id).await?;
        let pull = self.app()?.repository(&task.repository).pull(task.item_number).await?;
        let (subject, document, mut tx) = self.lock_document(viewer, id).await?;
        if !document.is_draft {
            return Err(ServiceError::conflict(
                "this review is not a draft: it has been posted already, or was never held",
            ));
        }
        if revision.is_some_and(|read| read != document.revision()) {
            let message = "someone has saved another revision since; read it first";
            return Err(ServiceError::of_field(ErrorKind::Conflict, "revision", message));
        }
        if !pull.open || pull.draft {
            return Err(ServiceError::conflict("the pull request is closed or a draft"));
        }
        if !subject.is_at(&pull) {
            let message = format!(
                "this is stale: it is about {}, and the pull request has moved to {}",
                subject.head.short(),
                pull.head.short()
            );
            return Err(ServiceError::conflict(message));
        }
        let is_author = pull.author.is_some_and(|author| author.eq_ignore_ascii_case(viewer.name()));
        if let Some(message) = why_not_postable(&document, event, is_author) {
            return Err(ServiceError::of_field(ErrorKind::Forbidden, "event", message));
        }
        if tx.active_task(JobKind::Review, &subject).await?.is_some() {
            return Err(ServiceError::conflict("this is stale: the pull request has a newer review"));
        }
        tx.set_posted(id, &Document { posted: Some((viewer.name().to_owned(), event)), ..document }).await?;
        let new_task = NewTask { requested_by: Some(viewer.name()), ..NewTask::default() };
        reports::queue_publish(&mut tx, id, &subject, new_task).await?;
        Ok(tx.commit().await?)
    }

    async fn lock_document(
        &self,
        viewer: &Viewer,
        id: TaskId,
    ) -> Result<(Subject, Document, Tx), ServiceError> {
        let task = self.writable_task(viewer, id).await?;
        self.document(&task).await?;
        let subject = task.subject();
        let mut tx = self.store.begin().await?;
        tx.lock_pull(&subject).await?;
        require_latest(&mut tx, &subject, id).await?;
        Ok((subject, tx.require_document(id).await?, tx))
    }
}

pub async fn require_latest(tx: &mut Tx, subject: &Subject, review: TaskId) -> Result<(), ServiceError> {
    match tx.last_reported_review(subject).await? {
        Some(newer) if newer != review => {
            Err(ServiceError::conflict(format!("this is stale: task {newer} is a newer review")))
        }
        _ => Ok(()),
    }
}

/// Stores the next revision with the tasks that copy it to GitHub and Notion, and returns its number. `amendment` is the
/// instruction, if a model made it. The caller holds the pull request's lock.
pub async fn add_revision(
    tx: &mut Tx,
    settings: &Settings,
    review: TaskId,
    author: &str,
    amendment: Option<String>,
    edits: Edits,
) -> Result<i64, store::Error> {
    let subject = tx.review(review).await?.subject;
    let document = tx.require_document(review).await?;
    let number = document.revision() + 1;
    let revision = Revision { number, author: author.to_owned(), amendment, edits, made_at: tx.now().await? };
    tx.add_revision(review, &revision).await?;
    if !document.is_draft {
        tx.mark_dirty(&subject);
        tx.enqueue(&Job::UpdatePosted { review }, &subject, NewTask::default()).await?;
    }
    queue_notion(tx, settings, review, &subject).await?;
    Ok(number)
}

async fn queue_notion(
    tx: &mut Tx,
    settings: &Settings,
    review: TaskId,
    subject: &Subject,
) -> Result<(), store::Error> {
    if settings.notion.token.is_some() {
        tx.enqueue(&Job::Notion { review }, subject, NewTask::default()).await?;
    }
    Ok(())
}

pub fn why_not_postable(document: &Document, event: ReviewEvent, is_author: bool) -> Option<&'static str> {
    let report = &document.report;
    match event {
        ReviewEvent::Comment => None,
        _ if report.gate.mode == Mode::Advisory => Some("in advisory mode every review is a comment"),
        ReviewEvent::RequestChanges => None,
        ReviewEvent::Approve if is_author => Some("the pull request's author cannot approve it"),
        ReviewEvent::Approve if !report.gate.approve => Some("the repository has not turned approvals on (gate.approve)"),
        ReviewEvent::Approve => (report.event() != Some(event)).then_some(
            "an approval needs a complete review with nothing critical or important open, no unread or summarised \
             file, and no edit to Tribunal's settings or guidance",
        ),
    }
}

pub fn no_report(task: &TaskView) -> ServiceError {
    let when = if task.state.is_active() { " yet" } else { "" };
    ServiceError::conflict(format!("task {} is {}, and has no report{when}", task.id, task.state))
}
