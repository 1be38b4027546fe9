//! The evaluation engine: reviews a set of changes under some settings, posts nothing, and scores the results.

mod case_result;
pub mod cases;
mod evaluation;
mod input;
mod judge;
mod markdown;
mod matching;
mod rate;
mod resume_file;
mod run_case;
mod score;

pub use evaluation::Evaluation;
pub use input::{Input, Variant};
pub use judge::Judge;
pub use resume_file::ResumeFile;
pub use score::Scorecard;

use crate::agent::Interrupted;
use crate::domain::SCHEMA_VERSION;
use crate::domain::case::Case;
use case_result::{CaseResult, Status};
use evaluation::Matching;
use run_case::CaseRepository;

/// Cases run one at a time, so that their durations are comparable. Each runs under every variant before the next
/// starts.
pub async fn run(input: Input<'_>) -> Result<Evaluation, Interrupted> {
    let mut columns: Vec<Vec<CaseResult>> = input.variants.iter().map(|_| Vec::new()).collect();
    for (index, case) in input.cases.iter().enumerate() {
        let heading = format!("[{}/{}] {}", index + 1, input.cases.len(), case.name);
        let Some(results) = run_variants(&input, case, &heading).await? else {
            // A case counts under all variants or under none, so that their scores are of the same cases.
            for column in &mut columns {
                column.extend(input.cases[index..].iter().map(CaseResult::not_run));
            }
            break;
        };
        columns.iter_mut().zip(results).for_each(|(column, result)| column.push(result));
    }

    let is_labelled = input.cases.iter().all(|case| case.expected.is_some());
    let mut cards =
        input.variants.iter().zip(columns).map(|(it, results)| Scorecard::of(&it.name, results, is_labelled));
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

/// `None` if the evaluation's budget ran out.
async fn run_variants(
    input: &Input<'_>,
    case: &Case,
    heading: &str,
) -> Result<Option<Vec<CaseResult>>, Interrupted> {
    (input.log)(heading);
    let roots = input.variants.first().map(|variant| variant.settings.roots.clone()).unwrap_or_default();
    let case_repository = CaseRepository::of(case, input.cache, &roots).await;
    let mut results = Vec::new();
    for (column, variant) in input.variants.iter().enumerate() {
        let result = match &case_repository {
            Ok(case_repository) => run_case::run(input, column, case, case_repository).await?,
            Err(error) => CaseResult::failed(case, error.to_string()),
        };
        let under = if input.variants.len() > 1 { format!(", {}", variant.name) } else { String::new() };
        let earlier = if result.is_cached { " (reviewed before)" } else { "" };
        (input.log)(&format!("{heading}{under}: {}{earlier}", result.summary()));
        if result.status == Status::NotRun {
            return Ok(None);
        }
        results.push(result);
    }
    Ok(Some(results))
}
