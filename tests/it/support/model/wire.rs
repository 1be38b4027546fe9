//! The four wire formats: which one a request speaks, and how each says no.

use axum::Json;
use axum::http::{HeaderValue, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use serde_json::{Value, json};

use super::quirks::Quirks;
use super::request::Part;
use super::{API_KEY, Answer, Request, anthropic, chat, gemini, responses, rules};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Wire {
    #[default]
    Anthropic,
    Responses,
    Chat,
    Gemini,
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The texts of content that is either a string or a list of blocks.
pub(super) fn texts(content: &Value) -> impl Iterator<Item = &str> {
    content.as_str().into_iter().chain(list(content).iter().filter_map(|block| block["text"].as_str()))
}

impl Wire {
    pub const ALL: [Self; 4] = [Self::Anthropic, Self::Responses, Self::Chat, Self::Gemini];

    pub(super) fn serving(path: &str) -> Option<Self> {
        match path {
            "/v1/messages" => Some(Self::Anthropic),
            "/v1/responses" => Some(Self::Responses),
            "/v1/chat/completions" => Some(Self::Chat),
            _ => (path.starts_with("/v1beta/models/") && path.ends_with("enerateContent"))
                .then_some(Self::Gemini),
        }
    }

    pub(super) fn parts(self, body: &Value) -> Vec<Part<'_>> {
        match self {
            Self::Anthropic => anthropic::parts(body),
            Self::Responses => responses::parts(body),
            Self::Chat => chat::parts(body),
            Self::Gemini => gemini::parts(body),
        }
    }

    pub(super) fn tools(self, body: &Value) -> Vec<String> {
        let declarations = list(&body["tools"]).iter().flat_map(|tool| match self {
            Self::Anthropic | Self::Responses => std::slice::from_ref(tool),
            Self::Chat => std::slice::from_ref(&tool["function"]),
            Self::Gemini => list(&tool["functionDeclarations"]),
        });
        declarations.filter_map(|tool| tool["name"].as_str().map(String::from)).collect()
    }

    /// The provider's refusal of a request that breaks its rules, whatever the script says.
    pub(super) fn objection(self, request: &Request) -> Option<Response> {
        let carries = |name, value: &str| request.headers.get(name).is_some_and(|sent| sent == value);
        let authorised = match self {
            Self::Anthropic => carries("x-api-key", API_KEY),
            Self::Responses | Self::Chat => carries("authorization", &format!("Bearer {API_KEY}")),
            Self::Gemini => {
                carries("x-goog-api-key", API_KEY)
                    || request.uri.query().is_some_and(|query| query.contains(API_KEY))
            }
        };
        if !authorised {
            return Some(self.error(401, "Invalid API key"));
        }
        rules::objection(request).map(|why| self.error(400, &why))
    }

    pub(super) fn respond(self, request: &Request, answer: &Answer, quirks: &Quirks) -> Response {
        let mut document = match (answer, self) {
            (Answer::Error(status), _) => return self.error(*status, "The scripted model failed"),
            (Answer::Invalid(message), _) => return self.error(400, message),
            (Answer::Overflow, _) => return self.overflow(request.usage.prompt()),
            (Answer::Raw(status, headers, body), _) => {
                let status = StatusCode::from_u16(*status).unwrap();
                return (status, AppendHeaders(headers.clone()), body.clone()).into_response();
            }
            (Answer::Http(status, headers, body), _) => {
                let status = StatusCode::from_u16(*status).unwrap();
                return (status, AppendHeaders(headers.clone()), body.clone()).into_response();
            }
            (_, Self::Anthropic) => anthropic::document(request, answer),
            (_, Self::Responses) => responses::document(request, answer),
            (_, Self::Chat) => chat::document(request, answer),
            (_, Self::Gemini) => gemini::document(request, answer),
        };
        quirks.edit(request, &mut document);
        quirks.delivery(request).send(request, &document)
    }

    /// An error that comes inside a stream, where it would otherwise have had this status.
    pub(super) fn error_event(self, status: u16) -> Value {
        let body = self.error_body(status, None, "The scripted model failed");
        if self != Self::Responses {
            return body;
        }
        let error = json!({ "code": body["error"]["type"], "message": body["error"]["message"] });
        json!({ "type": "response.failed", "response": { "status": "failed", "error": error } })
    }

    fn overflow(self, tokens: u64) -> Response {
        let message = match self {
            Self::Anthropic => format!("prompt is too long: {tokens} tokens > the maximum"),
            Self::Gemini => {
                format!("The input token count ({tokens}) exceeds the maximum number of tokens allowed.")
            }
            Self::Responses | Self::Chat => "Your input exceeds the context window of this model.".into(),
        };
        self.coded_error(400, Some("context_length_exceeded"), &message)
    }

    pub(super) fn error(self, status: u16, message: &str) -> Response {
        self.coded_error(status, None, message)
    }

    fn coded_error(self, status: u16, code: Option<&str>, message: &str) -> Response {
        let body = self.error_body(status, code, message);
        let mut response = (StatusCode::from_u16(status).unwrap(), Json(body)).into_response();
        if status == 429 {
            response.headers_mut().insert("retry-after", HeaderValue::from(0));
        }
        response
    }

    fn error_body(self, status: u16, code: Option<&str>, message: &str) -> Value {
        let (kind, google_kind) = match status {
            401 => ("authentication_error", "UNAUTHENTICATED"),
            403 => ("permission_error", "PERMISSION_DENIED"),
            404 => ("not_found_error", "NOT_FOUND"),
            429 => ("rate_limit_error", "RESOURCE_EXHAUSTED"),
            503 | 529 => ("overloaded_error", "UNAVAILABLE"),
            500.. => ("api_error", "INTERNAL"),
            _ => ("invalid_request_error", "INVALID_ARGUMENT"),
        };
        match self {
            Self::Anthropic => json!({ "type": "error", "error": { "type": kind, "message": message } }),
            Self::Responses | Self::Chat => {
                json!({ "error": { "type": kind, "code": code, "message": message } })
            }
            Self::Gemini => json!({ "error": { "code": status, "status": google_kind, "message": message } }),
        }
    }
}
