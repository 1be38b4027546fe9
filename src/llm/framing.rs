//! Cuts the body of a reply into JSON events.
//!
//! Gateways stream when they were not asked to, answer whole when they were, and mislabel both. So the first
//! character of the body decides, and never the request or the content type.

use rig_core::http_client::framing::SseFramer;
use serde_json::{Deserializer, Value};

/// The limit on a whole reply, and on one event of a stream.
const MAX_DOCUMENT_BYTES: usize = 8 << 20;
/// An answer of 128,000 tokens can take as many events, each with some hundred bytes of envelope.
const MAX_STREAM_BYTES: usize = 128 << 20;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum FramingError {
    #[error("it is longer than {} MiB", .0 >> 20)]
    TooLong(usize),
    #[error("it is neither JSON nor an event stream; check base_url")]
    UnknownFormat,
    #[error("its JSON is broken or cut short")]
    BrokenJson,
    #[error("it is empty")]
    Empty,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Json,
    EventStream,
    Unknown,
}

#[derive(Default)]
pub(super) struct Framer {
    format: Option<Format>,
    /// All of a JSON body, or a stream's unfinished line.
    buffer: Vec<u8>,
    events: SseFramer,
    received: usize,
    /// Whether the stream has said `[DONE]`.
    pub is_done: bool,
}

impl Framer {
    pub fn is_event_stream(&self) -> bool {
        self.format == Some(Format::EventStream)
    }

    /// The events that `chunk` completes.
    pub fn push(&mut self, chunk: &[u8]) -> Result<Vec<Value>, FramingError> {
        self.format = self.format.or_else(|| format_of(chunk));
        self.received += chunk.len();
        let mut events = Vec::new();
        match self.format {
            Some(Format::Unknown) => return Err(FramingError::UnknownFormat),
            Some(Format::Json) | None => self.buffer.extend_from_slice(chunk),
            // `SseFramer` scans its whole buffer on every push, so it gets one whole line at a time.
            Some(Format::EventStream) => {
                for piece in chunk.split_inclusive(|byte| *byte == b'\n') {
                    self.buffer.extend_from_slice(piece);
                    if piece.ends_with(b"\n") {
                        self.read_line(&mut events)?;
                    }
                }
            }
        }
        if self.buffer.len() + self.events.pending() > MAX_DOCUMENT_BYTES {
            return Err(FramingError::TooLong(MAX_DOCUMENT_BYTES));
        }
        if self.received > MAX_STREAM_BYTES {
            return Err(FramingError::TooLong(MAX_STREAM_BYTES));
        }
        Ok(events)
    }

    /// The events that the end of the body completes.
    pub fn finish(&mut self) -> Result<Vec<Value>, FramingError> {
        match self.format {
            None => Err(FramingError::Empty),
            Some(Format::Json) => documents(&self.buffer),
            // Some servers leave out the blank line after their last event.
            Some(Format::EventStream | Format::Unknown) => self.push(b"\n\n"),
        }
    }

    fn read_line(&mut self, events: &mut Vec<Value>) -> Result<(), FramingError> {
        for event in self.events.push(&std::mem::take(&mut self.buffer)) {
            let data = event.data.trim();
            self.is_done |= data == "[DONE]";
            if !self.is_done && !data.is_empty() && !matches!(event.event.as_str(), "ping" | "keepalive") {
                events.push(serde_json::from_str(data).map_err(|_| FramingError::BrokenJson)?);
            }
        }
        Ok(())
    }
}

/// None while there has been only white space, which some gateways send to keep the connection open.
fn format_of(chunk: &[u8]) -> Option<Format> {
    let first = chunk.iter().find(|byte| !byte.is_ascii_whitespace() && !BYTE_ORDER_MARK.contains(byte))?;
    Some(match first {
        b'{' | b'[' => Format::Json,
        // A comment, or one of the fields `data`, `event`, `id` and `retry`.
        b':' | b'd' | b'e' | b'i' | b'r' => Format::EventStream,
        _ => Format::Unknown,
    })
}

/// One document, several in a row, or a list of them, which is Gemini's other way to stream.
fn documents(body: &[u8]) -> Result<Vec<Value>, FramingError> {
    let text = String::from_utf8_lossy(body.strip_prefix(BYTE_ORDER_MARK).unwrap_or(body));
    let mut documents = Vec::new();
    for document in Deserializer::from_str(&text).into_iter::<Value>() {
        match document.map_err(|_| FramingError::BrokenJson)? {
            Value::Array(list) => documents.extend(list),
            document => documents.push(document),
        }
    }
    Ok(documents)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(body: &str, chunk_bytes: usize) -> Result<Vec<Value>, FramingError> {
        let (mut framer, mut events) = (Framer::default(), Vec::new());
        for chunk in body.as_bytes().chunks(chunk_bytes) {
            events.extend(framer.push(chunk)?);
        }
        events.extend(framer.finish()?);
        Ok(events)
    }

    #[test]
    fn every_format_is_read_wherever_it_is_cut() {
        for body in [
            "\u{feff}: hello\r\n\r\ndata: {\"a\":\r\ndata: \"é\"}\r\n\r\nevent: ping\r\ndata: alive\r\n\r\ndata:{}",
            "data: {\"a\":\"é\"}\n\ndata: {}\n\ndata: [DONE]\n\ndata: junk\n\n",
            "\n \n[{\"a\":\"é\"}, {}]",
            "\u{feff}{\"a\":\"é\"}\n{}\n",
        ] {
            for chunk_bytes in 1..=body.len() {
                assert_eq!(read(body, chunk_bytes), Ok(vec![json!({ "a": "é" }), json!({})]), "{body}");
            }
        }
    }

    #[test]
    fn what_is_cut_short_or_foreign_is_an_error() {
        assert_eq!(read("data: {\"a\":", 3), Err(FramingError::BrokenJson));
        assert_eq!(read("[{}, {", 3), Err(FramingError::BrokenJson));
        assert_eq!(read("<html>", 3), Err(FramingError::UnknownFormat));
        assert_eq!(read(" \n", 3), Err(FramingError::Empty));
    }

    #[test]
    fn a_stream_may_be_longer_than_a_document_but_an_event_may_not() {
        let event = format!("data: \"{}\"\n\n", "a".repeat(1 << 20));
        assert_eq!(read(&event.repeat(9), 1 << 16).map(|events| events.len()), Ok(9));
        let endless = format!("data: {}", "a".repeat(MAX_DOCUMENT_BYTES));
        assert_eq!(read(&endless, 1 << 16), Err(FramingError::TooLong(MAX_DOCUMENT_BYTES)));
    }
}
