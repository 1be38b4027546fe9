//! The packages that a change adds, removes, upgrades or downgrades.

use super::finding::fold;
use super::sanitize::code_span;
use super::table::table;
use crate::domain::Review;
use crate::domain::text::count;

pub const MAX_ROWS: usize = 50;

/// Such as "3 packages changed: 1 added, 2 upgraded". `None` if none did.
pub fn dependency_counts(review: &Review) -> Option<String> {
    let total: usize = review.lock_files.iter().map(|file| file.changes).sum();
    let changed = format!("{} changed", count(total, "package"));
    if total > review.dependencies.len() {
        return Some(changed);
    }
    let kinds = review.dependencies.chunk_by(|a, b| a.change == b.change);
    let counts: Vec<_> =
        kinds.filter_map(|kind| Some(format!("{} {}", kind.len(), kind.first()?.change))).collect();
    (total > 0).then(|| format!("{changed}: {}", counts.join(", ")))
}

pub fn folded_table(review: &Review, max_rows: usize) -> Option<String> {
    let title = format!("Dependencies ({})", dependency_counts(review)?);
    Some(fold(&title, &listing(review, max_rows)))
}

pub fn listing(review: &Review, max_rows: usize) -> String {
    let columns = if review.lock_files.len() > 1 { 5 } else { 4 };
    let version = |version: &Option<String>| version.as_deref().map(code_span).unwrap_or_default();
    let mut rows = vec![["Package", "Change", "From", "To", "Lock file"].map(str::to_owned)];
    for it in review.dependencies.iter().take(max_rows.min(MAX_ROWS)) {
        let path = code_span(&it.path.to_string());
        rows.push([code_span(&it.name), it.change.to_string(), version(&it.from), version(&it.to), path]);
    }
    let total: usize = review.lock_files.iter().map(|file| file.changes).sum();
    let left_out = total.saturating_sub(rows.len() - 1);
    let rows: Vec<_> = rows.into_iter().map(|row| row.into_iter().take(columns).collect()).collect();
    let mut text = table(&rows);
    if left_out > 0 {
        text += &format!("\n\nAnd {left_out} more.");
    }
    text
}
