//! Gets a pull request's code for `review --post`.

use std::path::Path;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use tempfile::TempDir;

use crate::cli::say;
use crate::config::Settings;
use crate::domain::Pull;
use crate::git::{self, Checkout, Mirrors};
use crate::github::Client;

/// GitHub can start a workflow a moment before it serves the new head.
const FETCH_RETRIES: ConstantBuilder =
    ConstantBuilder::new().with_delay(Duration::from_secs(2)).with_max_times(2);

/// A mirror that lasts for one command.
pub struct TemporaryMirror {
    mirrors: Mirrors,
    _folder: TempDir,
}

impl TemporaryMirror {
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let folder = tempfile::Builder::new().prefix("tribunal-").tempdir()?;
        let no_quota = git::Quota { mirrors: u64::MAX, min_free: 0 };
        Ok(Self { mirrors: Mirrors::new(folder.path(), no_quota, settings.roots.clone())?, _folder: folder })
    }

    /// Uses the clone in `repo` if it has all that is needed, and otherwise fetches.
    pub async fn check_out(&self, repo: &Path, client: &Client, pull: &Pull) -> anyhow::Result<Checkout> {
        if let Some(checkout) = from_clone(repo, client, pull).await {
            return Ok(checkout);
        }
        say(&format!("Fetching {}#{}", pull.repository.name, pull.number));
        let fetch = git::Fetch::of_pull(pull, client.git_remote().await?);
        let check_out = || self.mirrors.check_out(fetch.clone());
        Ok(check_out.retry(FETCH_RETRIES).when(git::Error::is_transient).await?)
    }

    /// Waits for the worktree of a checkout that has been dropped.
    pub async fn remove(self) {
        self.mirrors.wait_for_cleanup().await;
    }
}

/// Only commits that GitHub named are used, since the clone's branches may be stale or a fork's. Settings must come from
/// the default branch, so that has to be the base.
async fn from_clone(repo: &Path, client: &Client, pull: &Pull) -> Option<Checkout> {
    let mut local = git::Local { repo: repo.to_owned(), base: None, head: Some(pull.head.to_string()) };
    if pull.base_branch != pull.default_branch || !local.is_full_clone() {
        return None;
    }
    local.base = Some(client.branch_tip(&pull.default_branch).await.ok()??.to_string());
    Checkout::local(local).await.ok()
}
