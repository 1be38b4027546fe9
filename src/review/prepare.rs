//! Loads what a review needs before any model is called: the policy, the diff, the manifest and the lock files.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::dependencies::Dependencies;
use crate::change::{self, Change, Patterns};
use crate::config::{AgentSpec, Policy, Problem, RepoSettings, SETTINGS_PATH, Settings};
use crate::domain::text::count;
use crate::domain::verdict::Gate;
use crate::domain::{Cause, Excluded, FileDiff, FileStatus, Gap, RepoPath, Sha};
use crate::git::{self, Checkout};

const MAX_NAMED_FILES: usize = 10;

pub struct Prepared {
    pub policy: Policy,
    pub panel: Vec<AgentSpec>,
    pub change: Arc<Change>,
    pub dependencies: Dependencies,
    /// Set when the change would break the repository's settings.
    pub gap: Option<Gap>,
    pub notice: Option<String>,
}

/// Why a change cannot be reviewed at all.
#[derive(Debug)]
pub struct Refusal {
    pub gap: Gap,
    pub gate: Gate,
}

#[derive(Debug, thiserror::Error)]
pub enum PrepareError {
    #[error("{}", .0.gap.detail)]
    Refused(Refusal),
    #[error(transparent)]
    Git(#[from] git::Error),
}

pub async fn prepare(
    checkout: &Checkout,
    settings: &Settings,
    overrides: &RepoSettings,
) -> Result<Prepared, PrepareError> {
    let path = RepoPath::new(SETTINGS_PATH);
    let file = trusted_settings_file(checkout).await?;
    let inherited = settings.inherited();
    let (repository, broken) = match RepoSettings::of_file(file, &inherited) {
        Ok(repository) => (repository, None),
        Err(problem) => (RepoSettings::default(), Some(problem)),
    };
    let policy = Policy::resolve(settings, &repository).with(overrides);
    // The operator's default may be more lenient than what a broken file was meant to say.
    let is_usable = broken.is_none() && settings.shared_problem().is_none();
    let gate = if is_usable { policy.gate } else { policy.clone().strict(settings).gate };
    let refuse = |cause, detail| Err(PrepareError::Refused(Refusal { gap: Gap { cause, detail }, gate }));

    if let Some(problem) = settings.shared_problem() {
        return refuse(Cause::Settings, problem.to_owned());
    }
    let panel = match policy.panel() {
        Ok(panel) => panel,
        Err(problem) => return refuse(Cause::Settings, problem.to_string()),
    };
    let diff = match checkout.diff(&policy.ignore, &policy.generated).await {
        Err(error @ git::Error::TooLarge { .. }) => return refuse(Cause::TooLarge, error.to_string()),
        diff => diff?,
    };
    if let Some(detail) = unreadable_files_message(&change::unreadable_files(&diff.files)) {
        return refuse(Cause::TooLarge, detail);
    }
    let change = analyse(diff, Change::for_review).await?;

    let proposed = validate_proposed_settings(&change, &path, &inherited);
    let notice = match (broken, &proposed) {
        (Some(problem), None) => {
            let advice = "Fix it in a pull request, which will be reviewed under the operator's defaults.";
            return refuse(Cause::Settings, format!("`{path}` on the default branch, {problem}. {advice}"));
        }
        (Some(_), Some(_)) => {
            Some(format!("`{path}` is broken on the default branch, so the operator's defaults applied."))
        }
        (None, Some(_)) => Some(format!("The change to `{path}` takes effect once it is merged.")),
        (None, None) => None,
    };
    let gap = proposed.and_then(Result::err).map(|problem| Gap {
        cause: Cause::Settings,
        detail: format!("This change would break `{path}`, {problem}."),
    });
    let dependencies = Dependencies::read(checkout, &change).await?;
    Ok(Prepared { policy, panel, change, dependencies, gap, notice })
}

/// The repository's settings file, from the default branch or the base, where the change cannot edit it.
pub async fn trusted_settings_file(checkout: &Checkout) -> Result<Option<Vec<u8>>, git::Error> {
    checkout.trusted_file(&RepoPath::new(SETTINGS_PATH)).await
}

/// The full change, without summaries of large data files.
pub async fn change_of(diff: git::Diff) -> Result<Arc<Change>, git::Error> {
    analyse(diff, Change::new).await
}

/// What changed in `paths`, or in all files. `None` if that is too large, or a commit is missing.
pub async fn change_between(
    checkout: &Checkout,
    from: &Sha,
    to: &Sha,
    paths: Option<BTreeSet<RepoPath>>,
) -> Result<Option<Arc<Change>>, git::Error> {
    match checkout.diff_between(from, to, paths).await? {
        Some(diff) => change_of(diff).await.map(Some),
        None => Ok(None),
    }
}

async fn analyse(
    diff: git::Diff,
    build: fn(Vec<FileDiff>, Vec<Excluded>) -> Change,
) -> Result<Arc<Change>, git::Error> {
    let span = tracing::Span::current();
    let parse = move || Arc::new(build(diff.files, diff.excluded));
    Ok(tokio::task::spawn_blocking(move || span.in_scope(parse)).await?)
}

/// What to tell the author about binary files that may be code, if there are any.
fn unreadable_files_message(paths: &[&RepoPath]) -> Option<String> {
    let (first, others) = paths.split_first()?;
    let subject = match others.len() {
        0 => format!("`{first}` holds"),
        others => format!("`{first}` and {} hold", count(others, "other file")),
    };
    let patterns: Vec<_> = paths.iter().take(MAX_NAMED_FILES).map(|path| Patterns::literal(path)).collect();
    let patterns = toml::Value::from(patterns);
    Some(format!(
        "{subject} more than 32 KiB of binary content, which no model can read. A file that may be code is never \
         summarised. If it needs no review, add `review.ignore = {patterns}` to `{SETTINGS_PATH}` on the default branch."
    ))
}

/// Validates the settings file if the change touches it. The new version is only checked, never used.
fn validate_proposed_settings(
    change: &Change,
    path: &RepoPath,
    defaults: &RepoSettings,
) -> Option<Result<(), Problem>> {
    let file = change.file(path)?;
    let is_removed = file.path != *path || file.status == FileStatus::Deleted;
    match &file.new_text {
        Some(text) if !is_removed => Some(RepoSettings::parse(text.as_bytes(), defaults).map(drop)),
        _ => Some(Ok(())),
    }
}
