//! Estimates the cost of a review from its real briefings, without calling a model.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::briefing::{BriefingBuilder, RelatedCode, Round};
use super::guidance::Guidance;
use super::work::{self, Work};
use super::{Prepared, answers, discover, prompts};
use crate::agent;
use crate::change::{Plan, parallel};
use crate::config::Settings;
use crate::domain::text::digest;
use crate::domain::{Context, Depth, Ledger, Stage, Strategy, Tokens, Usage};
use crate::git::{self, Checkout};
use crate::llm::Spec;

/// The average for code and English. Budgets assume fewer, so that they err high.
const BYTES_PER_TOKEN: f64 = 4.0;
/// The definitions of the tools, which are sent with the system prompt.
const TOOL_TOKENS: f64 = 1500.0;

/// What one assignment takes on average, besides its briefing.
#[derive(Clone, Copy)]
struct Profile {
    calls: f64,
    /// Tokens of the assignment and of tool results.
    read: f64,
    written: f64,
}

// Averages of the model-played reviews that docs/evaluating.md describes. They leave out a model's thinking.
const SWEEP: Profile = Profile { calls: 2.5, read: 4300.0, written: 770.0 };
const AGENT: Profile = Profile { calls: 1.2, read: 490.0, written: 70.0 };
const VERIFIER: Profile = Profile { calls: 1.5, read: 780.0, written: 110.0 };
const CONSOLIDATOR: Profile = Profile { calls: 1.0, read: 750.0, written: 25.0 };
const VERIFIERS_PER_SWEEP: f64 = 2.6;
const CONSOLIDATORS_PER_REVIEW: f64 = 0.8;
// None of those reviews was quick or had modules, so these are assumptions. A module's reviewer counts as a sweep.
const MODULE_PASSES: f64 = 2.0;
const VERIFIERS_PER_QUICK_ROUND: f64 = 0.5;

pub struct Forecast {
    pub plan: Plan,
    pub depth: Depth,
    pub depth_reason: String,
    /// The names of the agents that would run.
    pub agents: Vec<String>,
    pub estimate: Estimate,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    /// The model of the reviewing agents.
    pub model: String,
    pub rounds: usize,
    #[serde(flatten)]
    pub usage: Usage,
    pub stages: Vec<StageEstimate>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StageEstimate {
    pub stage: Stage,
    pub model: String,
    #[serde(flatten)]
    pub usage: Usage,
}

pub async fn forecast(
    checkout: &Checkout,
    settings: &Settings,
    prepared: &Prepared,
) -> Result<Forecast, git::Error> {
    let Prepared { policy, change, .. } = prepared;
    let work = work::remaining(checkout, prepared, &Ledger::default(), true).await?;
    let guidance = Guidance::load(checkout, policy, change).await?;
    let related_code = RelatedCode::load(checkout, change, &work).await?;
    let context = Context { description: checkout.messages().join("\n\n"), ..Context::default() };
    let briefing_builder = BriefingBuilder::new(prepared, guidance, None, &context, related_code);

    let agents = match work.depth {
        Depth::None => Vec::new(),
        Depth::Quick => discover::quick_reviewers(prepared),
        Depth::Standard | Depth::Deep => prepared.panel.clone(),
    };
    Ok(Forecast {
        estimate: estimate(settings, prepared, &work, &briefing_builder),
        agents: agents.into_iter().map(|agent| agent.name).collect(),
        plan: work.plan,
        depth: work.depth,
        depth_reason: work.depth_reason,
    })
}

fn estimate(
    settings: &Settings,
    prepared: &Prepared,
    work: &Work,
    briefing_builder: &BriefingBuilder,
) -> Estimate {
    let spec = |stage| Spec::for_stage(settings, stage);
    let room = |stage| agent::max_prompt_bytes(&spec(stage), prompts::SYSTEM, &answers::tools());
    let rounds = discover::rounds(briefing_builder, prepared, work, room);
    let thorough = rounds.thorough.concat();
    let is_msal = work.plan.strategy == Strategy::Msal;
    let second_family = Spec::for_second_sweep(settings);

    let mut totals = UsageTotals::default();
    let [sweeper, agent, module, verifier, consolidator] =
        [Stage::PreAudit, Stage::Agents, Stage::Module, Stage::Verifier, Stage::Consolidator].map(spec);
    let sweeps = parallel::map(&thorough, |round| briefing_builder.sweeps(round));
    for (round, sweeps) in thorough.iter().zip(sweeps) {
        for sweep in sweeps {
            let is_deep = work.depths.has_deep_file(&sweep.portion);
            totals.add(Stage::PreAudit, &sweeper, &sweep.briefing, SWEEP, if is_deep { 2.0 } else { 1.0 });
            if is_deep && let Some(second) = &second_family {
                totals.add(Stage::PreAudit, second, &sweep.briefing, SWEEP, 1.0);
            }
            totals.add(Stage::Verifier, &verifier, &sweep.briefing, VERIFIER, VERIFIERS_PER_SWEEP);
        }
        if is_msal {
            totals.add(Stage::Module, &module, &round.briefing, SWEEP, MODULE_PASSES);
        } else {
            totals.add(Stage::Agents, &agent, &round.briefing, AGENT, prepared.panel.len() as f64);
        }
    }
    let quick_reviewers = discover::quick_reviewers(prepared).len() as f64;
    for round in &rounds.quick {
        totals.add(Stage::Agents, &agent, &round.briefing, AGENT, quick_reviewers);
        totals.add(Stage::Verifier, &verifier, &round.briefing, VERIFIER, VERIFIERS_PER_QUICK_ROUND);
    }
    if is_msal {
        let agents = discover::integration_briefs(&prepared.change).len() as f64;
        let overview = briefing_builder.overview(room(Stage::Integration));
        totals.add(Stage::Integration, &spec(Stage::Integration), &overview, SWEEP, agents);
    }
    if let Some(Round { briefing, .. }) = thorough.first() {
        totals.add(Stage::Consolidator, &consolidator, briefing, CONSOLIDATOR, CONSOLIDATORS_PER_REVIEW);
    }

    let stages = totals.stages();
    Estimate {
        model: if is_msal { module.model } else { agent.model },
        rounds: thorough.len() + rounds.quick.len(),
        usage: stages.iter().map(|stage| stage.usage).sum(),
        stages,
    }
}

#[derive(Default)]
struct UsageTotals {
    /// By stage and model.
    lines: BTreeMap<(Stage, String), StageTotal>,
    /// The pairs of a model and a text that the provider's cache would hold.
    cached: HashSet<(String, String)>,
}

struct StageTotal {
    spec: Spec,
    calls: f64,
    tokens: Tokens,
}

impl UsageTotals {
    /// Each call of an assignment reads all that came before it from the cache.
    fn add(&mut self, stage: Stage, spec: &Spec, briefing: &str, profile: Profile, times: f64) {
        let system = prompts::SYSTEM.len() as f64 / BYTES_PER_TOKEN + TOOL_TOKENS;
        let prefixes = [(prompts::SYSTEM, system), (briefing, briefing.len() as f64 / BYTES_PER_TOKEN)];
        let mut prefix = 0.0;
        let mut uncached = 0.0;
        for (text, tokens) in prefixes {
            prefix += tokens;
            if self.cached.insert((spec.model.clone(), digest([text]))) {
                uncached += tokens;
            }
        }
        let history = (profile.calls - 1.0) * (profile.read + profile.written) / 2.0;
        let tokens = Tokens {
            input_tokens: (profile.read * times) as u64,
            cache_read_tokens: ((prefix * profile.calls + history) * times - uncached) as u64,
            cache_write_tokens: uncached as u64,
            output_tokens: (profile.written * times) as u64,
        };
        let empty = || StageTotal { spec: spec.clone(), calls: 0.0, tokens: Tokens::default() };
        let line = self.lines.entry((stage, spec.model.clone())).or_insert_with(empty);
        line.calls += profile.calls * times;
        line.tokens = line.tokens + tokens;
    }

    fn stages(self) -> Vec<StageEstimate> {
        let stage = |((stage, model), StageTotal { spec, calls, tokens })| {
            let calls = calls.round() as u64;
            let usage =
                Usage { calls, tokens, cost_usd: spec.cost_of_calls(tokens, calls), estimated_calls: 0 };
            StageEstimate { stage, model, usage }
        };
        self.lines.into_iter().map(stage).collect()
    }
}
