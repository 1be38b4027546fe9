//! The policy of one review: a repository's settings over the shared ones and the operator's defaults, within the
//! operator's limits.

use std::time::Duration;

use super::repository::{BudgetTable, FixTable, GateTable, ReviewTable, branch_pattern};
use super::{AgentSpec, PathGuidance, Problem, RepoSettings, Settings, Trigger, panel};
pub use crate::domain::SETTINGS_PATH;
use crate::domain::verdict::Gate;
use crate::domain::{Ceilings, DepthSetting, Pull, Spend};

#[derive(Clone, Debug)]
pub struct Policy {
    pub triggers: Vec<Trigger>,
    skip_branches: Vec<String>,
    skip_authors: Vec<String>,
    command_bots: Vec<String>,
    pub plain_command: bool,
    pub hold_drafts: bool,
    /// The names of the agents on the panel; the default panel if absent.
    pub panel: Option<Vec<String>>,
    pub depth: DepthSetting,
    /// Agents defined in settings, which replace built-in ones of the same name.
    pub agents: Vec<AgentSpec>,
    /// Patterns, in `.gitignore` syntax, of paths that are not reviewed.
    pub ignore: Vec<String>,
    /// Patterns of generated files.
    pub generated: Vec<String>,
    pub paths: Vec<PathGuidance>,
    pub language: Option<String>,
    pub suppress: Vec<String>,
    pub verifier_guidance: Vec<String>,
    pub suggest_fixes: bool,
    pub gate: Gate,
    override_by: Vec<String>,
    pub ceilings: Ceilings,
    pub deadline: Duration,
    pub fix: FixPolicy,
}

#[derive(Clone, Debug)]
pub struct FixPolicy {
    /// The repository's setting. The operator's `fix.enabled` must be on too.
    pub enabled: bool,
    pub setup: Option<String>,
    /// The names and shell commands of the gates that are set.
    pub gates: Vec<(&'static str, String)>,
    pub test_file: Option<String>,
    pub timeout: Duration,
    pub ci_wait: Duration,
}

impl RepoSettings {
    /// The defaults for what neither the repository nor the operator sets.
    pub(super) fn built_in() -> Self {
        Self {
            review: ReviewTable {
                triggers: Some(vec![Trigger::Opened, Trigger::Push]),
                plain_command: Some(true),
                hold_drafts: Some(false),
                depth: Some(DepthSetting::Auto),
                suggest_fixes: Some(true),
                ..ReviewTable::default()
            },
            gate: GateTable::of(Gate::default(), &[]),
            budget: BudgetTable {
                max_tokens: Some(50_000_000),
                max_usd: Some(25.0),
                daily_tokens: Some(300_000_000),
                daily_usd: Some(100.0),
                pull_daily_usd: None,
                deadline_seconds: Some(1800),
            },
            fix: FixTable {
                enabled: Some(false),
                timeout_seconds: Some(900),
                ci_wait_seconds: Some(1800),
                ..FixTable::default()
            },
            ..Self::default()
        }
    }
}

impl Policy {
    pub fn resolve(settings: &Settings, repository: &RepoSettings) -> Self {
        let Settings { defaults, limits, required, .. } = settings;
        let shared = &settings.shared_layer();
        let layers = [repository, shared, defaults, &RepoSettings::built_in()];
        macro_rules! pick {
            ($table:ident.$key:ident) => {
                layers.iter().find_map(|layer| layer.$table.$key.clone())
            };
        }
        macro_rules! capped {
            ($key:ident) => {
                pick!(budget.$key).map_or(limits.$key, |wanted| wanted.min(limits.$key))
            };
        }
        let gate = Gate::default();
        let pull_daily_usd = pick!(budget.pull_daily_usd)
            .unwrap_or_else(|| default_pull_daily_usd(capped!(max_usd), capped!(daily_usd)));
        let gates =
            [("test", pick!(fix.test)), ("lint", pick!(fix.lint)), ("typecheck", pick!(fix.typecheck))];
        let fix_seconds = pick!(fix.timeout_seconds).unwrap_or_default();
        Self {
            triggers: pick!(review.triggers).unwrap_or_default(),
            skip_branches: pick!(review.skip_branches).unwrap_or_default(),
            skip_authors: pick!(review.skip_authors).unwrap_or_default(),
            command_bots: pick!(review.command_bots).unwrap_or_default(),
            plain_command: pick!(review.plain_command).unwrap_or_default(),
            hold_drafts: pick!(review.hold_drafts).unwrap_or_default(),
            panel: pick!(review.agents),
            depth: pick!(review.depth).unwrap_or_default(),
            agents: defaults.agents.iter().chain(&shared.agents).chain(&repository.agents).cloned().collect(),
            ignore: pick!(review.ignore).unwrap_or_default(),
            generated: pick!(review.generated).unwrap_or_default(),
            paths: defaults.paths.iter().chain(&shared.paths).chain(&repository.paths).cloned().collect(),
            language: pick!(review.language),
            suppress: pick!(review.suppress).unwrap_or_default(),
            verifier_guidance: pick!(review.verifier_guidance).unwrap_or_default(),
            suggest_fixes: pick!(review.suggest_fixes).unwrap_or_default(),
            gate: required.tighten(Gate {
                mode: pick!(gate.mode).unwrap_or(gate.mode),
                block_on: pick!(gate.block_on).unwrap_or(gate.block_on),
                max_risk: pick!(gate.max_risk),
                approve: pick!(gate.approve).unwrap_or(gate.approve),
                on_incomplete: pick!(gate.on_incomplete).unwrap_or(gate.on_incomplete),
                author_may_dismiss: pick!(gate.author_may_dismiss).unwrap_or_default(),
                withdraw_on_evidence: pick!(gate.withdraw_on_evidence).unwrap_or_default(),
                prove: pick!(gate.prove).unwrap_or_default(),
            }),
            override_by: required.allowed_to_override(pick!(gate.override_by).unwrap_or_default()),
            ceilings: Ceilings {
                review: Spend::new(capped!(max_tokens), capped!(max_usd)),
                pull_day: Spend::new(u64::MAX, pull_daily_usd),
                repository_day: Spend::new(capped!(daily_tokens), capped!(daily_usd)),
                service_day: Spend::new(limits.service_daily_tokens, limits.service_daily_usd),
            },
            deadline: Duration::from_secs(capped!(deadline_seconds)),
            fix: FixPolicy {
                enabled: pick!(fix.enabled).unwrap_or_default(),
                setup: pick!(fix.setup),
                gates: gates.into_iter().filter_map(|(name, command)| Some((name, command?))).collect(),
                test_file: pick!(fix.test_file),
                timeout: Duration::from_secs(fix_seconds.min(limits.deadline_seconds)),
                ci_wait: Duration::from_secs(pick!(fix.ci_wait_seconds).unwrap_or_default()),
            },
        }
    }

    /// A file that cannot be used may have been meant to be stricter than the other settings. So nothing is exempt,
    /// nobody has further rights, and the gate is the built-in one.
    pub fn strict(self, settings: &Settings) -> Self {
        Self {
            skip_branches: Vec::new(),
            skip_authors: Vec::new(),
            command_bots: Vec::new(),
            override_by: Vec::new(),
            gate: settings.required.tighten(Gate::default()),
            ..self
        }
    }

    /// Applies what the command line can override.
    pub fn with(mut self, flags: &RepoSettings) -> Self {
        self.panel = flags.review.agents.clone().or(self.panel);
        self.depth = flags.review.depth.unwrap_or(self.depth);
        self.gate.mode = flags.gate.mode.unwrap_or(self.gate.mode);
        self.gate.block_on = flags.gate.block_on.unwrap_or(self.gate.block_on);
        self.gate.max_risk = flags.gate.max_risk.or(self.gate.max_risk);
        self
    }

    pub fn panel(&self) -> Result<Vec<AgentSpec>, Problem> {
        panel::choose(self.panel.as_deref(), &self.agents)
    }

    /// Whether the pull request goes into a branch that is not gated. The default branch always is.
    pub fn exempts_branch(&self, pull: &Pull) -> bool {
        let mut patterns = self.skip_branches.iter().filter_map(|pattern| branch_pattern(pattern).ok());
        pull.target_branch() != pull.default_branch
            && patterns.any(|it| it.compile_matcher().is_match(pull.target_branch()))
    }

    pub fn exempts_author(&self, login: &str) -> bool {
        is_listed(&self.skip_authors, login)
    }

    /// The setting may leave out the `[bot]` of the login.
    pub fn takes_commands_from_bot(&self, login: &str) -> bool {
        is_listed(&self.command_bots, login) || is_listed(&self.command_bots, login.trim_end_matches("[bot]"))
    }

    pub fn override_by(&self) -> &[String] {
        &self.override_by
    }

    pub fn names_to_override(&self, login: &str) -> bool {
        is_listed(&self.override_by, login)
    }

    /// The slugs of the organisation's teams that may override.
    pub fn teams_to_override(&self, organisation: &str) -> Vec<&str> {
        let teams = self.override_by.iter().filter_map(|name| bare_name(name).split_once('/'));
        teams.filter(|(owner, _)| owner.eq_ignore_ascii_case(organisation)).map(|(_, team)| team).collect()
    }
}

/// Whether a list of logins or teams has this one.
pub(super) fn is_listed(names: &[String], name: &str) -> bool {
    names.iter().any(|listed| bare_name(listed).eq_ignore_ascii_case(bare_name(name)))
}

fn bare_name(name: &str) -> &str {
    name.trim().trim_start_matches('@')
}

/// Half of the daily budget, or more if one review may spend more, but always leaving a quarter to other pull requests.
fn default_pull_daily_usd(max_usd: f64, daily_usd: f64) -> f64 {
    max_usd.max(daily_usd * 0.5).min(daily_usd * 0.75)
}
