//! Git over HTTP, served by `git http-backend` to holders of an installation token.

use std::process::Stdio;

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::http::{HeaderName, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::io::AsyncWriteExt;

use super::GitHub;
use super::auth::{self, Access};
use super::http::Reply;
use super::state::State;
use crate::support::git::Git;

pub const FETCH: &str = "git/fetch";
pub const PUSH: &str = "git/push";

pub struct Target {
    pub operation: &'static str,
    owner: String,
    name: String,
    service: String,
}

impl Target {
    pub fn of(uri: &Uri) -> Option<Self> {
        let (repository, service) = uri.path().strip_prefix('/')?.split_once(".git/")?;
        let (owner, name) = repository.split_once('/')?;
        let pushes = service == "git-receive-pack" || uri.query() == Some("service=git-receive-pack");
        let operation = if pushes { PUSH } else { FETCH };
        Some(Self { operation, owner: owner.into(), name: name.into(), service: service.into() })
    }
}

pub async fn serve(github: &GitHub, target: Target, head: Parts, body: Bytes) -> Response {
    let command = backend(&github.state(), &target, &head);
    let mut command = match command {
        Ok(command) => tokio::process::Command::from(command),
        Err(refusal) => return refusal.header("www-authenticate", "Basic realm=\"GitHub\"").into_response(),
    };
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    // The backend may refuse a request without reading it, and says so in its answer.
    let (_, output) = tokio::join!(async move { stdin.write_all(&body).await }, child.wait_with_output());
    if target.service == "git-receive-pack" {
        github.act(|state| state.follow_branches(&target.owner, &target.name)).await;
    }
    from_cgi(&output.unwrap().stdout)
}

fn backend(state: &State, target: &Target, head: &Parts) -> Result<std::process::Command, Reply> {
    let header = |name| head.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let repo = state.repo_named(&target.owner, &target.name).ok_or_else(Reply::not_found)?;
    let token = basic_token(header("authorization")).map(|token| format!("token {token}"));
    let access =
        if target.operation == PUSH { Access::Write(&["contents"]) } else { Access::Read(&["contents"]) };
    auth::authorize(state, token.as_deref(), access, Some(repo.id))?;

    let mut command = Git::command(&repo.bare.dir);
    for setting in
        ["uploadpack.allowAnySHA1InWant=true", "uploadpack.allowFilter=true", "receive.hideRefs=refs/pull"]
    {
        command.args(["-c", setting]);
    }
    command.arg("http-backend").env("GIT_PROJECT_ROOT", &repo.bare.dir).envs([
        ("GIT_HTTP_EXPORT_ALL", "1"),
        ("REMOTE_USER", "x-access-token"),
        ("PATH_INFO", &format!("/{}", target.service)),
        ("REQUEST_METHOD", head.method.as_str()),
        ("QUERY_STRING", head.uri.query().unwrap_or_default()),
        ("CONTENT_TYPE", header("content-type")),
        ("HTTP_CONTENT_ENCODING", header("content-encoding")),
        ("GIT_PROTOCOL", header("git-protocol")),
    ]);
    Ok(command)
}

fn basic_token(header: &str) -> Option<String> {
    let (_, encoded) = header.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"))?;
    let credentials = String::from_utf8(BASE64_STANDARD.decode(encoded).ok()?).ok()?;
    credentials.strip_prefix("x-access-token:").map(String::from)
}

fn from_cgi(output: &[u8]) -> Response {
    let end =
        output.windows(4).position(|window| window == b"\r\n\r\n").expect("git http-backend sent no headers");
    let mut response = output[end + 4..].to_vec().into_response();
    for (name, value) in
        str::from_utf8(&output[..end]).unwrap().lines().filter_map(|line| line.split_once(": "))
    {
        if name == "Status" {
            *response.status_mut() = StatusCode::from_bytes(&value.as_bytes()[..3]).unwrap();
        } else {
            response.headers_mut().insert(name.parse::<HeaderName>().unwrap(), value.parse().unwrap());
        }
    }
    response
}
