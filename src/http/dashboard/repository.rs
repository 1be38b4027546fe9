//! A repository's page: its runs, the latest proposals, the settings in force, and the record of dismissals and overrides.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;

use super::frame::{Frame, Page};
use super::overview::Activity;
use super::visit::Visit;
use super::words;
use crate::config::{self, EffectiveSetting, SETTINGS_PATH};
use crate::domain::proposal::Proposal;
use crate::domain::task_view::{Visibility, Waiver};
use crate::domain::{RepoId, Repository};
use crate::http::Shared;
use crate::http::api::Id;
use crate::service::RepoRef;

const MAX_WAIVERS: u32 = 200;

#[derive(Template)]
#[template(path = "repository.html")]
struct RepositoryPage<'a> {
    frame: &'a Frame,
    repository: &'a Repository,
    address: String,
    may_write: bool,
    activity: Activity,
    settings: Vec<EffectiveSetting>,
    warning: Option<String>,
    waivers: Vec<Waiver>,
    /// With the time at which they were made.
    proposals: Option<(Vec<Proposal>, i64)>,
}

pub async fn show(State(shared): State<Arc<Shared>>, visit: Visit, Id(id): Id, uri: Uri) -> Page {
    let service = &shared.service;
    let repository = &service.repository(&visit.viewer, RepoRef::Id(RepoId(id.0))).await?;
    let (settings, warning) = match service.repository_settings(repository).await {
        Ok(Ok(written)) => (config::effective_settings(&shared.settings, &written), None),
        Ok(Err(problem)) => {
            (Vec::new(), Some(format!("{SETTINGS_PATH} is broken, so no review can pass: {problem}.")))
        }
        Err(denial) => (Vec::new(), Some(format!("The settings could not be read: {denial}."))),
    };
    let frame = visit.frame(repository.name.to_string());
    frame.respond(&RepositoryPage {
        frame: &frame,
        repository,
        address: service.app()?.repository(repository).web_url(),
        may_write: visit.viewer.may_write(repository.id),
        activity: Activity::of(&shared, &Visibility::Only(vec![repository.id]), &uri).await?,
        settings,
        warning,
        waivers: shared.store.read().waivers(repository.id, MAX_WAIVERS).await?,
        proposals: shared.store.proposals(repository.id).await?,
    })
}
