//! A change in the user's own repository, which is only ever read. No program runs, so no hook or filter does.

use std::path::{Path, PathBuf};

use git2::{BranchType, ErrorCode, Oid, Repository};

use super::checkout::Checkout;
use super::contents::Contents;
use super::tree::Tree;
use super::{Error, blocking, history, partial, patched, shallow, working_copy};
use crate::change::patch::Patch;

const DEFAULT_BASES: [&str; 5] = [
    "refs/remotes/origin/HEAD",
    "refs/remotes/origin/main",
    "refs/remotes/origin/master",
    "refs/heads/main",
    "refs/heads/master",
];

#[derive(Clone, Debug)]
pub struct Local {
    /// Any folder of the repository.
    pub repo: PathBuf,
    pub base: Option<String>,
    /// Without it, the current branch with all uncommitted work.
    pub head: Option<String>,
}

impl Checkout {
    pub async fn local(local: Local) -> Result<Self, Error> {
        blocking(move || {
            let repo = discover(&local.repo)?;
            let (base, head) = (local.base(&repo)?, local.head(&repo)?);
            let (fork, messages) = match (&base, head) {
                (Some((name, base)), Some(head)) => {
                    // A linked worktree does not know that its repository is shallow.
                    let repo = shallow::open(repo.commondir())?;
                    if !shallow::has_certain_merge_base(&repo, *base, head)? {
                        return Err(Error::Shallow(name.clone()));
                    }
                    (
                        Some(history::merge_base(&repo, *base, name, head)?),
                        history::messages(&repo, *base, head)?,
                    )
                }
                (None, Some(_)) if repo.is_shallow() => {
                    return Err(Error::NotInShallowClone("the default branch".to_owned()));
                }
                (None, Some(_)) => return Err(Error::NoBase),
                // Before the first commit, everything is new.
                (_, None) => (None, Vec::new()),
            };
            let files = local.files(&repo, head)?;
            let is_committed = local.head.is_some() || tree(&repo, head)?.changes_to(&files).is_empty();
            let trusted = base.map(|(_, tip)| tip);
            let contents = Contents::of_change(repo.commondir().into(), trusted, &tree(&repo, fork)?, files);
            partial::require_files(&repo, &contents)?;
            let committed_head = if is_committed { head } else { None };
            Ok(Self::new(contents, fork, committed_head).with_history(messages, head))
        })
        .await
    }

    /// The change that `patch` makes. A repository, if there is one, supplies the rest of the files.
    pub async fn of_patch(local: Local, patch: Patch) -> Result<Self, Error> {
        blocking(move || {
            let mut contents = Contents::default();
            match discover(&local.repo) {
                Ok(repo) => {
                    contents.git_dir = Some(repo.commondir().to_owned());
                    contents.trusted = local.base(&repo)?.map(|(_, tip)| tip);
                    let head = local.head(&repo)?;
                    contents.files = match local.files(&repo, head) {
                        Err(Error::Bare | Error::Index(_) | Error::Unsupported { .. }) => tree(&repo, head)?,
                        files => files?,
                    };
                    partial::require_files(&repo, &contents)?;
                }
                Err(Error::NotARepository(_)) if local.base.is_none() && local.head.is_none() => {}
                Err(error) => return Err(error),
            }
            patched::apply(&mut contents, patch)?;
            Ok(Self::new(contents, None, None))
        })
        .await
    }
}

impl Local {
    /// The repository, and the base's tip or else the head.
    pub(super) fn open_branch(&self) -> Result<(Repository, Oid), Error> {
        let repo = discover(&self.repo)?;
        let tip = self.base(&repo)?.map(|(_, tip)| tip).or(self.head(&repo)?).ok_or(Error::NoBase)?;
        Ok((repo, tip))
    }

    /// The top of the working tree. A bare repository has none.
    pub fn root(&self) -> Result<Option<PathBuf>, Error> {
        Ok(discover(&self.repo)?.workdir().map(Path::to_owned))
    }

    /// Whether there is a clone here that is neither shallow nor partial.
    pub fn is_full_clone(&self) -> bool {
        discover(&self.repo)
            .is_ok_and(|repo| !repo.is_shallow() && matches!(partial::is_partial(&repo), Ok(false)))
    }

    /// The repository's git folder, which its worktrees share, and the full name of the branch under review. A commit
    /// stands for the branch whose tip it is, as in a pre-push hook.
    pub fn branch(&self) -> Result<(PathBuf, String), Error> {
        let repo = discover(&self.repo)?;
        let git_dir = repo.commondir().canonicalize().map_err(Error::io(repo.commondir()))?;
        let given = self.head.as_deref().unwrap_or("HEAD");
        if let Ok(reference) = repo.resolve_reference_from_short_name(given)
            && (reference.is_branch() || reference.is_remote())
        {
            return Ok((git_dir, reference.name()?.to_owned()));
        }
        let head = self.head(&repo)?;
        let mut names = Vec::new();
        for branch in repo.branches(Some(BranchType::Local))? {
            let (branch, _) = branch?;
            if branch.get().target() == head && branch.is_head() {
                return Ok((git_dir, branch.get().name()?.to_owned()));
            }
            if branch.get().target() == head {
                names.push(branch.get().name()?.to_owned());
            }
        }
        match names.as_slice() {
            [name] => Ok((git_dir, name.clone())),
            _ => Err(Error::NoBranch(given.to_owned())),
        }
    }

    /// The base's name and tip.
    fn base(&self, repo: &Repository) -> Result<Option<(String, Oid)>, Error> {
        if let Some(name) = &self.base {
            return Ok(Some((name.clone(), commit(repo, "--base", name)?)));
        }
        Ok(DEFAULT_BASES.iter().find_map(|name| {
            let reference = repo.find_reference(name).ok()?;
            Some((reference.shorthand().ok()?.to_owned(), reference.peel_to_commit().ok()?.id()))
        }))
    }

    fn head(&self, repo: &Repository) -> Result<Option<Oid>, Error> {
        match (&self.head, repo.head()) {
            (Some(name), _) => commit(repo, "--head", name).map(Some),
            (None, Err(error)) if error.code() == ErrorCode::UnbornBranch => Ok(None),
            (None, head) => Ok(Some(head?.peel_to_commit()?.id())),
        }
    }

    fn files(&self, repo: &Repository, head: Option<Oid>) -> Result<Tree, Error> {
        if self.head.is_some() { tree(repo, head) } else { working_copy::snapshot(repo) }
    }
}

fn discover(folder: &Path) -> Result<Repository, Error> {
    let folder = folder.canonicalize().map_err(Error::io(folder))?;
    let no_ceilings: [&Path; 0] = [];
    let opened = Repository::open_ext(&folder, git2::RepositoryOpenFlags::empty(), no_ceilings);
    opened.map_err(|error| match error.code() {
        ErrorCode::NotFound => Error::NotARepository(folder),
        ErrorCode::Owner => Error::ForeignOwner(folder),
        _ => unsupported_format(error.message()).unwrap_or_else(|| error.into()),
    })
}

fn unsupported_format(libgit2_message: &str) -> Option<Error> {
    let formats = [
        (
            "extensions.partialclone",
            "run `git fetch --refetch --no-filter && git config --unset extensions.partialclone`",
        ),
        ("extensions.refstorage", "run `git refs migrate --ref-format=files`"),
        ("sha256", "give the change as a patch with --diff, from outside the repository"),
    ];
    let (feature, advice) = formats.into_iter().find(|(feature, _)| libgit2_message.contains(feature))?;
    Some(Error::Unsupported { feature, advice })
}

/// A clone that CI made has most branches only under `origin/`.
fn commit(repo: &Repository, option: &'static str, name: &str) -> Result<Oid, Error> {
    let object =
        repo.revparse_single(name).or_else(|_| repo.revparse_single(&format!("refs/remotes/origin/{name}")));
    match object.and_then(|object| object.peel_to_commit()) {
        Ok(commit) => Ok(commit.id()),
        Err(_) if repo.is_shallow() => Err(Error::NotInShallowClone(format!("{name:?}, given for {option}"))),
        Err(_) => Err(Error::UnknownRevision { option, name: name.to_owned() }),
    }
}

fn tree(repo: &Repository, commit: Option<Oid>) -> Result<Tree, Error> {
    commit.map_or_else(|| Ok(Tree::default()), |commit| Tree::of_commit(repo, commit))
}
