//! Posts a report on GitHub: a pure [`Plan`] of what to post, and idempotent functions that post it.
//! They save their progress through `Checkpoints`, and do not write the check.

mod backoff;
mod error;
mod history;
mod marker;
mod plan;
mod reply;
mod review;
mod reword;
mod submit;
mod threads;

pub use error::Error;
pub use plan::Plan;
pub use reply::{reply, reply_once};
pub use review::{Posted, has_blocking_review, post_review, withdraw_approval};
pub use reword::reword;
pub use threads::{mark_withdrawal, resolve_threads, thread_of, update_threads};
