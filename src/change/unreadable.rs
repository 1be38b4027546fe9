//! Binary content under a name or a mode that is always reviewed. It can be neither read nor left out.

use super::file_type;
use crate::domain::{Encoding, FileDiff, RepoPath, Side};

/// This much in a whole change is shown to models as it is.
const MAX_BINARY_BYTES: usize = 32 * 1024;

/// The files whose changed lines are binary, if together they are too large to show.
pub fn unreadable_files(files: &[FileDiff]) -> Vec<&RepoPath> {
    let binary: Vec<_> =
        files.iter().filter(|file| binary_bytes(file) > 0 && !file_type::is_data(file)).collect();
    if binary.iter().map(|file| binary_bytes(file)).sum::<usize>() <= MAX_BINARY_BYTES {
        return Vec::new();
    }
    binary.into_iter().map(|file| &file.path).collect()
}

fn binary_bytes(file: &FileDiff) -> usize {
    let on_side = |side, encoding| -> usize {
        if encoding != Some(Encoding::Binary) {
            return 0;
        }
        file.lines().filter(|line| line.number(side).is_some()).map(|line| line.text.len() + 1).sum()
    };
    on_side(Side::Old, file.old_encoding) + on_side(Side::New, file.new_encoding)
}
