//! What the jobs share: the adapters, and the inputs of the engines.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

use super::task_store::TaskStore;
use crate::config::{Layers, Policy, RepoSettings, SETTINGS_PATH, Settings};
use crate::domain::command::Source;
use crate::domain::{Context, Event, Ledger, Progress, Pull, RepoPath, TaskId};
use crate::github::{self, Client};
use crate::queue::JobError;
use crate::render::Links;
use crate::service::{Service, ServiceError};
use crate::store::{Lease, Store};
use crate::{fix, git, llm, notion, publish, review};

pub struct Worker {
    pub settings: Arc<Settings>,
    pub store: Store,
    pub service: Service,
    pub github: github::App,
    pub mirrors: git::Mirrors,
    pub models: llm::Models,
    pub notion: Option<notion::Notion>,
    /// It is a `tribunal worker`, and so can leave to other workers what it cannot do.
    pub has_peers: bool,
}

impl Worker {
    pub(super) fn client(&self, lease: &Lease) -> Client {
        self.github.repository(&lease.task.subject.repository)
    }

    pub(super) fn task_store(&self, lease: &Lease) -> Arc<TaskStore> {
        Arc::new(TaskStore::new(self.store.clone(), lease.clone()))
    }

    /// Posts the task's one reply.
    pub(super) async fn reply(&self, lease: &Lease, source: Source, text: &str) -> Result<(), JobError> {
        self.reply_with(&self.client(lease), lease, source, text).await
    }

    pub(super) async fn reply_with(
        &self,
        client: &Client,
        lease: &Lease,
        source: Source,
        text: &str,
    ) -> Result<(), JobError> {
        let checkpoints = self.task_store(lease);
        let posted = publish::reply(client, &*checkpoints, &lease.task, source, None, text).await;
        posted.map_err(|error| checkpoints.cause_of(error))
    }

    /// The task's page on the dashboard.
    pub(super) fn page_of(&self, lease: &Lease) -> String {
        self.settings.dashboard_url(lease.task.id).unwrap_or_else(|| format!("/runs/{}", lease.task.id))
    }

    pub(super) async fn publish_plan(
        &self,
        client: &Client,
        review: TaskId,
    ) -> Result<publish::Plan, JobError> {
        let document = self.store.read().require_document(review).await?;
        Ok(publish::Plan::of(&document, Links::to(client.web_url())))
    }

    pub(super) async fn check_out_with_context(
        &self,
        pull: &Pull,
    ) -> Result<(git::Checkout, Context), JobError> {
        let client = self.github.repository(&pull.repository);
        tokio::try_join!(self.check_out(pull), async { Ok(client.context(pull).await?) })
    }

    pub(super) async fn check_out(&self, pull: &Pull) -> Result<git::Checkout, JobError> {
        let remote = self.github.repository(&pull.repository).git_remote().await?;
        Ok(self.mirrors.check_out(git::Fetch::of_pull(pull, remote)).await?)
    }

    /// With the repository's file from the default branch. `checkout` saves a fetch if there is one.
    pub(super) async fn layers(
        &self,
        pull: &Pull,
        checkout: Option<&git::Checkout>,
    ) -> Result<Layers, JobError> {
        let path = RepoPath::new(SETTINGS_PATH);
        let file = match checkout {
            Some(checkout) => checkout.trusted_file(&path).await?,
            None => {
                let remote = self.github.repository(&pull.repository).git_remote().await?;
                self.mirrors.trusted_file(pull.repository.id, &remote, &pull.default_branch, path).await?
            }
        };
        Ok(Layers::new(self.service.settings_for(&pull.repository).await?, file))
    }

    pub(super) async fn policy(
        &self,
        pull: &Pull,
        checkout: Option<&git::Checkout>,
    ) -> Result<Policy, JobError> {
        Ok(self.layers(pull, checkout).await?.policy())
    }

    /// For work that goes on without the repository's settings if they cannot be read in time.
    pub(super) async fn policy_within(&self, lease: &Lease, limit: Duration) -> Option<Policy> {
        let policy =
            async { self.policy(&self.client(lease).pull(lease.task.subject.pull).await?, None).await };
        timeout(limit, policy).await.ok()?.ok()
    }

    pub(super) fn fix_context<'a>(
        &'a self,
        checkout: &'a git::Checkout,
        policy: &'a Policy,
        store: Arc<TaskStore>,
    ) -> fix::FixContext<'a> {
        fix::FixContext {
            checkout,
            policy,
            models: &self.models,
            progress: progress(store.lease(), Arc::default()),
            store,
        }
    }

    pub(super) async fn review_input<'a>(
        &'a self,
        checkout: &'a git::Checkout,
        context: Context,
        settings: &'a Settings,
        ledger: Ledger,
        store: Arc<TaskStore>,
    ) -> Result<review::Input<'a>, JobError> {
        Ok(review::Input {
            checkout,
            context,
            settings,
            overrides: RepoSettings::default(),
            models: &self.models,
            progress: progress(store.lease(), Arc::default()),
            memories: self.store.read().memories(store.lease().task.subject.repository.id).await?,
            store,
            ledger,
            full: false,
        })
    }
}

/// Stores every event, and notifies `has_work` once the review has something to read. The log gets only the stage,
/// since the rest can quote the code.
pub fn progress(lease: &Lease, has_work: Arc<Notify>) -> Progress {
    let span = tracing::Span::current();
    let lease = lease.clone();
    let role = |label: &str| label.split(' ').next().unwrap_or_default().to_owned();
    Arc::new(move |event| {
        match &event {
            Event::Planned { strategy, items } => {
                tracing::debug!(parent: &span, %strategy, items, "planned");
                if *items > 0 {
                    has_work.notify_one();
                }
            }
            Event::Started { label } => {
                tracing::debug!(parent: &span, role = role(label), "assignment started")
            }
            Event::Finished { label } => {
                tracing::debug!(parent: &span, role = role(label), "assignment finished")
            }
            Event::Failed { label, .. } => {
                tracing::debug!(parent: &span, role = role(label), "assignment failed")
            }
            Event::Working { .. } => {}
        }
        lease.log(event);
    })
}

impl From<review::Error> for JobError {
    fn from(error: review::Error) -> Self {
        match error {
            review::Error::Git(error) => error.into(),
            review::Error::Interrupted(interrupted) => Self::Retryable(interrupted.to_string()),
        }
    }
}

impl From<publish::Error> for JobError {
    fn from(error: publish::Error) -> Self {
        match error {
            publish::Error::GitHub(error) => error.into(),
            publish::Error::Interrupted(interrupted) => Self::Retryable(interrupted.to_string()),
        }
    }
}

impl From<ServiceError> for JobError {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::Refused { message, .. } => Self::Fatal(message),
            ServiceError::PullChanged => Self::waiting(error.to_string()),
            ServiceError::Store(error) => error.into(),
            ServiceError::GitHub(error) => error.into(),
        }
    }
}
