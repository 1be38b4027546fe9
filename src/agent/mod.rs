//! One assignment to one typed answer: the tool loop, the tools, the budget, and coding CLIs in the loop's place.

mod answer;
mod assignment;
mod budget;
mod caller;
mod checkpoints;
mod coder;
mod deadline;
mod dialogue;
mod failure;
mod fallback;
mod probe;
pub mod prompts;
mod retry;
mod runner;
mod schema;
mod store;
mod talk;
mod tally;
mod tools;
mod turns;
mod window;

pub use crate::domain::Interrupted;
pub use answer::{Answer, AnswerTool};
pub use assignment::{Assignment, Setup};
pub use deadline::Deadline;
pub use failure::{Failure, Overflow};
pub use fallback::Fallback;
pub use probe::probe;
pub use runner::Runner;
pub use store::{AgentStore, MemoryStore, Reservation};
pub use talk::Talk;
pub use tools::Repository;
pub use window::room;
