//! Installation tokens, each restricted to one repository and one scope, and cached until shortly before it expires.
//!
//! octocrab's installation tokens have all of the App's permissions, and concurrent requests each create their own
//! (tests `installation_tokens_have_all_permissions` and `concurrent_requests_each_create_a_token`).

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use chrono::{DateTime, Utc};
use http::{HeaderValue, StatusCode, header};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::Error;
use super::api::Api;
use super::permissions::{Permission, Scope};
use super::request::{Next, Request, RequestKind};
use super::response::Response;
use crate::domain::{InstallationId, RepoId};

const MAX_LIFETIME: Duration = Duration::from_secs(3600);

pub struct Token {
    pub secret: SecretString,
    refresh_at: Instant,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct TokenKey {
    pub installation: InstallationId,
    /// `None` for all of the installation's.
    pub repository: Option<RepoId>,
    pub scope: Scope,
}

/// Locked while its token is being created, so that concurrent callers share that token.
type CacheEntry = Arc<tokio::sync::Mutex<Option<Token>>>;

#[derive(Default)]
pub struct TokenCache(Mutex<HashMap<TokenKey, CacheEntry>>);

impl TokenCache {
    fn entry(&self, key: TokenKey) -> CacheEntry {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if !entries.contains_key(&key) {
            entries.retain(|_, entry| {
                Arc::strong_count(entry) > 1 || entry.try_lock().is_ok_and(|token| fresh(&token).is_some())
            });
        }
        Arc::clone(entries.entry(key).or_default())
    }
}

fn fresh(token: &Option<Token>) -> Option<&Token> {
    token.as_ref().filter(|token| Instant::now() < token.refresh_at)
}

#[derive(Clone)]
pub struct TokenSource {
    pub cache: Arc<TokenCache>,
    pub jwt_api: Api,
    pub key: TokenKey,
}

impl TokenSource {
    /// The layer that adds the token to a request. A token can be revoked early, so after a 401 it is replaced once.
    pub async fn authenticate(self, request: Request, next: Next) -> Result<Response, Error> {
        let token = self.token().await?;
        let response = next.clone().oneshot(with_token(request.clone(), &token)?).await?;
        if response.http.status() != StatusCode::UNAUTHORIZED {
            return Ok(response);
        }
        self.invalidate(&token).await;
        next.oneshot(with_token(request, &self.token().await?)?).await
    }

    pub async fn token(&self) -> Result<SecretString, Error> {
        let entry = self.cache.entry(self.key);
        let mut cached = entry.lock().await;
        match fresh(&cached) {
            Some(token) => Ok(token.secret.clone()),
            None => Ok(cached.insert(self.create().await?).secret.clone()),
        }
    }

    /// Does nothing if another request has already replaced the token.
    async fn invalidate(&self, rejected: &SecretString) {
        let is_rejected = |token: &mut Token| token.secret.expose_secret() == rejected.expose_secret();
        let removed = self.cache.entry(self.key).lock().await.take_if(is_rejected);
        if removed.is_some() {
            // The git token was probably revoked too, and git does not report its 401s to this cache.
            self.cache.entry(TokenKey { scope: Scope::Git, ..self.key }).lock().await.take();
        }
    }

    async fn create(&self) -> Result<Token, Error> {
        let mut result = self.create_with(self.key.scope.permissions()).await;
        if matches!(&result, Err(error) if error.is_invalid() && error.to_string().contains("permissions")) {
            result = self.create_with(&self.granted_permissions().await?).await;
        }
        result.map_err(|error| match error {
            Error::Refused { status, message, .. } if matches!(status.as_u16(), 403 | 404 | 422) => {
                Error::Installation { message }
            }
            error => error,
        })
    }

    async fn create_with(&self, permissions: &[Permission]) -> Result<Token, Error> {
        let permissions: BTreeMap<_, _> =
            permissions.iter().map(|it| (it.name, it.level.to_string())).collect();
        let mut restrictions = json!({"permissions": permissions});
        if let Some(repository) = self.key.repository {
            restrictions["repository_ids"] = json!([repository]);
        }
        create_token(&self.jwt_api, self.key.installation, restrictions).await
    }

    /// The scope's permissions that the installation has granted, or an error if a required one is missing. GitHub's
    /// own error does not say which.
    async fn granted_permissions(&self) -> Result<Vec<Permission>, Error> {
        #[derive(Deserialize)]
        struct Installation {
            permissions: BTreeMap<String, String>,
        }

        let id = self.key.installation;
        let Installation { permissions } = self.jwt_api.get(&format!("/app/installations/{id}")).await?;
        let (granted, missing): (Vec<Permission>, Vec<_>) =
            self.key.scope.permissions().iter().partition(|permission| permission.is_granted(&permissions));
        let needed = missing.iter().map(Permission::to_string).collect::<Vec<_>>().join(", ");
        let error = Error::Permission { needed };
        if missing.iter().any(|permission| !permission.optional) {
            return Err(error);
        }
        if !missing.is_empty() {
            tracing::warn!(installation = %id, "reviews will have less context: {error}");
        }
        Ok(granted)
    }
}

pub async fn create_token(jwt_api: &Api, id: InstallationId, restrictions: Value) -> Result<Token, Error> {
    #[derive(Deserialize)]
    struct Created {
        token: SecretString,
        expires_at: DateTime<Utc>,
    }

    let route = format!("/app/installations/{id}/access_tokens");
    let Created { token, expires_at } =
        jwt_api.with_kind(RequestKind::Safe).post(&route, restrictions).await?;
    Ok(Token { secret: token, refresh_at: Instant::now() + cache_ttl(expires_at, Utc::now()) })
}

/// Leaves the last quarter of a token's lifetime for work that is already using it, such as a long fetch. That
/// also covers clock skew, as GitHub rejects the App's JWT if the clocks are more than nine minutes apart.
fn cache_ttl(expires_at: DateTime<Utc>, now: DateTime<Utc>) -> Duration {
    (expires_at - now).to_std().unwrap_or_default().min(MAX_LIFETIME) * 3 / 4
}

fn with_token(mut request: Request, token: &SecretString) -> Result<Request, Error> {
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.expose_secret()))
        .map_err(|_| request.unreadable("the installation token has invalid characters"))?;
    value.set_sensitive(true);
    request.http.headers_mut().insert(header::AUTHORIZATION, value);
    Ok(request)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_is_refreshed_before_it_expires() {
        let now = "2001-09-09T01:00:00Z".parse().unwrap();
        let minutes = |expires_at: &str| cache_ttl(expires_at.parse().unwrap(), now).as_secs() / 60;
        assert_eq!(minutes("2001-09-09T02:00:00Z"), 45);
        assert_eq!(minutes("2001-09-09T01:04:00Z"), 3);
        assert_eq!(minutes("2001-09-09T00:00:00Z"), 0);
        assert_eq!(minutes("9999-01-01T00:00:00Z"), 45);
    }
}
