//! Asks GitHub how a pull request stands, and has the queue follow. Every review begins with this.

use std::time::Duration;

use super::{Setback, Worker};
use crate::domain::{Pull, Sighting};
use crate::store::{Claim, Followed, MAX_ASKS};

/// Returns the pull request if the claimed task is the review that it needs. Otherwise the task is over.
pub async fn ask(worker: &Worker, claim: &Claim) -> Result<Option<Pull>, Setback> {
    let subject = &claim.task.subject;
    let client = worker.client(claim);
    let second_look = Duration::from_secs(worker.settings.worker.upkeep_seconds);
    for _ in 0..MAX_ASKS {
        let version = worker.store.version(subject.repository.id, subject.pull).await?;
        let pull = client.pull(subject.pull).await?;
        match worker.store.follow(claim, version, &Sighting::from(&pull), second_look).await? {
            Followed::Confirmed => return Ok(Some(pull)),
            Followed::Ended => {
                let head = pull.head.short();
                tracing::info!(
                    open = pull.open,
                    draft = pull.draft,
                    "followed GitHub, where the head is {head}"
                );
                return Ok(None);
            }
            Followed::Overtaken => {}
        }
    }
    Err(Setback::Outage(Duration::ZERO, "the pull request changes faster than GitHub answers".to_owned()))
}
