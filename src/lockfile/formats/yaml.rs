//! Reads a lock file in YAML.

use serde::de::DeserializeOwned;

/// The file's size is limited already, and no package manager writes an alias.
pub fn documents<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, String> {
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! { max_events: usize::MAX, max_nodes: usize::MAX, max_aliases: 0, max_merge_keys: 0 },
        with_snippet: false,
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| error.to_string())
}
