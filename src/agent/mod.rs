//! One assignment to one typed answer: the tool loop, the tools and the budget.

mod journal;

pub use journal::{Interrupted, Journal, MemoryJournal, Reservation};
