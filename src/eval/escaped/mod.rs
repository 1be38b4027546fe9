//! Mines a branch's history for escaped bugs: merged changes that later needed a fix.

mod code_change;
mod history;
mod label;
mod labeller;
mod message;

use std::collections::{HashMap, HashSet};

pub use label::MinedCase;
pub use labeller::Labeller;

use crate::agent::Failure;
use crate::domain::case::{Evidence, EvidenceKind, Expected, LinesFrom};
use crate::git::{self, Local, LoggedCommit};
use code_change::{CodeChange, Origin};
use history::{ChangeId, History};
use labeller::Confirmed;
use message::{Claim, Reference, Target};

const MAX_COMMITS: usize = 100_000;
/// In lines of code. A larger fix does too much to point at one bug, and a larger change is costly to review.
const MAX_FIX_LINES: usize = 300;
const MAX_CHANGE_LINES: usize = 2000;
const MAX_CANDIDATES: usize = 3;
/// How many merges and direct commits blame looks back. Its time grows with them.
const BLAME_DEPTH: usize = 5000;
/// A line that the fix removed says more than one that it edited next to.
const REMOVED_LINE_WEIGHT: usize = 10;

pub struct Miner<'a> {
    repository: &'a Local,
    history: History<'a>,
    /// Without one, only a fix that names its change gives a case.
    labeller: Option<&'a mut Labeller>,
    /// The changes that have a case.
    found: HashSet<ChangeId<'a>>,
    pub stats: MiningStats,
}

#[derive(Default)]
pub struct MiningStats {
    pub commits: usize,
    /// Fixes that name no change, and that no model was asked about.
    pub unconfirmed: usize,
    /// Fixes for which the model confirmed no candidate.
    pub rejected: usize,
    /// For each fix that could not be examined, why.
    pub skipped: Vec<String>,
    /// Why the model was not asked any further.
    pub model_failure: Option<Failure>,
}

/// The commits to examine, newest first.
pub async fn read_commits(repository: &Local) -> Result<Vec<LoggedCommit>, git::Error> {
    let mut commits = repository.clone().all_commits(MAX_COMMITS).await?;
    for commit in &mut commits {
        commit.message = message::without_html_comments(&commit.message);
    }
    Ok(commits)
}

/// A change that brought in a bug.
struct Found<'a> {
    guilty: &'a LoggedCommit,
    label: Expected,
    evidence: Evidence,
}

impl<'a> Miner<'a> {
    pub fn new(
        repository: &'a Local,
        commits: &'a [LoggedCommit],
        labeller: Option<&'a mut Labeller>,
    ) -> Self {
        Self {
            repository,
            history: History::new(commits),
            labeller,
            found: HashSet::new(),
            stats: MiningStats::default(),
        }
    }

    /// The case that this commit gives, if it fixes a change that has none yet.
    pub async fn examine(&mut self, commit: &'a LoggedCommit) -> Option<MinedCase> {
        self.stats.commits += 1;
        match self.case_of(commit).await {
            Ok(found) => {
                let Found { guilty, label, evidence } = found?;
                let is_new = self.found.insert(self.history.change_of(guilty));
                is_new.then(|| MinedCase::new(&self.repository.repo, guilty, label, evidence))
            }
            Err(git::Error::TooLarge { .. }) => None,
            Err(error) => {
                self.stats.skipped.push(format!("{}: {error}", commit.id));
                None
            }
        }
    }

    async fn case_of(&mut self, commit: &'a LoggedCommit) -> Result<Option<Found<'a>>, git::Error> {
        let is_merge = !commit.merged.is_empty();
        // Any other merge's message at most repeats those of its commits.
        let is_plain_merge = is_merge && message::pull_number(&commit.message).is_none();
        if is_plain_merge || message::is_not_about_code(&commit.message) {
            return Ok(None);
        }
        let resolve = |it: Reference| Some((self.history.earlier_change(&it.target, commit)?, it));
        let references: Vec<_> =
            message::references(&commit.message).into_iter().filter_map(resolve).collect();
        if references.first().is_some_and(|(_, reference)| reference.claim != Claim::Mentions) {
            return self.named_case(commit, &references).await;
        }
        // The commits that a merge brought in are examined themselves.
        if is_merge || !message::looks_like_a_fix(&commit.message) {
            return Ok(None);
        }
        if self.labeller.is_some() {
            let found = self.confirmed_case(commit, &references).await?;
            if self.stats.model_failure.is_none() {
                return Ok(found);
            }
        }
        let case = self.named_case(commit, &references).await?;
        self.stats.unconfirmed += usize::from(case.is_none());
        Ok(case)
    }

    /// A change that is only mentioned counts if the fix also rewrites its lines.
    async fn named_case(
        &self,
        commit: &'a LoggedCommit,
        references: &[(&'a LoggedCommit, Reference)],
    ) -> Result<Option<Found<'a>>, git::Error> {
        let Some(strongest) = references.first().map(|(_, reference)| reference.claim) else {
            return Ok(None);
        };
        let fix = CodeChange::of(self.repository, commit).await?;
        let max_lines = if strongest == Claim::Reverts { MAX_CHANGE_LINES } else { MAX_FIX_LINES };
        if !(1..=max_lines).contains(&fix.lines_of_code()) {
            return Ok(None);
        }
        for (named, reference) in references.iter().filter(|(_, reference)| reference.claim == strongest) {
            if self.has_case(named)
                || strongest == Claim::Reverts && message::is_reapplying(&commit.message, &named.message)
            {
                continue;
            }
            let Some(guilty) = self.reviewable(named).await? else { continue };
            let mut origins = fix.origins(self.repository, Some(named)).await?;
            origins.retain(|origin| origin.was_removed || strongest == Claim::Blames);
            let traced = label::traced_places(&guilty, origins);
            // A revert takes out lines of the change, unless that only removed code.
            let is_undone = !traced.is_empty() || !guilty.adds_code() && fix.shares_a_file_with(&guilty);
            let (kind, places, lines_from) = match strongest {
                Claim::Reverts if is_undone => {
                    (EvidenceKind::Revert, guilty.changed_ranges(), LinesFrom::WholeChange)
                }
                Claim::Blames | Claim::Mentions if !traced.is_empty() => {
                    (EvidenceKind::Named, traced, LinesFrom::Blame)
                }
                Claim::Blames => (EvidenceKind::Named, guilty.changed_ranges(), LinesFrom::WholeChange),
                Claim::Reverts | Claim::Mentions => continue,
            };
            let evidence = Evidence {
                kind,
                fix: commit.id.clone(),
                reason: reference.sentence.clone(),
                lines_from,
                model: None,
            };
            let label = label::from_message(commit, places);
            return Ok(label.map(|label| Found { guilty: named, label, evidence }));
        }
        Ok(None)
    }

    async fn confirmed_case(
        &mut self,
        commit: &'a LoggedCommit,
        references: &[(&'a LoggedCommit, Reference)],
    ) -> Result<Option<Found<'a>>, git::Error> {
        let fix = CodeChange::of(self.repository, commit).await?;
        if !(1..=MAX_FIX_LINES).contains(&fix.lines_of_code()) {
            return Ok(None);
        }
        let oldest = self.history.before(commit, BLAME_DEPTH);
        let origins = fix.origins(self.repository, oldest).await?;

        let mentioned = references.iter().map(|(change, _)| *change);
        let blamed = most_blamed(&origins)
            .into_iter()
            .filter_map(|id| self.history.earlier_change(&Target::Commit(id), commit));
        // The commits at which blame stopped are given all older lines.
        let blamed = blamed.filter(|change| oldest.is_none_or(|oldest| change.age < oldest.age));
        let mut candidates: Vec<CodeChange> = Vec::new();
        for change in mentioned.chain(blamed) {
            if candidates.len() < MAX_CANDIDATES
                && candidates.iter().all(|known| known.commit.id != change.id)
            {
                candidates.extend(self.reviewable(change).await?);
            }
        }
        let has_new_candidate = candidates.iter().any(|candidate| !self.has_case(candidate.commit));
        let Some(labeller) = self.labeller.as_mut().filter(|_| has_new_candidate) else { return Ok(None) };

        match labeller.confirm(&fix, &candidates, &origins).await {
            Ok(Some(Confirmed { candidate, label, evidence })) => {
                return Ok(Some(Found { guilty: candidates[candidate].commit, label, evidence }));
            }
            Ok(None) => self.stats.rejected += 1,
            Err(failure @ (Failure::Refused(_) | Failure::Unusable(_) | Failure::Overflow(_))) => {
                self.stats.skipped.push(format!("{}: {failure}", commit.id));
            }
            Err(failure) => {
                self.stats.model_failure = Some(failure);
                self.labeller = None;
            }
        }
        Ok(None)
    }

    fn has_case(&self, commit: &'a LoggedCommit) -> bool {
        self.found.contains(&self.history.change_of(commit))
    }

    /// `None` if it changes no code, or too much.
    async fn reviewable(&self, commit: &'a LoggedCommit) -> Result<Option<CodeChange<'a>>, git::Error> {
        match CodeChange::of(self.repository, commit).await {
            Ok(change) => Ok((1..=MAX_CHANGE_LINES).contains(&change.lines_of_code()).then_some(change)),
            Err(git::Error::TooLarge { .. }) => Ok(None),
            Err(error) => Err(error),
        }
    }
}

/// The commits behind these lines, the likeliest cause first.
fn most_blamed(origins: &[Origin]) -> Vec<String> {
    let mut weights = HashMap::<&str, usize>::new();
    for origin in origins {
        *weights.entry(&origin.commit).or_default() +=
            if origin.was_removed { REMOVED_LINE_WEIGHT } else { 1 };
    }
    let mut commits = Vec::from_iter(weights);
    commits.sort_by_key(|&(id, weight)| (std::cmp::Reverse(weight), id));
    commits.into_iter().map(|(id, _)| id.to_owned()).collect()
}
