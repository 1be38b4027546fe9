//! What people can tell Tribunal to do, and how it is spelled in a comment. `service/commands/` executes it.

mod intent;
mod parse;

use serde::{Deserialize, Serialize};
use strum::{EnumString, IntoStaticStr};

pub use self::intent::{Intent, may_concern_app};
pub use self::parse::parse;
use super::document::is_section;
use super::selection::Selection;
use super::text::{one_line, shorten, shorten_to_chars};
use super::{FindingId, Scope, family};

pub const MAX_REASON_CHARS: usize = 1000;
const MAX_QUESTION_BYTES: usize = 4000;

pub const HELP: &str = "\
| Command | What it does |
|---|---|
| `/tribunal review` | Reviews what has not been reviewed yet |
| `/tribunal review full` | Reviews the whole change again |
| `/tribunal review deep` | Reviews the whole change again at depth `deep`, which reads more and costs more |
| `/tribunal cancel` | Stops every task of this pull request that calls a model |
| `/tribunal pause`, `/tribunal resume` | Turns automatic reviews of this pull request off and on |
| `/tribunal dismiss ID... reason` | Closes findings until their code changes; in a finding's thread the id is not needed |
| `/tribunal override reason` | Passes the check for this patch; for maintainers |
| `/tribunal remember text`, `/tribunal forget ID` | Adds a note for this repository's later reviews, or removes a remembered entry; for maintainers |
| `/tribunal ask question` | Answers a question about the change or a finding |
| `/tribunal fix [ids or a severity]` | Fixes open findings, and pushes the fix once it has passed tests and cross-review |
| `/tribunal prove [ids or a severity]` | Writes and runs a test of each open finding, and posts the result in its thread |
| `/tribunal cross-review [family]` | Has another model family judge the change against its issue and description |
| `/tribunal amend [parts:] instruction` | Has a model reword the last review, or the named parts of it |
| `/tribunal config` | Shows the settings in force |
| `/tribunal help` | Shows this list |

A command stands on a line of its own, and needs write access. To disagree with a finding, reply in its thread.";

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
    /// The ids of findings, unless the thread tells which, and a reason.
    Dismiss(String),
    /// From the dashboard, where the reason is never read for further ids.
    DismissOne {
        finding: String,
        reason: String,
    },
    Override(String),
    Remember(String),
    Forget(String),
    /// A plain reply in the thread of an open finding.
    Reply {
        finding: FindingId,
        text: String,
        mentions_app: bool,
    },
    /// Someone resolved the thread that the command is from.
    ResolveThread,
    /// A command in the middle of a line, which only gets a hint.
    Misplaced {
        plain: bool,
    },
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
        matches!(
            self,
            Self::Review { plain: true, .. }
                | Self::Unknown { plain: true, .. }
                | Self::Misplaced { plain: true }
        )
    }

    /// Whether it follows from what someone did, who may not have meant to give a command. It gets no reaction, and
    /// checks their permission itself.
    pub fn is_implicit(&self) -> bool {
        matches!(self, Self::Reply { .. } | Self::ResolveThread)
    }

    pub fn required_role(&self) -> Role {
        match self {
            Self::Reply { .. } | Self::ResolveThread => Role::Reader,
            Self::Override(_) | Self::Remember(_) | Self::Forget(_) => Role::Maintainer,
            _ => Role::Writer,
        }
    }

    /// The command in the words after a mention of the App. Words that only begin like one are a question.
    fn after_mention(words: &str) -> Option<Command> {
        let (_, arguments) = first_word(words);
        match Self::from_line(&format!("/tribunal {words}"))? {
            Self::Unknown { .. } => None,
            Self::Help if words.trim().is_empty() || !arguments.is_empty() => None,
            Self::Dismiss(_) | Self::Override(_) | Self::Remember(_) if words.contains('?') => None,
            command => Some(command),
        }
    }

    fn from_line(line: &str) -> Option<Command> {
        let (name, rest) =
            first_word(line.strip_prefix('/').filter(|rest| rest.starts_with(char::is_alphabetic))?);
        let plain = name == "review";
        let unknown = || Command::Unknown { line: shorten(&one_line(line), 100), plain };
        let (verb, rest) = match name.as_str() {
            "review" => (name.clone(), rest),
            "tribunal" => first_word(rest),
            _ => return (strsim::damerau_levenshtein(&name, "tribunal") <= 2).then(unknown),
        };
        let reason = || shorten_to_chars(&one_line(rest), MAX_REASON_CHARS);
        Some(match (verb.as_str(), normalize(rest).as_str()) {
            ("review", "") => Command::Review { scope: Scope::Changes, plain },
            ("review", "full") => Command::Review { scope: Scope::Full, plain },
            ("review", "deep") => Command::Review { scope: Scope::Deep, plain },
            ("cancel", "") => Command::Cancel,
            ("pause", "") => Command::Pause,
            ("resume", "") => Command::Resume,
            ("config", "") => Command::Config,
            ("help" | "", _) => Command::Help,
            ("fix", words) => {
                Selection::parse(words).map_or_else(|_| unknown(), |it| Command::Start(Work::Fix(it)))
            }
            ("prove", words) => {
                Selection::parse(words).map_or_else(|_| unknown(), |it| Command::Start(Work::Prove(it)))
            }
            ("cross-review", "") => Command::Start(Work::CrossReview(None)),
            ("cross-review", word) => {
                family::parse(word).map_or_else(|_| unknown(), |it| Command::Start(Work::CrossReview(it)))
            }
            ("amend", _) => amendment(rest),
            ("dismiss", _) => Command::Dismiss(reason()),
            ("override", _) => Command::Override(reason()),
            ("remember", _) => Command::Remember(reason()),
            ("forget", _) => Command::Forget(reason()),
            ("ask", _) => Command::Ask(format!("{rest}\n")),
            _ => unknown(),
        })
    }
}

/// The words before a colon are names of parts only if each of them could be one.
fn amendment(words: &str) -> Command {
    let is_part = |name: &String| is_section(name) || FindingId::is_shaped(name);
    let (names, rest) = words.split_once(':').unwrap_or(("", words));
    let names = names.split([' ', ',', '`']).filter(|name| !name.is_empty());
    match names.map(str::to_lowercase).collect::<Vec<_>>() {
        parts if parts.iter().all(is_part) => Command::Amend { parts, instruction: format!("{rest}\n") },
        _ => Command::Amend { parts: Vec::new(), instruction: format!("{words}\n") },
    }
}

fn first_word(text: &str) -> (String, &str) {
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (normalize(word), rest.trim())
}

fn normalize(word: &str) -> String {
    word.trim_end_matches(['.', ',', ':', '!']).to_lowercase()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Work {
    Fix(Selection),
    Prove(Selection),
    /// With the model family that wrote the change, if it is stated.
    CrossReview(Option<String>),
}

/// The commands of one comment or one click.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommandBatch {
    pub author: String,
    pub source: Source,
    pub commands: Vec<Command>,
    /// By GitHub's clock, in milliseconds.
    pub written_at: Option<i64>,
    /// The comment, if what it asks for depends on the App's name or on its thread, which a webhook does not tell.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
}

impl CommandBatch {
    pub fn is_from_bot(&self) -> bool {
        is_bot(&self.author)
    }

    /// Whether it is known, without asking GitHub, to give Tribunal a command.
    pub fn is_addressed_to_app(&self) -> bool {
        !self.is_from_bot() && self.commands.iter().any(|command| !command.is_implicit())
    }
}

/// A person's login cannot have brackets.
pub fn is_bot(login: &str) -> bool {
    login.ends_with("[bot]")
}

/// Where a command was given, and so where its reply goes.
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
    /// A button of the check. The reply goes to the conversation.
    Check,
}

/// What someone may do in a repository, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Reader,
    Writer,
    Maintainer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Button {
    Review,
    Full,
    Resume,
}

impl Button {
    pub fn identifier(self) -> &'static str {
        self.into()
    }

    /// The comment that does the same.
    pub fn comment(self) -> &'static str {
        match self {
            Self::Review => "/tribunal review",
            Self::Full => "/tribunal review full",
            Self::Resume => "/tribunal resume",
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
