//! Reviews one case under one variant, or recalls the review from an earlier run.

use std::path::{Path, PathBuf};

use serde_json::json;

use super::logbook::Chapter;
use super::matching;
use super::trial::Trial;
use super::{Job, Variant};
use crate::agent::{Failure, Interrupted};
use crate::config::{RepoSettings, SETTINGS_PATH};
use crate::domain::case::{Case, Source};
use crate::domain::text::digest;
use crate::domain::verdict::Outcome;
use crate::domain::{Cause, Checkpoints, Context, Exhausted, Ledger, RepoPath, Report, Review, Stage, Usage};
use crate::git::{self, Checkout, Folder, Local};
use crate::review;
use crate::tls::Roots;

/// Where a chapter keeps its finished review.
const REPORT: &str = "report";

/// A case's repository on this machine.
pub struct Site {
    path: PathBuf,
    _built: Option<Folder>,
}

impl Site {
    pub async fn of(case: &Case, cache: &Path, roots: &Roots) -> Result<Self, git::Error> {
        let (path, _built) = match &case.source {
            Source::Path(file) if file.is_file() => {
                let folder = git::from_series(file).await?;
                (folder.path().to_owned(), Some(folder))
            }
            Source::Path(folder) => (folder.clone(), None),
            Source::Url { url, pull } => {
                (git::fetch_public(cache, url, *pull, [&case.base, &case.head], roots).await?, None)
            }
        };
        Ok(Self { path, _built })
    }
}

/// `column` is the variant's index. Two never share a review, even if they are alike.
pub async fn run(job: &Job<'_>, column: usize, case: &Case, site: &Site) -> Result<Trial, Interrupted> {
    let reason = match attempt(job, column, case, site).await {
        Ok(trial) => return Ok(trial),
        Err(review::Error::Interrupted(interrupted)) => return Err(interrupted),
        // These two would speak of flags that a case does not have.
        Err(review::Error::Git(git::Error::UnknownRevision { name, .. })) => {
            format!("{name:?} names no commit in its repository")
        }
        Err(review::Error::Git(git::Error::NotARepository(folder))) => {
            format!("{} is not in a git repository", folder.display())
        }
        Err(error) => error.to_string(),
    };
    Ok(Trial::failed(case, reason))
}

async fn attempt(job: &Job<'_>, column: usize, case: &Case, site: &Site) -> Result<Trial, review::Error> {
    let variant = &job.variants[column];
    let range =
        Local { repo: site.path.clone(), base: Some(case.base.clone()), head: Some(case.head.clone()) };
    let mut checkout = Checkout::local(range).await?;
    if let Some(file) = &variant.file {
        checkout = checkout.assuming(RepoPath::new(SETTINGS_PATH), file.clone());
    }
    let description = case.description.clone().unwrap_or_else(|| checkout.messages().join("\n\n"));
    let chapter = job.logbook.chapter(&format!("{column}/{}", work(variant, &checkout, &description).await?));
    let recalled = chapter.load(REPORT).await?.and_then(|json| serde_json::from_str(&json).ok());
    let is_recalled = recalled.is_some();
    let report = match recalled {
        Some(report) => report,
        None => {
            let job = review::Job {
                checkout: &checkout,
                context: Context { description, ..Context::default() },
                settings: variant.settings,
                overrides: variant.overrides.clone(),
                models: &variant.models,
                store: chapter.clone(),
                progress: job.progress.clone(),
                ledger: Ledger::default(),
                full: true,
            };
            keep(review::run(job).await?.report, &chapter).await?
        }
    };

    let Review { base, head, usage, seconds, roles, gaps, .. } = report.review.clone();
    let mut trial =
        Trial { base, head, usage, seconds, roles, is_recalled, ..Trial::failed(case, String::new()) };
    trial.reason = shortfall(&report, case);
    if chapter.met_the_ceiling() && gaps.iter().any(|gap| gap.cause == Cause::Budget) {
        return Ok(Trial::not_run(case));
    }
    if trial.reason.is_some() {
        return Ok(trial);
    }

    let findings: Vec<_> = report.review.findings.iter().filter(|finding| finding.counts()).collect();
    let mut near = Vec::new();
    for (index, (finding, at_head)) in
        findings.iter().zip(checkout.lines_at_head(&findings).await?).enumerate()
    {
        let expected = case.expected.iter().flatten().enumerate();
        let expected = expected.filter(|(_, it)| matching::is_near(&finding.location, at_head, it));
        near.extend(expected.map(|(other, expected)| ((index, other), *finding, expected)));
    }
    let possible;
    (possible, trial.judge_usage) = match job.judge {
        Some(judge) => judge.sift(&near, job.logbook.chapter("judge"), job.progress.clone()).await,
        None => (Ok(near.iter().map(|(pair, ..)| *pair).collect()), Usage::default()),
    };
    match possible {
        Ok(possible) => Ok(trial.scored(&report, &findings, &possible, case.expected.is_some())),
        Err(Failure::Interrupted(interrupted)) => Err(interrupted.into()),
        Err(Failure::Budget(Exhausted::Evaluation)) => Ok(Trial::not_run(case)),
        Err(failure) => Ok(Trial { reason: Some(format!("the judge failed: {failure}")), ..trial }),
    }
}

/// Names all that bears on a review's result, so that nothing is recalled under other settings or models.
async fn work(variant: &Variant<'_>, checkout: &Checkout, description: &str) -> Result<String, git::Error> {
    let bearing = |it: &RepoSettings| json!([it.review, it.gate, it.paths, it.agents]);
    let repository = review::trusted_settings(checkout, variant.settings).await?;
    let all = json!([
        env!("CARGO_PKG_VERSION"),
        [checkout.base(), checkout.head()],
        description,
        Stage::OF_A_REVIEW.map(|stage| variant
            .settings
            .models
            .get(variant.models.for_stage(stage).name())
            .map(|it| format!("{it:?}"))),
        repository.as_ref().ok().map(bearing),
        bearing(&variant.settings.defaults),
        bearing(&variant.overrides),
    ]);
    Ok(digest([all.to_string()]))
}

/// A whole review is kept. Of any other only the steps are, unless they left items out and would do so again.
async fn keep(report: Report, chapter: &Chapter) -> Result<Report, Interrupted> {
    if report.review.is_complete() {
        chapter.save(REPORT, json!(report).to_string()).await?;
    } else if report.review.gaps.iter().any(|gap| gap.cause == Cause::MissedItems) {
        chapter.forget()?;
    }
    Ok(report)
}

/// Why the report says nothing of how good the reviewer is.
fn shortfall(report: &Report, case: &Case) -> Option<String> {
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
