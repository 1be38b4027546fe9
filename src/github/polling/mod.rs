//! The lists that polling reads, with one token for a whole installation.

mod cached_list;
mod quota;

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::json;

pub use self::cached_list::CachedList;
use self::quota::Quota;
use super::api::Api;
use super::installations::MAX_LISTED;
use super::models::Repo;
use super::paging::PAGE_SIZE;
use super::permissions::Scope;
use super::pulls::MAX_OPEN;
use super::rate_limit::RateLimiter;
use super::tokens::{TokenKey, TokenSource};
use super::webhook::{Comment, CommentKind, queue_branch};
use super::{App, Error};
use crate::domain::command::CommandBatch;
use crate::domain::{InstallationId, Pull, PullNumber, Repository, Sha, Subject};

const MAX_COMMENT_PAGES: usize = 30;
const MAX_BRANCH_PAGES: usize = 10;
const MAX_NODES_PER_QUERY: usize = 100;
const LAST_EDITS: &str = "query($ids: [ID!]!) { nodes(ids: $ids) { id ... on Comment { lastEditedAt } } }";

pub struct PollingClient {
    app: App,
    installation: InstallationId,
    quota: Arc<Quota>,
}

pub struct ListedRepository {
    pub repository: Repository,
    pub activity: Activity,
}

/// It changes with a push, and when a pull request is opened or closed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Activity {
    pub pushed_at: Option<i64>,
    open_issues_and_pulls: Option<i64>,
}

pub struct ListedComment {
    pub node_id: String,
    pub created_at: i64,
    pub updated_at: i64,
    /// `None` if it is on an issue, or cannot be meant for Tribunal.
    pub commands: Option<(PullNumber, CommandBatch)>,
}

impl App {
    pub fn polling_client(&self, installation: InstallationId) -> PollingClient {
        PollingClient { app: self.clone(), installation, quota: Arc::default() }
    }
}

impl PollingClient {
    /// Whether polling's share of the rate limit allows another request now.
    pub fn has_quota(&self) -> bool {
        self.quota.has_room()
    }

    /// Leaves out archived repositories.
    pub async fn refresh_repositories(&self, list: &mut CachedList<ListedRepository>) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Raw {
            #[serde(flatten)]
            repo: Repo,
            pushed_at: Option<DateTime<Utc>>,
            open_issues_count: Option<i64>,
        }

        let convert = |Raw { repo, pushed_at, open_issues_count }| {
            let listed = ListedRepository {
                repository: Repository { id: repo.id, installation: self.installation, name: repo.full_name },
                activity: Activity {
                    pushed_at: pushed_at.map(|time| time.timestamp_millis()),
                    open_issues_and_pulls: open_issues_count,
                },
            };
            Ok((repo.archived != Some(true)).then_some(listed))
        };
        let route = format!("/installation/repositories?per_page={PAGE_SIZE}");
        list.refresh(&self.api(Scope::Polling), &route, MAX_LISTED / PAGE_SIZE, convert, |_| true).await
    }

    /// The open pull requests without their descriptions, most recently updated first. With `updated_since`, the list
    /// may end once it reaches older ones.
    pub async fn refresh_pulls(
        &self,
        repository: &Repository,
        list: &mut CachedList<Pull>,
        updated_since: Option<i64>,
    ) -> Result<bool, Error> {
        let client = self.app.repository(repository);
        let convert = |raw| Ok(Some(Pull { description: String::new(), ..client.convert_pull(raw)? }));
        let wants_next = |page: &[Pull]| page.iter().all(|pull| pull.updated_at >= updated_since);
        let route = format!("/repos/{}/pulls?state=open&{}", repository.name, newest_first());
        list.refresh(&self.api(Scope::Polling), &route, MAX_OPEN / PAGE_SIZE, convert, wants_next).await
    }

    /// The whole repository's comments, most recently updated first, back to `since` at least. The time is not sent,
    /// since an ETag holds for one URL.
    pub async fn refresh_comments(
        &self,
        repository: &Repository,
        kind: CommentKind,
        list: &mut CachedList<ListedComment>,
        since: i64,
    ) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Raw {
            #[serde(flatten)]
            comment: Comment,
            node_id: String,
            html_url: String,
            updated_at: DateTime<Utc>,
        }

        let convert = |raw: Raw| {
            Ok(Some(ListedComment {
                commands: pull_of(&raw.html_url).and_then(|pull| Some((pull, raw.comment.commands(kind)?))),
                created_at: raw.comment.created_at().unwrap_or(0),
                updated_at: raw.updated_at.timestamp_millis(),
                node_id: raw.node_id,
            }))
        };
        let wants_next = |page: &[ListedComment]| page.iter().all(|comment| comment.updated_at >= since);
        let owner = match kind {
            CommentKind::Conversation => "issues",
            CommentKind::Thread => "pulls",
        };
        let route = format!("/repos/{}/{owner}/comments?{}", repository.name, newest_first());
        list.refresh(&self.api(Scope::Polling), &route, MAX_COMMENT_PAGES, convert, wants_next).await
    }

    /// By node id, for the comments that exist. REST cannot tell: `updated_at` also changes without an edit.
    pub async fn were_edited(&self, node_ids: &[&str]) -> Result<HashMap<String, bool>, Error> {
        let mut edited = HashMap::new();
        for ids in node_ids.chunks(MAX_NODES_PER_QUERY) {
            let query = json!({"query": LAST_EDITS, "variables": {"ids": ids}});
            let data = self.api(Scope::Polling).graphql_lookup(query).await?;
            for node in data["nodes"].as_array().into_iter().flatten() {
                if let (Some(id), Some(last_edit)) = (node["id"].as_str(), node.get("lastEditedAt")) {
                    edited.insert(id.to_owned(), !last_edit.is_null());
                }
            }
        }
        Ok(edited)
    }

    /// The branches that are named like a merge queue's.
    pub async fn refresh_queue_branches(
        &self,
        repository: &Repository,
        list: &mut CachedList<Subject>,
    ) -> Result<bool, Error> {
        #[derive(Deserialize)]
        struct Raw {
            #[serde(rename = "ref")]
            name: String,
            object: Object,
        }

        #[derive(Deserialize)]
        struct Object {
            sha: Sha,
        }

        let convert = |Raw { name, object }| {
            Ok(queue_branch(&name).map(|(base_branch, pull)| Subject {
                repository: repository.clone(),
                pull,
                head: object.sha,
                base_branch: base_branch.to_owned(),
            }))
        };
        let route = format!("/repos/{}/git/matching-refs/heads/gh-readonly-queue", repository.name);
        list.refresh(&self.api(Scope::MergeQueues), &route, MAX_BRANCH_PAGES, convert, |_| true).await
    }

    /// Keeps the groups whose pull request is in a merge queue at that very commit.
    pub async fn confirm_groups(
        &self,
        repository: &Repository,
        mut groups: Vec<Subject>,
    ) -> Result<Vec<Subject>, Error> {
        groups.retain(|group| i32::try_from(group.pull.0).is_ok_and(|number| number > 0));
        if groups.is_empty() {
            return Ok(groups);
        }
        let field = |number: PullNumber| {
            format!(
                "p{number}: pullRequest(number: {number}) {{ mergeQueueEntry {{ headCommit {{ oid }} }} }}\n"
            )
        };
        let fields: String = groups.iter().map(|group| field(group.pull)).collect();
        let query = json!({
            "query": format!("query($owner: String!, $name: String!) {{ repository(owner: $owner, name: $name) {{\n{fields}}} }}"),
            "variables": {"owner": repository.name.owner(), "name": repository.name.name()},
        });
        let data = self.api(Scope::MergeQueues).graphql_lookup(query).await?;
        groups.retain(|group| {
            let entry = &data["repository"][format!("p{}", group.pull)]["mergeQueueEntry"];
            entry["headCommit"]["oid"] == group.head.as_str()
        });
        Ok(groups)
    }

    fn api(&self, scope: Scope) -> Api {
        let Self { app, installation, quota } = self;
        let tokens = app.token_source(TokenKey { installation: *installation, repository: None, scope });
        app.transport()
            .layer(quota.clone(), Quota::count)
            .layer(app.rate_limiter(*installation), RateLimiter::send)
            .layer(tokens, TokenSource::authenticate)
    }
}

fn newest_first() -> String {
    format!("sort=updated&direction=desc&per_page={PAGE_SIZE}")
}

/// A comment's page is `…/pull/NUMBER#…`, or `…/issues/NUMBER#…` if it is on an issue.
fn pull_of(comment_url: &str) -> Option<PullNumber> {
    let (folder, number) = comment_url.split('#').next()?.rsplit_once('/')?;
    if folder.ends_with("/pull") { number.parse().ok().map(PullNumber) } else { None }
}
