//! Tells whether two changes are the same patch: for an override after a rebase, and for an exact revert.

use git2::{DiffFormat, DiffOptions, Oid, Repository, Tree};
use sha2::{Digest, Sha256};

use super::{Checkout, Error, blocking};
use crate::domain::Sha;

/// As in git's own patch ids.
const CONTEXT_LINES: u32 = 3;
/// Later commits may have changed the lines near a reverted one, but git reverts it only if they left the next alone.
const REVERT_CONTEXT_LINES: u32 = 1;
/// A larger file is compared whole, by its id.
const MAX_DIFFED_BYTES: i64 = 8 << 20;
/// How far back on the trusted branch a reverted change is looked for, and how many commits it may have.
const MAX_HISTORY: usize = 200;
const MAX_REVERTED_COMMITS: usize = 20;
const MAX_REVERTED_FILES: usize = 500;
/// Comparing whole trees is slow in a large repository.
const MAX_COMPARISONS: usize = 10;

impl Checkout {
    /// A digest of the whole change, excluded files and whitespace included. `None` unless it is between two commits.
    pub async fn exact_patch_id(&self) -> Result<Option<String>, Error> {
        self.read_commits(|repo, base, head| {
            patch_id(repo, &tree_of(repo, base)?, &tree_of(repo, head)?, CONTEXT_LINES).map(Some)
        })
        .await
    }

    /// If the change exactly undoes one or more consecutive commits of the trusted branch, the newest of them. Messages
    /// and other branches are the author's to write, so they do not count.
    pub async fn reverted_commit(&self) -> Result<Option<Sha>, Error> {
        let paths: Vec<_> =
            self.contents().deltas.iter().map(|delta| delta.path.as_str().to_owned()).collect();
        if !(1..=MAX_REVERTED_FILES).contains(&paths.len()) {
            return Ok(None);
        }
        let Some(trusted) = self.contents().trusted else { return Ok(None) };
        let commit = self
            .read_commits(move |repo, base, head| find_reverted(repo, trusted, base, head, &paths))
            .await?;
        Ok(commit.and_then(|id| id.to_string().parse().ok()))
    }

    async fn read_commits<T: Send + 'static>(
        &self,
        read: impl FnOnce(&Repository, Oid, Oid) -> Result<Option<T>, Error> + Send + 'static,
    ) -> Result<Option<T>, Error> {
        let (Some(base), Some(head)) = (self.base(), self.head()) else { return Ok(None) };
        let (base, head) = (Oid::from_str(base.as_str())?, Oid::from_str(head.as_str())?);
        let contents = self.contents();
        blocking(move || contents.objects()?.0.map_or(Ok(None), |repo| read(&repo, base, head))).await
    }
}

fn tree_of(repo: &Repository, commit: Oid) -> Result<Tree<'_>, Error> {
    Ok(repo.find_commit(commit)?.tree()?)
}

/// Leaves out what a rebase changes: line numbers, and the ids of text files.
fn patch_id(repo: &Repository, old: &Tree<'_>, new: &Tree<'_>, context_lines: u32) -> Result<String, Error> {
    let mut options = DiffOptions::new();
    options.context_lines(context_lines).max_size(MAX_DIFFED_BYTES);
    let mut hasher = Sha256::new();
    repo.diff_tree_to_tree(Some(old), Some(new), Some(&mut options))?.print(
        DiffFormat::Patch,
        |delta, _, line| {
            let (old, new) = (delta.old_file(), delta.new_file());
            let content = match line.origin() {
                'F' => {
                    let modes = format!("{:o} {:o} ", u32::from(old.mode()), u32::from(new.mode()));
                    [modes.as_bytes(), new.path_bytes().unwrap_or_default()].concat()
                }
                'B' => format!("{} {}", old.id(), new.id()).into_bytes(),
                // Of `@@ -1,2 +1,3 @@ fn main()`, the heading.
                'H' => line.content().splitn(5, |byte| *byte == b'@').last().unwrap_or_default().to_vec(),
                _ => line.content().to_vec(),
            };
            hasher.update(format!("{} {} ", line.origin(), content.len()));
            hasher.update(content);
            true
        },
    )?;
    Ok(hex::encode(hasher.finalize()))
}

fn find_reverted(
    repo: &Repository,
    trusted: Oid,
    base: Oid,
    head: Oid,
    paths: &[String],
) -> Result<Option<Oid>, Error> {
    // Newest first. A shallow clone's history ends early.
    let commits = std::iter::successors(repo.find_commit(trusted).ok(), |commit| commit.parent(0).ok());
    let history: Vec<(Oid, Tree<'_>)> =
        commits.take(MAX_HISTORY + 1).map_while(|commit| Some((commit.id(), commit.tree().ok()?))).collect();
    let (base, head) = (tree_of(repo, base)?, tree_of(repo, head)?);

    let odb = repo.odb()?;
    let blob =
        |tree: &Tree<'_>, path: &str| tree.get_path(path.as_ref()).ok().map(|it| (it.id(), it.filemode()));
    let size = |blob: Option<(Oid, i32)>| {
        blob.and_then(|(id, _)| odb.read_header(id).ok()).map_or(0, |it| it.0 as i64)
    };
    // `None` for a file that is the same in both.
    let growth = |old: &Tree<'_>, new: &Tree<'_>, path: &str| {
        let (old, new) = (blob(old, path), blob(new, path));
        (old != new).then(|| size(new) - size(old))
    };
    let wanted: Vec<_> = paths.iter().map(|path| (path, growth(&base, &head, path))).collect();
    let first_versions: Vec<_> = history.iter().map(|(_, tree)| blob(tree, paths.first()?)).collect();
    let touches_paths = |index: usize| {
        paths.iter().any(|path| growth(&history[index].1, &history[index + 1].1, path).is_some())
    };

    let ranges =
        (0..history.len()).flat_map(|newest| (1..=MAX_REVERTED_COMMITS).map(move |n| (newest, newest + n)));
    let candidates = ranges.filter(|&(newest, restored)| {
        restored < history.len()
            && first_versions[newest] != first_versions[restored]
            && wanted
                .iter()
                .all(|(path, bytes)| growth(&history[newest].1, &history[restored].1, path) == *bytes)
            && touches_paths(newest)
            && touches_paths(restored - 1)
    });
    let mut ours = None;
    for (newest, restored) in candidates.take(MAX_COMPARISONS) {
        if ours.is_none() {
            ours = Some(patch_id(repo, &base, &head, REVERT_CONTEXT_LINES)?);
        }
        if ours == Some(patch_id(repo, &history[newest].1, &history[restored].1, REVERT_CONTEXT_LINES)?) {
            return Ok(Some(history[newest].0));
        }
    }
    Ok(None)
}
