//! The GitHub adapter. An [`App`] holds the credentials and gives out a [`Client`] for each repository.
//!
//! A call passes down through `client` (token), `installation` (pace and retries) and `transport` (HTTP).

mod app;
mod check_runs;
mod checks;
mod client;
mod comments;
mod commits;
mod context;
mod discussion;
mod error;
mod installation;
mod jwt;
mod pace;
mod paging;
mod people;
mod permissions;
mod pulls;
mod references;
mod renames;
mod response;
mod reviews;
mod survey;
mod threads;
mod tokens;
mod transport;
mod user;
pub mod webhook;

pub use app::App;
pub use checks::{CheckId, CheckOutput, CheckState};
pub use client::Client;
pub use comments::{OwnComment, Reaction};
pub use error::{Error, RetryPolicy};
pub use installation::WriteLimiter;
pub use people::{Manifest, SignIn, register};
pub use reviews::{InlineComment, OwnReview, ReviewId, ReviewState};
pub use survey::{Installed, Profile};
