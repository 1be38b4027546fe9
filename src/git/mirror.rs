//! The service's copies of repositories: one bare mirror each, and a detached worktree for every review.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use git2::{Oid, Repository};
use secrecy::SecretString;
use tokio::sync::Semaphore;
use tokio_util::task::TaskTracker;

use super::checkout::Checkout;
use super::command::Git;
use super::contents::Contents;
use super::disk::{self, Quota};
use super::lease::{Lease, MirrorLock, RepoPaths, remove, run_locked};
use super::maintenance::{self, LEASED_REFS};
use super::remote::{Remote, branch_refs};
use super::stderr::Stderr;
use super::tree::Tree;
use super::{Error, blocking, history, shallow};
use crate::domain::{Pull, PullNumber, RepoId, RepoPath, Sha};
use crate::tls::Roots;

#[derive(Clone, Debug)]
pub struct Mirrors {
    data_dir: Arc<Path>,
    quota: Quota,
    roots: Roots,
    /// Repacking is heavy, so only one mirror is repacked at a time.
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

impl Fetch {
    pub fn of_pull(pull: &Pull, (url, token): (String, SecretString)) -> Self {
        Self {
            repo: pull.repository.id,
            url,
            token,
            pull: pull.number,
            head: pull.head.clone(),
            base_branch: pull.base_branch.clone(),
            default_branch: pull.default_branch.clone(),
        }
    }
}

/// The commits that a review needs.
struct Tips {
    head: Oid,
    merge_base: Oid,
    default: Oid,
}

impl Mirrors {
    pub fn new(data_dir: &Path, quota: Quota, roots: Roots) -> Result<Self, Error> {
        for folder in RepoPaths::FOLDERS.map(|name| data_dir.join(name)) {
            fs::create_dir_all(&folder).map_err(Error::io(&folder))?;
        }
        let data_dir = data_dir.canonicalize().map_err(Error::io(data_dir))?.into();
        Ok(Self { data_dir, quota, roots, repacking: Semaphore::new(1).into(), leases: TaskTracker::new() })
    }

    /// Fetches a pull request. Its commits stay readable until the checkout ends, whatever is pushed meanwhile.
    pub async fn check_out(&self, fetch: Fetch) -> Result<Checkout, Error> {
        if self.check_free_space().is_err() {
            self.evict_mirrors().await?;
            self.check_free_space()?;
        }
        let lock = self.paths(fetch.repo).lock().await?;
        disk::record_use(&lock.paths);
        let (lease, tips) = match self.try_check_out(&lock, &fetch).await {
            Err(error) if error.may_be_mirror_fault() => {
                tracing::warn!(%error, "pruning the mirror and fetching again");
                let is_corrupt = error.is_corruption();
                run_locked(&lock, move |lock| {
                    if maintenance::prune(lock) == 0 && is_corrupt {
                        remove(&lock.paths.mirror());
                    }
                    Ok(())
                })
                .await?;
                self.try_check_out(&lock, &fetch).await?
            }
            result => result?,
        };
        drop(lock);

        let roots = self.roots.clone();
        blocking(move || {
            let repo = shallow::open(&lease.paths.mirror())?;
            let base = tips.merge_base;
            let files = Tree::of_commit(&repo, tips.head)?;
            let before = Tree::of_commit(&repo, base)?;
            let contents = Contents::of_change(lease.paths.mirror(), Some(tips.default), &before, files);
            Ok(Checkout::new(contents, Some(base), Some(tips.head)).with_lease(lease, roots))
        })
        .await
    }

    /// Reads a file of the default branch without fetching anything of a pull request.
    pub async fn trusted_file(
        &self,
        repo: RepoId,
        (url, token): &(String, SecretString),
        default_branch: &str,
        path: RepoPath,
    ) -> Result<Option<Vec<u8>>, Error> {
        let (source, cached) = branch_refs(default_branch)?;
        let lock = self.paths(repo).lock().await?;
        run_locked(&lock, maintenance::prepare).await?;
        let remote = Remote { url: url.clone(), token: token.clone(), roots: self.roots.clone() };
        remote.fetch(&lock, default_branch, vec![format!("+{source}:{cached}")]).await?;
        run_locked(&lock, move |lock| {
            let mirror = shallow::open(&lock.paths.mirror())?;
            history::file(&mirror, mirror.refname_to_id(&cached)?, &path)
        })
        .await
    }

    /// Waits until every checkout has been dropped and its worktree removed.
    pub async fn wait_for_cleanup(&self) {
        self.leases.close();
        self.leases.wait().await;
    }

    /// Removes what dead processes left, and starts to repack a mirror that needs it. Running reviews, here
    /// or in another process, lose nothing.
    pub async fn clean_up_all(&self) {
        for repo in maintenance::repositories(&self.data_dir) {
            if let Err(error) = self.clean_up(repo).await {
                tracing::warn!(mirror = %repo, %error, "could not clean up the mirror");
            }
        }
        if let Err(error) = self.evict_mirrors().await {
            tracing::warn!(%error, "could not enforce worker.mirror_quota_mib");
        }
    }

    pub fn check_free_space(&self) -> Result<(), Error> {
        self.quota.check(&self.data_dir)
    }

    async fn evict_mirrors(&self) -> Result<(), Error> {
        let Self { data_dir, quota, .. } = self.clone();
        blocking(move || {
            quota.enforce(&data_dir);
            Ok(())
        })
        .await
    }

    /// Deletes the copy of a repository.
    pub async fn remove(&self, repo: RepoId) -> Result<(), Error> {
        if !self.paths(repo).mirror().exists() {
            return Ok(());
        }
        run_locked(&self.paths(repo).lock().await?, |lock| {
            maintenance::prune(lock);
            remove(&lock.paths.mirror());
            Ok(())
        })
        .await
    }

    async fn clean_up(&self, repo: RepoId) -> Result<(), Error> {
        // If the mirror is locked, the lock's holder prunes it.
        let Some(lock) = self.paths(repo).try_lock()? else { return Ok(()) };
        let needs_repacking = run_locked(&lock, |lock| {
            maintenance::prune(lock);
            if lock.paths.mirror().exists() {
                maintenance::release_refs(lock)?;
            }
            Ok(maintenance::needs_repacking(&lock.paths))
        });
        if needs_repacking.await?
            && let Ok(permit) = self.repacking.clone().try_acquire_owned()
        {
            // It can take minutes, so it runs in the background.
            tokio::spawn(async move {
                if let Err(error) = Git::new(&lock.paths.mirror(), "gc").args(["--quiet"]).run().await {
                    tracing::warn!(mirror = %repo, %error, "could not repack the mirror");
                }
                drop((lock, permit));
            });
        }
        Ok(())
    }

    fn paths(&self, repo: RepoId) -> RepoPaths {
        RepoPaths { data_dir: self.data_dir.clone(), repo }
    }

    async fn try_check_out(&self, lock: &MirrorLock, fetch: &Fetch) -> Result<(Lease, Tips), Error> {
        let pull = fetch.pull;
        let tracked = self.leases.token();
        let lease = run_locked(lock, move |lock| {
            maintenance::prepare(lock)?;
            Lease::take(lock, pull, tracked)
        })
        .await?;
        let lease_refs = format!("{LEASED_REFS}/{}", lease.name);
        let tips = loop {
            self.download(lock, fetch, &lease_refs).await?;
            let (fetch, lease_refs) = (fetch.clone(), lease_refs.clone());
            let tips = run_locked(lock, move |lock| {
                maintenance::release_refs(lock)?;
                tips_or_deepen(&shallow::open(&lock.paths.mirror())?, &fetch, &lease_refs)
            });
            if let Some(tips) = tips.await? {
                break tips;
            }
        };
        // Only the files come later: a worktree that is half registered would break another review's fetch.
        Git::new(&lock.paths.mirror(), "worktree")
            .args(["add", "--quiet", "--detach", "--no-checkout"])
            .args([lease.worktree().into_os_string(), tips.head.to_string().into()])
            .run()
            .await?;
        Ok((lease, tips))
    }

    async fn download(&self, lock: &MirrorLock, fetch: &Fetch, lease_refs: &str) -> Result<(), Error> {
        let mut refspecs = vec![format!("+refs/pull/{}/head:{lease_refs}/head", fetch.pull)];
        for (role, branch) in [("base", &fetch.base_branch), ("default", &fetch.default_branch)] {
            let (source, cached) = branch_refs(branch)?;
            refspecs.extend([format!("+{source}:{lease_refs}/{role}"), format!("+{source}:{cached}")]);
        }
        let remote = Remote { url: fetch.url.clone(), token: fetch.token.clone(), roots: self.roots.clone() };
        let fetched = remote.fetch(lock, &fetch.default_branch, refspecs).await;
        if let Err(error) = &fetched
            && let Some(missing) = error.stderr().and_then(Stderr::missing_ref)
        {
            return Err(match missing.strip_prefix("refs/heads/") {
                Some(branch) => Error::BranchMissing(branch.to_owned()),
                None => Error::HeadMissing { pull: fetch.pull, head: fetch.head.clone() },
            });
        }
        fetched
    }
}

/// `None` if more history must be fetched first.
fn tips_or_deepen(repo: &Repository, fetch: &Fetch, lease_refs: &str) -> Result<Option<Tips>, Error> {
    let tip = |role| repo.refname_to_id(&format!("{lease_refs}/{role}"));
    let (head, latest) = (Oid::from_str(fetch.head.as_str())?, tip("head")?);
    if head != latest && (repo.find_commit(head).is_err() || !repo.graph_descendant_of(latest, head)?) {
        return Err(Error::HeadMissing { pull: fetch.pull, head: fetch.head.clone() });
    }
    let base = tip("base")?;
    if shallow::deepen_if_needed(repo, base, head)? {
        return Ok(None);
    }
    let merge_base = history::merge_base(repo, base, &fetch.base_branch, head)?;
    Ok(Some(Tips { head, merge_base, default: tip("default")? }))
}
