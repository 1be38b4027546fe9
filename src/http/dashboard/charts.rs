//! The charts of the last two weeks, as shapes for a template to draw.

use chrono::{DateTime, Utc};

use super::format::{duration, thousands};
use crate::domain::dollars;
use crate::domain::task_view::Visibility;
use crate::domain::text::count;
use crate::store::{self, DAY_MILLIS, DayTotal, FindingStats, NANO_PER_USD, Store};

const DAYS: i64 = 14;
const HEIGHT: f64 = 64.0;
const COLUMN: f64 = 20.0;
const OUTCOMES: [&str; 3] = ["passed", "blocked", "incomplete"];

#[derive(Default)]
pub struct Chart {
    pub title: &'static str,
    pub figure: String,
    pub caption: String,
    pub bars: Vec<Bar>,
    /// Classes, each with its label.
    pub legend: Vec<(&'static str, String)>,
    pub period: String,
    /// What the chart's full height or width stands for. Empty if it has no bars.
    pub scale: String,
    /// The first and the last day, if it runs over days.
    pub days: Option<(String, String)>,
}

pub struct Bar {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub class: &'static str,
    pub label: String,
}

/// None if nothing has run in that time.
pub async fn all(store: &Store, visibility: &Visibility) -> Result<Vec<Chart>, store::Error> {
    let first = Utc::now().timestamp_millis() / DAY_MILLIS - DAYS + 1;
    let (totals, finding_stats) = tokio::try_join!(
        store.day_totals(visibility, first * DAY_MILLIS),
        store.finding_stats(visibility, first * DAY_MILLIS)
    )?;
    let days = Days { first, totals };
    if days.totals.is_empty() {
        return Ok(Vec::new());
    }
    Ok(vec![days.outcomes(), days.time(), days.spend(), findings_chart(finding_stats)])
}

struct Days {
    first: i64,
    totals: Vec<DayTotal>,
}

fn is_review(total: &DayTotal) -> bool {
    total.outcome.as_deref().is_some_and(|outcome| OUTCOMES.contains(&outcome))
}

impl Days {
    /// Over one day, or over all.
    fn sum(&self, day: Option<i64>, of: impl Fn(&DayTotal) -> Option<i64>) -> f64 {
        self.totals.iter().filter(|total| day.is_none_or(|day| day == total.day)).filter_map(of).sum::<i64>()
            as f64
    }

    fn outcomes(&self) -> Chart {
        let count =
            |day, outcome| self.sum(day, |it| (it.outcome.as_deref() == Some(outcome)).then_some(it.tasks));
        Chart {
            title: "Outcomes",
            figure: thousands(OUTCOMES.map(|outcome| count(None, outcome)).iter().sum::<f64>()),
            caption: "reviews that called a model".to_owned(),
            legend: OUTCOMES.map(|outcome| (outcome, format!("{} {outcome}", count(None, outcome)))).into(),
            ..self.daily(
                |day| OUTCOMES.map(|it| (it, count(day, it), format!("{} {it}", count(day, it)))).into(),
                |tallest| format!("{} a day", thousands(tallest)),
            )
        }
    }

    fn time(&self) -> Chart {
        let mean = |day| {
            let reviews = self.sum(day, |it| is_review(it).then_some(it.tasks));
            self.sum(day, |it| is_review(it).then_some(it.millis)) / reviews.max(1.0) / 1e3
        };
        Chart {
            title: "Time to review",
            figure: if mean(None) > 0.0 { duration(mean(None)) } else { "–".to_owned() },
            caption: "on average, with the time in the queue".to_owned(),
            ..self.daily(|day| vec![("plain", mean(day), duration(mean(day)))], duration)
        }
    }

    fn spend(&self) -> Chart {
        let usd = |day| self.sum(day, |it| Some(it.nano_usd)) / NANO_PER_USD;
        let is_estimate = |day| self.sum(day, |it| Some(it.estimated_calls)) > 0.0;
        let tokens = |day| self.sum(day, |it| Some(it.tokens));
        let tokens_label = |day| {
            let about = if is_estimate(day) { "about " } else { "" };
            format!("{about}{} tokens", thousands(tokens(day)))
        };
        // With no known price, tokens are all that there is to draw.
        let bar = |day| match usd(None) > 0.0 {
            true => ("plain", usd(day), dollars(usd(day), is_estimate(day))),
            false => ("plain", tokens(day), tokens_label(day)),
        };
        let mut figure = dollars(usd(None), is_estimate(None));
        let mut caption = format!("for {}", tokens_label(None));
        if self.totals.iter().any(|total| total.unpriced_calls > 0) {
            if usd(None) > 0.0 {
                caption += "; calls at an unknown price are left out of the cost";
            } else {
                figure = "Price unknown".to_owned();
            }
        }
        let scale = |tallest| match usd(None) > 0.0 {
            true => format!("{} a day", dollars(tallest, false)),
            false => format!("{} tokens a day", thousands(tallest)),
        };
        Chart { title: "Spend", figure, caption, ..self.daily(|day| vec![bar(day)], scale) }
    }

    /// A chart without its words. `stack` gives a day's parts from the bottom up: class, value and label.
    fn daily(
        &self,
        stack: impl Fn(Option<i64>) -> Vec<(&'static str, f64, String)>,
        scale: impl Fn(f64) -> String,
    ) -> Chart {
        let stacks: Vec<_> = (self.first..self.first + DAYS).map(|day| (day, stack(Some(day)))).collect();
        let tallest =
            stacks.iter().map(|(_, parts)| parts.iter().map(|part| part.1).sum()).fold(0.0, f64::max);
        let mut bars = Vec::new();
        for (day, parts) in stacks {
            let date = date_of(day);
            let mut y = HEIGHT;
            for (class, value, label) in parts.into_iter().filter(|part| part.1 > 0.0) {
                let (x, height) = ((day - self.first) as f64 * COLUMN + 3.0, value / tallest * HEIGHT);
                y -= height;
                bars.push(Bar {
                    x,
                    y,
                    width: COLUMN - 6.0,
                    height,
                    class,
                    label: format!("{date}: {label}"),
                });
            }
        }
        Chart {
            period: format!("Last {DAYS} days, in UTC"),
            scale: if bars.is_empty() { String::new() } else { format!("0 to {}", scale(tallest)) },
            days: Some((date_of(self.first), date_of(self.first + DAYS - 1))),
            bars,
            ..Chart::default()
        }
    }
}

fn date_of(day: i64) -> String {
    DateTime::from_timestamp_millis(day * DAY_MILLIS).unwrap_or_default().format("%-d %b").to_string()
}

fn findings_chart(FindingStats { fixed, dismissed, open }: FindingStats) -> Chart {
    let parts = [("fixed", fixed), ("dismissed", dismissed), ("open", open)];
    let (all, mut x, mut bars) = ((fixed + dismissed + open) as f64, 0.0, Vec::new());
    for (class, count) in parts.into_iter().filter(|(_, count)| *count > 0) {
        let width = count as f64 / all * COLUMN * DAYS as f64;
        bars.push(Bar { x, y: 0.0, width, height: HEIGHT, class, label: format!("{count} {class}") });
        x += width;
    }
    Chart {
        title: "Findings fixed",
        figure: (100 * fixed + (fixed + dismissed) / 2)
            .checked_div(fixed + dismissed)
            .map_or_else(|| "–".to_owned(), |percent| format!("{percent}%")),
        caption: "of those fixed or dismissed".to_owned(),
        bars,
        legend: parts.map(|(class, count)| (class, format!("{count} {class}"))).into(),
        period: format!("Last {DAYS} days, and what is open now"),
        scale: if all > 0.0 { format!("0 to {}", count(all as usize, "finding")) } else { String::new() },
        days: None,
    }
}
