//! Source text as tree-sitter reads it: its definitions, its tokens and its syntax errors.

mod budget;
mod code_id;
mod hazards;
mod highlight;
mod language;
mod names;
mod outline;
mod query;
mod reformat;
mod source;
#[cfg(test)]
mod tests;
mod tokens;

use crate::domain::RepoPath;

pub use code_id::CodeTokens;
pub use highlight::{Highlight, highlight};
use language::Language;
pub use outline::{Definition, Outline};
pub use reformat::is_reformatting;
pub use source::Source;
pub use tokens::Token;

/// The definitions in a file, in the order in which they start. None in a language that is not known.
pub fn definitions(path: &RepoPath, text: &str) -> Vec<Definition> {
    Source::parse(path, text).map(|source| source.outline().definitions).unwrap_or_default()
}

pub fn is_python(path: &RepoPath, text: &str) -> bool {
    Language::of(path, text) == Some(Language::Python)
}
