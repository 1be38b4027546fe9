//! Check runs. They belong to a commit, not to a pull request.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::auth::{APP_ID, BOT, app_json};
use super::http::{Call, Outcome, Reply, required};
use super::state::{State, now};

const MAX_OUTPUT: usize = 65_535;
const CI_APP_ID: u64 = 15_368;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Success,
    Failure,
    Neutral,
    Cancelled,
    Skipped,
    TimedOut,
    ActionRequired,
}

#[derive(Clone, Debug, Default)]
pub struct CheckRun {
    pub id: u64,
    pub name: String,
    pub head: String,
    /// Every status that it has had, oldest first.
    pub statuses: Vec<String>,
    pub conclusion: Option<Conclusion>,
    pub title: String,
    pub summary: String,
    pub text: String,
    pub external_id: String,
    pub details_url: String,
    /// The identifiers of its buttons.
    pub actions: Vec<String>,
    pub annotations: Vec<Value>,
    app: u64,
    started_at: String,
    /// Its places in the order of all writes.
    completed: Option<u64>,
    updated: u64,
}

/// GitHub does not document which of a commit's runs with one name decides the check.
#[derive(Clone, Copy, Debug)]
pub enum Deciding {
    Newest,
    LastCompleted,
    LastUpdated,
}

impl Deciding {
    pub const ALL: [Self; 3] = [Self::Newest, Self::LastCompleted, Self::LastUpdated];

    pub fn pick(self, runs: &[CheckRun]) -> Option<&CheckRun> {
        runs.iter().max_by_key(|run| match self {
            Self::Newest => Some(run.id),
            Self::LastCompleted => run.completed,
            Self::LastUpdated => Some(run.updated),
        })
    }
}

impl CheckRun {
    pub fn is_ours(&self) -> bool {
        self.app == APP_ID
    }

    /// All the words that a reader of the check sees.
    pub fn output(&self) -> String {
        [&*self.title, &self.summary, &self.text].join("\n\n").trim_end().into()
    }

    fn apply(&mut self, fields: &Value, order: u64) -> Result<(), Reply> {
        check_output(&fields["output"])?;
        check_actions(&fields["actions"])?;
        let conclusion: Option<Conclusion> = serde_json::from_value(fields["conclusion"].clone())
            .map_err(|_| invalid_request(&format!("{} is not a valid conclusion.", fields["conclusion"])))?;
        let status = match (conclusion, fields["status"].as_str()) {
            (Some(_), _) => Some("completed"),
            (None, Some("completed")) => return Err(invalid_request("\"conclusion\" wasn't supplied.")),
            (None, status @ (None | Some("queued" | "in_progress"))) => status,
            (None, Some(other)) => return Err(invalid_request(&format!("{other} is not a valid status."))),
        };
        // GitHub ignores, rather than refuses, an attempt to reopen a run.
        let status = status.filter(|_| conclusion.is_some() || self.conclusion.is_none());
        self.statuses.extend(status.or(self.statuses.is_empty().then_some("queued")).map(String::from));
        self.statuses.dedup();
        self.updated = order;
        if conclusion.is_some() && conclusion != self.conclusion {
            (self.conclusion, self.completed) = (conclusion, Some(order));
        }

        let output = &fields["output"];
        for (field, value) in [
            (&mut self.name, &fields["name"]),
            (&mut self.external_id, &fields["external_id"]),
            (&mut self.details_url, &fields["details_url"]),
            (&mut self.title, &output["title"]),
            (&mut self.summary, &output["summary"]),
            (&mut self.text, &output["text"]),
        ] {
            if let Some(text) = value.as_str() {
                *field = text.into();
            }
        }
        self.annotations.extend(output["annotations"].as_array().into_iter().flatten().cloned());
        if let Some(actions) = fields["actions"].as_array() {
            self.actions =
                actions.iter().filter_map(|it| it["identifier"].as_str().map(String::from)).collect();
        }
        Ok(())
    }
}

fn invalid_request(reason: &str) -> Reply {
    Reply::error(422, &format!("Invalid request.\n\n{reason}"))
}

fn at_most(limit: usize, supplied: usize, unit: &str) -> Result<(), Reply> {
    if supplied > limit {
        return Err(invalid_request(&format!("Only {limit} {unit} are allowed; {supplied} were supplied.")));
    }
    Ok(())
}

fn check_output(output: &Value) -> Result<(), Reply> {
    if output.is_null() {
        return Ok(());
    }
    required(output, "title")?;
    required(output, "summary")?;
    for field in ["summary", "text"] {
        let text = output[field].as_str().unwrap_or_default();
        at_most(MAX_OUTPUT, text.chars().count(), "characters")?;
        if text.len() > MAX_OUTPUT {
            return Err(Reply::invalid(
                "CheckRun",
                field,
                &format!("{field} exceeds a maximum bytesize of 65535"),
            ));
        }
    }
    at_most(50, output["annotations"].as_array().map_or(0, Vec::len), "items")
}

fn check_actions(actions: &Value) -> Result<(), Reply> {
    let actions = actions.as_array().map_or(&[][..], Vec::as_slice);
    for action in actions {
        for (field, limit) in [("label", 20), ("description", 40), ("identifier", 20)] {
            at_most(limit, required(action, field)?.chars().count(), "characters")?;
        }
    }
    at_most(3, actions.len(), "items")
}

impl State {
    /// Records the finished check run of another App, such as the repository's CI.
    pub fn report_ci(&mut self, repo: u64, commit: &str, name: &str, conclusion: Conclusion, summary: &str) {
        let mut run =
            CheckRun { id: self.next_id(), app: CI_APP_ID, head: commit.into(), ..CheckRun::default() };
        let output = json!({ "title": name, "summary": summary });
        run.apply(&json!({ "name": name, "conclusion": conclusion, "output": output }), run.id).unwrap();
        self.repo_mut(repo).check_runs.push(CheckRun { started_at: now(), ..run });
    }

    /// A request of the App's to create a run, which had failed, takes effect after all.
    pub fn create_late_run(&mut self, repo: u64, commit: &str) {
        let mut run =
            CheckRun { id: self.next_id(), app: APP_ID, head: commit.into(), ..CheckRun::default() };
        run.apply(&json!({ "name": "Tribunal" }), run.id).unwrap();
        self.repo_mut(repo).check_runs.push(run);
    }

    /// Raises a `check_run` event that has the fields of `payload`.
    pub fn announce_check(&mut self, repo: u64, run: &CheckRun, sender: &str, mut payload: Value) {
        payload["check_run"] = self.check_json(repo, run);
        self.emit(repo, "check_run", sender, payload);
    }

    /// Raises the event of "Re-run all checks" on the suite that holds `run`.
    pub fn rerequest_suite(&mut self, repo: u64, run: &CheckRun, sender: &str) {
        let suite = self.check_json(repo, run)["check_suite"].take();
        self.emit(repo, "check_suite", sender, json!({ "action": "rerequested", "check_suite": suite }));
    }

    pub fn check_json(&self, repo_id: u64, run: &CheckRun) -> Value {
        let repo = self.repo(repo_id);
        // GitHub never links a check to a pull request from a fork.
        let pulls: Vec<_> = (repo.pulls.iter().filter(|pull| pull.open && !pull.fork && pull.head == run.head))
            .map(|pull| {
                let end = |branch, sha| json!({ "ref": branch, "sha": sha, "repo": { "id": repo.id, "name": repo.name } });
                let (head, base) = (end(&pull.branch, &pull.head), end(&pull.base, &pull.base_sha));
                json!({ "id": pull.id, "number": pull.number, "head": head, "base": base })
            })
            .collect();
        let app =
            if run.is_ours() { app_json() } else { json!({ "id": run.app, "slug": "ci", "name": "CI" }) };
        let optional = |text: &str| (!text.is_empty()).then(|| json!(text));
        json!({
            "id": run.id, "name": run.name, "head_sha": run.head, "external_id": run.external_id,
            "status": run.statuses.last(), "conclusion": run.conclusion, "started_at": run.started_at,
            "completed_at": run.conclusion.map(|_| &run.started_at), "details_url": optional(&run.details_url),
            "html_url": format!("{}/{}/runs/{}", self.web_url, repo.full_name(), run.id),
            "output": {
                "title": optional(&run.title), "summary": optional(&run.summary), "text": optional(&run.text),
                "annotations_count": run.annotations.len(),
            },
            "check_suite": { "id": run.app, "head_sha": run.head, "app": app, "pull_requests": pulls },
            "app": app, "pull_requests": pulls,
        })
    }
}

fn position(state: &State, call: &Call) -> Result<usize, Reply> {
    let id = call.number("id")?;
    state.repo(call.repo).check_runs.iter().position(|run| run.id == id).ok_or_else(Reply::not_found)
}

pub fn create(state: &mut State, call: &Call) -> Outcome {
    call.required("name")?;
    let head = state.repo(call.repo).commit(call.required("head_sha")?)?;
    let mut run =
        CheckRun { id: state.next_id(), app: APP_ID, head, started_at: now(), ..CheckRun::default() };
    run.apply(&call.body, run.id)?;
    state.repo_mut(call.repo).check_runs.push(run.clone());
    state.announce_check(call.repo, &run, BOT, json!({ "action": "created" }));
    Ok(Reply::new(201, state.check_json(call.repo, &run)))
}

pub fn get(state: &mut State, call: &Call) -> Outcome {
    let run = &state.repo(call.repo).check_runs[position(state, call)?];
    Ok(Reply::new(200, state.check_json(call.repo, run)))
}

pub fn update(state: &mut State, call: &Call) -> Outcome {
    let (position, order, keeps_conclusions) =
        (position(state, call)?, state.next_id(), state.keeps_conclusions);
    let run = &mut state.repo_mut(call.repo).check_runs[position];
    if !run.is_ours() {
        return Err(Reply::error(
            403,
            "Invalid app_id - check run can only be modified by the GitHub App that created it.",
        ));
    }
    let was_running = run.conclusion.is_none();
    let mut fields = call.body.clone();
    if keeps_conclusions && !was_running {
        fields["conclusion"] = json!(run.conclusion);
    }
    run.apply(&fields, order)?;
    let run = run.clone();
    if was_running && run.conclusion.is_some() {
        state.announce_check(call.repo, &run, BOT, json!({ "action": "completed" }));
    }
    get(state, call)
}

pub fn list(state: &mut State, call: &Call) -> Outcome {
    let repo = state.repo(call.repo);
    let commit = repo.commit(&call.params["ref"])?;
    let mut seen = std::collections::HashSet::new();
    let allows = |key, value: &str| call.query(key).is_none_or(|wanted| wanted == value);
    let runs = (repo.check_runs.iter().rev())
        .filter(|run| {
            run.head == commit && (call.query("filter") == Some("all") || seen.insert((run.app, &run.name)))
        })
        .filter(|run| allows("check_name", &run.name) && allows("app_id", &run.app.to_string()))
        .filter(|run| allows("status", run.statuses.last().unwrap()));
    call.page_under("check_runs", runs.map(|run| state.check_json(call.repo, run)).collect())
}
