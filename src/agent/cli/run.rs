//! One run of a coding CLI: reserve its share of the budget, start it, read its events, and stop it if it overspends.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use http::HeaderMap;
use secrecy::ExposeSecret;
use serde_json::Value;
use tokio::process::Command;
use tokio::sync::watch;

use crate::agent::Failure;
use crate::agent::caller::{Admitted, Caller};
use crate::config::Effort;
use crate::domain::text::one_line;
use crate::domain::transcript::StepKind;
use crate::domain::{Exhausted, Spend, Tokens, Usage};
use crate::llm::{CliBackend, Credential, Spec, estimate_tokens};
use crate::process::{self, ChildEnvironment, Executable, Exit, StreamingChild};

const NODE_CA_VARIABLE: &str = "NODE_EXTRA_CA_CERTS";

/// What differs between the CLIs.
pub trait CliAdapter: Sync {
    /// Adds the arguments and the environment, and writes the settings. Flags are never remembered, so a resumed
    /// run gets all of them again.
    fn prepare(&self, run: &Run<'_>, command: &mut Command) -> io::Result<()>;

    fn handle_event(&self, event: &Value, state: &mut RunState);

    /// The tokens and calls of the whole conversation, for a CLI that logs them to a file instead of printing them.
    fn logged_usage(&self, _home: &Path) -> Option<(Tokens, u64)> {
        None
    }
}

/// What its tools may do with the files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ToolAccess {
    NoFiles,
    Read,
    Edit,
}

pub struct Run<'a> {
    pub backend: &'a CliBackend,
    /// Is fetched when the run is about to start.
    pub credential: Option<Credential>,
    pub effort: Option<Effort>,
    pub spec: &'a Spec,
    pub environment: ChildEnvironment<'a>,
    pub executable: &'a Executable,
    pub tool_access: ToolAccess,
    pub system: String,
    pub schema: Value,
    pub resume: Option<String>,
}

/// What a run's events have reported so far.
#[derive(Default)]
pub struct RunState {
    pub id: Option<String>,
    /// One entry for each call to the model.
    pub calls: Vec<Tokens>,
    pub activity: Option<String>,
    /// The last thing that the model said.
    pub answer: Option<String>,
    /// Its last turn completed. The exit code does not show this.
    pub finished: bool,
    pub error: Option<CliError>,
}

impl RunState {
    pub fn tokens(&self) -> Tokens {
        self.calls.iter().fold(Tokens::default(), |sum, call| sum + *call)
    }
}

pub struct CliError {
    /// The provider's HTTP status, if the CLI reports it separately.
    pub status: Option<u64>,
    pub message: String,
}

impl Run<'_> {
    /// A server of the operator's own may want no key, but the CLIs insist on one.
    pub fn key(&self) -> &str {
        self.credential.as_ref().map_or("none", |credential| credential.secret.expose_secret())
    }

    /// Whether the credential is an OAuth token rather than an API key.
    pub fn has_token(&self) -> bool {
        self.credential.as_ref().is_some_and(|credential| credential.is_token)
    }

    /// The operator's headers, and those that carry the credential.
    pub fn all_headers(&self) -> HeaderMap {
        let mut headers = self.backend.endpoint.headers().clone();
        if let Some(credential) = &self.credential {
            headers.extend(credential.headers.clone());
        }
        headers
    }

    /// Puts each header's value in a variable, so that no file holds it. Gives the variables' names by header.
    pub fn export_headers(&self, command: &mut Command) -> BTreeMap<String, String> {
        let mut variables = BTreeMap::new();
        for (index, (name, value)) in self.all_headers().iter().enumerate() {
            let variable = format!("MODEL_HEADER_SECRET_{index}");
            command.env(&variable, value.to_str().unwrap_or_default());
            variables.insert(name.to_string(), variable);
        }
        variables
    }

    /// Gives the CLI the roots that Tribunal trusts, in a file that it can see from inside the sandbox.
    fn export_roots(&self, command: &mut Command) -> io::Result<()> {
        if let Some(bundle) = self.backend.roots.bundle(NODE_CA_VARIABLE) {
            let file = self.write("roots.pem", &bundle)?;
            command.env(NODE_CA_VARIABLE, &file).env("SSL_CERT_FILE", &file);
        }
        Ok(())
    }

    /// Writes a file into the CLI's home, and returns the path under which the CLI finds it.
    pub fn write(&self, name: &str, text: &str) -> io::Result<std::path::PathBuf> {
        let file = self.environment.home().join(name);
        // An earlier run could write here, and may have left a link in the place of the file or of a folder.
        for place in Path::new(name).ancestors().map(|place| self.environment.home().join(place)) {
            if std::fs::symlink_metadata(&place).is_ok_and(|it| !it.is_dir()) {
                std::fs::remove_file(place)?;
            }
        }
        file.parent().map(std::fs::create_dir_all).transpose()?;
        std::fs::write(file, text).map(|()| self.environment.home_as_child().join(name))
    }

    /// Gives the conversation's id, and the answer if it is a JSON object.
    pub async fn execute(
        mut self,
        adapter: &dyn CliAdapter,
        prompt: String,
        caller: &Caller<'_>,
        share: Spend,
    ) -> Result<(String, Option<Value>), Failure> {
        let endpoint = &self.backend.endpoint;
        let used = watch::Sender::new(Usage::default());
        // The call that is in flight when a run breaks off is never reported. It holds at least the prompt.
        let tokens = Tokens { input_tokens: estimate_tokens(&prompt), ..Tokens::default() };
        let in_flight = Usage { calls: 1, tokens, cost_usd: self.spec.cost(tokens), estimated_calls: 1 };
        let estimate = || [*used.borrow(), in_flight].into_iter().sum();
        let Admitted { guard, mut permit, .. } = caller.admit(&[share], Box::new(estimate)).await?;
        permit.accepted();
        // Only now, since a short-lived token could expire during the wait.
        self.credential = match self.backend.credential().await {
            Ok(credential) => credential,
            Err(error) => {
                permit.unused();
                guard.settle(Spend::default(), Usage::default()).await?;
                return Err(error.into());
            }
        };
        let mut state = RunState::default();
        let (tokens_before, calls_before) =
            adapter.logged_usage(&self.environment.home()).unwrap_or_default();
        let spend = |usage: Usage| Spend::new(usage.tokens.total(), usage.cost_usd.unwrap_or(0.0));
        let mut record_usage = |state: &mut RunState| {
            let (tokens, calls) = match adapter.logged_usage(&self.environment.home()) {
                Some((tokens, calls)) => (tokens - tokens_before, calls.saturating_sub(calls_before)),
                None => (state.tokens(), state.calls.len() as u64),
            };
            let cost_usd = self.spec.cost_of_calls(tokens, calls);
            let usage = Usage { calls, tokens, cost_usd, estimated_calls: 0 };
            if used.send_replace(usage).calls != calls {
                guard.save_estimate();
            }
            if let Some(activity) = state.activity.take() {
                let activity = endpoint.secrets.scrub_error(&activity);
                caller.report(&activity);
                caller.transcript.add(StepKind::Note, &format!("The coding CLI is {activity}."));
            }
            spend(usage).fits(share)
        };
        let ended = self.read_events(adapter, prompt, &mut state, &mut record_usage).await;
        let usage = *used.borrow();
        permit.answered(usage.tokens.total());
        // JSON can spell a key in other ways, so an answer is decoded before it is scrubbed.
        let answer = state.answer.as_deref().and_then(extract_json_object);
        let answer = answer.map(|answer| endpoint.secrets.scrub_answer(&format!("{answer:#}")));
        caller.transcript.add_prose(answer.clone().unwrap_or_default(), Some(usage));
        // A run that broke off may have spent more than it reported, so its whole share then counts as spent.
        let is_usage_known = match &ended {
            Ok(Some(_)) => {
                state.error.is_some() || state.finished && usage.tokens.total() > 0 || state.id.is_none()
            }
            Ok(None) | Err(process::Error::Io { .. }) => true,
            Err(_) => false,
        };
        if is_usage_known {
            guard.settle(spend(usage), usage).await?;
        }
        let exit = match ended {
            Ok(exit) => exit.ok_or(Exhausted::Share)?,
            Err(error @ process::Error::Timeout { .. }) => {
                return Err(Failure::Unusable(format!("{error} (timeout_seconds)")));
            }
            Err(error) => return Err(Failure::Unusable(error.to_string())),
        };
        match state {
            RunState { error: Some(CliError { status, message }), .. } => {
                Err(self.backend.failure(status, &message).into())
            }
            RunState { id: Some(id), finished: true, .. }
                if exit.status.success() && is_valid_session_id(&id) =>
            {
                Ok((id, answer.and_then(|answer| serde_json::from_str(&answer).ok())))
            }
            _ => {
                let last_line = one_line(exit.stderr.trim().lines().last().unwrap_or_default());
                let message = format!("it ended without finishing its answer ({}) {last_line}", exit.status);
                Err(self.backend.failure(None, &message).into())
            }
        }
    }

    /// Runs the CLI. Returns `None` if it was stopped because `record_usage` found it over its share of the budget.
    async fn read_events(
        &self,
        adapter: &dyn CliAdapter,
        prompt: String,
        state: &mut RunState,
        record_usage: &mut (dyn FnMut(&mut RunState) -> bool + Send),
    ) -> Result<Option<Exit>, process::Error> {
        let name = self.backend.name();
        let command = self.environment.command(&self.executable.program).and_then(|mut command| {
            command.env("PATH", &self.executable.search_path);
            self.export_roots(&mut command)?;
            adapter.prepare(self, &mut command).map(|()| command)
        });
        let command = command.map_err(|source| process::Error::Io { program: name.clone(), source })?;
        let folders = self.environment.writable_folders();
        let mut running = StreamingChild::start(&name, command, prompt, self.backend.limits, folders)?;
        let mut unread = Vec::new();
        let mut is_open = true;
        while is_open {
            let known = unread.len();
            is_open = running.read(&mut unread).await?;
            let whole =
                unread[known..].iter().rposition(|&byte| byte == b'\n').map_or(0, |at| known + at + 1);
            let lines: Vec<_> = unread.drain(..if is_open { whole } else { unread.len() }).collect();
            for event in
                lines.split(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
            {
                adapter.handle_event(&event, state);
            }
            if !record_usage(state) {
                return Ok(None);
            }
        }
        running.finish().await.map(Some)
    }
}

/// It becomes an argument of the next run.
fn is_valid_session_id(id: &str) -> bool {
    id.len() <= 100
        && id.starts_with(|c: char| c.is_ascii_alphanumeric())
        && id.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
}

/// Models put a fence or a sentence around their JSON however they are asked. Of two objects, neither is taken.
fn extract_json_object(text: &str) -> Option<Value> {
    let fenced = || text.split_once("```json").and_then(|(_, rest)| Some(rest.rsplit_once("```")?.0));
    let braced = || text.get(text.find('{')?..=text.rfind('}')?);
    [braced(), fenced()].into_iter().flatten().find_map(|json| serde_json::from_str(json).ok())
}

/// A tool's name and what it is used on, for progress reports.
pub fn activity(tool: &Value, arguments: &Value) -> Option<String> {
    let verb = match tool.as_str()?.to_lowercase().as_str() {
        "read" => "reading",
        "grep" | "glob" | "find" => "searching for",
        "ls" => "listing",
        "edit" | "write" => "editing",
        _ => return None,
    };
    let object = ["pattern", "file_path", "path"].iter().find_map(|key| arguments[key].as_str());
    Some(format!("{verb} {}", object.unwrap_or("files")))
}

/// Reads the four counts by a CLI's names for them: input, cache reads, cache writes and output.
pub fn tokens(usage: &Value, names: [&str; 4]) -> Tokens {
    let [input_tokens, cache_read_tokens, cache_write_tokens, output_tokens] =
        names.map(|name| usage[name].as_u64().unwrap_or(0).min(u32::MAX.into()));
    Tokens { input_tokens, cache_read_tokens, cache_write_tokens, output_tokens }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn one_object_is_found_in_prose_and_two_are_not() {
        for text in [r#"{"a": 1}"#, "Here: {\"a\": 1}.", "See `f() {}`:\n```json\n{\"a\": 1}\n```"] {
            assert_eq!(extract_json_object(text), Some(json!({"a": 1})), "{text}");
        }
        for text in ["No findings.", r#"{"a": 1} {"a": 2}"#, r#"{"a": [{"b": 1}"#, "}{"] {
            assert_eq!(extract_json_object(text), None, "{text}");
        }
    }
}
