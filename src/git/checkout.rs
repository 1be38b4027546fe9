//! A change under review, wherever it came from.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use git2::Oid;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::diff::{self, Diff};
use super::lease::Lease;
use super::patched::Excerpt;
use super::program::Git;
use super::tree::{Delta, Objects, Tree};
use super::{Error, Scratch, Workspace, blocking, history};
use crate::domain::{Finding, LineRange, RepoPath, Sha, Side};

pub struct Checkout {
    base: Option<Sha>,
    head: Option<Sha>,
    messages: Vec<String>,
    /// The last commit of the change, even with uncommitted work on top.
    tip: Option<Oid>,
    contents: Arc<Contents>,
    /// Shared with the task that fills the worktree, so that the worktree is removed only once git has stopped.
    lease: Option<Arc<Lease>>,
    filling: OnceLock<Filling>,
    /// Stands in for the trusted file of that name.
    assumed: Option<(RepoPath, Vec<u8>)>,
}

#[derive(Default)]
pub struct Contents {
    pub git_dir: Option<PathBuf>,
    /// The commit that settings and guidance come from.
    pub trusted: Option<Oid>,
    /// All files after the change.
    pub files: Tree,
    pub deltas: Vec<Delta>,
    /// These are in neither `files` nor `deltas`.
    pub excerpts: Vec<Excerpt>,
}

impl Contents {
    pub fn objects(&self) -> Result<Objects, Error> {
        Objects::open(self.git_dir.as_deref())
    }
}

impl Checkout {
    pub(super) fn new(contents: Contents, base: Option<Oid>, head: Option<Oid>) -> Self {
        let tip = head;
        let [base, head] = [base, head].map(|id| id?.to_string().parse().ok());
        Self {
            base,
            head,
            messages: Vec::new(),
            tip,
            contents: contents.into(),
            lease: None,
            filling: OnceLock::new(),
            assumed: None,
        }
    }

    pub(super) fn leased(self, lease: Lease) -> Self {
        Self { lease: Some(lease.into()), ..self }
    }

    pub(super) fn described(self, messages: Vec<String>, tip: Option<Oid>) -> Self {
        Self { messages, tip, ..self }
    }

    /// The same change, as if the default branch had this file.
    pub fn assuming(self, path: RepoPath, bytes: Vec<u8>) -> Self {
        Self { assumed: Some((path, bytes)), ..self }
    }

    pub(super) fn contents(&self) -> Arc<Contents> {
        self.contents.clone()
    }

    pub(super) fn lease(&self) -> Option<&Lease> {
        self.lease.as_deref()
    }

    pub fn scratch(&self) -> Scratch {
        Scratch(self.lease.clone())
    }

    /// The authors of the change's commits, and the trailers that credit someone.
    pub async fn credits(&self) -> Result<Vec<String>, Error> {
        let (contents, base, tip) = (self.contents(), self.base.clone(), self.tip);
        blocking(move || match (contents.objects()?.0, tip) {
            (Some(repo), Some(tip)) => {
                history::credits(&repo, base.map(|base| Oid::from_str(base.as_str())).transpose()?, tip)
            }
            _ => Ok(Vec::new()),
        })
        .await
    }

    /// The merge base.
    pub fn base(&self) -> Option<&Sha> {
        self.base.as_ref()
    }

    /// The commit under review. There is none for a patch, or with uncommitted work.
    pub fn head(&self) -> Option<&Sha> {
        self.head.as_ref()
    }

    /// The messages of a local change's commits, oldest first.
    pub fn messages(&self) -> &[String] {
        &self.messages
    }

    /// A file as it is on the default branch, or locally at the base's tip, where the change has no say.
    pub async fn trusted_file(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, Error> {
        if let Some((_, bytes)) = self.assumed.as_ref().filter(|(assumed, _)| assumed == path) {
            return Ok(Some(bytes.clone()));
        }
        let (contents, path) = (self.contents.clone(), path.clone());
        blocking(move || match (contents.objects()?.0, contents.trusted) {
            (Some(repo), Some(commit)) => history::file(&repo, commit, &path),
            _ => Ok(None),
        })
        .await
    }

    pub async fn diff(&self, ignore: &[String], generated: &[String]) -> Result<Diff, Error> {
        let (contents, ignore, generated) = (self.contents.clone(), ignore.to_vec(), generated.to_vec());
        blocking(move || diff::compute(&contents, &ignore, &generated)).await
    }

    /// The lines of each finding at the head. Removed code is placed where it was taken out.
    pub async fn lines_at_head(&self, findings: &[&Finding]) -> Result<Vec<LineRange>, Error> {
        let has_removed = findings.iter().any(|it| it.location.side == Side::Old);
        let files = if has_removed { self.diff(&[], &[]).await?.files } else { Vec::new() };
        let place =
            |Finding { location, .. }: &Finding| match files.iter().find(|it| it.path == location.path) {
                Some(file) if location.side == Side::Old => LineRange {
                    start: file.line_after(location.lines.start),
                    end: file.line_after(location.lines.end),
                },
                _ => location.lines,
            };
        Ok(findings.iter().copied().map(place).collect())
    }

    /// The files after the change. The first call starts to fill the worktree, if there is one.
    pub fn workspace(&self) -> Workspace {
        let filling =
            self.lease.as_ref().map(|lease| self.filling.get_or_init(|| Filling::start(lease.clone())));
        Workspace::new(self.contents.clone(), filling.map(|filling| filling.folder.clone()))
    }

    /// Removes the worktree and waits until it is gone. Dropping the checkout removes it too.
    pub async fn close(mut self) {
        if let Some(mut filling) = self.filling.take() {
            filling.task.abort();
            let _ = (&mut filling.task).await;
        }
        let _ = blocking(move || {
            drop(self);
            Ok(())
        })
        .await;
    }
}

struct Filling {
    task: JoinHandle<()>,
    /// Gets the worktree's folder once all files are in it, or closes.
    folder: watch::Receiver<Option<PathBuf>>,
}

impl Filling {
    fn start(lease: Arc<Lease>) -> Self {
        let (ready, folder) = watch::channel(None);
        let filling = async move {
            let git =
                Git::new(&lease.site.registration(&lease.name), "read-tree").work_tree(&lease.worktree());
            match git.args(["--reset", "-u", "HEAD"]).run().await {
                Ok(()) => _ = ready.send(Some(lease.worktree())),
                // A commit may hold a name that this file system refuses.
                Err(error) => tracing::warn!(%error, "reading from the mirror instead of a worktree"),
            }
        };
        Self { task: tokio::spawn(filling.in_current_span()), folder }
    }
}

impl Drop for Filling {
    fn drop(&mut self) {
        self.task.abort();
    }
}
