//! Compares two commits, to see what a rebase or a push changed outside a pull request's own diff.

use std::collections::BTreeSet;

use git2::Oid;

use super::contents::Contents;
use super::tree::Tree;
use super::{Checkout, Diff, Error, blocking, diff};
use crate::domain::{RepoPath, Sha};

impl Checkout {
    /// The diff of `paths`, or of all files. Nothing if it exceeds a change's limits, or if a commit is not in
    /// this copy of the repository, as after a forced push.
    pub async fn diff_between(
        &self,
        from: &Sha,
        to: &Sha,
        paths: Option<BTreeSet<RepoPath>>,
    ) -> Result<Option<Diff>, Error> {
        let contents = self.contents();
        let (from, to) = (Oid::from_str(from.as_str())?, Oid::from_str(to.as_str())?);
        blocking(move || {
            let Some(repo) = contents.objects()?.0 else { return Ok(None) };
            if repo.find_commit(from).is_err() || repo.find_commit(to).is_err() {
                return Ok(None);
            }
            let mut deltas = Tree::of_commit(&repo, from)?.changes_to(&Tree::of_commit(&repo, to)?);
            if let Some(paths) = paths {
                deltas.retain(|delta| paths.contains(&delta.path));
            }
            let git_dir = contents.git_dir.clone();
            let between = Contents { git_dir, trusted: contents.trusted, deltas, ..Contents::default() };
            match diff::compute(&between, &[], &[]) {
                Err(Error::TooLarge { .. }) => Ok(None),
                diff => diff.map(Some),
            }
        })
        .await
    }
}
