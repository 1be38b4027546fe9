//! What GitHub sends us: the signature on a delivery, and the event inside it.

mod event;
mod signature;

pub use event::{Event, PullEvent, parse};
pub use signature::verify;
