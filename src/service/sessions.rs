//! Signing in and out.
//!
//! A session's cookie is a random key. The store has only its digest, and the person's token encrypted with it, so
//! neither a copy of the database nor a cookie alone gives that token away.

use std::time::Duration;

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::tokens::operator_token;
use super::{ErrorKind, Service, ServiceError, TokenHolder, TokenThrottle, Viewer};
use crate::domain::text::digest;
use crate::github;

/// GitHub's tokens for people last as long.
pub const SESSION_LIFETIME: Duration = Duration::from_secs(8 * 3600);

#[derive(Serialize, Deserialize)]
enum Identity {
    /// With a digest of the token, so that changing the token ends the session.
    Operator(String),
    Person {
        login: String,
        token: String,
    },
}

pub fn random_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

impl Service {
    /// Returns the cookie.
    pub async fn sign_in_operator(
        &self,
        throttle: &TokenThrottle,
        token: &str,
    ) -> Result<String, ServiceError> {
        if throttle.holder(&self.settings, token).await? != Some(TokenHolder::Operator) {
            return Err(ServiceError::of_field(
                ErrorKind::Forbidden,
                "token",
                "that is not the operator's token",
            ));
        }
        self.open_session(&Identity::Operator(digest([token]))).await
    }

    /// Returns the cookie.
    pub async fn sign_in(&self, token: &SecretString) -> Result<String, ServiceError> {
        let login = self.app()?.user_login(token).await?;
        self.open_session(&Identity::Person { login, token: token.expose_secret().to_owned() }).await
    }

    pub async fn sign_out(&self, cookie: &str) -> Result<(), ServiceError> {
        Ok(self.store.close_session(&id_of(cookie)).await?)
    }

    pub async fn viewer(&self, cookie: &str) -> Result<Viewer, ServiceError> {
        let id = id_of(cookie);
        let signed_out = || ServiceError::new(ErrorKind::SignedOut, "the session has ended; sign in again");
        let (login, token) =
            match self.store.session(&id).await?.and_then(|encrypted| decrypt(cookie, &encrypted)) {
                Some(Identity::Person { login, token }) => (login, token),
                Some(Identity::Operator(token))
                    if operator_token(&self.settings).map(|ours| digest([ours])) == Some(token.clone()) =>
                {
                    return Ok(Viewer::Operator);
                }
                _ => return Err(signed_out()),
            };
        if let Some(viewer) = self.viewers.get(&id) {
            return Ok(viewer);
        }
        let repositories = match self.app()?.user_repositories(&token.into()).await {
            Err(github::Error::Refused { status, .. }) if status.as_u16() == 401 => return Err(signed_out()),
            listed => listed?,
        };
        // Someone who sees nothing is probably about to install the App, so that is not cached.
        let sees_any = !repositories.is_empty();
        let viewer = Viewer::Person { login, repositories: repositories.into() };
        if sees_any {
            self.viewers.insert(id, viewer.clone());
        }
        Ok(viewer)
    }

    async fn open_session(&self, who: &Identity) -> Result<String, ServiceError> {
        let cookie = random_secret();
        let encrypted = encrypt(&cookie, who)
            .ok_or_else(|| ServiceError::new(ErrorKind::Unavailable, "the session could not be encrypted"))?;
        self.store.open_session(&id_of(&cookie), &encrypted, SESSION_LIFETIME).await?;
        Ok(cookie)
    }
}

fn id_of(cookie: &str) -> String {
    digest(["session", cookie])
}

/// Each key encrypts one message only, so the nonce can be fixed.
fn key(cookie: &str) -> Option<(LessSafeKey, Nonce)> {
    let key = UnboundKey::new(&AES_256_GCM, &hex::decode(digest(["key", cookie])).ok()?).ok()?;
    Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12])))
}

fn encrypt(cookie: &str, who: &Identity) -> Option<String> {
    let ((key, nonce), mut bytes) = (key(cookie)?, serde_json::to_vec(who).ok()?);
    key.seal_in_place_append_tag(nonce, Aad::empty(), &mut bytes).ok().map(|()| hex::encode(bytes))
}

fn decrypt(cookie: &str, encrypted: &str) -> Option<Identity> {
    let ((key, nonce), mut bytes) = (key(cookie)?, hex::decode(encrypted).ok()?);
    serde_json::from_slice(key.open_in_place(nonce, Aad::empty(), &mut bytes).ok()?).ok()
}
