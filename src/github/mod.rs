//! The GitHub adapter. An [`App`] holds the credentials and creates a [`Client`] for each repository.
//!
//! octocrab builds each request and decodes its response (`api`). In between, the request passes through our tower
//! layers: `tokens` or `jwt`, then `rate_limit`, then `transport`. Where we replace something that octocrab offers, a
//! comment names the test in `tests/it/github/octocrab.rs` that shows why.

mod api;
mod app;
mod backoff;
mod check_runs;
mod ci;
mod client;
mod comments;
mod commits;
mod context;
mod discussion;
mod error;
mod installations;
mod issue_references;
mod jwt;
mod manifest;
mod models;
mod paging;
mod permissions;
mod pulls;
mod rate_limit;
mod request;
mod response;
mod reviews;
mod shared_settings;
mod sign_in;
mod threads;
mod tokens;
mod transport;
pub mod webhook;

pub use app::{App, Profile};
pub use client::Client;
pub use comments::{OwnComment, Reaction};
pub use error::{Error, RetryPolicy};
pub use installations::Installed;
pub use manifest::{Manifest, register};
pub use rate_limit::WriteLimiter;
pub use reviews::{InlineComment, OwnReview, ReviewId, ReviewState};
pub use sign_in::SignIn;
