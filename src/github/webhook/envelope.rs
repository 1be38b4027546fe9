//! What the payloads of all events have in common.

use chrono::DateTime;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::domain::{InstallationId, RepoId, RepoName, Repository};

const MAX_BRANCH_BYTES: usize = 1024;

/// The fields are parsed further only if the event turns out to matter.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Envelope {
    pub action: Value,
    pub changes: Value,
    installation: Value,
    /// Large, and read only for the rarer events.
    repository: Option<Box<RawValue>>,
}

impl Envelope {
    pub fn installation(&self) -> Option<InstallationId> {
        self.installation["id"].as_i64().map(InstallationId)
    }

    pub fn repository(&self) -> Option<Repository> {
        let Repo { id, full_name: name, .. } = serde_json::from_str(self.repository.as_ref()?.get()).ok()?;
        Some(Repository { id, installation: self.installation()?, name })
    }
}

#[derive(Deserialize)]
pub(super) struct Repo {
    pub id: RepoId,
    pub full_name: RepoName,
    pub default_branch: Option<String>,
}

pub(super) fn is_branch(name: &str) -> bool {
    (1..=MAX_BRANCH_BYTES).contains(&name.len()) && !name.contains(|c: char| c.is_ascii_control())
}

pub(super) fn millis(time: &Value) -> Option<i64> {
    Some(DateTime::parse_from_rfc3339(time.as_str()?).ok()?.timestamp_millis())
}
