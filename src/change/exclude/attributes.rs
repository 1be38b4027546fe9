//! One attribute's value for any path, by the rules of `.gitattributes`.

use std::collections::HashMap;

use globset::{Glob, GlobBuilder, GlobSet};

use crate::domain::RepoPath;

pub struct Attribute {
    by_folder: HashMap<String, Rules>,
}

struct Rules {
    globs: GlobSet,
    /// One for each glob. `None` stands for `!name`, which takes an earlier value back.
    values: Vec<Option<bool>>,
}

impl Attribute {
    /// Invalid lines are skipped, as git does. That can only cause more files to be reviewed.
    pub fn read(name: &str, files: &[(RepoPath, String)]) -> Self {
        let rules = |text: &str| {
            let lines = text.trim_start_matches('\u{feff}').lines();
            let (globs, values): (Vec<_>, Vec<_>) = lines.filter_map(|line| rule(name, line)).unzip();
            Some(Rules { globs: GlobSet::new(globs).ok()?, values })
        };
        let by_folder =
            files.iter().filter_map(|(path, text)| Some((path.folder().to_owned(), rules(text)?)));
        Self { by_folder: by_folder.collect() }
    }

    /// The nearest `.gitattributes` that matches `path` decides, by its last matching line.
    pub fn of(&self, path: &RepoPath) -> Option<bool> {
        let path = path.as_str();
        let nested =
            path.rmatch_indices('/').filter_map(|(at, _)| Some((path.get(..at)?, path.get(at + 1..)?)));
        nested.chain([("", path)]).find_map(|(folder, rest)| {
            let rules = self.by_folder.get(folder)?;
            rules.values.get(rules.globs.matches(rest).into_iter().max()?).copied()
        })?
    }
}

fn rule(name: &str, line: &str) -> Option<(Glob, Option<bool>)> {
    let line = line.trim();
    if line.starts_with(['#', '!']) || line.starts_with("[attr]") {
        return None;
    }
    let (pattern, settings) = match line.strip_prefix('"') {
        Some(quoted) => quoted.split_once('"')?,
        None => line.split_once(char::is_whitespace)?,
    };
    let value = settings.split_whitespace().rev().find_map(|setting| match setting.split_once(name)? {
        ("", "" | "=true") => Some(Some(true)),
        ("-", "") | ("", "=false") => Some(Some(false)),
        ("!", "") => Some(None),
        _ => None,
    })?;

    let anywhere = if pattern.contains('/') { "" } else { "**/" };
    let pattern =
        pattern.trim_start_matches('/').replace("[[:space:]]", " ").replace('{', r"\{").replace('}', r"\}");
    let glob = GlobBuilder::new(&format!("{anywhere}{pattern}")).literal_separator(true).build().ok()?;
    Some((glob, value))
}
