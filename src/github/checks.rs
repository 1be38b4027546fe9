//! The App's own check runs.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Client, Error};
use crate::domain::Sha;
use crate::domain::command::Button;
use crate::domain::verdict::Conclusion;

/// The name that branch rules require.
const NAME: &str = "Tribunal";
/// GitHub keeps no more runs of one name on a commit.
const MAX_RUNS: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct CheckId(pub i64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CheckState {
    Queued,
    Running,
    Finished(Conclusion),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct CheckOutput {
    pub title: String,
    pub summary: String,
    /// GitHub shows them once the run is finished.
    #[serde(skip)]
    pub buttons: Vec<Button>,
}

#[derive(Debug, Deserialize)]
pub struct CheckRun {
    pub id: CheckId,
    status: String,
    conclusion: Option<String>,
    external_id: Option<String>,
    app: Option<Owner>,
}

#[derive(Debug, Deserialize)]
struct Owner {
    id: u64,
}

impl CheckRun {
    pub fn is_finished(&self) -> bool {
        self.status == "completed"
    }

    pub fn passes(&self) -> bool {
        serde_json::from_value(json!(self.conclusion)).is_ok_and(Conclusion::passes)
    }

    fn is_by(&self, app_id: u64) -> bool {
        self.app.as_ref().is_some_and(|app| app.id == app_id)
    }
}

impl Client {
    /// Those of [`Self::all_own_checks`] that carry `external_id`.
    pub async fn own_checks(&self, head: &Sha, external_id: &str) -> Result<Vec<CheckRun>, Error> {
        let mut runs = self.all_own_checks(head).await?;
        runs.retain(|run| run.external_id.as_deref() == Some(external_id));
        Ok(runs)
    }

    /// The App's runs on `head`, newest first.
    pub async fn all_own_checks(&self, head: &Sha) -> Result<Vec<CheckRun>, Error> {
        let route =
            format!("/commits/{head}/check-runs?check_name={NAME}&app_id={}&filter=all", self.app.id());
        let mut runs: Vec<CheckRun> =
            self.retry_if_renamed(|| self.api().list_under("check_runs", &route, MAX_RUNS)).await?;
        runs.retain(|run| run.is_by(self.app.id()));
        runs.sort_by_key(|run| std::cmp::Reverse(run.id.0));
        Ok(runs)
    }

    pub async fn create_check(
        &self,
        head: &Sha,
        external_id: &str,
        state: CheckState,
        output: &CheckOutput,
    ) -> Result<CheckId, Error> {
        #[derive(Deserialize)]
        struct Created {
            id: CheckId,
        }

        let mut run = fields(state, output);
        if let Some(url) = &self.details_url {
            run["details_url"] = url.as_str().into();
        }
        run["name"] = NAME.into();
        run["head_sha"] = head.as_str().into();
        run["external_id"] = external_id.into();
        Ok(self.api().post::<Created>("/check-runs", run).await?.id)
    }

    pub async fn update_check(
        &self,
        id: CheckId,
        state: CheckState,
        output: &CheckOutput,
    ) -> Result<(), Error> {
        self.api().patch::<Value>(&format!("/check-runs/{}", id.0), fields(state, output)).await.map(drop)
    }
}

fn action(button: Button) -> Value {
    let (label, description) = match button {
        Button::Review => ("Review", "Review what has not been reviewed yet"),
        Button::Full => ("Review in full", "Review the whole change again"),
        Button::Resume => ("Resume", "Review new commits again"),
    };
    json!({"label": label, "description": description, "identifier": button.identifier()})
}

fn fields(state: CheckState, output: &CheckOutput) -> Value {
    match state {
        CheckState::Queued => json!({"status": "queued", "output": output}),
        CheckState::Running => json!({"status": "in_progress", "output": output}),
        CheckState::Finished(conclusion) => {
            let actions: Vec<_> = output.buttons.iter().copied().map(action).collect();
            json!({"status": "completed", "conclusion": conclusion, "output": output, "actions": actions})
        }
    }
}
