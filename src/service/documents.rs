//! What people do with a finished review: read, save, amend and post it.

use super::{Denial, Ground, Steering, Viewer};
use crate::domain::TaskId;
use crate::domain::command::{Commission, Work};
use crate::domain::cross::{CrossReview, Issue};
use crate::domain::document::{Document, Edits, MAX_INSTRUCTION_BYTES};
use crate::domain::fix::Fix;
use crate::domain::run::{Run, Sight, TaskType};
use crate::domain::verdict::{Mode, ReviewEvent};
use crate::store::{Filter, Posted, Saving};

const MAX_JUDGEMENTS: u32 = 50;

impl Steering {
    pub async fn document(&self, run: &Run) -> Result<Document, Denial> {
        if run.task_type != TaskType::Review {
            return Err(Denial::conflict("only a review has a document"));
        }
        self.store.document(run.id).await?.ok_or_else(|| no_report(run))
    }

    pub async fn fix(&self, run: &Run) -> Result<Option<Fix>, Denial> {
        Ok(if run.task_type == TaskType::Resolve { self.store.commission(run.id).await?.1 } else { None })
    }

    pub async fn cross_review(&self, run: &Run) -> Result<Option<CrossReview>, Denial> {
        Ok(if run.task_type == TaskType::CrossReview { self.store.commission(run.id).await?.1 } else { None })
    }

    pub async fn patch(&self, viewer: &Viewer, id: TaskId) -> Result<String, Denial> {
        let patch = self
            .fix(&self.run(viewer, id).await?)
            .await?
            .map(|fix| fix.patch)
            .filter(|patch| !patch.is_empty());
        patch.ok_or_else(|| Denial::new(Ground::NotFound, format!("task {id} has no patch")))
    }

    /// What the pull request's cross-reviews raised without blocking.
    pub async fn follow_ups(&self, of: &Run) -> Result<Vec<Issue>, Denial> {
        let mut follow_ups: Vec<Issue> = Vec::new();
        for task_type in [TaskType::CrossReview, TaskType::Resolve] {
            let filter = Filter {
                repository: Some(of.repo_id),
                pull: Some(of.item_number),
                task_type: Some(task_type),
                ..Filter::default()
            };
            for run in self.store.runs(&Sight::All, &filter, MAX_JUDGEMENTS).await? {
                let review =
                    self.cross_review(&run).await?.or(self.fix(&run).await?.and_then(|fix| fix.standing()));
                for issue in
                    review.into_iter().flat_map(|review| [review.non_blocking, review.suggestions]).flatten()
                {
                    let is_new = !follow_ups.iter().any(|it| it.is_same(&issue));
                    follow_ups.extend(is_new.then_some(issue));
                }
            }
        }
        Ok(follow_ups)
    }

    /// `base` is the revision that the editor started from. Saving what is there already only syncs it.
    pub async fn save(&self, viewer: &Viewer, id: TaskId, base: i64, new: Edits) -> Result<(), Denial> {
        let (run, document) = self.editable(viewer, id).await?;
        let overtaken = || {
            Denial::conflict("someone has saved another revision since; read it, and save again")
                .of("baseRevision")
        };
        if base != document.revision() {
            return Err(overtaken());
        }
        let edits = document.edited(new).map_err(|(field, fault)| Denial::invalid(&field, &fault))?;
        let (subject, to_notion) = (run.subject(), self.settings.notion.token.is_some());
        if edits == document.edits() {
            return if to_notion { Ok(self.store.sync(id, &subject).await?) } else { Ok(()) };
        }
        let saving = Saving {
            review: id,
            subject: &subject,
            base,
            author: viewer.name(),
            amendment: None,
            edits: &edits,
            to_notion,
        };
        if self.store.save(&saving, None).await? { Ok(()) } else { Err(overtaken()) }
    }

    /// Returns the task in which a model does it.
    pub async fn amend(
        &self,
        viewer: &Viewer,
        id: TaskId,
        parts: Vec<String>,
        instruction: &str,
    ) -> Result<Run, Denial> {
        let (run, document) = self.editable(viewer, id).await?;
        if !(1..=MAX_INSTRUCTION_BYTES).contains(&instruction.trim().len()) {
            return Err(Denial::invalid(
                "instruction",
                &format!("must be 1 to {MAX_INSTRUCTION_BYTES} bytes long"),
            ));
        }
        document.parts(&parts).map_err(|name| {
            Denial::invalid("parts", &format!("names {name:?}, which is no section and no open finding"))
        })?;
        let work = Work::Amend { review: id, parts, instruction: instruction.trim().to_owned() };
        let request = Commission { by: viewer.name().to_owned(), source: None, work };
        self.run(viewer, self.store.amend(&run.subject(), &request).await?).await
    }

    /// `revision` is the one that the poster read, if they say.
    pub async fn post(
        &self,
        viewer: &Viewer,
        id: TaskId,
        event: ReviewEvent,
        revision: Option<i64>,
    ) -> Result<(), Denial> {
        let (run, document) = self.editable(viewer, id).await?;
        let posted =
            || Denial::conflict("this review is no draft: it has been posted already, or was never held");
        let revised =
            || Denial::conflict("someone has saved another revision since; read it first").of("revision");
        if !document.is_draft {
            return Err(posted());
        }
        if revision.is_some_and(|read| read != document.revision()) {
            return Err(revised());
        }
        let author = self.unmoved(&run).await?.author;
        if let Some(why) =
            objection(&document, event, author.is_some_and(|it| it.eq_ignore_ascii_case(viewer.name())))
        {
            return Err(Denial::new(Ground::Forbidden, why).of("event"));
        }
        match self.store.post(id, &run.subject(), &document, viewer.name(), event).await? {
            Posted::Done => Ok(()),
            Posted::Already => Err(posted()),
            Posted::Revised => Err(revised()),
            Posted::Outdated => Err(Denial::conflict("this is stale: the pull request has a newer review")),
        }
    }

    async fn editable(&self, viewer: &Viewer, id: TaskId) -> Result<(Run, Document), Denial> {
        let run = self.run_to_steer(viewer, id).await?;
        let document = self.document(&run).await?;
        match self.store.latest_review(&run.subject()).await? {
            Some(newer) if newer != id => {
                Err(Denial::conflict(format!("this is stale: task {newer} is a newer review")))
            }
            _ => Ok((run, document)),
        }
    }
}

/// Why a draft may not be posted as `event`.
pub fn objection(document: &Document, event: ReviewEvent, is_author: bool) -> Option<&'static str> {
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

pub fn no_report(run: &Run) -> Denial {
    let when = if run.state.is_active() { " yet" } else { "" };
    Denial::conflict(format!("task {} is {}, and has no report{when}", run.id, run.state))
}
