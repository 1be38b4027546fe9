//! The permissions that tokens are restricted to.

use std::collections::BTreeMap;
use std::fmt;

/// What a token is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Api,
    /// This token is passed to git, so it can only read the code.
    Git,
    /// Resolving a thread requires write access to contents, which only some installations grant.
    Threads,
    /// For pushing a fix. Created only for repositories that have enabled fixes.
    Push,
    /// For the teams in `gate.override_by`. Only some installations grant it.
    Teams,
    /// Lists the pull requests and comments of all an installation's repositories.
    Polling,
    /// Lists and confirms the merge groups of all an installation's repositories.
    MergeQueues,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Level {
    Read,
    Write,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permission {
    pub name: &'static str,
    pub level: Level,
    /// Reviews still work without it, with less context.
    pub optional: bool,
}

impl Scope {
    pub fn permissions(self) -> &'static [Permission] {
        match self {
            Self::Api => &[
                Permission { name: "checks", level: Level::Write, optional: false },
                Permission { name: "issues", level: Level::Read, optional: true },
                Permission { name: "metadata", level: Level::Read, optional: false },
                Permission { name: "pull_requests", level: Level::Write, optional: false },
                Permission { name: "statuses", level: Level::Read, optional: true },
            ],
            Self::Git => &[Permission { name: "contents", level: Level::Read, optional: false }],
            Self::Threads => &[
                Permission { name: "contents", level: Level::Write, optional: false },
                Permission { name: "pull_requests", level: Level::Write, optional: false },
            ],
            Self::Polling => &[
                Permission { name: "issues", level: Level::Read, optional: true },
                Permission { name: "metadata", level: Level::Read, optional: false },
                Permission { name: "pull_requests", level: Level::Read, optional: false },
            ],
            Self::MergeQueues => &[
                Permission { name: "contents", level: Level::Read, optional: false },
                Permission { name: "merge_queues", level: Level::Read, optional: true },
                Permission { name: "pull_requests", level: Level::Read, optional: false },
            ],
            Self::Teams => &[Permission { name: "members", level: Level::Read, optional: false }],
            Self::Push => &[Permission { name: "contents", level: Level::Write, optional: false }],
        }
    }
}

impl Permission {
    pub fn is_granted(self, granted: &BTreeMap<String, String>) -> bool {
        granted.get(self.name).is_some_and(|level| self.level == Level::Read || level != "read")
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.name, self.level)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;
    use crate::github::Manifest;

    /// Without it GitHub sends no `merge_group` event.
    const FOR_EVENTS: &str = "merge_queues: read";

    #[test]
    fn the_manifest_asks_for_exactly_the_permissions_in_use() {
        let asked = Manifest::built_in().unwrap().default_permissions;
        let asked: BTreeSet<_> = asked.iter().map(|(name, level)| format!("{name}: {level}")).collect();
        let used = [Scope::Api, Scope::Git].into_iter().flat_map(Scope::permissions);
        let used: BTreeSet<_> = used.map(Permission::to_string).chain([FOR_EVENTS.to_owned()]).collect();
        assert_eq!(asked, used);
    }

    #[test]
    fn the_manifest_registers_a_private_app() {
        assert_eq!(serde_json::json!(Manifest::built_in().unwrap())["public"], false);
    }
}
