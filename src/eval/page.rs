//! An evaluation as Markdown, with one column for each variant.

use super::rate::Score;
use super::trial::{Found, Status, Trial};
use super::{Evaluation, Matching, Scorecard};
use crate::domain::dollars;
use crate::domain::text::{count, one_line, shorten};
use crate::domain::verdict::Outcome;
use crate::render::{self, code_span, table};

type Rows = Vec<Vec<String>>;

impl Evaluation {
    pub fn markdown(&self) -> String {
        let heading = format!("# Evaluation of {}", count(self.first.cases.len(), "case"));
        let mut blocks = vec![heading, self.method(), table(&self.totals())];
        for card in self.cards() {
            let under =
                if self.compared.is_empty() { String::new() } else { format!(": {}", line(&card.settings)) };
            let mut section = |heading: &str, body: String| {
                blocks.extend((!body.is_empty()).then(|| format!("## {heading}{under}\n\n{body}")));
            };
            section("Failed", list(card.cases.iter().filter(|it| it.status == Status::Failed).map(failure)));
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

    /// How the figures came about, in a few sentences.
    pub fn method(&self) -> String {
        let card = &self.first;
        let mut words = vec![match (self.matching, &self.judge) {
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
        if card.score.is_some() {
            let has_failed = self.cards().any(|card| card.failed > 0);
            words.extend(has_failed.then(|| "What a failed case expects counts as missed.".to_owned()));
        }
        words.extend((card.not_run > 0).then(|| {
            format!("The budget did not reach {}, which no figure counts.", count(card.not_run, "case"))
        }));
        let recalled = card.cases.iter().filter(|trial| trial.is_recalled).count();
        words.extend((recalled > 0).then(|| {
            format!(
                "The results of {} are from an earlier run; `--fresh` starts over.",
                count(recalled, "case")
            )
        }));
        words.push(format!("In all: {}.", render::cost(&self.total_usage)));
        words.join(" ")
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
                scored("Expected findings found", &|Score(it), _| format!("{} of {}", it.found, it.expected)),
                scored("Findings that match", &|Score(it), _| format!("{} of {}", it.right, it.findings)),
                scored("Duplicates", &|_, card| card.duplicates.to_string()),
                scored("False blocks", &|_, card| {
                    format!("{} of {} reviewed", card.false_blocks, card.reviewed)
                }),
            ]);
        }
        let each = |card: &Scorecard, total: f64| total / (card.reviewed + card.failed).max(1) as f64;
        rows.extend([
            row("Blocked", &|it| format!("{} of {} reviewed", it.blocked, it.reviewed)),
            row("Failed", &|it| it.failed.to_string()),
            row("Cost", &|it| {
                it.usage.brief()
                    + &it
                        .usage
                        .cost_usd
                        .map(|usd| {
                            format!(", {} a case", dollars(each(it, usd), it.usage.estimated_calls > 0))
                        })
                        .unwrap_or_default()
            }),
            row("Time", &|it| format!("{:.0} s, {:.0} s a case", it.seconds, each(it, it.seconds))),
        ]);
        rows.extend(self.judge.is_some().then(|| row("The judge's cost", &|it| it.judge_usage.brief())));
        rows
    }

    fn cases(&self) -> Rows {
        let heading = ["Case".to_owned()].into_iter().chain(self.cards().map(|card| line(&card.settings)));
        let cell = |trial: &Trial| match trial.status {
            Status::Failed => "failed".to_owned(),
            Status::NotRun => "not run".to_owned(),
            Status::Reviewed => {
                let found = trial.expected.iter().filter(|it| it.found).count();
                let found = (!trial.expected.is_empty())
                    .then(|| format!(", found {found} of {}", trial.expected.len()));
                let falsely = if trial.false_block { "falsely " } else { "" };
                format!("{falsely}{}{}, {}", trial.result(), found.unwrap_or_default(), trial.usage.brief())
            }
        };
        let row = |(index, trial): (usize, &Trial)| {
            let cells = self.cards().filter_map(|card| card.cases.get(index)).map(cell);
            [line(&shorten(&trial.name, 60))].into_iter().chain(cells).collect()
        };
        [heading.collect()].into_iter().chain(self.first.cases.iter().enumerate().map(row)).collect()
    }
}

fn severities(card: &Scorecard) -> Rows {
    let rows = card.by_severity.iter().map(|stratum| {
        let name = stratum.severity.map_or("not labelled".to_owned(), |severity| severity.to_string());
        let counts = [stratum.score.0.findings, stratum.score.0.expected].map(|count| count.to_string());
        [name].into_iter().chain(counts).chain(stratum.score.rates().map(|rate| rate.to_string())).collect()
    });
    headed(&["Severity", "Findings", "Expected", "Precision", "Recall", "F1"], rows)
}

fn agents(card: &Scorecard) -> Rows {
    let rows = card.agents.iter().map(|agent| {
        let right = card.score.map(|_| format!(", {} right", agent.unique_right)).unwrap_or_default();
        vec![
            line(&agent.name),
            agent.findings.to_string(),
            format!("{}{right}", agent.unique),
            agent.usage.brief(),
        ]
    });
    headed(&["Agent", "Findings", "Its alone", "Cost"], rows)
}

fn failure(trial: &Trial) -> String {
    format!("{}: {}", line(&trial.name), line(trial.reason.as_deref().unwrap_or_default()))
}

fn missed(trial: &Trial) -> impl Iterator<Item = String> {
    trial.expected.iter().filter(|it| !it.found && trial.status == Status::Reviewed).map(|sought| {
        let place = code_span(&format!("{}:{}", sought.expected.path, sought.expected.lines.start));
        let unread =
            sought.unread.as_ref().map(|why| format!(" (its file is {})", line(why))).unwrap_or_default();
        format!("{}, {place}: {}{unread}", line(&trial.name), line(&sought.expected.title))
    })
}

fn unexpected(trial: &Trial) -> impl Iterator<Item = String> {
    trial.findings.iter().filter(|it| it.matches.is_none()).map(|found| entry(trial, found))
}

/// For a block that rests on the risk score, every finding.
fn blockers(trial: &Trial) -> impl Iterator<Item = String> {
    let is_for_risk = trial.outcome == Some(Outcome::Blocked) && !trial.findings.iter().any(|it| it.blocks);
    trial.findings.iter().filter(move |it| it.blocks || is_for_risk).map(|found| entry(trial, found))
}

fn entry(trial: &Trial, Found { finding, duplicate, .. }: &Found) -> String {
    let place = code_span(&format!("{}:{}", finding.location.path, finding.location.lines.start));
    let duplicate = if *duplicate { ", a duplicate" } else { "" };
    format!("{}, {place}: {} ({}{duplicate})", line(&trial.name), line(&finding.title), finding.severity)
}

fn headed(heading: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Rows {
    [heading.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect()
}

fn list(entries: impl Iterator<Item = String>) -> String {
    entries.map(|entry| format!("- {entry}")).collect::<Vec<_>>().join("\n")
}

fn line(text: &str) -> String {
    render::line(&one_line(text))
}
