//! One model at one provider.

use std::sync::Arc;

use super::prefixes::CachedPrefixes;
use super::{ApiBackend, CliBackend, RateLimiter, Spec};
use crate::config::{Effort, EffortByDepth, ModelSettings};
use crate::domain::Depth;

/// Where the budget cannot hold a call's usual limit on the answer, the call uses this one.
const REDUCED_OUTPUT_TOKENS: u64 = 20_000;

pub struct Model {
    name: String,
    spec: Spec,
    pub backend: Backend,
    /// Shared by all models of this provider.
    pub limiter: Arc<RateLimiter>,
    pub prefixes: CachedPrefixes,
    effort: Option<Effort>,
    effort_by_depth: EffortByDepth,
    /// The least that a call asks for as the limit on its answer, if the context has room for that.
    pub reduced_output_tokens: u64,
    pub(super) fallback: Option<String>,
}

pub enum Backend {
    Api(Box<ApiBackend>),
    Cli(Box<CliBackend>),
}

impl Model {
    pub(super) fn new(
        name: &str,
        settings: &ModelSettings,
        backend: Backend,
        limiter: Arc<RateLimiter>,
    ) -> Self {
        Self {
            name: name.to_owned(),
            spec: Spec::of(settings),
            backend,
            limiter,
            prefixes: CachedPrefixes::default(),
            effort: settings.effort,
            effort_by_depth: settings.effort_by_depth,
            reduced_output_tokens: settings.max_output_tokens.unwrap_or(REDUCED_OUTPUT_TOKENS),
            fallback: settings.fallback.clone(),
        }
    }

    /// The operator's name for it.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn spec(&self) -> &Spec {
        &self.spec
    }

    /// Says why the model cannot be used, as far as that shows without spending anything.
    pub async fn check(&self) -> Result<(), String> {
        match &self.backend {
            Backend::Api(_) => Ok(()),
            Backend::Cli(cli_backend) => cli_backend.prepare().await.map(drop),
        }
    }

    /// The effort in a review of this depth, or outside a review. Absent leaves it to the provider.
    pub fn effort(&self, depth: Option<Depth>) -> Option<Effort> {
        let (configured, built_in) = match depth {
            Some(Depth::Quick) => (self.effort_by_depth.quick, Some(Effort::Low)),
            Some(Depth::Standard) => (self.effort_by_depth.standard, None),
            Some(Depth::Deep) => (self.effort_by_depth.deep, Some(Effort::High)),
            Some(Depth::None) | None => (None, None),
        };
        let built_in = built_in.filter(|effort| self.spec.dialect.efforts.contains(effort));
        configured.or(self.effort).or(built_in)
    }
}
