//! Hidden markers, by which the App knows its own posts again.

use crate::domain::FindingId;
use crate::domain::text::{digest, prefix};

const SAID: &str = "<!-- tribunal:said ";

/// An HTML comment that ends a post.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Marker(String);

impl Marker {
    /// `key` is any text that stands for one review and no other.
    pub fn review(key: &str) -> Self {
        Self(format!("\n\n<!-- tribunal:review {} -->", prefix(&digest([key]), 32)))
    }

    /// The same marker, led by a record of the findings that its review says.
    pub fn saying(&self, tokens: &[String]) -> Self {
        if tokens.is_empty() {
            return self.clone();
        }
        Self(format!("\n\n{SAID}{} -->{}", tokens.join(" "), self.0.replacen('\n', "", 1)))
    }

    /// That record, if `post` is one of our reviews.
    pub fn findings_of_review(post: &str) -> Option<impl Iterator<Item = &str>> {
        let mut lines = post.lines().rev().map(str::trim).filter(|line| !line.is_empty());
        lines.next().filter(|line| line.starts_with("<!-- tribunal:review "))?;
        let record = lines.next().and_then(|line| line.strip_prefix(SAID)?.strip_suffix("-->"));
        Some(record.unwrap_or_default().split_whitespace())
    }

    /// Ends the reply that calls a finding fixed, or back.
    pub fn state(fixed: bool) -> Self {
        Self(format!("\n\n<!-- tribunal:{} -->", if fixed { "fixed" } else { "reopened" }))
    }

    /// `key` is any text that stands for one answer and no other.
    pub fn answer(key: &str) -> Self {
        Self(format!("\n\n<!-- tribunal:answer {} -->", prefix(&digest([key]), 32)))
    }

    pub fn finding(id: &FindingId) -> Self {
        Self(format!("\n\n<!-- tribunal:finding {id} -->"))
    }

    /// A post of at most `max_bytes`. `write` is told how many of them the marker leaves it.
    pub fn post(&self, max_bytes: usize, write: impl FnOnce(usize) -> String) -> String {
        let room = max_bytes.saturating_sub(self.0.len());
        format!("{}{}", prefix(&write(room), room).trim_end(), self.0)
    }

    /// Whether this marker ends the text of an answer, which has a marker of its own after that.
    pub fn ends_answer(&self, post: &str) -> bool {
        let parts = post.trim_end().rsplit_once('\n');
        parts.is_some_and(|(text, last_line)| {
            last_line.starts_with("<!-- tribunal:answer ") && self.ends(text)
        })
    }

    /// Only the very end counts: code that a finding quotes can hold anything.
    pub fn ends(&self, post: &str) -> bool {
        post.trim_end().ends_with(self.0.trim_start())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_post_keeps_its_marker_and_its_limit_whatever_is_written() {
        let marker = Marker::review("7");
        let post = marker.post(100, |_| "語".repeat(100));
        assert!(post.len() <= 100 && marker.ends(&post), "{post}");
        assert!(!Marker::review("8").ends(&post));
    }

    #[test]
    fn a_quoted_marker_does_not_count() {
        let (forged, real) = (Marker::review("8"), Marker::review("7"));
        assert!(!forged.ends(&real.post(1000, |room| forged.post(room, |_| "```".to_owned()))));
    }
}
