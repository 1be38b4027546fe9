//! Commit statuses. Of those with one context, the latest counts.

use std::collections::BTreeMap;

use serde_json::json;

use super::http::{Call, Outcome, Reply};
use super::state::State;

#[derive(Clone, Debug, Default)]
pub struct Status {
    pub commit: String,
    pub context: String,
    pub state: String,
    pub description: Option<String>,
    pub target_url: Option<String>,
}

impl State {
    pub fn report_status(&mut self, repo: u64, commit: &str, context: &str, state: &str) {
        let status = Status {
            commit: commit.into(),
            context: context.into(),
            state: state.into(),
            ..Status::default()
        };
        self.repo_mut(repo).statuses.push(status);
    }
}

pub fn create(state: &mut State, call: &Call) -> Outcome {
    let status = Status {
        commit: state.repo(call.repo).commit(&call.params["sha"])?,
        context: call.text("context").unwrap_or("default").into(),
        state: call.required("state")?.into(),
        description: call.text("description").map(String::from),
        target_url: call.text("target_url").map(String::from),
    };
    if !["error", "failure", "pending", "success"].contains(&status.state.as_str()) {
        return Err(Reply::invalid("Status", "state", "state is not included in the list"));
    }
    if status.description.as_ref().is_some_and(|text| text.chars().count() > 140) {
        return Err(Reply::invalid(
            "Status",
            "description",
            "description is too long (maximum is 140 characters)",
        ));
    }
    state.repo_mut(call.repo).statuses.push(status);
    Ok(Reply::new(201, json!({ "id": state.next_id() })))
}

pub fn combined(state: &mut State, call: &Call) -> Outcome {
    let repo = state.repo(call.repo);
    let commit = repo.commit(&call.params["ref"])?;
    let of_commit = repo.statuses.iter().filter(|status| status.commit == commit);
    let latest: BTreeMap<_, _> = of_commit.map(|status| (&status.context, status)).collect();
    let statuses: Vec<_> = latest.into_values().collect();
    let any = |state| statuses.iter().any(|status| status.state == state);
    let overall = match (any("failure") || any("error"), any("pending") || statuses.is_empty()) {
        (true, _) => "failure",
        (false, true) => "pending",
        (false, false) => "success",
    };
    let listed = statuses
        .iter()
        .map(|it| json!({ "context": it.context, "state": it.state, "description": it.description }));
    let mut reply = call.page_under("statuses", listed.collect())?;
    (reply.body["state"], reply.body["sha"]) = (json!(overall), json!(commit));
    Ok(reply)
}
