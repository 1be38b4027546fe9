//! Who is asking, and what they may see.
//!
//! A session's cookie is a random key. The store has only its digest, and the person's token sealed with it, so
//! neither a copy of the database nor a cookie alone gives that token away.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use aws_lc_rs::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};

use super::{Denial, Ground, Steering};
use crate::config::Settings;
use crate::domain::RepoId;
use crate::domain::run::Sight;
use crate::domain::text::digest;
use crate::github;

/// GitHub's tokens for people last as long.
pub const SESSION_LIFE: Duration = Duration::from_secs(8 * 3600);
/// How long someone who has lost access to a repository can still see it.
const ACCESS_LIFE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub enum Viewer {
    Operator,
    /// With the repositories that they can read, and whether they can write to each.
    Person {
        login: String,
        repositories: Arc<BTreeMap<RepoId, bool>>,
    },
}

#[derive(Serialize, Deserialize)]
enum Sealed {
    /// With a digest of the token, so that changing the token ends the session.
    Operator(String),
    Person {
        login: String,
        token: String,
    },
}

/// What GitHub last said of each session's person.
#[derive(Default)]
pub(super) struct Known(Mutex<HashMap<String, (Instant, Viewer)>>);

impl Viewer {
    pub fn name(&self) -> &str {
        match self {
            // No login has a space.
            Self::Operator => "the operator",
            Self::Person { login, .. } => login,
        }
    }

    pub fn sight(&self) -> Sight {
        match self {
            Self::Operator => Sight::All,
            Self::Person { repositories, .. } => Sight::Only(repositories.keys().copied().collect()),
        }
    }

    /// For showing a button. GitHub is asked again when it is pressed.
    pub fn may_write(&self, repository: RepoId) -> bool {
        match self {
            Self::Operator => true,
            Self::Person { repositories, .. } => repositories.get(&repository) == Some(&true),
        }
    }
}

pub fn random_secret() -> String {
    hex::encode(rand::random::<[u8; 32]>())
}

/// Takes the same time wherever the two differ.
pub fn is_same_secret(a: &str, b: &str) -> bool {
    verify_slices_are_equal(digest([a]).as_bytes(), digest([b]).as_bytes()).is_ok()
}

pub fn is_operators(settings: &Settings, token: &str) -> bool {
    operators_token(settings).is_some_and(|ours| is_same_secret(ours, token))
}

fn operators_token(settings: &Settings) -> Option<&str> {
    settings.api_token.as_ref().map(|token| token.expose_secret().trim())
}

impl Steering {
    /// Returns the cookie.
    pub async fn sign_in_operator(&self, token: &str) -> Result<String, Denial> {
        if !is_operators(&self.settings, token) {
            return Err(Denial::new(Ground::Forbidden, "that is not the operator's token").of("token"));
        }
        self.open_session(&Sealed::Operator(digest([token]))).await
    }

    /// Returns the cookie.
    pub async fn sign_in(&self, token: &SecretString) -> Result<String, Denial> {
        let login = self.app()?.login_of(token).await?;
        self.open_session(&Sealed::Person { login, token: token.expose_secret().to_owned() }).await
    }

    pub async fn sign_out(&self, cookie: &str) -> Result<(), Denial> {
        Ok(self.store.close_session(&id_of(cookie)).await?)
    }

    pub async fn viewer(&self, cookie: &str) -> Result<Viewer, Denial> {
        let (id, signed_out) =
            (id_of(cookie), || Denial::new(Ground::SignedOut, "the session has ended; sign in again"));
        let (login, token) = match self.store.session(&id).await?.and_then(|sealed| unseal(cookie, &sealed)) {
            Some(Sealed::Person { login, token }) => (login, token),
            Some(Sealed::Operator(token))
                if operators_token(&self.settings).map(|ours| digest([ours])) == Some(token.clone()) =>
            {
                return Ok(Viewer::Operator);
            }
            _ => return Err(signed_out()),
        };
        let known = || {
            let mut known = self.known.0.lock().unwrap_or_else(PoisonError::into_inner);
            known.retain(|_, (asked, _)| asked.elapsed() < ACCESS_LIFE);
            known
        };
        if let Some((_, viewer)) = known().get(&id) {
            return Ok(viewer.clone());
        }
        let repositories = match self.app()?.repositories_of(&token.into()).await {
            Err(github::Error::Refused { status, .. }) if status.as_u16() == 401 => return Err(signed_out()),
            listed => listed?,
        };
        // Someone who sees nothing is probably about to install the App.
        let (is_worth_keeping, viewer) =
            (!repositories.is_empty(), Viewer::Person { login, repositories: repositories.into() });
        known().extend(is_worth_keeping.then(|| (id, (Instant::now(), viewer.clone()))));
        Ok(viewer)
    }

    async fn open_session(&self, who: &Sealed) -> Result<String, Denial> {
        let cookie = random_secret();
        let sealed = seal(&cookie, who)
            .ok_or_else(|| Denial::new(Ground::Unavailable, "the session could not be sealed"))?;
        self.store.open_session(&id_of(&cookie), &sealed, SESSION_LIFE).await?;
        Ok(cookie)
    }
}

fn id_of(cookie: &str) -> String {
    digest(["session", cookie])
}

/// Each key seals one message only, so the nonce can be fixed.
fn key(cookie: &str) -> Option<(LessSafeKey, Nonce)> {
    let key = UnboundKey::new(&AES_256_GCM, &hex::decode(digest(["key", cookie])).ok()?).ok()?;
    Some((LessSafeKey::new(key), Nonce::assume_unique_for_key([0; 12])))
}

fn seal(cookie: &str, who: &Sealed) -> Option<String> {
    let ((key, nonce), mut bytes) = (key(cookie)?, serde_json::to_vec(who).ok()?);
    key.seal_in_place_append_tag(nonce, Aad::empty(), &mut bytes).ok().map(|()| hex::encode(bytes))
}

fn unseal(cookie: &str, sealed: &str) -> Option<Sealed> {
    let ((key, nonce), mut bytes) = (key(cookie)?, hex::decode(sealed).ok()?);
    serde_json::from_slice(key.open_in_place(nonce, Aad::empty(), &mut bytes).ok()?).ok()
}
