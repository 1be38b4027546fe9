//! One role's pass over one round: ask the model, check coverage and quotations, request one correction, and split the
//! round if it is too long.

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;
use futures::future::BoxFuture;
use minijinja::context;

use super::assignment::SweepOutput;
use super::discovery::SuspicionResponse;
use super::{Discovery, Finder};
use crate::agent::{Assignment, Interrupted};
use crate::domain::text::{digest, one_line, shorten};
use crate::domain::{ItemId, Location, Stage};
use crate::review::answers::{RawFinding, ReviewAnswer, number_in};
use crate::review::briefing::Round;
use crate::review::candidate::{self, Candidate, Origin};
use crate::review::prompts::{self, excerpt, fence};
use crate::review::stage_runner::{Reply, StageRunner};
use crate::review::summary::Opening;
use crate::review::{legacy_keys, suggested_fix};

const NOT_FOUND: &str = "its quotation is not in that file";
const MAX_OBJECTION: usize = 4000;
const MAX_DISPUTE: usize = 1000;
const MAX_STRENGTHS: usize = 2;

pub struct Pass<'a> {
    pub runner: &'a StageRunner,
    pub stage: Stage,
    pub role: &'a str,
    /// Identifies the pass in progress events and in checkpoint keys.
    pub name: String,
    /// Whether this pass has to report on every item for the item to count as covered.
    pub covers: bool,
    /// Whether its assignment asks for the opening of the review.
    pub writes_summary: bool,
    /// Part of the checkpoint key too, since an answer refers to suspicions by number.
    pub sweep_output: &'a SweepOutput,
}

impl Finder<'_> {
    /// `assignment` writes the text for a round, which may turn out to be a part of the one given.
    pub(super) fn pass<'a>(
        &'a self,
        pass: &'a Pass<'a>,
        round: &'a Round,
        assignment: &'a (dyn Fn(&Round) -> String + Sync),
    ) -> BoxFuture<'a, Result<Discovery, Interrupted>> {
        async move {
            let origin = Origin {
                label: format!("{}{}", pass.name, round.suffix),
                briefing: round.briefing.clone(),
                code_id: round.id.clone(),
                diff_id: round.diff_id.clone(),
                items: round.portion.items().into(),
            };
            let shared_notes = pass.sweep_output.write(round.limits);
            match self.ask_model(pass, &origin, shared_notes, assignment(round)).await? {
                Reply::Answered(answers) => return Ok(self.collect_findings(pass, &origin, &answers).await),
                Reply::Failed => {}
                Reply::Overflow => match self.session.briefing_builder.halve(round) {
                    None => pass.runner.record_too_long(origin.label.clone()),
                    Some(halves) => {
                        let mut discovery = Discovery::default();
                        for half in &halves {
                            discovery.add(self.pass(pass, half, assignment).await?);
                        }
                        return Ok(discovery);
                    }
                },
            }
            let items: BTreeSet<_> = origin.items.iter().copied().collect();
            let missed = if pass.covers { items.clone() } else { BTreeSet::new() };
            Ok(Discovery { missed, unfinished: items, ..Discovery::default() })
        }
        .boxed()
    }

    pub(super) async fn ask_model(
        &self,
        pass: &Pass<'_>,
        origin: &Origin,
        shared_notes: String,
        text: String,
    ) -> Result<Reply<ReviewAnswer>, Interrupted> {
        let key = format!("{}/{}", pass.name, digest([&origin.code_id, &pass.sweep_output.id()]));
        let assignment = Assignment {
            stage: pass.stage,
            label: origin.label.clone(),
            key: legacy_keys::finder(self.session, &pass.name, &origin.diff_id).await?.unwrap_or(key),
            briefing: origin.briefing.clone(),
            shared_notes,
            text,
        };
        let required = if pass.covers { &origin.items[..] } else { &[] };
        let max_diff = pass.runner.max_prompt_bytes(pass.stage) / 4;
        pass.runner.ask(assignment, |answer| self.objection(answer, required, max_diff)).await
    }

    async fn objection(&self, answer: ReviewAnswer, required: &[ItemId], max_diff: usize) -> Option<String> {
        let reported = reported(std::slice::from_ref(&answer));
        let change = self.session.change();
        let missed_ids: Vec<_> = required.iter().copied().filter(|id| !reported.contains(id)).collect();
        let missed = missed_ids.iter().filter_map(|id| change.manifest().item(*id));
        let missed: String = missed.map(|item| format!("{item}\n")).collect();
        let mut faults = String::new();
        for raw in &answer.findings {
            if self.locate(raw).await.is_none() {
                let title = shorten(&one_line(&raw.title), 200);
                let path = shorten(&one_line(&raw.path), 200);
                faults += &format!("- \"{title}\" in {path}: {NOT_FOUND}\n");
            }
        }
        let list = |text: &str| fence(&excerpt(text, MAX_OBJECTION));
        if missed.is_empty() && faults.is_empty() {
            return None;
        }
        // A model that skipped items may have overlooked their diff, so it is shown again.
        let diff = fence(&excerpt(&change.portion(&missed_ids).diff(), max_diff));
        Some(prompts::OBJECTION.fill(context! { missed => list(&missed), diff, faults => list(&faults) }))
    }

    pub(super) async fn collect_findings(
        &self,
        pass: &Pass<'_>,
        origin: &Origin,
        answers: &[ReviewAnswer],
    ) -> Discovery {
        let mut discovery = Discovery::default();
        let reason = format!("Dropped: {NOT_FOUND}.");
        for raw in answers.iter().flat_map(|answer| &answer.findings) {
            match self.locate(raw).await {
                Some(location) => discovery.candidates.push(self.candidate(raw, location, pass.role, origin)),
                None => discovery.dropped.push(candidate::dropped(raw, pass.role, &reason)),
            }
        }
        // A finding that was corrected, or repeated as it was, is recorded once.
        let mut titles: BTreeSet<_> = discovery.candidates.iter().map(|it| it.title.clone()).collect();
        discovery.dropped.retain(|dropped| titles.insert(dropped.title.clone()));
        // An invalid quotation always triggers a request to correct it, so a single answer means that the correction
        // failed.
        if answers.len() == 1 && !discovery.dropped.is_empty() {
            let reason = "the model gave no usable answer when it was asked to correct a quotation";
            pass.runner.record_incomplete_answer(pass.name.clone(), reason);
            discovery.unfinished.extend(origin.items.iter());
        }

        let notes = answers.iter().rev().find_map(|it| it.notes.clone().filter(|notes| !notes.is_empty()));
        discovery.notes.extend(notes);
        let strengths = answers.iter().flat_map(|answer| answer.strengths.iter().flatten());
        discovery.strengths.extend(strengths.take(MAX_STRENGTHS).cloned());
        if pass.writes_summary {
            discovery.opening = Opening::of(answers);
        }
        discovery.responses = responses(answers, pass.role);
        if pass.covers {
            let reported = reported(answers);
            (discovery.reported, discovery.missed) =
                origin.items.iter().partition(|id| reported.contains(id));
            if !discovery.missed.is_empty() {
                discovery.agents_that_skipped_items.insert(pass.role.to_owned());
            }
        }
        discovery
    }

    /// Finds the finding's quotation in the code.
    async fn locate(&self, raw: &RawFinding) -> Option<Location> {
        self.session.locate(&raw.path, &raw.quote, raw.start_line).await
    }

    fn candidate(&self, raw: &RawFinding, location: Location, role: &str, origin: &Origin) -> Candidate {
        let change = self.session.change();
        let wants_fixes = self.session.prepared.policy.suggest_fixes;
        Candidate {
            severity: raw.severity,
            category: raw.category.unwrap_or_default(),
            title: candidate::bounded_title(&raw.title),
            body: candidate::bounded_body(&raw.body),
            fix: if wants_fixes { suggested_fix::of(change, raw, &location) } else { None },
            role: role.to_owned(),
            origin: origin.clone(),
            is_outside_push: !self.history.ledger.needs_integration_review
                && !self.work.includes(change, &location),
            confirmed_by: Vec::new(),
            disputes: Vec::new(),
            merged_with: Vec::new(),
            location,
        }
    }
}

/// At most one on each suspicion: the latest.
fn responses(answers: &[ReviewAnswer], role: &str) -> Vec<SuspicionResponse> {
    let mut by_suspicion = BTreeMap::new();
    for answer in answers {
        by_suspicion.extend(answer.confirms.iter().flatten().filter_map(|id| Some((number_in(id)?, None))));
        for dispute in answer.disputes.iter().flatten() {
            let Some(number) = number_in(&dispute.id) else { continue };
            by_suspicion.insert(number, Some(shorten(dispute.reason.trim(), MAX_DISPUTE)));
        }
    }
    let response = |(suspicion, dispute)| SuspicionResponse { suspicion, role: role.to_owned(), dispute };
    by_suspicion.into_iter().map(response).collect()
}

fn reported(answers: &[ReviewAnswer]) -> BTreeSet<ItemId> {
    let entries = answers.iter().flat_map(|answer| &answer.reviewed);
    // Some models copy the whole line of the manifest.
    entries.filter_map(|entry| entry.split_whitespace().next()?.parse().ok()).collect()
}
