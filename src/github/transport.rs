//! The lowest layer. Sends a request once, with a timeout and a limit on the response's size, and only to the
//! configured origin.

use std::sync::Arc;
use std::time::Duration;

use http::{HeaderName, HeaderValue, StatusCode, Uri, header};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use octocrab::service::middleware::extra_headers::{ExtraHeaders, ExtraHeadersLayer};
use octocrab::service::middleware::reqwest_connector::ReqwestConnector;
use tower::{Layer, ServiceExt, service_fn};
use url::{Origin, Url};

use super::Error;
use super::api::Api;
use super::error::root_cause;
use super::request::{Next, Request};
use super::response::Response;
use crate::config::GithubSettings;
use crate::tls::CertificateError;

const HEADERS: [(&str, &str); 3] = [
    ("accept", "application/vnd.github+json"),
    ("user-agent", concat!("tribunal/", env!("CARGO_PKG_VERSION"))),
    ("x-github-api-version", "2022-11-28"),
];
const MAX_REDIRECTS: usize = 3;
/// Enough for a full page of comments of the maximum length.
const MAX_RESPONSE_BYTES: usize = 32 << 20;

#[derive(Clone)]
struct Transport {
    connector: ExtraHeaders<ReqwestConnector>,
    origin: Origin,
    timeout: Duration,
}

/// An [`Api`] with only this layer and no credentials.
pub fn connect(base: &Url, settings: &GithubSettings) -> Result<Api, Error> {
    let invalid = |cause| Error::Settings(format!("cannot create an HTTP client for {base}: {cause}"));
    let client = settings.roots.client_builder().build().map_err(|error| invalid(root_cause(&error)))?;
    let headers =
        HEADERS.map(|(name, value)| (HeaderName::from_static(name), HeaderValue::from_static(value)));
    let transport = Transport {
        connector: ExtraHeadersLayer::new(Arc::new(headers.into())).layer(ReqwestConnector::new(client)),
        origin: base.origin(),
        timeout: Duration::from_secs(settings.timeout_seconds),
    };
    let layers = Next::new(service_fn(move |request| transport.clone().send_with_timeout(request)));
    Ok(Api::new(base.as_str().parse::<Uri>().map_err(|error| invalid(error.to_string()))?, layers))
}

impl Transport {
    async fn send_with_timeout(self, request: Request) -> Result<Response, Error> {
        tokio::time::timeout(self.timeout, self.follow_redirects(&request)).await.unwrap_or_else(|_| {
            let reason = format!("timed out after {} s (github.timeout_seconds)", self.timeout.as_secs());
            Err(Error::Unavailable { request: request.label(), reason, wait: Duration::ZERO })
        })
    }

    /// A renamed repository redirects to its id. octocrab would follow a redirect to any host, and may turn a POST
    /// into a GET (test `redirects_leave_the_origin_and_turn_a_post_into_a_get`).
    async fn follow_redirects(&self, request: &Request) -> Result<Response, Error> {
        let mut url =
            Url::parse(&request.http.uri().to_string()).map_err(|error| request.unreadable(error))?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(request, &url).await?;
            let status = response.http.status();
            let has_moved = status.is_redirection() && status != StatusCode::SEE_OTHER;
            match response.header("location").and_then(|location| url.join(location).ok()) {
                Some(location) if has_moved => url = location,
                _ => return Ok(response),
            }
        }
        Err(request.unreadable(format!("it redirects more than {MAX_REDIRECTS} times")))
    }

    async fn send(&self, request: &Request, url: &Url) -> Result<Response, Error> {
        if url.origin() != self.origin {
            let origin = url.origin().ascii_serialization();
            return Err(Error::ForeignOrigin { request: request.label(), origin });
        }
        // Plain clones of an `OctoBody` share one stream, which can be read only once.
        let mut outgoing = request.http.clone().map(|body| body.try_clone().unwrap_or_default());
        *outgoing.uri_mut() = url.as_str().parse().map_err(|error| request.unreadable(error))?;
        if !outgoing.headers().contains_key(header::AUTHORIZATION) {
            // The OAuth token route, which is outside the API, sends JSON only for this media type.
            outgoing.headers_mut().insert(header::ACCEPT, HeaderValue::from_static("application/json"));
        }

        let incoming = self.connector.clone().oneshot(outgoing).await;
        let (head, body) = incoming.map_err(|error| network_error(request, &error))?.into_parts();
        let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await;
        let body = body.map_err(|error| network_error(request, &*error))?.to_bytes();
        tracing::debug!(request = request.label(), status = head.status.as_u16(), "GitHub responded");
        Ok(Response { request: request.label(), http: http::Response::from_parts(head, body) })
    }
}

fn network_error(request: &Request, error: &(dyn std::error::Error + 'static)) -> Error {
    if error.is::<LengthLimitError>() {
        request.unreadable(format!("it is over {} MiB", MAX_RESPONSE_BYTES >> 20))
    } else if let Some(problem) = CertificateError::cause_of(error) {
        Error::Certificate(problem)
    } else {
        Error::Unavailable { request: request.label(), reason: root_cause(error), wait: Duration::ZERO }
    }
}
