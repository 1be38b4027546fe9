//! Extractors for the signed-in user, and for forms with their CSRF check.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, Method, StatusCode, Uri};

use super::layout::{FailedForm, Layout, PageError};
use crate::domain::text::digest;
use crate::http::credentials::{SESSION, cookie, token_holder};
use crate::http::{AppState, HttpError};
use crate::service::{ErrorKind, ServiceError, TokenHolder, Viewer, is_same_secret};

pub struct Session {
    pub viewer: Viewer,
    /// Absent with a bearer token, which no other site can have a browser send.
    pub cookie: Option<String>,
}

/// The fields of a form or of a query.
#[derive(Clone, Default)]
pub struct Fields(Vec<(String, String)>);

/// A form that came from one of our own pages.
pub struct SubmittedForm(pub Session, pub Fields);

impl Session {
    pub fn layout(&self, section: &'static str, title: impl Into<String>) -> Layout {
        Layout {
            section,
            viewer: Some(self.viewer.name().to_owned()),
            form_token: self.cookie.as_deref().map(form_token).unwrap_or_default(),
            ..Layout::signed_out(title)
        }
    }
}

fn form_token(cookie: &str) -> String {
    digest(["form", cookie])
}

impl FromRequestParts<Arc<AppState>> for Session {
    type Rejection = PageError;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<AppState>) -> Result<Self, PageError> {
        if token_holder(&app.throttle, &app.settings, &parts.headers).await? == Some(TokenHolder::Operator) {
            return Ok(Self { viewer: Viewer::Operator, cookie: None });
        }
        let cookie = cookie(&parts.headers, SESSION);
        let viewer = match &cookie {
            Some(cookie) => app.service.viewer(cookie).await,
            None => Err(ServiceError::new(ErrorKind::SignedOut, "sign in first")),
        };
        match viewer {
            Err(ServiceError::Refused { kind: ErrorKind::SignedOut, .. }) if parts.method == Method::GET => {
                Err(PageError::SignIn(parts.uri.path().to_owned()))
            }
            Err(error @ ServiceError::GitHub(_)) if parts.method == Method::GET => {
                Err(PageError::Unchecked(error.into(), form_token(&cookie.unwrap_or_default())))
            }
            viewer => Ok(Self { viewer: viewer?, cookie }),
        }
    }
}

impl Fields {
    pub fn from_query(uri: &Uri) -> Self {
        Self::parse(uri.query().unwrap_or_default().as_bytes())
    }

    /// Rejects cross-site requests. This is the only CSRF protection of the forms that come before sign-in.
    pub fn from_form(headers: &HeaderMap, body: &[u8]) -> Result<Self, HttpError> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or_default());
        let is_same_origin = match (text("sec-fetch-site"), text("origin")) {
            (Some(site), _) => ["same-origin", "none"].contains(&site),
            (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) == text("host"),
            (None, None) => true,
        };
        if is_same_origin { Ok(Self::parse(body)) } else { Err(cross_site_error()) }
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

    /// `None` if it is absent or empty.
    pub fn optional_number(&self, name: &str) -> Result<Option<i64>, ServiceError> {
        if self.get(name).is_empty() { Ok(None) } else { self.number(name).map(Some) }
    }

    /// The fields in which people write, each with a label.
    pub fn typed(&self) -> Vec<(String, String)> {
        let written = self.0.iter().filter(|(_, value)| !value.trim().is_empty());
        written.filter_map(|(name, value)| Some((label_of_field(name)?, value.clone()))).collect()
    }

    /// Checks that the form is from a page that was made for this session.
    pub fn require_token_of(&self, cookie: &str) -> Result<(), HttpError> {
        if is_same_secret(&form_token(cookie), self.get("form_token")) {
            Ok(())
        } else {
            Err(cross_site_error())
        }
    }

    pub fn number(&self, name: &str) -> Result<i64, ServiceError> {
        self.get(name)
            .trim_start_matches('#')
            .parse()
            .map_err(|_| ServiceError::invalid(name, "must be a whole number"))
    }
}

impl FromRequest<Arc<AppState>> for SubmittedForm {
    type Rejection = PageError;

    async fn from_request(request: Request, app: &Arc<AppState>) -> Result<Self, PageError> {
        let (mut parts, body) = request.into_parts();
        let session = Session::from_request_parts(&mut parts, app).await;
        let (headers, back) = (parts.headers.clone(), page_of_form(&parts.uri));
        let body = Bytes::from_request(Request::from_parts(parts, body), app).await;
        let body = body.map_err(|error| HttpError::new(error.status(), error.body_text()))?;
        let fields = Fields::from_form(&headers, &body)?;
        let checked = session.and_then(|session| {
            session.cookie.iter().try_for_each(|cookie| fields.require_token_of(cookie))?;
            Ok(session)
        });
        match checked {
            Ok(session) => Ok(Self(session, fields)),
            Err(PageError::Http(error)) => {
                Err(PageError::Form(FailedForm { error, back, typed: fields.typed() }.into()))
            }
            Err(error) => Err(error),
        }
    }
}

/// Each form is sent to an address directly below its page's.
fn page_of_form(uri: &Uri) -> String {
    safe_return_path(uri.path().rsplit_once('/').map_or("/", |(page, _)| page)).to_owned()
}

/// Only one of our own pages, so that a link to the sign-in page cannot lead anywhere else.
pub fn safe_return_path(path: &str) -> &str {
    let is_page = ["/runs", "/pulls/", "/repositories", "/decisions", "/settings"]
        .iter()
        .any(|it| path.starts_with(it));
    let is_plain = path.len() < 400 && path.chars().all(|c| c.is_ascii_alphanumeric() || "/-_.".contains(c));
    if is_page && is_plain && !path.contains("..") { path } else { "/" }
}

/// `None` for a field in which nobody writes.
pub fn label_of_field(name: &str) -> Option<String> {
    Some(match name.split_once('-').unwrap_or((name, "")) {
        ("title", id) => format!("Title of {id}"),
        ("body", id) => format!("Explanation of {id}"),
        ("strengths", _) => "Strengths".to_owned(),
        ("recommendation", _) => "Closing words".to_owned(),
        ("instruction", _) => "Instruction".to_owned(),
        ("reason", _) => "Reason".to_owned(),
        _ => return None,
    })
}

fn cross_site_error() -> HttpError {
    HttpError::new(
        StatusCode::FORBIDDEN,
        "this form did not come from Tribunal's own page; open the page again",
    )
}
