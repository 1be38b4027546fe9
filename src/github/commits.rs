//! What is read of a repository's contents without fetching it.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use http::Method;
use serde::Deserialize;

use super::permissions::Scope;
use super::transport::Request;
use super::{Client, Error};
use crate::domain::Sha;

#[derive(Debug, Deserialize)]
pub struct Commit {
    pub sha: Sha,
    #[serde(default)]
    pub parents: Vec<Commit>,
}

impl Client {
    /// A small file of the default branch, at a path that is safe in a URL.
    pub async fn default_file(&self, path: &'static str) -> Result<Option<Vec<u8>>, Error> {
        let request = Request::new(Method::GET, self.url(&format!("/contents/{path}")));
        let file: serde_json::Value = match self.send_with(Scope::Git, request).await {
            Err(error) if error.is_not_found() => return Ok(None),
            response => response?.json()?,
        };
        Ok(file["content"].as_str().and_then(|content| STANDARD.decode(content.replace('\n', "")).ok()))
    }

    /// GitHub gives the newest 250.
    pub async fn commits_ahead(&self, branch: &str, head: &Sha) -> Result<Vec<Commit>, Error> {
        #[derive(Deserialize)]
        struct Comparison {
            commits: Vec<Commit>,
        }

        let branch = form_urlencoded::byte_serialize(branch.as_bytes()).collect::<String>();
        let request = Request::new(Method::GET, self.url(&format!("/compare/{branch}...{head}")));
        Ok(self.send_with(Scope::Git, request).await?.json::<Comparison>()?.commits)
    }
}
