//! The path of every request: log it, apply any fault, authorise it, run its handler, echo its events.

use std::collections::BTreeMap;

use axum::body::Bytes;
use axum::extract::{Request, State as Shared};
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::faults::Fault;
use super::http::{Call, Outcome, Reply};
use super::routes::{self, Route};
use super::state::State;
use super::{GitHub, auth, site, smart_http};

/// One request of the App and the status that it got.
#[derive(Clone, Debug)]
pub struct Exchange {
    pub operation: &'static str,
    pub method: String,
    /// Without `/api/v3`.
    pub path: String,
    pub query: BTreeMap<String, String>,
    pub headers: HeaderMap,
    /// Null unless the body is JSON.
    pub body: Value,
    /// None while the request is held, and for good if its client hung up.
    pub status: Option<u16>,
}

enum Target {
    Rest(&'static Route, BTreeMap<&'static str, String>),
    Git(smart_http::Target),
}

pub async fn serve(Shared(github): Shared<GitHub>, request: Request) -> Response {
    let (head, body) = request.into_parts();
    let Ok(body) = axum::body::to_bytes(body, usize::MAX).await else {
        return Reply::error(400, "The request was cut short").into_response();
    };
    if let Some(page) = site::serve(&mut github.state(), &head, &body) {
        return page.into_response();
    }
    let url = format!("{}{}", github.web_url, head.uri.path());
    let rest_path = url.strip_prefix(&github.api_url).filter(|path| *path != "/graphql");
    let api_path = if url == github.graphql_url { Some("/graphql") } else { rest_path };
    let (operation, target) = if let Some(git) = smart_http::Target::of(&head.uri) {
        (git.operation, Target::Git(git))
    } else if let Some((route, params)) = api_path.and_then(|path| routes::find(head.method.as_str(), path)) {
        (route.operation, Target::Rest(route, params))
    } else {
        github.state().unknown_requests.push(format!("{} {}", head.method, head.uri));
        return Reply::not_found().into_response();
    };
    let exchange = Exchange {
        operation,
        method: head.method.to_string(),
        path: api_path.unwrap_or(head.uri.path()).into(),
        query: form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
        headers: head.headers.clone(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
        status: None,
    };
    let (entry, fault) = {
        let mut state = github.state();
        state.log.push(exchange.clone());
        (state.log.len() - 1, state.take_fault(operation))
    };
    let response = Fault::around(fault, perform(&github, target, exchange, head, body)).await;
    github.state().log[entry].status = Some(response.status().as_u16());
    response
}

async fn perform(github: &GitHub, target: Target, exchange: Exchange, head: Parts, body: Bytes) -> Response {
    match target {
        Target::Git(target) => smart_http::serve(github, target, head, body).await,
        Target::Rest(..) if !body.is_empty() && exchange.body.is_null() => {
            Reply::error(400, "Problems parsing JSON").into_response()
        }
        Target::Rest(route, params) => {
            let mut state = github.state();
            let outcome = handle(&mut state, route, params, exchange);
            let (github, echoes) = (github.clone(), state.webhooks.take_due());
            tokio::spawn(async move { github.deliver_all(&echoes).await });
            outcome.into_response()
        }
    }
}

fn handle(
    state: &mut State,
    route: &Route,
    params: BTreeMap<&'static str, String>,
    request: Exchange,
) -> Outcome {
    let Exchange { method, headers, path, query, body, .. } = request;
    if !headers.contains_key(header::USER_AGENT) {
        return Err(Reply::error(403, "Please make sure your request has a User-Agent header"));
    }
    if headers.get_all("x-github-api-version").iter().any(|version| version != "2022-11-28") {
        return Err(Reply::error(400, "The version in the X-GitHub-Api-Version header is not supported"));
    }
    if let Some(redirect) = redirect_former_name(state, &params, &method, &path, &query) {
        return Err(redirect);
    }
    let repo = match (params.get("owner"), params.get("repository_id")) {
        (Some(owner), _) => Some(state.repo_named(owner, &params["repo"])),
        (_, Some(id)) => Some(state.repositories.iter().find(|repo| repo.id.to_string() == *id)),
        _ => None,
    };
    let repo = repo.map(|found| found.map(|repo| repo.id).ok_or_else(Reply::not_found)).transpose()?;
    let authorization = headers.get(header::AUTHORIZATION).and_then(|value| value.to_str().ok());
    let token = auth::authorize(state, authorization, route.access, repo)?;
    let url = format!("{}{path}", state.api_url);
    let person = authorization.and_then(|header| state.site.people.get(header.split_once(' ')?.1)).cloned();
    let is_rate_limited = token.is_some() && route.operation != "graphql";
    let call = Call { url, params, query, body, token, person, repo: repo.unwrap_or_default() };
    let mut reply = (route.handler)(state, &call)?;
    if method == "GET" {
        reply = conditional(reply, &headers);
    }
    Ok(if is_rate_limited { with_rate_limit(reply, state) } else { reply })
}

/// An ETag holds only for the credentials that it was given to.
fn conditional(reply: Reply, request: &HeaderMap) -> Reply {
    let credentials = request.get(header::AUTHORIZATION).map_or(&[][..], |value| value.as_bytes());
    let digest = Sha256::new().chain_update(credentials).chain_update(reply.body.to_string()).finalize();
    let etag = format!("W/\"{}\"", hex::encode(digest));
    let is_unchanged = request.get(header::IF_NONE_MATCH).is_some_and(|sent| *sent == etag);
    if is_unchanged { Reply::new(304, Value::Null) } else { reply }.header("etag", etag)
}

/// An installation's hourly limit grows with its repositories.
fn with_rate_limit(reply: Reply, state: &State) -> Reply {
    let limit = (5000 + 50 * state.repositories.len().saturating_sub(20)).min(12_500);
    reply
        .header("x-ratelimit-resource", "core")
        .header("x-ratelimit-limit", limit)
        .header("x-ratelimit-remaining", state.requests_remaining.unwrap_or(limit))
        .header("x-ratelimit-reset", chrono::Utc::now().timestamp() + 3600)
}

/// Real GitHub redirects to the repository's id, where this one gives its new name.
fn redirect_former_name(
    state: &State,
    params: &BTreeMap<&'static str, String>,
    method: &str,
    path: &str,
    query: &BTreeMap<String, String>,
) -> Option<Reply> {
    let (owner, name) = (params.get("owner")?, params.get("repo")?);
    let former = format!("{owner}/{name}");
    let vacant = state.repo_named(owner, name).is_none();
    let repo = state.repositories.iter().find(|repo| vacant && repo.former_names.contains(&former))?;
    let path = path.replacen(&former, &repo.full_name(), 1);
    let location = url::Url::parse_with_params(&format!("{}{path}", state.api_url), query).unwrap();
    Some(Reply::error(if method == "GET" { 301 } else { 307 }, "Moved").header("location", location))
}
