//! The operator's models, and which of them serves each stage.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::Semaphore;

use super::endpoint::Endpoint;
use super::{Access, Direct, Model, Program, Venue, spec};
use crate::config::Settings;
use crate::domain::Stage;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("no model is configured: set ANTHROPIC_API_KEY or OPENAI_API_KEY, or add [models.default]")]
    NoModel,
    #[error("several models are configured but none is the default: name one of them [models.default]")]
    NoDefault,
    #[error("stages.{stage} names the model {name:?}, but there is no [models.{name}]")]
    UnknownModel { stage: Stage, name: String },
    #[error("models.{name}.{problem}")]
    Invalid { name: String, problem: &'static str },
    #[error("the HTTP client could not start; check that the system has CA certificates: {0}")]
    Client(#[from] reqwest::Error),
}

/// Clones share the limits on concurrent calls.
#[derive(Clone)]
pub struct Models {
    default: Arc<Model>,
    stages: BTreeMap<Stage, Arc<Model>>,
    second_sweep: Option<Arc<Model>>,
    /// In the order of their names.
    all: Vec<Arc<Model>>,
}

impl Models {
    pub fn new(settings: &Settings, venue: Venue) -> Result<Self, SetupError> {
        let routing = ModelRouting::of(settings)?;
        let client = reqwest::Client::builder()
            // A redirect would carry the key to an address that the operator never named.
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(CONNECT_TIMEOUT)
            .user_agent(concat!("tribunal/", env!("CARGO_PKG_VERSION")))
            .build()?;
        let mut limiters = HashMap::new();
        let mut models = BTreeMap::new();
        for (name, model) in &settings.models {
            let endpoint = Endpoint::new(model)
                .map_err(|problem| SetupError::Invalid { name: name.clone(), problem })?;
            let limiter = limiters.entry(endpoint.origin()).or_insert_with(|| {
                Arc::new(Semaphore::new(settings.limits.concurrent_calls.clamp(1, Semaphore::MAX_PERMITS)))
            });
            let access = match model.provider.coder() {
                Some(coder) => Access::Program(Program::new(coder, model, endpoint, settings, venue).into()),
                None => Access::Direct(Direct::new(model, endpoint, client.clone())),
            };
            models.insert(name.as_str(), Arc::new(Model::new(name, model, access, Arc::clone(limiter))));
        }
        let named = |stage, name: &str| {
            models.get(name).cloned().ok_or_else(|| SetupError::UnknownModel { stage, name: name.to_owned() })
        };
        let stages = routing.stages.iter().map(|(stage, name)| Ok((*stage, named(*stage, name)?)));
        Ok(Self {
            stages: stages.collect::<Result<_, SetupError>>()?,
            default: named(Stage::Agents, routing.default)?,
            second_sweep: routing.second_sweep.and_then(|name| models.get(name).cloned()),
            all: models.into_values().collect(),
        })
    }

    pub fn for_stage(&self, stage: Stage) -> &Model {
        self.stages.get(&stage).unwrap_or(&self.default)
    }

    /// These models, with one of another family doing the sweeps, if there is such a model.
    pub fn for_second_sweep(&self) -> Option<Self> {
        self.second_sweep.as_ref().map(|model| self.with(Stage::PreAudit, model))
    }

    /// Each model in turn in the place of the stage's, that one first, and the default one next.
    pub fn choices(&self, stage: Stage) -> Vec<Self> {
        let mut order: Vec<&Arc<Model>> = Vec::new();
        for model in self.stages.get(&stage).into_iter().chain([&self.default]).chain(&self.all) {
            if !order.iter().any(|earlier| Arc::ptr_eq(earlier, model)) {
                order.push(model);
            }
        }
        order.into_iter().map(|model| self.with(stage, model)).collect()
    }

    /// These models, with the one that the operator calls `name` in the place of the stage's.
    pub fn cast(&self, stage: Stage, name: &str) -> Option<Self> {
        self.all.iter().find(|model| model.name() == name).map(|model| self.with(stage, model))
    }

    fn with(&self, stage: Stage, model: &Arc<Model>) -> Self {
        let mut models = self.clone();
        models.stages.insert(stage, model.clone());
        models
    }
}

/// The names of the models that the stages get.
pub(super) struct ModelRouting<'a> {
    default: &'a str,
    stages: BTreeMap<Stage, &'a str>,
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
        // Models of one family share blind spots, so another family makes the better sceptic.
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

#[cfg(test)]
mod tests {
    use super::*;

    const THREE: &str = "
        models.default = { provider = 'anthropic', model = 'claude-sonnet-5-5', api_key = 'k' }
        models.big = { provider = 'anthropic', model = 'claude-opus-5-5', api_key = 'k' }
        models.other = { provider = 'openai', model = 'gpt-6.1-sol', api_key = 'k' }
    ";

    fn cast(more: &str) -> [String; 3] {
        let settings: Settings = toml::from_str(&format!("{THREE}\n{more}")).unwrap();
        let routing = ModelRouting::of(&settings).unwrap();
        [Stage::PreAudit, Stage::Module, Stage::Verifier].map(|stage| routing.for_stage(stage).to_owned())
    }

    fn refusal(settings: &str) -> String {
        Models::new(&toml::from_str(settings).unwrap(), Venue::Local).err().unwrap().to_string()
    }

    #[test]
    fn the_verifier_is_of_another_family_than_the_agents_unless_it_is_named() {
        assert_eq!(cast(""), ["default", "default", "other"]);
        assert_eq!(cast("stages.agents = 'other'"), ["default", "other", "default"]);
        assert_eq!(cast("stages.verifier = 'big'"), ["default", "default", "big"]);
    }

    #[test]
    fn a_mistake_names_the_setting() {
        assert!(refusal("").contains("ANTHROPIC_API_KEY"));
        assert!(refusal(&format!("{THREE}\nstages.verifier = 'huge'")).contains("[models.huge]"));
        assert!(refusal(&THREE.replace("models.default", "models.small")).contains("[models.default]"));
        assert!(refusal(&THREE.replace(", api_key = 'k'", "")).starts_with("models.big.api_key"));
    }
}
