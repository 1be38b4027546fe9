//! Formats numbers, times and untrusted text for pages.

use askama::filters::Safe;
use chrono::{DateTime, Utc};
use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use crate::domain::pull_view::{PullState, PullSummary, TotalCost};
use crate::domain::task_view::{TaskState, TaskType, TaskView};
use crate::domain::verdict::Conclusion;
use crate::domain::{PullNumber, Usage, dollars};
use crate::render::{self, Links};

/// A model's Markdown as HTML in which nothing loads, leads anywhere or runs. Markup in it is shown as it is written.
pub fn markdown_html(markdown: &str) -> Safe<String> {
    html_with_links(markdown, None)
}

/// The same for text that people can edit, which keeps the links that GitHub would get.
pub fn edited_html(markdown: &str, links: &Links) -> Safe<String> {
    html_with_links(&render::sanitize(markdown, Some(links)), Some(links))
}

fn html_with_links(markdown: &str, links: Option<&Links>) -> Safe<String> {
    let mut is_in_link = false;
    let events = Parser::new(markdown).filter_map(|event| match event {
        Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
        // The sanitizer has left only links that are allowed.
        Event::Start(Tag::Link { ref dest_url, .. }) => {
            is_in_link = links.is_some() && dest_url.starts_with("http");
            is_in_link.then_some(event)
        }
        Event::End(TagEnd::Link) => is_in_link.then_some(event),
        Event::Start(Tag::Image { .. }) | Event::End(TagEnd::Image) => None,
        Event::Start(Tag::HtmlBlock | Tag::Heading { .. }) => Some(Event::Start(Tag::Paragraph)),
        Event::End(TagEnd::HtmlBlock | TagEnd::Heading(_)) => Some(Event::End(TagEnd::Paragraph)),
        event => Some(event),
    });
    let mut html = String::new();
    pulldown_cmark::html::push_html(&mut html, events);
    Safe(html)
}

/// Leaves out the pairs whose value is empty.
pub fn query(pairs: &[(&str, &str)]) -> String {
    let pairs = pairs.iter().filter(|(_, value)| !value.is_empty());
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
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

fn heading(title: Option<&String>, number: PullNumber) -> String {
    title
        .filter(|title| !title.trim().is_empty())
        .cloned()
        .unwrap_or_else(|| format!("Pull request {number}"))
}

impl TotalCost {
    /// Empty if nothing was spent.
    pub(super) fn text(&self) -> String {
        let is_estimate = self.estimated_calls > 0;
        let about = if is_estimate { "about " } else { "" };
        match self.cost_usd {
            _ if self.spent_tokens == 0 => String::new(),
            Some(usd) => dollars(usd, is_estimate),
            None => format!("{about}{} tokens, price unknown", thousands(self.spent_tokens)),
        }
    }
}

impl PullSummary {
    pub(super) fn heading(&self) -> String {
        heading(self.title.as_ref(), self.number)
    }

    /// The CSS class of its state. A check that is neutral neither passes nor blocks.
    pub(super) fn tone(&self) -> String {
        if self.conclusion == Some(Conclusion::Neutral) {
            "neutral".to_owned()
        } else {
            self.state.to_string()
        }
    }

    /// What its check says, or why it has none.
    pub(super) fn verdict(&self) -> String {
        match (self.state, &self.check_title) {
            (PullState::Draft, _) => "A draft is reviewed once it is marked as ready".to_owned(),
            (PullState::Closed, Some(title)) => format!("Closed. Its last check said: {title}"),
            (_, Some(title)) => title.clone(),
            (PullState::Exempt, _) => format!("Pull requests into {} are not reviewed", self.base_branch),
            (PullState::Queued, _) => "The review will start shortly".to_owned(),
            (PullState::Running, _) => "Being reviewed".to_owned(),
            (state, None) => sentence(&state.to_string()).trim_end_matches('.').to_owned(),
        }
    }
}

impl TaskView {
    /// Its outcome or state, which is also a CSS class. A draft has no outcome on GitHub until it is posted.
    pub(super) fn badge(&self) -> String {
        match &self.outcome {
            Some(_) if self.draft && self.state == TaskState::Succeeded => "held".to_owned(),
            Some(outcome) if outcome != "waiting" || self.state == TaskState::Succeeded => outcome.clone(),
            _ => self.state.to_string(),
        }
    }

    pub(super) fn type_name(&self) -> &'static str {
        match self.task_type {
            TaskType::Review => "Review",
            TaskType::Resolve => "Fix",
            TaskType::CrossReview => "Cross-review",
            TaskType::Amend => "Amendment",
            TaskType::Prove => "Proof",
        }
    }

    pub(super) fn heading(&self) -> String {
        heading(self.title.as_ref(), self.item_number)
    }

    fn end(&self) -> i64 {
        self.finished_at.unwrap_or_else(|| Utc::now().timestamp_millis())
    }

    /// Empty if it never started.
    pub(super) fn duration(&self) -> String {
        self.started_at.map_or_else(String::new, |start| duration((self.end() - start) as f64 / 1e3))
    }

    pub(super) fn time_in_queue(&self) -> String {
        duration((self.started_at.unwrap_or_else(|| self.end()) - self.created_at) as f64 / 1e3)
    }

    pub(super) fn cost(&self) -> String {
        TotalCost {
            spent_tokens: self.spent_tokens,
            cost_usd: self.cost_usd,
            estimated_calls: self.estimated_calls,
        }
        .text()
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
