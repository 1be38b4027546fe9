//! The HTTP client for providers, and what its failures mean.

use std::error::Error as _;
use std::time::Duration;

use super::endpoint::Endpoint;
use super::{Error, RetryPolicy};
use crate::config::Settings;
use crate::tls::CertificateError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) fn build(settings: &Settings) -> Result<reqwest::Client, String> {
    let builder = settings
        .roots
        .client_builder()
        .connect_timeout(CONNECT_TIMEOUT)
        .user_agent(concat!("tribunal/", env!("CARGO_PKG_VERSION")));
    builder.build().map_err(|error| {
        format!("the HTTP client could not start; check that the system has CA certificates: {error}")
    })
}

impl Error {
    pub(super) fn of_certificate(problem: CertificateError) -> Self {
        Self::new(RetryPolicy::GiveUp, false, format!("cannot connect to the model's provider: {problem}"))
    }

    pub(super) fn of_transport(endpoint: &Endpoint, error: reqwest::Error) -> Self {
        if let Some(problem) = CertificateError::cause_of(&error) {
            return Self::of_certificate(problem);
        }
        let error = error.without_url();
        let root = std::iter::successors(error.source(), |cause| (*cause).source()).last();
        let cause = endpoint.quote(&root.map_or_else(|| error.to_string(), ToString::to_string));
        let reason = if error.is_connect() {
            format!("the model's provider could not be reached ({cause}); check base_url and the network")
        } else if error.is_timeout() {
            "the model did not answer in time (timeout_seconds)".to_owned()
        } else {
            format!("the connection to the model's provider broke: {cause}")
        };
        Self::new(RetryPolicy::Retry { after: None }, !error.is_connect(), reason)
    }
}
