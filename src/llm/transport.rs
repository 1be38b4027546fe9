//! Sends the requests that rig encodes, and passes the events of the reply back to it. Keys are added only here, so
//! rig can neither log nor misplace one.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONNECTION, HeaderValue};
use rig_core::ProviderError;
use rig_core::driver::{Exchange, Opened, Opening, Transport};
use rig_core::wire::{Body, Encoded, Wire, WireFrame};
use serde_json::{Value, json};

use super::counts::Counts;
use super::endpoint::Endpoint;
use super::event::Event;
use super::framing::{Framer, FramingError};
use super::parameters::Parameters;
use super::{CallMonitor, Error, RetryPolicy};

const MAX_ERROR_BYTES: usize = 1 << 20;
/// How long a server may take to close a reply that is complete.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long a stream may send nothing at all, not even a keep-alive, unless `idle_timeout_seconds` is set.
const IDLE_SECONDS: u64 = 300;
/// The first event may take longer, as a local server can need minutes to read a prompt.
const IDLE_SECONDS_BEFORE_OUTPUT: u64 = 600;

/// The transport of one request.
#[derive(Clone)]
pub(super) struct Http {
    pub client: reqwest::Client,
    pub endpoint: Arc<Endpoint>,
    pub parameters: Parameters,
    pub idle_timeout_seconds: Option<u64>,
    pub monitor: Arc<CallMonitor>,
}

impl<W: Wire<Payload = Encoded, Frame = WireFrame>> Transport<W> for Http {
    /// Our own errors travel through rig as the source of a request error.
    fn send(&self, payload: Encoded, _: Exchange) -> Opening<WireFrame> {
        let http = self.clone();
        Opening::new(async move {
            let reader = http.post(payload.request).await.map_err(ProviderError::request)?;
            Ok(Opened::new(futures::stream::try_unfold(reader, next_frame)))
        })
    }
}

async fn next_frame(mut reader: Reader) -> Result<Option<(WireFrame, Reader)>, ProviderError> {
    let event = reader.next_event().await.map_err(ProviderError::request)?;
    Ok(event.map(|event| (WireFrame::Text(event.0.to_string()), reader)))
}

impl Http {
    async fn post(self, request: http::Request<Body>) -> Result<Reader, Error> {
        let endpoint = &*self.endpoint;
        let (mut head, Body::Bytes(body)) = request.into_parts() else {
            return Err(Error::unsendable(endpoint, "it is not JSON"));
        };
        let fields =
            serde_json::from_slice(&body).map_err(|error| Error::unsendable(endpoint, &error.to_string()))?;
        let mut body = Value::Object(fields);
        self.parameters.write(&mut head.headers, &mut body);
        let mut request =
            endpoint.request(head.uri.path(), head.headers, body, self.parameters.is_streamed).await?;
        // llama.cpp offers to keep the connection and then closes it after a stream, which breaks a request that
        // reuses it at once. Without TLS, a new connection costs next to nothing.
        if self.parameters.is_streamed && request.url().scheme() == "http" {
            request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        }
        let response = self.with_idle_timeout(self.client.execute(request)).await?;
        self.monitor.record_headers(response.headers());

        let is_success = response.status().is_success();
        let reader = Reader {
            http: self,
            response,
            framer: Framer::default(),
            ready: VecDeque::new(),
            counts: Counts::default(),
            output_bytes: 0,
            has_ended: false,
        };
        if is_success { Ok(reader) } else { Err(reader.into_error().await) }
    }

    async fn with_idle_timeout<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, Error> {
        let result = if self.parameters.is_streamed {
            let usual = if self.monitor.has_started() { IDLE_SECONDS } else { IDLE_SECONDS_BEFORE_OUTPUT };
            let seconds = self.idle_timeout_seconds.unwrap_or(usual);
            tokio::time::timeout(Duration::from_secs(seconds), step).await.map_err(|_| {
                let reason = format!("the model sent nothing for {seconds} s (idle_timeout_seconds)");
                Error::new(RetryPolicy::Retry { after: None }, true, reason)
            })?
        } else {
            step.await
        };
        result.map_err(|error| Error::of_transport(&self.endpoint, error))
    }
}

struct Reader {
    http: Http,
    response: reqwest::Response,
    framer: Framer,
    ready: VecDeque<Value>,
    counts: Counts,
    output_bytes: usize,
    has_ended: bool,
}

impl Reader {
    async fn into_error(mut self) -> Error {
        let mut body = Vec::new();
        while body.len() <= MAX_ERROR_BYTES
            && let Ok(Some(chunk)) = self.next_chunk().await
        {
            body.extend_from_slice(&chunk);
        }
        self.provider_error(&String::from_utf8_lossy(&body))
    }

    /// None at the end of the body. Whether the answer was complete by then is for rig's decoder to say.
    async fn next_event(&mut self) -> Result<Option<Event>, Error> {
        loop {
            let Some(event) = self.ready.pop_front().map(Event) else {
                if self.has_ended {
                    return Ok(None);
                }
                self.read_more().await?;
                continue;
            };
            self.check(&event)?;
            if event.is_keep_alive() {
                continue;
            }
            self.report(&event);
            if event.is_last() {
                self.close().await;
            }
            return Ok(Some(event));
        }
    }

    async fn read_more(&mut self) -> Result<(), Error> {
        let events = match self.next_chunk().await? {
            Some(chunk) => self.framer.push(&chunk),
            None => {
                self.has_ended = true;
                self.framer.finish()
            }
        };
        self.ready.extend(events.map_err(|error| {
            let is_final = matches!(error, FramingError::TooLong(_));
            let policy = if is_final { RetryPolicy::GiveUp } else { RetryPolicy::Retry { after: None } };
            Error::unreadable(&self.http.endpoint, policy, &error.to_string())
        })?);
        if self.framer.is_done {
            self.close().await;
        }
        Ok(())
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>, Error> {
        self.http.with_idle_timeout(self.response.chunk()).await
    }

    /// Reads to the end, so that the connection can be used again and no gateway records a cancelled call.
    async fn close(&mut self) {
        self.has_ended = true;
        let response = &mut self.response;
        let drain = async { while let Ok(Some(_)) = response.chunk().await {} };
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, drain).await;
    }

    fn check(&self, event: &Event) -> Result<(), Error> {
        let endpoint = &*self.http.endpoint;
        if let Some(error) = event.error() {
            let mut error = self.provider_error(&json!({ "error": error }).to_string());
            // A stream opens before the provider has accepted the call, so an error can stand in for a status.
            if self.framer.is_event_stream() && self.output_bytes == 0 {
                error.maybe_billed = false;
            }
            return Err(error);
        }
        if let Some(reason) = event.block_reason() {
            return Err(Error::blocked(endpoint, &reason));
        }
        if event.has_oversized_index() {
            return Err(Error::unreadable(endpoint, RetryPolicy::GiveUp, "a block's index is out of range"));
        }
        Ok(())
    }

    fn report(&mut self, event: &Event) {
        self.output_bytes += event.output_bytes();
        self.http.monitor.record_output(event.output_bytes());
        if let Some(usage) = event.usage() {
            self.counts = Counts::read(self.http.endpoint.api, usage).or(self.counts);
            if let Some(input) = self.counts.input() {
                self.http.monitor.record_usage(self.counts.tokens(input, 0));
            }
        }
    }

    fn provider_error(&self, body: &str) -> Error {
        Error::of_response(&self.http.endpoint, self.response.status(), self.response.headers(), body)
    }
}
