//! Who is looking at a page, and what a form of theirs holds.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, Uri};

use super::frame::{Frame, Problem};
use crate::domain::text::digest;
use crate::http::credentials::{SESSION, bearer, cookie};
use crate::http::{Refusal, Shared};
use crate::service::is_operator_token;
use crate::service::{ErrorKind, ServiceError, Viewer, is_same_secret};

pub struct Visit {
    pub viewer: Viewer,
    /// Absent with a bearer token, which no other site can have a browser send.
    pub cookie: Option<String>,
}

/// The fields of a form or of a query.
pub struct Fields(Vec<(String, String)>);

/// A form that came from one of our own pages.
pub struct Submitted(pub Visit, pub Fields);

impl Visit {
    pub fn frame(&self, title: impl Into<String>) -> Frame {
        Frame {
            viewer: Some(self.viewer.name().to_owned()),
            form_token: self.form_token().unwrap_or_default(),
            ..Frame::bare(title)
        }
    }

    fn form_token(&self) -> Option<String> {
        self.cookie.as_deref().map(|cookie| digest(["form", cookie]))
    }
}

impl FromRequestParts<Arc<Shared>> for Visit {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, shared: &Arc<Shared>) -> Result<Self, Problem> {
        if bearer(&parts.headers).is_some_and(|token| is_operator_token(&shared.settings, token)) {
            return Ok(Self { viewer: Viewer::Operator, cookie: None });
        }
        let cookie = cookie(&parts.headers, SESSION);
        let viewer = match &cookie {
            Some(cookie) => shared.service.viewer(cookie).await,
            None => Err(ServiceError::new(ErrorKind::SignedOut, "sign in first")),
        };
        match viewer {
            Err(ServiceError::Refused { kind: ErrorKind::SignedOut, .. }) if parts.method == Method::GET => {
                Err(Problem::SignIn(parts.uri.path().to_owned()))
            }
            viewer => Ok(Self { viewer: viewer?, cookie }),
        }
    }
}

impl Fields {
    pub fn of_query(uri: &Uri) -> Self {
        Self::parse(uri.query().unwrap_or_default().as_bytes())
    }

    /// Refuses what the browser says another site has sent. That alone protects a form from before any session.
    pub fn of_form(headers: &HeaderMap, body: &[u8]) -> Result<Self, Refusal> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let is_ours = match (text("sec-fetch-site"), text("origin")) {
            (Some(site), _) => ["same-origin", "none"].contains(&site),
            (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) == text("host"),
            (None, None) => true,
        };
        if is_ours { Ok(Self::parse(body)) } else { Err(forged()) }
    }

    fn parse(bytes: &[u8]) -> Self {
        Self(form_urlencoded::parse(bytes).into_owned().collect())
    }

    pub fn find(&self, name: &str) -> Option<&str> {
        self.0.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Empty if it is absent.
    pub fn get(&self, name: &str) -> &str {
        self.find(name).unwrap_or_default().trim()
    }

    pub fn all(&self, name: &str) -> Vec<String> {
        self.0.iter().filter(|(key, _)| key == name).map(|(_, value)| value.clone()).collect()
    }

    pub fn number(&self, name: &str) -> Result<i64, ServiceError> {
        self.get(name)
            .trim_start_matches('#')
            .parse()
            .map_err(|_| ServiceError::invalid(name, "must be a whole number"))
    }
}

impl FromRequest<Arc<Shared>> for Submitted {
    type Rejection = Problem;

    async fn from_request(request: Request, shared: &Arc<Shared>) -> Result<Self, Problem> {
        let (mut parts, body) = request.into_parts();
        let (visit, headers) = (Visit::from_request_parts(&mut parts, shared).await?, parts.headers.clone());
        let body = Bytes::from_request(Request::from_parts(parts, body), shared).await;
        let fields = Fields::of_form(
            &headers,
            &body.map_err(|error| Refusal::new(error.status(), error.body_text()))?,
        )?;
        match visit.form_token() {
            Some(token) if !is_same_secret(&token, fields.get("form_token")) => Err(forged().into()),
            _ => Ok(Self(visit, fields)),
        }
    }
}

fn forged() -> Refusal {
    Refusal::new(
        StatusCode::FORBIDDEN,
        "this form did not come from Tribunal's own page; open the page again",
    )
}
