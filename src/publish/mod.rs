//! Posts a report on GitHub: a pure [`Plan`] of what to say, and functions that can be repeated after any failure without
//! saying it twice. They save their progress through `Checkpoints`, and do not write the check.

mod apply;
mod backoff;
mod error;
mod history;
mod marker;
mod plan;
mod posting;
mod reply;
mod reword;
mod threads;

pub use apply::{Posted, post_review, withdraw_approval};
pub use error::Error;
pub use plan::Plan;
pub use reply::reply;
pub use reword::reword;
pub use threads::{thread_of, update_threads};
