//! The possible interpretations of a quotation. Models often copy code together with fences, headers, line numbers or
//! diff signs.

use super::search::strip_whitespace;
use crate::change::purpose::is_listed;
use crate::domain::Side;

/// Keywords that are too common to identify a location.
const BLOCK_KEYWORDS: &str = "begin do done else end endif esac fi finally then try";

/// What to search for, without whitespace.
pub struct Interpretation {
    pub needle: String,
    /// For a piece of a diff, the side that its finding is about.
    pub side: Option<Side>,
    /// The code before a piece of a diff that both adds and removes lines. It must be there too.
    pub before: Option<String>,
}

/// The most literal first. Interpretations that are too short to be evidence are left out.
pub fn interpretations(quote: &str) -> Vec<Interpretation> {
    let bare: Vec<_> = unfenced(quote).lines().filter(|line| !is_diff_or_fence_syntax(line)).collect();
    let unnumbered: Vec<_> = bare.iter().map(|line| without_number(line).unwrap_or(line)).collect();
    let is_numbered = bare.iter().any(|line| without_number(line).is_some());

    let mut interpretations = Vec::from_iter(plain(quote));
    for lines in std::iter::once(&bare).chain(is_numbered.then_some(&unnumbered)) {
        interpretations.extend(plain(&lines.join("\n")));
        interpretations.extend(as_diff(lines));
        // A re-indented line is on both sides, as context is.
        if lines.iter().any(|line| line.starts_with('~')) {
            let unmarked: Vec<_> = lines.iter().map(|line| without_tilde(line)).collect();
            interpretations.extend(plain(&unmarked.join("\n")));
            interpretations.extend(as_diff(&unmarked.iter().map(String::as_str).collect::<Vec<_>>()));
        }
    }
    interpretations
}

fn without_tilde(line: &str) -> String {
    line.strip_prefix('~').map_or_else(|| line.to_owned(), |rest| format!(" {rest}"))
}

fn as_diff(lines: &[&str]) -> Vec<Interpretation> {
    let has = |sign| lines.iter().any(|line| line.starts_with(sign));
    let keeping = |keep: &dyn Fn(&str) -> bool| {
        let kept = lines.iter().filter(|line| keep(line));
        kept.map(|line| line.strip_prefix(['+', '-']).unwrap_or(line)).collect::<Vec<_>>().join("\n")
    };
    if !has('+') && !has('-') {
        return Vec::new();
    }
    let before = if has('-') { searchable(&keeping(&|line| !line.starts_with('+'))) } else { None };
    let after = if has('+') { searchable(&keeping(&|line| !line.starts_with('-'))) } else { None };
    let sided = match after {
        Some(needle) => Some(Interpretation { needle, side: Some(Side::New), before }),
        None => before.map(|needle| Interpretation { needle, side: Some(Side::Old), before: None }),
    };
    // The signs may also be wrong, or part of a hunk that neither side has in one piece.
    sided.into_iter().chain(plain(&keeping(&|_| true))).collect()
}

fn plain(text: &str) -> Option<Interpretation> {
    Some(Interpretation { needle: searchable(text)?, side: None, before: None })
}

fn searchable(text: &str) -> Option<String> {
    let stripped = strip_whitespace(text);
    let mut words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    (stripped.len() >= 3 && words.any(|word| !is_listed(BLOCK_KEYWORDS, word))).then_some(stripped)
}

fn unfenced(quote: &str) -> &str {
    let trimmed = quote.trim();
    let is_span = !trimmed.contains('\n') && trimmed.starts_with('`') && trimmed.ends_with('`');
    if is_span { trimmed.trim_matches('`') } else { quote }
}

/// A line of a code fence or of a diff that is not a line of the file.
fn is_diff_or_fence_syntax(line: &str) -> bool {
    let starts = ["```", "~~~", "@@ -", "diff --git ", "--- a/", "+++ b/", "\\ No newline", "\\ Only a part"];
    starts.iter().any(|start| line.trim_start().starts_with(start))
}

/// What follows the number in `12 +code`, `12: code`, `12 | code` and the like.
fn without_number(line: &str) -> Option<&str> {
    let numbered = line.trim_start();
    let rest = numbered.trim_start_matches(|c: char| c.is_ascii_digit());
    if rest.len() == numbered.len() {
        return None;
    }
    let after_bar = rest.trim_start_matches(' ').strip_prefix(['|', '│', '→']);
    let after_space = rest.strip_prefix([':', ' ', '\t']);
    after_bar.or(after_space).or((rest.is_empty() || rest.starts_with(['+', '-', '~'])).then_some(rest))
}
