//! The only writer of check runs: reads a commit's facts, and applies the plan that `gate` makes from them.

use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;

use super::Worker;
use crate::domain::verdict::{Conclusion, Mode, Outcome};
use crate::domain::write_limit::WritePriority;
use crate::domain::{Pull, Subject};
use crate::gate::{self, CheckRun, CheckRunId, CheckWrite, CommitFacts, Output, Status};
use crate::github::{self, Client, RetryPolicy};
use crate::queue::JobError;
use crate::render;
use crate::service::checks;
use crate::store::Lease;

const SETTINGS_TIMEOUT: Duration = Duration::from_secs(10);
/// A request of an earlier attempt may take effect until GitHub's timeout of ten seconds. This adds a margin.
const RECHECK_DELAY: Duration = Duration::from_secs(15);

pub async fn run(worker: &Worker, lease: &Lease) -> Result<(), JobError> {
    let commit = &lease.task.subject;
    let client = worker.client(lease).with_priority(WritePriority::Check);
    let mut runs = current_runs(worker, &client, commit).await?;
    loop {
        let generation = worker.store.read().stored_commit(commit).await?.generation;
        let external_id = format!("{}-{generation}", lease.task.id);
        Reconciler { worker, lease, client: client.clone(), runs: &mut runs, external_id }.run().await?;

        let mut tx = worker.store.begin().await?;
        if tx.mark_synced(commit, generation).await? {
            let open_run = runs.iter().find(|run| !run.status.is_done());
            tx.set_open_run(commit, open_run.map(|run| json!(run).to_string())).await?;
            if !lease.is_first_attempt() {
                tx.schedule_recheck(commit, RECHECK_DELAY).await?;
            }
            tx.check_lease(lease).await?;
            tx.succeed(lease).await?;
            return Ok(tx.commit().await?);
        }
    }
}

async fn current_runs(worker: &Worker, client: &Client, commit: &Subject) -> Result<Vec<CheckRun>, JobError> {
    let stored = worker.store.read().stored_commit(commit).await?;
    if let Some(json) = stored.open_run {
        // The cache is cleared before any write, so that an attempt after a failure asks GitHub.
        let mut tx = worker.store.begin().await?;
        tx.set_open_run(commit, None).await?;
        tx.commit().await?;
        if let Ok(run) = serde_json::from_str(&json) {
            return Ok(vec![run]);
        }
    }
    let mut runs = client.list_check_runs(&commit.head).await?;
    // The list can lag behind a run that was just created.
    if let Some(unlisted) = stored.run_id.map(CheckRunId).filter(|id| runs.iter().all(|run| run.id != *id)) {
        match client.get_check_run(unlisted).await {
            Err(error) if error.is_not_found() => {}
            run => runs.push(run?),
        }
    }
    Ok(runs)
}

struct Reconciler<'a> {
    worker: &'a Worker,
    lease: &'a Lease,
    client: Client,
    /// Kept up to date from GitHub's reply to each write.
    runs: &'a mut Vec<CheckRun>,
    external_id: String,
}

impl Reconciler<'_> {
    async fn run(mut self) -> Result<(), JobError> {
        // This may wait for GitHub and git, which must not delay the withdrawal of an outdated pass.
        let newest = self.runs.iter().max_by_key(|run| run.id);
        if newest.is_none_or(|run| run.status.is_done() && !run.status.passes()) {
            self.mark_exempt_reviews().await?;
        }
        // The facts are loaded last, so that they are as fresh as possible when the writes go out.
        let facts = self.load_facts().await?;
        checks::cache_state(&self.worker.store, self.lease, &facts).await?;
        if facts.pulls.iter().any(|pull| pull.outcome == Some(Outcome::Overridden)) {
            self.client = self.client.with_priority(WritePriority::Urgent);
        }
        for write in gate::plan(&gate::desired(&facts), self.runs) {
            match write {
                CheckWrite::Withdraw(id, output) => self.withdraw(id, &output).await?,
                CheckWrite::Create(status, output) => self.create(status, &output).await?,
                CheckWrite::Update(id, status, output) => self.update(id, status, &output).await?,
            }
        }
        Ok(())
    }

    async fn load_facts(&self) -> Result<CommitFacts, JobError> {
        let links = render::Links::to(self.client.web_url());
        let mut tx = self.worker.store.read();
        Ok(checks::load_facts(&mut tx, &self.worker.settings, &links, &self.lease.task.subject).await?)
    }

    /// If GitHub keeps the pass, only a new run can replace it, so that run may use the reserved write quota.
    async fn withdraw(&mut self, id: CheckRunId, output: &Output) -> Result<(), JobError> {
        let is_neutral =
            self.runs.iter().any(|run| run.id == id && run.status == Status::Done(Conclusion::Neutral));
        if is_neutral && self.is_advisory().await {
            return Ok(());
        }
        let usual_client = self.client.clone();
        self.client = usual_client.with_priority(WritePriority::Urgent);
        let problem = match self.send(Some(id), Status::Done(Conclusion::ActionRequired), output).await {
            Ok(run) if !run.status.passes() => {
                self.client = usual_client;
                return Ok(());
            }
            Ok(_) => "GitHub accepted the request and kept the conclusion".to_owned(),
            Err(error) if error.retry_policy() == RetryPolicy::GiveUp => error.to_string(),
            Err(error) => return Err(error.into()),
        };
        tracing::error!(
            "cannot withdraw an outdated pass, which stands until a new check run is created: {problem}"
        );
        Ok(())
    }

    async fn update(&mut self, id: CheckRunId, status: Status, output: &Output) -> Result<(), JobError> {
        let took_effect = match self.send(Some(id), status, output).await {
            Ok(run) if status.is_done() => run.status == status,
            Ok(run) => !run.status.is_done(),
            Err(error) if error.is_not_found() => false,
            Err(error) => return Err(error.into()),
        };
        if !took_effect {
            return Err(JobError::Retryable(format!(
                "check run {} changed while it was being updated",
                id.0
            )));
        }
        Ok(())
    }

    async fn create(&mut self, status: Status, output: &Output) -> Result<(), JobError> {
        let run = match self.send(None, status, output).await {
            // Changing a finished run does not count against the write limit, but GitHub may ignore it.
            Err(limit @ github::Error::WriteLimit { .. }) if status.is_done() => {
                let newest = self.runs.iter().map(|run| run.id).max().ok_or_else(|| limit.clone())?;
                let changed = self.send(Some(newest), status, output).await;
                changed.ok().filter(|run| run.status == status).ok_or(limit)?
            }
            run => run?,
        };
        let mut tx = self.worker.store.begin().await?;
        tx.set_check_run(&self.lease.task.subject, run.id.0).await?;
        tx.check_lease(self.lease).await?;
        Ok(tx.commit().await?)
    }

    /// Updates a run or creates one. The status gets through even if GitHub rejects the text that goes with it.
    async fn send(
        &mut self,
        id: Option<CheckRunId>,
        status: Status,
        output: &Output,
    ) -> Result<CheckRun, github::Error> {
        let run = match self.send_once(id, status, output).await {
            Err(error) if error.is_invalid() => {
                let summary = render::sanitize(&format!("The report cannot be shown here: {error}."), None);
                self.send_once(id, status, &Output::new("Reviewed", summary)).await?
            }
            result => result?,
        };
        self.runs.retain(|known| known.id != run.id);
        self.runs.push(run.clone());
        Ok(run)
    }

    async fn send_once(
        &self,
        id: Option<CheckRunId>,
        status: Status,
        output: &Output,
    ) -> Result<CheckRun, github::Error> {
        match id {
            Some(id) => self.client.update_check_run(id, status, output).await,
            None => {
                self.client
                    .create_check_run(&self.lease.task.subject.head, &self.external_id, status, output)
                    .await
            }
        }
    }

    /// False if the settings cannot be loaded in time.
    async fn is_advisory(&self) -> bool {
        let policy = self.worker.policy_within(self.lease, SETTINGS_TIMEOUT).await;
        policy.is_some_and(|policy| policy.gate.mode == Mode::Advisory)
    }

    /// Detects pull requests into an exempt branch now, because their review tasks may run much later. If unsure, the run is
    /// created: a pending check does no harm, and a missing one may leave an old result standing.
    async fn mark_exempt_reviews(&self) -> Result<(), JobError> {
        let commit = &self.lease.task.subject;
        let store = &self.worker.store;
        for pull in store.read().ready_pulls_at(commit.repository.id, &commit.head).await? {
            let subject = pull.subject(&commit.repository);
            if pull.base_branch != pull.default_branch
                && let Some(review) = store.read().last_review_of_head(&subject).await?
                && review.state.is_active()
                && !review.is_requested_or_started()
                && let Ok(Ok(is_exempt)) = timeout(SETTINGS_TIMEOUT, self.is_exempt(&subject)).await
            {
                let mut tx = store.begin().await?;
                tx.lock_pull(&subject).await?;
                // The review may have passed triage meanwhile, under newer settings.
                if !tx.review(review.id).await?.is_requested_or_started() {
                    tx.set_exempt(review.id, &subject, is_exempt).await?;
                }
                tx.commit().await?;
            }
        }
        Ok(())
    }

    async fn is_exempt(&self, subject: &Subject) -> Result<bool, JobError> {
        let pull = Pull { base_branch: subject.base_branch.clone(), ..self.client.pull(subject.pull).await? };
        Ok(pull.target_branch() != pull.default_branch
            && self.worker.policy(&pull, None).await?.exempts_branch(&pull))
    }
}
