//! Reads the changed lock files, with no model.

mod comparison;
mod findings;

use std::collections::BTreeSet;

use self::comparison::{Comparison, Version};
use crate::change::{self, Change};
use crate::domain::ledger::Entry;
use crate::domain::text::prefix;
use crate::domain::{Cause, DependencyChange, Gap, LineKind, LockFile, RepoPath, Review};
use crate::git::{self, ChangedPath, Checkout, FileText};
use crate::lockfile::{self, Format};

const MAX_LISTED_CHANGES: usize = 5000;
/// Both versions of all lock files.
const MAX_TOTAL_BYTES: usize = 256 << 20;
const MAX_LOCK_FILES: usize = 1000;
const MAX_MANIFEST_BYTES: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Dependencies {
    pub files: Vec<LockFile>,
    pub changes: Vec<DependencyChange>,
    /// An open entry for each finding of a rule.
    pub raised: Vec<Entry>,
    /// The files whose new version the rules could not read.
    unchecked: Vec<RepoPath>,
    gaps: Vec<Gap>,
}

impl Dependencies {
    pub async fn read(checkout: &Checkout, change: &Change) -> Result<Self, git::Error> {
        let excluded = &change.manifest().excluded;
        let is_waived = |path: &RepoPath| {
            let found = excluded.binary_search_by(|file| file.path.cmp(path));
            found.is_ok_and(|index| change::is_waived(&excluded[index].reason))
        };
        let changed = checkout.changed_paths(|path| Format::of(path).is_some() && !is_waived(path));
        let mut all = Self::default();
        if changed.len() > MAX_LOCK_FILES {
            all.add_limit_gap(&format!("more than {MAX_LOCK_FILES} lock files"));
            return Ok(all);
        }
        let added_to_manifests = lines_added_to_manifests(change);
        let mut bytes = 0;
        for (old_path, path) in pair(&changed) {
            let [mut old, new] = checkout.versions(old_path, path).await?;
            if path.file_name() == "npm-shrinkwrap.json" && matches!(old, FileText::Absent) {
                // It takes the place of the `package-lock.json` beside it, even if that stays.
                let replaced =
                    checkout.files().read_before(&in_folder(path.folder(), "package-lock.json")).await;
                old = replaced.map_or(FileText::Absent, FileText::Text);
            }
            bytes += old.text().len() + new.text().len();
            if bytes > MAX_TOTAL_BYTES {
                all.add_limit_gap(&format!("more than {} MiB of lock files", MAX_TOTAL_BYTES >> 20));
                break;
            }
            let comparison = Comparison {
                added_to_manifests: added_to_manifests.clone(),
                manifests: files_near(checkout, path, &lockfile::MANIFESTS).await,
                registry_settings: files_near(checkout, path, &lockfile::REGISTRY_SETTINGS).await,
                old: Version { path: old_path.clone(), text: old },
                new: Version { path: path.clone(), text: new },
            };
            let one = tokio::task::spawn_blocking(move || comparison.run()).await?;
            if !one.is_checked {
                all.unchecked.push(path.clone());
            }
            all.files.push(one.file);
            all.changes.extend(one.changes);
            all.changes.sort_by_key(|change| change.change);
            all.changes.truncate(MAX_LISTED_CHANGES);
            all.raised.extend(one.raised);
            all.gaps.extend(one.gap);
        }
        Ok(all)
    }

    /// Whether a rule's finding in this file would have been raised, if its cause were still there.
    pub fn has_checked(&self, path: &RepoPath) -> bool {
        self.gaps.is_empty() && !self.unchecked.contains(path)
    }

    pub fn add_to(self, review: &mut Review) {
        review.lock_files = self.files;
        review.dependencies = self.changes;
        review.gaps.extend(self.gaps);
    }

    /// For a briefing.
    pub fn describe(&self) -> String {
        let line = |DependencyChange { name, from, to, change, path }: &DependencyChange| {
            let versions = Vec::from_iter(from.iter().chain(to).map(String::as_str)).join(" -> ");
            format!("- {change} {name} {versions} ({path})\n")
        };
        let unread = self.files.iter().filter(|file| file.unread.is_some());
        unread
            .map(|file| format!("- {} could not be read\n", file.path))
            .chain(self.changes.iter().map(line))
            .collect()
    }

    fn add_limit_gap(&mut self, what: &str) {
        let detail =
            format!("The change has {what}. Split it, or list those that need no review in `review.ignore`.");
        self.gaps.push(Gap { cause: Cause::TooLarge, detail });
    }
}

/// Each lock file, after the one that it is compared with. That is a deleted one for a file that has moved, or that
/// takes the place of another package manager's.
fn pair(changed: &[ChangedPath]) -> Vec<(&RepoPath, &RepoPath)> {
    let ecosystem = |path: &RepoPath| Format::of(path).map(Format::ecosystem);
    let mut deleted: Vec<_> = changed.iter().filter(|it| it.is_deleted).map(|it| &it.path).collect();
    let mut pairs = Vec::new();
    for ChangedPath { path, is_added, .. } in changed.iter().filter(|it| !it.is_deleted) {
        let in_same_folder =
            deleted.iter().position(|old| old.folder() == path.folder() && ecosystem(old) == ecosystem(path));
        let replaced =
            in_same_folder.or_else(|| deleted.iter().position(|old| old.file_name() == path.file_name()));
        match replaced {
            Some(index) if *is_added => pairs.push((deleted.remove(index), path)),
            _ => pairs.push((path, path)),
        }
    }
    pairs.extend(deleted.into_iter().map(|path| (path, path)));
    pairs
}

fn in_folder(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

fn lines_added_to_manifests(change: &Change) -> String {
    let manifests = change.files().iter().filter(|file| lockfile::is_manifest(&file.path));
    let lines = manifests.flat_map(|file| &file.hunks).flat_map(|hunk| &hunk.lines);
    let added: String =
        lines.filter(|line| line.kind == LineKind::Added).map(|line| format!("{}\n", line.text)).collect();
    prefix(&added, MAX_MANIFEST_BYTES).to_owned()
}

/// The text of the files with these names, in a lock file's folder and at the root.
async fn files_near(checkout: &Checkout, path: &RepoPath, names: &[&str]) -> String {
    let mut text = String::new();
    for folder in BTreeSet::from(["", path.folder()]) {
        for name in names {
            text += &checkout.files().read(&in_folder(folder, name)).await.unwrap_or_default();
            text += "\n";
        }
    }
    prefix(&text, MAX_MANIFEST_BYTES).to_owned()
}
