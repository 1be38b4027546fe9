//! Coding CLIs as back ends: the real ones for what they do, and shell scripts for what they might.

mod clouds;
mod real;
mod stand_ins;
