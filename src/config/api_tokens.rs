//! Bearer tokens with less access than the operator's, such as for a coding agent.

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;

use crate::domain::RepoName;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("anyOf" = [{ "required": ["token"] }, { "required": ["token_file"] }]))]
pub struct ApiToken {
    /// Also `token_file`.
    #[schemars(with = "Option<String>", extend("writeOnly" = true))]
    token: Option<SecretString>,
    /// Shown beside what the token's holder does. If absent, its place in the list.
    #[schemars(length(min = 1, max = 40))]
    pub name: Option<String>,
    /// `write` may also start, cancel, edit and post. `read` if absent.
    pub access: Option<TokenAccess>,
    /// The repositories that it sees, as `owner/name`. All if absent.
    #[schemars(with = "Option<Vec<String>>", length(min = 1, max = 1000))]
    pub repositories: Option<Vec<RepoName>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum TokenAccess {
    Read,
    Write,
}

impl ApiToken {
    pub fn secret(&self) -> Option<&str> {
        self.token.as_ref().map(|token| token.expose_secret().trim())
    }
}

/// A token that is given twice would silently have the access of the first.
pub(super) fn check(tokens: &[ApiToken], operator_token: Option<&SecretString>) -> Result<(), String> {
    let mut seen = Vec::from_iter(operator_token.map(|token| token.expose_secret().trim()));
    for (number, token) in (1..).zip(tokens) {
        let secret =
            token.secret().ok_or(format!("entry {number} of `api_tokens` needs `token` or `token_file`"))?;
        if seen.contains(&secret) {
            return Err(format!("entry {number} of `api_tokens` repeats another token; give each its own"));
        }
        seen.push(secret);
    }
    Ok(())
}
