//! Listing and resolving review threads, which only the GraphQL API can do.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::permissions::Scope;
use super::transport::Request;
use super::{Client, Error};
use crate::domain::PullNumber;
use crate::domain::text::shorten;

const MAX_PAGES: usize = 30;

const THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
    repository(owner: $owner, name: $name) { pullRequest(number: $number) {
        reviewThreads(first: 100, after: $after) {
            pageInfo { hasNextPage endCursor }
            nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        }
    } }
}";
const RESOLVE: &str =
    "mutation($thread: ID!) { resolveReviewThread(input: {threadId: $thread}) { thread { id } } }";
const REOPEN: &str =
    "mutation($thread: ID!) { unresolveReviewThread(input: {threadId: $thread}) { thread { id } } }";

pub(super) struct Thread {
    id: Value,
    pub first_comment: i64,
    pub is_resolved: bool,
}

impl Client {
    /// Resolves or reopens threads, each named by its first comment. GitHub allows this only to an App that can
    /// write contents, and for any other this does nothing.
    pub async fn mark_threads(&self, pull: PullNumber, wanted: &[(i64, bool)]) -> Result<(), Error> {
        match self.try_to_mark(pull, wanted).await {
            Err(Error::Permission { .. }) => Ok(()),
            result => result,
        }
    }

    async fn try_to_mark(&self, pull: PullNumber, wanted: &[(i64, bool)]) -> Result<(), Error> {
        let threads = if wanted.is_empty() { Vec::new() } else { self.threads(pull).await? };
        for thread in
            threads.iter().filter(|thread| wanted.contains(&(thread.first_comment, !thread.is_resolved)))
        {
            let mutation = if thread.is_resolved { REOPEN } else { RESOLVE };
            self.graphql(self.query(mutation, &json!({"thread": thread.id}))).await?;
        }
        Ok(())
    }

    pub(super) async fn threads(&self, pull: PullNumber) -> Result<Vec<Thread>, Error> {
        let (name, mut threads) = (self.repository().name, Vec::new());
        let mut variables =
            json!({"owner": name.owner(), "name": name.name(), "number": pull, "after": null});
        for _ in 0..MAX_PAGES {
            let data = self.graphql(self.query(THREADS, &variables).harmless()).await?;
            let page = &data["repository"]["pullRequest"]["reviewThreads"];
            threads.extend(page["nodes"].as_array().into_iter().flatten().filter_map(|thread| {
                let first = &thread["comments"]["nodes"][0]["fullDatabaseId"];
                let first_comment = first.as_i64().or_else(|| first.as_str()?.parse().ok())?;
                Some(Thread {
                    id: thread["id"].clone(),
                    first_comment,
                    is_resolved: thread["isResolved"] == true,
                })
            }));
            if page["pageInfo"]["hasNextPage"] != true {
                break;
            }
            variables["after"] = page["pageInfo"]["endCursor"].clone();
        }
        Ok(threads)
    }

    fn query(&self, query: &str, variables: &Value) -> Request {
        let mut url = self.api_url("/graphql");
        url.set_path(&url.path().replace("/api/v3/graphql", "/api/graphql"));
        Request::new(Method::POST, url).json(&json!({"query": query, "variables": variables}))
    }

    /// GraphQL reports its errors with the status 200.
    async fn graphql(&self, request: Request) -> Result<Value, Error> {
        let label = request.label();
        let mut answer: Value = self.send_with(Scope::Threads, request).await?.json()?;
        let error = &answer["errors"][0];
        match error["type"].as_str() {
            _ if error.is_null() => Ok(answer["data"].take()),
            Some("FORBIDDEN") => Err(Error::Permission { needed: "contents: write".to_owned() }),
            Some("RATE_LIMITED") => {
                Err(Error::Throttled { request: label, wait: std::time::Duration::from_secs(60) })
            }
            _ => {
                let message = shorten(error["message"].as_str().unwrap_or_default(), 400);
                Err(Error::Refused { request: label, status: StatusCode::OK, message })
            }
        }
    }
}
