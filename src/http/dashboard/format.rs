//! Formats numbers, times and untrusted text for pages.

use askama::filters::Safe;
use chrono::{DateTime, Utc};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::domain::task_view::{TaskType, TaskView};
use crate::domain::{Usage, dollars};

/// A model's Markdown as HTML in which nothing loads, leads anywhere or runs. Markup in it is shown as it is written.
pub fn markdown_html(markdown: &str) -> Safe<String> {
    let events = Parser::new(markdown).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        Event::Start(Tag::Link { .. } | Tag::Image { .. }) | Event::End(TagEnd::Link | TagEnd::Image) => None,
        Event::Start(Tag::HtmlBlock | Tag::Heading { .. }) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock | TagEnd::Heading(_)) => Some(Event::End(TagEnd::Paragraph)),
        event => Some(event),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    Safe(html)
}

pub fn sentence(text: &str) -> String {
    let mut letters = text.trim_end_matches('.').chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).chain(['.']).collect()
}

pub fn duration(seconds: f64) -> String {
    match seconds.max(0.0) {
        seconds if seconds < 10.0 => format!("{seconds:.1} s"),
        seconds if seconds < 120.0 => format!("{seconds:.0} s"),
        seconds if seconds < 7200.0 => format!("{:.0} min", seconds / 60.0),
        seconds => format!("{:.0} h", seconds / 3600.0),
    }
}

pub fn ago(millis: &i64) -> String {
    match (Utc::now().timestamp_millis() - millis) / 60_000 {
        ..1 => "just now".to_owned(),
        minutes @ ..60 => format!("{minutes} min ago"),
        minutes @ ..2880 => format!("{} h ago", minutes / 60),
        _ => DateTime::from_timestamp_millis(*millis).unwrap_or_default().date_naive().to_string(),
    }
}

pub fn price(usage: &Usage) -> String {
    usage.price().unwrap_or_else(|| "unknown".to_owned())
}

pub fn thousands(number: impl ToString) -> String {
    let digits: Vec<_> = number.to_string().chars().collect();
    digits.rchunks(3).rev().map(String::from_iter).collect::<Vec<_>>().join(",")
}

impl TaskView {
    /// Its outcome or state, which is also a CSS class.
    pub(super) fn badge(&self) -> String {
        match &self.outcome {
            Some(outcome)
                if outcome != "waiting" || self.state == crate::domain::task_view::TaskState::Succeeded =>
            {
                outcome.clone()
            }
            _ => self.state.to_string(),
        }
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self.task_type {
            TaskType::Review => "Review",
            TaskType::Resolve => "Fix",
            TaskType::CrossReview => "Cross-review",
            TaskType::Amend => "Amendment",
        }
    }

    pub(super) fn heading(&self) -> String {
        self.title
            .clone()
            .filter(|title| !title.trim().is_empty())
            .unwrap_or_else(|| format!("Pull request {}", self.item_number))
    }

    pub(super) fn duration(&self) -> String {
        let end = self.finished_at.unwrap_or_else(|| Utc::now().timestamp_millis());
        self.started_at.map_or_else(String::new, |start| duration((end - start) as f64 / 1e3))
    }

    pub(super) fn cost(&self) -> String {
        let is_estimate = self.estimated_calls > 0;
        let about = if is_estimate { "about " } else { "" };
        match self.cost_usd {
            _ if self.spent_tokens == 0 => String::new(),
            Some(usd) => dollars(usd, is_estimate),
            None => format!("{about}{} tokens, price unknown", thousands(self.spent_tokens)),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prose_loads_nothing_and_leads_nowhere() {
        let html = markdown_html(
            "<script>x</script>\n\n# A <b>b</b> [c](javascript:x) ![d](//e/f) `<i>`\n\n```\"><x\n<y>\n```",
        )
        .0;

        assert!(
            html.contains("&lt;script&gt;")
                && html.contains("&lt;b&gt;b&lt;/b&gt; c d <code>&lt;i&gt;</code>"),
            "{html}"
        );
        for tag in html.split('<').skip(1) {
            assert!(
                ["p>", "/p>", "pre>", "/pre>", "code", "/code>"].iter().any(|it| tag.starts_with(it)),
                "{tag}"
            );
        }
    }
}
