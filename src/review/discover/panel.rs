//! The `standard` and `focused` strategies: the whole panel on each round.

use futures::future::try_join_all;
use futures::{StreamExt, TryStreamExt, stream};
use minijinja::context;

use super::pass::Pass;
use super::{Harvest, Search};
use crate::agent::Interrupted;
use crate::domain::Stage;
use crate::domain::text::shorten;
use crate::review::briefing::{Round, share};
use crate::review::candidate::{Candidate, Statement};
use crate::review::prompts::{self, excerpt, fence, quote_lines};

/// Enough to overlap one round's pre-audit with another's agents. More would let less risky code take budget
/// from the riskier.
const ROUNDS_AT_ONCE: usize = 2;

pub async fn review(search: &Search<'_>, rounds: Vec<Round>) -> Result<Harvest, Interrupted> {
    let reviews: Vec<_> = rounds.iter().map(|round| review_round(search, round)).collect();
    let harvests: Vec<_> = stream::iter(reviews).buffered(ROUNDS_AT_ONCE).try_collect().await?;
    Ok(harvests.into_iter().collect())
}

async fn review_round(search: &Search<'_>, round: &Round) -> Result<Harvest, Interrupted> {
    let audit = search.pre_audit(round).await?;
    let agents = search.session.prepared.panel.iter().map(async |agent| {
        let pass = Pass { stage: Stage::Agents, role: &agent.name, name: agent.name.clone(), covers: true };
        search
            .pass(&pass, round, &|round| search.assignment(pass.role, &agent.brief, round, &audit, &[]))
            .await
    });
    let reports = try_join_all(agents).await?;
    Ok(reports.into_iter().chain([audit]).collect())
}

impl Search<'_> {
    /// A reviewing agent's assignment. `found` is what its own earlier passes raised.
    pub(super) fn assignment(
        &self,
        role: &str,
        brief: &str,
        round: &Round,
        audit: &Harvest,
        found: &[Candidate],
    ) -> String {
        let suspicions = audit.candidates.iter().map(|suspicion| {
            format!(
                "- {}\n{}",
                Statement::from(suspicion).headline(),
                quote_lines(&shorten(&suspicion.body, 600))
            )
        });
        let paths = round.portion.paths();
        let earlier = self.memory.known().map(|(_, entry)| Statement::from(&entry.finding));
        let known =
            found.iter().map(Statement::from).chain(earlier.filter(|it| paths.contains(&it.location.path)));
        let parts: [String; 3] = [
            quote_lines(&audit.notes.join("\n\n")),
            suspicions.collect(),
            known.map(|known| format!("- {}\n", known.headline())).collect(),
        ];
        let shares = share(&parts.each_ref().map(String::len), round.fit.handover());
        let part = |index: usize| fence(&excerpt(&parts[index], shares[index]));
        prompts::REVIEWER.fill(context! {
            role,
            brief,
            notes => part(0),
            suspicions => part(1),
            known => part(2),
            later_push => self.work.carried > 0,
        })
    }
}
