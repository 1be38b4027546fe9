//! Fetches what the engines work on, and hands it to them.

use std::sync::Arc;

use tokio::sync::Notify;

use super::journal::StoredJournal;
use super::{Setback, Worker};
use crate::config::{Policy, RepoSettings};
use crate::domain::{Context, Event, Ledger, Progress, Pull};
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

    pub(super) fn bench<'a>(
        &'a self,
        checkout: &'a git::Checkout,
        policy: &'a Policy,
        journal: Arc<StoredJournal>,
    ) -> fix::Bench<'a> {
        fix::Bench {
            checkout,
            policy,
            models: &self.models,
            progress: watched(journal.claim(), Arc::default()),
            journal,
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
            journal,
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
