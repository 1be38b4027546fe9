//! Pools all candidates and groups those with one root cause. Nothing is voted on, and nothing is discarded.

use futures::future::try_join_all;
use minijinja::context;

use super::answers::ReviewAnswer;
use super::candidate::{Candidate, PRE_AUDIT, Statement, overlap};
use super::carry::Memory;
use super::discover::Harvest;
use super::prompts::{self, fence, quote_lines};
use super::session::Session;
use crate::agent::{Assignment, Interrupted};
use crate::domain::Stage;
use crate::domain::ledger::{Entry, State};
use crate::domain::text::{digest, shorten};

/// Candidates for one defect.
#[derive(Default)]
pub struct Group {
    /// The one that speaks for the group comes first.
    pub members: Vec<Candidate>,
    /// The ledger's entry for the same defect, by index.
    pub known: Option<usize>,
}

pub async fn duplicates(
    session: &Session,
    harvest: &mut Harvest,
    memory: &Memory,
) -> Result<Vec<Group>, Interrupted> {
    let mut groups = obvious(std::mem::take(&mut harvest.candidates), memory);
    groups.sort_by_cached_key(|group| {
        statement(group, memory).map(|it| (it.location.path.clone(), it.location.lines.start))
    });

    if groups.len() > 1 && groups.iter().any(|group| group.known.is_none()) {
        match consolidate(session, &groups, memory).await? {
            Some(sets) => sets.iter().for_each(|set| join(&mut groups, set, memory)),
            None => harvest
                .unsettled
                .extend(groups.iter().flat_map(|it| &it.members).flat_map(|it| it.origin.items.iter())),
        }
    }
    groups.retain(|group| !group.members.is_empty());
    for group in &mut groups {
        // A reviewer's wording is meant for the author, and a suspicion's is not.
        group.members.sort_by_key(|it| (std::cmp::Reverse(it.severity), it.role == PRE_AUDIT));
    }
    Ok(groups)
}

/// One group for each known finding, then the candidates, merged where code can tell.
fn obvious(candidates: Vec<Candidate>, memory: &Memory) -> Vec<Group> {
    let mut groups: Vec<_> =
        memory.known().map(|(index, _)| Group { members: Vec::new(), known: Some(index) }).collect();
    for candidate in candidates {
        let takes = |group: &&mut Group| {
            entry(group, memory).is_some_and(|entry| restates(&candidate, entry))
                || group.members.iter().any(|it| candidate.repeats(&it.location, &it.title, &it.body))
        };
        match groups.iter_mut().find(takes) {
            Some(group) => group.members.push(candidate),
            None => groups.push(Group { members: vec![candidate], known: None }),
        }
    }
    groups
}

/// A known finding is told by its code, since a model never uses the same words twice.
fn restates(candidate: &Candidate, entry: &Entry) -> bool {
    let (new, known) = (&candidate.location, &entry.finding);
    let inside =
        known.location.lines.contains(new.lines.start) && known.location.lines.contains(new.lines.end);
    (overlap(new, &known.location) && inside && known.location.quote.contains(new.quote.trim()))
        || candidate.repeats(&known.location, &known.title, &known.body)
}

/// Asks a model which groups are one. A list too long for one request goes in parts, neighbours together.
async fn consolidate(
    session: &Session,
    groups: &[Group],
    memory: &Memory,
) -> Result<Option<Vec<Vec<usize>>>, Interrupted> {
    let room = session.judgement.room(Stage::Consolidator) / 4;
    let mut parts: Vec<(Vec<usize>, String)> = Vec::new();
    for (index, it) in
        groups.iter().enumerate().filter_map(|(index, group)| Some((index, statement(group, memory)?)))
    {
        let line = format!("Entry {}: {}\n{}", index + 1, it.headline(), quote_lines(&shorten(it.body, 500)));
        match parts.last_mut().filter(|(_, text)| text.len() + line.len() <= room) {
            Some((indices, text)) => {
                indices.push(index);
                text.push_str(&line);
            }
            None => parts.push((vec![index], line)),
        }
    }

    let mut origins = groups.iter().flat_map(|group| &group.members).map(|it| &it.origin.briefing);
    let shared = origins.next().filter(|first| origins.all(|other| std::sync::Arc::ptr_eq(first, other)));
    let briefings: Vec<_> =
        shared.cloned().into_iter().chain(session.overviews(Stage::Consolidator)).collect();
    let requests = parts.iter().enumerate().map(async |(part, (indices, entries))| {
        let assignment = |briefing| Assignment {
            stage: Stage::Consolidator,
            label: if part == 0 {
                "consolidator".to_owned()
            } else {
                format!("consolidator (part {})", part + 1)
            },
            key: format!("consolidator/{}", digest([entries])),
            briefing,
            text: prompts::CONSOLIDATOR.fill(context! { entries => fence(entries) }),
        };
        let answer =
            session.judgement.ask_under(&briefings, assignment, async |_: ReviewAnswer| None).await?;
        let shown = |number: u32| (number as usize).checked_sub(1).filter(|index| indices.contains(index));
        let sets = answer.map(|answer| answer.duplicates.unwrap_or_default().into_iter());
        Ok::<_, Interrupted>(
            sets.map(|sets| sets.map(|set| set.into_iter().filter_map(shown).collect()).collect::<Vec<_>>()),
        )
    });
    let answers: Option<Vec<_>> = try_join_all(requests).await?.into_iter().collect();
    Ok(answers.map(|sets| sets.concat()))
}

/// Moves the candidates of a set into its known finding, or else into its first group.
fn join(groups: &mut [Group], set: &[usize], memory: &Memory) {
    let known = set.iter().find(|&&index| groups[index].known.is_some());
    let Some(&target) = known.or(set.first()) else { return };
    // A dismissal is about its own code, so no model may stretch it over other code.
    let dismissed = entry(&groups[target], memory).filter(|entry| entry.state != State::Open);
    for &index in set.iter().filter(|&&index| index != target) {
        let elsewhere =
            |it: &Candidate| dismissed.is_some_and(|entry| !overlap(&it.location, &entry.finding.location));
        if groups[index].known.is_none() && !groups[index].members.iter().any(elsewhere) {
            let members = std::mem::take(&mut groups[index].members);
            groups[target].members.extend(members);
        }
    }
}

pub fn entry<'a>(group: &Group, memory: &'a Memory) -> Option<&'a Entry> {
    memory.ledger.entries.get(group.known?)
}

fn statement<'a>(group: &'a Group, memory: &'a Memory) -> Option<Statement<'a>> {
    entry(group, memory)
        .map(|entry| Statement::from(&entry.finding))
        .or_else(|| group.members.first().map(Into::into))
}
