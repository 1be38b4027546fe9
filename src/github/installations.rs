//! Lists the App's installations, their repositories, and its webhook deliveries.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use octocrab::AuthState;
use serde::Deserialize;
use serde_json::json;

use super::api::Api;
use super::app::NO_INSTALLATION;
use super::models::{Repo, User};
use super::tokens::create_token;
use super::{App, Error};
use crate::domain::{InstallationId, Repository};

/// For lists of installations and of repositories.
pub const MAX_LISTED: usize = 20_000;
const MAX_DELIVERIES: usize = 2000;

#[derive(Debug, Deserialize)]
pub struct Installed {
    pub id: InstallationId,
    pub account: Option<User>,
    #[serde(default)]
    pub permissions: BTreeMap<String, String>,
    pub events: Option<Vec<String>>,
    suspended_at: Option<String>,
    created_at: Option<DateTime<Utc>>,
    updated_at: Option<DateTime<Utc>>,
}

impl Installed {
    pub fn is_suspended(&self) -> bool {
        self.suspended_at.is_some()
    }

    /// When it last changed, in Unix milliseconds. All its repositories were added by then.
    pub fn since(&self) -> Option<i64> {
        self.updated_at.or(self.created_at).map(|time| time.timestamp_millis())
    }
}

/// One attempt to deliver a webhook.
#[derive(Debug, Deserialize)]
pub struct DeliveryAttempt {
    pub id: i64,
    /// Shared by all attempts to deliver the same event.
    pub guid: String,
    /// Zero or absent if there was no response.
    pub status_code: Option<u16>,
    pub event: String,
    pub action: Option<String>,
}

impl App {
    pub async fn installations(&self) -> Result<Vec<Installed>, Error> {
        self.jwt_api(NO_INSTALLATION).list("/app/installations", MAX_LISTED).await
    }

    /// Leaves out archived repositories.
    pub async fn repositories(&self, installation: InstallationId) -> Result<Vec<Repository>, Error> {
        // This token covers all of the installation's repositories, so it may only read their metadata.
        let restrictions = json!({"permissions": {"metadata": "read"}});
        let token = create_token(&self.jwt_api(installation), installation, restrictions).await?.secret;
        let api = Api { auth: AuthState::AccessToken { token }, ..self.rate_limited_api(installation) };
        let repos: Vec<Repo> = api.list("/installation/repositories", MAX_LISTED).await?;
        let active = repos.into_iter().filter(|repo| repo.archived != Some(true));
        Ok(active.map(|repo| Repository { id: repo.id, installation, name: repo.full_name }).collect())
    }

    /// The newest attempts, unfiltered, because GitHub's filter for failures omits those that got no response.
    /// octocrab's handler cannot get past the first page (test `listing_deliveries_loses_the_cursor`).
    pub async fn delivery_attempts(&self) -> Result<Vec<DeliveryAttempt>, Error> {
        self.jwt_api(NO_INSTALLATION).list("/app/hook/deliveries", MAX_DELIVERIES).await
    }

    pub async fn redeliver(&self, attempt: &DeliveryAttempt) -> Result<(), Error> {
        let octocrab = self.jwt_api(NO_INSTALLATION).octocrab();
        let result = octocrab.apps().redeliver_webhook_delivery(attempt.id.cast_unsigned()).await;
        result.map_err(Error::from_octocrab("POST", "/app/hook/deliveries/{id}/attempts"))
    }
}
