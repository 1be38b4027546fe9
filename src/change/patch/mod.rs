//! Reads patches as people save them, and gives for each file what the whole patch or series does to it.

mod apply;
mod clean;
mod error;
mod header;
mod names;
mod reader;
mod series;
#[cfg(test)]
mod tests;
mod types;

pub use error::{PatchError, Problem};
pub use types::{FilePatch, Fragment, Patch, Row, Version};

pub const MAX_PATCH_BYTES: usize = 128 * 1024 * 1024;
const MAX_PATCH_LINES: usize = 5_000_000;

pub fn parse(bytes: &[u8]) -> Result<Patch, PatchError> {
    if bytes.len() > MAX_PATCH_BYTES {
        return Err(PatchError::TooLarge);
    }
    let bytes = clean::plain(bytes)?;
    if bytes.trim_ascii().is_empty() {
        return Err(PatchError::Empty);
    }
    if super::encoding::lines(&bytes).count() > MAX_PATCH_LINES {
        return Err(PatchError::TooLarge);
    }
    let mut series = series::Series::default();
    let mut reader = reader::Reader::new(&bytes);
    while let Some((line, file)) = reader.next_file().map_err(|error| clean::explain(error, &bytes))? {
        series.push(file).map_err(|problem| problem.at(line))?;
    }
    series.finish().ok_or_else(|| clean::diagnose(&bytes))
}
