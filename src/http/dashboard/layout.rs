//! What all pages share: their layout and headers, and the error page.

use askama::Template;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};

use crate::http::HttpError;
use crate::service::random_secret;

pub type Page = Result<Response, PageError>;

pub struct Layout {
    pub title: String,
    /// Who is signed in, and the token that their forms carry.
    pub viewer: Option<String>,
    pub form_token: String,
    /// Lets this page's own style and script run, and nothing else.
    pub nonce: String,
}

impl Layout {
    /// For someone who is not signed in.
    pub fn signed_out(title: impl Into<String>) -> Self {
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
        Ok((headers, Html(page.render().map_err(HttpError::unavailable)?)).into_response())
    }
}

pub enum PageError {
    /// With the path to come back to.
    SignIn(String),
    Http(HttpError),
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    layout: &'a Layout,
    reason: String,
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let error = match self {
            Self::SignIn(next) => {
                let next: String = form_urlencoded::byte_serialize(next.as_bytes()).collect();
                return Redirect::to(&format!("/login?next={next}")).into_response();
            }
            Self::Http(error) => error,
        };
        let layout = Layout::signed_out(match error.status {
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::SERVICE_UNAVAILABLE => "Unavailable",
            _ => "Request failed",
        });
        match layout.respond(&ErrorPage { layout: &layout, reason: super::format::sentence(&error.reason) }) {
            Ok(page) => (error.status, page).into_response(),
            Err(_) => error.into_response(),
        }
    }
}

impl<E: Into<HttpError>> From<E> for PageError {
    fn from(error: E) -> Self {
        Self::Http(error.into())
    }
}
