//! The `msal` strategy: an agent that loops over each module, then agents for the seams between modules.

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use minijinja::context;

use super::pass::Pass;
use super::{Harvest, Search};
use crate::agent::Interrupted;
use crate::change::Change;
use crate::domain::text::{one_line, shorten};
use crate::domain::{Group, Stage};
use crate::review::briefing::Round;
use crate::review::candidate::{Candidate, Origin, Statement};
use crate::review::desk::Reply;
use crate::review::prompts::{self, excerpt, fence, quote_lines};

const MODULES_AT_ONCE: usize = 6;
const MAX_PASSES: usize = 3;

/// `rounds` has a list for each module of the plan, in its order: largest first.
pub async fn review(search: &Search<'_>, rounds: Vec<Vec<Round>>) -> Result<Harvest, Interrupted> {
    let modules = search.work.plan.modules.iter().zip(&rounds).enumerate();
    let reviews = modules.map(async |(index, (module, rounds))| {
        let mut harvest = Harvest::default();
        for round in rounds {
            harvest.add(review_round(search, &module.name, round).await?);
        }
        Ok((index, harvest))
    });
    // Unordered, so that a slow module does not hold up the start of the next.
    let reviews = stream::iter(reviews.collect::<Vec<_>>()).buffer_unordered(MODULES_AT_ONCE);
    let mut harvests: Vec<_> = reviews.try_collect().await?;
    harvests.sort_by_key(|(index, _)| *index);
    Ok(harvests.into_iter().map(|(_, harvest)| harvest).collect())
}

async fn review_round(search: &Search<'_>, module: &str, round: &Round) -> Result<Harvest, Interrupted> {
    let mut audit = search.pre_audit(round).await?;
    let lanes: Vec<_> = search.session.prepared.panel.iter().map(|agent| agent.brief.clone()).collect();
    let module = shorten(&one_line(module), 100);

    let mut harvest = Harvest::default();
    for number in 1..=MAX_PASSES {
        let name = if number == 1 { "module".to_owned() } else { format!("module, pass {number},") };
        let pass = Pass { stage: Stage::Module, role: "module", name, covers: number == 1 };
        let brief = prompts::MODULE.fill(context! { pass => number, lanes => lanes.clone() });
        let assignment =
            |round: &Round| search.assignment(pass.role, &brief, round, &audit, &harvest.candidates);
        let mut found = search.pass(&pass, round, &assignment).await?;

        let is_new = |it: &Candidate| {
            !harvest.candidates.iter().any(|old| it.repeats(&old.location, &old.title, &old.body))
        };
        let again = found.candidates.iter().any(is_new);
        found.notes = found
            .notes
            .iter()
            .take_while(|_| number == 1)
            .map(|notes| format!("{module}: {notes}"))
            .collect();
        harvest.add(found);
        if !again {
            break;
        }
    }
    audit.notes.clear();
    harvest.add(audit);
    Ok(harvest)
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

pub async fn integrate(search: &Search<'_>, harvest: &mut Harvest) -> Result<(), Interrupted> {
    let session = search.session;
    let earlier = search.memory.known().map(|(_, entry)| Statement::from(&entry.finding));
    let known = harvest.candidates.iter().map(Statement::from).chain(earlier);
    let known: String = known.map(|known| format!("- {}\n", known.headline())).collect();
    let notes = quote_lines(&harvest.notes.join("\n\n"));

    let agents = integration_briefs(session.change()).into_iter().map(async |(seam, brief)| {
        let name = format!("integration: {seam}");
        let pass = Pass { stage: Stage::Integration, role: "integration", name: name.clone(), covers: false };
        let room = session.discovery.room(Stage::Integration);
        for room in [room, room / 2, room / 4, room / 8] {
            let origin = Origin { briefing: session.briefer.overview(room), items: [].into() };
            let (notes, known) = (fence(&excerpt(&notes, room / 3)), fence(&excerpt(&known, room / 8)));
            let text = prompts::INTEGRATION.fill(context! { brief => brief.trim(), notes, known });
            let key = format!("{name}/{}", session.patch_id);
            match search.consult(&pass, &origin, name.clone(), key, text).await? {
                Reply::Answered(answers) => return Ok(Some(search.gather(&pass, &origin, &answers).await)),
                Reply::Failed => return Ok(None),
                Reply::Overflow => {}
            }
        }
        session.discovery.too_long(name);
        Ok::<_, Interrupted>(None)
    });
    for found in try_join_all(agents).await? {
        harvest.integration_owed |= found.is_none() || !session.discovery.gaps().is_empty();
        harvest.add(found.unwrap_or_default());
    }
    Ok(())
}
