//! The harness: the real program between a fake GitHub and a scripted model.
//!
//! [`World`] runs the service and [`Checkout`] the local commands. `samples` has changes to review.

mod checkout;
pub mod ci;
mod client;
pub mod cloud;
mod conversation;
mod database;
pub mod git;
pub mod github;
pub mod locks;
pub mod model;
mod notion;
pub mod program;
mod pull;
pub mod samples;
mod service;
mod showcase;
pub mod throttle;
pub mod tls;
mod transcript;
pub mod wait;
mod world;

pub use self::checkout::Checkout;
pub use self::client::{Client, PUBLIC_URL};
pub use self::conversation::{SETTINGS, assert_says, only};
pub use self::git::Change;
pub use self::github::{Conclusion, Fault, Proposal, ReviewState};
pub use self::model::{ANY_ROLE, Answer, Finding, ToolCall, Wire};
pub use self::notion::Notion;
pub use self::pull::Pull;
pub use self::service::Service;
pub use self::transcript::Transcript;
pub use self::world::{API_TOKEN, Setup, World};

/// For more reviews than a day's budget allows.
pub const NO_DAILY_BUDGET: &str = "
    defaults.budget = { daily_usd = 1e6, daily_tokens = 1_000_000_000_000 }
    limits = { daily_usd = 1e6, daily_tokens = 1_000_000_000_000, service_daily_usd = 1e6, service_daily_tokens = 1_000_000_000_000 }
";

/// A client that ignores the machine's proxy settings, and keeps no connection to a service that may be killed.
pub fn http_client() -> reqwest::Client {
    http_builder().build().unwrap()
}

fn http_builder() -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().no_proxy().pool_max_idle_per_host(0).timeout(wait::WAIT_TIMEOUT);
    // All traffic is plain HTTP, so loading the machine's certificates would only cost time.
    builder.tls_certs_only([])
}
