//! Runs a repository's own commands, in the sandbox or as the user.
//!
//! They run on a fresh copy of the files, so nothing that they do can find its way into a patch.

use std::io;
use std::path::Path;
use std::process::ExitStatus;

use tokio::process::Command;
use tokio::time::Instant;

use super::FixContext;
use crate::config::{self, Settings};
use crate::domain::text::suffix;
use crate::domain::{Event, RepoPath};
use crate::git::{self, Export, ExportFor, Folder, Workspace};
use crate::process::{self, ChildEnvironment, Limits, NoSandbox, ResourceLimits, Sandbox, StreamingChild};

const SHELL: &str = "/bin/sh";
const MAX_OUTPUT_BYTES: usize = 32 << 20;
/// Kept of each end of the output. Compilers say what is wrong at the start, and test runners at the end.
const KEPT_BYTES: usize = 64 * 1024;
const SHOWN_BYTES: usize = 8000;
const MIN_SECRET_BYTES: usize = 8;

pub struct Commands<'a> {
    settings: &'a Settings,
    sandbox: Option<Sandbox>,
}

/// A copy of the files. The commands that run in it share one `fix.timeout_seconds`.
pub struct CommandFolder<'a> {
    commands: &'a Commands<'a>,
    context: &'a FixContext<'a>,
    export: Export,
    private: Folder,
    deadline: Instant,
    /// Present if the commands run a test that a model wrote.
    test_file: Option<RepoPath>,
}

pub struct CommandRun {
    pub ending: Ending,
    /// Its start and its end, if it was long.
    pub output: String,
}

pub enum Ending {
    Passed,
    Failed(ExitStatus),
    /// It passed a limit, which the text names.
    Stopped(String),
}

impl Ending {
    /// Such as "exit status: 1". `None` if it passed.
    pub fn failure(&self) -> Option<String> {
        match self {
            Self::Passed => None,
            Self::Failed(status) => Some(status.to_string()),
            Self::Stopped(reason) => Some(reason.clone()),
        }
    }
}

impl CommandRun {
    pub fn end_of_output(&self) -> String {
        suffix(&self.output, SHOWN_BYTES).trim_end().to_owned()
    }
}

impl<'a> Commands<'a> {
    /// For the service, which runs a repository's code in no other way.
    pub async fn sandboxed(settings: &'a Settings) -> Result<Self, NoSandbox> {
        let sandbox = settings.sandbox();
        sandbox.check().await.map(|()| Self { settings, sandbox: Some(sandbox) })
    }

    /// For a user's own machine, where the commands need that user's tools.
    pub fn local(settings: &'a Settings) -> Self {
        Self { settings, sandbox: None }
    }

    /// `test_file` becomes `$TEST_FILE`.
    pub(super) async fn folder(
        &'a self,
        context: &'a FixContext<'a>,
        files: &Workspace,
        test_file: Option<&RepoPath>,
    ) -> Result<CommandFolder<'a>, git::Error> {
        let scratch = context.checkout.scratch();
        Ok(CommandFolder {
            commands: self,
            context,
            export: Export::of(files, scratch.folder()?, ExportFor::Commands).await?,
            private: scratch.folder()?,
            deadline: Instant::now() + context.policy.fix.timeout,
            test_file: test_file.cloned(),
        })
    }
}

impl CommandFolder<'_> {
    pub fn restart_timeout(&mut self) {
        self.deadline = Instant::now() + self.context.policy.fix.timeout;
    }

    pub fn is_out_of_time(&self) -> bool {
        Instant::now() >= self.deadline
    }

    /// `name` stands for the command in errors, and `label` in progress events.
    pub async fn run(&self, name: &str, label: String, script: &str) -> Result<CommandRun, git::Error> {
        (self.context.progress)(Event::Started { label: label.clone() });
        let mut output = Vec::new();
        let ending = match self.execute(name, script, &mut output).await {
            Ok(status) if status.success() => Ending::Passed,
            Ok(status) => Ending::Failed(status),
            Err(error @ process::Error::Io { .. }) => return Err(error.into()),
            Err(process::Error::Timeout { .. }) => {
                let seconds = self.context.policy.fix.timeout.as_secs();
                Ending::Stopped(format!("stopped after {seconds} seconds, by fix.timeout_seconds"))
            }
            Err(error) => Ending::Stopped(error.to_string()),
        };
        (self.context.progress)(Event::ended(label, ending.failure()));
        Ok(CommandRun { ending, output: redact_secrets(&output) })
    }

    /// On a user's machine their own commands have no limits, but a model's test has.
    fn resource_limits(&self) -> Option<ResourceLimits> {
        let is_limited = self.commands.sandbox.is_some() || self.test_file.is_some();
        is_limited.then(|| self.commands.settings.resource_limits())
    }

    async fn execute(
        &self,
        name: &str,
        script: &str,
        output: &mut Vec<u8>,
    ) -> Result<ExitStatus, process::Error> {
        let resources = self.resource_limits();
        let mut lines = vec!["exec 2>&1".to_owned()];
        if let Some(limits) = resources {
            lines.push(limits.ulimit_file_size());
            lines.extend(self.commands.sandbox.is_some().then(|| limits.ulimit_processes()));
        }
        let mut shell =
            self.shell().map_err(|source| process::Error::Io { program: SHELL.to_owned(), source })?;
        shell.args(["-ec", &format!("{}\n{script}", lines.join("; "))]).env("CI", "true");
        shell.envs(self.test_file.iter().map(|path| ("TEST_FILE", path.as_str())));

        let time = self.deadline.saturating_duration_since(Instant::now());
        let limits = Limits { time, output_bytes: MAX_OUTPUT_BYTES, resources };
        let folders = vec![self.export.path().to_owned(), self.private.path().to_owned()];
        let mut running = StreamingChild::start(name, shell, String::new(), limits, folders)?;
        while running.read(output).await? {
            if output.len() > 3 * KEPT_BYTES {
                output.drain(KEPT_BYTES..output.len() - KEPT_BYTES);
            }
        }
        let exit = running.finish().await?;
        output.extend(exit.stderr.bytes());
        Ok(exit.status)
    }

    fn shell(&self) -> io::Result<Command> {
        let Commands { settings, sandbox } = self.commands;
        let Some(sandbox) = sandbox else { return Ok(self.local_shell()) };
        let environment = ChildEnvironment {
            sandbox: Some(sandbox),
            work: self.export.path(),
            work_is_writable: true,
            private: self.private.path(),
            installation: &[],
            network: settings.sandbox.network,
        };
        let mut shell = environment.command(Path::new(SHELL))?;
        shell.env("LANG", "C.UTF-8").envs(settings.sandbox.variables());
        Ok(shell)
    }

    fn local_shell(&self) -> Command {
        let mut shell = Command::new(SHELL);
        // Under a git hook, git's variables would lead a command back to the user's own checkout.
        let is_removed = |name: &str| {
            config::is_secret_variable(name) || ["GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE"].contains(&name)
        };
        for (name, _) in std::env::vars_os() {
            if name.to_str().is_some_and(is_removed) {
                shell.env_remove(name);
            }
        }
        // So that its temporary files count as its disk space, and are removed.
        if self.test_file.is_some() {
            shell.env("TMPDIR", self.private.path());
        }
        shell.current_dir(self.export.path());
        shell
    }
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
