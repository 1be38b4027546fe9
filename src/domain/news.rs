//! What a webhook can tell, besides how a pull request stands.

use super::command::Order;
use super::{InstallationId, PullNumber, Repository, Sha, Subject};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum News {
    Comment {
        repository: Repository,
        pull: PullNumber,
        order: Order,
    },
    /// On the run with this external id, or without one on the whole suite.
    Click {
        repository: Repository,
        head: Sha,
        external_id: Option<String>,
        order: Order,
    },
    /// A merge queue wants a check on the subject's head.
    Group(Subject),
    Added(Vec<Repository>),
    Removed(Vec<Repository>),
    /// Renamed or transferred.
    Moved(Repository),
    Installation(InstallationId, Access),
}

impl News {
    /// The repository that it is about, and proves to be within the App's reach.
    pub fn repository(&self) -> Option<&Repository> {
        match self {
            Self::Comment { repository, .. } | Self::Click { repository, .. } | Self::Moved(repository) => {
                Some(repository)
            }
            Self::Group(subject) => Some(&subject.repository),
            Self::Added(_) | Self::Removed(_) | Self::Installation(..) => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Active,
    Suspended,
    Removed,
}

impl Access {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Active => "active",
            Self::Suspended => "suspended",
            Self::Removed => "removed",
        }
    }
}
