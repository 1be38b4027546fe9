//! A report as people and other programs read it: Markdown, SARIF and terminal text.

mod cross;
mod dependencies;
mod document;
mod finding;
mod next_steps;
mod notion;
mod proof;
mod replies;
mod sanitize;
mod sarif;
mod summary;
mod table;
mod terminal;
#[cfg(test)]
mod tests;

pub use cross::{Destination, cross_review, fix};
pub use dependencies::dependency_counts;
pub use document::{Layout, Medium, document};
pub use finding::inline_comment;
pub use next_steps::who_may_dismiss;
pub use notion::notion_page;
pub use proof::{proof, proof_summary};
pub use replies::{concession, rule_stands, settings_table, thread_reply};
pub use sanitize::{Links, code_block, code_span, fenced, line, sanitize};
pub use sarif::sarif;
pub use summary::{
    SECTIONS, action, caveat, check_title, closed_by, cost, depth, hold, retry, revert, section, strategy,
};
pub use table::table;
pub use terminal::{plain_text, printable, pull_findings, terminal};
