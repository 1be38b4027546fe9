//! What all pages share: their layout and headers, and the error page.

use askama::Template;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{Html, IntoResponse, Redirect, Response};

use super::format::{query, sentence};
use crate::http::HttpError;
use crate::service::random_secret;

pub type Page = Result<Response, PageError>;

pub struct Layout {
    pub title: String,
    /// Who is signed in, and the token that their forms carry.
    pub viewer: Option<String>,
    pub form_token: String,
    /// The address of the navigation's link that the page belongs to.
    pub section: &'static str,
    /// Lets this page's own style and script run, and nothing else.
    pub nonce: String,
}

impl Layout {
    /// For someone who is not signed in.
    pub fn signed_out(title: impl Into<String>) -> Self {
        Self {
            title: title.into(),
            viewer: None,
            form_token: String::new(),
            section: "",
            nonce: random_secret(),
        }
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
    /// The session could not be checked. With its form token, since signing out must still work.
    Unchecked(HttpError, String),
    /// A form failed, and its own page cannot be shown.
    Form(Box<FailedForm>),
}

pub struct FailedForm {
    pub error: HttpError,
    /// The path of the form's page.
    pub back: String,
    /// What the person had written, each with a label.
    pub typed: Vec<(String, String)>,
}

#[derive(Template)]
#[template(path = "error.html")]
struct ErrorPage<'a> {
    layout: &'a Layout,
    reason: String,
    is_signed_out: bool,
    back: Option<String>,
    typed: Vec<(String, String)>,
}

pub fn is_browser(headers: &HeaderMap) -> bool {
    headers.get(header::ACCEPT).is_some_and(|it| it.to_str().is_ok_and(|it| it.contains("text/html")))
}

/// A page for a browser, and JSON for other clients and for the API.
pub fn error_for(uri: &Uri, headers: &HeaderMap, error: HttpError) -> Response {
    if is_browser(headers) && !uri.path().starts_with("/api/") {
        PageError::Http(error).into_response()
    } else {
        error.into_response()
    }
}

impl IntoResponse for PageError {
    fn into_response(self) -> Response {
        let mut form_token = None;
        let (error, back, typed) = match self {
            Self::SignIn(next) => {
                return Redirect::to(&format!("/login?{}", query(&[("next", &next)]))).into_response();
            }
            Self::Http(error) => (error, None, Vec::new()),
            Self::Unchecked(error, token) => {
                form_token = Some(token);
                (error, None, Vec::new())
            }
            Self::Form(form) => (form.error, Some(form.back), form.typed),
        };
        let mut layout = Layout::signed_out(match error.status {
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED => "Not found",
            StatusCode::UNAUTHORIZED => "You are signed out",
            StatusCode::SERVICE_UNAVAILABLE => "Unavailable",
            _ => "Request failed",
        });
        if let Some(token) = form_token {
            layout.viewer = Some(String::new());
            layout.form_token = token;
        }
        let is_signed_out = error.status == StatusCode::UNAUTHORIZED;
        let page = ErrorPage { layout: &layout, reason: sentence(&error.reason), is_signed_out, back, typed };
        match layout.respond(&page) {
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
