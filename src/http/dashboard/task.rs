//! A run's page: its result and what can be done about it, its agents, and its cost.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;

use super::layout::{Layout, Page, PageError};
use super::review::{EventChoice, ReviewView};
use super::session::{Fields, Session, label_of_field};
use super::timeline::Timeline;
use super::{editor, format};
use crate::domain::cross::{CrossReview, GateState};
use crate::domain::document::Edits;
use crate::domain::fix::Fix;
use crate::domain::job::{Job, JobKind};
use crate::domain::proof::ProofReport;
use crate::domain::task_view::{TaskState, TaskType, TaskView};
use crate::domain::verdict::Outcome;
use crate::domain::{Finding, StageUsage, TaskId, Usage};
use crate::http::AppState;
use crate::http::api::Id;
use crate::render;
use crate::service::ledgers;
use crate::store::StoredPull;

#[derive(Template)]
#[template(path = "task.html")]
struct TaskPage<'a> {
    layout: &'a Layout,
    task: &'a TaskView,
    address: String,
    feedback: &'a Feedback,
    /// Text of the failed form that has no field on this page, each with a label.
    typed: Vec<(String, String)>,
    may_cancel: bool,
    rerun: Option<Rerun>,
    /// Why the last amendment of this review was not made, or that it is under way.
    amendment: Option<String>,
    timeline: Timeline,
    review: Option<ReviewView>,
    fix: Option<Fix>,
    /// The findings that a fix was given.
    given: Vec<Finding>,
    cross_review: Option<CrossReview>,
    proof_report: Option<ProofReport>,
    stages: Vec<StageUsage>,
    usage: Usage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Rerun {
    /// It left something undone.
    Again,
    /// It is a complete review, so only a full one would read anything.
    InFull,
}

/// What came of the form that led to the page.
#[derive(Default)]
pub struct Feedback {
    /// Present if it succeeded. Empty if the page itself shows that.
    pub notice: Option<&'static str>,
    pub alert: Option<String>,
    /// The form that failed, so that its fields are not lost.
    pub form: Fields,
    /// Its changes to the wording, if they were not saved.
    pub unsaved: Option<Edits>,
}

pub async fn show(State(app): State<Arc<AppState>>, session: Session, Id(id): Id, uri: Uri) -> Page {
    let notice = match Fields::from_query(&uri).get("done") {
        "saved" => Some("Saved."),
        "unchanged" => Some("Nothing had changed, so there is no new revision."),
        "dismissed" => Some("Dismissed."),
        "dismissed-later" => Some("Dismissed. The next review of this pull request will show that."),
        "started" => Some(""),
        _ => None,
    };
    page(&app, &session, id, &Feedback { notice, ..Feedback::default() }).await
}

pub(super) async fn page(app: &AppState, session: &Session, id: TaskId, feedback: &Feedback) -> Page {
    let service = &app.service;
    let task = &service.task(&session.viewer, id).await?;
    // This is read first, so that a task that ends meanwhile makes the page load again.
    let timeline = Timeline::of(app, task).await?;
    let pull = app.store.read().pull(&task.subject()).await?;
    let mut review = None;
    if let Some(document) = app.store.read().document(id).await? {
        let view = review.insert(ReviewView::of(app, session, task, &pull, document).await?);
        view.form = view.form.clone().overridden_by(feedback.unsaved.clone().unwrap_or_default());
    }
    let fix = service.fix(task).await?;
    let cross_review = service.cross_review(task).await?;
    let proof_report = service.proof_report(task).await?;
    let reported = [
        review.as_ref().map(|it| (it.report.review.stages.clone(), it.report.review.usage)),
        fix.as_ref().map(|it| (it.stages.clone(), it.usage)),
        cross_review.as_ref().map(|it| (it.stages.clone(), it.usage)),
    ];
    let (stages, usage) = match reported.into_iter().flatten().next() {
        Some(reported) => reported,
        None => {
            let stored = app.store.read().usage(id).await?;
            (stored.stages(&[]), stored.total())
        }
    };
    let may_write = session.viewer.may_write(task.repo_id);
    let layout =
        session.layout("/runs", format!("{} · {} #{}", task.type_name(), task.repo, task.item_number));
    layout.respond(&TaskPage {
        layout: &layout,
        task,
        address: format!(
            "{}/pull/{}",
            service.app()?.repository(&task.repository).web_url(),
            task.item_number
        ),
        feedback,
        typed: text_without_field(feedback, review.as_ref()),
        may_cancel: may_write && task.state.is_active(),
        rerun: if may_write { rerun(app, task, &pull, review.as_ref()).await? } else { None },
        amendment: amendment(app, id).await?,
        timeline,
        review,
        given: findings_given(app, task, fix.as_ref()).await?,
        fix: fix.filter(|fix| !task.state.is_active() || !fix.rounds.is_empty()),
        cross_review,
        proof_report,
        stages,
        usage,
    })
}

impl TaskPage<'_> {
    /// Those of a fix that was refused. A dismissal's form names a finding too, and has a reason.
    fn ticked_findings(&self) -> Vec<String> {
        let form = &self.feedback.form;
        if form.find("reason").is_some() { Vec::new() } else { form.all("finding") }
    }

    /// A choice that was sent and can be made stays chosen.
    fn is_chosen(&self, event: &EventChoice) -> bool {
        let mut choices = self.review.iter().flat_map(ReviewView::events);
        match choices.find(|it| it.why_not.is_none() && it.value == self.feedback.form.get("event")) {
            Some(sent) => sent.value == event.value,
            None => event.is_suggested,
        }
    }
}

fn text_without_field(feedback: &Feedback, review: Option<&ReviewView>) -> Vec<(String, String)> {
    let editable = review.filter(|review| review.may_edit);
    let mut fields = editable.and_then(|review| review.document.parts(&[]).ok()).unwrap_or_default();
    if fields.findings.is_empty() {
        fields.strengths = None;
    }
    let fields = editor::texts_of(&fields);
    let mut texts = feedback.unsaved.as_ref().map(editor::texts_of).unwrap_or_default();
    texts.retain(|(name, _)| fields.iter().all(|(field, _)| field != name));

    let form = &feedback.form;
    if editable.is_none() {
        texts.push(("instruction".to_owned(), form.get("instruction").to_owned()));
    }
    if !review.is_some_and(|review| review.offers_dismissal(form.get("finding"))) {
        texts.push(("reason".to_owned(), form.get("reason").to_owned()));
    }
    texts.retain(|(_, text)| !text.is_empty());
    texts.into_iter().filter_map(|(name, text)| Some((label_of_field(&name)?, text))).collect()
}

/// `None` if running it again would be refused, or would do nothing.
async fn rerun(
    app: &AppState,
    task: &TaskView,
    pull: &StoredPull,
    review: Option<&ReviewView>,
) -> Result<Option<Rerun>, PageError> {
    let tx = &mut app.store.read();
    let subject = task.subject();
    let is_busy = task.state.is_active() || tx.active_task(task.task_type.kind(), &subject).await?.is_some();
    if is_busy || !pull.is_ready_at(&subject) {
        return Ok(None);
    }
    let can_rerun = match task.task_type {
        TaskType::Review => {
            let latest = tx.last_review_of_head(&subject).await?;
            if latest.is_none_or(|latest| latest.id != task.id || latest.is_exempt) {
                return Ok(None);
            }
            match review.map(|review| &review.report) {
                Some(report) if report.review.is_complete() => return Ok(Some(Rerun::InFull)),
                // If every file is excluded, there is nothing to read.
                Some(report) => report.outcome != Outcome::Skipped || report.review.base.is_none(),
                None => true,
            }
        }
        TaskType::Resolve => {
            !matches!(task.outcome.as_deref(), Some("fixed" | "nothing-to-fix"))
                && app.service.offers(task).await.fix
        }
        TaskType::Prove => {
            !matches!(task.outcome.as_deref(), Some("reproduced" | "not-reproduced"))
                && app.service.offers(task).await.prove
        }
        TaskType::CrossReview => true,
        TaskType::Amend => {
            task.outcome.is_none() && tx.last_reported_review(&subject).await? == task.review_id
        }
    };
    Ok(can_rerun.then_some(Rerun::Again))
}

async fn amendment(app: &AppState, review: TaskId) -> Result<Option<String>, PageError> {
    let Some(task) = app.store.read().last_task_of_review(JobKind::Amend, review).await? else {
        return Ok(None);
    };
    Ok(match (task.state, task.reason) {
        (TaskState::Queued | TaskState::Running, _) => Some("A model is amending this review.".to_owned()),
        (TaskState::Succeeded, _) | (_, None) => None,
        (_, Some(reason)) => {
            Some(format!("The last amendment was not made: {}.", reason.trim_end_matches('.')))
        }
    })
}

/// Until a fix has begun, they are known only from its request.
async fn findings_given(
    app: &AppState,
    task: &TaskView,
    fix: Option<&Fix>,
) -> Result<Vec<Finding>, PageError> {
    if task.task_type != TaskType::Resolve {
        return Ok(Vec::new());
    }
    if let Some(fix) = fix.filter(|fix| !fix.findings.is_empty()) {
        return Ok(fix.findings.clone());
    }
    let tx = &mut app.store.read();
    let Job::Fix(request) = tx.job(task.id).await? else { return Ok(Vec::new()) };
    let ledger = ledgers::load(tx, &task.subject()).await?;
    if task.state.is_active() {
        return Ok(request.selection.pick(ledger.open_findings()).unwrap_or_default());
    }
    let findings = ledger.entries.into_iter().map(|entry| entry.finding);
    Ok(findings.filter(|finding| request.selection.ids.contains(&finding.id.to_string())).collect())
}
