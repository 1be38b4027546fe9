//! Installation tokens: each narrowed to one repository and one scope, and kept until shortly before it ends.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use http::{Method, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use super::Error;
use super::installation::Installation;
use super::jwt::Signer;
use super::permissions::{Permission, Scope};
use super::response::Response;
use super::transport::Request;
use crate::domain::{InstallationId, RepoId};

const LONGEST_LIFE: Duration = Duration::from_secs(3600);

struct Token {
    secret: SecretString,
    renew_at: Instant,
}

/// Locked while a token is minted, so that callers who arrive meanwhile share it.
type Slot = Arc<tokio::sync::Mutex<Option<Token>>>;

#[derive(Default)]
pub struct Tokens(Mutex<HashMap<(InstallationId, RepoId, Scope), Slot>>);

impl Tokens {
    pub async fn get(&self, mint: &Mint<'_>, scope: Scope) -> Result<SecretString, Error> {
        let slot = self.slot(mint, scope);
        let mut held = slot.lock().await;
        match &*held {
            Some(token) if Instant::now() < token.renew_at => Ok(token.secret.clone()),
            _ => Ok(held.insert(mint.token(scope).await?).secret.clone()),
        }
    }

    /// Forgets a token that GitHub no longer takes, unless it has been replaced already.
    pub async fn reject(&self, mint: &Mint<'_>, scope: Scope, secret: &SecretString) {
        let is_it = |token: &mut Token| token.secret.expose_secret() == secret.expose_secret();
        let rejected = self.slot(mint, scope).lock().await.take_if(is_it);
        if rejected.is_some() {
            // Whatever ended one token has probably ended both, and git has no way to tell us.
            self.slot(mint, Scope::Git).lock().await.take();
        }
    }

    fn slot(&self, mint: &Mint<'_>, scope: Scope) -> Slot {
        let mut slots = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let key = (mint.installation.id, mint.repository, scope);
        if !slots.contains_key(&key) {
            slots.retain(|_, slot| is_of_use(slot));
        }
        Arc::clone(slots.entry(key).or_default())
    }
}

fn is_of_use(slot: &Slot) -> bool {
    let fresh = |held: &Option<Token>| held.as_ref().is_some_and(|token| Instant::now() < token.renew_at);
    Arc::strong_count(slot) > 1 || slot.try_lock().is_ok_and(|held| fresh(&held))
}

/// What it takes to mint tokens for a repository.
pub struct Mint<'a> {
    pub signer: &'a Signer,
    pub installation: &'a Installation,
    pub repository: RepoId,
}

impl Mint<'_> {
    async fn token(&self, scope: Scope) -> Result<Token, Error> {
        #[derive(Deserialize)]
        struct Minted {
            token: SecretString,
            expires_at: DateTime<Utc>,
        }

        let mut response = self.ask_for(scope.permissions()).await?;
        if lacks_permissions(&response) {
            response = self.ask_for(&self.granted(scope.permissions()).await?).await?;
        }
        if matches!(response.status.as_u16(), 403 | 404 | 422) {
            return Err(Error::Installation { message: response.message() });
        }
        let response = response.success()?;
        let minted: Minted = response.json()?;
        Ok(Token { secret: minted.token, renew_at: Instant::now() + keep_for(minted.expires_at, &response) })
    }

    async fn ask_for(&self, permissions: &[Permission]) -> Result<Response, Error> {
        let permissions: BTreeMap<_, _> = permissions.iter().map(|one| (one.name, one.level)).collect();
        let body = json!({"repository_ids": [self.repository], "permissions": permissions});
        let request = self.request(Method::POST, "/access_tokens").json(&body).harmless();
        self.signer.send(self.installation, &request).await
    }

    /// The part of `wanted` that the installation has accepted, if that is enough to work with. GitHub's
    /// refusal does not say which is missing.
    async fn granted(&self, wanted: &[Permission]) -> Result<Vec<Permission>, Error> {
        #[derive(Deserialize)]
        struct Grant {
            permissions: BTreeMap<String, String>,
        }

        let response = self.signer.send(self.installation, &self.request(Method::GET, "")).await?;
        let grant: Grant = response.success()?.json()?;
        let (granted, missing): (Vec<Permission>, Vec<_>) =
            wanted.iter().partition(|permission| permission.is_in(&grant.permissions));
        let needed = missing.iter().map(Permission::to_string).collect::<Vec<_>>().join(", ");
        let error = Error::Permission { needed };
        if missing.iter().any(|permission| !permission.optional) {
            return Err(error);
        }
        if !missing.is_empty() {
            tracing::warn!(installation = %self.installation.id, "reviews get less context: {error}");
        }
        Ok(granted)
    }

    fn request(&self, method: Method, path: &str) -> Request {
        let path = format!("/app/installations/{}{path}", self.installation.id);
        Request::new(method, self.installation.transport.url(&path))
    }
}

fn lacks_permissions(response: &Response) -> bool {
    response.status == StatusCode::UNPROCESSABLE_ENTITY && response.message().contains("permissions")
}

/// The last quarter of a token's life is left for work that has it in hand, such as a long fetch.
fn keep_for(expires_at: DateTime<Utc>, response: &Response) -> Duration {
    (expires_at - response.now()).to_std().unwrap_or_default().min(LONGEST_LIFE) * 3 / 4
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::github::response::tests::response;

    #[test]
    fn a_token_is_renewed_early_by_githubs_clock() {
        let minted = response(201, &[("date", "Sun, 09 Sep 2001 01:00:00 GMT")], json!({}));
        let minutes = |expires_at: &str| keep_for(expires_at.parse().unwrap(), &minted).as_secs() / 60;
        assert_eq!(minutes("2001-09-09T02:00:00Z"), 45);
        assert_eq!(minutes("2001-09-09T01:04:00Z"), 3);
        assert_eq!(minutes("2001-09-09T00:00:00Z"), 0);
        assert_eq!(minutes("9999-01-01T00:00:00Z"), 45);
    }
}
