//! Reads files, commits and pushes through the API, without cloning.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;

use super::error::if_found;
use super::models::User;
use super::permissions::Scope;
use super::{Client, Error};
use crate::domain::Sha;

const MAX_PUSHES: usize = 1000;

#[derive(Debug, Deserialize)]
pub struct Commit {
    pub sha: Sha,
    #[serde(default)]
    pub parents: Vec<Commit>,
}

#[derive(Debug, Deserialize)]
pub struct Push {
    pub after: Sha,
    /// Absent for a deleted account or a deploy key.
    pub actor: Option<User>,
    activity_type: String,
}

impl Push {
    pub fn is_creation(&self) -> bool {
        self.activity_type == "branch_creation"
    }
}

impl Client {
    /// A small file on the default branch. `path` is not URL-encoded here.
    pub async fn read_default_branch_file(&self, path: &'static str) -> Result<Option<Vec<u8>>, Error> {
        let file = self.api_with(Scope::Git).get::<serde_json::Value>(&format!("/contents/{path}")).await;
        let Some(file) = if_found(file)? else { return Ok(None) };
        // GitHub leaves out the content of a large file, which must not read as an empty one.
        let content = file["content"].as_str().filter(|_| file["encoding"] == "base64");
        let bytes = content.and_then(|content| STANDARD.decode(content.replace('\n', "")).ok());
        bytes.map(Some).ok_or_else(|| Error::Settings(format!("{path} is too large, or is not a file")))
    }

    /// GitHub's own record of the pushes to a branch, newest first, back to its creation. Empty where it keeps none.
    pub async fn pushes(&self, branch: &str) -> Result<Vec<Push>, Error> {
        let branch = form_urlencoded::byte_serialize(branch.as_bytes()).collect::<String>();
        let route = format!("/activity?ref=refs/heads/{branch}");
        let mut pushes: Vec<Push> =
            if_found(self.api_with(Scope::Git).list(&route, MAX_PUSHES).await)?.unwrap_or_default();
        // An earlier branch may have had the same name.
        if let Some(creation) = pushes.iter().position(Push::is_creation) {
            pushes.truncate(creation + 1);
        }
        Ok(pushes)
    }

    /// The commit that a branch is at now. A pull request's `base.sha` can be older.
    pub async fn branch_tip(&self, branch: &str) -> Result<Option<Sha>, Error> {
        #[derive(Deserialize)]
        struct Reference {
            r#ref: String,
            object: Commit,
        }

        let prefix = form_urlencoded::byte_serialize(branch.as_bytes()).collect::<String>();
        let route = format!("/git/matching-refs/heads/{prefix}");
        let matching: Vec<Reference> = self.api_with(Scope::Git).get(&route).await?;
        let name = format!("refs/heads/{branch}");
        Ok(matching.into_iter().find(|it| it.r#ref == name).map(|it| it.object.sha))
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
