//! The operator's settings: where the service listens, its credentials, its models and its limits.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Serialize};
use url::Url;

use super::api_tokens::ApiToken;
use super::repository::GateTable;
use super::sandbox::SandboxSettings;
use super::worker::address;
use super::{ModelSettings, NotionSettings, RegistrySettings, RepoSettings, Retention, WorkerSettings};
use crate::domain::write_limit::WriteLimits;
use crate::domain::{RepoName, Stage, TaskId};
use crate::process::{ResourceLimits, Sandbox};
use crate::tls::Roots;

/// Tribunal's operator settings.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The address and port to serve on.
    #[serde(deserialize_with = "address")]
    #[schemars(with = "String")]
    pub listen: SocketAddr,
    /// Where GitHub and people reach the service. Signing in with GitHub and links from checks need it.
    #[schemars(with = "Option<String>")]
    pub public_url: Option<Url>,
    /// Holds mirrors, worktrees and the SQLite database.
    pub data_dir: PathBuf,
    /// A PostgreSQL URL; also `database_url_file`. SQLite in `data_dir` if absent.
    #[schemars(with = "Option<String>", extend("writeOnly" = true))]
    pub database_url: Option<SecretString>,
    /// The operator's bearer token; also `api_token_file`. It sees and may do everything.
    #[schemars(with = "Option<String>", extend("writeOnly" = true))]
    pub api_token: Option<SecretString>,
    /// Bearer tokens that are limited by access and repository.
    #[schemars(length(max = 100))]
    pub api_tokens: Vec<ApiToken>,
    /// Lets `/metrics` answer without a token.
    pub public_metrics: bool,
    /// `json` writes each line of the log as an object.
    pub log_format: LogFormat,
    /// A PEM file of certificate authorities that are trusted besides the system's, for models, GitHub, git and Notion.
    pub ca_file: Option<PathBuf>,
    pub github: GithubSettings,
    pub notion: NotionSettings,
    pub registries: RegistrySettings,
    pub worker: WorkerSettings,
    pub retention: Retention,
    /// Models by names of your choice. The one named `default` serves every stage that names no other.
    pub models: BTreeMap<String, ModelSettings>,
    /// The name of the model for each stage.
    pub stages: BTreeMap<Stage, String>,
    /// Defaults for every repository's settings.
    pub defaults: RepoSettings,
    /// The weakest gate that a repository may choose.
    pub required: GateTable,
    pub limits: Limits,
    pub sandbox: SandboxSettings,
    pub fix: FixSettings,
    #[serde(skip)]
    pub(super) shared: SharedSettings,
    /// Set if `data_dir` is not, and the settings file is in another folder. The service's data may be here instead.
    #[serde(skip)]
    pub other_data_dir: Option<PathBuf>,
    /// What `ca_file` held when the settings were read.
    #[serde(skip)]
    pub roots: Roots,
    /// The files that these settings and their secrets are read from, the clouds' credentials among them.
    #[serde(skip)]
    pub sources: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    #[default]
    Text,
    Json,
}

/// The file that `github.shared_settings` names, as it was read for one job.
#[derive(Clone, Debug, Default)]
pub(super) enum SharedSettings {
    #[default]
    Absent,
    Read(Box<RepoSettings>),
    /// With a sentence that says why.
    Unusable(String),
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 3000).into(),
            public_url: None,
            data_dir: super::data_dir::DEFAULT.into(),
            other_data_dir: None,
            database_url: None,
            api_token: None,
            api_tokens: Vec::new(),
            public_metrics: false,
            log_format: LogFormat::default(),
            ca_file: None,
            github: GithubSettings::default(),
            notion: NotionSettings::default(),
            registries: RegistrySettings::default(),
            worker: WorkerSettings::default(),
            retention: Retention::default(),
            models: BTreeMap::new(),
            stages: BTreeMap::new(),
            defaults: RepoSettings::default(),
            required: GateTable::default(),
            shared: SharedSettings::default(),
            limits: Limits::default(),
            sandbox: SandboxSettings::default(),
            fix: FixSettings::default(),
            roots: Roots::default(),
            sources: Vec::new(),
        }
    }
}

impl Settings {
    /// Without a slash at its end.
    pub fn public_address(&self) -> Option<&str> {
        self.public_url.as_ref().map(|url| url.as_str().trim_end_matches('/'))
    }

    /// A task's page on the dashboard.
    pub fn dashboard_url(&self, task: TaskId) -> Option<String> {
        self.public_address().map(|address| format!("{address}/runs/{task}"))
    }

    pub fn sandbox(&self) -> Sandbox {
        let hidden = self.sources.iter().chain([&self.data_dir]).cloned().collect();
        Sandbox::new(self.sandbox.command.clone(), self.sandbox.read_paths.clone(), hidden)
    }

    pub fn resource_limits(&self) -> ResourceLimits {
        ResourceLimits {
            memory_bytes: self.sandbox.memory_mib << 20,
            processes: self.sandbox.processes,
            cpu_time: std::time::Duration::from_secs(self.sandbox.cpu_seconds),
            disk_bytes: self.sandbox.disk_mib << 20,
            min_free_bytes: self.worker.min_free_mib << 20,
        }
    }

    /// Whether the two agree in every setting that needs a restart to change.
    pub fn has_same_startup_settings(&self, other: &Self) -> bool {
        let url = |it: &Self| it.database_url.as_ref().map(|url| url.expose_secret().to_owned());
        let fixed = |it: &Self| (it.listen, it.worker.listen, it.data_dir.clone(), it.log_format, url(it));
        fixed(self) == fixed(other)
    }

    /// What must still be set before the service can review anything, a phrase each.
    pub fn missing(&self) -> Vec<&'static str> {
        let github = &self.github;
        let required = [
            (github.app_id.is_none(), "github.app_id"),
            (github.private_key.is_none(), "github.private_key_file"),
            (!github.has_webhook() && !github.polls(), "github.webhook_secret or github.poll_seconds"),
            (self.models.is_empty(), "a model: [models.default], ANTHROPIC_API_KEY or OPENAI_API_KEY"),
        ];
        required.into_iter().filter_map(|(absent, what)| absent.then_some(what)).collect()
    }
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GithubSettings {
    #[schemars(range(min = 1))]
    pub app_id: Option<u64>,
    /// The App's key in PEM form; also `private_key_file`.
    #[schemars(with = "Option<String>", extend("writeOnly" = true))]
    pub private_key: Option<SecretString>,
    /// Also `webhook_secret_file`.
    #[schemars(with = "Option<String>", extend("writeOnly" = true))]
    pub webhook_secret: Option<SecretString>,
    /// Also accepted while the secret is being rotated; also `previous_webhook_secret_file`.
    #[schemars(with = "Option<String>", extend("writeOnly" = true))]
    pub previous_webhook_secret: Option<SecretString>,
    /// Finds events by asking GitHub this often, so that no webhook and no inbound port is needed.
    #[schemars(range(min = 1, max = 3600))]
    pub poll_seconds: Option<u64>,
    /// With `client_secret`, lets people sign in with GitHub.
    pub client_id: Option<String>,
    /// Also `client_secret_file`.
    #[schemars(with = "Option<String>", extend("writeOnly" = true))]
    pub client_secret: Option<SecretString>,
    /// `https://HOST/api/v3` on Enterprise Server.
    #[schemars(url)]
    pub api_url: String,
    /// Git is fetched from `{web_url}/{owner}/{repo}.git`.
    #[schemars(url)]
    pub web_url: String,
    /// Only these owners' repositories are served. Empty allows all.
    pub owners: Vec<String>,
    /// A repository, as `owner/name`, whose `.github/tribunal.toml` lies between `[defaults]` and each repository's own.
    #[schemars(with = "Option<String>")]
    pub shared_settings: Option<RepoName>,
    /// How long one request may take.
    #[schemars(range(min = 1, max = 3600))]
    pub timeout_seconds: u64,
    /// How many writes an installation may send at once.
    #[schemars(range(min = 1))]
    pub write_burst: u32,
    /// The sustained rate of writes after a burst.
    #[schemars(range(min = 1))]
    pub writes_per_minute: u32,
    /// How many content-creating requests an installation may send in any hour.
    #[schemars(range(min = 1))]
    pub writes_per_hour: u32,
    /// From the top-level `ca_file`.
    #[serde(skip)]
    pub roots: Roots,
}

impl Default for GithubSettings {
    fn default() -> Self {
        Self {
            app_id: None,
            private_key: None,
            webhook_secret: None,
            previous_webhook_secret: None,
            poll_seconds: None,
            client_id: None,
            client_secret: None,
            api_url: "https://api.github.com".to_owned(),
            web_url: "https://github.com".to_owned(),
            owners: Vec::new(),
            shared_settings: None,
            timeout_seconds: 30,
            write_burst: 20,
            writes_per_minute: 60,
            writes_per_hour: 500,
            roots: Roots::default(),
        }
    }
}

impl GithubSettings {
    /// Derives `web_url` from an enterprise's `api_url` unless it is set. Otherwise that enterprise's tokens would be
    /// sent to github.com.
    pub(super) fn derive_web_url(&mut self) {
        if self.web_url != Self::default().web_url {
            return;
        }
        if let Some(server) = self.api_url.strip_suffix("/api/v3") {
            self.web_url = server.to_owned();
        } else if let Some(host) =
            self.api_url.strip_prefix("https://api.").filter(|host| host.ends_with(".ghe.com"))
        {
            self.web_url = format!("https://{host}");
        }
    }

    pub fn has_webhook(&self) -> bool {
        self.webhook_secret.is_some()
    }

    pub fn polls(&self) -> bool {
        self.poll_seconds.is_some()
    }

    /// Polling alone sees neither a click on a check nor a resolved thread.
    pub fn only_polls(&self) -> bool {
        self.polls() && !self.has_webhook()
    }

    pub fn write_limits(&self) -> WriteLimits {
        WriteLimits {
            burst: self.write_burst,
            per_minute: self.writes_per_minute,
            per_hour: self.writes_per_hour,
        }
    }

    pub fn serves(&self, owner: &str) -> bool {
        self.owners.is_empty() || self.owners.iter().any(|allowed| allowed.eq_ignore_ascii_case(owner))
    }
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FixSettings {
    /// Lets repositories turn `/tribunal fix` on.
    pub enabled: bool,
}

/// Ceilings that no repository can raise.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    /// The most that `budget.max_tokens` can be.
    pub max_tokens: u64,
    /// The most that `budget.max_usd` can be.
    #[schemars(range(min = 0))]
    pub max_usd: f64,
    /// The most that `budget.daily_tokens` can be.
    pub daily_tokens: u64,
    /// The most that `budget.daily_usd` can be.
    #[schemars(range(min = 0))]
    pub daily_usd: f64,
    /// The most that `budget.deadline_seconds` or `fix.timeout_seconds` can be.
    #[schemars(range(min = 1, max = 604_800))]
    pub deadline_seconds: u64,
    /// Tokens a day over all repositories.
    pub service_daily_tokens: u64,
    /// Dollars a day over all repositories.
    #[schemars(range(min = 0))]
    pub service_daily_usd: f64,
    /// Calls in flight to one provider, in each process.
    #[schemars(range(min = 1, max = 10_000))]
    pub concurrent_calls: usize,
    /// Comments and clicks that one person may give commands in, per pull request and ten minutes.
    #[schemars(range(min = 1, max = 1_000_000))]
    pub command_burst: u32,
    /// Reviews, fixes, proofs, cross-reviews, amendments, questions and replies that one person may start, per pull request and hour.
    #[schemars(range(max = 1_000_000))]
    pub paid_commands_per_hour: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            max_tokens: 200_000_000,
            max_usd: 100.0,
            daily_tokens: 1_000_000_000,
            daily_usd: 300.0,
            deadline_seconds: 7200,
            service_daily_tokens: 2_000_000_000,
            service_daily_usd: 500.0,
            concurrent_calls: 16,
            command_burst: 10,
            paid_commands_per_hour: 6,
        }
    }
}
