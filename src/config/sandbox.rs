//! The operator's settings for the programs that Tribunal starts: coding CLIs, and the commands that test a fix or a proof.

use std::collections::BTreeMap;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct SandboxSettings {
    /// The bubblewrap program.
    pub command: PathBuf,
    /// With `false`, the service runs coding CLIs even where there is no sandbox. A repository's commands never run
    /// without one.
    pub required: bool,
    /// Whether a repository's commands may use the network.
    pub network: bool,
    /// Absolute paths that can be read inside, besides the system's programs: a toolchain, say.
    #[schemars(length(max = 100))]
    pub read_paths: Vec<PathBuf>,
    /// Variables for a repository's commands, each as `NAME=value`. The pull request's code can read them.
    #[schemars(length(max = 100))]
    pub env: Vec<String>,
    /// The most memory that a command or a coding CLI may use, with all that it starts.
    #[schemars(range(min = 16, max = 1_048_576))]
    pub memory_mib: u64,
    /// The most disk space for its copy of the files, its home folder and its temporary files together.
    #[schemars(range(min = 1, max = 16_777_216))]
    pub disk_mib: u64,
    /// The most processes and threads that it may run at once.
    #[schemars(range(min = 8, max = 1_000_000))]
    pub processes: u64,
    /// The most CPU time that it may use, over all cores.
    #[schemars(range(min = 1, max = 10_000_000))]
    pub cpu_seconds: u64,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self {
            command: "bwrap".into(),
            required: true,
            network: false,
            read_paths: Vec::new(),
            env: Vec::new(),
            memory_mib: 4096,
            disk_mib: 20_480,
            processes: 4096,
            cpu_seconds: 7200,
        }
    }
}

impl SandboxSettings {
    pub fn variables(&self) -> BTreeMap<&str, &str> {
        self.env.iter().filter_map(|entry| entry.split_once('=')).collect()
    }

    pub(super) fn problem(&self) -> Option<&'static str> {
        if self.read_paths.iter().any(|path| !path.is_absolute() || path.parent().is_none()) {
            Some("`sandbox.read_paths` must be absolute paths, and not `/` itself")
        } else if self.env.iter().any(|entry| entry.split_once('=').is_none_or(|(name, _)| name.is_empty())) {
            Some("each entry of `sandbox.env` must be NAME=value")
        } else {
            None
        }
    }
}
