//! A repository's settings as written, in `.github/tribunal.toml`, the shared file or the operator's `[defaults]`.

use globset::GlobBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::document::{self, Document};
use super::panel::{self, AgentSpec};
use super::problem::Problem;
use super::schema::{SchemaNode, schema_of};
use crate::change::Patterns;
use crate::domain::verdict::{Mode, OnIncomplete};
use crate::domain::{DepthSetting, Severity};

/// Tribunal's settings for a repository.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RepoSettings {
    pub review: ReviewTable,
    pub gate: GateTable,
    pub budget: BudgetTable,
    pub fix: FixTable,
    /// Guidance and depth for parts of the repository.
    #[schemars(length(max = 100))]
    pub paths: Vec<PathGuidance>,
    /// Agents of your own.
    #[schemars(length(max = 20))]
    pub agents: Vec<AgentSpec>,
    /// Changes of this repository with what a review should find, for `tribunal eval`.
    #[schemars(length(max = 200))]
    pub cases: Vec<CaseSpec>,
}

impl RepoSettings {
    /// Reads a repository's file, which may put agents from the operator's `defaults` on its panel.
    pub fn parse(bytes: &[u8], defaults: &Self) -> Result<Self, Problem> {
        let document = Document::parse(bytes, SchemaNode(&Self::schema()))?;
        let settings: Self = document::deserialize_values(&document.values)?;
        settings.validate(defaults).map_err(|(key, problem)| problem.at(document.line(key)))?;
        Ok(settings)
    }

    /// The same for a file that a repository need not have.
    pub fn of_file(file: Option<Vec<u8>>, defaults: &Self) -> Result<Self, Problem> {
        file.map_or_else(|| Ok(Self::default()), |bytes| Self::parse(&bytes, defaults))
    }

    pub fn schema() -> serde_json::Value {
        schema_of::<Self>()
    }

    /// The rules that a schema cannot state. An error comes with the key that it is about.
    pub(super) fn validate(&self, defaults: &Self) -> Result<(), (&'static str, Problem)> {
        panel::check_names(&self.agents).map_err(|problem| ("agents", problem))?;
        let defined = [defaults.agents.as_slice(), &self.agents].concat();
        panel::choose(self.review.agents.as_deref(), &defined)
            .map_err(|problem| ("review.agents", problem))?;

        for pattern in self.review.skip_branches.iter().flatten() {
            branch_pattern(pattern)
                .map_err(|error| ("review.skip_branches", Problem::new(error.to_string())))?;
        }
        let guided: Vec<_> = self.paths.iter().map(|path| path.pattern.clone()).collect();
        let patterns = [
            ("review.ignore", self.review.ignore.as_deref().unwrap_or_default()),
            ("review.generated", self.review.generated.as_deref().unwrap_or_default()),
            ("paths", &guided),
        ];
        patterns.into_iter().try_for_each(|(key, patterns)| {
            Patterns::new(patterns).map(drop).map_err(|error| (key, Problem::new(error.to_string())))
        })
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewTable {
    /// What starts a review without anyone asking. With an empty list, only a command does.
    pub triggers: Option<Vec<Trigger>>,
    /// Base branches whose pull requests get no check, such as `release/**`. Never the default branch.
    #[schemars(length(max = 100))]
    pub skip_branches: Option<Vec<String>>,
    /// Logins whose pull requests are skipped while nobody else has pushed to them, such as `dependabot[bot]`.
    pub skip_authors: Option<Vec<String>>,
    /// Bots that may give commands as someone with write access, such as `release-helper[bot]`.
    #[schemars(length(max = 100), inner(length(min = 1, max = 200)))]
    pub command_bots: Option<Vec<String>>,
    /// Whether `/review` alone is a command.
    pub plain_command: Option<bool>,
    /// Holds every review as a draft, for a person to edit and post.
    pub hold_drafts: Option<bool>,
    /// The panel, by name. If absent: the six default agents and all under `[[agents]]`.
    #[schemars(length(min = 1, max = 20))]
    pub agents: Option<Vec<String>>,
    /// How thoroughly a change is reviewed. `auto` goes by what the change holds.
    pub depth: Option<DepthSetting>,
    /// Paths that are not reviewed, in `.gitignore` syntax.
    pub ignore: Option<Vec<String>>,
    /// Generated files, in the same syntax.
    pub generated: Option<Vec<String>>,
    /// The language that findings are written in.
    #[schemars(length(min = 1, max = 40))]
    pub language: Option<String>,
    /// Kinds of finding that the team does not want, a sentence each. Critical findings are reported regardless.
    #[schemars(length(max = 50), inner(length(min = 1, max = 500)))]
    pub suppress: Option<Vec<String>>,
    /// What verifiers should know when they judge a finding.
    #[schemars(length(max = 20), inner(length(min = 1, max = 2000)))]
    pub verifier_guidance: Option<Vec<String>>,
    /// Whether a finding may come with code that replaces the faulty lines.
    pub suggest_fixes: Option<bool>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct GateTable {
    /// `advisory` comments but never blocks.
    pub mode: Option<Mode>,
    /// The lowest severity that blocks.
    pub block_on: Option<Severity>,
    /// A risk score above this blocks.
    #[schemars(range(min = 0, max = 1))]
    pub max_risk: Option<f64>,
    /// Approve a change that passes with nothing critical or important.
    pub approve: Option<bool>,
    /// `pass` lets an incomplete review through.
    pub on_incomplete: Option<OnIncomplete>,
    /// Whether authors may dismiss blockers on their own pull requests.
    pub author_may_dismiss: Option<bool>,
    /// Withdraws a blocker that was conceded in its thread, if a second verifier agrees from the code alone.
    pub withdraw_on_evidence: Option<bool>,
    /// Has a model write a failing test for each new blocker, once the review is posted. Needs `fix.test_file`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prove: Option<bool>,
    /// People with write access who may override besides maintainers: logins, or teams as `org/team`.
    #[schemars(length(max = 20), inner(length(min = 1, max = 200)))]
    pub override_by: Option<Vec<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Trigger {
    // The first head that is ready for review.
    Opened,
    Push,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct BudgetTable {
    /// Tokens for one review, cached ones included.
    pub max_tokens: Option<u64>,
    /// Dollars for one review.
    #[schemars(range(min = 0))]
    pub max_usd: Option<f64>,
    /// Tokens for the repository in a UTC day.
    pub daily_tokens: Option<u64>,
    /// Dollars for the repository in a UTC day.
    #[schemars(range(min = 0))]
    pub daily_usd: Option<f64>,
    /// Dollars for one pull request in a UTC day. If absent: `max_usd`, but from half to three quarters of `daily_usd`.
    #[schemars(range(min = 0))]
    pub pull_daily_usd: Option<f64>,
    /// How long a review may run.
    #[schemars(range(min = 1, max = 604_800))]
    pub deadline_seconds: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct FixTable {
    /// Allows `/tribunal fix` and `/tribunal prove`, if the operator does too.
    pub enabled: Option<bool>,
    /// A shell command that prepares a fresh copy of the code for the others, such as `npm ci`.
    #[schemars(length(min = 1, max = 4000))]
    pub setup: Option<String>,
    /// A shell command that runs the tests.
    #[schemars(length(min = 1, max = 4000))]
    pub test: Option<String>,
    /// A shell command that runs the one test file whose path is in `$TEST_FILE`. Proofs need it.
    #[schemars(length(min = 1, max = 4000))]
    pub test_file: Option<String>,
    /// A shell command that runs the linter.
    #[schemars(length(min = 1, max = 4000))]
    pub lint: Option<String>,
    /// A shell command that runs the type checker.
    #[schemars(length(min = 1, max = 4000))]
    pub typecheck: Option<String>,
    /// How long these commands may take together, each time that they run.
    #[schemars(range(min = 1, max = 86_400))]
    pub timeout_seconds: Option<u64>,
    /// How long `/tribunal cross-review` waits for CI.
    #[schemars(range(max = 86_400))]
    pub ci_wait_seconds: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(extend("anyOf" = [{ "required": ["guidance"] }, { "required": ["depth"] }]))]
pub struct PathGuidance {
    /// The files that this is about, in `.gitignore` syntax.
    pub pattern: String,
    /// What reviewers should know about them.
    #[schemars(length(min = 1, max = 8000))]
    pub guidance: Option<String>,
    /// The least depth at which a change to them is reviewed.
    pub depth: Option<DepthSetting>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CaseSpec {
    pub name: Option<String>,
    /// The commit or branch that the change was meant for.
    pub base: String,
    /// The commit to review.
    pub head: String,
    /// Empty for a change with nothing to find.
    pub expected: Vec<ExpectedSpec>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ExpectedSpec {
    pub path: String,
    #[schemars(range(min = 1, max = 100_000_000))]
    pub start_line: u32,
    #[schemars(range(min = 1, max = 100_000_000))]
    pub end_line: u32,
    pub title: String,
    pub severity: Option<Severity>,
    /// Whether the lines are ones that the change removes, numbered as before it.
    pub removed: Option<bool>,
}

/// As in GitHub's branch rules, `*` stops at a slash and `**` does not.
pub(super) fn branch_pattern(pattern: &str) -> Result<globset::Glob, globset::Error> {
    GlobBuilder::new(pattern.trim()).literal_separator(true).case_insensitive(true).build()
}
