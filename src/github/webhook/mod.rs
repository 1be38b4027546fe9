//! What GitHub sends us: the signature on a delivery, and the event inside it.

mod commands;
mod envelope;
mod event;
mod repositories;
mod signature;

pub(super) use commands::Comment;
pub use commands::CommentKind;
pub use event::{Parsed, may_matter, parse};
pub(super) use repositories::queue_branch;
pub use signature::verify;
