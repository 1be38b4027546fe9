//! Signing in: with GitHub through the App, or with the operator's token.

use std::sync::Arc;
use std::time::Duration;

use askama::Template;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};

use super::frame::{Frame, Page};
use super::visit::{Fields, Submitted};
use super::words::sentence;
use crate::config::Settings;
use crate::domain::text::digest;
use crate::github::SignIn;
use crate::http::credentials::{SESSION, cookie};
use crate::http::{Refusal, Shared};
use crate::service::{SESSION_LIFETIME, is_same_secret, random_secret};

/// Holds a secret, and the path to come back to, while the browser is at GitHub.
const AWAY: &str = "tribunal-sign-in";
const AWAY_LIFE: Duration = Duration::from_secs(600);

#[derive(Template)]
#[template(path = "sign-in.html")]
struct SignInPage<'a> {
    frame: &'a Frame,
    next: &'a str,
    /// Signing in with GitHub starts at the public address, since the cookie must be there when GitHub sends it back.
    github_at: Option<&'a str>,
    has_token: bool,
    alert: Option<String>,
}

pub async fn show(State(shared): State<Arc<Shared>>, uri: Uri) -> Page {
    page(&shared.settings, next(Fields::of_query(&uri).get("next")), None)
}

pub async fn with_token(State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Bytes) -> Page {
    let form = Fields::of_form(&headers, &body)?;
    match shared.service.sign_in_operator(form.get("token")).await.map_err(Refusal::from) {
        Ok(session) => Ok(enter(&shared, &headers, &session, form.get("next"))),
        Err(Refusal { status, reason, .. }) => {
            Ok((status, page(&shared.settings, next(form.get("next")), Some(sentence(&reason)))?)
                .into_response())
        }
    }
}

pub async fn leave(State(shared): State<Arc<Shared>>, headers: HeaderMap, uri: Uri) -> Page {
    let (secret, query) = (random_secret(), Fields::of_query(&uri));
    let address = flow(&shared.settings)?
        .address(&state_of(&secret), &URL_SAFE_NO_PAD.encode(Sha256::digest(&secret)))?;
    let away = shared.set_cookie(&headers, AWAY, &format!("{secret}:{}", next(query.get("next"))), AWAY_LIFE);
    Ok(([(header::SET_COOKIE, away)], Redirect::to(&address)).into_response())
}

pub async fn come_back(State(shared): State<Arc<Shared>>, headers: HeaderMap, uri: Uri) -> Page {
    let (away, query) = (cookie(&headers, AWAY).unwrap_or_default(), Fields::of_query(&uri));
    let begun =
        away.split_once(':').filter(|(secret, _)| is_same_secret(&state_of(secret), query.get("state")));
    let Some((secret, next)) = begun.filter(|_| !query.get("code").is_empty()) else {
        let alert = "Signing in was cancelled, took too long, or did not begin in this browser.".to_owned();
        return Ok((StatusCode::FORBIDDEN, page(&shared.settings, "/", Some(alert))?).into_response());
    };
    let token = flow(&shared.settings)?.token(query.get("code"), secret).await?;
    Ok(enter(&shared, &headers, &shared.service.sign_in(&token).await?, next))
}

pub async fn sign_out(
    State(shared): State<Arc<Shared>>,
    headers: HeaderMap,
    Submitted(visit, _): Submitted,
) -> Page {
    if let Some(cookie) = &visit.cookie {
        shared.service.sign_out(cookie).await?;
    }
    Ok((
        [(header::SET_COOKIE, shared.set_cookie(&headers, SESSION, "", Duration::ZERO))],
        Redirect::to("/login"),
    )
        .into_response())
}

fn page(settings: &Settings, next: &str, alert: Option<String>) -> Page {
    let (frame, github_at) =
        (Frame::bare("Sign in"), settings.public_address().filter(|_| flow(settings).is_ok()));
    frame.respond(&SignInPage {
        frame: &frame,
        next,
        github_at,
        has_token: settings.api_token.is_some(),
        alert,
    })
}

fn flow(settings: &Settings) -> Result<SignIn<'_>, Refusal> {
    let github = &settings.github;
    match (&github.client_id, &github.client_secret, settings.public_address()) {
        (Some(client_id), Some(client_secret), Some(address)) => Ok(SignIn {
            settings: github,
            client_id,
            client_secret,
            redirect_url: format!("{address}/login/callback"),
        }),
        _ => Err(Refusal::new(
            StatusCode::NOT_FOUND,
            "signing in with GitHub needs public_url, github.client_id and github.client_secret",
        )),
    }
}

fn enter(shared: &Shared, headers: &HeaderMap, session: &str, then: &str) -> Response {
    let cookies = [(SESSION, session, SESSION_LIFETIME), (AWAY, "", Duration::ZERO)];
    let cookies = cookies
        .map(|(name, value, life)| (header::SET_COOKIE, shared.set_cookie(headers, name, value, life)));
    (AppendHeaders(cookies), Redirect::to(next(then))).into_response()
}

fn state_of(secret: &str) -> String {
    digest(["state", secret])
}

/// Only one of our own pages, so that a link to the sign-in page cannot lead anywhere else.
fn next(path: &str) -> &str {
    let id = ["/runs/", "/repositories/"].iter().find_map(|start| path.strip_prefix(start));
    if id.is_some_and(|id| id.parse::<u64>().is_ok()) { path } else { "/" }
}
