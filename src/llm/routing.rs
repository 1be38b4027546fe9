//! Which of the operator's models serves each stage.

use std::collections::BTreeMap;

use super::spec::{self, Spec};
use crate::config::{ModelSettings, Provider, Settings};
use crate::domain::Stage;

pub(super) const DEFAULT_MODEL: &str = "claude-sonnet-5-5";

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("no model is configured: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add [models.default]")]
    NoModel,
    #[error("several models are configured but none is the default: name one of them [models.default]")]
    NoDefault,
    #[error("stages.{stage} names the model {name:?}, but there is no [models.{name}]")]
    UnknownModel { stage: Stage, name: String },
    #[error("models.{name}.{problem}")]
    Invalid { name: String, problem: String },
    #[error("{0}")]
    Client(String),
}

/// The names of the models that the stages get.
pub(super) struct ModelRouting<'a> {
    pub default: &'a str,
    pub stages: BTreeMap<Stage, &'a str>,
    /// Of another family than the model that sweeps first.
    pub second_sweep: Option<&'a str>,
}

impl<'a> ModelRouting<'a> {
    pub fn of(settings: &'a Settings) -> Result<Self, SetupError> {
        let models = &settings.models;
        let mut stages: BTreeMap<_, _> =
            settings.stages.iter().map(|(stage, name)| (*stage, name.as_str())).collect();
        let default = match models.keys().next() {
            None => return Err(SetupError::NoModel),
            Some(only) if models.len() == 1 => only.as_str(),
            Some(_) if models.contains_key("default") => "default",
            Some(_) => stages.get(&Stage::Agents).copied().ok_or(SetupError::NoDefault)?,
        };
        let agents = stages.get(&Stage::Agents).copied().unwrap_or(default);
        for stage in [Stage::Module, Stage::Integration] {
            stages.entry(stage).or_insert(agents);
        }
        // Models of one family share blind spots, so the verifier is from another family if possible.
        let family = |name: &str| models.get(name).and_then(spec::family);
        let other_family = |than: &str| {
            let mut names = std::iter::once(default).chain(models.keys().map(String::as_str));
            names.find(|name| family(name).is_some_and(|theirs| Some(theirs) != family(than)))
        };
        if let Some(verifier) = other_family(agents) {
            stages.entry(Stage::Verifier).or_insert(verifier);
        }
        let second_sweep = other_family(stages.get(&Stage::PreAudit).copied().unwrap_or(default));
        Ok(Self { default, stages, second_sweep })
    }

    pub fn for_stage(&self, stage: Stage) -> &'a str {
        self.stages.get(&stage).copied().unwrap_or(self.default)
    }
}

impl Spec {
    /// The model that would serve `stage`. It needs no key, and with no model set it is the default one.
    pub fn for_stage(settings: &Settings, stage: Stage) -> Self {
        let routed = ModelRouting::of(settings).ok().and_then(|it| settings.models.get(it.for_stage(stage)));
        match routed.or_else(|| settings.models.values().next()) {
            Some(model) => Self::of(model),
            None => Self::of(&ModelSettings::named(Provider::Anthropic, DEFAULT_MODEL)),
        }
    }

    /// The model of another family that would sweep again in a deep review, if there is one.
    pub fn for_second_sweep(settings: &Settings) -> Option<Self> {
        settings.models.get(ModelRouting::of(settings).ok()?.second_sweep?).map(Self::of)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::llm::{Models, RunMode};

    const THREE: &str = "
        models.default = { provider = 'anthropic', model = 'claude-sonnet-5-5', api_key = 'k' }
        models.big = { provider = 'anthropic', model = 'claude-opus-5-5', api_key = 'k' }
        models.other = { provider = 'openai', model = 'gpt-6.1-sol', api_key = 'k' }
    ";

    fn routed(more: &str) -> [String; 3] {
        let settings: Settings = toml::from_str(&format!("{THREE}\n{more}")).unwrap();
        let routing = ModelRouting::of(&settings).unwrap();
        [Stage::PreAudit, Stage::Module, Stage::Verifier].map(|stage| routing.for_stage(stage).to_owned())
    }

    fn refusal(settings: &str) -> String {
        Models::new(&toml::from_str(settings).unwrap(), RunMode::Local).err().unwrap().to_string()
    }

    #[test]
    fn the_verifier_is_of_another_family_than_the_agents_unless_it_is_named() {
        assert_eq!(routed(""), ["default", "default", "other"]);
        assert_eq!(routed("stages.agents = 'other'"), ["default", "other", "default"]);
        assert_eq!(routed("stages.verifier = 'big'"), ["default", "default", "big"]);
    }

    #[test]
    fn a_mistake_names_the_setting() {
        assert!(refusal("").contains("ANTHROPIC_API_KEY"));
        assert!(refusal(&format!("{THREE}\nstages.verifier = 'huge'")).contains("[models.huge]"));
        assert!(refusal(&THREE.replace("models.default", "models.small")).contains("[models.default]"));
        assert!(refusal(&THREE.replace(", api_key = 'k'", "")).starts_with("models.big.api_key"));
    }
}
