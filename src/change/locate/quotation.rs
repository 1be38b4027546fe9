//! The ways to read a quotation. Models copy code with what surrounded it: fences, headers, line numbers
//! and the signs of a diff.

use super::search::squash;
use crate::change::purpose::listed;
use crate::domain::Side;

/// Words that open or close a block anywhere, and so point to nothing.
const FILLER: &str = "begin do done else end endif esac fi finally then try";

/// Texts to search for, all squashed.
pub enum Reading {
    Plain(String),
    /// A piece of a diff, as the code before and after. Its finding is about `side`, whose text is always
    /// given; the other's is given if it has changed lines, which must then be there too.
    Sided {
        before: Option<String>,
        after: Option<String>,
        side: Side,
    },
}

impl Reading {
    /// The texts that it searches for.
    pub fn needles(&self) -> impl Iterator<Item = &String> {
        let needles = match self {
            Self::Plain(needle) => [Some(needle), None],
            Self::Sided { before, after, .. } => [after.as_ref(), before.as_ref()],
        };
        needles.into_iter().flatten()
    }
}

/// The most literal first. Readings that leave too little to be evidence are left out.
pub fn readings(quote: &str) -> Vec<Reading> {
    let bare: Vec<_> = unfenced(quote).lines().filter(|line| !is_furniture(line)).collect();
    let unnumbered: Vec<_> = bare.iter().map(|line| without_number(line).unwrap_or(line)).collect();
    let is_numbered = bare.iter().any(|line| without_number(line).is_some());

    let mut readings = Vec::from_iter(evidence(quote).map(Reading::Plain));
    for lines in std::iter::once(&bare).chain(is_numbered.then_some(&unnumbered)) {
        readings.extend(evidence(&lines.join("\n")).map(Reading::Plain));
        readings.extend(as_diff(lines));
        // A re-indented line is on both sides, as context is.
        if lines.iter().any(|line| line.starts_with('~')) {
            let unmarked: Vec<_> = lines.iter().map(|line| without_tilde(line)).collect();
            readings.extend(evidence(&unmarked.join("\n")).map(Reading::Plain));
            readings.extend(as_diff(&unmarked.iter().map(String::as_str).collect::<Vec<_>>()));
        }
    }
    readings
}

fn without_tilde(line: &str) -> String {
    line.strip_prefix('~').map_or_else(|| line.to_owned(), |rest| format!(" {rest}"))
}

fn as_diff(lines: &[&str]) -> Vec<Reading> {
    let has = |sign| lines.iter().any(|line| line.starts_with(sign));
    let keeping = |keep: &dyn Fn(&str) -> bool| {
        let kept = lines.iter().filter(|line| keep(line));
        kept.map(|line| line.strip_prefix(['+', '-']).unwrap_or(line)).collect::<Vec<_>>().join("\n")
    };
    if !has('+') && !has('-') {
        return Vec::new();
    }
    let before = evidence(&keeping(&|line| !line.starts_with('+'))).filter(|_| has('-'));
    let after = evidence(&keeping(&|line| !line.starts_with('-'))).filter(|_| has('+'));
    let side = if after.is_some() { Side::New } else { Side::Old };
    // The signs may also be wrong, or part of a hunk that neither side has in one piece.
    let unsigned = evidence(&keeping(&|_| true)).map(Reading::Plain);
    std::iter::once(Reading::Sided { before, after, side }).chain(unsigned).collect()
}

fn evidence(text: &str) -> Option<String> {
    let squashed = squash(text);
    let mut words = text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    (squashed.len() >= 3 && words.any(|word| !listed(FILLER, word))).then_some(squashed)
}

fn unfenced(quote: &str) -> &str {
    let trimmed = quote.trim();
    let is_span = !trimmed.contains('\n') && trimmed.starts_with('`') && trimmed.ends_with('`');
    if is_span { trimmed.trim_matches('`') } else { quote }
}

/// A line of a code fence or of a diff that is not a line of the file.
fn is_furniture(line: &str) -> bool {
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
