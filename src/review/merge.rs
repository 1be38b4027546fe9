//! Pools all candidates and groups those with one root cause. Nothing is voted on, and nothing is discarded.

use std::cmp::Reverse;
use std::sync::Arc;

use futures::future::try_join_all;
use minijinja::context;

use super::answers::ReviewAnswer;
use super::candidate::{Candidate, FindingText, have_similar_titles, overlap};
use super::discover::Discovery;
use super::history::History;
use super::prompts::{self, fence};
use super::session::Session;
use super::stage_runner::Request;
use crate::agent::Interrupted;
use crate::change::context::{identifiers, own_name};
use crate::domain::Stage;
use crate::domain::ledger::{Entry, State};
use crate::domain::text::digest;

/// Two findings this close together in one file may be duplicates, however they are worded.
const NEARBY_LINES: u32 = 20;

/// Candidates for one defect.
#[derive(Clone)]
pub struct Group {
    /// The one with the best wording comes first.
    pub members: Vec<Candidate>,
    /// The ledger's entry for the same defect, by index.
    pub ledger_index: Option<usize>,
}

impl Group {
    pub fn entry<'a>(&self, history: &'a History) -> Option<&'a Entry> {
        history.ledger.entries.get(self.ledger_index?)
    }

    /// Undoes the consolidator's merge, leaving only exact duplicates together. The earlier finding keeps a group of
    /// its own, which may have no members.
    pub fn into_exact_duplicates(self, history: &History) -> Vec<Self> {
        let earlier = self.ledger_index.map(|index| Self { members: Vec::new(), ledger_index: Some(index) });
        group_exact_duplicates(Vec::from_iter(earlier), self.members, history)
    }

    pub fn text<'a>(&'a self, history: &'a History) -> Option<FindingText<'a>> {
        match self.entry(history) {
            Some(entry) => Some(FindingText::from(&entry.finding)),
            None => self.members.first().map(FindingText::from),
        }
    }
}

pub async fn duplicates(
    session: &Session,
    discovery: &mut Discovery,
    history: &History,
) -> Result<Vec<Group>, Interrupted> {
    let mut groups =
        group_exact_duplicates(earlier_findings(history), std::mem::take(&mut discovery.candidates), history);
    groups.sort_by_cached_key(|group| {
        group.text(history).map(|it| (it.location.path.clone(), it.location.lines.start))
    });

    if has_possible_duplicates(&groups, history) {
        match consolidate(session, &groups, history).await? {
            Some(sets) => join_overlapping(sets).iter().for_each(|set| join(&mut groups, set, history)),
            None => {
                let members = groups.iter().flat_map(|group| &group.members);
                discovery.unfinished.extend(members.flat_map(|member| member.origin.items.iter()));
            }
        }
    }
    groups.retain(|group| !group.members.is_empty());
    Ok(groups)
}

/// One empty group for each earlier finding, in order of precedence.
fn earlier_findings(history: &History) -> Vec<Group> {
    let mut entries: Vec<_> = history.comparable().collect();
    entries.sort_by_key(|(_, entry)| Reverse(precedence(entry)));
    entries.iter().map(|(index, _)| Group { members: Vec::new(), ledger_index: Some(*index) }).collect()
}

/// Adds the candidates to `groups`, merging exact duplicates.
fn group_exact_duplicates(
    mut groups: Vec<Group>,
    candidates: Vec<Candidate>,
    history: &History,
) -> Vec<Group> {
    for candidate in candidates {
        let takes = |group: &&mut Group| {
            group.entry(history).is_some_and(|entry| duplicates_entry(&candidate, entry))
                || group.members.iter().any(|member| candidate.duplicates(&member.into()))
        };
        match groups.iter_mut().find(takes) {
            Some(group) => group.members.push(candidate),
            None => groups.push(Group { members: vec![candidate], ledger_index: None }),
        }
    }
    groups
}

fn duplicates_entry(candidate: &Candidate, entry: &Entry) -> bool {
    let earlier = FindingText::from(&entry.finding);
    let mut titles = entry.other_titles.iter();
    candidate.duplicates(&earlier)
        || titles.any(|title| candidate.duplicates(&FindingText { title, ..earlier }))
}

/// Where several earlier findings match, the most severe one is meant, and among equals an open one.
fn precedence(entry: &Entry) -> impl Ord + use<> {
    (entry.finding.severity, entry.state == State::Open)
}

/// Whether some new candidate could be the same defect as another group, so that a model has to look.
fn has_possible_duplicates(groups: &[Group], history: &History) -> bool {
    let new = groups.iter().enumerate().filter(|(_, group)| group.ledger_index.is_none());
    let mut new = new.filter_map(|(index, group)| Some((index, group.members.first()?)));
    new.any(|(index, candidate)| {
        groups.iter().enumerate().filter(|(other, _)| *other != index).any(|(_, other)| {
            let Some(theirs) = other.text(history) else { return false };
            let ours = FindingText::from(candidate);
            // One answer lists each defect once.
            let same_answer = other.ledger_index.is_none()
                && other.members.iter().any(|member| member.origin.label == candidate.origin.label);
            // An earlier finding's code may have been rewritten anywhere in its file.
            let may_have_moved = other.ledger_index.is_some() && ours.location.path == theirs.location.path;
            may_have_moved
                || overlap(ours.location, theirs.location)
                || !same_answer && are_related(&ours, &theirs)
        })
    })
}

fn are_related(a: &FindingText<'_>, b: &FindingText<'_>) -> bool {
    let same_file = a.location.path == b.location.path;
    let names = |one: &FindingText<'_>, other: &FindingText<'_>| {
        let texts = [one.title, one.body, &one.location.quote];
        let symbol = other.location.symbol.as_deref().map(own_name);
        texts.iter().any(|text| {
            !same_file && text.contains(other.location.path.file_name())
                || identifiers(text).any(|word| Some(word) == symbol)
        })
    };
    let same_definition = a.location.symbol.is_some() && a.location.symbol == b.location.symbol;
    let is_close = same_definition || a.location.lines.start.abs_diff(b.location.lines.start) <= NEARBY_LINES;
    same_file && is_close || have_similar_titles(a.title, b.title) || names(a, b) || names(b, a)
}

/// Asks a model which groups are the same defect. A long list is sent in parts, with neighbouring findings together.
async fn consolidate(
    session: &Session,
    groups: &[Group],
    history: &History,
) -> Result<Option<Vec<Vec<usize>>>, Interrupted> {
    let room = session.judge.max_prompt_bytes(Stage::Consolidator) / 4;
    let mut parts: Vec<(Vec<usize>, String)> = Vec::new();
    for (index, group) in groups.iter().enumerate() {
        let Some(finding) = group.text(history) else { continue };
        let line = format!("Entry {}: {}", index + 1, finding.for_comparison());
        match parts.last_mut().filter(|(_, text)| text.len() + line.len() <= room) {
            Some((indices, text)) => {
                indices.push(index);
                text.push_str(&line);
            }
            None => parts.push((vec![index], line)),
        }
    }

    // A briefing that all candidates share is in the provider's cache already.
    let mut origins = groups.iter().flat_map(|group| &group.members).map(|it| &it.origin.briefing);
    let shared = origins.next().filter(|first| origins.all(|other| Arc::ptr_eq(first, other)));
    let briefings: Vec<_> =
        shared.cloned().into_iter().chain(session.overviews(Stage::Consolidator)).collect();
    let requests = parts.iter().enumerate().map(async |(part, (indices, entries))| {
        let suffix = if part == 0 { String::new() } else { format!(" (part {})", part + 1) };
        let request = Request {
            stage: Stage::Consolidator,
            label: format!("consolidator{suffix}"),
            key: format!("consolidator/{}", digest([entries])),
            text: prompts::CONSOLIDATOR.fill(context! { entries => fence(entries) }),
        };
        let mut answers =
            session.judge.ask_first_fit(&briefings, request, async |_: ReviewAnswer| None).await?;
        let Some(answer) = answers.pop() else { return Ok::<_, Interrupted>(None) };
        let shown = |number: u32| (number as usize).checked_sub(1).filter(|index| indices.contains(index));
        let sets = answer.duplicates.into_iter().flatten();
        Ok(Some(sets.map(|set| set.into_iter().filter_map(shown).collect()).collect::<Vec<_>>()))
    });
    let answers: Option<Vec<_>> = try_join_all(requests).await?.into_iter().collect();
    Ok(answers.map(|sets| sets.concat()))
}

/// `[1, 2]` and `[2, 3]` mean `[1, 2, 3]`.
fn join_overlapping(sets: Vec<Vec<usize>>) -> Vec<Vec<usize>> {
    let mut joined: Vec<Vec<usize>> = Vec::new();
    for set in sets {
        let overlapping = joined.extract_if(.., |earlier| earlier.iter().any(|index| set.contains(index)));
        let union = overlapping.flatten().chain(set.iter().copied()).collect();
        joined.push(union);
    }
    joined
}

/// Moves the candidates of a set into its earlier finding, or else into its first group.
fn join(groups: &mut [Group], set: &[usize], history: &History) {
    let earlier = set.iter().filter_map(|index| Some((index, groups[*index].entry(history)?)));
    let preferred = earlier.max_by_key(|(_, entry)| precedence(entry)).map(|(index, _)| index);
    let Some(&target) = preferred.or(set.first()) else { return };
    // A dismissal applies only to the dismissed code, so candidates at other locations are not merged into it.
    let dismissed = groups[target].entry(history).filter(|entry| matches!(entry.state, State::Dismissed(_)));
    for &index in set.iter().filter(|&&index| index != target) {
        let elsewhere =
            |it: &Candidate| dismissed.is_some_and(|entry| !overlap(&it.location, &entry.finding.location));
        if groups[index].ledger_index.is_none() && !groups[index].members.iter().any(elsewhere) {
            let members = std::mem::take(&mut groups[index].members);
            groups[target].members.extend(members);
        }
    }
}
