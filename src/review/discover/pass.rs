//! One role's pass over one round: ask, check coverage and quotations, object once, and split on overflow.

use std::collections::BTreeSet;

use futures::FutureExt;
use futures::future::BoxFuture;
use minijinja::context;

use super::{Harvest, Search};
use crate::agent::{Assignment, Interrupted};
use crate::domain::text::{one_line, shorten};
use crate::domain::{ItemId, Location, Stage};
use crate::review::answers::{Claim, ReviewAnswer};
use crate::review::briefing::Round;
use crate::review::candidate::{self, Candidate, Origin};
use crate::review::desk::Reply;
use crate::review::prompts::{self, excerpt, fence};

const NOT_FOUND: &str = "its quotation is not in that file";
const UNTOUCHED: &str =
    "it quotes code that this push leaves alone, rather than the new lines that cause the defect";
const MAX_OBJECTION: usize = 4000;

pub struct Pass<'a> {
    pub stage: Stage,
    pub role: &'a str,
    /// Tells apart the passes of one role over one round, in progress and in stored steps.
    pub name: String,
    /// Whether this pass has to report on every item for the item to count as covered.
    pub covers: bool,
}

impl Search<'_> {
    /// `assignment` writes the text for a round, which may turn out to be a part of the one given.
    pub(super) fn pass<'a>(
        &'a self,
        pass: &'a Pass<'a>,
        round: &'a Round,
        assignment: &'a (dyn Fn(&Round) -> String + Sync),
    ) -> BoxFuture<'a, Result<Harvest, Interrupted>> {
        async move {
            let origin = Origin { briefing: round.briefing.clone(), items: round.portion.items().into() };
            let label = format!("{}{}", pass.name, round.suffix);
            let key = format!("{}/{}", pass.name, round.id);
            match self.consult(pass, &origin, label.clone(), key, assignment(round)).await? {
                Reply::Answered(answers) => return Ok(self.gather(pass, &origin, &answers).await),
                Reply::Failed => {}
                Reply::Overflow => match self.session.briefer.halve(round) {
                    None => self.session.discovery.too_long(label),
                    Some(halves) => {
                        let mut harvest = Harvest::default();
                        for half in &halves {
                            harvest.add(self.pass(pass, half, assignment).await?);
                        }
                        return Ok(harvest);
                    }
                },
            }
            let items: BTreeSet<_> = origin.items.iter().copied().collect();
            let missed = if pass.covers { items.clone() } else { BTreeSet::new() };
            Ok(Harvest { missed, unsettled: items, ..Harvest::default() })
        }
        .boxed()
    }

    pub(super) async fn consult(
        &self,
        pass: &Pass<'_>,
        origin: &Origin,
        label: String,
        key: String,
        text: String,
    ) -> Result<Reply<ReviewAnswer>, Interrupted> {
        let assignment =
            Assignment { stage: pass.stage, label, key, briefing: origin.briefing.clone(), text };
        let required = if pass.covers { &origin.items[..] } else { &[] };
        self.session.discovery.ask(assignment, |answer| self.objection(answer, required)).await
    }

    async fn objection(&self, answer: ReviewAnswer, required: &[ItemId]) -> Option<String> {
        let reported = reported(std::slice::from_ref(&answer));
        let manifest = self.session.change().manifest();
        let missed = required.iter().filter(|id| !reported.contains(id)).filter_map(|id| manifest.item(*id));
        let missed: String = missed.map(|item| format!("{item}\n")).collect();
        let mut faults = String::new();
        for claim in &answer.findings {
            if let Err(fault) = self.check(claim).await {
                let (title, path) =
                    (shorten(&one_line(&claim.title), 200), shorten(&one_line(&claim.path), 200));
                faults += &format!("- \"{title}\" in {path}: {fault}\n");
            }
        }
        let list = |text: &str| fence(&excerpt(text, MAX_OBJECTION));
        (!missed.is_empty() || !faults.is_empty())
            .then(|| prompts::OBJECTION.fill(context! { missed => list(&missed), faults => list(&faults) }))
    }

    pub(super) async fn gather(&self, pass: &Pass<'_>, origin: &Origin, answers: &[ReviewAnswer]) -> Harvest {
        let mut harvest = Harvest::default();
        for claim in answers.iter().flat_map(|answer| &answer.findings) {
            match self.check(claim).await {
                Ok(location) => {
                    harvest.candidates.push(Candidate::new(claim, location, pass.role, origin.clone()))
                }
                Err(fault) => {
                    harvest.dropped.push(candidate::dropped(claim, pass.role, &format!("Dropped: {fault}.")))
                }
            }
        }
        // A claim that was corrected, or repeated as it was, goes on record once.
        let mut titles: BTreeSet<_> = harvest.candidates.iter().map(|it| it.title.clone()).collect();
        harvest.dropped.retain(|claim| titles.insert(claim.title.clone()));
        // Every faulty quotation is queried, so with a single answer the correction never came.
        if answers.len() == 1 && !harvest.dropped.is_empty() {
            self.session.discovery.uncorrected(pass.name.clone());
            harvest.unsettled.extend(origin.items.iter());
        }

        harvest
            .notes
            .extend(answers.iter().rev().find_map(|it| it.notes.clone().filter(|notes| !notes.is_empty())));
        harvest
            .strengths
            .extend(answers.iter().find_map(|answer| answer.strengths.as_ref()?.first().cloned()));
        if pass.covers {
            let reported = reported(answers);
            (harvest.reported, harvest.missed) = origin.items.iter().partition(|id| reported.contains(id));
            harvest.forgetful.extend((!harvest.missed.is_empty()).then(|| pass.role.to_owned()));
        }
        harvest
    }

    /// The quote check.
    async fn check(&self, claim: &Claim) -> Result<Location, &'static str> {
        let location =
            self.session.locate(&claim.path, &claim.quote, claim.start_line).await.ok_or(NOT_FOUND)?;
        let in_reach =
            self.memory.ledger.integration_owed || self.work.reaches(self.session.change(), &location);
        if in_reach { Ok(location) } else { Err(UNTOUCHED) }
    }
}

fn reported(answers: &[ReviewAnswer]) -> BTreeSet<ItemId> {
    let entries = answers.iter().flat_map(|answer| &answer.reviewed);
    // Some models copy the whole line of the manifest.
    entries.filter_map(|entry| entry.split_whitespace().next()?.parse().ok()).collect()
}
