//! What all pages share: the frame around them, their headers, and the page that says why there is none.

use askama::Template;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};

use crate::http::Refusal;
use crate::service::{ServiceError, random_secret};
use crate::store;

pub type Page = Result<Response, Problem>;

pub struct Frame {
    pub title: String,
    /// Who is signed in, and the token that their forms carry.
    pub viewer: Option<String>,
    pub form_token: String,
    /// Lets this page's own style and script run, and nothing else.
    pub nonce: String,
}

impl Frame {
    /// For someone who is not signed in.
    pub fn bare(title: impl Into<String>) -> Self {
        Self { title: title.into(), viewer: None, form_token: String::new(), nonce: random_secret() }
    }

    pub fn respond(&self, page: &impl Template) -> Page {
        let nonce = &self.nonce;
        let policy = format!(
            "default-src 'none'; style-src 'nonce-{nonce}'; script-src 'nonce-{nonce}'; connect-src 'self'; \
             img-src data:; base-uri 'none'; frame-ancestors 'none'"
        );
        let headers = [
            (header::CONTENT_SECURITY_POLICY, policy.as_str()),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "same-origin"),
            (header::CACHE_CONTROL, "no-store"),
        ];
        Ok((headers, Html(page.render().map_err(Refusal::unavailable)?)).into_response())
    }
}

pub enum Problem {
    /// With the path to come back to.
    SignIn(String),
    Refused(Refusal),
}

#[derive(Template)]
#[template(path = "problem.html")]
struct ProblemPage<'a> {
    frame: &'a Frame,
    reason: String,
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let refusal = match self {
            Self::SignIn(next) => {
                let next: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
                return Redirect::to(&format!("/login?next={next}")).into_response();
            }
            Self::Refused(refusal) => refusal,
        };
        let frame = Frame::bare(match refusal.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::SERVICE_UNAVAILABLE => "Unavailable",
            _ => "That was not done",
        });
        match frame.respond(&ProblemPage { frame: &frame, reason: super::words::sentence(&refusal.reason) }) {
            Ok(page) => (refusal.status, page).into_response(),
            Err(_) => refusal.into_response(),
        }
    }
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<ServiceError> for Problem {
    fn from(denial: ServiceError) -> Self {
        Self::Refused(denial.into())
    }
}

impl From<store::Error> for Problem {
    fn from(error: store::Error) -> Self {
        ServiceError::from(error).into()
    }
}

impl From<crate::github::Error> for Problem {
    fn from(error: crate::github::Error) -> Self {
        ServiceError::from(error).into()
    }
}
