//! The deterministic gates: a repository's own test, lint and type-check commands.
//!
//! They run on a fresh copy of the files, so nothing that they do can find its way into the patch.

use std::io;
use std::path::Path;
use std::time::Duration;

use tokio::process::Command;
use tokio::time::Instant;

use super::FixContext;
use crate::config::{self, Settings};
use crate::domain::Event;
use crate::domain::cross::{GateResult, GateState};
use crate::git::{self, Export, ExportFor, Workspace};
use crate::process::{self, ChildEnvironment, Limits, NoSandbox, Sandbox, StreamingChild};

const SHELL: &str = "/bin/sh";
const MAX_OUTPUT_BYTES: usize = 32 << 20;
/// The end is kept, since that is where test runners say what failed.
const KEPT_BYTES: usize = 8000;
const MIN_SECRET_BYTES: usize = 8;

pub struct Gates<'a> {
    settings: &'a Settings,
    sandbox: Option<Sandbox>,
}

impl<'a> Gates<'a> {
    /// For the service, which runs a repository's code in no other way.
    pub async fn sandboxed(settings: &'a Settings) -> Result<Self, NoSandbox> {
        let sandbox = settings.sandbox();
        sandbox.check().await.map(|()| Self { settings, sandbox: Some(sandbox) })
    }

    /// For a user's own machine, where the commands need that user's tools.
    pub fn local(settings: &'a Settings) -> Self {
        Self { settings, sandbox: None }
    }

    /// Empty if the repository has set none. After a setup that fails, nothing else runs.
    pub async fn run(
        &self,
        context: &FixContext<'_>,
        files: &Workspace,
    ) -> Result<Vec<GateResult>, git::Error> {
        let policy = &context.policy.fix;
        if policy.gates.is_empty() {
            return Ok(Vec::new());
        }
        let scratch = context.checkout.scratch();
        let export = Export::of(files, scratch.folder()?, ExportFor::Commands).await?;
        let private = scratch.folder()?;
        let deadline = Instant::now() + policy.timeout;
        let mut results = Vec::new();
        let gates = policy.gates.iter().map(|(name, script)| (*name, script));
        for (name, script) in policy.setup.iter().map(|script| ("setup", script)).chain(gates) {
            let label = format!("gate {name}");
            (context.progress)(Event::Started { label: label.clone() });
            let mut output = Vec::new();
            let shell = self.shell(export.path(), private.path());
            let mut shell =
                shell.map_err(|source| process::Error::Io { program: SHELL.to_owned(), source })?;
            shell.args(["-ec", &format!("exec 2>&1\n{script}")]);
            let time = deadline.saturating_duration_since(Instant::now());
            let ended = self.execute(name, shell, time, &mut output).await;
            let timed_out = matches!(ended, Err(process::Error::Timeout { .. }));
            let failure = match ended {
                Ok(failure) => failure,
                Err(error @ process::Error::Io { .. }) => return Err(error.into()),
                Err(_) if timed_out => Some(format!(
                    "stopped after {} seconds, by fix.timeout_seconds",
                    policy.timeout.as_secs()
                )),
                Err(error) => Some(error.to_string()),
            };
            (context.progress)(Event::ended(label, failure.as_ref()));
            let setup_failed = name == "setup" && failure.is_some();
            results.push(result(name, failure, &redact_secrets(&output)));
            if timed_out || setup_failed {
                break;
            }
        }
        Ok(results)
    }

    fn shell(&self, work: &Path, private: &Path) -> io::Result<Command> {
        let Some(sandbox) = &self.sandbox else {
            let mut shell = Command::new(SHELL);
            // Under a git hook, git's variables would lead a command back to the user's own checkout.
            let is_removed = |name: &str| {
                config::is_secret_variable(name)
                    || ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"].contains(&name)
            };
            for (name, _) in std::env::vars_os() {
                if name.to_str().is_some_and(is_removed) {
                    shell.env_remove(name);
                }
            }
            shell.current_dir(work).env("CI", "true");
            return Ok(shell);
        };
        let network = self.settings.sandbox.network;
        let room = ChildEnvironment {
            sandbox: Some(sandbox),
            work,
            work_is_writable: true,
            private,
            installation: &[],
            network,
        };
        let mut shell = room.command(Path::new(SHELL))?;
        shell.envs([("CI", "true"), ("LANG", "C.UTF-8")]).envs(self.settings.sandbox.variables());
        Ok(shell)
    }

    /// Returns the exit status if the command failed.
    async fn execute(
        &self,
        name: &str,
        shell: Command,
        time: Duration,
        output: &mut Vec<u8>,
    ) -> Result<Option<String>, process::Error> {
        let memory_bytes = self.sandbox.as_ref().map(|_| self.settings.sandbox.memory_mib << 20);
        let limits = Limits { time, output_bytes: MAX_OUTPUT_BYTES, memory_bytes };
        let mut running = StreamingChild::start(name, shell, String::new(), limits)?;
        while running.read(output).await? {
            output.drain(..output.len().saturating_sub(2 * KEPT_BYTES));
        }
        let exit = running.finish().await?;
        output.extend(exit.stderr.bytes());
        Ok((!exit.status.success()).then(|| exit.status.to_string()))
    }
}

fn result(name: &str, failure: Option<String>, output: &str) -> GateResult {
    let (_, end) = output.split_at(output.ceil_char_boundary(output.len().saturating_sub(KEPT_BYTES)));
    let (state, detail, output) = match failure {
        None => (GateState::Green, "passed".to_owned(), ""),
        Some(failure) => (GateState::Red, failure, end.trim_end()),
    };
    GateResult { name: name.to_owned(), state, detail, output: output.to_owned() }
}

/// A local command sees the user's environment variables, and its output is sent to a model.
fn redact_secrets(output: &[u8]) -> String {
    let variables = std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let is_secret = |name: &str| {
        ["TOKEN", "KEY", "SECRET", "PASSWORD", "CREDENTIAL"].iter().any(|it| name.to_uppercase().contains(it))
    };
    let secrets = variables.filter(|(name, value)| is_secret(name) && value.len() >= MIN_SECRET_BYTES);
    secrets.fold(String::from_utf8_lossy(output).into_owned(), |text, (_, secret)| {
        text.replace(&secret, "[redacted]")
    })
}
