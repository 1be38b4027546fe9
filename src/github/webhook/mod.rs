//! What GitHub sends us: the signature on a delivery, and the event inside it.

mod estate;
mod event;
mod order;
mod signature;

pub use event::{Event, PullEvent, may_matter, parse};
pub use signature::verify;
