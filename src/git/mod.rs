//! Repositories: mirrors and worktrees for the service, a user's own checkout for the command line, and the
//! diff and files of the change in either.
//!
//! The git program does what needs the network or a worktree, and libgit2 does all reading.

mod checkout;
mod commit;
mod default_branch;
mod diff;
mod disk;
mod draft;
mod error;
mod export;
mod history;
mod hunks;
mod lease;
mod limits;
mod local;
mod mirror;
mod obtain;
mod patched;
mod program;
mod rebase;
mod renames;
mod scratch;
mod search;
mod search_cache;
#[cfg(test)]
mod tests;
mod tree;
mod upkeep;
mod working_copy;
mod workspace;
mod worktree;

pub use checkout::Checkout;
pub use commit::CommitMetadata;
pub use diff::Diff;
pub use disk::Quota;
pub use draft::{Draft, Edit};
pub use error::Error;
pub use export::{Audience, Export, is_kept_from_models};
pub use local::Local;
pub use mirror::{Fetch, Mirrors};
pub use obtain::{fetch_public, from_series};
pub use scratch::{Folder, Scratch};
pub use search::{Match, Search};
pub use workspace::{ReadError, Workspace};

/// Runs file and libgit2 work away from the runtime's threads.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let span = tracing::Span::current();
    tokio::task::spawn_blocking(move || span.in_scope(work)).await?
}
