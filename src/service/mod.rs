//! Use cases, apart from the way in which a request for one arrives.

mod denial;
mod documents;
mod intake;
mod sessions;
mod steering;
mod tasks;

pub use denial::{Denial, Ground};
pub use documents::{no_report, objection};
pub use intake::{Intake, Receipt};
pub use sessions::{SESSION_LIFE, Viewer, is_operators, is_same_secret, random_secret};
pub use steering::{RepoRef, Steering};
pub use tasks::{Started, Wish};
