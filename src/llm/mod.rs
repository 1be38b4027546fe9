//! The model providers, behind one interface: a conversation goes in, and one reply comes out.
//!
//! A call here is a single attempt. Each retry has to be budgeted, so retries belong to the caller.

mod adaptation;
mod api_backend;
mod arguments;
mod cache_marks;
mod catalogue;
mod classify;
mod cli_backend;
mod client;
mod conversation;
mod counts;
mod endpoint;
mod error;
mod event;
mod extras;
mod framing;
mod model;
mod models;
mod monitor;
mod parameters;
mod prefixes;
mod pricing;
mod provider;
mod rate_limit;
mod reply;
mod routing;
mod secrets;
mod spec;
mod tool;
mod transport;
mod truncation;

pub use api_backend::ApiBackend;
pub use cli_backend::{CliBackend, RunMode};
pub use conversation::Conversation;
pub use error::{Error, RetryPolicy};
pub use model::{Backend, Model};
pub use models::Models;
pub use monitor::CallMonitor;
pub use parameters::CallOptions;
pub use prefixes::FirstRequest;
pub use provider::{Credential, VERTEX_DEFAULT_REGION};
pub use rate_limit::{MAX_RATE_LIMIT_WAIT, Permit, RateLimiter};
pub use reply::{Reply, Stop};
pub use spec::{BYTES_PER_TOKEN, Spec, estimate_tokens, price_warnings};
pub use tool::{Tool, ToolCall};
