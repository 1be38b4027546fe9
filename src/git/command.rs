//! Runs the git program so that neither the host's settings nor the repository's files affect it.

use std::ffi::OsStr;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use secrecy::{ExposeSecret, SecretString};
use tempfile::NamedTempFile;
use tokio::process::Command;

use super::stderr::{Stderr, TOKEN_REFUSED};
use super::{Error, blocking};
use crate::process::{self, Limits, StreamingChild};
use crate::tls::Roots;

pub const TIMEOUT: Duration = Duration::from_secs(30 * 60);
/// For a very large repository on a slow link. A fetch that stalls ends after `http.lowSpeedTime`.
pub const FETCH_TIMEOUT: Duration = Duration::from_secs(12 * 3600);

const MAX_OUTPUT_BYTES: usize = 64 << 20;
const CA_VARIABLE: &str = "GIT_SSL_CAINFO";

const SETTINGS: &[(&str, &str)] = &[
    ("core.hooksPath", "/dev/null"),
    ("core.attributesFile", "/dev/null"),
    ("core.fsmonitor", "false"),
    ("core.symlinks", "false"),
    ("core.splitIndex", "false"),
    ("core.sparseCheckout", "false"),
    ("core.logAllRefUpdates", "false"),
    ("submodule.recurse", "false"),
    ("maintenance.auto", "false"),
    // One pack for each fetch, so that their number tells when to collect garbage.
    ("fetch.unpackLimit", "1"),
    // Git would send the token on to wherever a redirect points.
    ("http.followRedirects", "false"),
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "120"),
];

pub struct Git {
    action: &'static str,
    command: Command,
    secrets: Vec<SecretString>,
    timeout: Duration,
}

impl Git {
    /// `git_dir` is explicit, so that git never falls back to a parent folder's repository if this one is corrupt.
    pub fn new(git_dir: &Path, action: &'static str) -> Self {
        Self::with(git_dir, action, &[])
    }

    /// `settings` override the default ones.
    pub fn with(git_dir: &Path, action: &'static str, settings: &[(&str, &str)]) -> Self {
        let mut command = process::command("git");
        command.env("GIT_DIR", git_dir).envs([
            ("GIT_CONFIG_GLOBAL", "/dev/null"),
            ("GIT_CONFIG_NOSYSTEM", "1"),
            ("GIT_ATTR_NOSYSTEM", "1"),
            ("GIT_ALLOW_PROTOCOL", "https:http:file"),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("LC_ALL", "C"),
        ]);
        for (key, value) in SETTINGS.iter().chain(settings) {
            command.arg("-c").arg(format!("{key}={value}"));
        }
        command.arg(action);
        Self { action, command, secrets: Vec::new(), timeout: TIMEOUT }
    }

    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn work_tree(mut self, folder: &Path) -> Self {
        self.command.env("GIT_WORK_TREE", folder).current_dir(folder);
        self
    }

    /// Works on an index of its own, from the root of the repository.
    pub fn index(mut self, file: &Path) -> Self {
        self.command.env("GIT_INDEX_FILE", file);
        match file.parent() {
            Some(folder) => self.work_tree(folder),
            None => self,
        }
    }

    /// Sends `token` to `url` alone. It travels in the environment, which other users cannot list.
    pub fn authorized(mut self, url: &str, token: &SecretString) -> Self {
        let basic = STANDARD.encode(format!("x-access-token:{}", token.expose_secret()));
        self.command
            .env("GIT_CONFIG_COUNT", "1")
            .env("GIT_CONFIG_KEY_0", format!("http.{url}.extraHeader"))
            .env("GIT_CONFIG_VALUE_0", format!("Authorization: Basic {basic}"));
        self.secrets = vec![basic.into(), token.clone()];
        self
    }

    /// Runs a command that connects to a server, whose certificate must come from one of `roots`.
    pub async fn run_trusting(mut self, roots: &Roots) -> Result<(), Error> {
        let roots = roots.clone();
        let bundle = blocking(move || write_bundle(&roots)).await?;
        if let Some(file) = &bundle {
            self.command.env(CA_VARIABLE, file.path());
        }
        self.run().await.map_err(|error| match error.stderr().and_then(Stderr::certificate_error) {
            Some(problem) => Error::Certificate(problem),
            None => error,
        })
    }

    /// Returns what it prints. In a partial clone it fails, instead of fetching a missing object.
    pub async fn read_offline(mut self) -> Result<Vec<u8>, Error> {
        self.command.env("GIT_ALLOW_PROTOCOL", "");
        let limits = Limits { time: self.timeout, output_bytes: MAX_OUTPUT_BYTES, resources: None };
        let mut running = StreamingChild::start("git", self.command, String::new(), limits, Vec::new())?;
        let mut output = Vec::new();
        while running.read(&mut output).await? {}
        let exit = running.finish().await?;
        if !exit.status.success() {
            return Err(Error::Command { action: self.action, message: exit.stderr });
        }
        Ok(output)
    }

    pub async fn run(self) -> Result<(), Error> {
        let exit = process::run(self.command, self.timeout).await?;
        if exit.status.success() {
            return Ok(());
        }
        let secrets =
            self.secrets.iter().map(ExposeSecret::expose_secret).filter(|secret| !secret.is_empty());
        let stderr = secrets.fold(exit.stderr, |text, secret| text.replace(secret, "[token]"));
        let message = if stderr.trim().is_empty() {
            exit.status.to_string()
        } else if !Stderr(&stderr).needs_credentials() {
            stderr
        } else if self.secrets.is_empty() {
            "the repository is private or does not exist; clone it yourself, and name the folder".to_owned()
        } else {
            TOKEN_REFUSED.to_owned()
        };
        Err(Error::Command { action: self.action, message })
    }
}

/// The file is deleted when it is dropped.
fn write_bundle(roots: &Roots) -> Result<Option<NamedTempFile>, Error> {
    let Some(pem) = roots.bundle(CA_VARIABLE) else { return Ok(None) };
    let mut file = NamedTempFile::new().map_err(Error::io(&std::env::temp_dir()))?;
    file.write_all(pem.as_bytes()).map_err(Error::io(file.path()))?;
    Ok(Some(file))
}
