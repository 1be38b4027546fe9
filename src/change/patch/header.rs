//! What the lines above a file's hunks say about it.

use super::names::{self, Label};
use super::{FilePatch, Fragment, Problem, Version};
use crate::domain::{FileMode, RepoPath, Side};

/// Git's id of the empty file, under SHA-1 and SHA-256.
const EMPTY_BLOBS: [&str; 2] = [
    "e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    "473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
];

#[derive(Default)]
pub struct Header {
    /// The name on the `diff --git` or `Binary files` line.
    pub name: Option<RepoPath>,
    pub labels: Option<(Label, Label)>,
    pub opaque: bool,
    old: SideInfo,
    new: SideInfo,
    copied: bool,
}

#[derive(Default)]
struct SideInfo {
    name: Option<Vec<u8>>,
    mode: Option<FileMode>,
    id: Option<String>,
    missing: bool,
}

impl Header {
    /// Parses `line` and returns true if it is one of git's extended headers, or marks a binary change.
    pub fn parse_line(&mut self, line: &[u8]) -> bool {
        let after = |start: &str| line.strip_prefix(start.as_bytes());
        if let Some(text) = after("old mode ") {
            self.old.mode = mode(text);
        } else if let Some(text) = after("new mode ") {
            self.new.mode = mode(text);
        } else if let Some(text) = after("deleted file mode ") {
            self.old.mode = mode(text);
            self.new.missing = true;
        } else if let Some(text) = after("new file mode ") {
            self.new.mode = mode(text);
            self.old.missing = true;
        } else if let Some(name) = after("rename from ").or(after("copy from ")) {
            self.old.name = Some(names::whole(name));
            self.copied = line.starts_with(b"copy");
        } else if let Some(name) = after("rename to ").or(after("copy to ")) {
            self.new.name = Some(names::whole(name));
        } else if let Some(text) = after("index ") {
            self.parse_index(&String::from_utf8_lossy(text));
        } else if after("Binary files ").or(after("GIT binary patch")).is_some() {
            self.opaque = true;
        } else {
            return after("similarity index ").or(after("dissimilarity index ")).is_some();
        }
        true
    }

    fn parse_index(&mut self, text: &str) {
        let (ids, both) = text.split_once(' ').unwrap_or((text, ""));
        if let Some((old, new)) = ids.split_once("..") {
            for (info, id) in [(&mut self.old, old), (&mut self.new, new)] {
                info.id = Some(id.to_owned()).filter(|id| id.bytes().any(|digit| digit != b'0'));
                info.mode = info.mode.or(mode(both.as_bytes()));
            }
        }
    }

    pub fn into_file(mut self, fragments: Vec<Fragment>) -> Result<FilePatch, Problem> {
        if fragments.is_empty() && !self.is_complete_without_hunks() {
            return Err(Problem::NoHunks);
        }
        if let Some((old, new)) = &self.labels {
            let is_empty = |side| fragments.iter().all(|fragment| fragment.lines(side).next().is_none());
            self.old.missing |= old.name.is_none() || old.at_epoch && is_empty(Side::Old);
            self.new.missing |= new.name.is_none() || new.at_epoch && is_empty(Side::New);
            if self.name.is_none() || old.name.is_some() && new.name.is_some() {
                self.name = names::common(old.name.as_deref(), new.name.as_deref());
            }
        }
        let version = |info: SideInfo| {
            let path = info.name.map_or_else(|| self.name.clone(), |name| names::path(&name));
            let version = Version { path: path.ok_or(Problem::Name)?, mode: info.mode, id: info.id };
            Ok((!info.missing).then_some(version))
        };
        let (old, new) = (version(self.old)?, version(self.new)?);
        let path = new.as_ref().or(old.as_ref()).ok_or(Problem::Name)?.path.clone();
        let label = self.labels.and_then(|(_, new)| names::path(&new.name?));
        Ok(FilePatch { path, label, old, new, copied: self.copied, opaque: self.opaque, fragments })
    }

    /// Whether this is a whole change without any hunk: a binary or empty file, a rename or a change of mode.
    fn is_complete_without_hunks(&self) -> bool {
        let is_empty = |info: &SideInfo| {
            info.id.as_ref().is_none_or(|id| EMPTY_BLOBS.iter().any(|empty| empty.starts_with(id)))
        };
        let same_text = self.old.id == self.new.id || is_empty(&self.old) && is_empty(&self.new);
        let says_something = self.old.mode != self.new.mode || self.new.name.is_some();
        self.opaque || self.labels.is_none() && same_text && says_something
    }
}

fn mode(text: &[u8]) -> Option<FileMode> {
    match text.trim_ascii() {
        b"100644" | b"100664" => Some(FileMode::Regular),
        b"100755" => Some(FileMode::Executable),
        b"120000" => Some(FileMode::Symlink),
        b"160000" => Some(FileMode::Submodule),
        _ => None,
    }
}
