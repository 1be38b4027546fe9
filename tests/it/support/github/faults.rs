//! The ways in which GitHub fails, injected per operation.

use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::http::Reply;
use super::state::State;
use super::{GitHub, routes};
use crate::support::wait::Hold;

#[derive(Clone, Debug)]
pub enum Fault {
    /// The request takes effect, and is then answered with 502.
    AppliedThen502,
    /// An HTML error page with this status.
    Html(u16),
    /// A JSON error with this status and message.
    Error(u16, &'static str),
    /// The 422 of the review endpoints, such as `Line could not be resolved`.
    Unprocessable(&'static str),
    /// The hourly limit: 403 or 429, with the time at which it resets.
    PrimaryLimit { status: u16, seconds: i64 },
    /// A secondary limit: 403 or 429, with `retry-after`.
    SecondaryLimit { status: u16, seconds: i64 },
    /// Throttling dressed as a validation error.
    Abuse,
    /// The usual answer, but with this `Link` header.
    Link(String),
    /// A 307 to this address.
    Redirect(String),
    /// The request takes effect only once it is released.
    Hang(Hold),
    /// The request takes effect at once, and is answered once it is released.
    AppliedThenHang(Hold),
}

pub struct Injection {
    operation: &'static str,
    fault: Fault,
    remaining: usize,
}

impl GitHub {
    /// Fails the next request for an operation of `routes`, or for `git/fetch` or `git/push`.
    pub fn fail_once(&self, operation: &str, fault: Fault) {
        self.fail_times(operation, 1, fault);
    }

    pub fn fail_always(&self, operation: &str, fault: Fault) {
        self.fail_times(operation, usize::MAX, fault);
    }

    pub fn fail_times(&self, operation: &str, times: usize, fault: Fault) {
        self.state().faults.push(Injection { operation: routes::known(operation), fault, remaining: times });
    }

    /// Keeps the next request for an operation from taking effect until it is released.
    pub fn hold(&self, operation: &str) -> Hold {
        let hold = Hold::default();
        self.fail_once(operation, Fault::Hang(hold.clone()));
        hold
    }

    /// Ends every injected fault.
    pub fn recover(&self) {
        self.state().faults.clear();
    }
}

impl State {
    pub(super) fn take_fault(&mut self, operation: &str) -> Option<Fault> {
        let injection = self.faults.iter_mut().find(|it| it.operation == operation && it.remaining > 0)?;
        injection.remaining -= 1;
        Some(injection.fault.clone())
    }
}

impl Fault {
    pub(super) async fn around(fault: Option<Self>, request: impl Future<Output = Response>) -> Response {
        let Some(fault) = fault else { return request.await };
        let reply = match fault {
            Self::Hang(hold) => {
                hold.pass().await;
                return request.await;
            }
            Self::AppliedThenHang(hold) => {
                let response = request.await;
                hold.pass().await;
                return response;
            }
            Self::AppliedThen502 => {
                request.await;
                Reply::error(502, "Server Error")
            }
            Self::Link(link) => return ([("link", link)], request.await).into_response(),
            Self::Redirect(location) => Reply::error(307, "Moved").header("location", location),
            Self::Html(status) => Reply::new(status, json!("<!DOCTYPE html><title>Unicorn!</title>")),
            Self::Error(status, message) => Reply::error(status, message),
            Self::Unprocessable(reason) => Reply::unprocessable(reason),
            Self::PrimaryLimit { status, seconds } => {
                Reply::error(status, "API rate limit exceeded for installation")
                    .header("x-ratelimit-remaining", 0)
                    .header("x-ratelimit-reset", chrono::Utc::now().timestamp() + seconds)
            }
            Self::SecondaryLimit { status, seconds } => {
                Reply::error(status, "You have exceeded a secondary rate limit.")
                    .header("retry-after", seconds)
            }
            Self::Abuse => Reply::error(422, "Validation Failed")
                .because(json!({ "resource": "PullRequestReview", "code": "abuse", "field": "base" })),
        };
        reply.into_response()
    }
}
