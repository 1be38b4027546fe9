//! A repository's page: its tasks, the latest proposals, what it remembers, its decisions and its effective settings.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;

use super::format;
use super::layout::{Layout, Page};
use super::overview::Activity;
use super::session::Session;
use crate::config::EffectiveSetting;
use crate::domain::ledger::DecisionKind;
use crate::domain::memory::Memory;
use crate::domain::proposal::Proposal;
use crate::domain::task_view::{Visibility, Waiver};
use crate::domain::{RepoId, Repository};
use crate::http::AppState;
use crate::http::api::Id;
use crate::service::RepoRef;

const MAX_WAIVERS: u32 = 200;

#[derive(Template)]
#[template(path = "repository.html")]
struct RepositoryPage<'a> {
    layout: &'a Layout,
    repository: &'a Repository,
    address: String,
    may_write: bool,
    activity: Activity,
    settings: Vec<EffectiveSetting>,
    warning: Option<String>,
    waivers: Vec<Waiver>,
    memories: Vec<Memory>,
    /// With the time at which they were made.
    proposals: Option<(Vec<Proposal>, i64)>,
}

pub async fn show(State(app): State<Arc<AppState>>, session: Session, Id(id): Id, uri: Uri) -> Page {
    let service = &app.service;
    let repository = &service.repository(&session.viewer, RepoRef::Id(RepoId(id.0))).await?;
    let (settings, warning) = match service.layers(repository).await {
        Ok(layers) => (
            layers.effective(),
            layers.problem().map(|problem| format!("{problem} No review can pass until that is fixed.")),
        ),
        Err(error) => (Vec::new(), Some(format!("The settings could not be read: {error}."))),
    };
    let layout = session.layout(repository.name.to_string());
    layout.respond(&RepositoryPage {
        layout: &layout,
        repository,
        address: service.app()?.repository(repository).web_url(),
        may_write: session.viewer.may_write(repository.id),
        activity: Activity::of(&app, &Visibility::Only(vec![repository.id]), &uri).await?,
        settings,
        warning,
        waivers: app.store.read().waivers(repository.id, MAX_WAIVERS).await?,
        memories: app.store.read().memories(repository.id).await?,
        proposals: app.store.proposals(repository.id).await?,
    })
}
