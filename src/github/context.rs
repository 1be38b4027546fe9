//! Collects a review's context: the pull request's discussion, linked issues and CI results.

use futures::future::try_join_all;
use serde::Deserialize;

use super::{Client, Error, RetryPolicy, issue_references};
use crate::domain::text::shorten;
use crate::domain::{Context, LinkedIssue, Pull};

const MAX_ISSUES: usize = 3;
const MAX_ISSUE_BYTES: usize = 8000;
const MAX_CI_RESULTS: usize = 100;

#[derive(Deserialize)]
struct Issue {
    number: i64,
    title: String,
    body: Option<String>,
    repository_url: Option<String>,
    pull_request: Option<serde::de::IgnoredAny>,
}

impl Client {
    pub async fn context(&self, pull: &Pull) -> Result<Context, Error> {
        let (discussion, mut context, checks, statuses) = tokio::try_join!(
            self.discussion(pull.number),
            self.requirements(pull),
            optional(self.ci_checks(&pull.head, MAX_CI_RESULTS)),
            optional(self.ci_statuses(&pull.head, MAX_CI_RESULTS)),
        )?;
        for issue in &mut context.linked_issues {
            issue.body = shorten(&issue.body, MAX_ISSUE_BYTES);
        }
        let ci = [checks, statuses].concat();
        Ok(Context { discussion: discussion.remarks, omitted_remarks: discussion.omitted, ci, ..context })
    }

    /// Only what the pull request is meant to do: its title, its description and its linked issues in full.
    pub async fn requirements(&self, pull: &Pull) -> Result<Context, Error> {
        Ok(Context {
            title: pull.title.clone(),
            description: pull.description.clone(),
            linked_issues: self.linked_issues(pull).await?,
            ..Context::default()
        })
    }

    async fn linked_issues(&self, pull: &Pull) -> Result<Vec<LinkedIssue>, Error> {
        let name = self.repository().name.to_string();
        let numbers = issue_references::find(&pull.description, &name, &self.web_url());
        let numbers = numbers.into_iter().filter(|number| *number != pull.number.0).take(MAX_ISSUES);
        let issues = try_join_all(numbers.map(|number| optional(self.issue(number)))).await?;
        Ok(issues.into_iter().flatten().collect())
    }

    /// `None` if the number belongs to a pull request, or if the issue was transferred to another repository.
    async fn issue(&self, number: i64) -> Result<Option<LinkedIssue>, Error> {
        let issue: Issue = self.api().get(&format!("/issues/{number}")).await?;
        let suffix = format!("/{}", self.repository().name);
        let is_same_repo = issue.repository_url.is_none_or(|url| url.ends_with(&suffix));
        Ok((is_same_repo && issue.pull_request.is_none()).then(|| LinkedIssue {
            number: issue.number,
            title: issue.title,
            body: issue.body.unwrap_or_default(),
        }))
    }
}

/// For context that a review can do without. Only a rate limit or an outage is worth waiting for.
async fn optional<T: Default>(fetch: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    match fetch.await {
        Err(error) if !matches!(error.retry_policy(), RetryPolicy::Postpone(_)) => {
            tracing::info!("reviewing with less context: {error}");
            Ok(T::default())
        }
        result => result,
    }
}
