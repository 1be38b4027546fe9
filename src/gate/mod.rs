//! What a commit's check should show, and the writes that get it there. Nothing here does I/O.
//!
//! `jobs/sync_check.rs` loads the facts, calls [`desired`] and [`plan`], and sends the writes to GitHub.

mod check_run;
mod desired;
mod plan;
#[cfg(test)]
mod tests;

pub use check_run::{CheckRun, CheckRunId, Output, PendingStatus, Status};
pub use desired::DesiredCheck;
pub use desired::{CommitFacts, GroupFacts, PullFacts, ReviewState, deciding_pull, desired};
pub use plan::{CheckWrite, plan};
