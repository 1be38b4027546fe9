//! Seeded properties of `desired` and `plan`.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::domain::PullNumber;
use crate::domain::verdict::Conclusion::{self, *};

fn conclusion() -> impl Strategy<Value = Conclusion> {
    prop::sample::select(vec![Skipped, Neutral, Success, Cancelled, ActionRequired, Failure])
}

fn facts() -> impl Strategy<Value = CommitFacts> {
    let plain = vec![ReviewState::Exempt, ReviewState::Queued, ReviewState::Running, ReviewState::Cancelled];
    let review = prop_oneof![
        1 => prop::sample::select(plain),
        1 => conclusion().prop_map(ReviewState::Posting),
        4 => conclusion().prop_map(ReviewState::Finished),
    ];
    let group = prop_oneof![
        Just(GroupFacts::Waiting),
        Just(GroupFacts::Failed { reason: "down".into() }),
        prop::collection::vec((Just(PullNumber(9)), conclusion()), 0..3).prop_map(GroupFacts::Members),
    ];
    (prop::collection::vec(review, 0..4), prop::option::weighted(0.2, group)).prop_map(
        |(reviews, merge_group)| {
            let pull = |(review, number)| PullFacts {
                number: PullNumber(number),
                review,
                outcome: None,
                output: Output::new(format!("{review:?}"), "The report"),
            };
            CommitFacts {
                pulls: reviews.into_iter().zip(1..).map(pull).collect(),
                merge_group,
                cancel_reason: None,
            }
        },
    )
}

fn status(check: &DesiredCheck) -> Option<Status> {
    match check {
        DesiredCheck::Absent { .. } => None,
        DesiredCheck::Pending(stage, _) => Some(Status::Pending(*stage)),
        DesiredCheck::Done(conclusion, _) => Some(Status::Done(*conclusion)),
    }
}

/// A commit's runs as GitHub keeps them, with the order of their completions and updates.
#[derive(Default)]
struct Commit {
    runs: Vec<CheckRun>,
    completed: Vec<usize>,
    updated: Vec<usize>,
}

impl Commit {
    fn apply(&mut self, write: CheckWrite) {
        let (index, status, output) = match write {
            CheckWrite::Withdraw(id, output) => (id.0 as usize, Status::Done(ActionRequired), output),
            CheckWrite::Update(id, status, output) => {
                let shown = self.runs[id.0 as usize].status;
                assert!(!shown.is_done() || shown == status, "{shown:?} cannot become {status:?}");
                (id.0 as usize, status, output)
            }
            CheckWrite::Create(status, output) => {
                assert!(self.runs.iter().all(|run| run.status.is_done()), "an older run is still open");
                (self.add(Status::Pending(PendingStatus::Queued)), status, output)
            }
        };
        if status.is_done() && !self.runs[index].status.is_done() {
            self.completed.push(index);
        }
        self.updated.push(index);
        self.runs[index] = CheckRun { id: self.runs[index].id, status, output };
    }

    fn add(&mut self, status: Status) -> usize {
        let index = self.runs.len();
        self.runs.push(CheckRun { id: CheckRunId(index as i64), status, output: Output::default() });
        self.updated.push(index);
        index
    }

    /// What decides if GitHub goes by the newest run, the last completed one, or the last updated one.
    fn deciding(&self) -> [Status; 3] {
        let newest = self.runs.len() - 1;
        let indexes = [Some(&newest), self.completed.last(), self.updated.last()];
        indexes.map(|index| self.runs[*index.unwrap_or(&newest)].status)
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000, rng_seed: RngSeed::Fixed(15), failure_persistence: None, ..ProptestConfig::default()
    })]

    #[test]
    fn a_commit_passes_exactly_when_everything_on_it_has_passed(facts in facts()) {
        let gated = facts.pulls.iter().filter(|pull| pull.review != ReviewState::Exempt);
        let mut passed: Vec<bool> =
            gated.map(|pull| matches!(pull.review, ReviewState::Finished(it) if it.passes())).collect();
        passed.extend(facts.merge_group.iter().map(|group| {
            matches!(group, GroupFacts::Members(all) if !all.is_empty() && all.iter().all(|it| it.1.passes()))
        }));

        let expected = if passed.is_empty() { None } else { Some(!passed.contains(&false)) };
        prop_assert_eq!(status(&desired(&facts)).map(Status::passes), expected);
    }

    #[test]
    fn order_and_exempt_pull_requests_do_not_change_the_status(facts in facts()) {
        let mut other = facts.clone();
        other.pulls.reverse();
        other.pulls.retain(|pull| pull.review != ReviewState::Exempt);

        prop_assert_eq!(status(&desired(&other)), status(&desired(&facts)));
    }

    #[test]
    fn a_check_is_pending_only_while_something_is_under_way(facts in facts()) {
        let is_active = |state| matches!(state, ReviewState::Queued | ReviewState::Running | ReviewState::Posting(_));
        let is_under_way = facts.pulls.iter().any(|pull| is_active(pull.review))
            || matches!(facts.merge_group, Some(GroupFacts::Waiting));

        prop_assert!(is_under_way || !matches!(desired(&facts), DesiredCheck::Pending(..)));
    }

    /// In each step the facts change, a failed request may turn out to have created a run, and the job may crash
    /// after some of its writes and then be retried or overtaken.
    #[test]
    fn any_history_converges_whichever_run_github_goes_by(
        steps in prop::collection::vec((facts(), prop::bool::weighted(0.2), 0..4_usize, any::<bool>()), 1..8)
    ) {
        let mut commit = Commit::default();
        for (facts, has_stray_run, crash_after, is_retried) in steps {
            if has_stray_run {
                commit.add(Status::Pending(PendingStatus::Queued));
            }
            let desired = desired(&facts);
            plan(&desired, &commit.runs).into_iter().take(crash_after).for_each(|write| commit.apply(write));
            if !is_retried {
                continue;
            }
            for write in plan(&desired, &commit.runs) {
                if matches!(write, CheckWrite::Create(status, _) if !status.passes()) && !commit.runs.is_empty() {
                    prop_assert!(!commit.deciding().iter().any(|it| it.passes()), "a pass waits for the new run");
                }
                commit.apply(write);
            }

            prop_assert_eq!(plan(&desired, &commit.runs), []);
            let unfinished = commit.runs.iter().filter(|run| !run.status.is_done()).count();
            prop_assert_eq!(unfinished, usize::from(matches!(desired, DesiredCheck::Pending(..))));
            if let Some(wanted) = status(&desired) {
                prop_assert_eq!(commit.deciding().map(Status::passes), [wanted.passes(); 3]);
                prop_assert!(!wanted.is_done() || commit.deciding()[0] == wanted);
            }
        }
    }
}
