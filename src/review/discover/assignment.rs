//! A reviewing agent's assignment: its brief, the sweeps' output, and the findings that are already known.

use minijinja::context;

use super::{Discovery, Finder};
use crate::domain::ledger::Entry;
use crate::domain::text::{count, digest};
use crate::review::briefing::{Round, SizeLimits};
use crate::review::candidate::{Candidate, FindingText};
use crate::review::fitting::Fitting;
use crate::review::prompts::{self, excerpt, fence, quote_lines};
use crate::review::summary;

pub struct Reviewer<'a> {
    pub role: &'a str,
    pub brief: &'a str,
    pub has_colleagues: bool,
    /// Only one reviewer per round is asked for strengths, since the report lists few.
    pub names_strengths: bool,
    pub writes_summary: bool,
}

/// What the sweeps of a round pass to its reviewers.
#[derive(Default)]
pub struct SweepOutput {
    notes: String,
    /// False in a quick review, which has no sweeps.
    follows_sweeps: bool,
    /// `[S1] …`, in the order of the sweeps' candidates.
    suspicions: Vec<String>,
}

impl SweepOutput {
    pub fn of(swept: &Discovery) -> Self {
        let entry =
            |(number, it): (usize, &Candidate)| format!("[S{number}] {}", FindingText::from(it).with_body());
        Self {
            follows_sweeps: true,
            notes: quote_lines(&swept.notes.join("\n\n")),
            suspicions: (1..).zip(&swept.candidates).map(entry).collect(),
        }
    }

    pub fn id(&self) -> String {
        digest([self.follows_sweeps.to_string(), digest(&self.suspicions)])
    }

    /// Empty if the sweeps had nothing to say.
    pub fn write(&self, limits: SizeLimits) -> String {
        let room = limits.sweep_output_bytes() - limits.known_findings_bytes();
        let suspicions = list_within(&self.suspicions, room);
        let notes = excerpt(&self.notes, room.saturating_sub(suspicions.len()));
        prompts::SWEEP_NOTES.fill(context! { notes => fence(&notes), suspicions => fence(&suspicions) })
    }
}

impl Finder<'_> {
    /// `found` is what the reviewer's own earlier passes raised.
    pub(super) fn assignment(&self, reviewer: &Reviewer<'_>, round: &Round, found: &[Candidate]) -> String {
        prompts::REVIEWER.fill(context! {
            role => reviewer.role,
            brief => reviewer.brief,
            has_colleagues => reviewer.has_colleagues,
            wants_strengths => reviewer.names_strengths,
            known => fence(&self.known_findings(round, found)),
            summary => reviewer.writes_summary.then(|| self.summary_request()),
        })
    }

    pub(super) fn summary_request(&self) -> String {
        summary::request(self.session, self.work, &self.history.ledger)
    }

    /// `found`, and the findings of earlier reviews: in full if they are in the round's files, or else by title.
    pub(super) fn known_findings(&self, round: &Round, found: &[Candidate]) -> String {
        let paths = round.portion.paths();
        let mut in_full: Vec<_> =
            found.iter().map(|it| format!("- {}", FindingText::from(it).with_body())).collect();
        let mut by_title = Vec::new();
        for (_, Entry { finding, .. }) in self.history.already_reported() {
            let mark = if finding.affects_verdict() { "" } else { "[not counted] " };
            if paths.contains(&finding.location.path) {
                in_full.push(format!("- {mark}{}", FindingText::from(finding).with_body()));
            } else {
                by_title.push(format!("- {mark}{}\n", FindingText::from(finding).headline()));
            }
        }
        list_within(&[in_full, by_title].concat(), round.limits.known_findings_bytes())
    }
}

/// The entries that fit, each of them whole, and how many did not.
pub fn list_within(entries: &[String], max_bytes: usize) -> String {
    let Fitting { mut text, left_out } = Fitting::of(entries, max_bytes);
    if left_out > 0 {
        text += &format!("[{} left out for lack of room]\n", count(left_out, "more finding"));
    }
    text
}
