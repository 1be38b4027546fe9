//! The two flows that go through a person's browser: registering the App, and signing in through it.

use std::collections::BTreeMap;

use http::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::app::addresses;
use super::installation::Installation;
use super::survey::{APP_ITSELF, MAX_PAGES};
use super::transport::{Request, Transport};
use super::user::User;
use super::{App, Error};
use crate::config::GithubSettings;
use crate::domain::{InstallationId, RepoId};

const MANIFEST: &str = include_str!("../../app-manifest.yml");

/// `app-manifest.yml`.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub default_events: Vec<String>,
    pub default_permissions: BTreeMap<String, String>,
    #[serde(flatten)]
    rest: serde_json::Map<String, Value>,
}

/// What GitHub hands over, once, for an App that it has made from a manifest.
#[derive(Deserialize)]
pub struct Registered {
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

    /// `public_url` has no slash at its end. `redirect_url` is where the browser comes back to.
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

/// Trades the code that GitHub gave the browser for the new App's credentials.
pub async fn register(settings: &GithubSettings, code: &str) -> Result<Registered, Error> {
    let code: String = form_urlencoded::byte_serialize(code.as_bytes()).collect();
    let line = line(addresses(settings)?.0, settings)?;
    let request =
        Request::new(Method::POST, line.transport.url(&format!("/app-manifests/{code}/conversions")));
    line.send(&request, &"".into()).await?.success()?.json()
}

/// For a request that carries no token of the App's.
fn line(base: Url, settings: &GithubSettings) -> Result<Installation, Error> {
    let transport = Transport::new(base, settings)?;
    Ok(Installation::new(APP_ITSELF, transport.into(), None))
}

/// GitHub's OAuth flow for the App.
pub struct SignIn<'a> {
    pub settings: &'a GithubSettings,
    pub client_id: &'a str,
    pub client_secret: &'a SecretString,
    pub redirect_url: String,
}

impl SignIn<'_> {
    /// Where to send the browser. `challenge` is PKCE's.
    pub fn address(&self, state: &str, challenge: &str) -> Result<String, Error> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs([
                ("client_id", self.client_id),
                ("redirect_uri", &self.redirect_url),
                ("state", state),
            ])
            .extend_pairs([("code_challenge", challenge), ("code_challenge_method", "S256")])
            .finish();
        Ok(format!("{}/login/oauth/authorize?{query}", addresses(self.settings)?.1))
    }

    /// The person's token. GitHub reports a bad code with the status 200.
    pub async fn token(&self, code: &str, verifier: &str) -> Result<SecretString, Error> {
        #[derive(Deserialize)]
        struct Granted {
            access_token: Option<SecretString>,
            error: Option<String>,
        }
        let site = addresses(self.settings)?
            .1
            .parse()
            .map_err(|_| Error::Settings("github.web_url is no URL".to_owned()))?;
        let line = line(site, self.settings)?;
        let request =
            Request::new(Method::POST, line.transport.url("/login/oauth/access_token")).json(&json!({
                "client_id": self.client_id, "client_secret": self.client_secret.expose_secret(),
                "code": code, "code_verifier": verifier, "redirect_uri": self.redirect_url,
            }));
        let response = line.send(&request, &"".into()).await?.success()?;
        let Granted { access_token, error } = response.json()?;
        let message = crate::domain::text::shorten(&error.unwrap_or_default(), 100);
        access_token.ok_or(Error::Refused { request: request.label(), status: response.status, message })
    }
}

impl App {
    pub async fn login_of(&self, token: &SecretString) -> Result<String, Error> {
        let line = self.apart();
        let request = Request::new(Method::GET, line.transport.url("/user"));
        Ok(line.send(&request, token).await?.success()?.json::<User>()?.login)
    }

    /// The App's repositories that this person can read, each with whether they can write to it too.
    pub async fn repositories_of(&self, token: &SecretString) -> Result<BTreeMap<RepoId, bool>, Error> {
        #[derive(Deserialize)]
        struct Page {
            #[serde(alias = "installations")]
            repositories: Vec<Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            id: i64,
            #[serde(default)]
            permissions: Value,
        }
        let line = self.apart();
        let list = async |path: &str| {
            self.list(&line, path, Some(token), MAX_PAGES, |page: Page| page.repositories).await
        };
        let mut repositories = BTreeMap::new();
        for installation in list("/user/installations").await?.iter().map(|it| InstallationId(it.id)) {
            match list(&format!("/user/installations/{installation}/repositories")).await {
                Ok(listed) => repositories
                    .extend(listed.iter().map(|it| (RepoId(it.id), it.permissions["push"] == true))),
                // It is suspended, or its owner wants single sign-on first.
                Err(Error::Refused { status, .. }) if matches!(status.as_u16(), 403 | 404) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(repositories)
    }
}
