//! Turns a patch into a commit on top of a checkout's head, and pushes it or creates a branch for it.

use git2::{ErrorCode, Index, Oid, Reference, Repository, Signature, Time};
use secrecy::SecretString;
use serde::{Deserialize, Serialize};

use super::command::Git;
use super::remote::branch_refs;
use super::{Checkout, Error, blocking};
use crate::domain::Sha;

/// With the patch and the head, this determines a commit's id, so another process can recreate the same commit.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CommitMetadata {
    pub message: String,
    /// A name and an address. Without them, the user's own.
    pub author: Option<(String, String)>,
    /// Seconds since the epoch.
    pub time: i64,
}

impl Checkout {
    /// Only adds objects: no branch, index or working tree changes.
    pub async fn commit(&self, patch: &str, metadata: &CommitMetadata) -> Result<Sha, Error> {
        // Without the lock, cleanup could delete a half-written object as a dead process's leftover.
        let lock = match self.lease() {
            Some(lease) => Some(lease.paths.lock().await?),
            None => None,
        };
        let repo = self.repository()?;
        let head = self.committed_head()?;
        let metadata = metadata.clone();
        let folder = self.scratch().folder()?;
        let git_dir = repo.path().to_owned();
        let (index, file) = (folder.path().join("index"), folder.path().join("patch"));
        std::fs::write(&file, patch).map_err(Error::io(&file))?;
        // libgit2 cannot read back every patch that it writes.
        let git = |action| Git::new(&git_dir, action).index(&index);
        git("read-tree").args([head.to_string()]).run().await?;
        git("apply").args(["--cached", "--whitespace=nowarn"]).args([&file]).run().await?;
        blocking(move || {
            let _guards = (lock, folder);
            let parent = repo.find_commit(head)?;
            let tree = repo.find_tree(Index::open(&index)?.write_tree_to(&repo)?)?;
            let own = || {
                let user = repo.signature().ok()?;
                Some((user.name().ok()?.to_owned(), user.email().ok()?.to_owned()))
            };
            let tribunal = || ("Tribunal".to_owned(), "tribunal@localhost".to_owned());
            let (name, address) = metadata.author.or_else(own).unwrap_or_else(tribunal);
            let author = Signature::new(&name, &address, &Time::new(metadata.time, 0))?;
            let id = repo.commit(None, &author, &author, &metadata.message, &tree, &[&parent])?;
            id.to_string().parse().map_err(|_| Error::Uncommitted)
        })
        .await
    }

    /// Whether a local branch of this name could be made.
    pub fn check_new_branch(&self, name: &str) -> Result<(), Error> {
        let reference = format!("refs/heads/{name}");
        if name.contains('\0')
            || name.starts_with('-')
            || name == "HEAD"
            || !Reference::is_valid_name(&reference)
        {
            return Err(Error::BadBranch(name.to_owned()));
        }
        match self.repository()?.find_reference(&reference) {
            Err(error) if error.code() == ErrorCode::NotFound => self.committed_head().map(drop),
            _ => Err(Error::BranchTaken(name.to_owned())),
        }
    }

    pub fn create_branch(&self, name: &str, commit: &Sha) -> Result<(), Error> {
        self.check_new_branch(name)?;
        let repo = self.repository()?;
        let commit = Oid::from_str(commit.as_str())?;
        Ok(repo.reference(&format!("refs/heads/{name}"), commit, false, "tribunal fix").map(drop)?)
    }

    /// Moves the remote's `branch` from this checkout's head to `commit`, which is its child, or changes nothing.
    ///
    /// A plain push would also go through after the branch was deleted or set back, and so bring back what its author
    /// took away. `--force-with-lease` prevents that, and since it names the commit's own parent, it can overwrite
    /// nothing.
    pub async fn push(
        &self,
        commit: &Sha,
        branch: &str,
        (url, token): &(String, SecretString),
    ) -> Result<(), Error> {
        let (reference, _) = branch_refs(branch)?;
        let head = self.committed_head()?;
        let git = Git::new(self.repository()?.path(), "push");
        git.args(["--quiet", "--no-verify", &format!("--force-with-lease={reference}:{head}")])
            .args(["--", url, &format!("{commit}:{reference}")])
            .authorized(url, token)
            .run_trusting(&self.roots)
            .await
    }

    /// The repository's `.git` folder, if there is a repository.
    pub fn git_dir(&self) -> Option<std::path::PathBuf> {
        self.contents().git_dir.clone()
    }

    fn repository(&self) -> Result<Repository, Error> {
        self.contents().objects()?.0.ok_or(Error::Uncommitted)
    }

    fn committed_head(&self) -> Result<Oid, Error> {
        Ok(Oid::from_str(self.head().ok_or(Error::Uncommitted)?.as_str())?)
    }
}
