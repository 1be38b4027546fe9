//! Settings. The operator's and a repository's are different types, so that a repository can never name a
//! URL, a key or a host path.

mod models;
mod operator;
mod policy;
mod repository;

pub use models::{ModelSettings, Prices, Provider};
pub use operator::{GithubSettings, Limits, Settings, WorkerSettings};
pub use policy::{Policy, SETTINGS_PATH};
pub use repository::{AgentSpec, PathGuidance, RepoSettings};
