//! Reads a lock file in TOML a package at a time, since parsing all at once takes many times the file's size in memory.

use serde::de::DeserializeOwned;

/// Each part is a whole document, so one that is cut inside a string is an error, and never other packages.
pub fn for_each<T: DeserializeOwned>(
    text: &str,
    mut take: impl FnMut(T) -> Result<(), String>,
) -> Result<(), String> {
    let ends = text.match_indices("\n[[package]]").map(|(index, _)| index + 1).chain([text.len()]);
    let mut start = 0;
    for end in ends {
        let document = toml::from_str(text.get(start..end).unwrap_or_default()).map_err(|error| {
            let offset = start + error.span().map_or(0, |span| span.start);
            let line = text.bytes().take(offset).filter(|byte| *byte == b'\n').count() + 1;
            format!("line {line}: {}", error.message())
        })?;
        take(document)?;
        start = end;
    }
    Ok(())
}
