//! What kind of content a changed file holds, which decides how deep its review has to be. When in doubt, it is code.

mod generated;
mod names;
#[cfg(test)]
mod tests;

use super::purpose::{self, Purpose, listed};
use super::{Change, syntax, view};
use crate::domain::{Depth, Encoding, FileDiff, FileMode, FileStatus, RepoPath};
pub use generated::has_generated_header;
use names::extension;

/// Settings are written by hand, and do not grow to this size.
const LARGE_FILE_BYTES: usize = 128 * 1024;

/// Formats that hold nothing but records.
const DATA_EXTENSIONS: &str = "arff csv fasta fastq geojson har jsonl log ndjson psv topojson tsv";
/// Not MDX, which is JavaScript too.
const PROSE_EXTENSIONS: &str = "adoc markdown md rst txt";
const PROSE_NAMES: &str = "authors changelog license notice readme";
/// With these, a page runs code when it is built or viewed.
const CODE_IN_PROSE: [&str; 10] = [
    "<script",
    "<?php",
    "{%",
    "```{",
    ".. raw::",
    ".. exec",
    ".. ipython::",
    ".. jupyter-execute::",
    ".. plot::",
    ".. testcode::",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Content {
    /// Source, tests, CI, settings, guidance for agents, and whatever is not known to be something else.
    Code,
    Prose,
    Data,
    /// The default branch's copy says so in its header.
    Generated,
    /// The file moves, and stays the same kind of file with the same bytes.
    Rename,
    /// Nothing changes but LF to CRLF, or the reverse.
    LineEndings,
    /// The parser finds the same tokens before and after.
    Reformatting,
}

impl Content {
    /// For a sentence such as "quick: the change holds only prose and data".
    pub fn name(self) -> &'static str {
        match self {
            Self::Code => "code",
            Self::Prose => "prose",
            Self::Data => "data",
            Self::Generated => "generated files",
            Self::Rename => "renames",
            Self::LineEndings => "changed line endings",
            Self::Reformatting => "reformatting",
        }
    }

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
            let is_shell = listed("bash sh zsh", &extension(&file.path));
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

impl Change {
    pub fn content_of(&self, path: &RepoPath) -> Content {
        self.by_path.get(path).map_or(Content::Code, |&file| self.contents[file])
    }
}

/// The file's name, and its old one if it had another.
fn paths(file: &FileDiff) -> impl Iterator<Item = &RepoPath> {
    std::iter::once(&file.path).chain(&file.renamed_from)
}

/// Links and submodules never do, since what they mean depends on where they are.
fn keeps_its_mode(file: &FileDiff) -> bool {
    use FileMode::{Executable, Regular};
    matches!(
        (file.old_mode, file.new_mode),
        (Some(Regular) | None, Some(Regular) | None) | (Some(Executable), Some(Executable) | None)
    )
}

fn is_script(file: &FileDiff) -> bool {
    file.new_mode == Some(FileMode::Executable)
        || [&file.old_text, &file.new_text].into_iter().flatten().any(|text| text.starts_with("#!"))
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

pub(super) fn is_data(file: &FileDiff) -> bool {
    // The text before the change decides, so that padding a file does not turn it into data.
    let text = file.old_text.as_deref().or(file.new_text.as_deref()).unwrap_or_default();
    let is_large = text.len() >= LARGE_FILE_BYTES;
    let is_deleted = file.status == FileStatus::Deleted;
    let is_data_at = |path: &RepoPath| {
        let is_kept_as_data = names::suggests_data(path) || names::is_test_input(path);
        let has_records = listed(DATA_EXTENSIONS, &extension(path));
        if names::suggests_settings(path) {
            return has_records && is_large && (is_deleted || is_kept_as_data);
        }
        match extension(path).as_str() {
            // Settings are an object, never a list.
            "json" if text.trim_start().starts_with('[') => is_large || is_kept_as_data,
            "json" => is_large && (is_deleted || is_kept_as_data),
            "xml" => is_large && (is_deleted || names::is_test_input(path)),
            "dat" | "txt" => is_large && !is_named_as_prose(path),
            _ => has_records,
        }
    };
    keeps_its_mode(file)
        && !is_script(file)
        && paths(file).all(|path| is_data_at(path) && !names::is_read_by_tools(path))
}

/// Formats that programs write as one line, and that hold no source code.
pub(super) fn is_json_or_xml(file: &FileDiff) -> bool {
    !is_script(file) && paths(file).all(|path| listed("json xml", &extension(path)))
}

fn is_named_as_prose(path: &RepoPath) -> bool {
    let may_be_settings = extension(path) == "txt" && names::suggests_settings(path);
    purpose::of(path) == Purpose::Documentation
        && !may_be_settings
        && (listed(PROSE_EXTENSIONS, &extension(path))
            || listed(PROSE_NAMES, &path.file_name().to_ascii_lowercase()))
}

fn is_prose(file: &FileDiff) -> bool {
    let holds_code = |text: &str| {
        let text = text.to_ascii_lowercase();
        CODE_IN_PROSE.iter().any(|start| text.contains(start))
    };
    paths(file).all(is_named_as_prose)
        && !is_script(file)
        && !file.new_text.as_deref().is_some_and(holds_code)
        && !file.lines().any(|line| holds_code(&line.text))
}

/// A file that loses its header is written by hand from then on.
fn is_generated(file: &FileDiff) -> bool {
    file.is_marked_generated
        && file.renamed_from.is_none()
        && file.new_text.as_deref().is_none_or(has_generated_header)
}
