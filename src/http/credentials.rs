//! Finds out who a request is from: by a bearer token, or by a session's cookie.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, header};
use cookie::{Cookie, SameSite};

use super::{AppState, HttpError};
use crate::config::Settings;
use crate::service::{ServiceError, TokenHolder, TokenThrottle, Viewer};

pub const SESSION: &str = "tribunal-session";

/// A caller of the API. A browser sends its cookie whichever site asks it to, so a cookie is good only for reading.
pub struct Caller(pub Viewer);

impl FromRequestParts<Arc<AppState>> for Caller {
    type Rejection = HttpError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<AppState>) -> Result<Self, HttpError> {
        if let Some(holder) = token_holder(&app.throttle, &app.settings, &parts.headers).await? {
            return Ok(Self(app.service.token_viewer(holder).await?));
        }
        match (bearer(&parts.headers), cookie(&parts.headers, SESSION)) {
            (None, Some(cookie)) if parts.method == Method::GET => {
                Ok(Self(app.service.viewer(&cookie).await?))
            }
            _ => Err(HttpError::new(
                StatusCode::UNAUTHORIZED,
                "send the operator's `api_token`, or one of `api_tokens`, as `Authorization: Bearer TOKEN`",
            )),
        }
    }
}

/// `None` without a bearer token, or with a wrong one.
pub async fn token_holder(
    throttle: &TokenThrottle,
    settings: &Settings,
    headers: &HeaderMap,
) -> Result<Option<TokenHolder>, ServiceError> {
    let Some(token) = bearer(headers) else { return Ok(None) };
    throttle.holder(settings, token).await
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub fn cookie(headers: &HeaderMap, name: &str) -> Option<String> {
    let lists = headers.get_all(header::COOKIE).into_iter().filter_map(|list| list.to_str().ok());
    lists
        .flat_map(Cookie::split_parse)
        .flatten()
        .find(|cookie| cookie.name() == name)
        .map(|it| it.value().to_owned())
}

impl AppState {
    /// The value of `Set-Cookie`. It is marked secure wherever the browser can be seen to use HTTPS.
    pub(super) fn set_cookie(
        &self,
        headers: &HeaderMap,
        name: &str,
        value: &str,
        lifetime: Duration,
    ) -> String {
        let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_secure = self.settings.public_address() == Some(&format!("https://{}", text("host")))
            || text("x-forwarded-proto") == "https";
        let cookie =
            Cookie::build((name, value)).path("/").http_only(true).same_site(SameSite::Lax).secure(is_secure);
        cookie.max_age(lifetime.try_into().unwrap_or_default()).to_string()
    }
}
