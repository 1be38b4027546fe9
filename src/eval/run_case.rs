//! Reviews one case under one variant, or loads the review from an earlier run.

use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use url::Url;

use super::case_result::CaseResult;
use super::input::{Input, Variant};
use super::matching;
use super::resume_file::ScopedStore;
use crate::agent::{Failure, Interrupted};
use crate::config::{ModelSettings, RepoSettings, SETTINGS_PATH};
use crate::domain::case::{Case, Source};
use crate::domain::text::digest;
use crate::domain::verdict::Outcome;
use crate::domain::{
    Cause, Checkpoints, Context, Exhausted, Ledger, Progress, RepoPath, Report, Review, Stage, Usage,
};
use crate::git::{self, Checkout, Folder, Local};
use crate::review;
use crate::tls::Roots;

/// The checkpoint key of a finished review.
const REPORT_KEY: &str = "report";

/// A case's repository on this machine.
pub struct CaseRepository {
    path: PathBuf,
    _temporary: Option<Folder>,
}

impl CaseRepository {
    pub async fn of(case: &Case, cache: &Path, roots: &Roots) -> Result<Self, git::Error> {
        let (path, _temporary) = match &case.source {
            Source::Path(file) if file.is_file() => {
                let folder = git::from_patch_series(file).await?;
                (folder.path().to_owned(), Some(folder))
            }
            Source::Path(folder) => (folder.clone(), None),
            Source::Url { url, pull } => {
                (git::fetch_public(cache, url, *pull, [&case.base, &case.head], roots).await?, None)
            }
        };
        Ok(Self { path, _temporary })
    }
}

/// Which of a case's reviews is meant. No two share a cached review, even if their settings are equal.
#[derive(Clone, Copy)]
pub struct Column {
    pub variant: usize,
    pub run: usize,
}

impl Column {
    /// The first run's is as in earlier releases, so that their unfinished evaluations resume.
    fn key(self) -> String {
        if self.run == 0 { self.variant.to_string() } else { format!("{}.{}", self.variant, self.run) }
    }
}

pub async fn run(
    input: &Input<'_>,
    progress: &Progress,
    column: Column,
    case: &Case,
    case_repository: &CaseRepository,
) -> Result<CaseResult, Interrupted> {
    let reason = match review_and_score(input, progress, column, case, case_repository).await {
        Ok(result) => return Ok(result),
        Err(review::Error::Interrupted(interrupted)) => return Err(interrupted),
        // The usual messages of these two errors mention flags that a case does not have.
        Err(review::Error::Git(git::Error::UnknownRevision { name, .. })) => {
            format!("{name:?} names no commit in its repository")
        }
        Err(review::Error::Git(git::Error::NotARepository(folder))) => {
            format!("{} is not in a git repository", folder.display())
        }
        Err(error) => error.to_string(),
    };
    Ok(CaseResult::failed(case, reason))
}

async fn review_and_score(
    input: &Input<'_>,
    progress: &Progress,
    column: Column,
    case: &Case,
    case_repository: &CaseRepository,
) -> Result<CaseResult, review::Error> {
    let variant = &input.variants[column.variant];
    let range = Local {
        repo: case_repository.path.clone(),
        base: Some(case.base.clone()),
        head: Some(case.head.clone()),
    };
    let mut checkout = Checkout::local(range).await?;
    if let Some(file) = &variant.file {
        checkout = checkout.with_trusted_file(RepoPath::new(SETTINGS_PATH), file.clone());
    }
    let description = case.description.clone().unwrap_or_else(|| checkout.messages().join("\n\n"));
    let key = cache_key(variant, &checkout, &description).await?;
    let scope = input.resume_file.scope(&format!("{}/{key}", column.key()));
    let cached = scope.load(REPORT_KEY).await?.and_then(|json| serde_json::from_str(&json).ok());
    let is_cached = cached.is_some();
    let report = match cached {
        Some(report) => report,
        None => {
            let input = review::Input {
                checkout: &checkout,
                context: Context { description, ..Context::default() },
                settings: variant.settings,
                overrides: variant.overrides.clone(),
                models: &variant.models,
                store: scope.clone(),
                progress: progress.clone(),
                ledger: Ledger::default(),
                memories: Vec::new(),
                full: true,
            };
            save_report(review::run(input).await?.report, &scope).await?
        }
    };

    let Review { base, head, usage, seconds, roles, gaps, .. } = report.review.clone();
    let reason = failure_reason(&report, case);
    let mut result =
        CaseResult { reason, base, head, usage, seconds, roles, is_cached, ..CaseResult::unscored(case) };
    if scope.hit_evaluation_budget() && gaps.iter().any(|gap| gap.cause == Cause::Budget) {
        return Ok(CaseResult::not_run(case));
    }
    if result.reason.is_some() {
        return Ok(result);
    }

    let findings: Vec<_> =
        report.review.findings.iter().filter(|finding| finding.affects_verdict()).collect();
    let lines_at_head = checkout.lines_at_head(&findings).await?;
    let mut near = Vec::new();
    for (index, (finding, at_head)) in findings.iter().zip(lines_at_head).enumerate() {
        let expected = case.expected.iter().flatten().enumerate();
        let expected = expected.filter(|(_, it)| matching::is_near(&finding.location, at_head, it));
        near.extend(expected.map(|(other, expected)| ((index, other), *finding, expected)));
    }
    let (possible, judge_usage) = match input.judge {
        Some(judge) => judge.filter_matches(&near, input.resume_file.scope("judge"), progress.clone()).await,
        None => (Ok(near.iter().map(|(pair, ..)| *pair).collect()), Usage::default()),
    };
    result.judge_usage = judge_usage;
    match possible {
        Ok(possible) => Ok(result.scored(&report, &findings, &possible, case.expected.is_some())),
        Err(Failure::Interrupted(interrupted)) => Err(interrupted.into()),
        Err(Failure::Budget(Exhausted::Evaluation)) => Ok(CaseResult::not_run(case)),
        Err(failure) => Ok(CaseResult { reason: Some(format!("the judge failed: {failure}")), ..result }),
    }
}

/// A digest of everything that affects a review, so that a cached one is never used with other settings or models.
async fn cache_key(
    variant: &Variant<'_>,
    checkout: &Checkout,
    description: &str,
) -> Result<String, git::Error> {
    let relevant_tables = |it: &RepoSettings| json!([it.review, it.gate, it.paths, it.agents]);
    let file = review::trusted_settings_file(checkout).await?;
    let repository = RepoSettings::of_file(file, &variant.settings.defaults);
    let model = |stage| variant.settings.models.get(variant.models.for_stage(stage).name()).map(model_key);
    let all = json!([
        env!("CARGO_PKG_VERSION"),
        [checkout.base(), checkout.head()],
        description,
        Stage::OF_A_REVIEW.map(model),
        repository.as_ref().ok().map(relevant_tables),
        relevant_tables(&variant.settings.defaults),
        relevant_tables(&variant.overrides),
    ]);
    Ok(digest([all.to_string()]))
}

/// The settings of a model that can change a review or its cost. Secrets, headers and timeouts are left out.
fn model_key(model: &ModelSettings) -> Value {
    let by_depth = model.effort_by_depth;
    json!({
        "provider": [model.provider, model.cloud, model.api],
        "endpoint": [model.base_url.as_ref().map(Url::as_str), model.region, model.project, model.command],
        "model": [model.model, model.like, model.family, model.fallback],
        "body": [model.extra_body, model.remove_from_body],
        "limits": [model.context_tokens, model.max_output_tokens, model.budget_share],
        "effort": [model.effort, by_depth.quick, by_depth.standard, by_depth.deep],
        "prices": model.prices.map(|it| json!([it.input, it.output, it.cache_read, it.cache_write])),
    })
}

/// Saves a complete report. An incomplete review keeps its checkpoints, unless agents skipped items, which a replay
/// would repeat.
async fn save_report(report: Report, scope: &ScopedStore) -> Result<Report, Interrupted> {
    if report.review.is_complete() {
        scope.save(REPORT_KEY, json!(report).to_string()).await?;
    } else if report.review.gaps.iter().any(|gap| gap.cause == Cause::MissedItems) {
        scope.clear()?;
    }
    Ok(report)
}

/// Why the report cannot be scored, if it cannot.
fn failure_reason(report: &Report, case: &Case) -> Option<String> {
    let review = &report.review;
    match report.outcome {
        Outcome::Skipped if review.excluded.is_empty() && case.expected.is_some() => {
            Some("the head changes nothing against the base; are the two swapped?".to_owned())
        }
        Outcome::Skipped => None,
        _ if review.is_complete() => None,
        _ => Some(review.gaps.iter().map(|gap| gap.detail.as_str()).collect::<Vec<_>>().join(" ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Provider;

    #[test]
    fn a_models_cache_key_has_a_fixed_form_and_no_secret() {
        let mut model = ModelSettings::named(Provider::OpenaiCompatible, "m");
        model.api_key = Some("secret".into());
        model.context_tokens = Some(8000);
        let expected = json!({
            "provider": ["openai-compatible", null, null],
            "endpoint": [null, null, null, null],
            "model": ["m", null, null, null],
            "body": [{}, []],
            "limits": [8000, null, null],
            "effort": [null, null, null, null],
            "prices": null,
        });
        assert_eq!(model_key(&model), expected);
    }
}
