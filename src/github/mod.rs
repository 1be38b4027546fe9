//! The GitHub adapter. An [`App`] holds the credentials and creates a [`Client`] for each repository.
//! In CI, a client has a plain token instead.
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
mod graphql;
mod installations;
mod issue_references;
mod jwt;
mod manifest;
mod models;
mod paging;
mod permissions;
mod plain_token;
mod polling;
mod pulls;
mod rate_limit;
mod request;
mod response;
mod reviews;
mod shared_settings;
mod sign_in;
mod statuses;
mod threads;
mod tokens;
mod transport;
pub mod webhook;

pub use app::{App, Profile};
pub use client::Client;
pub use comments::{OwnComment, Reaction};
pub use error::{Error, RetryPolicy};
pub use installations::Installed;
pub use manifest::{Manifest, NewApp, register};
pub use polling::{Activity, CachedList, ListedComment, ListedRepository, PollingClient};
pub use rate_limit::WriteLimiter;
pub use reviews::{InlineComment, OwnReview, ReviewId, ReviewState};
pub use sign_in::SignIn;
pub use statuses::CommitStatus;
pub use webhook::CommentKind;
