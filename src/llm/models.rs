//! The operator's models, and which of them serves each stage.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::endpoint::Endpoint;
use super::routing::{ModelRouting, SetupError};
use super::{ApiBackend, Backend, CliBackend, Model, RateLimiter, RunMode, client};
use crate::config::{Effort, Settings};
use crate::domain::{Depth, Stage};

/// Clones share the rate limiters. Each can be adjusted for one job.
#[derive(Clone)]
pub struct Models {
    default: Arc<Model>,
    stages: BTreeMap<Stage, Arc<Model>>,
    second_sweep: Option<Arc<Model>>,
    by_name: BTreeMap<String, Arc<Model>>,
    /// How long a call is retried while its provider is down.
    pub outage_grace: Duration,
    pub job_queued_at: Option<SystemTime>,
    depth: Option<Depth>,
    allows_fallback: bool,
}

impl Models {
    pub fn new(settings: &Settings, mode: RunMode) -> Result<Self, SetupError> {
        let routing = ModelRouting::of(settings)?;
        let client = client::build(settings).map_err(SetupError::Client)?;
        let mut endpoints = Vec::new();
        // Of several limits that the models of one provider are given, the lowest holds.
        let mut token_limits = HashMap::new();
        for (name, model) in &settings.models {
            let invalid = |problem| SetupError::Invalid { name: name.clone(), problem };
            super::spec::check_like(model).map_err(invalid)?;
            let endpoint = Endpoint::new(model, &client).map_err(invalid)?;
            if let Some(limit) = model.tokens_per_minute {
                let lowest = token_limits.entry(endpoint.origin()).or_insert(limit);
                *lowest = limit.min(*lowest);
            }
            endpoints.push((name, model, endpoint));
        }
        let mut limiters = HashMap::new();
        let mut models = BTreeMap::new();
        for (name, model, endpoint) in endpoints {
            let limiter = limiters.entry(endpoint.origin()).or_insert_with_key(|origin| {
                let tokens_per_minute = token_limits.get(origin).copied();
                Arc::new(RateLimiter::new(settings.limits.concurrent_calls, tokens_per_minute))
            });
            let backend = match model.provider.cli_kind() {
                Some(kind) => Backend::Cli(CliBackend::new(kind, model, endpoint, settings, mode).into()),
                None => Backend::Api(ApiBackend::new(model, endpoint, client.clone()).into()),
            };
            models.insert(name.clone(), Arc::new(Model::new(name, model, backend, Arc::clone(limiter))));
        }
        let named = |stage, name: &str| {
            models.get(name).cloned().ok_or_else(|| SetupError::UnknownModel { stage, name: name.to_owned() })
        };
        let stages = routing.stages.iter().map(|(stage, name)| Ok((*stage, named(*stage, name)?)));
        Ok(Self {
            stages: stages.collect::<Result<_, SetupError>>()?,
            default: named(Stage::Agents, routing.default)?,
            second_sweep: routing.second_sweep.and_then(|name| models.get(name).cloned()),
            by_name: models,
            outage_grace: Duration::from_secs(settings.worker.model_outage_seconds),
            job_queued_at: None,
            depth: None,
            allows_fallback: true,
        })
    }

    pub fn for_stage(&self, stage: Stage) -> &Model {
        self.stages.get(&stage).unwrap_or(&self.default)
    }

    /// The model that takes over after a refusal or a lasting outage.
    pub fn fallback_of(&self, model: &Model) -> Option<&Model> {
        if !self.allows_fallback {
            return None;
        }
        self.by_name.get(model.fallback.as_ref()?).map(Arc::as_ref)
    }

    pub fn without_fallback(self) -> Self {
        Self { allows_fallback: false, ..self }
    }

    pub fn without_outage_grace(self) -> Self {
        Self { outage_grace: Duration::ZERO, ..self }
    }

    /// For a job that was queued earlier than it started. The calls of older jobs are served first.
    pub fn for_job_queued_at(&self, time: SystemTime) -> Self {
        Self { job_queued_at: Some(time), ..self.clone() }
    }

    /// For a review of this depth. All its calls have one effort, since a change of effort misses the cache.
    pub fn at_depth(&self, depth: Depth) -> Self {
        Self { depth: Some(depth), ..self.clone() }
    }

    pub fn effort_of(&self, model: &Model) -> Option<Effort> {
        model.effort(self.depth)
    }

    /// These models, with one of another family doing the sweeps, if there is such a model.
    pub fn for_second_sweep(&self) -> Option<Self> {
        self.second_sweep.as_ref().map(|model| self.with(Stage::PreAudit, model))
    }

    /// One copy of these models for each model that could serve `stage`: its own first, then the default, then the
    /// rest.
    pub fn choices(&self, stage: Stage) -> Vec<Self> {
        let mut order: Vec<&Arc<Model>> = Vec::new();
        for model in self.stages.get(&stage).into_iter().chain([&self.default]).chain(self.by_name.values()) {
            if !order.iter().any(|earlier| Arc::ptr_eq(earlier, model)) {
                order.push(model);
            }
        }
        order.into_iter().map(|model| self.with(stage, model)).collect()
    }

    /// These models, with `stage` served by the one that the operator calls `name`.
    pub fn with_named_model(&self, stage: Stage, name: &str) -> Option<Self> {
        self.by_name.get(name).map(|model| self.with(stage, model))
    }

    fn with(&self, stage: Stage, model: &Arc<Model>) -> Self {
        let mut models = self.clone();
        models.stages.insert(stage, model.clone());
        models
    }
}
