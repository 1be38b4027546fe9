//! Takes a report to GitHub: a pure [`Plan`] of what to say, and an [`apply`] that can be repeated after any
//! failure without saying it twice.

mod answer;
mod apply;
mod check;
mod marker;
mod patience;
mod plan;
mod posting;
mod reword;
mod said;
mod threads;

pub use answer::answer;
pub use apply::{Applied, apply, withdraw_approval};
pub use check::{Pending, cancel, conclude, passes, pending, withdraw_passes};
pub use plan::Plan;
pub use reword::reword;
pub use threads::thread_of;

use crate::{github, store};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    GitHub(#[from] github::Error),
    #[error(transparent)]
    Store(#[from] store::Error),
}
