//! The author of something on GitHub.

use serde::Deserialize;

#[derive(Debug, Deserialize)]
pub struct User {
    /// An enterprise has none.
    #[serde(default)]
    pub login: String,
    #[serde(rename = "type")]
    kind: Option<String>,
}

impl User {
    pub fn is_bot(&self) -> bool {
        self.kind.as_deref() == Some("Bot")
    }
}

/// Whether `user` is the account `login`. A deleted account is nobody.
pub fn is(user: Option<&User>, login: &str) -> bool {
    user.is_some_and(|user| user.login.eq_ignore_ascii_case(login))
}
