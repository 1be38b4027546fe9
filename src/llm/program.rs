//! A model that is reached through a coding CLI: which program, with what credential, and within which walls.

use std::path::PathBuf;
use std::time::Duration;

use url::Url;

use super::endpoint::Endpoint;
use super::provider::is_mantle;
use super::{Credential, Error};
use crate::config::{Api, Cloud, Coder, ModelSettings, Settings};
use crate::domain::Spend;
use crate::process::{Installation, Limits, Sandbox};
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

pub struct Program {
    pub coder: Coder,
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

impl Program {
    pub(super) fn new(
        coder: Coder,
        model: &ModelSettings,
        endpoint: Endpoint,
        settings: &Settings,
        venue: RunMode,
    ) -> Self {
        let name = match coder {
            Coder::ClaudeCode => "claude",
            Coder::Codex => "codex",
            Coder::Pi => "pi",
        };
        Self {
            coder,
            endpoint,
            limits: Limits {
                time: model.timeout_seconds.map_or(DEFAULT_TIMEOUT, Duration::from_secs),
                output_bytes: MAX_OUTPUT_BYTES,
                memory_bytes: Some(settings.sandbox.memory_mib << 20),
            },
            cloud: model.cloud,
            region: model.region.clone(),
            project: model.project.clone(),
            roots: settings.roots.clone(),
            command: model.command.clone().unwrap_or_else(|| name.into()),
            share: model.budget_share.unwrap_or(DEFAULT_SHARE),
            // The other two keep their own tools within the working folder.
            sandbox: (venue == RunMode::Service || coder == Coder::Pi).then(|| settings.sandbox()),
            needs_sandbox: venue == RunMode::Service && settings.sandbox.required,
        }
    }

    pub fn name(&self) -> String {
        self.command.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The program's files, and the sandbox if it is to run in one. The error says why it cannot run.
    pub async fn prepare(&self) -> Result<(Installation, Option<&Sandbox>), String> {
        let name = self.name();
        let installation = Installation::of(&self.command)
            .ok_or_else(|| format!("`{name}` was not found; install it, or set the model's `command`"))?;
        let Some(sandbox) = &self.sandbox else { return Ok((installation, None)) };
        match sandbox.check().await {
            Ok(()) => Ok((installation, Some(sandbox))),
            Err(_) if !self.needs_sandbox => Ok((installation, None)),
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
            _ => Error::of_program(&self.endpoint, status, message),
        }
    }
}

/// Refuses what a coding CLI has no way to send. The error starts with the name of the setting that is wrong.
pub(super) fn check_support(settings: &ModelSettings, api: Api, url: &Url) -> Result<(), &'static str> {
    let Some(coder) = settings.provider.coder() else { return Ok(()) };
    let needs_query = url.query_pairs().any(|(name, _)| name == "api-version");
    match (coder, settings.cloud) {
        (Coder::ClaudeCode | Coder::Pi, _) if needs_query => Err(
            "base_url has an api-version, which claude-code and pi cannot send; give the address without it",
        ),
        (Coder::Pi, Some(Cloud::Vertex)) if api == Api::Anthropic => {
            Err("cloud is vertex, where pi cannot call Claude; use provider = \"claude-code\" for this model")
        }
        (Coder::ClaudeCode, Some(Cloud::Bedrock)) if is_mantle(url) => Err(
            "base_url is Bedrock's Mantle endpoint, which is not supported with claude-code; leave it out",
        ),
        _ => Ok(()),
    }
}
