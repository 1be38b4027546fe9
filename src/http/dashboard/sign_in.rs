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

use super::format::sentence;
use super::layout::{Layout, Page};
use super::session::{Fields, safe_return_path};
use crate::config::Settings;
use crate::domain::text::digest;
use crate::github::SignIn;
use crate::http::credentials::{SESSION, cookie};
use crate::http::{AppState, HttpError};
use crate::service::{SESSION_LIFETIME, is_same_secret, random_secret};

/// Holds a secret, and the path to come back to, while the browser is at GitHub.
const STATE_COOKIE: &str = "tribunal-sign-in";
const STATE_LIFETIME: Duration = Duration::from_secs(600);

#[derive(Template)]
#[template(path = "sign-in.html")]
struct SignInPage<'a> {
    layout: &'a Layout,
    next: &'a str,
    /// Signing in with GitHub starts at the public address, since the cookie must be there when GitHub sends it back.
    github_origin: Option<&'a str>,
    has_token: bool,
    alert: Option<String>,
}

pub async fn show(State(app): State<Arc<AppState>>, uri: Uri) -> Page {
    page(&app.settings, safe_return_path(Fields::from_query(&uri).get("next")), None)
}

pub async fn with_token(State(app): State<Arc<AppState>>, headers: HeaderMap, body: Bytes) -> Page {
    let form = Fields::from_form(&headers, &body)?;
    match app.service.sign_in_operator(&app.throttle, form.get("token")).await.map_err(HttpError::from) {
        Ok(session) => Ok(start_session(&app, &headers, &session, form.get("next"))),
        Err(HttpError { status, reason, .. }) => {
            Ok((status, page(&app.settings, safe_return_path(form.get("next")), Some(sentence(&reason)))?)
                .into_response())
        }
    }
}

pub async fn authorize(State(app): State<Arc<AppState>>, headers: HeaderMap, uri: Uri) -> Page {
    let (secret, query) = (random_secret(), Fields::from_query(&uri));
    let address = oauth_client(&app.settings)?
        .address(&state_of(&secret), &URL_SAFE_NO_PAD.encode(Sha256::digest(&secret)))?;
    let state_cookie = app.set_cookie(
        &headers,
        STATE_COOKIE,
        &format!("{secret}:{}", safe_return_path(query.get("next"))),
        STATE_LIFETIME,
    );
    Ok(([(header::SET_COOKIE, state_cookie)], Redirect::to(&address)).into_response())
}

pub async fn callback(State(app): State<Arc<AppState>>, headers: HeaderMap, uri: Uri) -> Page {
    let (state_cookie, query) =
        (cookie(&headers, STATE_COOKIE).unwrap_or_default(), Fields::from_query(&uri));
    let started = state_cookie
        .split_once(':')
        .filter(|(secret, _)| is_same_secret(&state_of(secret), query.get("state")));
    let Some((secret, next)) = started.filter(|_| !query.get("code").is_empty()) else {
        let alert = "Signing in was cancelled, took too long, or did not begin in this browser.".to_owned();
        return Ok((StatusCode::FORBIDDEN, page(&app.settings, "/", Some(alert))?).into_response());
    };
    let token = oauth_client(&app.settings)?.token(query.get("code"), secret).await?;
    Ok(start_session(&app, &headers, &app.service.sign_in(&token).await?, next))
}

/// It needs neither GitHub nor a session that is still valid.
pub async fn sign_out(State(app): State<Arc<AppState>>, headers: HeaderMap, body: Bytes) -> Page {
    let form = Fields::from_form(&headers, &body)?;
    if let Some(cookie) = cookie(&headers, SESSION).filter(|cookie| !cookie.is_empty()) {
        form.require_token_of(&cookie)?;
        app.service.sign_out(&cookie).await?;
    }
    Ok((
        [(header::SET_COOKIE, app.set_cookie(&headers, SESSION, "", Duration::ZERO))],
        Redirect::to("/login"),
    )
        .into_response())
}

fn page(settings: &Settings, next: &str, alert: Option<String>) -> Page {
    let (layout, github_origin) =
        (Layout::signed_out("Sign in"), settings.public_address().filter(|_| oauth_client(settings).is_ok()));
    layout.respond(&SignInPage {
        layout: &layout,
        next,
        github_origin,
        has_token: settings.api_token.is_some(),
        alert,
    })
}

fn oauth_client(settings: &Settings) -> Result<SignIn<'_>, HttpError> {
    let github = &settings.github;
    match (&github.client_id, &github.client_secret, settings.public_address()) {
        (Some(client_id), Some(client_secret), Some(address)) => Ok(SignIn {
            settings: github,
            client_id,
            client_secret,
            redirect_url: format!("{address}/login/callback"),
        }),
        _ => Err(HttpError::new(
            StatusCode::NOT_FOUND,
            "signing in with GitHub needs public_url, github.client_id and github.client_secret",
        )),
    }
}

fn start_session(app: &AppState, headers: &HeaderMap, session: &str, next: &str) -> Response {
    let cookies = [(SESSION, session, SESSION_LIFETIME), (STATE_COOKIE, "", Duration::ZERO)];
    let cookies = cookies
        .map(|(name, value, lifetime)| (header::SET_COOKIE, app.set_cookie(headers, name, value, lifetime)));
    (AppendHeaders(cookies), Redirect::to(safe_return_path(next))).into_response()
}

fn state_of(secret: &str) -> String {
    digest(["state", secret])
}
