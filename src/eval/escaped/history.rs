//! A branch's commits, by id and by the number of their pull request.

use std::collections::{BTreeMap, HashMap};

use super::message::{self, Target};
use crate::git::LoggedCommit;

pub struct History<'a> {
    commits: &'a [LoggedCommit],
    by_id: BTreeMap<&'a str, &'a LoggedCommit>,
    by_number: HashMap<u64, &'a LoggedCommit>,
}

impl<'a> History<'a> {
    /// `commits` are newest first, so of a pull request and its backport the older one gets the number.
    pub fn new(commits: &'a [LoggedCommit]) -> Self {
        let numbered =
            commits.iter().filter_map(|commit| Some((message::own_number(&commit.message)?, commit)));
        let by_id = commits.iter().map(|commit| (commit.id.as_str(), commit)).collect();
        Self { commits, by_id, by_number: numbered.collect() }
    }

    /// The change that `target` means, if it was merged before `fix` and apart from it. A bug that was fixed within
    /// its own pull request never escaped.
    pub fn earlier_change(&self, target: &Target, fix: &LoggedCommit) -> Option<&'a LoggedCommit> {
        let change = match target {
            Target::Pull(number) => *self.by_number.get(number)?,
            Target::Commit(start) => {
                let mut found =
                    self.by_id.range(start.as_str()..).take_while(|(id, _)| id.starts_with(start));
                let (_, &only) = found.next()?;
                found.next().is_none().then_some(only)?
            }
        };
        let number = message::own_number(&change.message);
        let is_same_pull = number.is_some() && number == message::own_number(&fix.message);
        (change.age > fix.age && !is_same_pull).then_some(change)
    }

    /// The commit of the branch itself that came this many before `commit`.
    pub fn before(&self, commit: &LoggedCommit, count: usize) -> Option<&'a LoggedCommit> {
        self.commits.get(self.commits.partition_point(|other| other.age < commit.age + count))
    }
}
