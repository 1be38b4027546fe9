//! The policy of one review: a repository's settings over the operator's defaults, within the operator's limits.

use std::time::Duration;

use super::{AgentSpec, PathGuidance, RepoSettings, Settings};
use crate::domain::gate::Gate;
use crate::domain::{Ceilings, Spend};

/// Where a repository keeps its settings.
pub const SETTINGS_PATH: &str = ".github/tribunal.toml";

#[derive(Clone, Debug)]
pub struct Policy {
    /// The names of the agents on the panel; the default panel if absent.
    pub panel: Option<Vec<String>>,
    /// Agents defined in settings, which replace built-in ones of the same name.
    pub agents: Vec<AgentSpec>,
    /// Patterns, in `.gitignore` syntax, of paths that are not reviewed.
    pub ignore: Vec<String>,
    /// Patterns of generated files.
    pub generated: Vec<String>,
    pub paths: Vec<PathGuidance>,
    pub language: Option<String>,
    pub gate: Gate,
    pub ceilings: Ceilings,
    pub deadline: Duration,
}

impl Policy {
    pub fn resolve(settings: &Settings, repository: &RepoSettings) -> Self {
        let (defaults, limits) = (&settings.defaults, &settings.limits);
        macro_rules! pick {
            ($table:ident.$key:ident) => {
                repository.$table.$key.clone().or_else(|| defaults.$table.$key.clone())
            };
        }
        let built_in = Gate::default();
        Self {
            panel: pick!(review.agents),
            agents: defaults.agents.iter().chain(&repository.agents).cloned().collect(),
            ignore: pick!(review.ignore).unwrap_or_default(),
            generated: pick!(review.generated).unwrap_or_default(),
            paths: defaults.paths.iter().chain(&repository.paths).cloned().collect(),
            language: pick!(review.language),
            gate: Gate {
                mode: pick!(gate.mode).unwrap_or(built_in.mode),
                block_on: pick!(gate.block_on).unwrap_or(built_in.block_on),
                max_risk: pick!(gate.max_risk),
                approve: pick!(gate.approve).unwrap_or(built_in.approve),
                on_incomplete: pick!(gate.on_incomplete).unwrap_or(built_in.on_incomplete),
            },
            ceilings: Ceilings {
                review: Spend::new(
                    pick!(budget.max_tokens).unwrap_or(50_000_000).min(limits.max_tokens),
                    pick!(budget.max_usd).unwrap_or(25.0).min(limits.max_usd),
                ),
                repository_day: Spend::new(
                    pick!(budget.daily_tokens).unwrap_or(300_000_000).min(limits.daily_tokens),
                    pick!(budget.daily_usd).unwrap_or(100.0).min(limits.daily_usd),
                ),
                service_day: Spend::new(limits.service_daily_tokens, limits.service_daily_usd),
            },
            deadline: Duration::from_secs(
                pick!(budget.deadline_seconds).unwrap_or(1800).min(limits.deadline_seconds),
            ),
        }
    }

    /// Applies what the command line can override.
    pub fn with(mut self, flags: &RepoSettings) -> Self {
        self.panel = flags.review.agents.clone().or(self.panel);
        self.gate.block_on = flags.gate.block_on.unwrap_or(self.gate.block_on);
        self.gate.max_risk = flags.gate.max_risk.or(self.gate.max_risk);
        self
    }
}
