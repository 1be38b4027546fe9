//! The history of a branch in the user's own repository.

use git2::{Commit, Sort};

use super::{Error, Local, blocking};
use crate::change::encoding;
use crate::domain::text::shorten;

const MAX_MESSAGE_BYTES: usize = 8 * 1024;

pub struct LoggedCommit {
    pub id: String,
    /// The first parent.
    pub parent: String,
    /// The other parents of a merge.
    pub merged: Vec<String>,
    pub message: String,
    /// How many merges and direct commits the branch has had since this one reached it.
    pub age: usize,
}

impl LoggedCommit {
    /// `None` for a commit without a parent, which is no change to anything.
    fn of(commit: &Commit, age: usize) -> Option<Self> {
        Some(Self {
            id: commit.id().to_string(),
            parent: commit.parent(0).ok()?.id().to_string(),
            merged: commit.parent_ids().skip(1).map(|id| id.to_string()).collect(),
            message: shorten(encoding::decode(commit.message_bytes()).trim(), MAX_MESSAGE_BYTES),
            age,
        })
    }

    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }
}

impl Local {
    /// The last `count` commits on the base's line of first parents, newest first.
    pub async fn merged_commits(self, count: usize) -> Result<Vec<LoggedCommit>, Error> {
        blocking(move || {
            let (repo, tip) = self.open_branch()?;
            let line = first_parents(repo.find_commit(tip)?);
            Ok(line.map_while(|(age, commit)| LoggedCommit::of(&commit, age)).take(count).collect())
        })
        .await
    }

    /// The last `count` commits of the base, newest first. Each merge is followed by the commits that it brought in.
    pub async fn all_commits(self, count: usize) -> Result<Vec<LoggedCommit>, Error> {
        blocking(move || {
            let (repo, tip) = self.open_branch()?;
            let mut commits = Vec::new();
            for (age, commit) in first_parents(repo.find_commit(tip)?) {
                if commits.len() >= count {
                    break;
                }
                if commit.parent_count() < 2 {
                    commits.extend(LoggedCommit::of(&commit, age));
                    continue;
                }
                let mut walk = repo.revwalk()?;
                walk.set_sorting(Sort::TOPOLOGICAL)?;
                walk.push(commit.id())?;
                walk.hide(commit.parent_id(0)?)?;
                for id in walk.take(count - commits.len()) {
                    commits.extend(LoggedCommit::of(&repo.find_commit(id?)?, age));
                }
            }
            Ok(commits)
        })
        .await
    }
}

fn first_parents(tip: Commit<'_>) -> impl Iterator<Item = (usize, Commit<'_>)> {
    std::iter::successors(Some(tip), |commit| commit.parent(0).ok()).enumerate()
}
