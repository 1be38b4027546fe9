//! Claims tasks and carries them out.
//!
//! Each kind of task has a lane of its own, so a queue of reviews holds up neither a check run nor a finished
//! report. A lane claims, `attempt` keeps the lease and deals with failure, and a job does the work.

mod amend;
mod attempt;
mod catch_up;
mod check;
mod command;
mod copies;
mod cross_review;
mod engines;
mod fix;
mod group;
mod journal;
mod lane;
mod lease;
mod publish;
mod question;
mod reconcile;
mod review;
mod setback;
mod triage;
mod upkeep;

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use self::setback::Setback;
use crate::config::Settings;
use crate::domain::TaskKind;
use crate::store::{self, Claim, Store};
use crate::{git, github, llm, notion};

/// Tasks that only talk to GitHub are short, and its rate limits bound them further.
const ERRANDS_AT_ONCE: usize = 16;
/// How long deleting worktrees may hold up a shutdown.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Worker {
    pub settings: Arc<Settings>,
    pub store: Store,
    pub github: github::App,
    pub mirrors: git::Mirrors,
    pub models: llm::Models,
    pub notion: Option<notion::Notion>,
    pub database_healed: Notify,
    /// It is a `tribunal worker`, and so can leave to others what it cannot do.
    pub has_peers: bool,
}

impl Worker {
    /// Works until `shutdown`, and returns once every running task is handed back and its worktree removed.
    pub async fn run(self, shutdown: CancellationToken) {
        let worker = Arc::new(self);
        let lanes = TaskKind::ALL.map(|kind| lane::run(&worker, kind, &shutdown));
        let chores =
            async { tokio::join!(upkeep::run(&worker), upkeep::prune(&worker), catch_up::run(&worker)) };
        tokio::join!(join_all(lanes), shutdown.run_until_cancelled(chores));
        if tokio::time::timeout(CLEANUP_TIMEOUT, worker.mirrors.wait_for_cleanup()).await.is_err() {
            tracing::warn!("stopping before every worktree is removed; the next start removes the rest");
        }
    }

    /// A job that returns `Ok` has ended its task in the store.
    async fn job(&self, claim: &Claim) -> Result<(), Setback> {
        match claim.task.kind {
            TaskKind::Review => review::run(self, claim).await,
            TaskKind::Publish => {
                check::close_gate_if_paced(self, claim, publish::run(self, claim).await).await
            }
            TaskKind::Check => check::close_gate_if_paced(self, claim, check::run(self, claim).await).await,
            TaskKind::Reconcile => reconcile::ask(self, claim).await.map(drop),
            TaskKind::Command => command::run(self, claim).await,
            TaskKind::Question => question::run(self, claim).await,
            TaskKind::Group => group::run(self, claim).await,
            TaskKind::Fix => fix::run(self, claim).await,
            TaskKind::CrossReview => cross_review::run(self, claim).await,
            TaskKind::Amend => amend::run(self, claim).await,
            TaskKind::Reword => copies::reword(self, claim).await,
            TaskKind::Notion => copies::notion(self, claim).await,
        }
    }

    fn width(&self, lane: TaskKind) -> usize {
        match lane {
            TaskKind::Review
            | TaskKind::Question
            | TaskKind::Fix
            | TaskKind::CrossReview
            | TaskKind::Amend => self.settings.worker.concurrency,
            TaskKind::Publish
            | TaskKind::Check
            | TaskKind::Reconcile
            | TaskKind::Command
            | TaskKind::Reword
            | TaskKind::Group => ERRANDS_AT_ONCE,
            TaskKind::Notion => 1,
        }
    }

    /// A worker with a full disk always has a free place, and would take and put off what others could do.
    /// If no other takes a task, it does after all, so that the task gets its reason and its limit.
    async fn leaves_to_peers(&self, lane: TaskKind) -> Result<bool, store::Error> {
        let checks_out =
            matches!(lane, TaskKind::Review | TaskKind::Question | TaskKind::Fix | TaskKind::CrossReview);
        let is_unfit = self.has_peers && checks_out && self.mirrors.has_room().is_err();
        Ok(is_unfit && !self.store.is_untended(lane, self.lease()).await?)
    }

    fn lease(&self) -> Duration {
        Duration::from_secs(self.settings.worker.lease_seconds)
    }

    fn client(&self, claim: &Claim) -> github::Client {
        let task = &claim.task;
        let page = self.settings.page_of(task.review).filter(|_| task.kind != TaskKind::Group);
        self.github.repository(&task.subject.repository).linking_to(page)
    }
}
