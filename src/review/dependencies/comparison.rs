//! Compares the two versions of one lock file.

use super::findings;
use crate::change::parallel;
use crate::domain::ledger::Entry;
use crate::domain::{Cause, DependencyChange, Gap, LockFile, RepoPath};
use crate::git::FileText;
use crate::lockfile::{self, Format, Packages};

pub struct Comparison {
    pub old: Version,
    pub new: Version,
    pub added_to_manifests: String,
    /// They say which sources are expected where there was no such lock file.
    pub manifests: String,
    pub registry_settings: String,
}

pub struct Version {
    pub path: RepoPath,
    pub text: FileText,
}

pub struct Compared {
    pub file: LockFile,
    pub changes: Vec<DependencyChange>,
    pub raised: Vec<Entry>,
    /// The rules have read the new version.
    pub is_checked: bool,
    pub gap: Option<Gap>,
}

impl Version {
    /// The error completes "a lock file that".
    fn parse(&self) -> Result<Packages, String> {
        match (&self.text, Format::of(&self.path)) {
            (FileText::Text(text), Some(format)) => {
                format.parse(text).map_err(|error| format!("cannot be parsed ({error})"))
            }
            (FileText::Absent, _) | (FileText::Text(_), None) => Ok(Packages::default()),
            (FileText::TooLarge, _) => Err("is larger than 32 MiB".to_owned()),
            (FileText::OnlyPatch, _) => Err("the patch shows only in part".to_owned()),
        }
    }
}

impl Comparison {
    /// Blocks.
    pub fn run(self) -> Compared {
        let path = &self.new.path;
        let file = LockFile { path: path.clone(), changes: 0, unread: None };
        let mut compared =
            Compared { file, changes: Vec::new(), raised: Vec::new(), is_checked: false, gap: None };
        let Ok([old, new]) =
            <[_; 2]>::try_from(parallel::map(&[&self.old, &self.new], |version| version.parse()))
        else {
            return compared;
        };
        let new = match new {
            Ok(new) => new,
            Err(problem) => {
                compared.file.unread = Some(format!("a lock file that {problem}"));
                if old.is_ok() && self.may_hide_a_source() {
                    let detail = format!(
                        "`{path}` {problem}, so its packages are unread. Generate it again, or list it in `review.ignore`."
                    );
                    compared.gap = Some(Gap { cause: Cause::MissedItems, detail });
                }
                return compared;
            }
        };
        match &old {
            Ok(old) => compared.changes = lockfile::changes(path, old, &new),
            Err(problem) => {
                compared.file.unread = Some(format!("a lock file whose earlier version {problem}"))
            }
        }
        compared.file.changes = compared.changes.len();

        let old = old.unwrap_or_default();
        let mut manifests = self.added_to_manifests + &self.registry_settings;
        if old.all().is_empty() || self.old.path != self.new.path {
            manifests += &self.manifests;
        }
        compared.is_checked = true;
        let violations = lockfile::violations(&old, &new, &manifests);
        compared.raised = findings::entries(path, self.old.text.text(), self.new.text.text(), violations);
        compared
    }

    /// Package managers accept more than Tribunal does, such as conflict markers. So making a file unreadable must not
    /// get it past the rules. Only a new file without a single address is harmless.
    fn may_hide_a_source(&self) -> bool {
        match (&self.old.text, &self.new.text) {
            (FileText::Absent, FileText::Text(text)) => text.contains("://") || text.contains('\\'),
            _ => true,
        }
    }
}
