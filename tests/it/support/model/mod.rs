//! A scripted model behind the HTTP APIs of Anthropic, OpenAI (responses and chat) and Gemini.
//!
//! Agents run in parallel, so answers are chosen by role and never by order. Left alone, every reviewer
//! finds nothing and reports on every item, and the verifier confirms whatever it is shown.

mod answer;
mod anthropic;
mod cache;
mod chat;
mod events;
mod fixing;
mod gemini;
mod later;
mod quirks;
mod request;
mod responses;
mod rules;
mod script;
mod stream;
mod wire;

use std::sync::{Arc, Mutex};

use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State as Shared};
use axum::http::{HeaderMap, Uri};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::get;
use serde_json::json;
use tokio::net::TcpListener;

pub use self::answer::{Answer, Finding, ToolCall};
pub use self::fixing::issue;
pub use self::quirks::{SIGNATURE, THOUGHT, Truncation};
pub use self::request::{Request, Usage};
pub use self::script::ANY_ROLE;
pub use self::stream::Delivery;
pub use self::wire::Wire;
use super::wait::lock;

pub const API_KEY: &str = "key-of-the-scripted-model";

#[derive(Clone)]
pub struct Model {
    pub url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    script: script::Script,
    quirks: quirks::Quirks,
    cache: cache::Cache,
    requests: Vec<Request>,
    unknown_requests: Vec<String>,
}

impl Model {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let model = Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        // Gateways ask for this list when they start.
        let models = get(async || Json(json!({ "object": "list", "data": [] })));
        let app = axum::Router::new()
            .route("/v1/models", models)
            .fallback(serve)
            .layer(DefaultBodyLimit::disable())
            .with_state(model.clone());
        tokio::spawn(async { axum::serve(listener, app).await });
        model
    }

    pub fn url(&self) -> &str {
        &self.url
    }

    /// The TOML of a `[models.NAME]` table that reaches this model over `wire`.
    pub fn settings(&self, name: &str, wire: Wire) -> String {
        let (provider, model, path) = match wire {
            Wire::Anthropic => ("anthropic", "claude-sonnet-5-5", ""),
            Wire::Responses => ("openai", "gpt-6.1-sol", "/v1"),
            Wire::Chat => ("openai-compatible", "local-model", "/v1"),
            Wire::Gemini => ("gemini", "gemini-3.8-flash", ""),
        };
        let url = &self.url;
        format!(
            "[models.{name}]\nprovider = '{provider}'\nmodel = '{model}'\napi_key = '{API_KEY}'\nbase_url = '{url}{path}'\n"
        )
    }

    /// How many requests have arrived, answered or not.
    pub fn calls(&self) -> usize {
        lock(&self.state).requests.len()
    }

    /// Every request, in order of arrival.
    pub fn requests(&self) -> Vec<Request> {
        lock(&self.state).requests.clone()
    }

    pub fn requests_by(&self, role: &str) -> Vec<Request> {
        lock(&self.state).requests.iter().filter(|request| request.role == role).cloned().collect()
    }

    /// Fails the test if anything has arrived that no provider would understand.
    pub fn assert_understood(&self) {
        let unknown = lock(&self.state).unknown_requests.clone();
        assert!(unknown.is_empty(), "the scripted model has no route for {unknown:#?}");
    }
}

async fn serve(Shared(model): Shared<Model>, uri: Uri, headers: HeaderMap, body: Bytes) -> Response {
    let Some(mut request) = Request::parse(&uri, headers, &body) else {
        lock(&model.state).unknown_requests.push(uri.to_string());
        return Wire::Chat.error(404, "Not found");
    };
    let (entry, prefixes, pause, quirks) = {
        let mut state = lock(&model.state);
        let prefixes = cache::Prefixes::of(&request);
        request.usage = state.cache.look_up(&prefixes);
        state.quirks.truncate(&mut request);
        state.requests.push(Request { usage: Usage::default(), ..request.clone() });
        (state.requests.len() - 1, prefixes, state.script.pause_for(&request.role), state.quirks.clone())
    };
    if let Some(refusal) = request.wire.objection(&request) {
        return refusal;
    }
    pause.await;

    let answer = model.answer(&request).suited_to(&request);
    if let Some(output) = answer.output_tokens() {
        request.usage.output = output;
        let mut state = lock(&model.state);
        state.cache.store(&prefixes);
        state.requests[entry].usage = request.usage;
    }
    (AppendHeaders(model.headers(&request)), request.wire.respond(&request, &answer, &quirks)).into_response()
}
