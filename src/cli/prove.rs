//! `tribunal prove`: has a model write a test of each finding, and runs it. It edits no file of the user's.

use std::collections::HashMap;

use anyhow::bail;
use serde_json::json;

use super::args::ProveArgs;
use super::local::Local;
use super::open_findings::OpenFindings;
use super::proof_files::ProofFile;
use super::{Exit, print};
use crate::config::Settings;
use crate::domain::Stage;
use crate::domain::proof::{ProofReport, ProofResult};
use crate::fix::{Commands, NO_TEST_FILE, Prover};
use crate::render::{self, Destination};

/// By the finding's id.
type PatchFiles = HashMap<String, String>;

pub async fn run(args: ProveArgs, settings: &Settings) -> anyhow::Result<Exit> {
    let local = Local::open(settings, args.choice.range.check_out()).await?;
    let mut report = ProofReport::new(local.checkout.head().cloned());
    let mut patch_files = PatchFiles::new();
    let result =
        local.display.until_interrupted(prove_all(&local, &args, &mut report, &mut patch_files)).await?;
    let report = match result {
        Some(Ok(None)) => report.finished(),
        Some(Ok(Some(reason))) => report.stopped(reason),
        Some(Err(error)) if report.proofs.is_empty() => return Err(error),
        Some(Err(error)) => report.stopped(format!("Proving failed: {error:#}.")),
        None => report.stopped("Interrupted."),
    };

    let mut blocks = Vec::new();
    let mut json = json!(report);
    for (index, proof) in report.proofs.iter().enumerate() {
        let patch_file = patch_files.get(proof.id.as_str());
        blocks.push(render::proof(
            proof,
            report.head.as_ref(),
            Destination::File,
            patch_file.map(String::as_str),
        ));
        json["proofs"][index]["patchFile"] = json!(patch_file);
    }
    blocks.push(render::proof_summary(&report, Destination::File));
    print(&args.format.choose(&blocks.join("\n\n"), &json)?)?;
    let is_complete = report.reason.is_none() && !report.has(ProofResult::Inconclusive);
    Ok(if is_complete { Exit::Passed } else { Exit::Incomplete })
}

/// Returns why it has no result, if it has none.
async fn prove_all(
    local: &Local<'_>,
    args: &ProveArgs,
    report: &mut ProofReport,
    patch_files: &mut PatchFiles,
) -> anyhow::Result<Option<String>> {
    let selection = args.choice.selection()?;
    let policy = local.policy().await?;
    let Some(script) = &policy.fix.test_file else { bail!(NO_TEST_FILE) };
    if let Err(problem) = local.models.for_stage(Stage::Fixer).check().await {
        return Ok(Some(format!("The proof cannot start: {problem}.")));
    }
    let OpenFindings { targets, gaps, stages, .. } = args.choice.open_findings(local, &selection).await?;
    report.add_usage(stages);
    report.notices.clone_from(&gaps);
    if !targets.issues.is_empty() {
        bail!(
            "a cross-review has no findings to prove; give --report what `tribunal review --format json` prints"
        );
    }
    let findings = report.choose(targets.findings, &selection);
    if findings.is_empty() && !gaps.is_empty() {
        return Ok(Some("Nothing was found to prove, but not everything was reviewed.".to_owned()));
    }

    let fix_context = local.fix_context(&policy);
    let proof_file = ProofFile::of(&fix_context).await?;
    let prover =
        Prover { fix_context, commands: &Commands::local(local.settings), context: &local.context(), script };
    for finding in &findings {
        prover.prove(finding, report).await?;
        let Some(proof) = report.proofs.last().filter(|proof| proof.result == ProofResult::Reproduced) else {
            continue;
        };
        match proof_file.add(proof) {
            Ok(file) => drop(patch_files.insert(proof.id.to_string(), file.display().to_string())),
            Err(error) => {
                report.add_notice(format!("A patch could not be saved: {error}. `--format json` prints it."))
            }
        }
    }
    Ok(None)
}
