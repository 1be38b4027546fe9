//! The lines and notes that models are shown of one file.

use super::line::{ShownLine, Sign};
use crate::change::manifest::{Analysis, with_offsets};
use crate::domain::{FileDiff, LineKind};

#[derive(Debug, Default)]
pub struct View {
    /// Sentences for the file's header.
    pub notes: Vec<String>,
    pub hunks: Vec<Vec<ShownLine>>,
    /// What is left out, if anything is.
    pub omitted: Option<String>,
}

impl View {
    /// Every line, as git shows it.
    pub fn whole(file: &FileDiff, analysis: &Analysis) -> Self {
        let mut lines = with_offsets(file).zip(&analysis.owners).map(|((line, offsets), &owner)| {
            let sign = match line.kind {
                LineKind::Context => Sign::Context,
                LineKind::Added => Sign::Added,
                LineKind::Removed => Sign::Removed,
            };
            let text = if analysis.is_crlf { without_cr(&line.text) } else { &line.text };
            ShownLine { unterminated: line.unterminated, owner, ..ShownLine::new(sign, offsets, text) }
        });
        Self {
            notes: Vec::from_iter(analysis.is_crlf.then(|| "line endings CRLF".to_owned())),
            hunks: file.hunks.iter().map(|hunk| lines.by_ref().take(hunk.lines.len()).collect()).collect(),
            omitted: None,
        }
    }

    pub fn lines(&self) -> impl Iterator<Item = &ShownLine> {
        self.hunks.iter().flatten()
    }

    /// About how many bytes it takes to show.
    pub(super) fn size(&self) -> usize {
        self.lines().map(|line| line.text.len() + "1234 +\n".len()).sum()
    }

    /// Shows `lines` instead of its own, and says what that leaves out.
    pub(super) fn replace_lines(&mut self, lines: &[ShownLine], omitted: String) {
        self.hunks = lines.chunk_by(|a, b| a.offsets_below() == b.offsets).map(<[_]>::to_vec).collect();
        self.notes.push(format!("not shown: {omitted}"));
        self.omitted = Some(match self.omitted.take() {
            Some(earlier) => format!("{earlier}; {omitted}"),
            None => omitted,
        });
    }
}

pub fn without_cr(text: &str) -> &str {
    text.strip_suffix('\r').unwrap_or(text)
}
