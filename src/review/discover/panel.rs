//! The `standard` and `focused` strategies, with the whole panel on each round, and the quick review.

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use minijinja::context;

use super::assignment::{Reviewer, SweepOutput};
use super::pass::Pass;
use super::{Discovery, Finder};
use crate::agent::Interrupted;
use crate::config::AgentSpec;
use crate::domain::Stage;
use crate::review::briefing::Round;
use crate::review::{Prepared, prompts};

/// Enough to overlap one round's sweeps with another's agents. More would let less risky code take budget
/// from the riskier.
const ROUNDS_AT_ONCE: usize = 2;
const QUICK_ROUNDS_AT_ONCE: usize = 6;

pub async fn review(finder: &Finder<'_>, rounds: &[Round]) -> Result<Discovery, Interrupted> {
    let reviews = rounds.iter().enumerate().map(async |(index, round)| {
        let mut discovery = finder.sweep(round).await?;
        let sweep_output = SweepOutput::of(&discovery);
        let panel = &finder.session.prepared.panel;
        discovery.add_reviews(run_agents(finder, panel, round, &sweep_output, index == 0).await?);
        finder.sweep_again(round, &mut discovery).await?;
        Ok(discovery)
    });
    in_order(reviews.collect(), ROUNDS_AT_ONCE).await
}

pub async fn review_quickly(finder: &Finder<'_>, rounds: &[Round]) -> Result<Discovery, Interrupted> {
    let reviewers = quick_reviewers(&finder.session.prepared);
    let sweep_output = SweepOutput::default();
    let is_whole_review = finder.work.by_depth.thorough.is_empty();
    let reviews = rounds.iter().enumerate().map(|(index, round)| {
        run_agents(finder, &reviewers, round, &sweep_output, is_whole_review && index == 0)
    });
    in_order(reviews.collect(), QUICK_ROUNDS_AT_ONCE).await
}

/// One reviewer, unless the panel is named explicitly.
pub fn quick_reviewers(prepared: &Prepared) -> Vec<AgentSpec> {
    if prepared.policy.panel.is_some() {
        return prepared.panel.clone();
    }
    vec![AgentSpec { name: "code-reviewer".to_owned(), brief: prompts::QUICK.fill(context! {}) }]
}

async fn in_order(
    reviews: Vec<impl Future<Output = Result<Discovery, Interrupted>>>,
    at_once: usize,
) -> Result<Discovery, Interrupted> {
    let discoveries: Vec<_> = stream::iter(reviews).buffered(at_once).try_collect().await?;
    Ok(discoveries.into_iter().collect())
}

/// In the review's first round, which has its riskiest code, the first agent writes the summary.
async fn run_agents(
    finder: &Finder<'_>,
    agents: &[AgentSpec],
    round: &Round,
    sweep_output: &SweepOutput,
    is_first_round: bool,
) -> Result<Discovery, Interrupted> {
    let passes = agents.iter().enumerate().map(async |(index, agent)| {
        let reviewer = Reviewer {
            role: &agent.name,
            brief: &agent.brief,
            has_colleagues: agents.len() > 1,
            names_strengths: index == 0,
            writes_summary: is_first_round && index == 0,
        };
        let pass = Pass {
            runner: &finder.session.finder_runner,
            stage: Stage::Agents,
            role: &agent.name,
            name: agent.name.clone(),
            covers: true,
            writes_summary: reviewer.writes_summary,
            sweep_output,
        };
        finder.pass(&pass, round, &|round| finder.assignment(&reviewer, round, &[])).await
    });
    Ok(try_join_all(passes).await?.into_iter().collect())
}
