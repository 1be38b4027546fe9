//! A pull request's page: its verdict, its findings, its runs and decisions, and what they cost.

use std::cmp::Reverse;
use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;

use super::format;
use super::layout::{Layout, Page};
use super::runs::RunList;
use super::session::{Fields, Session};
use crate::domain::ledger::{self, DecisionKind, Entry};
use crate::domain::pull_view::{PullState, PullSummary, TotalCost};
use crate::domain::task_view::{Visibility, Waiver};
use crate::domain::{Finding, RepoId, Sha, TaskId};
use crate::http::AppState;
use crate::http::api::PullPath;
use crate::render;
use crate::service::PullDetails;
use crate::store::{Filter, WaiverFilter};

const RUNS_PER_PAGE: usize = 100;
const MAX_DECISIONS: u32 = 1000;

#[derive(Template)]
#[template(path = "pull.html")]
struct PullPage<'a> {
    layout: &'a Layout,
    pull: PullSummary,
    repo_id: RepoId,
    address: String,
    cost: TotalCost,
    /// The latest review of the head, or else the latest with a report.
    latest: Option<TaskId>,
    /// The review whose page shows the findings.
    reported: Option<TaskId>,
    /// The commit that the findings are about, if that is not the head.
    earlier_head: Option<Sha>,
    findings: Vec<FindingRow>,
    runs: RunList,
    waivers: Vec<Waiver>,
}

struct FindingRow {
    finding: Finding,
    /// Also a CSS class.
    state: &'static str,
    /// How it was closed.
    detail: String,
}

pub async fn show(
    State(app): State<Arc<AppState>>,
    session: Session,
    PullPath(name, number): PullPath,
    uri: Uri,
) -> Page {
    let PullDetails { subject, view, ledger } = app.service.pull(&session.viewer, &name, number).await?;
    let repo_id = subject.repository.id;
    let visibility = Visibility::Only(vec![repo_id]);
    let tx = &mut app.store.read();
    let reported = tx.last_reported_review(&subject).await?;
    let latest = tx.last_review_of_head(&subject).await?.map(|review| review.id).or(reported);
    let gate = tx
        .last_report(&subject)
        .await?
        .map(|report| report.gate)
        .filter(|_| view.summary.tone() == "blocked");

    let mut findings: Vec<_> = ledger.entries.into_iter().map(FindingRow::of).collect();
    for row in findings.iter_mut().filter(|row| row.state == "open") {
        if gate.is_some_and(|gate| gate.blocks(&row.finding)) {
            row.state = "blocks";
        }
    }
    findings.sort_by_key(|row| (row.state != "blocks", row.state != "open", Reverse(row.finding.severity)));

    let before = Fields::from_query(&uri).number("before").ok().map(TaskId);
    let filter = Filter { repository: Some(repo_id), pull: Some(number), before, ..Filter::default() };
    let decisions = WaiverFilter { pull: Some(number), before: None };
    let layout = session.layout("/", format!("{} #{number}", view.summary.repo));
    layout.respond(&PullPage {
        layout: &layout,
        repo_id,
        address: format!("{}/pull/{number}", app.service.app()?.repository(&subject.repository).web_url()),
        cost: view.cost,
        latest,
        reported,
        earlier_head: view.reviewed_head.filter(|head| *head != subject.head),
        findings,
        runs: RunList::of(&app, &visibility, &filter, RUNS_PER_PAGE).await?,
        waivers: app.service.waivers(&visibility, decisions, MAX_DECISIONS).await?,
        pull: view.summary,
    })
}

impl FindingRow {
    fn of(Entry { finding, state, .. }: Entry) -> Self {
        let (state, detail) = match state {
            ledger::State::Open => ("open", String::new()),
            ledger::State::Fixed(evidence) => ("fixed", evidence.reason),
            ledger::State::Dismissed(decision) => {
                let state = if decision.is_withdrawal() { "withdrawn" } else { "dismissed" };
                let who = format::sentence(&render::closed_by(&decision, str::to_owned));
                (state, format!("{who} {}", decision.reason))
            }
        };
        Self { finding, state, detail }
    }
}
