//! Reads CI results: other apps' check runs, and commit statuses.

use serde::Deserialize;

use super::check_runs::{NAME, RawCheckRun};
use super::{Client, Error};
use crate::domain::text::shorten;
use crate::domain::{CiResult, Pull, Sha};

/// High, because a result that is not read could be the failing one.
const MAX_RESULTS: usize = 3000;
const MAX_SUMMARY_BYTES: usize = 500;

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
}

impl Client {
    /// Every check run and status on the head, except the App's own. Fails if either list cannot be read.
    pub async fn ci(&self, pull: &Pull) -> Result<Vec<CiResult>, Error> {
        let (checks, statuses) = tokio::try_join!(
            self.ci_checks(&pull.head, MAX_RESULTS),
            self.ci_statuses(&pull.head, MAX_RESULTS)
        )?;
        Ok([checks, statuses].concat())
    }

    pub(super) async fn ci_checks(&self, commit: &Sha, limit: usize) -> Result<Vec<CiResult>, Error> {
        let route = format!("/commits/{commit}/check-runs?filter=latest");
        let runs: Vec<RawCheckRun> = self.api().list_under("check_runs", &route, limit).await?;
        let results = runs.into_iter().filter(|run| !run.belongs_to(self.app_id())).map(|run| CiResult {
            name: run.name,
            state: run.conclusion.unwrap_or(run.status),
            summary: run.output.and_then(|output| summary([output.title, output.summary])),
        });
        Ok(results.collect())
    }

    pub(super) async fn ci_statuses(&self, commit: &Sha, limit: usize) -> Result<Vec<CiResult>, Error> {
        let route = format!("/commits/{commit}/status");
        let statuses: Vec<Status> = self.api().list_under("statuses", &route, limit).await?;
        let results = statuses.into_iter().filter(|status| status.context != NAME).map(|status| CiResult {
            name: status.context,
            state: status.state,
            summary: summary([status.description]),
        });
        Ok(results.collect())
    }
}

fn summary(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.trim().is_empty()).collect();
    (!parts.is_empty()).then(|| shorten(&parts.join(": "), MAX_SUMMARY_BYTES))
}
