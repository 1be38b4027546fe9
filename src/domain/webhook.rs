//! What a webhook says, or polling finds, reduced to the fields that Tribunal acts on.

use strum::{Display, EnumString};

use super::command::CommandBatch;
use super::{InstallationId, PullNumber, PullSnapshot, Repository, Sha, Subject};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum WebhookEvent {
    Pull(PullEvent),
    /// Someone commented, or resolved a thread.
    Comment {
        repository: Repository,
        pull: PullNumber,
        commands: CommandBatch,
    },
    /// A button of a check run was pressed, or a check was re-run.
    Click {
        repository: Repository,
        head: Sha,
        commands: CommandBatch,
    },
    /// A merge queue wants a check on the subject's head.
    MergeGroup(Subject),
    RepositoriesAdded(Vec<Repository>),
    RepositoriesRemoved(Vec<Repository>),
    /// Renamed or transferred.
    RepositoryMoved(Repository),
    Installation(InstallationId, Access),
}

/// A pull request was opened, closed, marked ready, made a draft, pushed to, retargeted or added to a stack.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullEvent {
    pub snapshot: PullSnapshot,
    pub action: PullAction,
    /// The account that GitHub says did it.
    pub sender: Option<String>,
    /// The head that the push replaced.
    pub previous_head: Option<Sha>,
    /// It was opened, reopened or marked ready, which counts as asking for a review.
    pub requests_review: bool,
    /// It was found by a scan, and was open before the App was installed.
    pub predates_install: bool,
    pub default_branch: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PullAction {
    Opened,
    Pushed,
    Retargeted,
    Other,
}

impl WebhookEvent {
    /// The repository that it is about. The event proves that the App has access to it.
    pub fn repository(&self) -> Option<&Repository> {
        match self {
            Self::Pull(event) => Some(&event.snapshot.subject.repository),
            Self::Comment { repository, .. }
            | Self::Click { repository, .. }
            | Self::RepositoryMoved(repository) => Some(repository),
            Self::MergeGroup(subject) => Some(&subject.repository),
            Self::RepositoriesAdded(_) | Self::RepositoriesRemoved(_) | Self::Installation(..) => None,
        }
    }
}

/// The App's access to a repository.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    Active,
    Suspended,
    Removed,
}
