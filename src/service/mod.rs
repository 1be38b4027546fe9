//! Use cases, apart from the way in which a request for one arrives.

mod intake;

pub use intake::{Intake, Receipt};
