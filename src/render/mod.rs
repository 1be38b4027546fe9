//! A report as people and other programs read it: Markdown, SARIF and terminal text.

mod document;
mod finding;
mod inert;
mod sarif;
mod summary;
mod terminal;
#[cfg(test)]
mod tests;

pub use document::{Layout, document};
pub use finding::inline_comment;
pub use inert::{Links, code_block, inert};
pub use sarif::sarif;
pub use summary::{check_title, cost};
pub use terminal::{printable, terminal};
