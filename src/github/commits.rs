//! Reads files and commits through the API, without cloning.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::error::if_found;
use super::permissions::Scope;
use super::{Client, Error};
use crate::domain::Sha;

#[derive(Debug, Deserialize)]
pub struct Commit {
    pub sha: Sha,
    #[serde(default)]
    pub parents: Vec<Commit>,
}

impl Client {
    /// A small file on the default branch. `path` is not URL-encoded here.
    pub async fn read_default_branch_file(&self, path: &'static str) -> Result<Option<Vec<u8>>, Error> {
        let file = self.api_with(Scope::Git).get::<serde_json::Value>(&format!("/contents/{path}")).await;
        let Some(file) = if_found(file)? else { return Ok(None) };
        Ok(file["content"].as_str().and_then(|content| STANDARD.decode(content.replace('\n', "")).ok()))
    }

    /// The commits of `head` that are not on `branch`. GitHub returns at most the newest 250.
    pub async fn commits_ahead(&self, branch: &str, head: &Sha) -> Result<Vec<Commit>, Error> {
        #[derive(Deserialize)]
        struct Comparison {
            commits: Vec<Commit>,
        }

        let branch = form_urlencoded::byte_serialize(branch.as_bytes()).collect::<String>();
        let route = format!("/compare/{branch}...{head}");
        Ok(self.api_with(Scope::Git).get::<Comparison>(&route).await?.commits)
    }
}
