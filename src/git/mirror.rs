//! The service's copies of repositories: one bare mirror each, and a detached worktree for every review.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use git2::{Oid, Reference, Repository};
use secrecy::SecretString;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use super::checkout::{Checkout, Contents};
use super::disk::{self, Quota};
use super::lease::{Lease, MirrorLock, Site, remove};
use super::program::Git;
use super::tree::Tree;
use super::upkeep::{self, LEASED_REFS};
use super::{Error, blocking, history};
use crate::domain::text::digest;
use crate::domain::{PullNumber, RepoId, Sha};
use crate::tls::Roots;

/// How git speaks of a mirror that has lost or garbled something.
const DAMAGE: &[&str] =
    &["corrupt", "bad object", "bad config", "packfile", "is empty", "necessary objects", "unresolved delta"];

#[derive(Clone, Debug)]
pub struct Mirrors {
    data_dir: Arc<Path>,
    quota: Quota,
    pub(super) roots: Roots,
    /// Repacking is heavy, so one mirror has its turn at a time.
    repacking: Arc<Semaphore>,
    leases: TaskTracker,
}

#[derive(Clone, Debug)]
pub struct Fetch {
    pub repo: RepoId,
    pub url: String,
    pub token: SecretString,
    pub pull: PullNumber,
    pub head: Sha,
    pub base_branch: String,
    pub default_branch: String,
}

/// The commits that a review needs.
struct Tips {
    head: Oid,
    base: Oid,
    default: Oid,
}

impl Mirrors {
    pub fn new(data_dir: &Path, quota: Quota, roots: Roots) -> Result<Self, Error> {
        for folder in [Site::MIRRORS, Site::WORKTREES, Site::LOCKS].map(|name| data_dir.join(name)) {
            fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
        }
        let data_dir = data_dir.canonicalize().map_err(Error::io(data_dir))?.into();
        Ok(Self { data_dir, quota, roots, repacking: Semaphore::new(1).into(), leases: TaskTracker::new() })
    }

    /// Fetches a pull request. Its commits stay readable until the checkout ends, whatever is pushed meanwhile.
    pub async fn check_out(&self, fetch: Fetch) -> Result<Checkout, Error> {
        if self.has_room().is_err() {
            self.make_room().await?;
            self.has_room()?;
        }
        let lock = self.site(fetch.repo).lock().await?;
        disk::note_use(&lock.site);
        let (lease, tips) = match attempt(&lock, &fetch, &self.roots, &self.leases).await {
            Err(error) if may_be_local(&error) && !error.is_disk_full() => {
                tracing::warn!(%error, "pruning the mirror and fetching again");
                let damaged = DAMAGE.iter().any(|sign| error.to_string().contains(sign));
                locked(&lock, move |lock| {
                    if upkeep::prune(lock) == 0 && damaged {
                        remove(&lock.site.mirror());
                    }
                    Ok(())
                })
                .await?;
                attempt(&lock, &fetch, &self.roots, &self.leases).await?
            }
            result => result?,
        };
        drop(lock);

        let roots = self.roots.clone();
        blocking(move || {
            let repo = Repository::open_bare(lease.site.mirror())?;
            let base = history::merge_base(&repo, tips.base, &fetch.base_branch, tips.head)?;
            let files = Tree::of_commit(&repo, tips.head)?;
            let contents = Contents {
                git_dir: Some(lease.site.mirror()),
                trusted: Some(tips.default),
                deltas: Tree::of_commit(&repo, base)?.changes_to(&files),
                excerpts: Vec::new(),
                files,
            };
            Ok(Checkout::new(contents, Some(base), Some(tips.head)).leased(lease, roots))
        })
        .await
    }

    /// Waits until every checkout has been dropped and its worktree removed.
    pub async fn wait_for_cleanup(&self) {
        self.leases.close();
        self.leases.wait().await;
    }

    /// Clears away what dead processes left, and starts to repack a mirror that needs it. Running reviews, here
    /// or in another process, lose nothing.
    pub async fn sweep(&self) {
        for repo in upkeep::repositories(&self.data_dir) {
            if let Err(error) = self.tidy(repo).await {
                tracing::warn!(mirror = %repo, %error, "could not tidy the mirror");
            }
        }
        if let Err(error) = self.make_room().await {
            tracing::warn!(%error, "could not hold the mirrors to their quota");
        }
    }

    pub fn has_room(&self) -> Result<(), Error> {
        self.quota.check(&self.data_dir)
    }

    async fn make_room(&self) -> Result<(), Error> {
        let Self { data_dir, quota, .. } = self.clone();
        blocking(move || {
            quota.enforce(&data_dir);
            Ok(())
        })
        .await
    }

    /// Deletes the copy of a repository.
    pub async fn remove(&self, repo: RepoId) -> Result<(), Error> {
        if !self.site(repo).mirror().exists() {
            return Ok(());
        }
        locked(&self.site(repo).lock().await?, |lock| {
            upkeep::prune(lock);
            remove(&lock.site.mirror());
            Ok(())
        })
        .await
    }

    async fn tidy(&self, repo: RepoId) -> Result<(), Error> {
        // Whoever holds the lock prunes too.
        let Some(lock) = self.site(repo).try_lock()? else { return Ok(()) };
        let needs_repacking = locked(&lock, |lock| {
            upkeep::prune(lock);
            if lock.site.mirror().exists() {
                upkeep::release_refs(lock)?;
            }
            Ok(upkeep::needs_repacking(&lock.site))
        });
        if needs_repacking.await?
            && let Ok(turn) = self.repacking.clone().try_acquire_owned()
        {
            // It can take minutes, for which the rest of the service's upkeep must not wait.
            tokio::spawn(async move {
                if let Err(error) = Git::new(&lock.site.mirror(), "gc").args(["--quiet"]).run().await {
                    tracing::warn!(mirror = %repo, %error, "could not repack the mirror");
                }
                drop((lock, turn));
            });
        }
        Ok(())
    }

    pub(super) fn site(&self, repo: RepoId) -> Site {
        Site { data_dir: self.data_dir.clone(), repo }
    }
}

async fn attempt(
    lock: &MirrorLock,
    fetch: &Fetch,
    roots: &Roots,
    leases: &TaskTracker,
) -> Result<(Lease, Tips), Error> {
    let pull = fetch.pull;
    let tracked = leases.token();
    let lease = locked(lock, move |lock| {
        upkeep::prune(lock);
        upkeep::prepare(lock)?;
        Lease::take(lock, pull, tracked)
    })
    .await?;
    let leased = format!("{LEASED_REFS}/{}", lease.name);
    download(&lock.site.mirror(), fetch, roots, &leased).await?;

    let wanted = fetch.clone();
    let tips = locked(lock, move |lock| {
        upkeep::release_refs(lock)?;
        tips(&Repository::open_bare(lock.site.mirror())?, &wanted, &leased)
    })
    .await?;
    // Only the files come later: a worktree that is half registered would break another review's fetch.
    Git::new(&lock.site.mirror(), "worktree")
        .args(["add", "--quiet", "--detach", "--no-checkout"])
        .args([lease.worktree().into_os_string(), tips.head.to_string().into()])
        .run()
        .await?;
    Ok((lease, tips))
}

async fn download(mirror: &Path, fetch: &Fetch, roots: &Roots, leased: &str) -> Result<(), Error> {
    let mut refspecs = vec![format!("+refs/pull/{}/head:{leased}/head", fetch.pull)];
    for (role, branch) in [("base", &fetch.base_branch), ("default", &fetch.default_branch)] {
        let (source, kept) = branch_refs(branch)?;
        refspecs.extend([format!("+{source}:{leased}/{role}"), format!("+{source}:{kept}")]);
    }
    let fetched = fetch_refs(mirror, &fetch.url, &fetch.token, roots, refspecs).await;
    if let Err(Error::Program { message, .. }) = &fetched
        && let Some((_, missing)) = message.split_once("couldn't find remote ref ")
    {
        return Err(match missing.split(' ').next().and_then(|name| name.strip_prefix("refs/heads/")) {
            Some(branch) => Error::BranchMissing(branch.to_owned()),
            None => Error::HeadMissing { pull: fetch.pull, head: fetch.head.clone() },
        });
    }
    fetched
}

/// A branch's ref on GitHub, and the one that keeps it here so that the next fetch is small. Under its own name, a
/// deleted branch `a` would stand in the way of a later `a/b`.
pub(super) fn branch_refs(branch: &str) -> Result<(String, String), Error> {
    let source = format!("refs/heads/{branch}");
    if branch.contains('\0') || !Reference::is_valid_name(&source) {
        return Err(Error::BranchMissing(branch.to_owned()));
    }
    Ok((source, format!("refs/branches/{}", digest([branch]))))
}

pub(super) async fn fetch_refs(
    mirror: &Path,
    url: &str,
    token: &SecretString,
    roots: &Roots,
    refspecs: Vec<String>,
) -> Result<(), Error> {
    Git::new(mirror, "fetch")
        .args(["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--", url])
        .args(refspecs)
        .authorized(url, token)
        .run_trusting(roots)
        .await
}

fn tips(repo: &Repository, fetch: &Fetch, leased: &str) -> Result<Tips, Error> {
    let tip = |role| repo.refname_to_id(&format!("{leased}/{role}"));
    let (head, latest) = (Oid::from_str(fetch.head.as_str())?, tip("head")?);
    if head != latest && (repo.find_commit(head).is_err() || !repo.graph_descendant_of(latest, head)?) {
        return Err(Error::HeadMissing { pull: fetch.pull, head: fetch.head.clone() });
    }
    Ok(Tips { head, base: tip("base")?, default: tip("default")? })
}

/// Whether the mirror itself may be at fault. A server's trouble is left to the task's own retries.
fn may_be_local(error: &Error) -> bool {
    match error {
        Error::Program { message, .. } => {
            !["unable to access", "refused the token"].iter().any(|s| message.contains(s))
        }
        Error::Library(_) => true,
        _ => false,
    }
}

/// Runs `work` on another thread, which keeps the lock even if the caller is cancelled.
pub(super) async fn locked<T: Send + 'static>(
    lock: &MirrorLock,
    work: impl FnOnce(&MirrorLock) -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let lock = lock.clone();
    blocking(move || work(&lock)).await
}
