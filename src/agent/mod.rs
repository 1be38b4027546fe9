//! One assignment to one typed answer: the tool loop, the tools, the budget, and coding CLIs in the loop's place.

mod answer;
mod budget;
mod caller;
mod coder;
mod dialogue;
mod failure;
mod journal;
mod probe;
pub mod prompts;
mod runner;
mod schema;
mod talk;
mod tally;
mod tools;
mod window;

pub use answer::{Answer, AnswerTool};
pub use failure::Failure;
pub use journal::{Interrupted, Journal, MemoryJournal, Reservation};
pub use probe::probe;
pub use runner::{Assignment, Runner, Setup};
pub use talk::Talk;
pub use tools::Repository;
pub use window::room;
