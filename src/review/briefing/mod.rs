//! A briefing is the shared start of a prompt: guidance, description, discussion and diff. A change that is too large
//! for one briefing is split into rounds.

mod related_code;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use minijinja::context;

pub use related_code::RelatedCode;

use super::discussion;
use super::guidance::Guidance;
use super::prepare::Prepared;
use super::prompts::{self, excerpt, fence, quote_lines};
use crate::change::context::fits_one_sweep;
use crate::change::{Change, Portion};
use crate::domain::text::{digest, one_line, shorten};
use crate::domain::{Context, Group, Item, ItemId, RepoPath};

/// A portion cannot be split below this.
const MIN_PORTION: usize = 1024;
/// The sections other than the diff get a quarter of the available bytes, and never more than this.
const MAX_SURROUNDINGS: usize = 120_000;
/// The sweeps' output and the known findings get an eighth of the available bytes, and never more than this.
const MAX_SWEEP_OUTPUT: usize = 48_000;
/// A longer description is mostly a log of commits.
const MAX_DESCRIPTION: usize = 12_000;
/// The changed packages are repeated in every briefing.
const MAX_DEPENDENCIES: usize = 6000;
/// The list of other files is repeated in every sweep, so it is kept short.
const MAX_OTHER_FILES: usize = 100;

/// A part of the change, with the briefing that shows it.
#[derive(Clone)]
pub struct Round {
    pub portion: Portion,
    pub briefing: Arc<str>,
    /// A digest of the code shown. It leaves out the discussion, so that a new comment does not invalidate a
    /// checkpoint.
    pub id: String,
    /// A digest of the diff alone.
    pub diff_id: String,
    /// Such as " (part 2 of 5)"; empty when it is the only round.
    pub suffix: String,
    pub limits: SizeLimits,
}

/// The size limits of a round, in bytes.
#[derive(Clone, Copy)]
pub struct SizeLimits {
    /// For the briefing and an assignment together.
    pub room: usize,
    /// The size of the longest assignment, without the sweeps' output.
    pub assignment: usize,
    pub max_portion: usize,
    /// Whether sweeps read the round before its reviewers do.
    pub is_swept: bool,
}

impl SizeLimits {
    pub fn sweep_output_bytes(self) -> usize {
        (self.room / 8).min(MAX_SWEEP_OUTPUT)
    }

    /// The part of `sweep_output_bytes` that lists known findings.
    pub fn known_findings_bytes(self) -> usize {
        self.sweep_output_bytes() / 3
    }
}

/// The sections of a briefing that depend on its portion.
#[derive(Default)]
struct PortionText {
    manifest: String,
    diff: String,
    code: String,
    uses: String,
    indirect_changes: String,
}

pub struct BriefingBuilder {
    change: Arc<Change>,
    guidance: Guidance,
    language: Option<String>,
    related_code: RelatedCode,
    description: String,
    linked_issues: String,
    ci_results: String,
    dependencies: String,
    context: Context,
    /// Each changed file's path, its number of items and its line in a list. Every round needs them all.
    files: Vec<(RepoPath, usize, String)>,
    overview_sizes: Mutex<BTreeMap<usize, usize>>,
    shortened: Mutex<BTreeSet<&'static str>>,
}

impl BriefingBuilder {
    pub fn new(
        prepared: &Prepared,
        guidance: Guidance,
        language: Option<String>,
        context: &Context,
        related_code: RelatedCode,
    ) -> Self {
        let change = prepared.change.clone();
        let issues = context.linked_issues.iter().map(|issue| {
            format!("Issue {}: {}\n{}", issue.number, one_line(&issue.title), quote_lines(&issue.body))
        });
        let ci = context.ci.iter().map(|job| {
            let summary = job.summary.as_deref().map(|summary| quote_lines(&shorten(summary, 1000)));
            format!("Job {}: {}\n{}", one_line(&job.name), one_line(&job.state), summary.unwrap_or_default())
        });
        let description = quote_lines(&format!("{}\n\n{}", context.title, context.description));

        let listed = |(path, items): (&RepoPath, usize)| (path.clone(), items, format!("- {path}\n"));
        let files = count_by_path(change.manifest().items.iter()).into_iter().map(listed).collect();
        Self {
            change,
            guidance,
            language,
            related_code,
            description,
            linked_issues: issues.collect(),
            ci_results: ci.collect(),
            dependencies: prepared.dependencies.describe(),
            context: context.clone(),
            files,
            overview_sizes: Mutex::default(),
            shortened: Mutex::default(),
        }
    }

    /// The rounds that together show every changed line of `portion`.
    pub fn rounds(&self, portion: &Portion, limits: SizeLimits, suffix: &str) -> Vec<Round> {
        let overhead = self.overview_size(limits.room)
            + prompts::BRIEFING.size()
            + self.indirect_changes(limits.room).len();
        let left = limits.room.saturating_sub(overhead + limits.assignment + limits.sweep_output_bytes());
        let portions = portion.split(left.min(limits.max_portion).max(MIN_PORTION));
        let total = portions.len();
        let round = |(index, portion): (usize, Portion)| {
            let shown = self.portion_text(&portion, left, limits);
            let part = if total > 1 { format!(" (part {} of {total})", index + 1) } else { String::new() };
            Round {
                id: digest([&shown.manifest, &shown.diff, &shown.code, &shown.indirect_changes]),
                diff_id: digest([&shown.manifest, &shown.diff]),
                briefing: self.write(Some(&portion), &shown, limits.room),
                suffix: format!("{suffix}{part}"),
                portion,
                limits,
            }
        };
        portions.into_iter().enumerate().map(round).collect()
    }

    /// The same code in parts that can be read line by line. A small round is its own sweep, and shares its briefing.
    pub fn sweeps(&self, round: &Round) -> Vec<Round> {
        if fits_one_sweep(&round.portion) {
            return vec![round.clone()];
        }
        let portions = self.change.sweeps(&round.portion);
        let suffix = |number| format!("{} (sweep {number} of {})", round.suffix, portions.len());
        (1..).zip(&portions).flat_map(|(number, it)| self.rounds(it, round.limits, &suffix(number))).collect()
    }

    /// The same code in smaller rounds, after a provider found `round` too long. `None` if it cannot shrink.
    pub fn halve(&self, round: &Round) -> Option<Vec<Round>> {
        let room = round.limits.room.min(2 * round.briefing.len() + 2 * round.limits.assignment) / 2;
        let limits = SizeLimits { room, max_portion: round.portion.size() * 2 / 3, ..round.limits };
        (room >= 2 * MIN_PORTION).then(|| self.rounds(&round.portion, limits, &round.suffix))
    }

    /// A briefing with no diff, for roles that fetch what they need.
    pub fn overview(&self, room: usize) -> Arc<str> {
        self.write(None, &PortionText::default(), room)
    }

    /// An upper bound on the sections other than the diff. Cached, since it visits all files and each sweep needs it.
    fn overview_size(&self, room: usize) -> usize {
        let mut sizes = self.overview_sizes.lock().unwrap_or_else(PoisonError::into_inner);
        *sizes.entry(room).or_insert_with(|| self.overview(room).len())
    }

    /// What had to be shortened, for the report.
    pub fn notice(&self) -> Option<String> {
        let shortened = self.shortened.lock().unwrap_or_else(PoisonError::into_inner);
        let parts = shortened.iter().copied().collect::<Vec<_>>().join(", ");
        (!parts.is_empty())
            .then(|| format!("Shortened to fit the model's context: {parts}. The diff was not."))
    }

    /// All of it fits in `max_bytes`. A large portion comes without the code around it, since its
    /// sweeps are shown that.
    fn portion_text(&self, portion: &Portion, max_bytes: usize, limits: SizeLimits) -> PortionText {
        let manifest = self.manifest(portion.items());
        let diff = portion.diff();
        let spare = max_bytes.saturating_sub(manifest.len() + diff.len());
        let uses = self.related_code.uses(&self.change, portion, spare / 2);
        let all_files = !limits.is_swept || fits_one_sweep(portion);
        let code = self.related_code.code(&self.change, portion, all_files, spare.saturating_sub(uses.len()));
        PortionText { manifest, diff, code, uses, indirect_changes: self.indirect_changes(limits.room) }
    }

    fn indirect_changes(&self, room: usize) -> String {
        excerpt(&self.related_code.indirect_changes, room / 8)
    }

    fn manifest(&self, ids: &[ItemId]) -> String {
        let items = ids.iter().filter_map(|id| self.change.manifest().item(*id));
        let lines =
            |group| items.clone().filter(|it| it.group == group).map(|it| format!("{it}\n")).collect();
        let (code, packaging): (String, String) = (lines(Group::Code), lines(Group::CiAndPackaging));
        if packaging.is_empty() { code } else { format!("{code}CI and packaging:\n{packaging}") }
    }

    fn write(&self, portion: Option<&Portion>, shown: &PortionText, room: usize) -> Arc<str> {
        let all_paths = || self.change.files().iter().map(|file| file.path.clone()).collect();
        let paths: Vec<RepoPath> = portion.map_or_else(all_paths, Portion::paths);
        let notes = self.guidance.for_paths(&paths);
        let others = self.other_files(portion);
        let excluded = self.change.manifest().excluded.iter();
        let excluded: String = excluded.map(|it| format!("- {} ({})\n", it.path, it.reason)).collect();
        let Self { description, linked_issues: issues, ci_results: ci, .. } = self;
        let discussion = discussion::render(&self.context, usize::MAX);

        let sizes = [
            notes.iter().map(|it| it.len()).sum(),
            description.len().min(MAX_DESCRIPTION),
            issues.len(),
            discussion.len(),
            ci.len(),
            others.len(),
            excluded.len(),
            self.dependencies.len().min(MAX_DEPENDENCIES),
        ];
        let shares = divide_fairly(&sizes, (room / 4).min(MAX_SURROUNDINGS));
        let note_if_shortened = |name, text: &str, share: usize| {
            if text.len() > share && portion.is_some() {
                self.shortened.lock().unwrap_or_else(PoisonError::into_inner).insert(name);
            }
        };
        let shorten_part = |name, text: &str, share: usize| {
            note_if_shortened(name, text, share);
            excerpt(text, share)
        };
        note_if_shortened("the discussion", &discussion, shares[3]);
        let note_shares = divide_fairly(&notes.iter().map(|note| note.len()).collect::<Vec<_>>(), shares[0]);
        let guidance = notes.iter().zip(note_shares).map(|(note, max)| shorten_part("guidance", note, max));

        let text = prompts::BRIEFING.fill(context! {
            guidance => Vec::from_iter(guidance).join("\n\n"),
            language => self.language.clone(),
            description => fence(&shorten_part("the description", description, shares[1])),
            issues => fence(&shorten_part("linked issues", issues, shares[2])),
            discussion => fence(&discussion::render(&self.context, shares[3])),
            ci => fence(&shorten_part("CI's results", ci, shares[4])),
            other_files => fence(&excerpt(&others, shares[5])),
            excluded => fence(&excerpt(&excluded, shares[6])),
            dependencies => fence(&excerpt(&self.dependencies, shares[7])),
            manifest => fence(&shown.manifest),
            diff => fence(&shown.diff),
            code => fence(&shown.code),
            uses => fence(&shown.uses),
            later_push => self.related_code.is_later_push,
            indirect => fence(&shown.indirect_changes),
        });
        text.into()
    }

    /// The changed files that have an item outside `portion`.
    fn other_files(&self, portion: Option<&Portion>) -> String {
        let manifest = self.change.manifest();
        let shown = portion.iter().flat_map(|portion| portion.items()).filter_map(|&id| manifest.item(id));
        let shown = count_by_path(shown);
        let others = self.files.iter().filter(|(path, items, _)| shown.get(path) != Some(items));
        let mut lines = others.map(|(_, _, line)| line.as_str());
        let listed = if portion.is_some() { MAX_OTHER_FILES } else { usize::MAX };
        let mut list: String = lines.by_ref().take(listed).collect();
        if lines.next().is_some() {
            list += &format!("[and more, of {} changed files in all]\n", self.files.len());
        }
        list
    }
}

fn count_by_path<'a>(items: impl Iterator<Item = &'a Item>) -> BTreeMap<&'a RepoPath, usize> {
    items.fold(BTreeMap::new(), |mut counts, item| {
        *counts.entry(&item.path).or_default() += 1;
        counts
    })
}

/// Divides `total` evenly among `sizes`, handing what a small one does not need to the larger ones.
fn divide_fairly(sizes: &[usize], mut total: usize) -> Vec<usize> {
    let mut order: Vec<_> = (0..sizes.len()).collect();
    order.sort_by_key(|&index| sizes[index]);
    let mut shares = vec![0; sizes.len()];
    for (served, index) in order.into_iter().enumerate() {
        shares[index] = sizes[index].min(total / (sizes.len() - served));
        total -= shares[index];
    }
    shares
}

#[cfg(test)]
mod tests {
    use super::divide_fairly;

    #[test]
    fn room_that_one_part_does_not_need_goes_to_the_others() {
        assert_eq!(divide_fairly(&[500, 10, 0, 300], 210), [100, 10, 0, 100]);
        assert_eq!(divide_fairly(&[5, 10], 100), [5, 10]);
    }
}
