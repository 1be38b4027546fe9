//! Decides how deeply each item is reviewed, so that cost follows risk.

use std::collections::{BTreeMap, BTreeSet};

use crate::change::{Change, Content, Patterns, Portion};
use crate::config::Policy;
use crate::domain::{Depth, Item, ItemId, RepoPath};

/// Up to this much prose and data goes to the panel along with the code. More gets a quick review of its own.
const MAX_JOINED_LINES: usize = 300;
const MAX_JOINED_FILES: usize = 5;

/// The depth that each changed file needs.
pub struct Depths(BTreeMap<RepoPath, FileDepth>);

struct FileDepth {
    depth: Depth,
    cause: Cause,
}

enum Cause {
    Content(Content),
    Setting,
    NamedPanel,
    PathPattern(String),
}

/// Items, by how they are reviewed. Those in neither list only changed in formatting.
#[derive(Default)]
pub struct ItemsByDepth {
    /// For the sweeps and the panel.
    pub thorough: Vec<ItemId>,
    pub quick: Vec<ItemId>,
}

impl Depths {
    pub fn new(policy: &Policy, change: &Change) -> Self {
        // Patterns were checked when the settings were read.
        let rules = policy.paths.iter().filter_map(|rule| {
            let patterns = Patterns::new(std::slice::from_ref(&rule.pattern)).ok()?;
            Some((patterns, rule.depth?.depth()?, &rule.pattern))
        });
        let rules: Vec<_> = rules.collect();

        let mut depths = BTreeMap::new();
        for file in change.files() {
            let content = change.content_of(&file.path);
            let mut chosen = match policy.depth.depth() {
                Some(depth) => FileDepth { depth, cause: Cause::Setting },
                None => FileDepth { depth: content.depth(), cause: Cause::Content(content) },
            };
            if chosen.depth == Depth::None && policy.panel.is_some() {
                chosen = FileDepth { depth: Depth::Quick, cause: Cause::NamedPanel };
            }
            for (patterns, depth, pattern) in &rules {
                let mut paths = [&file.path].into_iter().chain(&file.renamed_from);
                if paths.any(|it| patterns.matches(it)) && *depth > chosen.depth {
                    chosen = FileDepth { depth: *depth, cause: Cause::PathPattern((*pattern).clone()) };
                }
            }
            depths.insert(file.path.clone(), chosen);
        }
        Self(depths)
    }

    pub fn of(&self, path: &RepoPath) -> Depth {
        self.0.get(path).map_or(Depth::Standard, |file| file.depth)
    }

    pub fn has_deep_file(&self, portion: &Portion) -> bool {
        portion.paths().iter().any(|path| self.of(path) == Depth::Deep)
    }

    /// The greatest depth among `items`, and why. `subject` is such as "the change".
    pub fn explain(&self, items: &[&Item], subject: &str) -> (Depth, String) {
        let files: Vec<_> = items.iter().filter_map(|item| self.0.get(&item.path)).collect();
        let Some(deepest) = files.iter().max_by_key(|file| file.depth) else {
            return (Depth::None, "there is nothing to review".to_owned());
        };
        let reason = match &deepest.cause {
            Cause::Setting => "it was asked for".to_owned(),
            Cause::NamedPanel => "the panel is named explicitly".to_owned(),
            Cause::PathPattern(pattern) => format!("[[paths]] sets it for {pattern}"),
            Cause::Content(content) if deepest.depth >= Depth::Standard => {
                format!("{subject} holds {content}")
            }
            Cause::Content(_) => {
                let names = files.iter().filter_map(|file| match file.cause {
                    Cause::Content(content) => Some(content.to_string()),
                    _ => None,
                });
                let names = Vec::from_iter(names.collect::<BTreeSet<_>>());
                format!("{subject} holds only {}", names.join(" and "))
            }
        };
        (deepest.depth, reason)
    }

    pub fn divide(&self, items: &[&Item]) -> ItemsByDepth {
        let at = |wanted: fn(Depth) -> bool| -> Vec<&Item> {
            items.iter().copied().filter(|item| wanted(self.of(&item.path))).collect()
        };
        let mut thorough = at(|depth| depth >= Depth::Standard);
        let mut quick = at(|depth| depth == Depth::Quick);

        let lines: usize = quick.iter().map(|item| item.lines).sum();
        let files: BTreeSet<_> = quick.iter().map(|item| &item.path).collect();
        if !thorough.is_empty() && lines <= MAX_JOINED_LINES && files.len() <= MAX_JOINED_FILES {
            thorough.append(&mut quick);
            thorough.sort_by_key(|item| item.id);
        }
        let ids = |items: Vec<&Item>| items.iter().map(|item| item.id).collect();
        ItemsByDepth { thorough: ids(thorough), quick: ids(quick) }
    }
}
