//! The evaluation engine: reviews a set of changes under some settings, posts nothing, and scores the results.

mod attempt;
pub mod cases;
mod judge;
mod logbook;
mod matching;
mod page;
mod rate;
mod score;
mod trial;

use std::path::Path;
use std::sync::Arc;

use serde::Serialize;

pub use judge::Judge;
pub use logbook::Logbook;
pub use score::Scorecard;

use crate::agent::Interrupted;
use crate::config::{RepoSettings, Settings};
use crate::domain::case::Case;
use crate::domain::{Progress, SCHEMA_VERSION, Usage};
use crate::llm::Models;
use attempt::Site;
use trial::{Status, Trial};

pub struct Job<'a> {
    pub cases: &'a [Case],
    pub variants: &'a [Variant<'a>],
    pub judge: Option<&'a Judge>,
    pub logbook: Arc<Logbook>,
    /// Holds the repositories that cases name by address.
    pub cache: &'a Path,
    pub progress: Progress,
    /// Gets a line as each review starts and ends.
    pub tell: &'a (dyn Fn(&str) + Sync),
}

/// One way to review the cases.
#[derive(Clone)]
pub struct Variant<'a> {
    pub name: String,
    pub settings: &'a Settings,
    pub models: Models,
    /// Stands in for the settings file of each case's repository.
    pub file: Option<Vec<u8>>,
    pub overrides: RepoSettings,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Evaluation {
    schema_version: u32,
    matching: Matching,
    /// The id of the model that compared meanings.
    judge: Option<String>,
    /// What all variants and the judge used, which includes cases and calls that were cut off.
    total_usage: Usage,
    /// What the budget holds: the worst case of a call that was cut off, and no dollars for an unknown price.
    charged_tokens: u64,
    charged_usd: f64,
    #[serde(flatten)]
    pub first: Scorecard,
    pub compared: Vec<Scorecard>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
enum Matching {
    /// The changes have no labels.
    None,
    Location,
    LocationAndMeaning,
}

impl Evaluation {
    fn cards(&self) -> impl Iterator<Item = &Scorecard> + Clone {
        std::iter::once(&self.first).chain(&self.compared)
    }

    /// Every case was reviewed to its end.
    pub fn is_whole(&self) -> bool {
        self.cards().all(|card| card.failed + card.not_run == 0)
    }
}

/// Cases run one at a time, so that their times compare, and each under every variant before the next one starts.
pub async fn run(job: Job<'_>) -> Result<Evaluation, Interrupted> {
    let mut columns: Vec<Vec<Trial>> = job.variants.iter().map(|_| Vec::new()).collect();
    let mut is_spent = false;
    for (index, case) in job.cases.iter().enumerate() {
        let mut trials = Vec::new();
        if !is_spent {
            let heading = format!("[{}/{}] {}", index + 1, job.cases.len(), case.name);
            trials = under_each_variant(&job, case, &heading).await?;
            is_spent = trials.iter().any(|trial| trial.status == Status::NotRun);
        }
        // A case counts under all variants or under none, so that their scores are of the same cases.
        if is_spent {
            trials = job.variants.iter().map(|_| Trial::not_run(case)).collect();
        }
        columns.iter_mut().zip(trials).for_each(|(column, trial)| column.push(trial));
    }

    let is_labelled = job.cases.iter().all(|case| case.expected.is_some());
    let mut cards =
        job.variants.iter().zip(columns).map(|(it, trials)| Scorecard::of(&it.name, trials, is_labelled));
    Ok(Evaluation {
        schema_version: SCHEMA_VERSION,
        matching: match job.judge {
            _ if !is_labelled => Matching::None,
            Some(_) => Matching::LocationAndMeaning,
            None => Matching::Location,
        },
        judge: job.judge.map(|judge| judge.spec().model.clone()),
        total_usage: job.logbook.used(),
        charged_tokens: job.logbook.spent().tokens,
        charged_usd: job.logbook.spent().micro_usd as f64 / 1e6,
        first: cards.next().unwrap_or_else(|| Scorecard::of("", Vec::new(), is_labelled)),
        compared: cards.collect(),
    })
}

async fn under_each_variant(job: &Job<'_>, case: &Case, heading: &str) -> Result<Vec<Trial>, Interrupted> {
    (job.tell)(heading);
    let roots = job.variants.first().map(|variant| variant.settings.roots.clone()).unwrap_or_default();
    let site = Site::of(case, job.cache, &roots).await;
    let mut trials = Vec::new();
    for (column, variant) in job.variants.iter().enumerate() {
        let trial = match &site {
            Ok(site) => attempt::run(job, column, case, site).await?,
            Err(error) => Trial::failed(case, error.to_string()),
        };
        let under = if job.variants.len() > 1 { format!(", {}", variant.name) } else { String::new() };
        let earlier = if trial.is_recalled { " (reviewed before)" } else { "" };
        (job.tell)(&format!("{heading}{under}: {}{earlier}", trial.result()));
        let is_spent = trial.status == Status::NotRun;
        trials.push(trial);
        if is_spent {
            break;
        }
    }
    Ok(trials)
}
