//! What the API and the dashboard share. Every way to a task or a repository checks the viewer here.

use std::sync::Arc;

use super::sessions::Known;
use super::{Denial, Ground, Viewer};
use crate::config::{Problem, RepoSettings, SETTINGS_PATH, Settings};
use crate::domain::command::Role;
use crate::domain::run::{Run, Sight};
use crate::domain::{Pull, RepoId, Repository, TaskId};
use crate::github;
use crate::store::Store;

pub struct Steering {
    pub settings: Arc<Settings>,
    pub store: Store,
    github: Option<github::App>,
    pub(super) known: Known,
}

pub enum RepoRef<'a> {
    Id(RepoId),
    Name(&'a str),
}

impl Steering {
    pub fn new(settings: Arc<Settings>, store: Store, github: Option<github::App>) -> Self {
        Self { settings, store, github, known: Known::default() }
    }

    pub fn app(&self) -> Result<&github::App, Denial> {
        self.github.as_ref().ok_or_else(|| Denial::new(Ground::Unavailable, "Tribunal has no GitHub App yet"))
    }

    pub async fn run(&self, viewer: &Viewer, id: TaskId) -> Result<Run, Denial> {
        let run = self.store.run(id).await?.filter(|run| viewer.sight().has(run.repo_id));
        run.ok_or_else(|| Denial::new(Ground::NotFound, format!("there is no task {id}")).of("id"))
    }

    pub(super) async fn run_to_steer(&self, viewer: &Viewer, id: TaskId) -> Result<Run, Denial> {
        let run = self.run(viewer, id).await?;
        self.must_write(viewer, &run.repository).await.map(|()| run)
    }

    /// GitHub is asked about one that no event has told of yet.
    pub async fn repository(&self, viewer: &Viewer, wanted: RepoRef<'_>) -> Result<Repository, Denial> {
        let (sight, field) =
            (viewer.sight(), if matches!(wanted, RepoRef::Id(_)) { "repoId" } else { "repo" });
        let is_it = |it: &Repository| {
            let is_named = match wanted {
                RepoRef::Id(id) => it.id == id,
                RepoRef::Name(name) => it.name.to_string().eq_ignore_ascii_case(name),
            };
            is_named && sight.has(it.id) && self.settings.github.serves(it.name.owner())
        };
        let mut found = self.store.repositories(&sight).await?.into_iter().find(is_it);
        // Listing them all is too costly to let anyone bring it about by guessing.
        let may_exist = matches!((&wanted, &sight), (_, Sight::All))
            || matches!(wanted, RepoRef::Id(id) if sight.has(id));
        if found.is_none() && may_exist {
            for installation in self.app()?.installations().await?.iter().filter(|it| !it.is_suspended()) {
                found = found.or(self.app()?.repositories(installation.id).await?.into_iter().find(is_it));
            }
        }
        found.ok_or_else(|| {
            Denial::new(Ground::NotFound, "the App is not installed on such a repository").of(field)
        })
    }

    /// The settings on a repository's default branch.
    pub async fn repository_settings(
        &self,
        repository: &Repository,
    ) -> Result<Result<RepoSettings, Problem>, Denial> {
        let file = self.app()?.repository(repository).default_file(SETTINGS_PATH).await?;
        Ok(RepoSettings::of_file(file, &self.settings.defaults))
    }

    pub(super) async fn must_write(&self, viewer: &Viewer, repository: &Repository) -> Result<(), Denial> {
        match viewer {
            Viewer::Person { login, .. }
                if self.app()?.repository(repository).role(login).await? < Role::Writer =>
            {
                Err(Denial::new(Ground::Forbidden, format!("this needs write access to {}", repository.name)))
            }
            _ => Ok(()),
        }
    }

    /// The run's pull request, provided that it is still ready for review at the run's head.
    pub(super) async fn unmoved(&self, run: &Run) -> Result<Pull, Denial> {
        let pull = self.app()?.repository(&run.repository).pull(run.item_number).await?;
        is_ready(&pull)?;
        if pull.head != run.head || pull.base_branch != run.base_branch {
            let (was, now) = (run.head.short(), pull.head.short());
            return Err(Denial::conflict(format!(
                "this is stale: it is about {was}, and the pull request has moved to {now}"
            )));
        }
        Ok(pull)
    }
}

pub(super) fn is_ready(pull: &Pull) -> Result<(), Denial> {
    match (pull.open, pull.draft) {
        (false, _) => Err(Denial::conflict("the pull request is closed")),
        (_, true) => Err(Denial::conflict("the pull request is a draft; mark it as ready for review first")),
        _ => Ok(()),
    }
}
