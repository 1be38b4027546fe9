//! What kind of content a changed file holds, which decides how deep its review has to be. When in doubt, it is code.

#[cfg(test)]
mod tests;

use super::file_type::{is_data, is_generated, is_prose, is_script, keeps_its_mode, names, paths};
use super::purpose::{extension, is_listed};
use super::{syntax, view};
use crate::domain::{Depth, Encoding, FileDiff};

/// Displayed as in "quick: the change holds only prose and data".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Content {
    /// Source, tests, CI, settings, guidance for agents, and whatever is not known to be something else.
    Code,
    Prose,
    Data,
    /// The default branch's copy says so in its header.
    #[strum(to_string = "generated files")]
    Generated,
    /// The file moves, and stays the same kind of file with the same bytes.
    #[strum(to_string = "renames")]
    Rename,
    /// Nothing changes but LF to CRLF, or the reverse.
    #[strum(to_string = "changed line endings")]
    LineEndings,
    /// The parser finds the same tokens before and after.
    Reformatting,
}

impl Content {
    /// The least depth at which it is reviewed when the setting is `auto`.
    pub fn depth(self) -> Depth {
        match self {
            Self::Code => Depth::Standard,
            Self::Prose | Self::Data | Self::Generated | Self::Rename | Self::LineEndings => Depth::Quick,
            Self::Reformatting => Depth::None,
        }
    }

    pub(super) fn of(file: &FileDiff) -> Self {
        if !keeps_its_mode(file) {
            Self::Code
        } else if is_reformatting(file) {
            Self::Reformatting
        } else if paths(file).any(names::is_read_by_tools) {
            Self::Code
        } else if file.renamed_from.is_none() && view::changes_only_line_endings(file) {
            // A carriage return breaks a shell script, and the line that names any script's interpreter.
            let is_shell = is_listed("bash sh zsh", &extension(&file.path));
            if is_shell || is_script(file) { Self::Code } else { Self::LineEndings }
        } else if is_pure_rename(file) {
            Self::Rename
        } else if is_data(file) || view::changes_only_outputs(file) {
            Self::Data
        } else if is_prose(file) {
            Self::Prose
        } else if is_generated(file) {
            Self::Generated
        } else {
            Self::Code
        }
    }
}

fn is_reformatting(file: &FileDiff) -> bool {
    let (Some(old), Some(new)) = (&file.old_text, &file.new_text) else { return false };
    file.renamed_from.is_none()
        && [file.old_encoding, file.new_encoding] == [Some(Encoding::Utf8); 2]
        && !names::is_test_input(&file.path)
        && syntax::is_reformatting(&file.path, old, new)
}

fn is_pure_rename(file: &FileDiff) -> bool {
    file.hunks.is_empty()
        && file.renamed_from.as_ref().is_some_and(|old| names::is_same_kind(old, &file.path))
}
