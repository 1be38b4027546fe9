//! A review as its page shows it: the verdict, the findings, and the actions that will work.

use super::editor::{self, RevisionView};
use super::finding::FindingCard;
use super::layout::PageError;
use super::session::Session;
use crate::domain::cross::Issue;
use crate::domain::document::{Document, Edits, FindingEdit};
use crate::domain::job::JobKind;
use crate::domain::task_view::{TaskState, TaskView};
use crate::domain::text::utc_minute;
use crate::domain::verdict::{Mode, ReviewEvent};
use crate::domain::{Finding, Item, Report, TaskId};
use crate::http::AppState;
use crate::publish::Posted;
use crate::render::{self, Links};
use crate::service::Offers;
use crate::service::documents::why_not_postable;
use crate::service::proofs::{self, StoredProof};
use crate::store::{StoredPull, TaskStatus, Tx};

pub struct ReviewView {
    pub document: Document,
    /// In its latest wording.
    pub report: Report,
    pub links: Links,
    /// Each heading that has findings, with them.
    pub sections: Vec<(&'static str, Vec<FindingCard>)>,
    /// What the editor's fields hold.
    pub form: Edits,
    pub revisions: Vec<RevisionView>,
    pub newer: Option<TaskId>,
    pub follow_ups: Vec<Issue>,
    pub warnings: Vec<Warning>,
    /// It is on its way to GitHub.
    pub is_posting: bool,
    pub may_edit: bool,
    pub may_post: bool,
    pub may_fix: bool,
    pub may_prove: bool,
    proofs: Vec<StoredProof>,
    pub running_fix: Option<TaskId>,
    is_author: bool,
}

/// An update of GitHub or Notion that failed or is waiting.
pub struct Warning {
    pub text: String,
    /// Saving tries it again.
    pub can_retry: bool,
}

pub struct EventChoice {
    pub value: String,
    pub name: &'static str,
    pub is_suggested: bool,
    pub why_not: Option<&'static str>,
}

impl ReviewView {
    pub(super) async fn of(
        app: &AppState,
        session: &Session,
        task: &TaskView,
        pull: &StoredPull,
        document: Document,
    ) -> Result<Self, PageError> {
        let tx = &mut app.store.read();
        let subject = task.subject();
        let report = document.edited_report();
        let repository = app.service.app()?.repository(&task.repository).web_url();
        let newer = tx.last_reported_review(&subject).await?.filter(|latest| *latest != task.id);
        let has_content = report.review.strategy.is_some() || !report.review.findings.is_empty();
        let may_edit = session.viewer.may_write(task.repo_id) && newer.is_none() && has_content;
        let is_author =
            pull.author.as_ref().is_some_and(|author| author.eq_ignore_ascii_case(session.viewer.name()));
        let is_current =
            pull.is_ready_at(&subject) && tx.active_task(JobKind::Review, &subject).await?.is_none();
        let running_fix = tx.active_task(JobKind::Fix, &subject).await?.map(|fix| fix.id);
        let has_work = may_edit && is_current && !report.review.findings.is_empty();
        let offers = if has_work { app.service.offers(task).await } else { Offers::default() };

        let card = |finding: &Finding| {
            let needs_someone_else = is_author
                && !report.gate.author_may_dismiss
                && report.gate.can_block(finding, &report.review.findings);
            FindingCard {
                is_omitted: document.omits(finding),
                may_dismiss: may_edit && is_current && !needs_someone_else,
                ..FindingCard::new(finding, &report, &repository)
            }
        };
        let mut sections = Vec::new();
        for (severity, heading) in render::SECTIONS {
            let cards: Vec<_> = render::section(&report, severity).into_iter().map(card).collect();
            if !cards.is_empty() {
                sections.push((heading, cards));
            }
        }
        let is_posted = tx.review(task.id).await?.is_posted;
        Ok(Self {
            links: Links::to(repository).with_typed(&document),
            sections,
            form: document.parts(&[]).unwrap_or_default(),
            revisions: editor::revisions(&document),
            newer,
            follow_ups: app.service.follow_ups(task).await?,
            warnings: warnings(tx, task, &document, is_posted).await?,
            is_posting: !is_posted && tx.active_task(JobKind::Publish, &subject).await?.is_some(),
            may_edit,
            may_post: may_edit && document.is_draft && is_current,
            may_fix: offers.fix && running_fix.is_none(),
            may_prove: offers.prove && !document.is_draft,
            proofs: proofs::of_pull(tx, &subject).await?,
            running_fix,
            is_author,
            report,
            document,
        })
    }

    /// The CSS class of the verdict.
    pub fn tone(&self) -> String {
        match self.report.gate.mode {
            _ if self.document.is_draft => "held".to_owned(),
            Mode::Advisory => "neutral".to_owned(),
            Mode::Blocking => self.report.outcome.to_string(),
        }
    }

    /// The findings that fail the check, each by itself or together by their risk.
    pub fn blockers(&self) -> Vec<&Finding> {
        if self.report.gate.mode == Mode::Advisory { Vec::new() } else { self.report.blockers() }
    }

    pub fn proof_of(&self, finding: &Finding) -> Option<&StoredProof> {
        proofs::latest(&self.proofs, &finding.id)
    }

    pub fn events(&self) -> [EventChoice; 3] {
        let why_not = |event| why_not_postable(&self.document, event, self.is_author);
        let suggested =
            self.report.event().filter(|event| why_not(*event).is_none()).unwrap_or(ReviewEvent::Comment);
        [
            (ReviewEvent::Comment, "Comment"),
            (ReviewEvent::RequestChanges, "Request changes"),
            (ReviewEvent::Approve, "Approve"),
        ]
        .map(|(event, name)| EventChoice {
            value: event.to_string(),
            name,
            is_suggested: event == suggested,
            why_not: why_not(event),
        })
    }

    pub fn checklist(&self) -> Vec<(&Item, bool)> {
        let review = &self.report.review;
        let missed: std::collections::BTreeSet<_> =
            review.coverage.missed.iter().map(|item| item.id).collect();
        let items = if review.manifest.is_empty() { &review.coverage.missed } else { &review.manifest };
        items.iter().map(|item| (item, !missed.contains(&item.id))).collect()
    }

    pub fn field(&self, finding: &Finding) -> FindingEdit {
        self.form.findings.get(finding.id.as_str()).cloned().unwrap_or_default()
    }

    pub fn offers_dismissal(&self, id: &str) -> bool {
        self.sections
            .iter()
            .flat_map(|(_, cards)| cards)
            .any(|card| card.may_dismiss && card.finding.id.as_str() == id)
    }
}

async fn warnings(
    tx: &mut Tx,
    task: &TaskView,
    document: &Document,
    is_posted: bool,
) -> Result<Vec<Warning>, PageError> {
    let not_published = match (document.is_draft, is_posted) {
        (true, _) => "The draft was not posted",
        (false, false) => "The review is not on GitHub",
        (false, true) => "The findings' threads are not updated",
    };
    let mut warnings = Vec::new();
    if let Some(publish) = tx.last_task_of_review(JobKind::Publish, task.id).await? {
        let notes = tx.result::<Posted>(publish.id).await?.unwrap_or_default().notes;
        warnings.extend(notes.into_iter().map(|text| Warning { text, can_retry: false }));
        warnings.extend(warning(not_published, publish).map(|it| Warning { can_retry: false, ..it }));
    }
    let update = tx.last_update_of_posted(&task.subject()).await?.filter(|_| !document.is_draft);
    warnings.extend(update.and_then(|it| warning("GitHub does not have the latest wording", it)));
    let copy = tx.last_task_of_review(JobKind::Notion, task.id).await?;
    warnings.extend(copy.and_then(|it| warning("Notion does not have the latest wording", it)));
    Ok(warnings)
}

/// `None` unless the task has failed or is waiting to be retried.
fn warning(what: &str, task: TaskStatus) -> Option<Warning> {
    let reason = task.reason.as_deref()?.trim_end_matches('.');
    match task.state {
        TaskState::Failed => Some(Warning { text: format!("{what}: {reason}."), can_retry: true }),
        TaskState::Queued => {
            let text = format!("{what}: {reason}. It is tried again by {}.", utc_minute(task.due_at));
            Some(Warning { text, can_retry: false })
        }
        _ => None,
    }
}
