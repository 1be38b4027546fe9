//! Reads and writes the App's own check runs.

use serde::Deserialize;
use serde_json::{Value, json};

use super::models::WithId;
use super::{Client, Error};
use crate::domain::Sha;
use crate::domain::command::Button;
use crate::domain::verdict::Conclusion;
use crate::gate::{CheckRun, CheckRunId, Output, PendingStatus, Status};

/// The name that branch rules require.
pub(super) const NAME: &str = "Tribunal";
/// GitHub keeps at most this many runs of one name on a commit.
const MAX_RUNS: usize = 1000;

#[derive(Deserialize)]
pub struct RawCheckRun {
    id: i64,
    pub name: String,
    pub status: String,
    pub conclusion: Option<String>,
    details_url: Option<String>,
    pub output: Option<RawOutput>,
    app: Option<WithId<u64>>,
}

#[derive(Default, Deserialize)]
pub struct RawOutput {
    pub title: Option<String>,
    pub summary: Option<String>,
}

impl RawCheckRun {
    pub fn belongs_to(&self, app_id: u64) -> bool {
        self.app.as_ref().is_some_and(|app| app.id == app_id)
    }
}

impl From<RawCheckRun> for CheckRun {
    fn from(run: RawCheckRun) -> Self {
        let status = match run.status.as_str() {
            // GitHub's other conclusions, `stale` and `timed_out`, do not pass either.
            "completed" => {
                Status::Done(serde_json::from_value(json!(run.conclusion)).unwrap_or(Conclusion::Cancelled))
            }
            "in_progress" => Status::Pending(PendingStatus::Running),
            _ => Status::Pending(PendingStatus::Queued),
        };
        let RawOutput { title, summary } = run.output.unwrap_or_default();
        let output = Output::new(title.unwrap_or_default(), summary.unwrap_or_default());
        Self { id: CheckRunId(run.id), status, output: Output { details_url: run.details_url, ..output } }
    }
}

impl Client {
    /// The App's runs on a commit, in no particular order.
    pub async fn list_check_runs(&self, commit: &Sha) -> Result<Vec<CheckRun>, Error> {
        let app = self.app_id();
        let route = format!("/commits/{commit}/check-runs?check_name={NAME}&app_id={app}&filter=all");
        let runs: Vec<RawCheckRun> =
            self.retry_if_renamed(|| self.api().list_under("check_runs", &route, MAX_RUNS)).await?;
        Ok(runs.into_iter().filter(|run| run.belongs_to(app)).map(CheckRun::from).collect())
    }

    pub async fn get_check_run(&self, id: CheckRunId) -> Result<CheckRun, Error> {
        Ok(self.api().get::<RawCheckRun>(&format!("/check-runs/{}", id.0)).await?.into())
    }

    pub async fn create_check_run(
        &self,
        commit: &Sha,
        external_id: &str,
        status: Status,
        output: &Output,
    ) -> Result<CheckRun, Error> {
        let mut body = request_body(status, output);
        body["name"] = NAME.into();
        body["head_sha"] = commit.as_str().into();
        body["external_id"] = external_id.into();
        Ok(self.api().post::<RawCheckRun>("/check-runs", body).await?.into())
    }

    /// Returns the run as it is afterwards. GitHub may accept a change to a finished run and ignore it.
    pub async fn update_check_run(
        &self,
        id: CheckRunId,
        status: Status,
        output: &Output,
    ) -> Result<CheckRun, Error> {
        let route = format!("/check-runs/{}", id.0);
        Ok(self.api().patch::<RawCheckRun>(&route, request_body(status, output)).await?.into())
    }
}

fn request_body(status: Status, output: &Output) -> Value {
    let mut body = match status {
        Status::Pending(PendingStatus::Queued) => json!({"status": "queued"}),
        Status::Pending(PendingStatus::Running) => json!({"status": "in_progress"}),
        Status::Done(conclusion) => {
            let actions: Vec<_> = output.buttons.iter().copied().map(action).collect();
            json!({"status": "completed", "conclusion": conclusion, "actions": actions})
        }
    };
    body["output"] = json!({"title": output.title, "summary": output.summary});
    if let Some(url) = &output.details_url {
        body["details_url"] = url.as_str().into();
    }
    body
}

fn action(button: Button) -> Value {
    let (label, description) = match button {
        Button::Review => ("Review", "Review what has not been reviewed yet"),
        Button::Full => ("Review in full", "Review the whole change again"),
        Button::Resume => ("Resume", "Review new commits again"),
    };
    json!({"label": label, "description": description, "identifier": button.identifier()})
}
