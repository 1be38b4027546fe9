//! Runs a submitted test on the head and with the fix, and decides what that shows.

use serde::{Deserialize, Serialize};

use super::{counts, errors, submission};
use crate::domain::Finding;
use crate::domain::proof::{ProofResult, ProofTest};
use crate::domain::text::{one_line, shorten};
use crate::fix::FixContext;
use crate::fix::commands::{CommandFolder, CommandRun, Commands, Ending};
use crate::fix::proof_tests;
use crate::git::{self, Draft};

/// Leaves a file that is valid in no language.
const BREAK_TEST_FILE: &str = "echo ')}] this file is broken on purpose [{(' >\"$TEST_FILE\"";
/// With these, a shell says that it could not start a program.
const NOT_STARTED_CODES: [i32; 2] = [126, 127];
const BEFORE_EDIT: &str = "before the edit";
const ON_HEAD: &str = "on the head";
const WITH_FIX: &str = "with the fix";

pub struct Trial<'a> {
    pub context: &'a FixContext<'a>,
    pub commands: &'a Commands<'a>,
    pub script: &'a str,
    pub finding: &'a Finding,
    /// Holds the test and the fix.
    pub draft: &'a Draft,
}

/// The fields of a proof that running its test decides.
#[derive(Serialize, Deserialize)]
pub struct Verdict {
    pub result: ProofResult,
    pub reason: Option<String>,
    pub test: Option<ProofTest>,
    pub patch: String,
    pub output: String,
}

/// Why a trial ends without a result.
enum Stop {
    Inconclusive { reason: String, output: String },
    Git(git::Error),
}

impl From<git::Error> for Stop {
    fn from(error: git::Error) -> Self {
        Self::Git(error)
    }
}

fn inconclusive(reason: impl Into<String>, run: &CommandRun) -> Stop {
    Stop::Inconclusive { reason: reason.into(), output: run.end_of_output() }
}

impl Trial<'_> {
    pub async fn run(&self, test_file: &str) -> Result<Verdict, git::Error> {
        let no_result = |reason, test, output| Verdict {
            result: ProofResult::Inconclusive,
            reason: Some(reason),
            test,
            patch: String::new(),
            output,
        };
        let test = match submission::test_of(self.context.checkout, self.draft, test_file).await? {
            submission::Test::Valid(test) => test,
            submission::Test::Refused(reason) => return Ok(no_result(reason, None, String::new())),
        };
        match self.decide(&test).await {
            Ok(verdict) => Ok(verdict),
            Err(Stop::Inconclusive { reason, output }) => Ok(no_result(reason, Some(test), output)),
            Err(Stop::Git(error)) => Err(error),
        }
    }

    async fn decide(&self, test: &ProofTest) -> Result<Verdict, Stop> {
        let passed_before = self.passed_before_edit(test).await?;
        let test_alone = self.context.checkout.draft();
        proof_tests::write(&test_alone, test)?;
        let mut head = self.set_up(&test_alone, test, ON_HEAD).await?;
        let on_head = self.run_test(&head, ON_HEAD).await?;
        let verdict = |result, patch| Verdict {
            result,
            reason: None,
            test: Some(test.clone()),
            patch,
            output: on_head.end_of_output(),
        };
        if matches!(on_head.ending, Ending::Passed) {
            self.confirm_pass(&mut head, &on_head, test, passed_before, ON_HEAD).await?;
            return Ok(verdict(ProofResult::NotReproduced, test_alone.patch().await?));
        }
        self.confirm_failure(&mut head, &on_head, test).await?;
        drop(head);

        let mut fixed = self.set_up(self.draft, test, WITH_FIX).await?;
        let with_fix = self.run_test(&fixed, WITH_FIX).await?;
        if !matches!(with_fix.ending, Ending::Passed) {
            return Err(inconclusive("The test fails on the head, and with the fix too.", &with_fix));
        }
        self.confirm_pass(&mut fixed, &with_fix, test, None, WITH_FIX).await?;
        Ok(verdict(ProofResult::Reproduced, self.draft.patch().await?))
    }

    /// For a test that is added to an existing file: how many of that file's own tests pass, if the runner says. They
    /// must all pass, or they would decide the result.
    async fn passed_before_edit(&self, test: &ProofTest) -> Result<Option<u64>, Stop> {
        if test.diff.is_none() {
            return Ok(None);
        }
        let folder = self.set_up(&self.context.checkout.draft(), test, BEFORE_EDIT).await?;
        let run = self.run_test(&folder, BEFORE_EDIT).await?;
        if !matches!(run.ending, Ending::Passed) {
            return Err(inconclusive(
                "The test file fails even without the new test, which needs a file of its own.",
                &run,
            ));
        }
        Ok(counts::of(&run.output).map(|counts| counts.passed))
    }

    async fn set_up(&self, files: &Draft, test: &ProofTest, place: &str) -> Result<CommandFolder<'_>, Stop> {
        let folder = self.commands.folder(self.context, &files.workspace(), Some(&test.path)).await?;
        if let Some(setup) = &self.context.policy.fix.setup {
            let run = folder.run("setup", format!("setup {} {place}", self.finding.id), setup).await?;
            if let Some(failure) = run.ending.failure() {
                return Err(inconclusive(format!("`fix.setup` failed {place} ({failure})."), &run));
            }
        }
        Ok(folder)
    }

    /// The run has passed or failed, and was not stopped.
    async fn run_test(&self, folder: &CommandFolder<'_>, place: &str) -> Result<CommandRun, Stop> {
        let run = folder.run("test", format!("test {} {place}", self.finding.id), self.script).await?;
        match &run.ending {
            Ending::Stopped(limit) => {
                Err(inconclusive(format!("The test did not finish {place}: {limit}."), &run))
            }
            Ending::Failed(status) if status.code().is_some_and(|code| NOT_STARTED_CODES.contains(&code)) => {
                let reason = format!(
                    "The test did not start {place}: a program is missing or cannot be run ({status})."
                );
                Err(inconclusive(reason, &run))
            }
            _ => Ok(run),
        }
    }

    /// A pass counts only if the test really ran.
    async fn confirm_pass(
        &self,
        folder: &mut CommandFolder<'_>,
        run: &CommandRun,
        test: &ProofTest,
        passed_before: Option<u64>,
        place: &str,
    ) -> Result<(), Stop> {
        if counts::ran_no_test(&run.output, &test.content) {
            let reason = format!("The runner found no test {place}, or skipped it, or expected it to fail.");
            return Err(inconclusive(reason, run));
        }
        if passed_before.zip(counts::of(&run.output)).is_some_and(|(before, now)| now.passed <= before) {
            return Err(inconclusive(
                "No more tests passed than before the edit, so the runner did not run a new one.",
                run,
            ));
        }
        folder.restart_timeout();
        let label = format!("runner check {}", self.finding.id);
        let must_fail = format!("{BREAK_TEST_FILE}\nset +e\n(set -e\n{}\n)\n[ $? -ne 0 ]", self.script);
        match folder.run("test", label, &must_fail).await?.ending {
            Ending::Passed => Ok(()),
            Ending::Stopped(limit) => {
                Err(inconclusive(format!("The test did not finish {place}: {limit}."), run))
            }
            Ending::Failed(_) => {
                let reason = format!(
                    "`fix.test_file` passes {place} even if the test file is broken, so it does not run that file."
                );
                Err(inconclusive(reason, run))
            }
        }
    }

    /// A failure counts only if it comes from running the code, if it repeats, and if the fix is a fix.
    async fn confirm_failure(
        &self,
        head: &mut CommandFolder<'_>,
        run: &CommandRun,
        test: &ProofTest,
    ) -> Result<(), Stop> {
        if let Some(line) = errors::build_error(&run.output) {
            let line = shorten(&one_line(line), 200).replace('`', "'");
            return Err(inconclusive(
                format!("The test does not build or import on the head: `{line}`."),
                run,
            ));
        }
        if counts::of(&run.output).is_some_and(|counts| counts.failed == 0) {
            return Err(inconclusive(
                "The command fails on the head, but the runner reports no failed test.",
                run,
            ));
        }
        let fix = submission::ProposedFix::of(self.draft, test).await?;
        if let Some(name) = errors::unusable_names(&run.output).find(|name| fix.provides(test, name)) {
            let reason = format!(
                "The test fails on the head because it uses `{name}` in a way that only the fix allows."
            );
            return Err(inconclusive(reason, run));
        }
        if let Some(reason) = fix.objection(self.finding, &self.context.policy.fix) {
            return Err(inconclusive(reason, run));
        }
        head.restart_timeout();
        let again = self.run_test(head, "again").await?;
        if matches!(again.ending, Ending::Passed) {
            return Err(inconclusive("The test is flaky: on the head it failed once, and then passed.", run));
        }
        Ok(())
    }
}
