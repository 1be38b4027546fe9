//! The parts of GitHub's JSON that several routes share.
//!
//! This module's structs stand in for octocrab's models, and so for its typed handlers. Those reject valid
//! responses and drop fields that we need (tests `models_reject_valid_responses` and `models_drop_needed_fields`).

use serde::Deserialize;

use crate::domain::{RepoId, RepoName};

/// A user, a bot, an organisation or an enterprise.
#[derive(Debug, Deserialize)]
pub struct User {
    /// Empty for an enterprise.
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

/// `user` is `None` for a deleted account.
pub fn has_login(user: Option<&User>, login: &str) -> bool {
    user.is_some_and(|user| user.login.eq_ignore_ascii_case(login))
}

#[derive(Deserialize)]
pub struct Repo {
    pub id: RepoId,
    pub full_name: RepoName,
    pub archived: Option<bool>,
}

/// Any object of which only the id is needed.
#[derive(Deserialize)]
pub struct WithId<T> {
    pub id: T,
}
