//! What the App can find out without being told: its installations, their repositories, and failed deliveries.

use std::collections::BTreeMap;
use std::convert::identity;

use chrono::{DateTime, Utc};
use http::Method;
use secrecy::SecretString;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::installation::Installation;
use super::transport::Request;
use super::user::User;
use super::{App, Error, paging};
use crate::domain::{InstallationId, RepoId, RepoName, Repository};

/// Requests that concern no installation are paced under this id, which GitHub never gives out.
pub(super) const APP_ITSELF: InstallationId = InstallationId(0);
pub(super) const MAX_PAGES: usize = 200;
const MAX_DELIVERY_PAGES: usize = 20;

#[derive(Debug, Deserialize)]
pub struct Installed {
    pub id: InstallationId,
    pub account: Option<User>,
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    suspended_at: Option<String>,
    created_at: Option<DateTime<Utc>>,
    updated_at: Option<DateTime<Utc>>,
}

impl Installed {
    pub fn is_suspended(&self) -> bool {
        self.suspended_at.is_some()
    }

    /// The latest time at which any of its repositories can have been added, in milliseconds.
    pub fn since(&self) -> Option<i64> {
        self.updated_at.or(self.created_at).map(|time| time.timestamp_millis())
    }
}

/// One attempt to deliver an event.
#[derive(Debug, Deserialize)]
pub struct Attempt {
    pub id: i64,
    /// The same for all attempts at one event.
    pub guid: String,
    /// Zero or absent if there was no answer.
    pub status_code: Option<u16>,
    pub event: String,
    pub action: Option<String>,
}

/// The App as it is registered.
#[derive(Deserialize)]
pub struct Profile {
    pub slug: String,
    pub html_url: String,
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    #[serde(default)]
    pub events: Vec<String>,
}

impl App {
    pub async fn profile(&self) -> Result<Profile, Error> {
        let installation = self.installation(APP_ITSELF);
        let request = Request::new(Method::GET, installation.transport.url("/app"));
        self.signer().send(&installation, &request).await?.success()?.json()
    }

    pub async fn installations(&self) -> Result<Vec<Installed>, Error> {
        self.list(&self.installation(APP_ITSELF), "/app/installations", None, MAX_PAGES, identity).await
    }

    /// The token for this reaches all repositories of the installation, and so can read only their names.
    pub async fn repositories(&self, id: InstallationId) -> Result<Vec<Repository>, Error> {
        #[derive(Deserialize)]
        struct Minted {
            token: SecretString,
        }
        #[derive(Deserialize)]
        struct Page {
            repositories: Vec<Listed>,
        }
        #[derive(Deserialize)]
        struct Listed {
            id: RepoId,
            full_name: RepoName,
            archived: Option<bool>,
        }

        let installation = self.installation(id);
        let url = installation.transport.url(&format!("/app/installations/{id}/access_tokens"));
        let mint =
            Request::new(Method::POST, url).json(&json!({"permissions": {"metadata": "read"}})).harmless();
        let Minted { token } = self.signer().send(&installation, &mint).await?.success()?.json()?;
        let path = "/installation/repositories";
        let listed =
            self.list(&installation, path, Some(&token), MAX_PAGES, |page: Page| page.repositories).await?;
        let live = listed.into_iter().filter(|repository| repository.archived != Some(true));
        Ok(live.map(|it| Repository { id: it.id, installation: id, name: it.full_name }).collect())
    }

    /// The newest attempts. GitHub's filter for failures would leave out those that got no answer at all.
    pub async fn delivery_attempts(&self) -> Result<Vec<Attempt>, Error> {
        self.list(&self.installation(APP_ITSELF), "/app/hook/deliveries", None, MAX_DELIVERY_PAGES, identity)
            .await
    }

    pub async fn redeliver(&self, attempt: &Attempt) -> Result<(), Error> {
        let installation = self.installation(APP_ITSELF);
        let url = installation.transport.url(&format!("/app/hook/deliveries/{}/attempts", attempt.id));
        self.signer().send(&installation, &Request::new(Method::POST, url)).await?.success().map(drop)
    }

    /// Without a token, the App asks as itself.
    pub(super) async fn list<P: DeserializeOwned, T>(
        &self,
        installation: &Installation,
        path: &str,
        token: Option<&SecretString>,
        max_pages: usize,
        items: fn(P) -> Vec<T>,
    ) -> Result<Vec<T>, Error> {
        let (mut found, mut next) =
            (Vec::new(), Some(installation.transport.url(&format!("{path}?per_page=100"))));
        for _ in 0..max_pages {
            let Some(url) = next else { break };
            let request = Request::new(Method::GET, url.clone());
            let response = match token {
                Some(token) => installation.send(&request, token).await?,
                None => self.signer().send(installation, &request).await?,
            };
            let response = response.success()?;
            found.extend(items(response.json()?));
            next = response.header("link").and_then(|header| url.join(paging::link(header, "next")?).ok());
        }
        Ok(found)
    }
}
