//! How a reply travels: whole or as server-sent events, well or badly.

use std::io;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use futures::stream::{self, StreamExt};
use serde_json::Value;
use tokio::time::sleep;

use super::{Request, Wire, events};

/// Few enough that the server writes them at once, and no answer waits for a TCP acknowledgement.
const CHUNKS: usize = 5;
const KEEP_ALIVE: &str = ": keep-alive\n\n";
const KEEP_ALIVE_INTERVAL: Duration = Duration::from_millis(100);

#[derive(Clone, Debug)]
pub enum Delivery {
    /// One JSON document, with this content type.
    Whole(&'static str),
    /// Server-sent events, with this content type.
    Stream(&'static str),
    /// A stream that has only keep-alives for this long.
    Slow(Duration),
    /// A stream with all of the answer's content, which ends in good order before it gives a stop reason.
    EndsEarly,
    /// The same, but the connection breaks.
    Breaks,
    /// The same, but the connection stays open and silent.
    Stalls,
    /// The same, but the provider's error for this status follows.
    Fails(u16),
}

impl Delivery {
    pub(super) fn asked_for(request: &Request) -> Self {
        if request.is_streamed() {
            Self::Stream("text/event-stream")
        } else {
            Self::Whole("application/json")
        }
    }

    pub(super) fn send(&self, request: &Request, document: &Value) -> Response {
        let whole = || {
            let end = if request.wire == Wire::Chat { "data: [DONE]\n\n" } else { "" };
            frames(request.wire, &events::of(request, document)) + end
        };
        let unfinished = || {
            let mut events = events::of(request, document);
            events.truncate(events.iter().position(has_stop_reason).unwrap());
            frames(request.wire, &events)
        };
        let body = match self {
            Self::Whole(_) => Body::from(document.to_string()),
            Self::Stream(_) => Body::from_stream(chunks(whole())),
            Self::Slow(delay) => {
                let times = delay.div_duration_f64(KEEP_ALIVE_INTERVAL) as usize;
                let keep_alives = stream::iter(0..times).then(|_| async {
                    sleep(KEEP_ALIVE_INTERVAL).await;
                    Ok(Bytes::from(KEEP_ALIVE))
                });
                Body::from_stream(keep_alives.chain(chunks(whole())))
            }
            Self::EndsEarly => Body::from_stream(chunks(unfinished())),
            Self::Breaks => Body::from_stream(chunks(unfinished()).chain(stream::once(async {
                // What came before must be written first.
                sleep(Duration::from_millis(10)).await;
                Err(io::Error::other("the stream breaks"))
            }))),
            Self::Stalls => Body::from_stream(chunks(unfinished()).chain(stream::pending())),
            Self::Fails(status) => {
                let error = frames(request.wire, &[request.wire.error_event(*status)]);
                Body::from_stream(chunks(unfinished() + &error))
            }
        };
        let content_type = match self {
            Self::Whole(content_type) | Self::Stream(content_type) => *content_type,
            _ => "text/event-stream",
        };
        ([("content-type", content_type)], body).into_response()
    }
}

fn has_stop_reason(event: &Value) -> bool {
    let places =
        ["/delta/stop_reason", "/response/usage", "/choices/0/finish_reason", "/candidates/0/finishReason"];
    places.into_iter().any(|place| event.pointer(place).is_some_and(|value| !value.is_null()))
}

fn frames(wire: Wire, events: &[Value]) -> String {
    let frame = |event: &Value| match wire {
        Wire::Anthropic | Wire::Responses => {
            format!("event: {}\ndata: {event}\n\n", event["type"].as_str().unwrap())
        }
        Wire::Chat => format!("{KEEP_ALIVE}data: {event}\n\n"),
        Wire::Gemini => format!("data: {event}\r\n\r\n"),
    };
    events.iter().map(frame).collect()
}

/// Cut with no regard for lines or characters.
fn chunks(text: String) -> stream::Iter<std::vec::IntoIter<io::Result<Bytes>>> {
    let pieces = text.as_bytes().chunks(text.len().div_ceil(CHUNKS).max(1));
    stream::iter(pieces.map(|piece| Ok(Bytes::copy_from_slice(piece))).collect::<Vec<_>>())
}
