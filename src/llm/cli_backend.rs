//! A model that is reached through a coding CLI: its program, credential, limits and sandbox.

use std::path::PathBuf;
use std::time::Duration;

use super::endpoint::Endpoint;

use super::{Credential, Error};
use crate::config::{CliKind, Cloud, ModelSettings, Settings};
use crate::domain::Spend;
use crate::process::{Executable, Limits, Sandbox};
use crate::tls::{CertificateError, Roots};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const DEFAULT_SHARE: f64 = 0.1;
const MAX_OUTPUT_BYTES: usize = 128 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RunMode {
    Service,
    /// A user's own machine, or a CI job.
    Local,
}

pub struct CliBackend {
    pub kind: CliKind,
    pub endpoint: Endpoint,
    pub limits: Limits,
    pub cloud: Option<Cloud>,
    pub region: Option<String>,
    pub project: Option<String>,
    pub roots: Roots,
    command: PathBuf,
    share: f64,
    sandbox: Option<Sandbox>,
    needs_sandbox: bool,
}

impl CliBackend {
    pub(super) fn new(
        kind: CliKind,
        model: &ModelSettings,
        endpoint: Endpoint,
        settings: &Settings,
        mode: RunMode,
    ) -> Self {
        let name = match kind {
            CliKind::ClaudeCode => "claude",
            CliKind::Codex => "codex",
            CliKind::Pi => "pi",
        };
        Self {
            kind,
            endpoint,
            limits: Limits {
                time: model.timeout_seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs),
                output_bytes: MAX_OUTPUT_BYTES,
                resources: Some(settings.resource_limits()),
            },
            cloud: model.cloud,
            region: model.region.clone(),
            project: model.project.clone(),
            roots: settings.roots.clone(),
            command: model.command.clone().unwrap_or_else(|| name.into()),
            share: model.budget_share.unwrap_or(DEFAULT_SHARE),
            // The other two keep their own tools within the working folder.
            sandbox: (mode == RunMode::Service || kind == CliKind::Pi).then(|| settings.sandbox()),
            needs_sandbox: mode == RunMode::Service && settings.sandbox.required,
        }
    }

    pub fn name(&self) -> String {
        self.command.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The program's files, and the sandbox if it is to run in one. The error says why it cannot run.
    pub async fn prepare(&self) -> Result<(Executable, Option<&Sandbox>), String> {
        let name = self.name();
        let executable = Executable::of(&self.command)
            .ok_or_else(|| format!("`{name}` was not found; install it, or set the model's `command`"))?;
        let Some(sandbox) = &self.sandbox else { return Ok((executable, None)) };
        match sandbox.check().await {
            Ok(()) => Ok((executable, Some(sandbox))),
            Err(_) if !self.needs_sandbox => Ok((executable, None)),
            Err(missing) => {
                Err(format!("`{name}` was not run, as {missing}, or set sandbox.required = false"))
            }
        }
    }

    /// The operator's key, or else a cloud credential that lasts for one run if the cloud gives one that long.
    pub async fn credential(&self) -> Result<Option<Credential>, Error> {
        self.endpoint.credential(self.limits.time).await
    }

    /// What one run may spend.
    pub fn share_of(&self, budget: Spend) -> Spend {
        let part = |whole: u64| (whole as f64 * self.share) as u64;
        Spend { tokens: part(budget.tokens), micro_usd: part(budget.micro_usd) }
    }

    pub fn failure(&self, status: Option<u64>, message: &str) -> Error {
        match CertificateError::reported_in(message) {
            Some(problem) if status.is_none() => Error::of_certificate(problem),
            _ => Error::of_cli(&self.endpoint, status, message),
        }
    }
}
