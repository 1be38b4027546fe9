//! Reads a file of the default branch without fetching anything of a pull request.

use git2::Repository;
use secrecy::SecretString;

use super::mirror::{branch_refs, fetch_refs, locked};
use super::{Error, Mirrors, history, upkeep};
use crate::domain::{RepoId, RepoPath};

impl Mirrors {
    pub async fn trusted_file(
        &self,
        repo: RepoId,
        (url, token): &(String, SecretString),
        default_branch: &str,
        path: RepoPath,
    ) -> Result<Option<Vec<u8>>, Error> {
        let (source, kept) = branch_refs(default_branch)?;
        let lock = self.site(repo).lock().await?;
        locked(&lock, |lock| {
            upkeep::prune(lock);
            upkeep::prepare(lock)
        })
        .await?;
        fetch_refs(&lock.site.mirror(), url, token, &self.roots, vec![format!("+{source}:{kept}")]).await?;
        locked(&lock, move |lock| {
            let mirror = Repository::open_bare(lock.site.mirror())?;
            history::file(&mirror, mirror.refname_to_id(&kept)?, &path)
        })
        .await
    }
}
