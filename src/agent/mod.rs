//! One assignment to one typed answer: the tool loop, the tools, the budget, and the coding CLI back ends.

mod answer;
mod assignment;
mod budget;
mod caller;
mod checkpoints;
mod cli;
mod context_window;
mod deadline;
mod failure;
mod fallback;
mod probe;
pub mod prompts;
mod retry;
mod runner;
mod schema;
mod session;
mod store;
mod tool_loop;
mod tools;
mod transcript;
mod turns;
mod usage;

pub use crate::domain::Interrupted;
pub use answer::{Answer, AnswerTool};
pub use assignment::{Assignment, Setup};
pub use deadline::Deadline;
pub use failure::{Failure, Overflow};
pub use fallback::Fallback;
pub use probe::probe;
pub use runner::Runner;
pub use store::{AgentStore, CallsInFlight, MemoryStore, Reservation};

pub use context_window::max_prompt_bytes;
pub use tools::Repository;
