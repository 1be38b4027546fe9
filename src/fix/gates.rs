//! The deterministic gates: a repository's own test, lint and type-check commands, and the tests of earlier proofs.

use super::FixContext;
use super::commands::{CommandRun, Commands, Ending};
use super::proof_tests;
use crate::domain::cross::{GateResult, GateState};
use crate::domain::proof::ProofTest;
use crate::git::{self, Draft, Workspace};

/// Empty if the repository has set none.
pub async fn run_gates(
    commands: &Commands<'_>,
    context: &FixContext<'_>,
    files: &Workspace,
) -> Result<Vec<GateResult>, git::Error> {
    let gates: Vec<_> = context.policy.fix.gates.iter().map(|(name, script)| (*name, script)).collect();
    if gates.is_empty() {
        return Ok(Vec::new());
    }
    run_after_setup(commands, context, files, None, gates).await
}

/// The repository's gates, and then each proof's test as it was written, whatever the implementer has made of it.
pub(super) async fn run_for_fix(
    commands: &Commands<'_>,
    context: &FixContext<'_>,
    draft: &Draft,
    tests: &[&ProofTest],
) -> Result<Vec<GateResult>, git::Error> {
    let mut results = run_gates(commands, context, &draft.workspace()).await?;
    let Some(script) = &context.policy.fix.test_file else { return Ok(results) };
    for &test in tests {
        if results.iter().any(|gate| gate.state == GateState::Red) {
            break;
        }
        let with_test = draft.copy();
        proof_tests::write(&with_test, test)?;
        let name = format!("test {}", test.path);
        let own =
            run_after_setup(commands, context, &with_test.workspace(), Some(test), vec![(&name, script)])
                .await?;
        results.extend(own.into_iter().filter(|gate| gate.name == name || gate.state == GateState::Red));
    }
    Ok(results)
}

/// After a setup that fails, nothing else runs.
async fn run_after_setup(
    commands: &Commands<'_>,
    context: &FixContext<'_>,
    files: &Workspace,
    test: Option<&ProofTest>,
    gates: Vec<(&str, &String)>,
) -> Result<Vec<GateResult>, git::Error> {
    let folder = commands.folder(context, files, test.map(|test| &test.path)).await?;
    let mut results = Vec::new();
    let setup = context.policy.fix.setup.as_ref().map(|script| ("setup", script));
    for (name, script) in setup.into_iter().chain(gates) {
        let run = folder.run(name, format!("gate {name}"), script).await?;
        results.push(result(name, &run));
        let has_failed = !matches!(run.ending, Ending::Passed);
        if has_failed && (name == "setup" || folder.is_out_of_time()) {
            break;
        }
    }
    Ok(results)
}

fn result(name: &str, run: &CommandRun) -> GateResult {
    let (state, detail, output) = match run.ending.failure() {
        None => (GateState::Green, "passed".to_owned(), String::new()),
        Some(failure) => (GateState::Red, failure, run.end_of_output()),
    };
    GateResult { name: name.to_owned(), state, detail, output }
}
