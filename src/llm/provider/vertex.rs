//! Google's Vertex AI: Claude, Gemini and the OpenAI routes, with a key or application default credentials.

use std::path::Path;
use std::time::{Duration, Instant, SystemTime};

use futures::future::BoxFuture;
use google_cloud_auth::credentials::{Builder, CacheableResource, Credentials};
use google_cloud_auth::errors::CredentialsError;
use http::header::AUTHORIZATION;
use serde_json::Value;

use super::cache::{Cache, Expiring};
use super::error::{causes, describe};
use super::route::{CloudProvider, REQUEST_LIFETIME, Route, check_region, url_or, with_path};
use super::{Credential, CredentialError, Help};
use crate::config::{Api, ModelSettings};
use crate::tls::CertificateError;

pub const VERTEX_DEFAULT_REGION: &str = "global";

const HELP: Help = Help {
    name: "Google Cloud",
    when_unusable: "set the model's api_key or GOOGLE_APPLICATION_CREDENTIALS; run `gcloud auth application-default \
                    login`; or attach a service account to this machine",
    when_denied: "check that the Google Cloud credentials have the Vertex AI User role (roles/aiplatform.user) in the \
                  project, and that the Vertex AI API and the model are enabled there",
    takes_ca_file: false,
};

const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
/// Vertex's name for the version of the Messages API in which requests are encoded.
const ANTHROPIC_VERSION: &str = "vertex-2023-10-16";
/// How long Google's access tokens last by default.
const TOKEN_LIFETIME: Duration = Duration::from_secs(3600);

struct Vertex {
    api: Api,
    /// The path up to the publisher.
    publisher_path: String,
    model: String,
    /// The library's credentials, which cache and refresh their token, and when they were made.
    source: tokio::sync::Mutex<Option<(Credentials, Instant)>>,
    token: Cache<Credential>,
}

pub fn route(settings: &ModelSettings, api: Api) -> Result<Route, String> {
    let region = settings.region.as_deref().unwrap_or(VERTEX_DEFAULT_REGION);
    check_region(region)?;
    let host = match region {
        "global" => "aiplatform.googleapis.com".to_owned(),
        "us" | "eu" => format!("aiplatform.{region}.rep.googleapis.com"),
        _ => format!("{region}-aiplatform.googleapis.com"),
    };
    let url = url_or(settings, &host)?;
    let given = url.path().trim_end_matches('/');
    let version = if given.ends_with("/v1") || given.ends_with("/v1beta1") {
        given.to_owned()
    } else {
        format!("{given}/v1")
    };
    let location = match &settings.project {
        Some(project) if project.chars().all(|c| c.is_ascii_alphanumeric() || "-.:".contains(c)) => {
            format!("{version}/projects/{project}/locations/{region}")
        }
        Some(_) => return Err("project must be the project's id or number, not its display name".to_owned()),
        // A key for Gemini belongs to a project already.
        None if api == Api::Gemini && settings.key().is_some() => version.clone(),
        None => return Err("project is missing: give the Google Cloud project's id".to_owned()),
    };
    let publisher_path = match api {
        Api::Anthropic => format!("{location}/publishers/anthropic"),
        Api::Gemini => format!("{location}/publishers/google"),
        Api::Openai => format!("{location}/publishers/openai/v1"),
        Api::OpenaiCompatible => format!("{location}/endpoints/openapi"),
    };
    // Anthropic's clients for Vertex add the project and the location themselves.
    let url = with_path(&url, if api == Api::Anthropic { &version } else { &publisher_path });
    // Only Gemini takes an API key. For the others the key is an access token, or a gateway's.
    let key_headers: &[&str] = if api == Api::Gemini { &["x-goog-api-key"] } else { &["authorization"] };
    let model = settings.model.trim_start_matches("models/").to_owned();
    let vertex = Vertex { api, publisher_path, model, source: Default::default(), token: Cache::default() };
    Ok(Route { url, key_headers, cloud: Some(Box::new(vertex)) })
}

impl CloudProvider for Vertex {
    fn help(&self) -> &'static Help {
        &HELP
    }

    fn rewrite(&self, path: &str, body: &mut Value, is_streamed: bool) -> String {
        let method = match (self.api, is_streamed) {
            (Api::Anthropic, true) => "streamRawPredict",
            (Api::Anthropic, false) => "rawPredict",
            (Api::Gemini, true) => "streamGenerateContent",
            (Api::Gemini, false) => "generateContent",
            (Api::Openai | Api::OpenaiCompatible, _) => return path.to_owned(),
        };
        if let (Api::Anthropic, Some(body)) = (self.api, body.as_object_mut()) {
            body.remove("model");
            body.insert("anthropic_version".to_owned(), ANTHROPIC_VERSION.into());
        }
        format!("{}/models/{}:{method}", self.publisher_path, self.model)
    }

    fn credential(&self, lifetime: Duration) -> BoxFuture<'_, Result<Credential, CredentialError>> {
        Box::pin(self.token.get(lifetime, self.load(lifetime)))
    }
}

impl Vertex {
    async fn load(&self, lifetime: Duration) -> Result<Expiring<Credential>, CredentialError> {
        let mut source = self.source.lock().await;
        // The library repeats an error once it has had one, so its credentials are put back only after a success.
        let (credentials, made) = match source.take() {
            // It refreshes only in a token's last minutes, which is too late for a coding CLI's whole run.
            Some((credentials, made))
                if lifetime <= REQUEST_LIFETIME || made.elapsed() + lifetime < TOKEN_LIFETIME =>
            {
                (credentials, made)
            }
            _ => {
                let built = Builder::default().with_scopes([SCOPE]).build();
                (built.map_err(|error| CredentialError::Rejected(error.to_string()))?, Instant::now())
            }
        };
        let headers = credentials.headers(http::Extensions::new()).await.map_err(|error| classify(&error))?;
        let mut headers = match headers {
            CacheableResource::New { data, .. } => data,
            CacheableResource::NotModified => http::HeaderMap::new(),
        };
        *source = Some((credentials, made));

        let authorization = headers.remove(AUTHORIZATION);
        let token = authorization.as_ref().and_then(|value| value.to_str().ok()?.split_once(' '));
        let mut credential = Credential::token(token.map_or("", |(_, token)| token))?;
        // Such as the project whose quota a person's credentials use.
        credential.headers.extend(headers);
        // The library does not tell when a token expires, so it is asked for every request.
        Ok(Expiring { value: credential, expires: SystemTime::UNIX_EPOCH })
    }
}

fn classify(error: &CredentialsError) -> CredentialError {
    if let Some(problem) = CertificateError::cause_of(error) {
        return CredentialError::Certificate(problem);
    }
    let mut requests = causes(error).filter_map(|cause| cause.downcast_ref::<reqwest::Error>());
    let is_unreachable = requests.any(reqwest::Error::is_connect);
    // The outer errors say only whether the library will try again.
    let innermost = causes(error).filter_map(|cause| cause.downcast_ref::<CredentialsError>()).last();
    let cause = describe(innermost.unwrap_or(error));
    if !has_credentials_file() && (is_unreachable || !error.is_transient()) {
        CredentialError::Missing(format!(
            "there is no credentials file, and the metadata server gave no token: {cause}"
        ))
    } else if error.is_transient() {
        CredentialError::Unavailable(cause)
    } else {
        CredentialError::Rejected(cause)
    }
}

fn has_credentials_file() -> bool {
    let in_home = |home: std::ffi::OsString| {
        Path::new(&home).join(".config/gcloud/application_default_credentials.json").exists()
    };
    std::env::var_os("GOOGLE_APPLICATION_CREDENTIALS").is_some()
        || std::env::var_os("HOME").is_some_and(in_home)
}
