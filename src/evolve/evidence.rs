//! Turns past reviews into numbered facts. A proposal can cite these and nothing else.

use std::collections::{BTreeMap, BTreeSet};

use crate::domain::case::Miss;
use crate::domain::ledger::{Basis, Decision, Entry, State};
use crate::domain::memory::{Memory, RememberedFinding};
use crate::domain::text::{count, one_line, shorten};
use crate::domain::{Finding, PullNumber, Report, Usage};

/// A past review, with the current state of its findings.
pub struct PastReview {
    /// A file's name, or a task's id.
    pub name: String,
    pub pull: Option<PullNumber>,
    pub report: Report,
    /// The pull request's ledger as it is now.
    pub ledger: Vec<Entry>,
    pub overridden: Option<Decision>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum FindingStatus {
    Open,
    Fixed,
    Dismissed(String),
    /// Tribunal withdrew it, or an earlier dismissal covered it. Nobody decided anything new.
    Closed(&'static str),
}

impl FindingStatus {
    fn of(decision: &Decision) -> Self {
        match decision.basis {
            None => Self::Dismissed(decision.reason.clone()),
            Some(Basis::Remembered { .. }) => Self::Closed("Covered by an earlier dismissal"),
            Some(Basis::Withdrawn { .. }) => Self::Closed("Withdrawn after a reply showed it to be wrong"),
        }
    }
}

pub struct Evidence<'a> {
    pub runs: Vec<&'a PastReview>,
    /// Misses, dismissals, fixes and overrides come first, since the end of the list is cut if it is too long.
    pub facts: Vec<Fact<'a>>,
    findings: Vec<TrackedFinding<'a>>,
}

pub struct Fact<'a> {
    pub subject: Subject<'a>,
    /// For people.
    pub text: String,
    /// For the model, on one line.
    pub in_full: String,
}

pub enum Subject<'a> {
    Agent { name: &'a str, runs: usize, kept: usize },
    Run(&'a PastReview),
    Finding(FindingStatus),
    Rejected,
    Miss,
    Note,
}

struct TrackedFinding<'a> {
    run: &'a PastReview,
    finding: &'a Finding,
    status: FindingStatus,
}

impl<'a> Evidence<'a> {
    pub fn of(all: &'a [PastReview], misses: &[Miss], memories: &[Memory]) -> Self {
        let findings = findings(all);
        // A dismissal or a repeated event publishes a review again.
        let mut seen = BTreeSet::new();
        let runs: Vec<_> = all.iter().filter(|run| seen.insert(review_identity(run))).collect();
        // The copy has no usage, unless an earlier release stored it.
        let mut seen = BTreeSet::new();
        let paid: Vec<_> = all
            .iter()
            .filter(|run| !run.report.review.roles.is_empty() && seen.insert(review_identity(run)))
            .collect();

        let (open, decided): (Vec<_>, Vec<_>) =
            findings.iter().partition(|it| it.status == FindingStatus::Open);
        let (overridden, others): (Vec<&PastReview>, Vec<_>) =
            runs.iter().partition(|run| run.overridden.is_some());
        let mut facts = agents(&paid, &findings);
        facts.extend(misses.iter().map(missed));
        facts.extend(overridden.into_iter().map(run));
        // A dismissal must count once, however many lists have it.
        let is_listed = |memory: &Memory| {
            let id = memory.dismissed.as_ref().map(|it| &it.finding.id);
            decided.iter().any(|it| it.run.pull == Some(memory.pull) && Some(&it.finding.id) == id)
        };
        facts.extend(memories.iter().filter(|memory| !is_listed(memory)).map(remembered));
        facts.extend(decided.into_iter().map(finding));
        facts.extend(others.into_iter().map(run));
        facts.extend(open.into_iter().map(finding));
        facts.extend(runs.iter().copied().flat_map(rejected));
        Self { runs, facts, findings }
    }

    pub fn fact(&self, id: &str) -> Option<&Fact<'a>> {
        let number = id.trim().trim_matches(['[', ']']).strip_prefix(['E', 'e'])?.parse::<usize>().ok()?;
        self.facts.get(number.checked_sub(1)?)
    }

    pub fn status(&self, run: &PastReview, finding: &Finding) -> FindingStatus {
        let known = self.findings.iter().find(|it| it.run.pull == run.pull && it.finding.id == finding.id);
        known.map_or(FindingStatus::Open, |it| it.status.clone())
    }
}

/// Each finding once, with its latest status.
fn findings(runs: &[PastReview]) -> Vec<TrackedFinding<'_>> {
    let mut tracked: Vec<TrackedFinding> = Vec::new();
    let mut indices = BTreeMap::new();
    for run in runs {
        let review = &run.report.review;
        let now = run.ledger.iter().map(|entry| match &entry.state {
            State::Open => (&entry.finding, FindingStatus::Open),
            State::Fixed(_) => (&entry.finding, FindingStatus::Fixed),
            State::Dismissed(decision) => (&entry.finding, FindingStatus::of(decision)),
        });
        let dismissed = review.dismissed.iter().map(|it| (&it.finding, FindingStatus::of(&it.decision)));
        let fixed = review.fixed.iter().map(|it| (&it.finding, FindingStatus::Fixed));
        let open = review.findings.iter().map(|it| (it, FindingStatus::Open));
        for (finding, status) in now.chain(dismissed).chain(fixed).chain(open) {
            let index = *indices.entry((run.pull.map(|it| it.0), &finding.id)).or_insert(tracked.len());
            match tracked.get_mut(index) {
                None => tracked.push(TrackedFinding { run, finding, status }),
                // Saved reports come in any order, and have no ledger to tell which is right.
                Some(known) if known.status == FindingStatus::Open && run.ledger.is_empty() => {
                    known.status = status
                }
                Some(_) => {}
            }
        }
    }
    tracked
}

/// The same for a review and its copies.
fn review_identity(run: &PastReview) -> (Option<String>, u64) {
    let review = &run.report.review;
    (review.head.as_ref().map(ToString::to_string), review.seconds.to_bits())
}

fn agents<'a>(runs: &[&'a PastReview], findings: &[TrackedFinding]) -> Vec<Fact<'a>> {
    let mut spent = BTreeMap::<&str, (usize, Usage)>::new();
    // In an incomplete review an agent may have failed, which is not the same as finding nothing.
    let complete = runs.iter().map(|run| &run.report.review).filter(|review| review.is_complete());
    for role in complete.flat_map(|review| &review.roles) {
        let (runs, usage) = spent.entry(&role.role).or_default();
        *runs += 1;
        *usage += role.usage;
    }
    spent.retain(|name, _| !matches!(*name, "verifier" | "batch-verifier" | "consolidator"));
    let fact = |(name, (runs, usage)): (&'a str, (usize, Usage))| {
        let own: Vec<_> =
            findings.iter().filter(|it| it.finding.found_by.iter().any(|role| role == name)).collect();
        let number = |test: fn(&TrackedFinding) -> bool| own.iter().filter(|it| test(it)).count();
        let dismissed = number(|it| matches!(it.status, FindingStatus::Dismissed(_)));
        let text = one_line(&format!(
            "The role {name} ran in {} and cost {}. It raised {}: {} alone, {} fixed, {dismissed} dismissed.",
            count(runs, "review"),
            usage.brief(),
            count(own.len(), "finding"),
            number(|it| it.finding.found_by.len() == 1),
            number(|it| it.status == FindingStatus::Fixed),
        ));
        let kept = own.len() - dismissed;
        Fact { subject: Subject::Agent { name, runs, kept }, in_full: text.clone(), text }
    };
    spent.into_iter().map(fact).collect()
}

fn run(run: &PastReview) -> Fact<'_> {
    let review = &run.report.review;
    let overridden = run
        .overridden
        .as_ref()
        .map(|it| format!(" A maintainer overrode it: \"{}\"", short_line(&it.reason, 400)));
    let text = format!(
        "The review in {} ended as {} with {}.{}",
        short_line(&run.name, 200),
        run.report.outcome,
        count(review.findings.len(), "open finding"),
        overridden.unwrap_or_default(),
    );
    let paths: BTreeSet<_> = review.manifest.iter().map(|item| item.path.to_string()).collect();
    let in_full = format!("{text} It read: {}", short_line(&Vec::from_iter(paths).join(", "), 400));
    Fact { subject: Subject::Run(run), text, in_full }
}

fn finding<'a>(TrackedFinding { run, finding, status }: &TrackedFinding) -> Fact<'a> {
    let outcome = match status {
        FindingStatus::Open if finding.affects_verdict() => "Left open".to_owned(),
        FindingStatus::Open => "Left open, as a question or an older defect".to_owned(),
        FindingStatus::Fixed => "Fixed".to_owned(),
        FindingStatus::Closed(how) => (*how).to_owned(),
        FindingStatus::Dismissed(reason) => format!("Dismissed (\"{}\")", short_line(reason, 400)),
    };
    let text = format!(
        "{outcome}: \"{}\", {}, in {} ({}).",
        short_line(&finding.title, 240),
        finding.severity,
        finding.location.path,
        short_line(&run.name, 200)
    );
    let fix = if finding.fix.is_some() { " It came with a suggested fix." } else { "" };
    let in_full = format!(
        "{text} Raised by {}.{fix} It said: {}",
        short_line(&finding.found_by.join(", "), 200),
        short_line(&finding.body, 400)
    );
    Fact { subject: Subject::Finding(status.clone()), text, in_full }
}

fn remembered<'a>(memory: &Memory) -> Fact<'a> {
    let Decision { reason, .. } = &memory.decision;
    let Some(RememberedFinding { finding, .. }) = &memory.dismissed else {
        let text = format!("A maintainer asked reviews to remember: \"{}\"", short_line(reason, 1000));
        return Fact { subject: Subject::Note, in_full: text.clone(), text };
    };
    let text = format!(
        "Dismissed (\"{}\"): \"{}\", {}, in {} (pull request {}).",
        short_line(reason, 400),
        short_line(&finding.title, 240),
        finding.severity,
        finding.location.path,
        memory.pull
    );
    let in_full = format!("{text} It said: {}", short_line(&finding.body, 400));
    Fact { subject: Subject::Finding(FindingStatus::Dismissed(reason.clone())), text, in_full }
}

fn missed<'a>(Miss { case, expected, evidence, unread }: &Miss) -> Fact<'a> {
    let label = match evidence {
        Some(evidence) if evidence.model.is_some() => {
            " It was merged and later fixed; the case is model-labelled."
        }
        Some(_) => " It was merged, and later fixed or reverted.",
        None => "",
    };
    let unread = unread.as_ref().map(|why| format!(" No agent read the file: {}.", short_line(why, 200)));
    let text = format!(
        "Missed: \"{}\", in {} (case {}).{label}{}",
        short_line(&expected.title, 240),
        short_line(&expected.path.to_string(), 300),
        short_line(case, 200),
        unread.unwrap_or_default()
    );
    let in_full = format!("{text} Its label says: {}", short_line(&expected.body, 800));
    Fact { subject: Subject::Miss, text, in_full }
}

fn rejected(run: &PastReview) -> impl Iterator<Item = Fact<'_>> {
    run.report.review.rejected.iter().map(|it| {
        let text = format!(
            "Rejected before anyone saw it: \"{}\", in {} ({}).",
            short_line(&it.title, 240),
            it.path,
            short_line(&run.name, 200)
        );
        let in_full = format!(
            "{text} Raised by {}. The reason: {}",
            short_line(&it.found_by.join(", "), 200),
            short_line(&it.reason, 300)
        );
        Fact { subject: Subject::Rejected, text, in_full }
    })
}

pub fn short_line(text: &str, max_bytes: usize) -> String {
    shorten(&one_line(text), max_bytes)
}
