//! One file's diff as models see it. For a review, large data is summarised and re-indented lines are shown once.

mod align;
mod conversion;
mod data;
mod indentation;
mod line;
mod long_lines;
mod notebook;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use super::content;
use super::manifest::{Analysis, with_offsets};
use super::parallel;
use crate::domain::{FileDiff, LineKind};
pub use conversion::changes_only_line_endings;
pub use line::{ShownLine, Sign};
pub use notebook::changes_only_outputs;

/// For lining up old and new text, in all files. What is left after that is shown as removed and added.
const ALIGNMENT_TIMEOUT: Duration = Duration::from_secs(20);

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
    fn size(&self) -> usize {
        self.lines().map(|line| line.text.len() + "1234 +\n".len()).sum()
    }

    /// Shows `lines` instead of its own, and says what that leaves out.
    fn abridge(&mut self, lines: &[ShownLine], omitted: String) {
        self.hunks = lines.chunk_by(|a, b| a.offsets_below() == b.offsets).map(<[_]>::to_vec).collect();
        self.notes.push(format!("not shown: {omitted}"));
        self.omitted = Some(match self.omitted.take() {
            Some(earlier) => format!("{earlier}; {omitted}"),
            None => omitted,
        });
    }
}

/// One view for each file.
pub fn for_review(files: &[FileDiff], analyses: &[Analysis]) -> Vec<View> {
    let deadline = Instant::now() + ALIGNMENT_TIMEOUT;
    let inputs: Vec<_> = files.iter().zip(analyses).collect();
    let mut views = parallel::map(&inputs, |&(file, analysis)| {
        let mut view = View::whole(file, analysis);
        if notebook::summarise(&mut view, file, deadline) {
            return view;
        }
        conversion::summarise(&mut view, file, deadline);
        if content::is_data(file) || content::is_json_or_xml(file) {
            long_lines::narrow(&mut view, deadline);
        }
        if !content::is_data(file) {
            indentation::mark(&mut view, deadline);
        }
        view
    });
    data::summarise(
        views.iter_mut().zip(files).filter(|(_, file)| content::is_data(file)).map(|(view, _)| view),
    );
    views
}

fn without_cr(text: &str) -> &str {
    text.strip_suffix('\r').unwrap_or(text)
}
