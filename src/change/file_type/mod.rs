//! Tells data, prose, scripts and generated files apart, by their names and their text.

mod generated;
pub mod names;

use super::purpose::{self, Purpose, extension, is_listed};
use crate::domain::{FileDiff, FileMode, FileStatus, RepoPath};
pub use generated::has_generated_header;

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

/// The file's name, and its old one if it had another.
pub fn paths(file: &FileDiff) -> impl Iterator<Item = &RepoPath> {
    std::iter::once(&file.path).chain(&file.renamed_from)
}

/// False for links and submodules, since their meaning depends on their location.
pub fn keeps_its_mode(file: &FileDiff) -> bool {
    use FileMode::{Executable, Regular};
    matches!(
        (file.old_mode, file.new_mode),
        (Some(Regular) | None, Some(Regular) | None) | (Some(Executable), Some(Executable) | None)
    )
}

pub fn is_script(file: &FileDiff) -> bool {
    file.new_mode == Some(FileMode::Executable)
        || [&file.old_text, &file.new_text].into_iter().flatten().any(|text| text.starts_with("#!"))
}

pub fn is_data(file: &FileDiff) -> bool {
    // The text before the change decides, so that padding a file does not turn it into data.
    let text = file.old_text.as_deref().or(file.new_text.as_deref()).unwrap_or_default();
    let is_large = text.len() >= LARGE_FILE_BYTES;
    let is_deleted = file.status == FileStatus::Deleted;
    let is_data_at = |path: &RepoPath| {
        let is_kept_as_data = names::suggests_data(path) || names::is_test_input(path);
        let has_records = is_listed(DATA_EXTENSIONS, &extension(path));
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
pub fn is_json_or_xml(file: &FileDiff) -> bool {
    !is_script(file) && paths(file).all(|path| is_listed("json xml", &extension(path)))
}

fn is_named_as_prose(path: &RepoPath) -> bool {
    let may_be_settings = extension(path) == "txt" && names::suggests_settings(path);
    purpose::of(path) == Purpose::Documentation
        && !may_be_settings
        && (is_listed(PROSE_EXTENSIONS, &extension(path))
            || is_listed(PROSE_NAMES, &path.file_name().to_ascii_lowercase()))
}

pub fn is_prose(file: &FileDiff) -> bool {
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
pub fn is_generated(file: &FileDiff) -> bool {
    file.is_marked_generated
        && file.renamed_from.is_none()
        && file.new_text.as_deref().is_none_or(has_generated_header)
}
