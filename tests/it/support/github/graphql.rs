//! Review threads, which only the GraphQL API can list and resolve. Its errors come with status 200.

use serde_json::{Value, json};

use super::auth::grants;
use super::http::{Call, Outcome, Reply};
use super::state::State;

const PAGE: usize = 100;

pub fn serve(state: &mut State, call: &Call) -> Outcome {
    let query = call.required("query")?;
    let body = if query.contains("unresolveReviewThread(") {
        set_resolved(state, call, "unresolveReviewThread", false)
    } else if query.contains("resolveReviewThread(") {
        set_resolved(state, call, "resolveReviewThread", true)
    } else if query.contains("reviewThreads(") {
        threads(state, call)
            .unwrap_or_else(|| error("repository", "NOT_FOUND", "Could not resolve to a node"))
    } else {
        state.unknown_requests.push(format!("GraphQL {query}"));
        json!({ "errors": [{ "message": "Unknown field" }] })
    };
    Ok(Reply::new(200, body))
}

fn error(field: &str, kind: &str, message: &str) -> Value {
    json!({ "data": { field: null }, "errors": [{ "type": kind, "path": [field], "message": message }] })
}

fn threads(state: &State, call: &Call) -> Option<Value> {
    let (variables, token) = (&call.body["variables"], call.token.as_ref()?);
    let repo = state.repo_named(variables["owner"].as_str()?, variables["name"].as_str()?);
    let repo = repo.filter(|repo| token.reaches(state, repo.id))?;
    let pull = repo.pulls.iter().find(|pull| variables["number"] == pull.number)?.number;
    let after: u64 = variables["after"].as_str().map_or(Some(0), |cursor| cursor.parse().ok())?;
    let mut starts = (repo.published_comments())
        .filter(|comment| comment.pull == pull && comment.in_reply_to.is_none() && comment.id > after)
        .map(|comment| comment.id);
    let page: Vec<_> = starts.by_ref().take(PAGE).collect();
    let node = |id: &u64| {
        // A `BigInt` travels as a string.
        let comments = json!({ "nodes": [{ "fullDatabaseId": id.to_string() }] });
        json!({ "id": node_id(*id), "isResolved": repo.resolved_threads.contains(id), "comments": comments })
    };
    let threads = json!({
        "pageInfo": { "hasNextPage": starts.next().is_some(), "endCursor": page.last().map(u64::to_string) },
        "nodes": page.iter().map(node).collect::<Vec<_>>(),
    });
    Some(json!({ "data": { "repository": { "pullRequest": { "reviewThreads": threads } } } }))
}

fn node_id(first_comment: u64) -> String {
    format!("PRRT_{first_comment}")
}

fn set_resolved(state: &mut State, call: &Call, mutation: &str, resolved: bool) -> Value {
    let (token, node) = (call.token.as_ref().unwrap(), &call.body["variables"]["thread"]);
    let found = state.repositories.iter().filter(|repo| token.reaches(state, repo.id)).find_map(|repo| {
        let mut starts = repo.published_comments().filter(|comment| comment.in_reply_to.is_none());
        Some((repo.id, starts.find(|comment| *node == node_id(comment.id))?.id))
    });
    let Some((repo, thread)) = found else {
        return error(mutation, "NOT_FOUND", "Could not resolve to a node");
    };
    if !["contents", "pull_requests"].iter().all(|name| grants(&token.permissions, name, "write")) {
        return error(mutation, "FORBIDDEN", "Resource not accessible by integration");
    }
    let threads = &mut state.repo_mut(repo).resolved_threads;
    if resolved {
        threads.insert(thread);
    } else {
        threads.remove(&thread);
    }
    json!({ "data": { mutation: { "clientMutationId": null, "thread": { "id": node, "isResolved": resolved } } } })
}
