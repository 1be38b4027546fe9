//! The code around a change, and how its parts relate to each other.

mod item_code;
mod surroundings;
mod sweeps;
#[cfg(test)]
mod tests;

pub use item_code::ItemCode;
pub use surroundings::{Extent, numbered_lines};
pub use sweeps::fits_one_sweep;

use super::purpose::{self, Purpose};
use crate::domain::RepoPath;

/// The identifiers and words in a text.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}

/// `next` for `Parser.next` and `Parser::next`.
pub fn own_name(symbol: &str) -> &str {
    symbol.rsplit(['.', ':']).next().unwrap_or(symbol)
}

/// A file's name without its extensions, by which code usually refers to it.
pub fn stem(path: &RepoPath) -> &str {
    path.file_name().trim_start_matches('.').split('.').next().unwrap_or_default()
}

/// Whether the file can affect what the program does, as tests and documentation cannot.
pub fn affects_behaviour(path: &RepoPath) -> bool {
    matches!(purpose::of(path), Purpose::Code | Purpose::CiAndPackaging)
}
