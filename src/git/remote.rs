//! Fetches into a mirror.

use git2::Reference;
use secrecy::SecretString;

use super::command::{FETCH_TIMEOUT, Git};
use super::lease::{MirrorLock, run_locked};
use super::{Error, shallow};
use crate::domain::text::digest;
use crate::tls::Roots;

#[derive(Clone)]
pub struct Remote {
    pub url: String,
    pub token: SecretString,
    pub roots: Roots,
}

impl Remote {
    pub async fn fetch(
        &self,
        lock: &MirrorLock,
        default_branch: &str,
        refspecs: Vec<String>,
    ) -> Result<(), Error> {
        let (depth, is_new) = run_locked(lock, |lock| {
            let mirror = shallow::open(&lock.paths.mirror())?;
            Ok((shallow::depth(&mirror)?, shallow::is_new(&mirror)?))
        })
        .await?;
        if is_new && depth.is_some() {
            // The first files are the largest download, and git cannot resume one. So it goes on if the review is cancelled.
            let (source, cached) = branch_refs(default_branch)?;
            let (remote, lock) = (self.clone(), lock.clone());
            let refspecs = vec![format!("+{source}:{cached}")];
            tokio::spawn(async move { remote.run_git(&lock, Some(1), refspecs).await }).await??;
        }
        self.run_git(lock, depth, refspecs).await
    }

    async fn run_git(
        &self,
        lock: &MirrorLock,
        depth: Option<i32>,
        refspecs: Vec<String>,
    ) -> Result<(), Error> {
        Git::new(&lock.paths.mirror(), "fetch")
            .timeout(FETCH_TIMEOUT)
            .args(depth.map(|depth| format!("--depth={depth}")))
            .args([
                "--quiet",
                "--no-tags",
                "--no-recurse-submodules",
                "--no-write-fetch-head",
                "--",
                &self.url,
            ])
            .args(refspecs)
            .authorized(&self.url, &self.token)
            .run_trusting(&self.roots)
            .await
    }
}

/// A branch's ref on GitHub, and the local ref that caches it so that the next fetch is small. Under its own name, a
/// deleted branch `a` would conflict with a later `a/b`.
pub fn branch_refs(branch: &str) -> Result<(String, String), Error> {
    let source = format!("refs/heads/{branch}");
    if branch.contains('\0') || !Reference::is_valid_name(&source) {
        return Err(Error::BranchMissing(branch.to_owned()));
    }
    Ok((source, format!("refs/branches/{}", digest([branch]))))
}
