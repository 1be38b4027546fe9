//! Starting, cancelling and retrying tasks.

use super::steering::is_ready;
use super::{Denial, Ground, RepoRef, Steering, Viewer};
use crate::config::Policy;
use crate::domain::command::{Commission, Work};
use crate::domain::fix::Selection;
use crate::domain::run::{Run, TaskType};
use crate::domain::{Hold, PullNumber, Report, Repository, Review, Scope, Sha, Sighting, TaskId};
use crate::store::{MAX_ASKS, Request};

pub enum Wish {
    Review { scope: Scope, hold: bool },
    Work(Work),
}

/// The task that does what was asked.
pub struct Started {
    pub run: Run,
    pub is_new: bool,
}

impl Steering {
    pub async fn start(
        &self,
        viewer: &Viewer,
        repository: RepoRef<'_>,
        pull: PullNumber,
        wish: Wish,
    ) -> Result<Started, Denial> {
        let repository = self.repository(viewer, repository).await?;
        self.must_write(viewer, &repository).await?;
        self.request(viewer, (&repository, pull, None), wish).await
    }

    /// Does the same work again, for the same head.
    pub async fn retry(&self, viewer: &Viewer, id: TaskId) -> Result<Started, Denial> {
        let run = self.run_to_steer(viewer, id).await?;
        if run.state.is_active() {
            return Err(Denial::conflict(format!("the task is still {}", run.state)));
        }
        let wish = match run.task_type {
            TaskType::Review => Wish::Review { scope: run.scope, hold: run.is_held },
            _ => Wish::Work(self.store.commission::<serde_json::Value>(id).await?.0.work),
        };
        self.again(viewer, &run, wish).await
    }

    /// Hands a review's findings to the fix loop.
    pub async fn resolve(
        &self,
        viewer: &Viewer,
        id: TaskId,
        selection: Selection,
    ) -> Result<Started, Denial> {
        let run = self.run_to_steer(viewer, id).await?;
        let findings = self.document(&run).await?.report.review.findings;
        selection
            .pick(findings)
            .map_err(|id| Denial::invalid("findings", &format!("names {id}, which is no open finding")))?;
        self.again(viewer, &run, Wish::Work(Work::Fix(selection))).await
    }

    pub async fn cancel(&self, viewer: &Viewer, id: TaskId) -> Result<Run, Denial> {
        let (run, by) = (self.run_to_steer(viewer, id).await?, viewer.name().to_owned());
        // Settings that cannot be read leave the strictest gate, and must not keep a task from being stopped.
        let written = self.repository_settings(&run.repository).await;
        let gate =
            written.map(|written| Policy::of_written(&self.settings, &written).gate).unwrap_or_default();
        let reason = format!("Cancelled by {by}.");
        let review = Review {
            head: Some(run.head.clone()),
            waiting: Some(Hold::Cancelled { by }),
            ..Review::default()
        };
        if !self.store.cancel(&run, &reason, Report::new(review, gate)).await? {
            return Err(Denial::conflict("the task has ended already"));
        }
        self.run(viewer, id).await
    }

    /// Whoever presses a button on a run's page vouches for that run's head, and for no later one.
    async fn again(&self, viewer: &Viewer, run: &Run, wish: Wish) -> Result<Started, Denial> {
        self.unmoved(run).await?;
        self.request(viewer, (&run.repository, run.item_number, Some(&run.head)), wish).await
    }

    async fn request(
        &self,
        viewer: &Viewer,
        on: (&Repository, PullNumber, Option<&Sha>),
        wish: Wish,
    ) -> Result<Started, Denial> {
        let ((repository, number, head), by) = (on, viewer.name().to_owned());
        let request = match wish {
            Wish::Review { scope, hold } => Request::Review { scope, hold, by },
            Wish::Work(work) => Request::Commission(Commission { by, source: None, work }),
        };
        for _ in 0..MAX_ASKS {
            let version = self.store.version(repository.id, number).await?;
            let pull = match self.app()?.repository(repository).pull(number).await {
                Err(error) if error.is_not_found() => {
                    let message = format!("{} has no pull request {number}", repository.name);
                    return Err(Denial::new(Ground::NotFound, message).of("itemNumber"));
                }
                pull => pull?,
            };
            is_ready(&pull).map_err(|denial| denial.of("itemNumber"))?;
            if head.is_some_and(|head| *head != pull.head) {
                break;
            }
            if let Some(granted) = self.store.request(&request, version, &Sighting::from(&pull)).await? {
                return Ok(Started { run: self.run(viewer, granted.task).await?, is_new: granted.is_new });
            }
        }
        Err(Denial::conflict("the pull request changed while it was being looked up; try again"))
    }
}
