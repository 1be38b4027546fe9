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
use crate::domain::case::{Evidence, EvidenceKind, LinesFrom};
use crate::git::{self, Local, LoggedCommit};
use code_change::{CodeChange, Origin};
use history::History;
use message::{Claim, Reference, Target};

pub const MAX_COMMITS: usize = 100_000;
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
    found: HashSet<String>,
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
            Ok(case) => case.filter(|case| self.found.insert(case.head.clone())),
            Err(git::Error::TooLarge { .. }) => None,
            Err(error) => {
                self.stats.skipped.push(format!("{}: {error}", commit.id));
                None
            }
        }
    }

    async fn case_of(&mut self, commit: &'a LoggedCommit) -> Result<Option<MinedCase>, git::Error> {
        if message::is_not_about_code(&commit.message) {
            return Ok(None);
        }
        let resolve = |it: Reference| Some((self.history.earlier_change(&it.target, commit)?, it));
        let references: Vec<_> =
            message::references(&commit.message).into_iter().filter_map(resolve).collect();
        if references.first().is_some_and(|(_, reference)| reference.claim != Claim::Mentions) {
            return self.named_case(commit, &references).await;
        }
        // The commits that a merge brought in are examined themselves.
        if commit.is_merge || !message::looks_like_a_fix(&commit.message) {
            return Ok(None);
        }
        if self.labeller.is_some() {
            return self.confirmed_case(commit, &references).await;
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
    ) -> Result<Option<MinedCase>, git::Error> {
        let Some(strongest) = references.first().map(|(_, reference)| reference.claim) else {
            return Ok(None);
        };
        let fix = CodeChange::of(self.repository, commit).await?;
        let max_lines = if strongest == Claim::Reverts { MAX_CHANGE_LINES } else { MAX_FIX_LINES };
        if !(1..=max_lines).contains(&fix.lines_of_code()) {
            return Ok(None);
        }
        for (named, reference) in references.iter().filter(|(_, reference)| reference.claim == strongest) {
            // Reverting a revert brings a change back, and says nothing against the revert.
            let is_reapplied =
                strongest == Claim::Reverts && named.subject().to_lowercase().starts_with("revert");
            if is_reapplied || self.found.contains(&named.id) {
                continue;
            }
            let Some(guilty) = self.reviewable(named).await? else { continue };
            let mut traced = Vec::new();
            if strongest != Claim::Reverts {
                let mut origins = fix.origins(self.repository, Some(named)).await?;
                origins.retain(|origin| origin.was_removed || strongest == Claim::Blames);
                traced = label::traced_places(&guilty, origins);
            }
            let (places, lines_from) = match (traced.is_empty(), strongest) {
                (true, Claim::Mentions) => continue,
                (true, _) => (guilty.changed_ranges(), LinesFrom::WholeChange),
                (false, _) => (traced, LinesFrom::Blame),
            };
            let kind = if strongest == Claim::Reverts { EvidenceKind::Revert } else { EvidenceKind::Named };
            let evidence = Evidence {
                kind,
                fix: commit.id.clone(),
                reason: reference.sentence.clone(),
                lines_from,
                model: None,
            };
            let label = label::from_message(commit, places);
            return Ok(label.map(|label| MinedCase::new(&self.repository.repo, named, label, evidence)));
        }
        Ok(None)
    }

    async fn confirmed_case(
        &mut self,
        commit: &'a LoggedCommit,
        references: &[(&'a LoggedCommit, Reference)],
    ) -> Result<Option<MinedCase>, git::Error> {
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
        let has_new_candidate = candidates.iter().any(|candidate| !self.found.contains(&candidate.commit.id));
        let Some(labeller) = self.labeller.as_mut().filter(|_| has_new_candidate) else { return Ok(None) };

        match labeller.confirm(&fix, &candidates, &origins).await {
            Ok(Some(it)) => {
                return Ok(Some(MinedCase::new(
                    &self.repository.repo,
                    candidates[it.candidate].commit,
                    it.label,
                    it.evidence,
                )));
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
