//! The panel of review agents. Each is a name and a brief, built in or from the settings.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::problem::{Problem, nearest};

use crate::domain::text::shorten;

macro_rules! briefs {
    ($($name:literal),* $(,)?) => {
        [$(($name, include_str!(concat!("../../prompts/panel/", $name, ".md")))),*]
    };
}

const DEFAULT_PANEL: [(&str, &str); 6] = briefs![
    "code-reviewer",
    "silent-failure-hunter",
    "pr-test-analyzer",
    "type-design-analyzer",
    "comment-analyzer",
    "code-simplifier",
];
const LIGHT_PANEL: [(&str, &str); 4] = briefs!["bugs", "perf", "tests", "security"];

/// Roles that the pipeline fills itself.
const RESERVED: [&str; 8] =
    ["pre-audit", "module", "integration", "consolidator", "verifier", "cross-reviewer", "fixer", "evolve"];

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentSpec {
    /// Letters, digits, hyphens and underscores.
    #[schemars(length(min = 1, max = 40))]
    pub name: String,
    /// What the agent looks for, and what it leaves to others.
    #[schemars(length(min = 1, max = 8000))]
    pub brief: String,
}

pub fn is_built_in(agent: &str) -> bool {
    DEFAULT_PANEL.iter().chain(&LIGHT_PANEL).any(|(name, _)| name.eq_ignore_ascii_case(agent))
}

/// The agents with these names. A later definition replaces an earlier or built-in one of the same name.
pub(super) fn choose(names: Option<&[String]>, defined: &[AgentSpec]) -> Result<Vec<AgentSpec>, Problem> {
    let defined = defined.iter().map(|agent| (agent.name.as_str(), agent.brief.as_str()));
    let known: Vec<_> = DEFAULT_PANEL.into_iter().chain(LIGHT_PANEL).chain(defined.clone()).collect();
    let names: Vec<&str> = match names {
        Some(names) => names.iter().map(|name| name.trim()).collect(),
        None => DEFAULT_PANEL.into_iter().chain(defined).map(|(name, _)| name).collect(),
    };

    let mut panel: Vec<AgentSpec> = Vec::new();
    for wanted in names {
        let Some((name, brief)) = known.iter().rfind(|(name, _)| name.eq_ignore_ascii_case(wanted)) else {
            let nearest = nearest(wanted, known.iter().map(|(name, _)| *name)).unwrap_or_default();
            let wanted = shorten(wanted, 80);
            return Err(Problem::new(format!(
                "there is no agent named {wanted:?}; the nearest is `{nearest}`"
            )));
        };
        let name = name.to_ascii_lowercase();
        if panel.iter().all(|agent| agent.name != name) {
            panel.push(AgentSpec { name, brief: brief.trim().to_owned() });
        }
    }
    if panel.is_empty() { Err(Problem::new("the panel needs at least one agent")) } else { Ok(panel) }
}

pub(super) fn check_names(agents: &[AgentSpec]) -> Result<(), Problem> {
    for (index, AgentSpec { name, .. }) in agents.iter().enumerate() {
        let fault = if !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
            "may hold only letters, digits, hyphens and underscores"
        } else if RESERVED.iter().any(|role| role.eq_ignore_ascii_case(name)) {
            "is the name of a stage of the review"
        } else if agents.iter().take(index).any(|earlier| earlier.name.eq_ignore_ascii_case(name)) {
            "is defined twice"
        } else {
            continue;
        };
        return Err(Problem::new(format!("the agent name {name:?} {fault}")));
    }
    Ok(())
}
