//! Discovery: the sweeps and the agents, by one of three strategies. It yields candidates and coverage.

mod assignment;
mod discovery;
mod finder;
mod modules;
mod panel;
mod pass;
mod sweep;

pub use discovery::Discovery;
pub use modules::integration_briefs;
pub use panel::quick_reviewers;

use self::finder::Finder;
use super::briefing::{BriefingBuilder, Round, SizeLimits};
use super::history::History;
use super::session::Session;
use super::work::Work;
use super::{Prepared, prompts, summary};
use crate::agent::Interrupted;
use crate::config::AgentSpec;
use crate::domain::{Event, ItemId, Stage, Strategy};

/// Models miss more long before a large context is full, so rounds are smaller than the context would allow.
const MAX_ROUND: usize = 150_000;

/// The parts in which a review's items are shown.
pub struct Rounds {
    /// For the sweeps and the agents: one list for each module, or a single list.
    pub thorough: Vec<Vec<Round>>,
    pub quick: Vec<Round>,
}

pub async fn run(session: &Session, work: &Work, history: &History) -> Result<Discovery, Interrupted> {
    (session.progress)(Event::Planned { strategy: work.plan.strategy, items: work.items.len() });
    let finder = Finder { session, work, history };
    let room = |stage| session.finder_runner.max_prompt_bytes(stage);
    let rounds = rounds(&session.briefing_builder, &session.prepared, work, room);

    let mut discovery = match work.plan.strategy {
        Strategy::Standard | Strategy::Focused => panel::review(&finder, &rounds.thorough.concat()).await?,
        Strategy::Msal => modules::review(&finder, rounds.thorough).await?,
    };
    if work.plan.strategy == Strategy::Msal || history.ledger.needs_integration_review {
        modules::integrate(&finder, &mut discovery).await?;
    }
    // Last, so that code comes first if the budget runs out.
    discovery.add(panel::review_quickly(&finder, &rounds.quick).await?);
    Ok(discovery)
}

pub fn rounds(
    briefing_builder: &BriefingBuilder,
    prepared: &Prepared,
    work: &Work,
    room: impl Fn(Stage) -> usize,
) -> Rounds {
    let Prepared { change, panel, .. } = prepared;
    let sizes = |agents: &[AgentSpec]| -> Vec<usize> {
        agents.iter().map(|agent| agent.brief.len() + agent.name.len()).collect()
    };
    let longest = |agents: &[AgentSpec]| sizes(agents).into_iter().max().unwrap_or(0);
    let limits = |stage, brief: usize, max_portion| SizeLimits {
        room: room(Stage::PreAudit).min(room(stage)),
        assignment: (prompts::SWEEP_NOTES.size()
            + prompts::REVIEWER.size()
            + summary::max_request_bytes()
            + brief)
            .max(prompts::SWEEP.size()),
        max_portion,
        is_swept: true,
    };
    let divide = |items: &[ItemId], limits, suffix: &str| {
        briefing_builder.rounds(&change.portion(&change.by_risk(items)), limits, suffix)
    };

    let items = &work.by_depth.thorough;
    let thorough = match work.plan.strategy {
        Strategy::Standard => vec![divide(items, limits(Stage::Agents, longest(panel), usize::MAX), "")],
        Strategy::Focused => vec![divide(items, limits(Stage::Agents, longest(panel), MAX_ROUND), "")],
        Strategy::Msal => {
            let brief = prompts::MODULE.size() + sizes(panel).iter().sum::<usize>();
            let limits = limits(Stage::Module, brief, MAX_ROUND);
            let modules = work.plan.modules.iter();
            modules.map(|module| divide(&module.items, limits, &format!(" {}", module.name))).collect()
        }
    };
    let quick_brief = longest(&quick_reviewers(prepared));
    let quick_limits = SizeLimits { is_swept: false, ..limits(Stage::Agents, quick_brief, MAX_ROUND) };
    let quick_suffix = if items.is_empty() { "" } else { " (quick)" };
    Rounds { thorough, quick: divide(&work.by_depth.quick, quick_limits, quick_suffix) }
}
