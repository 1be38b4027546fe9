//! What a commit's check should show.

use super::check_run::{Output, PendingStatus};
use crate::domain::PullNumber;
use crate::domain::verdict::{Conclusion, Outcome};

/// A check belongs to a commit, which can be the head of several pull requests and of a merge group at once.
#[derive(Clone, Debug, Default)]
pub struct CommitFacts {
    /// The open pull requests that have this head, without the drafts.
    pub pulls: Vec<PullFacts>,
    pub merge_group: Option<GroupFacts>,
    /// Why the commit's last review ended early, if it did.
    pub cancel_reason: Option<String>,
}

#[derive(Clone, Debug)]
pub struct PullFacts {
    pub number: PullNumber,
    pub review: ReviewState,
    /// That of its latest review. A held draft is `Waiting`.
    pub outcome: Option<Outcome>,
    /// What the check would say if no other pull request had this head.
    pub output: Output,
}

/// The state of a pull request's latest review. One that is held, skipped or overridden is `Finished`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReviewState {
    /// Pull requests into its branch get no check.
    Exempt,
    Queued,
    Running,
    /// The result is stored, and the check waits until the review is posted or posting is given up.
    Posting(Conclusion),
    Finished(Conclusion),
    /// It was superseded, or otherwise ended without a report. One that a person cancels has a report, and is `Finished`.
    Cancelled,
}

#[derive(Clone, Debug)]
pub enum GroupFacts {
    Waiting,
    /// The result of each pull request in the group.
    Members(Vec<(PullNumber, Conclusion)>),
    Failed {
        reason: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum DesiredCheck {
    /// Nothing needs a check on this commit. An unfinished run is cancelled with this reason.
    Absent {
        reason: String,
    },
    Pending(PendingStatus, Output),
    Done(Conclusion, Output),
}

/// The worst state wins: failing, then pending, then passing.
pub fn desired(facts: &CommitFacts) -> DesiredCheck {
    let pull_check = deciding_pull(facts).map(|(_, check)| check);
    let group_check = facts.merge_group.as_ref().map(check_for_group);
    // Among equals the last one wins, so a pull request's report is shown rather than the group's.
    group_check.into_iter().chain(pull_check).max_by_key(precedence).unwrap_or_else(|| {
        let reason =
            facts.cancel_reason.as_deref().unwrap_or("No pull request needs a check on this commit.");
        DesiredCheck::Absent { reason: reason.to_owned() }
    })
}

/// The pull request whose state the commit's check shows, with what it shows.
pub fn deciding_pull(facts: &CommitFacts) -> Option<(&PullFacts, DesiredCheck)> {
    let not_exempt: Vec<_> = facts.pulls.iter().filter(|pull| pull.review != ReviewState::Exempt).collect();
    let checks = not_exempt.iter().filter_map(|pull| Some((*pull, check_for_pull(pull, &not_exempt)?)));
    checks.max_by_key(|(_, check)| precedence(check))
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Precedence {
    Absent,
    Passing(Conclusion),
    Pending(PendingStatus),
    Failing(Conclusion),
}

fn precedence(check: &DesiredCheck) -> Precedence {
    match check {
        DesiredCheck::Absent { .. } => Precedence::Absent,
        DesiredCheck::Pending(stage, _) => Precedence::Pending(*stage),
        DesiredCheck::Done(conclusion, _) if conclusion.passes() => Precedence::Passing(*conclusion),
        DesiredCheck::Done(conclusion, _) => Precedence::Failing(*conclusion),
    }
}

fn check_for_pull(pull: &PullFacts, all: &[&PullFacts]) -> Option<DesiredCheck> {
    let mut output = pull.output.clone();
    if all.len() > 1 {
        output.title = format!("#{}: {}", pull.number, output.title);
        output.summary = format!(
            "{} open pull requests have this commit as their head, and share one check. It shows the worst result, \
             which is that of #{}.\n\n{}",
            all.len(),
            pull.number,
            output.summary
        );
    }
    match pull.review {
        ReviewState::Exempt => None,
        ReviewState::Queued => Some(DesiredCheck::Pending(PendingStatus::Queued, output)),
        ReviewState::Running | ReviewState::Posting(_) => {
            Some(DesiredCheck::Pending(PendingStatus::Running, output))
        }
        ReviewState::Finished(conclusion) => Some(DesiredCheck::Done(conclusion, output)),
        ReviewState::Cancelled => Some(DesiredCheck::Done(Conclusion::Cancelled, output)),
    }
}

fn check_for_group(group: &GroupFacts) -> DesiredCheck {
    match group {
        GroupFacts::Waiting => DesiredCheck::Pending(
            PendingStatus::Queued,
            Output::new("Queued", "Waiting for the results of this merge group's pull requests."),
        ),
        GroupFacts::Failed { reason } => DesiredCheck::Done(
            Conclusion::ActionRequired,
            Output::new("This group could not be checked", reason),
        ),
        GroupFacts::Members(members) => {
            let worst = members.iter().map(|(_, conclusion)| *conclusion).max();
            let worst = worst.unwrap_or(Conclusion::ActionRequired);
            let title = if worst.passes() {
                "Every pull request in this group may merge"
            } else {
                "A pull request in this group has not passed"
            };
            let mut summary =
                "A merge group is not reviewed again. It has the worst result of these:\n".to_owned();
            for (pull, conclusion) in members {
                summary += &format!("\n- #{pull}: `{conclusion}`");
            }
            DesiredCheck::Done(worst, Output::new(title, summary))
        }
    }
}
