//! Bedrock, Vertex and Azure, each with its token services, in front of the scripted model.
//!
//! A request reaches the model only on the cloud's own route and with a credential that is valid there.

mod aws;
mod azure;
mod google;
mod sigv4;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State as Shared};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use tokio::net::TcpListener;

pub use self::aws::{ACCESS_KEY_ID, REGION, SECRET_ACCESS_KEY};
pub use self::azure::{CLIENT_ID, CLIENT_SECRET, TENANT};
pub use self::google::REFRESH_TOKEN;
use super::model::{API_KEY, Model};
use super::program::Program;
use super::wait::lock;

/// The cloud's plain key.
pub const KEY: &str = "api-key-of-the-cloud-account";
/// What a platform writes into a workload's token file.
pub const WORKLOAD_TOKEN: &str = "token-of-the-workload";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Bedrock,
    Vertex,
    Azure,
}

#[derive(Clone)]
pub struct Cloud {
    pub url: String,
    kind: Kind,
    model_url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// How many seconds a token is said to last.
    pub lifetime: u64,
    /// Whether a token expires with its first use.
    pub tokens_work_once: bool,
    /// The statuses with which the next requests for a token fail.
    pub token_failures: Vec<u16>,
    /// Whether the metadata service has no identity to give.
    pub lacks_identity: bool,
    /// Whether valid credentials lack the permission to call a model.
    pub denies: bool,
    /// The public half of a Google service account's key.
    pub service_account_key: Vec<u8>,
    pub tokens: Vec<Token>,
    /// The requests to a model's route.
    pub calls: Vec<Call>,
    /// Why requests were turned away.
    pub refusals: Vec<String>,
}

pub struct Token {
    pub value: String,
    /// The scope that it was asked for.
    pub audience: String,
    pub is_expired: bool,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: Bytes,
}

/// A status and a message.
type Refusal = (u16, String);

/// A request as the maker's own API takes it.
struct Forward {
    path: String,
    body: Value,
    /// The answer goes back in AWS's binary framing.
    as_event_stream: bool,
}

impl Cloud {
    pub async fn start(kind: Kind, model: &Model) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State { lifetime: 3600, ..State::default() }));
        let cloud = Self { url, kind, model_url: model.url().to_owned(), state };
        let app =
            axum::Router::new().fallback(serve).layer(DefaultBodyLimit::disable()).with_state(cloud.clone());
        tokio::spawn(async { axum::serve(listener, app).await });
        cloud
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Makes this cloud the default model's. Every cloud's metadata address becomes this server's, so that no
    /// credential chain can reach a real one.
    pub fn configure(&self, program: &mut Program, model: &str) {
        let url = &self.url;
        program.set_env("AWS_EC2_METADATA_SERVICE_ENDPOINT", url);
        program.set_env("AWS_ENDPOINT_URL", url);
        program.set_env("GCE_METADATA_HOST", url.trim_start_matches("http://"));
        program.set_env("IDENTITY_ENDPOINT", &format!("{url}/identity"));
        program.set_env("IDENTITY_HEADER", azure::IDENTITY_HEADER);
        let provider = match self.kind {
            Kind::Bedrock => format!("provider = 'bedrock'\nregion = '{REGION}'"),
            Kind::Vertex => "provider = 'vertex'\nproject = 'acme-ai'\nregion = 'us-east5'".to_owned(),
            Kind::Azure => "provider = 'azure'".to_owned(),
        };
        // The first takes away the table that was there, with its key.
        program.configure("models.default = false");
        program.configure(&format!("[models.default]\n{provider}\nmodel = '{model}'\nbase_url = '{url}'"));
    }

    async fn forward(&self, call: &Call, forward: Forward) -> Response {
        let mut headers = HeaderMap::new();
        for name in ["content-type", "anthropic-version", "anthropic-beta"] {
            if let Some(value) = call.headers.get(name) {
                headers.insert(name, value.clone());
            }
        }
        let request =
            super::http_client().post(format!("{}{}", self.model_url, forward.path)).headers(headers);
        let request = if forward.path == "/v1/messages" {
            let has_version = call.headers.contains_key("anthropic-version");
            let request = request.header("x-api-key", API_KEY);
            if has_version { request } else { request.header("anthropic-version", "2023-06-01") }
        } else if forward.path.starts_with("/v1beta/") {
            request.header("x-goog-api-key", API_KEY)
        } else {
            request.bearer_auth(API_KEY)
        };
        let response = request.body(forward.body.to_string()).send().await.unwrap();
        if forward.as_event_stream && response.status().is_success() {
            return aws::event_stream(&response.text().await.unwrap());
        }
        axum::http::Response::from(response).map(Body::new)
    }
}

async fn serve(
    Shared(cloud): Shared<Cloud>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let call = Call { method, uri, headers, body };
    let admitted = {
        let state = &mut *cloud.state();
        let token_response = match cloud.kind {
            Kind::Bedrock => aws::token_service(state, &call),
            Kind::Vertex => google::token_service(state, &call),
            Kind::Azure => azure::token_service(state, &call),
        };
        if let Some(response) = token_response {
            return response;
        }
        let admitted = match cloud.kind {
            _ if call.method != Method::POST => Err((405, "Method not allowed".to_owned())),
            Kind::Bedrock => aws::admit(state, &call),
            Kind::Vertex => google::admit(state, &call),
            Kind::Azure => azure::admit(state, &call),
        };
        match &admitted {
            Ok(_) => state.calls.push(call.clone()),
            Err((status, message)) => state.refusals.push(format!("{status} for {}: {message}", call.uri)),
        }
        admitted
    };
    match admitted {
        Ok(forward) => cloud.forward(&call, forward).await,
        Err((code, message)) => {
            (status(code), Json(json!({ "error": { "message": message } }))).into_response()
        }
    }
}

impl State {
    /// A new token, or the status with which the token service fails.
    pub fn issue(&mut self, audience: &str) -> Result<String, StatusCode> {
        if !self.token_failures.is_empty() {
            return Err(status(self.token_failures.remove(0)));
        }
        let value = format!("short-lived/token+{:04}=", self.tokens.len());
        self.tokens.push(Token { value: value.clone(), audience: audience.to_owned(), is_expired: false });
        Ok(value)
    }

    /// Like the real ones, a refusal quotes what it was sent.
    fn check_token(&mut self, value: &str, audience: &str) -> Result<(), Refusal> {
        match self.tokens.iter_mut().find(|token| token.value == value) {
            None => Err((401, format!("Unknown token {value}"))),
            Some(token) if token.is_expired => Err((401, format!("The token {value} has expired"))),
            Some(token) if token.audience != audience => {
                Err((401, format!("The audience is {}", token.audience)))
            }
            Some(_) if self.denies => Err((403, format!("{value} may not call this model"))),
            Some(token) => {
                token.is_expired = self.tokens_work_once;
                Ok(())
            }
        }
    }
}

fn check_key(key: &str) -> Result<(), Refusal> {
    if key == KEY { Ok(()) } else { Err((401, format!("Unknown key {key}"))) }
}

fn require(holds: bool, status: u16, message: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err((status, message.to_owned())) }
}

fn status(code: u16) -> StatusCode {
    StatusCode::from_u16(code).unwrap()
}

impl Call {
    /// An empty header counts as absent.
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())
    }

    pub fn bearer(&self) -> Option<&str> {
        self.header("authorization")?.strip_prefix("Bearer ")
    }

    pub fn query(&self) -> BTreeMap<String, String> {
        form_urlencoded::parse(self.uri.query().unwrap_or_default().as_bytes()).into_owned().collect()
    }

    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    /// A field of a form, or of a JSON object.
    fn field(&self, name: &str) -> String {
        let in_form = form_urlencoded::parse(&self.body)
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.into_owned());
        self.json()[name].as_str().map(str::to_owned).or(in_form).unwrap_or_default()
    }

    fn unchanged_to(&self, path: &str) -> Forward {
        Forward { path: path.to_owned(), body: self.json(), as_event_stream: false }
    }
}
