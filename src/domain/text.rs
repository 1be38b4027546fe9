//! Small operations on text that every layer needs.

use chrono::DateTime;
use regex::Regex;
use sha2::{Digest, Sha256};

/// The longest start of `text` that fits in `max_bytes` and ends between characters.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    text.get(..text.floor_char_boundary(max_bytes)).unwrap_or_default()
}

/// The longest end of `text` that fits in `max_bytes` and starts between characters.
pub fn suffix(text: &str, max_bytes: usize) -> &str {
    text.get(text.ceil_char_boundary(text.len().saturating_sub(max_bytes))..).unwrap_or_default()
}

/// `text` within `max_bytes`, ending in an ellipsis if any was left out.
pub fn shorten(text: &str, max_bytes: usize) -> String {
    if text.len() <= max_bytes {
        return text.to_owned();
    }
    format!("{}…", prefix(text, max_bytes.saturating_sub('…'.len_utf8())))
}

/// The same, for a limit that people are told.
pub fn shorten_to_chars(text: &str, max_chars: usize) -> String {
    if text.chars().count() <= max_chars {
        return text.to_owned();
    }
    text.chars().take(max_chars.saturating_sub(1)).chain(['…']).collect()
}

/// `text` on one line, with each run of whitespace as a single space.
pub fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Whether two pieces of code are the same, whitespace aside.
pub fn same_code(a: &str, b: &str) -> bool {
    a.chars().filter(|c| !c.is_whitespace()).eq(b.chars().filter(|c| !c.is_whitespace()))
}

/// A regular expression that is written in the source.
#[expect(clippy::expect_used, reason = "only a mistake in a built-in pattern can fail, and tests use each")]
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a built-in pattern is valid")
}

/// "1 file", "2 files".
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as "14:05 UTC on 2026-03-01". It is rounded up, since it tells people how long to wait.
pub fn utc_minute(millis: i64) -> String {
    let time = DateTime::from_timestamp_millis(millis.saturating_add(59_999)).unwrap_or_default();
    time.format("%H:%M UTC on %Y-%m-%d").to_string()
}

/// A SHA-256 in hexadecimal over `parts`, in which the borders between parts count.
pub fn digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.as_ref().len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hex::encode(hasher.finalize())
}

/// The first four bytes of [`digest`], where many are stored and a rare collision is harmless.
pub fn short_digest(parts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> u32 {
    u32::from_str_radix(prefix(&digest(parts), 8), 16).unwrap_or_default()
}
