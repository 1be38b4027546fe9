//! The code that a briefing shows besides the diff: surrounding code, uses of changed definitions, and changes that the
//! diff cannot show.

use std::collections::{BTreeMap, BTreeSet};

use crate::change::context::{Extent, affects_behaviour, identifiers, own_name, stem};
use crate::change::{Change, Portion};
use crate::domain::text::{count, shorten};
use crate::domain::{Depth, FileStatus, Item, RepoPath};
use crate::git::{self, Checkout, Match, ReadError, Search};
use crate::review::fitting::Fitting;
use crate::review::work::Work;

/// The code around a diff takes at most this much, apart from the files of a deep review.
const MAX_CODE_BYTES: usize = 40_000;
const MAX_DEEP_CODE_BYTES: usize = 200_000;
const MAX_USES_BYTES: usize = 6_000;
const MAX_USES_OF_A_NAME: usize = 8;
/// A name with more uses than this is probably shared by unrelated things, so only its nearest uses are listed.
const COMMON_NAME_USES: usize = 40;
const MAX_USES_OF_A_COMMON_NAME: usize = 2;
const MAX_USE_BYTES: usize = 140;
const MAX_MATCHES: usize = 20_000;
/// All names are looked for in one search, whose pattern has a limit.
const MAX_PATTERN_BYTES: usize = 2_000;
const MIN_NAME_BYTES: usize = 3;

#[derive(Default)]
pub struct RelatedCode {
    /// By the name that is used.
    uses: BTreeMap<String, Vec<Match>>,
    /// The search stopped at its limit, or left names out.
    uses_are_partial: bool,
    deep_files: BTreeSet<RepoPath>,
    /// The changed files that are neither tests nor documents.
    source_files: BTreeSet<RepoPath>,
    pub is_later_push: bool,
    pub indirect_changes: String,
}

impl RelatedCode {
    pub async fn load(checkout: &Checkout, change: &Change, work: &Work) -> Result<Self, git::Error> {
        let paths = change.files().iter().map(|file| &file.path);
        let mut related_code = Self {
            source_files: paths.clone().filter(|path| affects_behaviour(path)).cloned().collect(),
            deep_files: paths.filter(|path| work.depths.of(path) == Depth::Deep).cloned().collect(),
            is_later_push: work.carried > 0,
            indirect_changes: work.indirect_changes.clone(),
            ..Self::default()
        };
        let ids = work.by_depth.thorough.iter().chain(&work.by_depth.quick);
        let items: Vec<&Item> = ids.filter_map(|id| change.manifest().item(*id)).collect();
        let names = items.iter().filter_map(|item| related_code.used_name(change, item)).collect();
        related_code.find_uses(checkout, &names, &items.iter().map(|item| &item.path).collect()).await?;
        Ok(related_code)
    }

    async fn find_uses(
        &mut self,
        checkout: &Checkout,
        names: &BTreeSet<&str>,
        under_review: &BTreeSet<&RepoPath>,
    ) -> Result<(), git::Error> {
        let mut pattern = String::new();
        for name in names {
            if pattern.len() + name.len() >= MAX_PATTERN_BYTES {
                self.uses_are_partial = true;
                break;
            }
            pattern += &format!("|{name}");
        }
        let Some(pattern) = pattern.strip_prefix('|').map(str::to_owned) else { return Ok(()) };
        let search = Search { pattern, whole_word: true, max_matches: MAX_MATCHES, ..Search::default() };
        let found = match checkout.workspace().search(search).await {
            Ok(found) => found,
            Err(ReadError::Git(error)) => return Err(error),
            Err(_) => {
                self.uses_are_partial = true;
                return Ok(());
            }
        };
        self.uses_are_partial |= found.more;
        for used in found.matches.iter().filter(|it| !under_review.contains(&it.path)) {
            for name in identifiers(&used.text).filter(|word| names.contains(word)).collect::<BTreeSet<_>>() {
                let text = shorten(used.text.trim(), MAX_USE_BYTES);
                let used = Match { path: used.path.clone(), line: used.line, text };
                self.uses.entry(name.to_owned()).or_default().push(used);
            }
        }
        Ok(())
    }

    /// The uses of the definitions that `portion` changes or removes, one a line.
    pub fn uses(&self, change: &Change, portion: &Portion, max_bytes: usize) -> String {
        let items = portion.items().iter().filter_map(|id| change.manifest().item(*id));
        let defined: BTreeMap<&str, &RepoPath> =
            items.filter_map(|it| Some((self.used_name(change, it)?, &it.path))).collect();
        let mut lists = Vec::new();
        for (name, defined_in) in &defined {
            let Some(uses) = self.uses.get(*name) else { continue };
            let mut uses: Vec<&Match> = uses.iter().collect();
            let mut by_path = BTreeMap::new();
            uses.sort_by_cached_key(|it| {
                *by_path.entry(&it.path).or_insert_with(|| relevance_rank(&it.path, defined_in))
            });
            let listed =
                if uses.len() > COMMON_NAME_USES { MAX_USES_OF_A_COMMON_NAME } else { MAX_USES_OF_A_NAME };
            let mut list = format!("{name}:\n");
            for Match { path, line, text, .. } in uses.iter().take(listed) {
                list += &format!("{path}:{line}: {text}\n");
            }
            if uses.len() > listed {
                list += &format!("[and {} more]\n", uses.len() - listed);
            }
            lists.push(list);
        }
        let Fitting { text: mut out, left_out } = Fitting::of(lists, max_bytes.min(MAX_USES_BYTES));
        if left_out > 0 {
            let names = count(left_out, "more name");
            out += &format!("[the uses of {names} are left out; `find_symbol` has them]\n");
        } else if self.uses_are_partial && !defined.is_empty() {
            out += "[there were too many to list them all; `find_symbol` has the rest]\n";
        }
        out
    }

    /// The code around the diff of `portion`. Unless `all_files` is set, only that of a deep review's files.
    pub fn code(&self, change: &Change, portion: &Portion, all_files: bool, max_bytes: usize) -> String {
        let mut files = portion.lines_by_file();
        files.retain(|(path, _)| all_files || self.is_deep(path));
        // Tests and documents get what room the code leaves.
        files.sort_by_key(|(path, _)| !self.source_files.contains(path));
        let has_deep_file = files.iter().any(|(path, _)| self.is_deep(path));
        let room = max_bytes.min(if has_deep_file { MAX_DEEP_CODE_BYTES } else { MAX_CODE_BYTES });

        // Every file gets its definitions before any is shown whole, so that none crowds out another.
        let mut shown: Vec<String> = Vec::new();
        let (mut used, mut left_out) = (0, 0);
        for (path, lines) in &files {
            let mut text = change.surroundings(path, lines, Extent::Definitions).unwrap_or_default();
            if used + text.len() > room {
                text.clear();
                left_out += 1;
            }
            used += text.len();
            shown.push(text);
        }
        for ((path, lines), text) in files.iter().zip(&mut shown) {
            if self.is_deep(path) || change.usual_extent(path, lines) == Extent::WholeFile {
                let whole = change.surroundings(path, lines, Extent::WholeFile).unwrap_or_default();
                if used - text.len() + whole.len() <= room {
                    used = used - text.len() + whole.len();
                    *text = whole;
                }
            }
        }
        if left_out > 0 {
            shown
                .push(format!("[no room for the code of {}; `read_file` has it]\n", count(left_out, "file")));
        }
        shown.concat()
    }

    fn is_deep(&self, path: &RepoPath) -> bool {
        self.deep_files.contains(path)
    }

    /// The name by which other files would use what the item changes or removes.
    fn used_name<'a>(&self, change: &'a Change, item: &'a Item) -> Option<&'a str> {
        // What the pull request adds can have users from an earlier push.
        let may_have_users = item.status != FileStatus::Added || self.is_later_push;
        let name = match (&item.symbol, item.status) {
            (Some(symbol), _) if may_have_users && self.source_files.contains(&item.path) => own_name(symbol),
            (None, FileStatus::Deleted) => stem(&item.path),
            (None, FileStatus::Renamed) => stem(change.file(&item.path)?.renamed_from.as_ref()?),
            _ => return None,
        };
        (name.len() >= MIN_NAME_BYTES && identifiers(name).eq([name])).then_some(name)
    }
}

/// Sorts the uses that are most likely to matter first: code before tests, then the same language, then the nearest
/// folder.
fn relevance_rank(path: &RepoPath, defined_in: &RepoPath) -> impl Ord + Copy + use<> {
    let folders = path.folder().split('/').zip(defined_in.folder().split('/'));
    let shared = folders.take_while(|(a, b)| a == b).count();
    (!affects_behaviour(path), path.extension() != defined_in.extension(), std::cmp::Reverse(shared))
}
