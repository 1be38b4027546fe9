//! The opening of a review: what the change does, and where a person should look first. One of the passes that look for
//! defects writes it, so it costs no call.

use minijinja::context;

use super::answers::{RawPlace, ReviewAnswer};
use super::prompts::{self, fence, quote_lines};
use super::session::Session;
use super::work::Work;
use crate::change::{Change, Content};
use crate::domain::text::{one_line, prefix, shorten};
use crate::domain::{Ledger, Place, RepoPath, Review};

const MAX_SENTENCES: usize = 4;
const MAX_SUMMARY_BYTES: usize = 1000;
const MAX_PLACES: usize = 3;
const MAX_REASON_BYTES: usize = 200;
const MAX_QUOTE_BYTES: usize = 200;
/// A change of so few lines is trivial: of any kind, or with no code among them.
const TRIVIAL_LINES: usize = 4;
const TRIVIAL_LINES_WITHOUT_CODE: usize = 50;

/// As a model wrote it.
pub struct Opening {
    summary: String,
    places: Vec<RawPlace>,
}

impl Opening {
    pub fn of(answers: &[ReviewAnswer]) -> Option<Self> {
        answers.iter().rev().find_map(|answer| {
            let summary = answer.summary.as_deref().map(one_line).filter(|text| !text.is_empty())?;
            Some(Self { summary, places: answer.look_first.clone().unwrap_or_default() })
        })
    }
}

/// The part of an assignment that asks for the opening.
pub fn request(session: &Session, work: &Work, ledger: &Ledger) -> String {
    let earlier = ledger.summary.as_deref().filter(|_| work.carried > 0).unwrap_or_default();
    prompts::SUMMARY.fill(
        context! { is_trivial => is_trivial(session.change()), earlier => fence(&quote_lines(earlier)) },
    )
}

pub fn max_request_bytes() -> usize {
    prompts::SUMMARY.size() + MAX_SUMMARY_BYTES
}

/// What an earlier review said is kept only while some of the change that it read is unchanged.
pub fn record(
    session: &Session,
    work: &Work,
    opening: Option<Opening>,
    ledger: &mut Ledger,
    review: &mut Review,
) {
    let change = session.change();
    if work.carried == 0 {
        (ledger.summary, ledger.look_first) = (None, Vec::new());
    }
    let mut places = Vec::new();
    if let Some(Opening { summary, places: new }) = opening {
        ledger.summary = Some(summary);
        places.extend(new.iter().filter_map(|raw| place(change, raw)));
    } else if change.files().iter().all(|file| change.content_of(&file.path) == Content::Reformatting) {
        ledger.summary = Some("Only the formatting changes.".to_owned());
    }
    for earlier in ledger.look_first.iter().filter_map(|it| relocate(change, it)) {
        if !places.iter().any(|it| it.path == earlier.path && it.line == earlier.line) {
            places.push(earlier);
        }
    }
    let (sentences, max_places) = if is_trivial(change) { (1, 0) } else { (MAX_SENTENCES, MAX_PLACES) };
    places.truncate(max_places);
    ledger.look_first = places;
    ledger.summary =
        ledger.summary.as_deref().map(|text| shorten(first_sentences(text, sentences), MAX_SUMMARY_BYTES));
    review.summary.clone_from(&ledger.summary);
    review.look_first.clone_from(&ledger.look_first);
}

fn is_trivial(change: &Change) -> bool {
    let has_code = change.files().iter().any(|file| change.content_of(&file.path) == Content::Code);
    change.lines() <= if has_code { TRIVIAL_LINES } else { TRIVIAL_LINES_WITHOUT_CODE }
}

/// `None` unless the diff shows that line.
fn place(change: &Change, raw: &RawPlace) -> Option<Place> {
    let file = change.file(&RepoPath::new(raw.path.trim()))?;
    let line = file.lines().find(|line| line.new == Some(raw.line))?;
    Some(Place {
        path: file.path.clone(),
        line: raw.line,
        quote: quote(&line.text).to_owned(),
        reason: shorten(&one_line(&raw.reason), MAX_REASON_BYTES),
    })
}

fn relocate(change: &Change, was: &Place) -> Option<Place> {
    let same = change.file(&was.path)?.lines().filter(|line| quote(&line.text) == was.quote);
    let line = same.filter_map(|line| line.new).min_by_key(|number| number.abs_diff(was.line))?;
    Some(Place { line, ..was.clone() })
}

fn quote(line: &str) -> &str {
    prefix(line.trim(), MAX_QUOTE_BYTES)
}

/// A full stop that is followed by a small letter, as in "e.g. this", ends no sentence.
fn first_sentences(text: &str, count: usize) -> &str {
    let mut ends = text.match_indices(['.', '!', '?', '。']).filter_map(|(at, mark)| {
        let (sentence, rest) = text.split_at(at + mark.len());
        let next = rest.strip_prefix(' ').filter(|next| !next.starts_with(char::is_lowercase));
        let is_abbreviation = sentence.ends_with("e.g.") || sentence.ends_with("i.e.");
        (mark == "。" || next.is_some() && !is_abbreviation).then_some(sentence)
    });
    ends.nth(count - 1).unwrap_or(text)
}

#[cfg(test)]
mod tests {
    use super::first_sentences;

    #[test]
    fn a_summary_is_cut_between_sentences() {
        let text = "Adds `db.query` for lookups, e.g. `find`. Bumps v1.2! Done.";
        assert_eq!(first_sentences(text, 1), "Adds `db.query` for lookups, e.g. `find`.");
        assert_eq!(first_sentences(text, 4), text);
        assert_eq!(first_sentences("検索を追加。終わり。", 1), "検索を追加。");
    }
}
