//! One assignment to one typed answer: the tool loop, the tools and the budget.

mod answer;
mod budget;
mod caller;
mod dialogue;
mod failure;
mod journal;
mod runner;
mod schema;
mod tally;
mod tools;
mod window;

pub use answer::{Answer, AnswerTool};
pub use failure::Failure;
pub use journal::{Interrupted, Journal, MemoryJournal, Reservation};
pub use runner::{Assignment, Runner, Setup};
pub use tools::Repository;
pub use window::room;
