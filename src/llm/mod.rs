//! The model providers, behind one interface: a conversation goes in, and one sorted reply comes out.
//!
//! A call here is a single attempt. Whoever repeats it also pays for it, so retries belong to the caller.

mod adaptation;
mod arguments;
mod cache_marks;
mod catalogue;
mod client;
mod conversation;
mod counts;
mod direct;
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
mod program;
mod provider;
mod rate_limit;
mod reply;
mod routing;
mod secrets;
mod spec;
mod transport;
mod truncation;

pub use conversation::{Conversation, Tool, ToolCall};
pub use direct::{CallOptions, Direct};
pub use error::{Error, RetryPolicy};
pub use model::{Access, Model};
pub use models::Models;
pub use monitor::CallMonitor;
pub use prefixes::FirstRequest;
pub use program::{Program, RunMode};
pub use provider::{Credential, VERTEX_DEFAULT_REGION};
pub use rate_limit::{LONGEST_PAUSE, Permit, RateLimiter};
pub use reply::{Reply, Stop};
pub use spec::{BYTES_PER_TOKEN, Dialect, Spec, estimate_tokens, price_warnings};
