//! One file's diff as models see it. For a review, large data is summarised and re-indented lines are shown once.

mod align;
mod conversion;
mod data;
mod file_view;
mod indentation;
mod items;
mod line;
mod long_lines;
mod notebook;
#[cfg(test)]
mod tests;

use std::time::{Duration, Instant};

use super::file_type;
use super::manifest::Analysis;
use super::parallel;
use crate::domain::FileDiff;
pub use conversion::changes_only_line_endings;
pub use file_view::View;
pub use items::fit_items_to_summary;
pub use line::{ShownLine, Sign};
pub use notebook::changes_only_outputs;

/// For lining up old and new text, in all files. What is left after that is shown as removed and added.
const ALIGNMENT_TIMEOUT: Duration = Duration::from_secs(20);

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
        if file_type::is_data(file) || file_type::is_json_or_xml(file) {
            long_lines::keep_changed_parts(&mut view, deadline);
        }
        if !file_type::is_data(file) {
            indentation::mark(&mut view, deadline);
        }
        view
    });
    data::summarise(
        views.iter_mut().zip(files).filter(|(_, file)| file_type::is_data(file)).map(|(view, _)| view),
    );
    views
}
