//! Proves a finding: a model writes a test and a fix, and code runs the test and decides what it shows.

mod counts;
mod errors;
mod submission;
mod trial;

use minijinja::context;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::commands::Commands;
use super::context::{FixContext, ROUNDS};
use super::{briefing, contract};
use crate::agent::prompts::{self, fence, quote_lines};
use crate::agent::{Answer, Assignment, Deadline, Failure, Fallback};
use crate::domain::proof::{Proof, ProofReport, ProofResult};
use crate::domain::text::{digest, shorten};
use crate::domain::{Context, Finding, Stage};
use crate::git::Draft;
use crate::review::Error;
use trial::{Trial, Verdict};

pub const NO_TEST_FILE: &str = "`fix.test_file` is not set; set it on the default branch to the command that runs one test \
                                file, such as `test_file = 'python -m pytest \"$TEST_FILE\"'` under `[fix]` in `.github/tribunal.toml`";
const SYSTEM: &str = include_str!("../../../prompts/fix/prover-system.md");
const MAX_SUMMARY_BYTES: usize = 2000;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct ProofAnswer {
    /// The file that holds your test, from the repository's root. All your other edits are the fix.
    test_file: String,
    /// For the author, in a few sentences: what the test does, and what the fix changes or why none is needed.
    summary: String,
}

impl Answer for ProofAnswer {
    const TOOL: &str = "submit_proof";
    const DESCRIPTION: &str =
        "Ends your work, and hands your test over to be run without your fix and with it.";
}

pub struct Prover<'a> {
    pub fix_context: FixContext<'a>,
    pub commands: &'a Commands<'a>,
    pub context: &'a Context,
    /// The repository's `fix.test_file`.
    pub script: &'a str,
}

impl Prover<'_> {
    /// Adds the finding's proof and its cost to the report. The fallback model takes over only before the first attempt.
    pub async fn prove(&self, finding: &Finding, report: &mut ProofReport) -> Result<(), Error> {
        let context = &self.fix_context;
        let (mut proof, failure) = self.converse(context, finding, report).await?;
        if proof.attempts == 0
            && let Some(failure) = failure.filter(Failure::should_fall_back)
            && let Some(others) = context.fallback_models()
        {
            (proof, _) =
                self.converse(&FixContext { models: &others, ..context.clone() }, finding, report).await?;
            let fallback = Fallback::new(
                context.models.for_stage(Stage::Fixer),
                others.for_stage(Stage::Fixer),
                &failure,
            );
            report.add_notice(fallback.notice());
        }
        report.proofs.push(proof);
        Ok(())
    }

    /// One model's attempts. Also returns why the model failed, if it did.
    async fn converse(
        &self,
        context: &FixContext<'_>,
        finding: &Finding,
        report: &mut ProofReport,
    ) -> Result<(Proof, Option<Failure>), Error> {
        let policy = context.policy;
        // Each attempt starts the timeout up to five times.
        let deadline = Deadline::after(policy.deadline + policy.fix.timeout * 5 * ROUNDS as u32);
        let draft = context.checkout.draft();
        let contract = contract::contract_for_proof(finding, self.context);
        let (runner, briefing) =
            briefing::prepare::<ProofAnswer>(context, &draft, SYSTEM, &contract, &deadline).await?;
        let mut session = runner.open(&self.assignment(finding, briefing));

        let mut proof = Proof::new(finding);
        let mut previous_submission = None;
        let mut feedback = None;
        let failure = loop {
            let answer = match session.next::<ProofAnswer>(feedback.as_deref()).await {
                Ok(answer) => answer,
                Err(Failure::Interrupted(interrupted)) => return Err(interrupted.into()),
                // The test that passed stands, though the model could not take a second look at it.
                Err(_) if proof.result == ProofResult::NotReproduced => break None,
                Err(failure) => {
                    let earlier = proof.reason.take().map(|reason| format!("{reason} ")).unwrap_or_default();
                    proof.reason = Some(format!("{earlier}The model failed: {failure}."));
                    break Some(failure);
                }
            };
            proof.summary = shorten(answer.summary.trim(), MAX_SUMMARY_BYTES);
            let submission = digest([&answer.test_file, &draft.patch().await?]);
            if previous_submission.as_ref() == Some(&submission) {
                break None;
            }
            let Verdict { result, reason, test, patch, output } =
                self.judge(finding, &draft, &answer.test_file, &submission).await?;
            proof = Proof { result, reason, test, patch, output, attempts: proof.attempts + 1, ..proof };
            let is_settled = match proof.result {
                ProofResult::Reproduced => true,
                // A model that wrote a fix expected its test to fail, so the test may have missed the trigger.
                ProofResult::NotReproduced => draft.edited_paths().len() == 1,
                ProofResult::Inconclusive => false,
            };
            if is_settled || proof.attempts == ROUNDS {
                break None;
            }
            previous_submission = Some(submission);
            feedback = Some(prompts::PROVER_NEXT_ATTEMPT.fill(context! {
                attempt => proof.attempts + 1,
                attempts => ROUNDS,
                reason => fence(&quote_lines(proof.reason.as_deref().unwrap_or_default())),
                output => fence(&quote_lines(&proof.output)),
            }));
        };
        drop(session);
        report.add_usage(runner.usage());
        Ok((proof, failure))
    }

    fn assignment(&self, finding: &Finding, briefing: String) -> Assignment {
        let label = format!("prover {}", finding.id);
        let setup = self.fix_context.policy.fix.setup.as_deref().unwrap_or_default();
        Assignment {
            stage: Stage::Fixer,
            shared_notes: String::new(),
            key: label.clone(),
            label,
            briefing: briefing.into(),
            text: prompts::PROVER.fill(context! { setup => fence(setup), script => fence(self.script) }),
        }
    }

    /// The verdict is checkpointed, so that after a crash the test does not run again and the model's replies replay.
    async fn judge(
        &self,
        finding: &Finding,
        draft: &Draft,
        test_file: &str,
        submission: &str,
    ) -> Result<Verdict, Error> {
        let context = &self.fix_context;
        let key = format!("prover {}/verdict/{submission}", finding.id);
        if let Some(verdict) = context.load(&key).await? {
            return Ok(verdict);
        }
        let trial = Trial { context, commands: self.commands, script: self.script, finding, draft };
        let verdict = trial.run(test_file).await?;
        context.save(&key, &verdict).await?;
        Ok(verdict)
    }
}
