//! A key or a token, and the headers that carry it.

use http::header::{HeaderMap, HeaderValue};
use secrecy::SecretString;

use super::CredentialError;

#[derive(Clone)]
pub struct Credential {
    pub secret: SecretString,
    /// An OAuth token rather than an API key.
    pub is_token: bool,
    pub headers: HeaderMap,
}

impl Credential {
    /// Nothing if a header cannot hold it.
    pub(in crate::llm) fn key(header_names: &[&'static str], key: &str) -> Option<Self> {
        let mut headers = HeaderMap::new();
        for name in header_names {
            let text = if *name == "authorization" { format!("Bearer {key}") } else { key.to_owned() };
            let mut value = HeaderValue::try_from(text).ok()?;
            value.set_sensitive(true);
            headers.insert(*name, value);
        }
        Some(Self { secret: key.into(), is_token: false, headers })
    }

    pub(super) fn token(token: &str) -> Result<Self, CredentialError> {
        match Self::key(&["authorization"], token) {
            Some(credential) if !token.is_empty() => Ok(Self { is_token: true, ..credential }),
            _ => Err(CredentialError::Rejected("the token service gave no usable token".to_owned())),
        }
    }
}
