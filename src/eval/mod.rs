//! The evaluation engine: reviews a set of changes under some settings, posts nothing, and scores the results.

mod case_result;
pub mod cases;
pub mod escaped;
mod evaluation;
mod input;
mod judge;
mod markdown;
mod matching;
mod misses;
mod rate;
mod resume_file;
mod run_case;
mod schedule;
mod score;
mod spread;

pub use evaluation::Evaluation;
pub use input::{Input, Variant};
pub use judge::Judge;
pub use misses::SavedEvaluation;
pub use resume_file::ResumeFile;
pub use score::Scorecard;

use crate::agent::Interrupted;
use crate::domain::SCHEMA_VERSION;
use evaluation::Matching;

pub async fn run(input: Input<'_>) -> Result<Evaluation, Interrupted> {
    let mut columns = schedule::run_all(&input).await?.into_iter();
    let is_labelled = input.cases.iter().all(|case| case.expected.is_some());
    let mut cards = input.variants.iter().filter_map(|variant| {
        let mut runs = columns
            .by_ref()
            .take(input.runs)
            .map(|results| Scorecard::of(&variant.name, results, is_labelled));
        Some(runs.next()?.with_later_runs(runs.collect()))
    });
    Ok(Evaluation {
        schema_version: SCHEMA_VERSION,
        matching: match input.judge {
            _ if !is_labelled => Matching::None,
            Some(_) => Matching::LocationAndMeaning,
            None => Matching::Location,
        },
        judge: input.judge.map(|judge| judge.spec().model.clone()),
        total_usage: input.resume_file.used(),
        charged_tokens: input.resume_file.spent().tokens,
        charged_usd: input.resume_file.spent().micro_usd as f64 / 1e6,
        first: cards.next().unwrap_or_else(|| Scorecard::of("", Vec::new(), is_labelled)),
        compared: cards.collect(),
    })
}
