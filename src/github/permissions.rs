//! The permissions that tokens are narrowed to.

use std::collections::BTreeMap;
use std::fmt;

/// What a token is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scope {
    Api,
    /// This token is handed to another program, so it can do nothing but read the code.
    Git,
    /// GitHub ties the resolving of threads to write access to contents, which only some installations grant.
    Threads,
    /// For the one push of a fix. It is never minted before a repository has turned fixing on.
    Push,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Permission {
    pub name: &'static str,
    pub level: &'static str,
    /// Reviews go on without it, with less context.
    pub optional: bool,
}

const API: &[Permission] = &[
    Permission { name: "checks", level: "write", optional: false },
    Permission { name: "issues", level: "read", optional: true },
    Permission { name: "metadata", level: "read", optional: false },
    Permission { name: "pull_requests", level: "write", optional: false },
    Permission { name: "statuses", level: "read", optional: true },
];
const GIT: &[Permission] = &[Permission { name: "contents", level: "read", optional: false }];

const PUSH: &[Permission] = &[Permission { name: "contents", level: "write", optional: false }];
const THREADS: &[Permission] = &[
    Permission { name: "contents", level: "write", optional: false },
    Permission { name: "pull_requests", level: "write", optional: false },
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
    pub fn is_in(self, granted: &BTreeMap<String, String>) -> bool {
        granted.get(self.name).is_some_and(|level| self.level == "read" || level != "read")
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
