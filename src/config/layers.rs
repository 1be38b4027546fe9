//! The sources of one repository's settings on the service: the operator's, the shared file and its own file.

use std::sync::Arc;

use super::operator::SharedSettings;
use super::{EffectiveSetting, Policy, Problem, RepoSettings, SETTINGS_PATH, Settings, origins};
use crate::domain::Severity;
use crate::domain::verdict::Gate;

impl Settings {
    /// A copy with the shared file's contents, or with the reason why it could not be read.
    pub fn with_shared(&self, file: Result<Vec<u8>, String>) -> Self {
        let parse = |bytes: Vec<u8>| RepoSettings::parse(&bytes, &self.defaults).map_err(|it| it.to_string());
        let shared = match file.and_then(parse) {
            Ok(mut shared) => {
                // Each repository allows fixes for itself.
                shared.fix.enabled = None;
                SharedSettings::Read(shared.into())
            }
            Err(problem) => {
                let name = self.github.shared_settings.as_ref().map(ToString::to_string).unwrap_or_default();
                SharedSettings::Unusable(format!(
                    "The shared settings, `{SETTINGS_PATH}` in `{name}`, cannot be used: {problem}."
                ))
            }
        };
        Self { shared, ..self.clone() }
    }

    /// Empty if there are none.
    pub(super) fn shared_layer(&self) -> RepoSettings {
        match &self.shared {
            SharedSettings::Read(shared) => (**shared).clone(),
            SharedSettings::Absent | SharedSettings::Unusable(_) => RepoSettings::default(),
        }
    }

    pub fn shared_problem(&self) -> Option<&str> {
        if let SharedSettings::Unusable(problem) = &self.shared { Some(problem) } else { None }
    }

    /// What a repository's file may refer to: the operator's agents, and the shared ones.
    pub fn inherited(&self) -> RepoSettings {
        let agents = [self.defaults.agents.clone(), self.shared_layer().agents].concat();
        RepoSettings { agents, ..RepoSettings::default() }
    }
}

pub struct Layers {
    /// With the shared settings.
    pub settings: Arc<Settings>,
    repository: Result<RepoSettings, Problem>,
}

impl Layers {
    pub fn new(settings: Arc<Settings>, file: Option<Vec<u8>>) -> Self {
        Self { repository: RepoSettings::of_file(file, &settings.inherited()), settings }
    }

    /// A sentence that says which file cannot be used, and why.
    pub fn problem(&self) -> Option<String> {
        match (self.settings.shared_problem(), &self.repository) {
            (Some(problem), _) => Some(problem.to_owned()),
            (None, Err(problem)) => {
                Some(format!("`{SETTINGS_PATH}` on the default branch is invalid, {problem}."))
            }
            (None, Ok(_)) => None,
        }
    }

    /// With a [`Self::problem`], this is the strict policy, and the review reports the problem.
    pub fn policy(&self) -> Policy {
        match (self.settings.shared_problem(), &self.repository) {
            (None, Ok(repository)) => Policy::resolve(&self.settings, repository),
            (Some(_), Ok(repository)) => Policy::resolve(&self.settings, repository).strict(&self.settings),
            (_, Err(_)) => Policy::resolve(&self.settings, &RepoSettings::default()).strict(&self.settings),
        }
    }

    /// The gate that says who may close a finding. With a [`Self::problem`], any finding may turn out to block.
    pub fn gate_for_closing(&self) -> Gate {
        let gate = self.policy().gate;
        if self.problem().is_some() { Gate { block_on: Severity::Suggestion, ..gate } } else { gate }
    }

    /// Leaves out a file that cannot be used.
    pub fn effective(&self) -> Vec<EffectiveSetting> {
        origins::effective_settings(&self.settings, &self.repository.clone().unwrap_or_default())
    }
}
