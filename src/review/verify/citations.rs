//! The lines that candidates quote or cite as `path:line`, so that a verifier need not fetch them.

use crate::change::context::numbered_lines;
use crate::domain::{LineRange, RepoPath, Side};
use crate::review::candidate::Candidate;
use crate::review::session::Session;

const LINES_AROUND: u32 = 4;
const MAX_CITATIONS: usize = 10;
const MAX_CITED_LINES: u32 = 60;
const MAX_BYTES: usize = 16_000;

struct Excerpt {
    path: RepoPath,
    side: Side,
    lines: LineRange,
}

/// At most `max_bytes`. Lines that the first candidate's briefing already shows are not repeated.
pub async fn cited_lines(session: &Session, candidates: &[&Candidate], max_bytes: usize) -> String {
    let files = session.workspace.files().await.unwrap_or_default();
    let mut excerpts: Vec<Excerpt> = Vec::new();
    for Candidate { location, body, disputes, .. } in candidates {
        add(&mut excerpts, &location.path, location.side, location.lines);
        let citations = [body].into_iter().chain(disputes).flat_map(|text| citations(text));
        let found =
            citations.filter_map(|(name, lines)| Some((resolve(name, &location.path, &files)?, lines)));
        for (path, lines) in found.take(MAX_CITATIONS) {
            add(&mut excerpts, path, Side::New, lines);
        }
    }

    let mut out = String::new();
    for Excerpt { path, side, lines } in excerpts {
        let (text, version) = match side {
            Side::New => (session.workspace.read(path.as_str()).await.ok(), ""),
            Side::Old => {
                let old = session.change().file(&path).and_then(|file| file.old_text.as_deref());
                (old.map(str::to_owned), ", before the change")
            }
        };
        let text = text.unwrap_or_default();
        let code = numbered_lines(&text.lines().collect::<Vec<_>>(), lines);
        let is_shown = candidates.first().is_some_and(|first| shows(&first.origin.briefing, &code));
        if !is_shown && out.len() + code.len() <= max_bytes.min(MAX_BYTES) {
            out += &format!("=== {path}{version}\n{code}");
        }
    }
    out
}

/// Adds the lines with some around them, joined to an excerpt that they overlap.
fn add(excerpts: &mut Vec<Excerpt>, path: &RepoPath, side: Side, cited: LineRange) {
    let end = cited.end.clamp(cited.start, cited.start.saturating_add(MAX_CITED_LINES));
    let lines =
        LineRange { start: cited.start.saturating_sub(LINES_AROUND), end: end.saturating_add(LINES_AROUND) };
    match excerpts.iter_mut().find(|it| it.path == *path && it.side == side && it.lines.overlaps(lines)) {
        Some(it) => {
            it.lines = LineRange { start: it.lines.start.min(lines.start), end: it.lines.end.max(lines.end) }
        }
        None => excerpts.push(Excerpt { path: path.clone(), side, lines }),
    }
}

/// Whether the briefing has each of these numbered lines, in its diff or in the code around it.
fn shows(briefing: &str, code: &str) -> bool {
    code.lines().filter_map(|line| line.split_once(' ')).all(|(number, text)| {
        ["", " ", "+", "-"].iter().any(|sign| briefing.contains(&format!("\n{number} {sign}{text}\n")))
    })
}

/// Each `name:12` and `name:12-20` in a text.
fn citations(text: &str) -> impl Iterator<Item = (&str, LineRange)> {
    let words = text.split(|c: char| c.is_whitespace() || "`'\"(),;".contains(c));
    words.filter_map(|word| {
        let (name, numbers) = word.split_once(':')?;
        let mut numbers =
            numbers.split(|c: char| !c.is_ascii_digit()).map(|number| number.parse::<u32>().ok());
        let start = numbers.next()??;
        let end = numbers.next().flatten().unwrap_or(start);
        Some((name.trim_start_matches("./"), LineRange { start, end }))
    })
}

/// Models shorten paths. A short name resolves to the candidate's own file if it can, or else to the only file with
/// that suffix.
fn resolve<'a>(name: &str, own: &'a RepoPath, files: &'a [RepoPath]) -> Option<&'a RepoPath> {
    if let Ok(index) = files.binary_search(&RepoPath::new(name)) {
        return files.get(index);
    }
    let suffix = format!("/{name}");
    if own.as_str().ends_with(&suffix) {
        return Some(own);
    }
    let mut matching = files.iter().filter(|path| path.as_str().ends_with(&suffix));
    match (matching.next(), matching.next()) {
        (Some(only), None) => Some(only),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn citations_are_found_in_prose() {
        let text = "See `./a/b.py:12`, (c.rs:3-9) and d.go:7. Not 10:x, nor http://example.com.";

        let found: Vec<_> = citations(text).map(|(name, lines)| format!("{name} {lines}")).collect();

        assert_eq!(found, ["a/b.py 12", "c.rs 3-9", "d.go 7"]);
    }
}
