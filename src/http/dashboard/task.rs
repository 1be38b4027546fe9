//! A task's page: its agents, and then its report with what can be done about it.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;

use super::format;
use super::layout::{Layout, Page};
use super::session::Session;
use super::timeline::Timeline;
use crate::domain::cross::{CrossReview, GateState, Issue};
use crate::domain::document::{Document, Edits, FindingEdit};
use crate::domain::fix::Fix;
use crate::domain::job::JobKind;
use crate::domain::task_view::{TaskState, TaskType, TaskView};
use crate::domain::text::utc_minute;
use crate::domain::verdict::ReviewEvent;
use crate::domain::{Finding, Item, Report, StageUsage, TaskId, Usage};
use crate::http::AppState;
use crate::http::api::Id;
use crate::render;
use crate::service::documents::why_not_postable;
use crate::store::Filter;

const MAX_RELATED: u32 = 20;

#[derive(Template)]
#[template(path = "task.html")]
struct TaskPage<'a> {
    layout: &'a Layout,
    task: &'a TaskView,
    address: String,
    may_write: bool,
    /// The task whose events the page follows.
    follows: Option<TaskId>,
    alert: Option<String>,
    timeline: Timeline,
    review: Option<ReviewView>,
    fix: Option<Fix>,
    cross_review: Option<CrossReview>,
    stages: Vec<StageUsage>,
    usage: Usage,
    /// The pull request's other tasks.
    related: Vec<TaskView>,
}

/// A review as its page shows it.
struct ReviewView {
    document: Document,
    report: Report,
    /// What the editor's fields hold.
    form: Edits,
    is_editing: bool,
    newer: Option<TaskId>,
    follow_ups: Vec<Issue>,
    /// Amendments, and updates of GitHub or Notion, that failed or are waiting.
    warnings: Vec<String>,
}

/// What was wrong with a form, and the edits that it held, so that they are not lost.
#[derive(Default)]
pub struct FormError {
    pub alert: Option<String>,
    pub unsaved: Option<Edits>,
}

pub async fn show(State(app): State<Arc<AppState>>, session: Session, Id(id): Id) -> Page {
    page(&app, &session, id, FormError::default()).await
}

pub(super) async fn page(app: &AppState, session: &Session, id: TaskId, form_error: FormError) -> Page {
    let (service, store) = (&app.service, &app.store);
    let task = &service.task(&session.viewer, id).await?;
    let of_pull =
        Filter { repository: Some(task.repo_id), pull: Some(task.item_number), ..Filter::default() };
    let mut related = store.tasks(&session.viewer.visibility(), &of_pull, MAX_RELATED).await?;
    related.retain(|other| other.id != id);
    let amendment = related.iter().find(|other| other.review_id == Some(id));
    let failed = amendment
        .filter(|it| it.outcome.is_none() && !it.state.is_active())
        .and_then(|it| it.reason.as_ref());
    let follows =
        [Some(task), amendment].into_iter().flatten().find(|it| it.state.is_active()).map(|it| it.id);
    let mut review = None;
    if let Some(document) = store.read().document(id).await? {
        let mut warnings =
            Vec::from_iter(failed.map(|reason| format!("The last amendment was not made: {reason}")));
        for (kind, place) in
            [(JobKind::Publish, "GitHub"), (JobKind::UpdatePosted, "GitHub"), (JobKind::Notion, "Notion")]
        {
            let Some(task) = store.read().last_task_of_review(kind, id).await? else { continue };
            match (task.state, task.reason) {
                (TaskState::Failed, Some(reason)) => {
                    warnings.push(format!("{place} does not have the latest revision: {reason}"))
                }
                (TaskState::Queued, Some(reason)) => warnings.push(format!(
                    "{place} will get the latest revision at {}: {reason}",
                    utc_minute(task.due_at)
                )),
                _ => {}
            }
        }
        review = Some(ReviewView {
            report: document.edited_report(),
            is_editing: form_error.unsaved.is_some(),
            form: document
                .parts(&[])
                .unwrap_or_default()
                .overridden_by(form_error.unsaved.unwrap_or_default()),
            newer: store.read().last_reported_review(&task.subject()).await?.filter(|latest| *latest != id),
            follow_ups: service.follow_ups(task).await?,
            warnings,
            document,
        });
    }
    let fix = service.fix(task).await?;
    let cross_review = service.cross_review(task).await?;
    let reported = [
        review.as_ref().map(|it| (it.report.review.stages.clone(), it.report.review.usage)),
        fix.as_ref().map(|it| (it.stages.clone(), it.usage)),
        cross_review.as_ref().map(|it| (it.stages.clone(), it.usage)),
    ];
    let (stages, usage) = match reported.into_iter().flatten().next() {
        Some(reported) => reported,
        None => {
            let stored = store.read().usage(id).await?;
            (stored.stages(&[]), stored.total())
        }
    };
    let layout = session.layout(format!("{} · {} #{}", task.type_name(), task.repo, task.item_number));
    layout.respond(&TaskPage {
        layout: &layout,
        task,
        address: format!(
            "{}/pull/{}",
            service.app()?.repository(&task.repository).web_url(),
            task.item_number
        ),
        may_write: session.viewer.may_write(task.repo_id),
        follows,
        alert: form_error.alert,
        timeline: Timeline::of(app, task).await?,
        review,
        fix: fix.filter(|fix| !task.state.is_active() || !fix.rounds.is_empty()),
        cross_review,
        stages,
        usage,
        related,
    })
}

impl ReviewView {
    /// Each heading that has findings, with them.
    fn sections(&self) -> Vec<(&'static str, Vec<&Finding>)> {
        render::SECTIONS
            .into_iter()
            .map(|(severity, heading)| (heading, render::section(&self.report, severity)))
            .filter(|it| !it.1.is_empty())
            .collect()
    }

    /// Each event's value and name, and why it cannot be chosen. Whether the poster is the author is asked later.
    fn events(&self) -> [(&'static str, &'static str, bool, Option<&'static str>); 3] {
        let suggested = self.report.event().unwrap_or(ReviewEvent::Comment);
        [
            (ReviewEvent::Comment, "COMMENT", "Comment"),
            (ReviewEvent::RequestChanges, "REQUEST_CHANGES", "Request changes"),
            (ReviewEvent::Approve, "APPROVE", "Approve"),
        ]
        .map(|(event, value, name)| {
            (value, name, event == suggested, why_not_postable(&self.document, event, false))
        })
    }

    fn checklist(&self) -> Vec<(&Item, bool)> {
        let review = &self.report.review;
        let missed: std::collections::BTreeSet<_> =
            review.coverage.missed.iter().map(|item| item.id).collect();
        let items = if review.manifest.is_empty() { &review.coverage.missed } else { &review.manifest };
        items.iter().map(|item| (item, !missed.contains(&item.id))).collect()
    }

    fn field(&self, finding: &Finding) -> FindingEdit {
        self.form.findings.get(finding.id.as_str()).cloned().unwrap_or_default()
    }
}
