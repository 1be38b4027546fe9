//! The pre-audit: parallel line-by-line sweeps of a few related files each. Their suspicions join the pool like any
//! candidate, so each is verified whatever the agents say of it.

use std::collections::BTreeSet;

use futures::future::try_join_all;
use minijinja::context;

use super::assignment::SweepOutput;
use super::pass::Pass;
use super::{Discovery, Finder};
use crate::agent::Interrupted;
use crate::domain::{Depth, Stage};
use crate::review::briefing::Round;
use crate::review::candidate::{Candidate, PRE_AUDIT};
use crate::review::legacy_keys;
use crate::review::prompts::{self, fence};
use crate::review::stage_runner::StageRunner;

#[derive(Clone, Copy, PartialEq)]
enum Sweep {
    First,
    SecondFamily,
    WithoutFindings,
}

impl Finder<'_> {
    /// Before the agents. In a deep review, a model of another family sweeps too.
    pub(super) async fn sweep(&self, round: &Round) -> Result<Discovery, Interrupted> {
        let rounds = match legacy_keys::finder(self.session, PRE_AUDIT, &round.diff_id).await? {
            Some(_) => vec![round.clone()],
            None => self.session.briefing_builder.sweeps(round),
        };
        let mut sweeps: Vec<_> =
            rounds.iter().map(|it| self.run_sweep(Sweep::First, &self.session.finder_runner, it)).collect();
        if let Some(runner) = &self.session.second_sweep_runner {
            let deep = rounds.iter().filter(|it| self.work.depths.has_deep_file(&it.portion));
            sweeps.extend(deep.map(|it| self.run_sweep(Sweep::SecondFamily, runner, it)));
        }
        let mut discovery: Discovery = try_join_all(sweeps).await?.into_iter().collect();
        // A verifier gets the briefing of its candidate, which must include the diff of the candidate's file.
        let change = self.session.change();
        for Candidate { location, origin, .. } in &mut discovery.candidates {
            let mut swept = origin.items.iter().filter_map(|id| change.manifest().item(*id));
            if !swept.any(|item| item.path == location.path) {
                origin.briefing = round.briefing.clone();
            }
        }
        Ok(discovery)
    }

    /// After the agents, in a deep review: the files in which nobody has found anything.
    pub(super) async fn sweep_again(
        &self,
        round: &Round,
        discovery: &mut Discovery,
    ) -> Result<(), Interrupted> {
        let flagged: BTreeSet<_> = discovery.candidates.iter().map(|it| &it.location.path).collect();
        let mut paths = round.portion.paths();
        paths.retain(|path| self.work.depths.of(path) == Depth::Deep && !flagged.contains(path));
        let briefing_builder = &self.session.briefing_builder;
        let remaining = briefing_builder.rounds(&round.portion.only(&paths), round.limits, &round.suffix);
        let rounds: Vec<_> = remaining.iter().flat_map(|round| briefing_builder.sweeps(round)).collect();
        let sweeps =
            rounds.iter().map(|it| self.run_sweep(Sweep::WithoutFindings, &self.session.finder_runner, it));
        discovery.add(try_join_all(sweeps).await?.into_iter().collect());
        Ok(())
    }

    async fn run_sweep(
        &self,
        sweep: Sweep,
        runner: &StageRunner,
        round: &Round,
    ) -> Result<Discovery, Interrupted> {
        let name = match sweep {
            Sweep::First => PRE_AUDIT.to_owned(),
            Sweep::SecondFamily => format!("{PRE_AUDIT} by a second model"),
            Sweep::WithoutFindings => format!("{PRE_AUDIT} of files without findings"),
        };
        let pass = Pass {
            runner,
            stage: Stage::PreAudit,
            role: PRE_AUDIT,
            name,
            covers: false,
            writes_summary: false,
            sweep_output: &SweepOutput::default(),
        };
        let assignment = |round: &Round| {
            prompts::SWEEP.fill(context! {
                again => sweep == Sweep::WithoutFindings,
                wants_notes => sweep == Sweep::First,
                known => fence(&self.known_findings(round, &[])),
            })
        };
        self.pass(&pass, round, &assignment).await
    }
}
