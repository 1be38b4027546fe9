//! A change under review, wherever it came from.

use std::mem;
use std::sync::{Arc, OnceLock};

use git2::Oid;
use tokio::runtime::Handle;
use tokio::task::JoinHandle;
use tracing::Instrument;

use super::contents::Contents;
use super::diff::{self, Diff};
use super::lease::Lease;
use super::{Error, Scratch, Workspace, blocking, history};
use crate::domain::{Finding, LineRange, RepoPath, Sha, Side};
use crate::tls::Roots;

pub struct Checkout {
    base: Option<Sha>,
    head: Option<Sha>,
    messages: Vec<String>,
    /// The last commit of the change, even with uncommitted work on top.
    tip: Option<Oid>,
    workspace: Workspace,
    /// In the service it holds the lease.
    scratch: Scratch,
    /// The task that fills the worktree.
    filling: OnceLock<JoinHandle<()>>,
    /// Overrides the trusted file of that name.
    overridden_file: Option<(RepoPath, Vec<u8>)>,
    /// The certificate authorities that a push trusts.
    pub(super) roots: Roots,
}

impl Checkout {
    pub(super) fn new(contents: Contents, base: Option<Oid>, head: Option<Oid>) -> Self {
        let sha = |id: Oid| id.to_string().parse().ok();
        Self {
            base: base.and_then(sha),
            head: head.and_then(sha),
            messages: Vec::new(),
            tip: head,
            workspace: Workspace::new(contents.into()),
            scratch: Scratch::default(),
            filling: OnceLock::new(),
            overridden_file: None,
            roots: Roots::default(),
        }
    }

    pub(super) fn with_lease(mut self, lease: Lease, roots: Roots) -> Self {
        self.roots = roots;
        self.scratch = Scratch::of_lease(lease);
        self
    }

    pub(super) fn with_history(mut self, messages: Vec<String>, tip: Option<Oid>) -> Self {
        self.messages = messages;
        self.tip = tip;
        self
    }

    /// The same change, as if the default branch had this file.
    pub fn with_trusted_file(mut self, path: RepoPath, bytes: Vec<u8>) -> Self {
        self.overridden_file = Some((path, bytes));
        self
    }

    pub(super) fn contents(&self) -> Arc<Contents> {
        self.workspace.contents.clone()
    }

    pub(super) fn lease(&self) -> Option<&Lease> {
        self.scratch.lease().map(Arc::as_ref)
    }

    pub fn scratch(&self) -> Scratch {
        self.scratch.clone()
    }

    /// The authors of the change's commits, and the trailers that credit someone.
    pub async fn credits(&self) -> Result<Vec<String>, Error> {
        let contents = self.contents();
        let (base, tip) = (self.base.clone(), self.tip);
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

    /// A file as it is on the default branch, or locally at the base's tip, which the change cannot affect.
    pub async fn trusted_file(&self, path: &RepoPath) -> Result<Option<Vec<u8>>, Error> {
        if let Some((overridden, bytes)) = &self.overridden_file
            && overridden == path
        {
            return Ok(Some(bytes.clone()));
        }
        let contents = self.contents();
        let path = path.clone();
        blocking(move || match (contents.objects()?.0, contents.trusted) {
            (Some(repo), Some(commit)) => history::file(&repo, commit, &path),
            _ => Ok(None),
        })
        .await
    }

    pub async fn diff(&self, ignore: &[String], generated: &[String]) -> Result<Diff, Error> {
        let contents = self.contents();
        let (ignore, generated) = (ignore.to_vec(), generated.to_vec());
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

    /// The files after the change, for a few reads that need no worktree.
    pub fn files(&self) -> &Workspace {
        &self.workspace
    }

    /// The files after the change. The first call starts to fill the worktree, if there is one.
    pub fn workspace(&self) -> Workspace {
        if let Some(lease) = self.scratch.lease() {
            self.filling.get_or_init(|| {
                let filling = self.workspace.worktree.clone().fill(lease.clone(), self.contents());
                tokio::spawn(filling.in_current_span())
            });
        }
        self.workspace.clone()
    }
}

impl Drop for Checkout {
    /// Deleting a large worktree takes seconds, for which neither a job's result nor a runtime thread should wait.
    /// `Mirrors::wait_for_cleanup` does.
    fn drop(&mut self) {
        let (Some(_), Ok(runtime)) = (self.lease(), Handle::try_current()) else { return };
        let filling = self.filling.take();
        let resources = (mem::take(&mut self.workspace), mem::take(&mut self.scratch));
        let cleanup = async move {
            // Git must have stopped writing first.
            if let Some(filling) = filling {
                filling.abort();
                filling.await.ok();
            }
            let span = tracing::Span::current();
            tokio::task::spawn_blocking(move || span.in_scope(|| drop(resources)));
        };
        runtime.spawn(cleanup.in_current_span());
    }
}
