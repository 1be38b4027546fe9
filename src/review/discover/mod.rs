//! Discovery: the pre-audit and the agents, by one of three strategies. It yields candidates and coverage.

mod harvest;
mod modules;
mod panel;
mod pass;
mod pre_audit;

pub use harvest::Harvest;
pub use modules::integration_briefs;

use super::briefing::{Briefer, Fit, Round};
use super::carry::{Memory, Work};
use super::prompts;
use super::session::Session;
use crate::agent::Interrupted;
use crate::change::{Change, Plan};
use crate::config::AgentSpec;
use crate::domain::{Event, ItemId, Stage, Strategy};

/// Attention thins long before a large context is full, so a big change is cut finer than it would have to be.
const MAX_ROUND: usize = 150_000;

/// What every pass of one discovery needs.
struct Search<'a> {
    session: &'a Session,
    work: &'a Work,
    memory: &'a Memory,
}

pub async fn run(session: &Session, work: &Work, memory: &Memory) -> Result<Harvest, Interrupted> {
    (session.progress)(Event::Planned { strategy: work.plan.strategy, items: work.items.len() });
    let search = Search { session, work, memory };
    let panel = &session.prepared.panel;
    let room = |stage| session.discovery.room(stage);
    let rounds = rounds(&session.briefer, session.change(), &work.plan, &work.items, panel, room);

    let mut harvest = match work.plan.strategy {
        Strategy::Standard | Strategy::Focused => panel::review(&search, rounds.concat()).await?,
        Strategy::Msal => modules::review(&search, rounds).await?,
    };
    if work.plan.strategy == Strategy::Msal || memory.ledger.integration_owed {
        modules::integrate(&search, &mut harvest).await?;
    }
    Ok(harvest)
}

/// The rounds in which `items` are reviewed: one list for each module, or a single list.
pub fn rounds(
    briefer: &Briefer,
    change: &Change,
    plan: &Plan,
    items: &[ItemId],
    panel: &[AgentSpec],
    room: impl Fn(Stage) -> usize,
) -> Vec<Vec<Round>> {
    let briefs = panel.iter().map(|agent| agent.brief.len() + agent.name.len());
    let fit = |stage, brief: usize, max_portion| Fit {
        room: room(Stage::PreAudit).min(room(stage)),
        assignment: (prompts::REVIEWER.size() + brief).max(prompts::PRE_AUDIT.size()),
        max_portion,
    };
    let divide =
        |items, fit, suffix: &str| briefer.rounds(&change.portion(&change.by_risk(items)), fit, suffix);
    match plan.strategy {
        _ if items.is_empty() => Vec::new(),
        Strategy::Standard => {
            vec![divide(items, fit(Stage::Agents, briefs.max().unwrap_or(0), usize::MAX), "")]
        }
        Strategy::Focused => {
            vec![divide(items, fit(Stage::Agents, briefs.max().unwrap_or(0), MAX_ROUND), "")]
        }
        Strategy::Msal => {
            let fit = fit(Stage::Module, prompts::MODULE.size() + briefs.sum::<usize>(), MAX_ROUND);
            plan.modules
                .iter()
                .map(|module| divide(&module.items, fit, &format!(" {}", module.name)))
                .collect()
        }
    }
}
