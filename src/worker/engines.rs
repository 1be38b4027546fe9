//! Fetches what the engines work on, and hands it to them.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::timeout;

use super::journal::StoredJournal;
use super::{Setback, Worker};
use crate::config::{Policy, Problem, RepoSettings, SETTINGS_PATH};
use crate::domain::{Context, Event, Ledger, Progress, Pull, RepoPath};
use crate::store::Claim;
use crate::{fix, git, review};

impl Worker {
    pub(super) async fn gather(&self, pull: &Pull) -> Result<(git::Checkout, Context), Setback> {
        let client = self.github.repository(&pull.repository);
        tokio::try_join!(self.check_out(pull), async { Ok(client.context(pull).await?) })
    }

    pub(super) async fn check_out(&self, pull: &Pull) -> Result<git::Checkout, Setback> {
        let (url, token) = self.github.repository(&pull.repository).git_remote().await?;
        let fetch = git::Fetch {
            repo: pull.repository.id,
            url,
            token,
            pull: pull.number,
            head: pull.head.clone(),
            base_branch: pull.base_branch.clone(),
            default_branch: pull.default_branch.clone(),
        };
        Ok(self.mirrors.check_out(fetch).await?)
    }

    /// The repository's settings, from the default branch. `checkout` saves a fetch if there is one.
    pub(super) async fn repository_settings(
        &self,
        pull: &Pull,
        checkout: Option<&git::Checkout>,
    ) -> Result<Result<RepoSettings, Problem>, Setback> {
        let path = RepoPath::new(SETTINGS_PATH);
        let file = match checkout {
            Some(checkout) => checkout.trusted_file(&path).await?,
            None => {
                let remote = self.github.repository(&pull.repository).git_remote().await?;
                self.mirrors.trusted_file(pull.repository.id, &remote, &pull.default_branch, path).await?
            }
        };
        Ok(RepoSettings::of_file(file, &self.settings.defaults))
    }

    pub(super) async fn policy(
        &self,
        pull: &Pull,
        checkout: Option<&git::Checkout>,
    ) -> Result<Policy, Setback> {
        Ok(Policy::of_written(&self.settings, &self.repository_settings(pull, checkout).await?))
    }

    /// For work that goes on without the repository's settings if they cannot be read in time.
    pub(super) async fn policy_within(&self, claim: &Claim, patience: Duration) -> Option<Policy> {
        let policy =
            async { self.policy(&self.client(claim).pull(claim.task.subject.pull).await?, None).await };
        timeout(patience, policy).await.ok()?.ok()
    }

    /// For work that runs the repository's commands or waits as it says, and so cannot do without its settings.
    pub(super) async fn strict_policy(&self, pull: &Pull) -> Result<Result<Policy, Problem>, Setback> {
        Ok(self.repository_settings(pull, None).await?.map(|it| Policy::resolve(&self.settings, &it)))
    }

    pub(super) fn bench<'a>(
        &'a self,
        checkout: &'a git::Checkout,
        policy: &'a Policy,
        journal: Arc<StoredJournal>,
    ) -> fix::FixContext<'a> {
        fix::FixContext {
            checkout,
            policy,
            models: &self.models,
            progress: watched(journal.claim(), Arc::default()),
            store: journal,
        }
    }

    pub(super) fn job_on<'a>(
        &'a self,
        checkout: &'a git::Checkout,
        context: Context,
        journal: Arc<StoredJournal>,
    ) -> review::Job<'a> {
        review::Job {
            checkout,
            context,
            settings: &self.settings,
            overrides: RepoSettings::default(),
            models: &self.models,
            progress: watched(journal.claim(), Arc::default()),
            store: journal,
            ledger: Ledger::default(),
            full: false,
        }
    }
}

/// Stores every event. The log gets only which stage is at work, since the rest can quote the code.
pub fn watched(claim: &Claim, has_work: Arc<Notify>) -> Progress {
    let (span, claim) = (tracing::Span::current(), claim.clone());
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
        claim.log(event);
    })
}
