//! The findings that `fix` and `prove` work on: those of a saved report, or of a review that is run first.

use std::path::Path;

use anyhow::{Context as _, anyhow, bail};

use super::args::FindingChoice;
use super::ledger_file::{LedgerFile, Stored};
use super::local::Local;
use super::target;
use crate::domain::cross::CrossReview;
use crate::domain::fix::FixTargets;
use crate::domain::proof::ProofReport;
use crate::domain::selection::Selection;
use crate::domain::{Report, Review, Sha, StageUsage, Usage};
use crate::review;

impl FindingChoice {
    pub fn selection(&self) -> anyhow::Result<Selection> {
        Selection::parse(&self.findings.join(" ")).map_err(|word| {
            anyhow!("{word:?} is neither a finding's id nor a severity (critical, important, suggestion)")
        })
    }

    pub async fn open_findings(
        &self,
        local: &Local<'_>,
        selection: &Selection,
    ) -> anyhow::Result<OpenFindings> {
        let mut open = match &self.report {
            Some(file) => OpenFindings::read(file, local.checkout.head())?,
            None => OpenFindings::from(review_first(local, self, selection).await?),
        };
        let picked = selection.pick(std::mem::take(&mut open.targets.findings));
        open.targets.findings = picked.map_err(|id| anyhow!("there is no open finding {id}"))?;
        Ok(open)
    }
}

/// With the branch's ledger, only what has changed since is reviewed, and its findings keep their ids.
async fn review_first(
    local: &Local<'_>,
    args: &FindingChoice,
    selection: &Selection,
) -> anyhow::Result<Review> {
    let has_the_ids = |file: &LedgerFile| {
        !selection.ids.is_empty()
            && file.stored.as_ref().is_some_and(|it| selection.pick(it.ledger.open_findings()).is_ok())
    };
    let file = LedgerFile::of_branch(&args.range);
    let file = if args.incremental { Some(file?) } else { file.ok().filter(has_the_ids) };
    let stored = file.as_ref().and_then(|file| file.stored.as_ref());
    let mut input = local.review();
    if let Some(stored) = stored {
        input.ledger = stored.ledger.clone();
        input.full = false;
    }
    let finished = review::run(input).await?;
    // This review had the default agents and settings, so it must not pass for one with others.
    if let Some((file, ledger)) = file.as_ref().zip(finished.ledger)
        && stored.is_none_or(|stored| stored.options.is_empty())
    {
        file.save(&Stored::new(String::new(), ledger));
    }
    Ok(finished.report.review)
}

/// What a review or a cross-review leaves to be fixed or proved.
#[derive(Default)]
pub struct OpenFindings {
    pub targets: FixTargets,
    /// Why the targets may be incomplete.
    pub gaps: Vec<String>,
    /// What this command spent on the review.
    pub usage: Usage,
    pub stages: Vec<StageUsage>,
}

impl From<Review> for OpenFindings {
    fn from(Review { findings, gaps, usage, stages, .. }: Review) -> Self {
        let gaps = gaps.iter().map(|gap| format!("The review was incomplete: {}", gap.detail)).collect();
        Self { targets: FixTargets { findings, ..FixTargets::default() }, gaps, usage, stages }
    }
}

impl OpenFindings {
    /// Takes what `review`, `cross-review` or `prove` printed as JSON about `head`.
    fn read(file: &Path, head: Option<&Sha>) -> anyhow::Result<Self> {
        let text = target::read_text(file, target::MAX_REPORT_BYTES)?;
        let name = file.display();
        let (of, source) = match serde_json::from_str::<CrossReview>(&text) {
            Ok(review) => {
                let mut gaps = Vec::new();
                if review.reviewer.is_none() {
                    gaps.push("The cross-review came to no judgement.".to_owned());
                }
                let targets = FixTargets { issues: review.blocking, ..FixTargets::default() };
                (review.head, Self { targets, gaps, ..Self::default() })
            }
            Err(_) if let Ok(ProofReport { head, proofs, .. }) = serde_json::from_str(&text) => {
                let findings = proofs.iter().map(|proof| proof.finding.clone()).collect();
                (head, Self { targets: FixTargets { findings, ..FixTargets::default() }, ..Self::default() })
            }
            Err(_) => {
                let Report { review, .. } = serde_json::from_str(&text)
                    .with_context(|| format!("{name} is not what `tribunal review --format json` prints"))?;
                (review.head.clone(), Self { usage: Usage::default(), stages: Vec::new(), ..review.into() })
            }
        };
        if let Some((of, head)) = of.as_ref().zip(head).filter(|(of, head)| of != head) {
            bail!("{name} is about {}, not {}; review again, or pass --head {of}", of.short(), head.short());
        }
        Ok(source)
    }
}
