//! The `msal` strategy: one agent makes repeated passes over each module, then integration agents check how the modules
//! fit together.

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use minijinja::context;

use super::assignment::{Reviewer, SweepOutput, list_within};
use super::pass::Pass;
use super::{Discovery, Finder};
use crate::agent::Interrupted;
use crate::change::Change;
use crate::domain::text::{one_line, shorten};
use crate::domain::{Group, Stage};
use crate::review::briefing::Round;
use crate::review::candidate::{Candidate, FindingText, Origin};
use crate::review::prompts::{self, excerpt, fence, quote_lines};
use crate::review::stage_runner::Reply;

const MODULES_AT_ONCE: usize = 6;
const MAX_PASSES: usize = 3;

/// `rounds` has a list for each module of the plan, in its order: largest first.
pub async fn review(finder: &Finder<'_>, rounds: Vec<Vec<Round>>) -> Result<Discovery, Interrupted> {
    let modules = finder.work.plan.modules.iter().zip(&rounds).enumerate();
    let reviews = modules.map(async |(index, (module, rounds))| {
        let mut discovery = Discovery::default();
        for round in rounds {
            discovery.add(review_round(finder, &module.name, round).await?);
        }
        Ok((index, discovery))
    });
    // Unordered, so that a slow module does not hold up the start of the next.
    let reviews = stream::iter(reviews.collect::<Vec<_>>()).buffer_unordered(MODULES_AT_ONCE);
    let mut discoveries: Vec<_> = reviews.try_collect().await?;
    discoveries.sort_by_key(|(index, _)| *index);
    Ok(discoveries.into_iter().map(|(_, discovery)| discovery).collect())
}

async fn review_round(finder: &Finder<'_>, module: &str, round: &Round) -> Result<Discovery, Interrupted> {
    let mut swept = finder.sweep(round).await?;
    let sweep_output = SweepOutput::of(&swept);
    let agent_briefs: Vec<_> =
        finder.session.prepared.panel.iter().map(|agent| agent.brief.clone()).collect();
    let module = shorten(&one_line(module), 100);

    let mut discovery = Discovery::default();
    for number in 1..=MAX_PASSES {
        let name = if number == 1 { "module".to_owned() } else { format!("module, pass {number},") };
        let pass = Pass {
            runner: &finder.session.finder_runner,
            stage: Stage::Module,
            role: "module",
            name,
            covers: number == 1,
            writes_summary: false,
            sweep_output: &sweep_output,
        };
        let brief = prompts::MODULE.fill(context! { pass => number, lanes => agent_briefs.clone() });
        let reviewer = Reviewer {
            role: pass.role,
            brief: &brief,
            has_colleagues: false,
            names_strengths: true,
            writes_summary: false,
        };
        let assignment = |round: &Round| finder.assignment(&reviewer, round, &discovery.candidates);
        let mut found = finder.pass(&pass, round, &assignment).await?;

        let is_new = |it: &Candidate| !discovery.candidates.iter().any(|old| it.duplicates(&old.into()));
        // The agent does not repeat the sweeps' suspicions, but they too suggest that another pass may find more.
        let again = found.candidates.iter().any(is_new) || number == 1 && !swept.candidates.is_empty();
        if number == 1 {
            found.notes = found.notes.iter().map(|notes| format!("{module}: {notes}")).collect();
        } else {
            found.notes.clear();
        }
        discovery.add(found);
        if !again {
            break;
        }
    }
    // Only the module's own notes are for the integration agents.
    let notes = std::mem::take(&mut discovery.notes);
    swept.add_reviews(discovery);
    finder.sweep_again(round, &mut swept).await?;
    Ok(Discovery { notes, ..swept })
}

/// Names and briefs of the integration agents that this change needs.
pub fn integration_briefs(change: &Change) -> Vec<(&'static str, &'static str)> {
    let mut briefs = vec![
        ("API consistency", include_str!("../../../prompts/integration/api-consistency.md")),
        ("data flow", include_str!("../../../prompts/integration/data-flow.md")),
    ];
    if change.manifest().items.iter().any(|item| item.group == Group::CiAndPackaging) {
        briefs.push(("CI and packaging", include_str!("../../../prompts/integration/ci-and-packaging.md")));
    }
    briefs
}

pub async fn integrate(finder: &Finder<'_>, discovery: &mut Discovery) -> Result<(), Interrupted> {
    let session = finder.session;
    let earlier = finder.history.already_reported().map(|(_, entry)| FindingText::from(&entry.finding));
    let known = discovery.candidates.iter().map(FindingText::from).chain(earlier);
    let known: Vec<String> = known.map(|known| format!("- {}", known.with_body())).collect();
    let notes = quote_lines(&discovery.notes.join("\n\n"));

    let agents =
        integration_briefs(session.change()).into_iter().enumerate().map(async |(index, (topic, brief))| {
            let name = format!("integration: {topic}");
            let pass = Pass {
                runner: &session.finder_runner,
                stage: Stage::Integration,
                role: "integration",
                name: name.clone(),
                covers: false,
                writes_summary: index == 0 && discovery.opening.is_none(),
                sweep_output: &SweepOutput::default(),
            };
            let room = session.finder_runner.max_prompt_bytes(Stage::Integration);
            for room in [room, room / 2, room / 4, room / 8] {
                let origin = Origin {
                    label: name.clone(),
                    briefing: session.briefing_builder.overview(room),
                    code_id: session.patch_id.clone(),
                    diff_id: session.patch_id.clone(),
                    items: [].into(),
                };
                let notes = fence(&excerpt(&notes, room / 3));
                let known = fence(&list_within(&known, room / 8));
                let summary = pass.writes_summary.then(|| finder.summary_request());
                let text =
                    prompts::INTEGRATION.fill(context! { brief => brief.trim(), notes, known, summary });
                match finder.ask_model(&pass, &origin, String::new(), text).await? {
                    Reply::Answered(answers) => {
                        return Ok(Some(finder.collect_findings(&pass, &origin, &answers).await));
                    }
                    Reply::Failed => return Ok(None),
                    Reply::Overflow => {}
                }
            }
            session.finder_runner.record_too_long(name);
            Ok::<_, Interrupted>(None)
        });
    for found in try_join_all(agents).await? {
        discovery.needs_integration_review |= found.is_none() || !session.finder_runner.gaps().is_empty();
        discovery.add(found.unwrap_or_default());
    }
    Ok(())
}
