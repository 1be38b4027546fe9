//! Plain data and the rules over it. Nothing here does I/O.

pub mod bucket;
pub mod case;
mod checkpoints;
mod closed;
pub mod command;
pub mod cross;
mod dependency;
mod depth;
mod diff;
pub mod document;
pub mod family;
mod finding;
pub mod fix;
mod ids;
pub mod job;
pub mod ledger;
pub mod links;
mod manifest;
pub mod memory;
pub mod progress;
pub mod proof;
pub mod proposal;
mod pull;
pub mod pull_view;
mod report;
mod review;
mod rule;
pub mod selection;
mod task;
pub mod task_view;
pub mod text;
pub mod transcript;
mod usage;
pub mod verdict;
pub mod webhook;
pub mod write_limit;

pub use checkpoints::{Checkpoints, Interrupted};
pub use dependency::{DependencyChange, DependencyChangeKind, LockFile};
pub use depth::{Depth, DepthSetting, Scope};
pub use diff::{Encoding, FileDiff, FileMode, FileStatus, Hunk, Line, LineKind, LineRange, Side};
pub use finding::{Category, Finding, Location, Rejected, Severity, Verification};
pub use ids::{
    FindingId, InstallationId, ItemId, MemoryId, PullNumber, RepoId, RepoName, RepoPath, Sha, TaskId,
};
pub use ledger::Ledger;
pub use manifest::{Excluded, Group, Item, ItemKind, Manifest, Strategy, Summarised};
pub use progress::{Event, LoggedEvent, Progress};
pub use pull::{CiResult, Context, DiscussionComment, LinkedIssue, OmittedComments, Pull, Repository};
pub use report::{Report, SCHEMA_VERSION};
pub use review::{Cause, Coverage, Excerpt, Gap, Hold, Place, Review, Suspicion};
pub use rule::Rule;
pub use task::{PullSnapshot, PullStatus, Subject, Task};
pub use usage::{
    Ceilings, Exhausted, PlannedCall, RoleUsage, Spend, SpendTotals, Spender, Stage, StageUsage, Tokens,
    Usage, dollars,
};

/// Where a repository keeps its settings.
pub const SETTINGS_PATH: &str = ".github/tribunal.toml";
