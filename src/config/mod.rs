//! Settings. The operator's and a repository's are different types, so that a repository can never name a
//! URL, a key or a host path.

mod api_tokens;
mod clouds;
mod data_dir;
mod document;
mod environment;
mod layers;
mod load;
mod models;
mod notion;
mod operator;
mod origins;
mod panel;
mod policy;
mod problem;
mod registration;
mod registries;
mod repository;
mod required;
mod sandbox;
mod schema;
#[cfg(test)]
mod tests;
mod worker;

pub use api_tokens::TokenAccess;
pub use clouds::{CLOUD_SECRET_VARIABLES, Cloud};
pub use data_dir::DEFAULT as DEFAULT_DATA_DIR;
pub use document::decode;
pub use environment::{default_model, is_secret_variable};
pub use layers::Layers;
pub use load::{SettingsLocation, merge, read_bounded, user_folder};
pub use models::{Api, CliKind, Effort, EffortByDepth, ModelSettings, Prices, Provider};
pub use notion::NotionSettings;
pub use operator::{GithubSettings, LogFormat, Settings};
pub use origins::EffectiveSetting;
pub use panel::{AgentSpec, is_built_in};
pub use policy::{FixPolicy, Policy, SETTINGS_PATH};
pub use problem::Problem;
pub use registries::RegistrySettings;
pub use repository::{CaseSpec, ExpectedSpec, PathGuidance, RepoSettings, Trigger};
pub use worker::{Retention, WorkerSettings};
