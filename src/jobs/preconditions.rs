//! What a fix and a proof both need before they run a pull request's code.

use super::Worker;
use crate::config::{Layers, SETTINGS_PATH};
use crate::domain::command::Source;
use crate::domain::job::JobKind;
use crate::domain::selection::Selection;
use crate::domain::{Ledger, Subject};
use crate::queue::JobError;
use crate::service::finding_of_thread;
use crate::store::Lease;

/// Why the settings do not allow it, if they do not. `work` starts the sentence, such as "Fixing".
pub fn why_not_allowed(worker: &Worker, layers: &Layers, work: &str) -> Option<String> {
    if let Some(problem) = layers.problem() {
        return Some(problem);
    }
    let mut places = Vec::new();
    if !worker.settings.fix.enabled {
        places.push("by the operator (`fix.enabled`)".to_owned());
    }
    if !layers.policy().fix.enabled {
        places.push(format!("on the default branch (`enabled = true` under `[fix]` in `{SETTINGS_PATH}`)"));
    }
    (!places.is_empty()).then(|| format!("{work} is off until it is turned on {}.", places.join(", and ")))
}

/// Postpones the task while one of these kinds works on the same commit.
pub async fn wait_for(worker: &Worker, subject: &Subject, kinds: [JobKind; 2]) -> Result<(), JobError> {
    for kind in kinds {
        let active = worker.store.read().active_task(kind, subject).await?;
        if active.is_some_and(|task| task.subject.head == subject.head) {
            return Err(JobError::waiting("waiting for the review of this commit"));
        }
    }
    Ok(())
}

/// A command in a finding's thread, with no other selection, is about that finding.
pub async fn selection(
    worker: &Worker,
    lease: &Lease,
    source: Option<Source>,
    asked: &Selection,
    ledger: &Ledger,
) -> Result<Selection, JobError> {
    let mut selection = asked.clone();
    if selection.is_all() {
        let entry = finding_of_thread(&worker.client(lease), lease.task.subject.pull, source, ledger).await?;
        selection.ids.extend(entry.map(|entry| entry.finding.id.to_string()));
    }
    Ok(selection)
}
