//! A task's one check run, from queued to a conclusion. Its external id finds it again when its id is lost.

use super::patience::Patience;
use crate::domain::Sha;
use crate::domain::text::prefix;
use crate::domain::verdict::Conclusion;
use crate::github::{CheckId, CheckOutput, CheckState, Client, Error, RetryPolicy};
use crate::render;

const MAX_REASON_BYTES: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pending {
    Queued,
    Running,
}

/// Creates the check run, or moves it on to `stage`.
pub async fn pending(
    client: &Client,
    head: &Sha,
    external_id: &str,
    stage: Pending,
    known: Option<CheckId>,
) -> Result<CheckId, Error> {
    let (state, output) = match stage {
        Pending::Queued => (CheckState::Queued, output("Queued", "The review will start shortly.")),
        Pending::Running => (CheckState::Running, output("Reviewing", "The panel is reading the change.")),
    };
    Check { client, head, external_id }.set(known, state, &output).await
}

/// Ends the check run, or creates it finished.
pub async fn conclude(
    client: &Client,
    head: &Sha,
    external_id: &str,
    known: Option<CheckId>,
    conclusion: Conclusion,
    output: &CheckOutput,
) -> Result<CheckId, Error> {
    Check { client, head, external_id }.finish(known, conclusion, output).await
}

/// Ends the check run as cancelled. One that has a conclusion keeps it, and none is created for the purpose.
pub async fn cancel(
    client: &Client,
    head: &Sha,
    external_id: &str,
    known: Option<CheckId>,
    reason: &str,
) -> Result<(), Error> {
    let output = output("Cancelled", &render::sanitize(prefix(reason, MAX_REASON_BYTES), None));
    let runs = client.own_checks(head, external_id).await?;
    let unlisted = known.filter(|id| runs.iter().all(|run| run.id != *id));
    let unfinished: Vec<_> = runs.iter().filter(|run| !run.is_finished()).map(|run| run.id).collect();
    for id in unfinished.into_iter().chain(unlisted) {
        match client.update_check(id, CheckState::Finished(Conclusion::Cancelled), &output).await {
            Err(error) if !error.is_not_found() => return Err(error),
            _ => {}
        }
    }
    Ok(())
}

/// The App's runs on a commit that a required check would let through.
pub async fn passes(client: &Client, head: &Sha) -> Result<Vec<CheckId>, Error> {
    Ok(client.all_own_checks(head).await?.iter().filter(|run| run.passes()).map(|run| run.id).collect())
}

/// Takes back the passes of a commit whose next run cannot be made yet.
pub async fn withdraw_passes(client: &Client, passes: Vec<CheckId>) -> Result<(), Error> {
    let output = output(
        "Waiting for a new check",
        "This commit passed, and is due another review. Its check follows when the limit on writes to GitHub allows.",
    );
    for run in passes {
        match client.update_check(run, CheckState::Finished(Conclusion::ActionRequired), &output).await {
            Err(error) if error.retry_policy() == RetryPolicy::GiveUp => {
                tracing::warn!("an earlier pass stays: {error}")
            }
            result => result?,
        }
    }
    Ok(())
}

fn output(title: &str, summary: &str) -> CheckOutput {
    CheckOutput { title: title.to_owned(), summary: summary.to_owned(), buttons: Vec::new() }
}

struct Check<'a> {
    client: &'a Client,
    head: &'a Sha,
    external_id: &'a str,
}

impl Check<'_> {
    /// The conclusion gets through even if GitHub objects to the text that goes with it.
    async fn finish(
        &self,
        known: Option<CheckId>,
        conclusion: Conclusion,
        report: &CheckOutput,
    ) -> Result<CheckId, Error> {
        let state = CheckState::Finished(conclusion);
        match self.set(known, state, report).await {
            Err(error) if error.is_invalid() => {
                let why = render::sanitize(&format!("The report cannot be shown here: {error}."), None);
                self.set(known, state, &output("Reviewed", &why)).await
            }
            result => result,
        }
    }

    async fn set(
        &self,
        mut known: Option<CheckId>,
        state: CheckState,
        output: &CheckOutput,
    ) -> Result<CheckId, Error> {
        let mut patience = Patience::default();
        loop {
            let result = match known {
                Some(id) => self.client.update_check(id, state, output).await.map(|()| id),
                None => self.find_or_create(state, output).await,
            };
            match result {
                Err(error) if error.is_ambiguous() => patience.bear(error).await?,
                Err(error) if error.is_not_found() => {
                    known = None;
                    patience.bear(error).await?;
                }
                result => return result,
            }
        }
    }

    async fn find_or_create(&self, state: CheckState, output: &CheckOutput) -> Result<CheckId, Error> {
        let runs = self.client.own_checks(self.head, self.external_id).await?;
        let Some(newest) = runs.first() else {
            return self.client.create_check(self.head, self.external_id, state, output).await;
        };
        // A run only moves forwards. There are several only if GitHub stored a request long after failing it.
        for run in &runs {
            let moves_on = match state {
                CheckState::Queued => false,
                CheckState::Running => !run.is_finished(),
                CheckState::Finished(_) => true,
            };
            if moves_on {
                self.client.update_check(run.id, state, output).await?;
            }
        }
        Ok(newest.id)
    }
}
