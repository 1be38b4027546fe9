//! What GitHub sends us: the signature on a delivery, and the event inside it.

mod commands;
mod envelope;
mod event;
mod repositories;
mod signature;

pub use event::{Parsed, may_matter, parse};
pub use signature::verify;
