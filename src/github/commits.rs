//! The commits that one commit has on top of a branch.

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
