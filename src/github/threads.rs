//! Lists and resolves review threads, which only the GraphQL API can do.

use serde_json::{Map, Value, json};

use super::permissions::Scope;
use super::request::RequestKind;
use super::{Client, Error};
use crate::domain::PullNumber;

const MAX_PAGES: usize = 30;
/// GitHub runs a request's mutations one after another, and ends a request that takes more than ten seconds.
const MAX_MUTATIONS_PER_REQUEST: usize = 50;

const LIST_THREADS: &str = "query($owner: String!, $name: String!, $number: Int!, $after: String) {
    repository(owner: $owner, name: $name) { pullRequest(number: $number) {
        reviewThreads(first: 100, after: $after) {
            pageInfo { hasNextPage endCursor }
            nodes { id isResolved comments(first: 1) { nodes { fullDatabaseId } } }
        }
    } }
}";

pub(super) struct Thread {
    id: Value,
    pub first_comment: i64,
    pub is_resolved: bool,
}

impl Client {
    /// Resolves (`true`) or reopens threads, each identified by its first comment. Does nothing unless the App can
    /// write contents, which GitHub requires for this.
    pub async fn set_threads_resolved(&self, pull: PullNumber, wanted: &[(i64, bool)]) -> Result<(), Error> {
        if wanted.is_empty() {
            return Ok(());
        }
        match self.try_mark_threads(pull, wanted).await {
            Err(Error::Permission { .. }) => Ok(()),
            result => result,
        }
    }

    pub async fn is_thread_resolved(&self, pull: PullNumber, first_comment: i64) -> Result<bool, Error> {
        Ok(self
            .list_threads(pull)
            .await?
            .iter()
            .any(|it| it.first_comment == first_comment && it.is_resolved))
    }

    async fn try_mark_threads(&self, pull: PullNumber, wanted: &[(i64, bool)]) -> Result<(), Error> {
        let mut threads = self.list_threads(pull).await?;
        threads.retain(|thread| wanted.contains(&(thread.first_comment, !thread.is_resolved)));
        for batch in threads.chunks(MAX_MUTATIONS_PER_REQUEST) {
            self.graphql(Scope::Threads, RequestKind::Update, toggle_mutation(batch)).await?;
        }
        Ok(())
    }

    pub(super) async fn list_threads(&self, pull: PullNumber) -> Result<Vec<Thread>, Error> {
        let name = self.repository().name;
        let mut variables =
            json!({"owner": name.owner(), "name": name.name(), "number": pull, "after": null});
        let mut threads = Vec::new();
        for _ in 0..MAX_PAGES {
            let query = json!({"query": LIST_THREADS, "variables": variables});
            let data = self.graphql(Scope::Api, RequestKind::Safe, query).await?;
            let page = &data["repository"]["pullRequest"]["reviewThreads"];
            threads.extend(page["nodes"].as_array().into_iter().flatten().filter_map(parse_thread));
            if page["pageInfo"]["hasNextPage"] != true {
                break;
            }
            variables["after"] = page["pageInfo"]["endCursor"].clone();
        }
        Ok(threads)
    }

    async fn graphql(&self, scope: Scope, kind: RequestKind, payload: Value) -> Result<Value, Error> {
        self.root_api(scope).graphql(kind, payload).await
    }
}

fn parse_thread(node: &Value) -> Option<Thread> {
    let id = &node["comments"]["nodes"][0]["fullDatabaseId"];
    let first_comment = id.as_i64().or_else(|| id.as_str()?.parse().ok())?;
    Some(Thread { id: node["id"].clone(), first_comment, is_resolved: node["isResolved"] == true })
}

/// One request that reopens the resolved threads and resolves the others, each under an alias.
fn toggle_mutation(threads: &[Thread]) -> Value {
    let mut variables = Map::new();
    let mut fields = String::new();
    for (index, thread) in threads.iter().enumerate() {
        let mutation = if thread.is_resolved { "unresolveReviewThread" } else { "resolveReviewThread" };
        fields += &format!("t{index}: {mutation}(input: {{threadId: $t{index}}}) {{ thread {{ id }} }}\n");
        variables.insert(format!("t{index}"), thread.id.clone());
    }
    let parameters = variables.keys().map(|name| format!("${name}: ID!")).collect::<Vec<_>>().join(", ");
    json!({"query": format!("mutation({parameters}) {{\n{fields}}}"), "variables": variables})
}
