//! The overview's charts, as shapes for a template to draw.

use chrono::{DateTime, Utc};

use super::format::{duration, thousands};
use crate::domain::dollars;
use crate::domain::task_view::Visibility;
use crate::store::{self, DAY_MILLIS, DayTotal, FindingStats, NANO_PER_USD, Store};

const DAYS: i64 = 14;
const HEIGHT: f64 = 64.0;
const COLUMN: f64 = 20.0;
const OUTCOMES: [&str; 3] = ["passed", "blocked", "incomplete"];

pub struct Chart {
    pub title: &'static str,
    pub figure: String,
    pub caption: String,
    pub bars: Vec<Bar>,
    /// Classes, each with its label.
    pub legend: Vec<(&'static str, String)>,
    /// Whether it runs over days.
    pub is_daily: bool,
}

pub struct Bar {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
    pub class: &'static str,
    pub label: String,
}

pub async fn all(store: &Store, visibility: &Visibility) -> Result<Vec<Chart>, store::Error> {
    let first = Utc::now().timestamp_millis() / DAY_MILLIS - DAYS + 1;
    let (totals, finding_stats) = tokio::try_join!(
        store.day_totals(visibility, first * DAY_MILLIS),
        store.finding_stats(visibility, first * DAY_MILLIS)
    )?;
    let days = Days { first, totals };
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
            caption: "reviews".to_owned(),
            bars: self.bars(|day| {
                OUTCOMES.map(|it| (it, count(day, it), format!("{} {it}", count(day, it)))).into()
            }),
            legend: OUTCOMES.map(|outcome| (outcome, format!("{} {outcome}", count(None, outcome)))).into(),
            is_daily: true,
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
            caption: "on average".to_owned(),
            bars: self.bars(|day| vec![("plain", mean(day), duration(mean(day)))]),
            legend: Vec::new(),
            is_daily: true,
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
        Chart {
            title: "Spend",
            figure,
            caption,
            bars: self.bars(|day| vec![bar(day)]),
            legend: Vec::new(),
            is_daily: true,
        }
    }

    /// `stack` gives a day's parts from the bottom up: class, value and label.
    fn bars(&self, stack: impl Fn(Option<i64>) -> Vec<(&'static str, f64, String)>) -> Vec<Bar> {
        let stacks: Vec<_> = (self.first..self.first + DAYS).map(|day| (day, stack(Some(day)))).collect();
        let tallest =
            stacks.iter().map(|(_, parts)| parts.iter().map(|part| part.1).sum()).fold(0.0, f64::max);
        let mut bars = Vec::new();
        for (day, parts) in stacks {
            let (date, mut y) =
                (DateTime::from_timestamp_millis(day * DAY_MILLIS).unwrap_or_default().date_naive(), HEIGHT);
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
        bars
    }
}

fn findings_chart(FindingStats { fixed, dismissed, open }: FindingStats) -> Chart {
    let parts = [("fixed", fixed), ("dismissed", dismissed), ("open", open)];
    let (all, mut x, mut bars) = ((fixed + dismissed + open) as f64, 0.0, Vec::new());
    for (class, count) in parts.into_iter().filter(|(_, count)| *count > 0) {
        let width = count as f64 / all * COLUMN * DAYS as f64;
        bars.push(Bar { x, y: HEIGHT - 22.0, width, height: 22.0, class, label: format!("{count} {class}") });
        x += width;
    }
    Chart {
        title: "Findings fixed",
        figure: (100 * fixed)
            .checked_div(fixed + dismissed)
            .map_or_else(|| "–".to_owned(), |percent| format!("{percent}%")),
        caption: "of those fixed or dismissed".to_owned(),
        bars,
        legend: parts.map(|(class, count)| (class, format!("{count} {class}"))).into(),
        is_daily: false,
    }
}
