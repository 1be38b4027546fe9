//! Divides a portion into sweeps: parts small enough to be read line by line, with related files together.

use std::collections::HashSet;

use super::{identifiers, own_name};
use crate::change::{Change, Portion};
use crate::domain::RepoPath;

const MAX_FILES: usize = 5;
const MAX_LINES: usize = 500;
/// Shorter names are too often the same by chance.
const MIN_NAME_BYTES: usize = 4;

struct File<'a> {
    path: &'a RepoPath,
    subject: String,
    changed_lines: usize,
    /// The names of its changed definitions.
    defines: HashSet<&'a str>,
    /// The identifiers in its diff.
    mentions: HashSet<&'a str>,
}

pub fn fits_one_sweep(portion: &Portion) -> bool {
    portion.paths().len() <= MAX_FILES && portion.changed_lines() <= MAX_LINES
}

impl Change {
    /// Together they show every line of `portion` once.
    pub fn sweeps(&self, portion: &Portion) -> Vec<Portion> {
        let files = self.describe_files(portion);
        // A file and its test come first, then files that use each other, then neighbours, then any that fit.
        let relations: [fn(&File<'_>, &File<'_>) -> bool; 4] = [
            |a, b| a.subject == b.subject,
            |a, b| !a.defines.is_disjoint(&b.mentions) || !b.defines.is_disjoint(&a.mentions),
            |a, b| a.path.folder() == b.path.folder(),
            |_, _| true,
        ];
        let mut groups: Vec<Vec<&File<'_>>> = files.iter().map(|file| vec![file]).collect();
        for related in relations {
            groups = join_related(groups, related);
        }
        let mut sweeps = Vec::new();
        for group in groups {
            let paths: Vec<_> = group.iter().map(|file| file.path.clone()).collect();
            split_long(portion.only(&paths), &mut sweeps);
        }
        sweeps
    }

    fn describe_files<'a>(&'a self, portion: &'a Portion) -> Vec<File<'a>> {
        let mut files = Vec::new();
        for (path, lines) in portion.lines_by_file() {
            let items = self.by_path.get(path).map_or(&[][..], |&index| self.items_of(index));
            let names = items.iter().filter_map(|item| item.symbol.as_deref()).map(own_name);
            files.push(File {
                path,
                subject: subject_of(path),
                changed_lines: lines.iter().filter(|line| line.is_changed()).count(),
                defines: names.filter(|name| name.len() >= MIN_NAME_BYTES).collect(),
                mentions: lines.iter().flat_map(|line| identifiers(&line.text)).collect(),
            });
        }
        files
    }
}

/// Moves each group into the first earlier one that has a related file and room for it.
fn join_related<'a, 'b>(
    groups: Vec<Vec<&'a File<'b>>>,
    related: fn(&File<'_>, &File<'_>) -> bool,
) -> Vec<Vec<&'a File<'b>>> {
    let mut joined: Vec<Vec<&File<'_>>> = Vec::new();
    for group in groups {
        let accepts = |earlier: &&mut Vec<&File<'_>>| {
            let lines: usize = earlier.iter().chain(&group).map(|file| file.changed_lines).sum();
            earlier.len() + group.len() <= MAX_FILES
                && lines <= MAX_LINES
                && earlier.iter().any(|a| group.iter().any(|b| related(a, b)))
        };
        match joined.iter_mut().find(accepts) {
            Some(earlier) => earlier.extend(group),
            None => joined.push(group),
        }
    }
    joined
}

/// Cuts one long file, between definitions where that is possible.
fn split_long(portion: Portion, sweeps: &mut Vec<Portion>) {
    let lines = portion.changed_lines();
    if lines <= MAX_LINES {
        sweeps.push(portion);
        return;
    }
    // It is cut by bytes, so it aims below the limit to allow for lines of unequal length.
    for part in portion.split(portion.size() * (MAX_LINES * 9 / 10) / lines) {
        if part.changed_lines() < lines { split_long(part, sweeps) } else { sweeps.push(part) }
    }
}

/// `cart` for `cart.c`, `cart.h`, `test_cart.py`, `cart.spec.ts` and `CartTest.java`.
fn subject_of(path: &RepoPath) -> String {
    let stem = super::stem(path).to_lowercase();
    let stem = stem.strip_prefix("test_").unwrap_or(&stem);
    let bare = ["tests", "test", "spec"].iter().find_map(|suffix| stem.strip_suffix(suffix)).unwrap_or(stem);
    match bare.trim_end_matches(['_', '-']) {
        // These names say nothing without their folder.
        "" | "mod" | "index" | "main" | "lib" | "__init" => path.folder().to_owned(),
        subject => subject.to_owned(),
    }
}
