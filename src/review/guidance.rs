//! The maintainers' instructions for reviewers, read from the default branch so that the author cannot change them.

use std::collections::BTreeSet;

use minijinja::context;

use super::prompts;
use crate::change::{Change, Patterns};
use crate::config::{Policy, SETTINGS_PATH};
use crate::domain::RepoPath;
use crate::domain::memory::Memory;
use crate::domain::text::one_line;
use crate::git::{self, Checkout};

/// The one written for reviewers comes first, in case there is no room for all.
const FILE_NAMES: [&str; 3] = ["REVIEW.md", "AGENTS.md", "CLAUDE.md"];
/// The root folder, as `RepoPath::folder` returns it.
const ROOT: &str = "";

pub struct Guidance(Vec<Note>);

struct Note {
    scope: Scope,
    text: String,
}

enum Scope {
    Folder(String),
    Matching(Patterns),
}

impl Guidance {
    pub async fn load(checkout: &Checkout, policy: &Policy, change: &Change) -> Result<Self, git::Error> {
        let mut notes = Vec::new();
        if !policy.suppress.is_empty() {
            let kinds: Vec<_> = policy.suppress.iter().map(|kind| one_line(kind)).collect();
            let text = prompts::UNWANTED.fill(context! { kinds });
            notes.push(Note { scope: Scope::Folder(ROOT.to_owned()), text });
        }
        for path in &policy.paths {
            // Patterns were checked when the settings were read.
            if let Some(guidance) = &path.guidance
                && let Ok(patterns) = Patterns::new(std::slice::from_ref(&path.pattern))
            {
                let text = format!("### For files that match {}\n\n{}", path.pattern, guidance.trim());
                notes.push(Note { scope: Scope::Matching(patterns), text });
            }
        }
        for folder in folders(change) {
            let mut seen = Vec::new();
            for name in FILE_NAMES {
                let path =
                    RepoPath::new(if folder == ROOT { name.to_owned() } else { format!("{folder}/{name}") });
                let Some(bytes) = checkout.trusted_file(&path).await? else { continue };
                // CLAUDE.md is often a copy of AGENTS.md.
                if !seen.contains(&bytes) {
                    let scope = if folder == ROOT { "" } else { ", for the files below it" };
                    let text =
                        format!("### From {path}{scope}\n\n{}", String::from_utf8_lossy(&bytes).trim());
                    notes.push(Note { scope: Scope::Folder(folder.to_owned()), text });
                    seen.push(bytes);
                }
            }
        }
        Ok(Self(notes))
    }

    /// Adds what maintainers have said with `/tribunal remember`.
    pub fn with_notes(mut self, memories: &[Memory]) -> Self {
        let notes = memories.iter().filter(|memory| memory.dismissed.is_none());
        let list: String = notes.map(|note| format!("\n- {}", one_line(&note.decision.reason))).collect();
        if !list.is_empty() {
            let text = format!("### Notes that maintainers asked you to remember\n{list}");
            self.0.insert(0, Note { scope: Scope::Folder(ROOT.to_owned()), text });
        }
        self
    }

    pub fn for_paths(&self, paths: &[RepoPath]) -> Vec<&str> {
        let applies = |note: &&Note| match &note.scope {
            Scope::Folder(folder) => paths.iter().any(|path| path.is_under(folder)),
            Scope::Matching(patterns) => paths.iter().any(|path| patterns.matches(path)),
        };
        self.0.iter().filter(applies).map(|note| note.text.as_str()).collect()
    }
}

/// Every folder above a changed file, the root first.
fn folders(change: &Change) -> BTreeSet<&str> {
    let ancestors = change.files().iter().flat_map(|file| {
        std::iter::successors(Some(file.path.folder()), |folder| Some(folder.rsplit_once('/')?.0))
    });
    ancestors.chain([ROOT]).collect()
}

/// The changed files that configure later reviews once they are merged.
pub fn changed_config_files(change: &Change) -> Vec<RepoPath> {
    let names = change.files().iter().flat_map(|file| [Some(&file.path), file.renamed_from.as_ref()]);
    names.flatten().filter(|path| is_settings_or_guidance(path)).cloned().collect()
}

pub fn is_settings_or_guidance(path: &RepoPath) -> bool {
    path.as_str() == SETTINGS_PATH
        || path.file_name() == ".gitattributes"
        || FILE_NAMES.contains(&path.file_name())
}
