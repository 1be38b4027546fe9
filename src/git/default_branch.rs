//! Reads a file of the default branch without fetching anything of a pull request.

use git2::Repository;
use secrecy::SecretString;

use super::mirror::{branch_refs, fetch_refs, run_locked};
use super::{Error, Mirrors, history, maintenance};
use crate::domain::{RepoId, RepoPath};

impl Mirrors {
    pub async fn trusted_file(
        &self,
        repo: RepoId,
        (url, token): &(String, SecretString),
        default_branch: &str,
        path: RepoPath,
    ) -> Result<Option<Vec<u8>>, Error> {
        let (source, cached) = branch_refs(default_branch)?;
        let lock = self.paths(repo).lock().await?;
        run_locked(&lock, |lock| {
            maintenance::prune(lock);
            maintenance::prepare(lock)
        })
        .await?;
        fetch_refs(&lock.paths.mirror(), url, token, &self.roots, vec![format!("+{source}:{cached}")])
            .await?;
        run_locked(&lock, move |lock| {
            let mirror = Repository::open_bare(lock.paths.mirror())?;
            history::file(&mirror, mirror.refname_to_id(&cached)?, &path)
        })
        .await
    }
}
