//! Names and ids, each with a type of its own so that two cannot be swapped.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::text::digest;

macro_rules! numeric_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        #[serde(transparent)]
        pub struct $name(pub i64);

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
    };
}

numeric_id!(
    /// GitHub's id of a repository, which survives renames and transfers.
    RepoId
);
numeric_id!(InstallationId);
numeric_id!(PullNumber);
numeric_id!(TaskId);
numeric_id!(MemoryId);

/// Text that does not have the form of the id it was given for.
#[derive(Debug, thiserror::Error)]
#[error("{found:?} is not {expected}")]
pub struct Malformed {
    found: String,
    expected: &'static str,
}

impl Malformed {
    fn new(found: &str, expected: &'static str) -> Self {
        Self { found: found.chars().take(100).collect(), expected }
    }
}

/// Gives a type that implements `FromStr` and `Display` the conversions that serde needs.
macro_rules! stored_as_text {
    ($($name:ident),*) => {$(
        impl TryFrom<String> for $name {
            type Error = Malformed;

            fn try_from(text: String) -> Result<Self, Malformed> {
                text.parse()
            }
        }

        impl From<$name> for String {
            fn from(id: $name) -> String {
                id.to_string()
            }
        }
    )*};
}

stored_as_text!(Sha, RepoName, ItemId);

/// A full commit id, in lower case. Being hexadecimal, it is safe as an argument and in a URL.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
pub struct Sha(String);

impl Sha {
    /// Git's own name for a commit that is not known.
    pub fn null() -> Self {
        Self("0".repeat(40))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn short(&self) -> &str {
        self.0.get(..7).unwrap_or(&self.0)
    }
}

impl FromStr for Sha {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        if matches!(text.len(), 40 | 64) && text.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            Ok(Self(text.to_ascii_lowercase()))
        } else {
            Err(Malformed::new(text, "a full commit id"))
        }
    }
}

impl fmt::Display for Sha {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// `owner/name`, holding only characters that are safe in a URL's path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct RepoName {
    owner: String,
    name: String,
}

impl RepoName {
    pub fn owner(&self) -> &str {
        &self.owner
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

impl FromStr for RepoName {
    type Err = Malformed;

    fn from_str(text: &str) -> Result<Self, Malformed> {
        let valid = |part: &str| {
            (1..=200).contains(&part.len())
                && !matches!(part, "." | "..")
                && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        match text.split_once('/') {
            Some((owner, name)) if valid(owner) && valid(name) => {
                Ok(Self { owner: owner.to_owned(), name: name.to_owned() })
            }
            _ => Err(Malformed::new(text, "a repository's owner/name")),
        }
    }
}

impl fmt::Display for RepoName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.owner, self.name)
    }
}

/// A file's name inside a repository, with `/` between folders.
///
/// It is a name, not a permission: only a workspace turns it into a file, and only if the file is tracked.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
pub struct RepoPath(String);

impl RepoPath {
    pub fn new(path: impl Into<String>) -> Self {
        Self(path.into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn file_name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// The folder that holds the file; empty at the root.
    pub fn folder(&self) -> &str {
        self.0.rsplit_once('/').map_or("", |(folder, _)| folder)
    }

    pub fn extension(&self) -> Option<&str> {
        self.file_name().rsplit_once('.').filter(|(stem, _)| !stem.is_empty()).map(|(_, ext)| ext)
    }

    /// Whether the file lies anywhere below `folder`. Everything lies below the empty folder.
    pub fn is_under(&self, folder: &str) -> bool {
        folder.is_empty() || self.0.strip_prefix(folder).is_some_and(|rest| rest.starts_with('/'))
    }
}

/// Control characters are escaped, so that a name can never start a line of its own in a prompt or a log.
impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.chars().try_for_each(|c| {
            if c.is_control() { write!(f, "{}", c.escape_default()) } else { write!(f, "{c}") }
        })
    }
}

/// A manifest item's number, written `M12`. Numbers start at 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "String", into = "String")]
#[schema(value_type = String)]
pub struct ItemId(pub u32);

impl FromStr for ItemId {
    type Err = Malformed;

    /// Also takes `m12` and `[M12]`, as models write them.
    fn from_str(text: &str) -> Result<Self, Malformed> {
        text.trim()
            .trim_matches(['[', ']'])
            .strip_prefix(['M', 'm'])
            .and_then(|number| number.parse().ok())
            .map(Self)
            .ok_or_else(|| Malformed::new(text, "a manifest item such as M12"))
    }
}

impl fmt::Display for ItemId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "M{}", self.0)
    }
}

/// A finding's short id.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[serde(transparent)]
pub struct FindingId(String);

impl FindingId {
    /// Whether a word could be one.
    pub fn is_shaped(word: &str) -> bool {
        word.len() == 6 && word.chars().all(|c| c.is_ascii_hexdigit())
    }

    /// Derived from the code rather than from wording or line numbers, which change between pushes.
    /// `nth` tells apart different findings about the same code.
    pub fn of(path: &RepoPath, symbol: Option<&str>, quote: &str, nth: usize) -> Self {
        let code: String = quote.split_whitespace().collect();
        let mut id = digest([path.as_str(), symbol.unwrap_or_default(), &code, &nth.to_string()]);
        id.truncate(6);
        Self(id)
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for FindingId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}
