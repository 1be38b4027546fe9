//! The words around a pull request: its discussion, the issues that it links to, and what CI says.

use futures::future::try_join_all;
use serde::Deserialize;

use super::{Client, Error, RetryPolicy, references};
use crate::domain::text::shorten;
use crate::domain::{CiResult, Context, LinkedIssue, Pull};

const MAX_ISSUES: usize = 3;
const MAX_ISSUE_BYTES: usize = 8000;
const MAX_CI_RESULTS: usize = 100;
/// Where CI is a gate, a job that is not seen could be the red one.
const MAX_CI_GATES: usize = 3000;
const MAX_CI_SUMMARY_BYTES: usize = 500;

#[derive(Deserialize)]
struct Issue {
    number: i64,
    title: String,
    body: Option<String>,
    repository_url: Option<String>,
    pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct CombinedStatus {
    statuses: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    context: String,
    state: String,
    description: Option<String>,
}

impl Client {
    pub async fn context(&self, pull: &Pull) -> Result<Context, Error> {
        let (discussion, linked_issues, checks, statuses) = tokio::try_join!(
            self.discussion(pull.number),
            self.linked_issues(pull),
            optional(self.others_checks(pull, MAX_CI_RESULTS)),
            optional(self.statuses(pull, MAX_CI_RESULTS)),
        )?;
        Ok(Context {
            title: pull.title.clone(),
            description: pull.description.clone(),
            discussion: discussion.remarks,
            omitted_remarks: discussion.omitted,
            linked_issues: linked_issues
                .into_iter()
                .map(|issue| LinkedIssue { body: shorten(&issue.body, MAX_ISSUE_BYTES), ..issue })
                .collect(),
            ci: checks.into_iter().chain(statuses).collect(),
        })
    }

    /// Only what the pull request sets out to do: its description, and its linked issues in full.
    pub async fn promises(&self, pull: &Pull) -> Result<Context, Error> {
        let (title, description) = (pull.title.clone(), pull.description.clone());
        Ok(Context {
            title,
            description,
            linked_issues: self.linked_issues(pull).await?,
            ..Context::default()
        })
    }

    /// Every check and status on the head but the App's own. A part that cannot be read is an error.
    pub async fn ci(&self, pull: &Pull) -> Result<Vec<CiResult>, Error> {
        let (checks, statuses) =
            tokio::try_join!(self.others_checks(pull, MAX_CI_GATES), self.statuses(pull, MAX_CI_GATES))?;
        Ok([checks, statuses].concat())
    }

    async fn linked_issues(&self, pull: &Pull) -> Result<Vec<LinkedIssue>, Error> {
        let name = self.repository().name.to_string();
        let numbers = references::issues(&pull.description, &name, &self.web_url());
        let numbers = numbers.into_iter().filter(|number| *number != pull.number.0).take(MAX_ISSUES);
        let issues = try_join_all(numbers.map(|number| optional(self.issue(number)))).await?;
        Ok(issues.into_iter().flatten().collect())
    }

    /// Nothing if the number is a pull request's, or its issue has been moved to another repository.
    async fn issue(&self, number: i64) -> Result<Option<LinkedIssue>, Error> {
        let issue: Issue = self.get(self.url(&format!("/issues/{number}"))).await?;
        let here = format!("/{}", self.repository().name);
        let is_here = issue.repository_url.is_none_or(|url| url.ends_with(&here));
        Ok((is_here && issue.pull_request.is_none()).then(|| LinkedIssue {
            number: issue.number,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
        }))
    }

    async fn others_checks(&self, pull: &Pull, limit: usize) -> Result<Vec<CiResult>, Error> {
        let runs = self.check_runs(&pull.head, "filter=latest", limit).await?;
        let results = runs.into_iter().filter(|run| !run.is_by(self.app_id())).map(|run| CiResult {
            name: run.name,
            state: run.conclusion.unwrap_or(run.status),
            summary: run.output.and_then(|output| summary([output.title, output.summary])),
        });
        Ok(results.collect())
    }

    async fn statuses(&self, pull: &Pull, limit: usize) -> Result<Vec<CiResult>, Error> {
        let path = format!("/commits/{}/status", pull.head);
        let statuses = self.first(&path, limit, |page: CombinedStatus| page.statuses).await?;
        let results = statuses.into_iter().map(|status| CiResult {
            name: status.context,
            state: status.state,
            summary: summary([status.description]),
        });
        Ok(results.collect())
    }
}

fn summary(parts: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    let parts: Vec<_> = parts.into_iter().flatten().filter(|part| !part.trim().is_empty()).collect();
    (!parts.is_empty()).then(|| shorten(&parts.join(": "), MAX_CI_SUMMARY_BYTES))
}

/// For context that a review can do without: it is waited for only if waiting will bring it.
async fn optional<T: Default>(fetch: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    match fetch.await {
        Err(error) if !matches!(error.retry_policy(), RetryPolicy::Postpone(_)) => {
            tracing::info!("reviewing with less context: {error}");
            Ok(T::default())
        }
        result => result,
    }
}
