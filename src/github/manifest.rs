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

/// What differs from one registration to the next.
pub struct NewApp<'a> {
    pub name: &'a str,
    pub home_page: &'a str,
    /// Without a trailing slash.
    pub dashboard_url: Option<&'a str>,
    pub webhook_url: Option<String>,
    /// GitHub sends the browser here afterwards.
    pub redirect_url: &'a str,
    pub may_push: bool,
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

    /// `hook_attributes` and `default_events` are left out without a webhook, since GitHub takes neither without a URL.
    pub fn filled(mut self, app: NewApp<'_>) -> Value {
        self.default_permissions.extend(app.may_push.then(|| ("contents".to_owned(), "write".to_owned())));
        let mut manifest = json!(self);
        manifest["name"] = app.name.into();
        manifest["url"] = app.home_page.into();
        manifest["redirect_url"] = app.redirect_url.into();
        if let Some(dashboard) = app.dashboard_url {
            manifest["callback_urls"] = json!([format!("{dashboard}/login/callback")]);
            manifest["setup_url"] = format!("{dashboard}/").into();
        }
        if let Some(url) = app.webhook_url {
            manifest["hook_attributes"]["url"] = url.into();
        } else if let Some(fields) = manifest.as_object_mut() {
            fields.remove("hook_attributes");
            fields.remove("default_events");
        }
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
