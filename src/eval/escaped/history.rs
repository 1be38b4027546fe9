//! A branch's commits, and the pull request or merge that each belongs to.

use std::collections::{BTreeMap, HashMap};

use super::message::{self, Target};
use crate::git::LoggedCommit;

pub struct History<'a> {
    commits: &'a [LoggedCommit],
    /// These three hold positions in `commits`.
    by_id: BTreeMap<&'a str, usize>,
    by_number: HashMap<u64, usize>,
    /// For a commit that is not on the branch's own line: the innermost merge that brought it in.
    merged_by: HashMap<usize, usize>,
}

/// The same for a pull request's merge and all its commits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ChangeId<'a> {
    Number(u64),
    Commit(&'a str),
}

impl<'a> History<'a> {
    /// `commits` are newest first, so of a pull request and its backport the older one gets the number.
    pub fn new(commits: &'a [LoggedCommit]) -> Self {
        let indexed = || commits.iter().enumerate();
        let mut history = Self {
            commits,
            by_id: indexed().map(|(index, commit)| (commit.id.as_str(), index)).collect(),
            by_number: indexed()
                .filter_map(|(index, it)| Some((message::pull_number(&it.message)?, index)))
                .collect(),
            merged_by: HashMap::new(),
        };
        for (index, commit) in indexed() {
            if index == 0 || commits[index - 1].age != commit.age {
                history.assign_commits_of(index);
            }
        }
        history
    }

    /// A merged branch's own line is assigned before the merges on it, and those from the oldest, so that each commit
    /// goes to the merge that first brought it in.
    fn assign_commits_of(&mut self, outermost: usize) {
        let commits = self.commits;
        let mut merges = vec![outermost];
        while let Some(merge) = merges.pop() {
            for mut id in &commits[merge].merged {
                while let Some(&index) = self.by_id.get(id.as_str())
                    && commits[index].age == commits[merge].age
                    && !self.merged_by.contains_key(&index)
                {
                    self.merged_by.insert(index, merge);
                    merges.push(index);
                    id = &commits[index].parent;
                }
            }
        }
    }

    pub fn change_of(&self, mut commit: &'a LoggedCommit) -> ChangeId<'a> {
        loop {
            if let Some(number) = message::pull_number(&commit.message) {
                return ChangeId::Number(number);
            }
            match self.by_id.get(commit.id.as_str()).and_then(|index| self.merged_by.get(index)) {
                Some(&merge) => commit = &self.commits[merge],
                None => {
                    return message::closed_number(&commit.message)
                        .map_or(ChangeId::Commit(&commit.id), ChangeId::Number);
                }
            }
        }
    }

    /// The commit that `target` means, if it came before `fix` and apart from it. A bug that was fixed within its own
    /// pull request never escaped.
    pub fn earlier_change(&self, target: &Target, fix: &'a LoggedCommit) -> Option<&'a LoggedCommit> {
        let index = match target {
            Target::Pull(number) => *self.by_number.get(number)?,
            Target::Commit(start) => {
                let mut found =
                    self.by_id.range(start.as_str()..).take_while(|(id, _)| id.starts_with(start));
                let (_, &only) = found.next()?;
                found.next().is_none().then_some(only)?
            }
        };
        let change = &self.commits[index];
        let is_earlier = index > *self.by_id.get(fix.id.as_str())?;
        (is_earlier && self.change_of(change) != self.change_of(fix)).then_some(change)
    }

    /// The commit of the branch itself that came this many before `commit`.
    pub fn before(&self, commit: &LoggedCommit, count: usize) -> Option<&'a LoggedCommit> {
        self.commits.get(self.commits.partition_point(|other| other.age < commit.age + count))
    }
}
