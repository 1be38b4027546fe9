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

const API: &[Permission] = &[
    Permission { name: "checks", level: Level::Write, optional: false },
    Permission { name: "issues", level: Level::Read, optional: true },
    Permission { name: "metadata", level: Level::Read, optional: false },
    Permission { name: "pull_requests", level: Level::Write, optional: false },
    Permission { name: "statuses", level: Level::Read, optional: true },
];
const GIT: &[Permission] = &[Permission { name: "contents", level: Level::Read, optional: false }];

const PUSH: &[Permission] = &[Permission { name: "contents", level: Level::Write, optional: false }];
const THREADS: &[Permission] = &[
    Permission { name: "contents", level: Level::Write, optional: false },
    Permission { name: "pull_requests", level: Level::Write, optional: false },
];

impl Scope {
    pub fn permissions(self) -> &'static [Permission] {
        match self {
            Self::Api => API,
            Self::Git => GIT,
            Self::Threads => THREADS,
            Self::Push => PUSH,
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

    const MANIFEST: &str = include_str!("../../app-manifest.yml");

    /// No token needs it, but without it GitHub sends no `merge_group` event.
    const FOR_EVENTS: &str = "merge_queues: read";

    #[test]
    fn the_manifest_asks_for_exactly_the_permissions_in_use() {
        let asked: BTreeSet<_> = MANIFEST
            .lines()
            .skip_while(|line| *line != "default_permissions:")
            .skip(1)
            .map_while(|line| line.strip_prefix("  "))
            .filter(|line| !line.starts_with('#'))
            .map(str::to_owned)
            .collect();
        let used: BTreeSet<_> =
            API.iter().chain(GIT).map(Permission::to_string).chain([FOR_EVENTS.to_owned()]).collect();
        assert_eq!(asked, used);
    }

    #[test]
    fn the_manifest_registers_a_private_app() {
        assert!(MANIFEST.lines().any(|line| line == "public: false"));
    }
}
