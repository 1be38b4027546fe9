//! A repository's effective settings, and where each comes from.

use std::sync::Arc;

use askama::Template;
use axum::extract::State;
use axum::http::Uri;

use super::layout::{Layout, Page};
use super::session::{Fields, Session};
use crate::config::EffectiveSetting;
use crate::domain::Repository;
use crate::http::AppState;
use crate::service::RepoRef;

#[derive(Template)]
#[template(path = "settings-table.html")]
pub struct SettingsTable {
    settings: Vec<EffectiveSetting>,
    warning: Option<String>,
}

#[derive(Template)]
#[template(path = "settings.html")]
struct SettingsPage<'a> {
    layout: &'a Layout,
    repositories: Vec<Repository>,
    /// Absent if there is no repository.
    shown: Option<(Repository, SettingsTable)>,
}

impl SettingsTable {
    pub(super) async fn of(app: &AppState, repository: &Repository) -> Self {
        match app.service.layers(repository).await {
            Ok(layers) => Self {
                settings: layers.effective(),
                warning: layers
                    .problem()
                    .map(|problem| format!("{problem} No review can pass until that is fixed.")),
            },
            Err(error) => Self {
                settings: Vec::new(),
                warning: Some(format!("The settings could not be read: {error}.")),
            },
        }
    }
}

pub async fn show(State(app): State<Arc<AppState>>, session: Session, uri: Uri) -> Page {
    let repositories = app.store.read().repositories(&session.viewer.visibility()).await?;
    let repository = match Fields::from_query(&uri).get("repo") {
        "" => repositories.first().cloned(),
        name => Some(app.service.repository(&session.viewer, RepoRef::Name(name)).await?),
    };
    let mut shown = None;
    if let Some(repository) = repository {
        let table = SettingsTable::of(&app, &repository).await;
        shown = Some((repository, table));
    }
    let layout = session.layout("/settings", "Settings");
    layout.respond(&SettingsPage { layout: &layout, repositories, shown })
}
