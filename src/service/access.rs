//! Who may see and change what. Every way to a task or a repository checks the viewer here.

use std::sync::Arc;

use super::viewer::ViewerCache;
use super::{ErrorKind, ServiceError, Viewer};
use crate::config::{Layers, Policy, SETTINGS_PATH, Settings};
use crate::domain::command::Role;
use crate::domain::task_view::{TaskView, Visibility};
use crate::domain::{Pull, RepoId, RepoName, Repository, TaskId};
use crate::github::{self, RetryPolicy};
use crate::store::Store;

pub struct Service {
    pub settings: Arc<Settings>,
    pub store: Store,
    github: Option<github::App>,
    pub(super) viewers: ViewerCache,
}

#[derive(Clone, Copy)]
pub enum RepoRef<'a> {
    Id(RepoId),
    Name(&'a str),
}

impl Service {
    pub fn new(settings: Arc<Settings>, store: Store, github: Option<github::App>) -> Self {
        Self { settings, store, github, viewers: ViewerCache::default() }
    }

    pub fn app(&self) -> Result<&github::App, ServiceError> {
        self.github
            .as_ref()
            .ok_or_else(|| ServiceError::new(ErrorKind::Unavailable, "Tribunal has no GitHub App yet"))
    }

    pub async fn task(&self, viewer: &Viewer, id: TaskId) -> Result<TaskView, ServiceError> {
        let task = self.store.task(id).await?.filter(|task| viewer.visibility().has(task.repo_id));
        task.ok_or_else(|| {
            ServiceError::of_field(ErrorKind::NotFound, "id", format!("there is no task {id}"))
        })
    }

    pub(super) async fn writable_task(&self, viewer: &Viewer, id: TaskId) -> Result<TaskView, ServiceError> {
        let task = self.task(viewer, id).await?;
        self.require_writer(viewer, &task.repository).await?;
        Ok(task)
    }

    /// GitHub is asked about a repository that no webhook has named yet.
    pub async fn repository(&self, viewer: &Viewer, wanted: RepoRef<'_>) -> Result<Repository, ServiceError> {
        let visibility = viewer.visibility();
        let matches = |repository: &Repository| {
            let is_named = match wanted {
                RepoRef::Id(id) => repository.id == id,
                RepoRef::Name(name) => repository.name.to_string().eq_ignore_ascii_case(name),
            };
            is_named && visibility.has(repository.id) && self.settings.github.serves(repository.name.owner())
        };
        if let Some(found) = self.store.read().repositories(&visibility).await?.into_iter().find(matches) {
            return Ok(found);
        }
        // Listing all repositories is too costly to let anyone trigger it by guessing names.
        let (field, may_exist) = match wanted {
            RepoRef::Id(id) => ("repoId", visibility.has(id)),
            RepoRef::Name(_) => ("repo", matches!(visibility, Visibility::All)),
        };
        if may_exist {
            for installation in self.app()?.installations().await?.iter().filter(|it| !it.is_suspended()) {
                if let Some(found) =
                    self.app()?.repositories(installation.id).await?.into_iter().find(matches)
                {
                    return Ok(found);
                }
            }
        }
        Err(ServiceError::of_field(
            ErrorKind::NotFound,
            field,
            "the App is not installed on such a repository",
        ))
    }

    /// The operator's settings, with the shared file as it is now. That file's own repository has it as its own.
    pub async fn settings_for(&self, repository: &Repository) -> Result<Arc<Settings>, ServiceError> {
        let is_other =
            |name: &&RepoName| !name.to_string().eq_ignore_ascii_case(&repository.name.to_string());
        let Some(name) = self.settings.github.shared_settings.as_ref().filter(is_other) else {
            return Ok(self.settings.clone());
        };
        let file = match self.app()?.shared_settings(name).await {
            Err(error) if error.retry_policy() != RetryPolicy::GiveUp => return Err(error.into()),
            file => file.map_err(|error| error.to_string()),
        };
        Ok(Arc::new(self.settings.with_shared(file)))
    }

    /// With the repository's file from its default branch.
    pub async fn layers(&self, repository: &Repository) -> Result<Layers, ServiceError> {
        let file = self.app()?.repository(repository).read_default_branch_file(SETTINGS_PATH).await?;
        Ok(Layers::new(self.settings_for(repository).await?, file))
    }

    pub async fn policy(&self, repository: &Repository) -> Result<Policy, ServiceError> {
        Ok(self.layers(repository).await?.policy())
    }

    pub(super) async fn require_writer(
        &self,
        viewer: &Viewer,
        repository: &Repository,
    ) -> Result<Role, ServiceError> {
        let role = match viewer {
            Viewer::Operator => Role::Maintainer,
            Viewer::Token { may_write: true, .. } => Role::Writer,
            Viewer::Token { may_write: false, .. } => Role::Reader,
            Viewer::Person { login, .. } => self.app()?.repository(repository).role(login).await?,
        };
        if role < Role::Writer {
            let message = format!("this needs write access to {}", repository.name);
            return Err(ServiceError::new(ErrorKind::Forbidden, message));
        }
        Ok(role)
    }

    /// Anyone can open a pull request on a public repository, and each would spend the operator's money.
    pub async fn is_from_outsider(&self, pull: &Pull) -> Result<bool, ServiceError> {
        if !(pull.public && pull.from_fork) {
            return Ok(false);
        }
        let Some(author) = &pull.author else { return Ok(true) };
        Ok(self.app()?.repository(&pull.repository).role(author).await? < Role::Writer)
    }
}
