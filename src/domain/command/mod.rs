//! What people can tell Tribunal to do, in a comment or with a button of the check.

mod parse;

use serde::{Deserialize, Serialize};

pub use parse::parse;

use super::fix::Selection;
use super::{Scope, TaskId, TaskKind};

/// The arguments are a closed set: free text is only ever a reason, a question or an instruction.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Command {
    /// `plain` is for `/review`, which a repository can leave to another bot.
    Review {
        /// Queued commands are stored with the name `depth`.
        #[serde(rename = "depth")]
        scope: Scope,
        plain: bool,
    },
    Cancel,
    Pause,
    Resume,
    /// A finding's id, unless the thread tells it, and a reason.
    Dismiss(String),
    Override(String),
    Ask(String),
    Start(Work),
    Amend {
        parts: Vec<String>,
        instruction: String,
    },
    Config,
    Help,
    /// Meant for Tribunal, and not understood.
    Unknown {
        line: String,
        plain: bool,
    },
}

impl Command {
    pub fn is_plain(&self) -> bool {
        matches!(self, Self::Review { plain: true, .. } | Self::Unknown { plain: true, .. })
    }
}

/// Work that is done only when someone asks for it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Work {
    Fix(Selection),
    /// With the implementer's family, if it is stated.
    CrossReview(Option<String>),
    /// With no `parts`, the whole document may change.
    Amend {
        review: TaskId,
        parts: Vec<String>,
        instruction: String,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Commission {
    pub by: String,
    /// Where it was asked for, unless through the API or the dashboard.
    pub source: Option<Source>,
    pub work: Work,
}

impl Commission {
    /// A fix or a cross-review concerns everyone on the pull request, however it was asked for.
    pub fn place_of_answer(&self) -> Source {
        self.source.unwrap_or(Source::Check)
    }

    pub fn kind(&self) -> TaskKind {
        match self.work {
            Work::Fix(_) => TaskKind::Fix,
            Work::CrossReview(_) => TaskKind::CrossReview,
            Work::Amend { .. } => TaskKind::Amend,
        }
    }
}

/// The commands of one comment or one click.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Order {
    pub author: String,
    pub source: Source,
    pub commands: Vec<Command>,
    /// By GitHub's clock, in milliseconds.
    pub written_at: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Source {
    Conversation {
        comment: i64,
    },
    /// `thread` is the id of the thread's first comment.
    Thread {
        comment: i64,
        thread: i64,
    },
    Check,
}

/// What someone may do in a repository, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Reader,
    Writer,
    Maintainer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Button {
    Review,
    Full,
    Resume,
}

impl Button {
    pub fn named(identifier: &str) -> Option<Self> {
        [Self::Review, Self::Full, Self::Resume].into_iter().find(|button| button.identifier() == identifier)
    }

    pub fn identifier(self) -> &'static str {
        match self {
            Self::Review => "review",
            Self::Full => "full",
            Self::Resume => "resume",
        }
    }

    pub fn command(self) -> Command {
        match self {
            Self::Review => Command::Review { scope: Scope::Changes, plain: false },
            Self::Full => Command::Review { scope: Scope::Full, plain: false },
            Self::Resume => Command::Resume,
        }
    }
}
