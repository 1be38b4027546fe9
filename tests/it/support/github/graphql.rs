//! What only the GraphQL API has: review threads, edits of comments, merge queues, and a bot's name. Its errors come with status 200.

use serde_json::{Value, json};

use super::auth::{BOT, grants};
use super::http::{Call, Outcome, Reply};
use super::state::State;

const PAGE: usize = 100;

pub fn serve(state: &mut State, call: &Call) -> Outcome {
    let query = call.required("query")?;
    let body = if query.starts_with("mutation") {
        run_mutations(state, call, query)
    } else if query.contains("reviewThreads(") {
        threads(state, call)
            .unwrap_or_else(|| error("repository", "NOT_FOUND", "Could not resolve to a node"))
    } else if query.contains("nodes(ids: $ids) { id ... on Comment { lastEditedAt } }") {
        last_edits(state, call)
    } else if query.contains("{ mergeQueueEntry { headCommit { oid } } }") {
        queue_entries(state, call, query)
    } else if query == "query { viewer { login } }" {
        json!({ "data": { "viewer": { "login": call.login() } } })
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
        json!({ "id": node_id(*id), "isResolved": repo.resolved_threads.contains_key(id), "comments": comments })
    };
    let threads = json!({
        "pageInfo": { "hasNextPage": starts.next().is_some(), "endCursor": page.last().map(u64::to_string) },
        "nodes": page.iter().map(node).collect::<Vec<_>>(),
    });
    Some(json!({ "data": { "repository": { "pullRequest": { "reviewThreads": threads } } } }))
}

fn with_errors(data: Value, not_found: usize) -> Value {
    let errors = vec![json!({ "type": "NOT_FOUND", "message": "Could not resolve to a node" }); not_found];
    if errors.is_empty() { json!({ "data": data }) } else { json!({ "data": data, "errors": errors }) }
}

fn last_edits(state: &State, call: &Call) -> Value {
    let ids = call.body["variables"]["ids"].as_array().unwrap();
    if ids.len() > 100 {
        return error("nodes", "ARGUMENT_LIMIT", "You may not provide more than 100 node ids");
    }
    let node = |id: &Value| {
        let token = call.token.as_ref().unwrap();
        let edited_at =
            state.repositories.iter().filter(|repo| token.reaches(state, repo.id)).find_map(|repo| {
                let in_conversation = repo.comments.iter().find(|it| *id == format!("IC_{}", it.id));
                let on_diff = repo.published_comments().find(|it| *id == format!("PRRC_{}", it.id));
                in_conversation.map(|it| &it.edited_at).or(on_diff.map(|it| &it.edited_at))
            });
        edited_at.map_or(Value::Null, |time| json!({ "id": id, "lastEditedAt": time }))
    };
    let nodes: Vec<_> = ids.iter().map(node).collect();
    with_errors(json!({ "nodes": nodes }), nodes.iter().filter(|node| node.is_null()).count())
}

/// Expects one `alias: pullRequest(number: N) …` per line.
fn queue_entries(state: &State, call: &Call, query: &str) -> Value {
    let variables = &call.body["variables"];
    let repo =
        state.repo_named(variables["owner"].as_str().unwrap(), variables["name"].as_str().unwrap()).unwrap();
    if !grants(&call.token.as_ref().unwrap().permissions, "contents", "read") {
        return error("repository", "FORBIDDEN", "Resource not accessible by integration");
    }
    let (mut pulls, mut not_found) = (json!({}), 0);
    for (alias, rest) in query.lines().filter_map(|line| line.split_once(": pullRequest(number: ")) {
        let number: u64 = rest.split_once(')').unwrap().0.parse().unwrap();
        let entry = repo.merge_queue.get(&number).map(|head| json!({ "headCommit": { "oid": head } }));
        let exists = repo.pulls.iter().any(|pull| pull.number == number);
        pulls[alias] = if exists { json!({ "mergeQueueEntry": entry }) } else { Value::Null };
        not_found += usize::from(!exists);
    }
    with_errors(json!({ "repository": pulls }), not_found)
}

fn node_id(first_comment: u64) -> String {
    format!("PRRT_{first_comment}")
}

/// Expects one `alias: mutation(input: {threadId: $variable})` per line. As on GitHub, one that fails does not stop
/// the others.
fn run_mutations(state: &mut State, call: &Call, query: &str) -> Value {
    let mut response = json!({ "data": {} });
    let mut errors = Vec::new();
    for line in query.lines().filter(|line| line.contains("threadId")) {
        let (alias, field) = line.trim().split_once(": ").unwrap();
        let (mutation, input) = field.split_once("(input: {threadId: $").unwrap();
        let variable = input.split_once('}').unwrap().0;
        let is_valid = ["resolveReviewThread", "unresolveReviewThread"].contains(&mutation)
            && query.contains(&format!("${variable}: ID!"))
            && response["data"].get(alias).is_none();
        if !is_valid {
            state.unknown_requests.push(format!("GraphQL {query}"));
        }
        let node = &call.body["variables"][variable];
        response["data"][alias] = match set_resolved(state, call, node, mutation == "resolveReviewThread") {
            Ok(()) => json!({ "thread": { "id": node } }),
            Err((kind, message)) => {
                errors.push(json!({ "type": kind, "path": [alias], "message": message }));
                Value::Null
            }
        };
    }
    if !errors.is_empty() {
        response["errors"] = errors.into();
    }
    response
}

/// An error is its type and its message.
fn set_resolved(
    state: &mut State,
    call: &Call,
    node: &Value,
    resolved: bool,
) -> Result<(), (&'static str, &'static str)> {
    let token = call.token.as_ref().unwrap();
    let found = state.repositories.iter().filter(|repo| token.reaches(state, repo.id)).find_map(|repo| {
        let mut starts = repo.published_comments().filter(|comment| comment.in_reply_to.is_none());
        Some((repo.id, starts.find(|comment| *node == node_id(comment.id))?.id))
    });
    let (repo, thread) = found.ok_or(("NOT_FOUND", "Could not resolve to a node"))?;
    if !["contents", "pull_requests"].iter().all(|name| grants(&token.permissions, name, "write")) {
        return Err(("FORBIDDEN", "Resource not accessible by integration"));
    }
    if resolved {
        state.resolve_thread(repo, thread, BOT);
    } else {
        state.repo_mut(repo).resolved_threads.remove(&thread);
    }
    Ok(())
}
