//! Repositories: mirrors and worktrees for the service, a user's own checkout for the command line, and the
//! diff and files of the change in either.
//!
//! The git program does what needs the network or a worktree, and blame. libgit2 does all other reading.

mod blame;
mod blocking;
mod checkout;
mod command;
mod commit;
mod contents;
mod diff;
mod disk;
mod draft;
mod error;
mod eval_repos;
mod export;
mod history;
mod hunks;
mod lease;
mod limits;
mod local;
mod log;
mod maintenance;
mod mirror;
mod partial;
mod patch_id;
mod patched;
mod rebase;
mod remote;
mod renames;
mod scratch;
mod search;
mod search_cache;
mod shallow;
mod stderr;
#[cfg(test)]
mod tests;
mod tree;
mod versions;
mod working_copy;
mod workspace;
mod worktree;

pub use blame::BlamedLine;
use blocking::blocking;
pub use checkout::Checkout;
pub use commit::CommitMetadata;
pub use diff::Diff;
pub use disk::Quota;
pub use draft::Draft;
pub use error::{Error, ReadError};
pub use eval_repos::{fetch_public, from_patch_series};
pub use export::{Export, ExportFor, is_cli_config};
pub use local::Local;
pub use log::LoggedCommit;
pub use mirror::{Fetch, Mirrors};
pub use scratch::{Folder, Scratch};
pub use search::{Match, Search};
pub use tree::Edit;
pub use versions::{ChangedPath, FileText};
pub use workspace::Workspace;
