//! An evaluation as Markdown, with one column for each variant.

use super::case_result::{CaseResult, ScoredExpectation, ScoredFinding, Status};
use super::evaluation::{Evaluation, Matching};
use super::rate::Score;
use super::score::{EscapedScore, Scorecard};
use super::spread::{Spread, Variation};
use crate::domain::dollars;
use crate::domain::text::{count, one_line, prefix, shorten};
use crate::domain::verdict::Outcome;
use crate::render::{self, code_span, table};

type Rows = Vec<Vec<String>>;

impl Evaluation {
    pub fn markdown(&self) -> String {
        let heading = format!("# Evaluation of {}", count(self.first.cases.len(), "case"));
        let mut blocks = vec![heading];
        blocks.extend(self.escaped_bugs());
        blocks.extend([self.method(), table(&self.totals())]);
        for card in self.cards() {
            let under =
                if self.compared.is_empty() { String::new() } else { format!(": {}", line(&card.settings)) };
            let mut section = |heading: &str, body: String| {
                blocks.extend((!body.is_empty()).then(|| format!("## {heading}{under}\n\n{body}")));
            };
            let results = card.runs().flat_map(|run| &run.cases);
            section("Failed", list(results.filter(|it| it.status == Status::Failed).map(failure)));
            let unstable = card.spread.iter().flat_map(|spread| &spread.unstable_cases);
            section("Not the same in every run", list(unstable.map(|name| line(name))));
            if card.score.is_some() {
                section("By severity", table(&severities(card)));
                section("Missed", list(card.cases.iter().flat_map(missed)));
                section("Not expected", list(card.cases.iter().flat_map(unexpected)));
            } else {
                section("Would have been blocked", list(card.cases.iter().flat_map(blockers)));
            }
            section("Agents", if card.agents.is_empty() { String::new() } else { table(&agents(card)) });
        }
        blocks.push(format!("## Cases\n\n{}", table(&self.cases())));
        blocks.join("\n\n")
    }

    /// The answer for cases from `tribunal cases --escaped`, and what it does not say.
    fn escaped_bugs(&self) -> Vec<String> {
        let mut blocks = Vec::new();
        for card in self.cards() {
            let Some(EscapedScore { bugs, caught, blocked, caught_anywhere, not_reviewed, .. }) =
                card.escaped
            else {
                continue;
            };
            let under =
                if self.compared.is_empty() { String::new() } else { format!(" ({})", line(&card.settings)) };
            let bugs = count(bugs, "escaped bug");
            let mut text =
                format!("**Tribunal would have caught {caught} of {bugs}, and blocked {blocked}{under}.**");
            if not_reviewed > 0 {
                text += &format!(
                    " **That leaves out {}, which could not be reviewed.**",
                    count(not_reviewed, "case")
                );
            }
            if caught_anywhere > 0 && self.judge.is_none() {
                text += &format!(
                    " For {caught_anywhere} of those caught, the bug's place is unknown and any finding in the change counted, so this may be too high."
                );
            }
            blocks.push(text);
        }
        blocks.extend(self.first.escaped.map(|EscapedScore { bugs, model_labelled, .. }| {
            format!(
                "Model-labelled: {model_labelled} of {bugs}. Each case lists one known bug, so another finding may be right too, and precision and false blocks say little."
            )
        }));
        blocks
    }

    /// How the scores were computed, in a few sentences.
    pub fn method(&self) -> String {
        let card = &self.first;
        let mut sentences = vec![match (self.matching, &self.judge) {
            (Matching::None, _) => {
                "These changes have no labels, so nothing says whether a block was right.".to_owned()
            }
            (_, Some(judge)) => {
                format!("Findings were matched by location and by meaning, judged by {}.", code_span(judge))
            }
            (_, None) => {
                "Findings were matched by location alone; `--judge` compares their meaning too.".to_owned()
            }
        }];
        if card.score.is_some() && self.cards().flat_map(Scorecard::runs).any(|run| run.failed > 0) {
            sentences.push("The expected findings of a failed case count as missed.".to_owned());
        }
        if let Some(Spread { runs, .. }) = card.spread {
            sentences.push(format!(
                "Each case was reviewed {runs} times. Unless a figure says otherwise, it is of the first run."
            ));
        }
        if card.not_run > 0 {
            let cases = count(card.not_run, "case");
            sentences.push(format!("The budget ran out, so the scores leave out {cases}."));
        }
        let cached = card.cases.iter().filter(|result| result.is_cached).count();
        if cached > 0 {
            let cases = count(cached, "case");
            sentences.push(format!("The results of {cases} are from an earlier run; `--fresh` starts over."));
        }
        sentences.push(format!("Total cost: {}.", render::cost(&self.total_usage)));
        sentences.join(" ")
    }

    fn totals(&self) -> Rows {
        let row = |name: &str, cell: &dyn Fn(&Scorecard) -> String| {
            [name.to_owned()].into_iter().chain(self.cards().map(cell)).collect()
        };
        let mut rows: Rows = vec![row("Settings", &|it| line(&it.settings))];
        if self.first.score.is_some() {
            let scored = |name, cell: &dyn Fn(Score, &Scorecard) -> String| {
                row(name, &|it| it.score.map(|score| cell(score, it)).unwrap_or_default())
            };
            rows.extend([
                scored("Precision (95% interval)", &|score, _| score.rates()[0].to_string()),
                scored("Recall (95% interval)", &|score, _| score.rates()[1].to_string()),
                scored("F1 (95% interval)", &|score, _| score.rates()[2].to_string()),
                scored("Expected findings found", &|it, _| format!("{} of {}", it.found, it.expected)),
                scored("Findings that match", &|it, _| format!("{} of {}", it.right, it.findings)),
                scored("Duplicates", &|_, card| card.duplicates.to_string()),
                scored("False blocks", &|_, card| {
                    format!("{} of {} reviewed", card.false_blocks, card.reviewed)
                }),
            ]);
        }
        if let Some(Spread { runs, .. }) = self.first.spread {
            let varied = |name, pick: fn(&Spread) -> Option<Variation>| {
                let name = format!("{name}, mean of {runs} runs (lowest to highest)");
                row(&name, &|it| {
                    it.spread.as_ref().and_then(pick).map_or("n/a".to_owned(), |it| it.to_string())
                })
            };
            let of_each_run = |name, number: fn(&Scorecard) -> usize| {
                row(name, &|it| Vec::from_iter(it.runs().map(|run| number(run).to_string())).join(", "))
            };
            if self.first.score.is_some() {
                rows.push(varied("Precision", |it| it.precision));
                rows.push(varied("Recall", |it| it.recall));
                rows.push(varied("F1", |it| it.f1));
            }
            rows.push(of_each_run("Blocked in each run", |run| run.blocked));
        }
        let per_case = |card: &Scorecard, total: f64| total / (card.reviewed + card.failed).max(1) as f64;
        rows.extend([
            row("Blocked", &|it| format!("{} of {} reviewed", it.blocked, it.reviewed)),
            row("Failed", &|it| it.failed.to_string()),
            row("Cost", &|it| match it.usage.cost_usd {
                Some(usd) => {
                    let average = dollars(per_case(it, usd), it.usage.estimated_calls > 0);
                    format!("{}, {average} a case", it.usage.brief())
                }
                None => it.usage.brief(),
            }),
            row("Time", &|it| format!("{:.0} s, {:.0} s a case", it.seconds, per_case(it, it.seconds))),
        ]);
        rows.extend(self.judge.is_some().then(|| row("The judge's cost", &|it| it.judge_usage.brief())));
        rows
    }

    fn cases(&self) -> Rows {
        let heading = ["Case".to_owned()].into_iter().chain(self.cards().map(|card| line(&card.settings)));
        let cell = |result: &CaseResult| match result.status {
            Status::Failed => "failed".to_owned(),
            Status::NotRun => "not run".to_owned(),
            Status::Reviewed => {
                let found = result.expected.iter().filter(|it| it.found).count();
                let expected = result.expected.len();
                let found =
                    if expected > 0 { format!(", found {found} of {expected}") } else { String::new() };
                let falsely = if result.false_block { "falsely " } else { "" };
                format!("{falsely}{}{found}, {}", result.summary(), result.usage.brief())
            }
        };
        let row = |(index, result): (usize, &CaseResult)| {
            let cells = self.cards().filter_map(|card| card.cases.get(index)).map(cell);
            [line(&shorten(&result.name, 60))].into_iter().chain(cells).collect()
        };
        [heading.collect()].into_iter().chain(self.first.cases.iter().enumerate().map(row)).collect()
    }
}

fn severities(card: &Scorecard) -> Rows {
    let rows = card.by_severity.iter().map(|scored| {
        let name = scored.severity.map_or("not labelled".to_owned(), |severity| severity.to_string());
        let counts = [scored.score.findings, scored.score.expected].map(|count| count.to_string());
        [name].into_iter().chain(counts).chain(scored.score.rates().map(|rate| rate.to_string())).collect()
    });
    with_heading(&["Severity", "Findings", "Expected", "Precision", "Recall", "F1"], rows)
}

fn agents(card: &Scorecard) -> Rows {
    let rows = card.agents.iter().map(|agent| {
        let right = card.score.map(|_| format!(", {} right", agent.unique_right)).unwrap_or_default();
        let unique = format!("{}{right}", agent.unique);
        vec![line(&agent.name), agent.findings.to_string(), unique, agent.usage.brief()]
    });
    with_heading(&["Agent", "Findings", "Unique", "Cost"], rows)
}

fn failure(result: &CaseResult) -> String {
    format!("{}: {}", line(&result.name), line(result.reason.as_deref().unwrap_or_default()))
}

fn missed(result: &CaseResult) -> impl Iterator<Item = String> {
    let missed = result.expected.iter().filter(|it| !it.found && result.status == Status::Reviewed);
    missed.map(|ScoredExpectation { expected, unread, .. }| {
        let fix = result
            .evidence
            .as_ref()
            .map(|it| format!(" (fixed in {})", line(prefix(&it.fix, 7))))
            .unwrap_or_default();
        let place = code_span(&format!("{}:{}", expected.path, expected.lines.start));
        let unread = unread.as_ref().map(|why| format!(" (its file is {})", line(why))).unwrap_or_default();
        format!("{}, {place}: {}{fix}{unread}", line(&result.name), line(&expected.title))
    })
}

fn unexpected(result: &CaseResult) -> impl Iterator<Item = String> {
    result.findings.iter().filter(|it| it.matches.is_none()).map(|found| entry(result, found))
}

/// The blocking findings, or all of them if the risk score blocked the change.
fn blockers(result: &CaseResult) -> impl Iterator<Item = String> {
    let is_for_risk = result.outcome == Some(Outcome::Blocked) && !result.findings.iter().any(|it| it.blocks);
    result.findings.iter().filter(move |it| it.blocks || is_for_risk).map(|found| entry(result, found))
}

fn entry(result: &CaseResult, ScoredFinding { finding, duplicate, .. }: &ScoredFinding) -> String {
    let place = code_span(&format!("{}:{}", finding.location.path, finding.location.lines.start));
    let duplicate = if *duplicate { ", a duplicate" } else { "" };
    format!("{}, {place}: {} ({}{duplicate})", line(&result.name), line(&finding.title), finding.severity)
}

fn with_heading(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Rows {
    [heading.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect()
}

fn list(entries: impl Iterator<Item = String>) -> String {
    entries.map(|entry| format!("- {entry}")).collect::<Vec<_>>().join("\n")
}

fn line(text: &str) -> String {
    render::line(&one_line(text))
}
