//! Carries the requests that rig encodes. Keys are added only here, so rig can neither log nor misplace one.

use std::sync::Arc;
use std::time::Duration;

use rig_core::ProviderError;
use rig_core::driver::{Exchange, Opened, Opening, Transport};
use rig_core::wire::{Body, Encoded, Wire, WireFrame};
use serde_json::{Value, json};

use super::endpoint::Endpoint;
use super::{Error, Remedy};
use crate::config::Api;

const MAX_ANSWER_BYTES: usize = 8 << 20;

#[derive(Clone)]
pub(super) struct Http {
    pub client: reqwest::Client,
    pub endpoint: Arc<Endpoint>,
    pub timeout: Duration,
}

impl<W: Wire<Payload = Encoded, Frame = WireFrame>> Transport<W> for Http {
    /// Our own errors travel through rig as the source of a request error.
    fn send(&self, payload: Encoded, _: Exchange) -> Opening<WireFrame> {
        let http = self.clone();
        Opening::new(async move {
            let (text, document) = http.post(payload.request).await.map_err(ProviderError::request)?;
            Ok(Opened::new(futures::stream::iter([Ok(WireFrame::Text(text))])).with_document(document))
        })
    }
}

impl Http {
    async fn post(&self, request: http::Request<Body>) -> Result<(String, Value), Error> {
        let endpoint = &*self.endpoint;
        let (head, Body::Bytes(body)) = request.into_parts() else {
            return Err(Error::unsendable(endpoint, "it is not JSON"));
        };
        let mut body =
            serde_json::from_slice(&body).map_err(|error| Error::unsendable(endpoint, &error.to_string()))?;
        if endpoint.api == Api::Anthropic {
            mark_breakpoints(&mut body);
        }
        let broken = |error| Error::of_transport(endpoint, error);
        let mut request = endpoint.request(head.uri.path(), head.headers, body, false).await?;
        *request.timeout_mut() = Some(self.timeout);
        let mut response = self.client.execute(request).await.map_err(broken)?;
        let mut bytes = Vec::new();
        while bytes.len() <= MAX_ANSWER_BYTES {
            match response.chunk().await {
                Ok(Some(chunk)) => bytes.extend_from_slice(&chunk),
                Err(error) if response.status().is_success() => return Err(broken(error)),
                Ok(None) | Err(_) => break,
            }
        }

        let text = String::from_utf8_lossy(&bytes).into_owned();
        let failed = || Error::of_response(endpoint, response.status(), response.headers(), &text);
        if !response.status().is_success() {
            return Err(failed());
        }
        if bytes.len() > MAX_ANSWER_BYTES {
            let cause = format!("it is longer than {} MiB", MAX_ANSWER_BYTES >> 20);
            return Err(Error::unreadable(endpoint, Remedy::GiveUp, &cause));
        }
        let document: Value = serde_json::from_str(&text).map_err(|_| {
            Error::unreadable(endpoint, Remedy::Retry { after: None }, "it is not JSON; check base_url")
        })?;
        if document["error"].is_object() || document["error"].as_str().is_some_and(|error| !error.is_empty())
        {
            return Err(failed());
        }
        Ok((text, document))
    }
}

/// Sets Anthropic's four cache breakpoints.
///
/// The system prompt and the briefing are shared between conversations. The end of a conversation is worth the
/// price of a write only once it has gone past its first turn. The end of the turn before is marked too, because
/// the cache looks back only 20 blocks from a breakpoint and a turn with many tool calls has more.
fn mark_breakpoints(body: &mut Value) {
    let blocks = |list: &Value| list.as_array().map_or(0, Vec::len);
    let messages = &body["messages"];
    let mut places = vec!["/system/0".to_owned()];
    if blocks(&messages[0]["content"]) > 1 {
        places.push("/messages/0/content/0".to_owned());
    }
    for turn in (1..blocks(messages)).rev().filter(|turn| messages[turn]["role"] == "user").take(2) {
        let last = blocks(&messages[turn]["content"]).saturating_sub(1);
        places.push(format!("/messages/{turn}/content/{last}"));
    }
    for place in places {
        if let Some(Value::Object(block)) = body.pointer_mut(&place) {
            block.insert("cache_control".to_owned(), json!({ "type": "ephemeral" }));
        }
    }
}
