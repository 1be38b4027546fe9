//! What a review is likely to cost, worked out from its real briefings without calling a model.

use serde::Serialize;

use super::briefing::Briefer;
use super::guidance::Guidance;
use super::{Prepared, answers, discover, prompts};
use crate::agent;
use crate::change::Plan;
use crate::config::Settings;
use crate::domain::{Context, ItemId, Stage, Strategy, Tokens, Usage};
use crate::git::{self, Checkout};
use crate::llm::{BYTES_PER_TOKEN, Spec};

// Assumptions, not measurements: how much an agent reads and finds depends on the model and the code.
const TURNS: u64 = 3;
const READ_PER_TURN: u64 = 2500;
const WRITTEN_PER_TURN: u64 = 700;
const VERIFIERS_PER_ROUND: usize = 3;
const MODULE_PASSES: usize = 2;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Estimate {
    /// The model of the reviewing agents.
    pub model: String,
    pub rounds: usize,
    #[serde(flatten)]
    pub usage: Usage,
}

pub async fn estimate(
    checkout: &Checkout,
    settings: &Settings,
    prepared: &Prepared,
    plan: &Plan,
    items: &[ItemId],
) -> Result<Estimate, git::Error> {
    let Prepared { policy, panel, change, .. } = prepared;
    let guidance = Guidance::load(checkout, policy, change).await?;
    let briefer = Briefer::new(change.clone(), guidance, None, &Context::default());
    let spec = |stage| Spec::for_stage(settings, stage);
    let room = |stage| agent::room(&spec(stage), prompts::SYSTEM, &answers::tools());
    let rounds = discover::rounds(&briefer, change, plan, items, panel, room).concat();

    let (reviewing, reviewers) = match plan.strategy {
        Strategy::Msal => (Stage::Module, MODULE_PASSES),
        Strategy::Standard | Strategy::Focused => (Stage::Agents, panel.len()),
    };
    let mut usage = Usage::default();
    let mut add = |briefing: &str, stages: &[(Stage, usize)]| {
        let mut cached_by = Vec::new();
        for spec in stages.iter().flat_map(|&(stage, times)| std::iter::repeat_n(spec(stage), times)) {
            let tokens = assignment(briefing, cached_by.contains(&spec.model));
            usage += Usage { calls: TURNS, tokens, cost_usd: spec.cost(tokens) };
            cached_by.push(spec.model);
        }
    };
    for round in &rounds {
        add(
            &round.briefing,
            &[(Stage::PreAudit, 1), (reviewing, reviewers), (Stage::Verifier, VERIFIERS_PER_ROUND)],
        );
    }
    if !rounds.is_empty() {
        let seams =
            if plan.strategy == Strategy::Msal { discover::integration_briefs(change).len() } else { 0 };
        add(
            &briefer.overview(room(Stage::Consolidator)),
            &[(Stage::Integration, seams), (Stage::Consolidator, 1)],
        );
    }
    Ok(Estimate { model: spec(reviewing).model, rounds: rounds.len(), usage })
}

/// The tokens of one assignment, each turn of which reads all before it from the cache.
fn assignment(briefing: &str, cached: bool) -> Tokens {
    let shared = ((prompts::SYSTEM.len() + briefing.len()) / BYTES_PER_TOKEN) as u64;
    let first = if cached { 0 } else { shared };
    let history = (READ_PER_TURN + WRITTEN_PER_TURN) * TURNS * (TURNS - 1) / 2;
    Tokens {
        input_tokens: READ_PER_TURN * TURNS,
        cache_read_tokens: shared * TURNS - first + history,
        cache_write_tokens: first,
        output_tokens: WRITTEN_PER_TURN * TURNS,
    }
}
