//! Registers the App on GitHub from its manifest.

use std::collections::BTreeMap;

use secrecy::SecretString;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Error;
use super::app::{anonymous_api, api_url};
use crate::config::GithubSettings;

const MANIFEST: &str = include_str!("../../app-manifest.yml");

/// `app-manifest.yml`.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub default_events: Vec<String>,
    pub default_permissions: BTreeMap<String, String>,
    #[serde(flatten)]
    rest: serde_json::Map<String, Value>,
}

/// GitHub returns these only once, when it creates the App.
#[derive(Deserialize)]
pub struct AppCredentials {
    pub id: u64,
    pub html_url: String,
    pub pem: SecretString,
    pub webhook_secret: Option<SecretString>,
    pub client_id: String,
    pub client_secret: SecretString,
}

impl Manifest {
    pub fn built_in() -> Result<Self, Error> {
        serde_saphyr::from_str(MANIFEST)
            .map_err(|error| Error::Settings(format!("app-manifest.yml: {error}")))
    }

    /// `public_url` has no trailing slash. GitHub sends the browser to `redirect_url` afterwards.
    pub fn filled(mut self, name: &str, public_url: &str, redirect_url: &str, may_push: bool) -> Value {
        self.default_permissions.extend(may_push.then(|| ("contents".to_owned(), "write".to_owned())));
        let mut manifest = json!(self);
        manifest["name"] = name.into();
        manifest["url"] = public_url.into();
        manifest["hook_attributes"]["url"] = format!("{public_url}/webhook").into();
        manifest["redirect_url"] = redirect_url.into();
        manifest["callback_urls"] = json!([format!("{public_url}/login/callback")]);
        manifest["setup_url"] = format!("{public_url}/").into();
        manifest
    }
}

/// Exchanges the code from GitHub's redirect for the new App's credentials.
pub async fn register(settings: &GithubSettings, code: &str) -> Result<AppCredentials, Error> {
    let code: String = form_urlencoded::byte_serialize(code.as_bytes()).collect();
    let route = format!("/app-manifests/{code}/conversions");
    let octocrab = anonymous_api(&api_url(settings)?, settings)?.octocrab();
    octocrab.post(&route, None::<&()>).await.map_err(Error::from_octocrab("POST", &route))
}
