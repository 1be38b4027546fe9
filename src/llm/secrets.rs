//! The secrets that a model's provider is sent, so that they can be taken out of what comes back.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use secrecy::{ExposeSecret, SecretString};
use url::Url;

use crate::config::{CLOUD_SECRET_VARIABLES, ModelSettings};

/// A shorter key is a placeholder for a server that wants none, and would match ordinary words.
const MIN_SECRET_BYTES: usize = 6;
/// A shorter value, such as `ollama` or a team's name, may be ordinary text in a model's answer.
const MIN_REAL_KEY_BYTES: usize = 20;
/// Far more than can be in use at once.
const MAX_TOKENS_KEPT: usize = 256;

pub struct Secrets {
    /// The key, the address's password and query, and the cloud credentials in the environment.
    keys: Vec<SecretString>,
    header_values: Vec<SecretString>,
    /// Those that a cloud has issued, oldest first.
    tokens: Mutex<VecDeque<SecretString>>,
}

impl Secrets {
    pub fn new(settings: &ModelSettings, url: &Url) -> Self {
        let has_private_query = url.query_pairs().any(|(name, _)| name != "api-version");
        let query = if has_private_query { url.query() } else { None };
        let given = [settings.key(), url.password(), query];
        let mut keys: Vec<_> = given.into_iter().flatten().map(SecretString::from).collect();
        if settings.cloud().is_some() {
            let values = CLOUD_SECRET_VARIABLES.iter().filter_map(|name| std::env::var(name).ok());
            keys.extend(values.map(SecretString::from));
        }
        let mut header_values = Vec::new();
        for value in settings.headers.values().map(|value| value.expose_secret().trim()) {
            header_values.push(value.into());
            // A server may quote `Bearer TOKEN` without its first word.
            header_values.extend(value.split_once(' ').map(|(_, token)| SecretString::from(token)));
        }
        Self { keys, header_values, tokens: Mutex::default() }
    }

    pub fn add_token(&self, token: &str) {
        let mut tokens = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        tokens.retain(|known| known.expose_secret() != token);
        tokens.push_back(token.into());
        if tokens.len() > MAX_TOKENS_KEPT {
            tokens.pop_front();
        }
    }

    /// Servers quote a credential that they reject, and their errors end up in logs and on pull requests.
    pub fn scrub_error(&self, text: &str) -> String {
        self.scrub(text, MIN_SECRET_BYTES, MIN_SECRET_BYTES)
    }

    /// For what a coding CLI answers.
    pub fn scrub_answer(&self, text: &str) -> String {
        self.scrub(text, MIN_SECRET_BYTES, MIN_REAL_KEY_BYTES)
    }

    /// For a file that a coding CLI wrote. Bytes that are not text stay as they are.
    pub fn scrub_file(&self, bytes: &[u8]) -> Vec<u8> {
        let mut scrubbed = Vec::with_capacity(bytes.len());
        for piece in bytes.utf8_chunks() {
            scrubbed.extend(self.scrub(piece.valid(), MIN_REAL_KEY_BYTES, MIN_REAL_KEY_BYTES).into_bytes());
            scrubbed.extend(piece.invalid());
        }
        scrubbed
    }

    fn scrub(&self, text: &str, shortest_key: usize, shortest_header: usize) -> String {
        let tokens = self.tokens.lock().unwrap_or_else(PoisonError::into_inner);
        let keys = self.keys.iter().chain(tokens.iter()).map(ExposeSecret::expose_secret);
        let header_values = self.header_values.iter().map(ExposeSecret::expose_secret);
        let mut found: Vec<&str> = keys
            .filter(|key| key.len() >= shortest_key)
            .chain(header_values.filter(|value| value.len() >= shortest_header))
            .filter(|secret| text.contains(secret))
            .collect();
        // The longest goes first, since one may hold another.
        found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        found.into_iter().fold(text.to_owned(), |text, secret| text.replace(secret, "[redacted]"))
    }
}
