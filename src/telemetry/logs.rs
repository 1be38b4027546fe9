//! Logs, on standard error.

use std::io::{self, IsTerminal};

use tracing_subscriber::filter::{LevelFilter, filter_fn};
use tracing_subscriber::fmt::format::JsonFields;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use super::json::FlatJson;

const VARIABLE: &str = "TRIBUNAL_LOG";
const CRATE: &str = env!("CARGO_CRATE_NAME");

/// `TRIBUNAL_LOG` overrides `default_level` with a level, or with a list such as `info,tribunal::worker=debug`.
pub fn init(default_level: &str, as_json: bool) {
    let chosen = std::env::var(VARIABLE).ok().filter(|value| !value.trim().is_empty());
    let (levels, complaint) = match chosen.as_deref().map(levels) {
        Some(Ok(levels)) => (levels, None),
        Some(Err(error)) => (EnvFilter::new(default_level), Some(error)),
        None => (EnvFilter::new(default_level), None),
    };
    // Libraries log prompts, headers and connection parameters, so they are silent at every level.
    let ours = filter_fn(|metadata| metadata.target().starts_with(CRATE));
    let colour = io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    // A log that cannot be written, as on a full disk, must not stop the work.
    let layer = fmt::layer().with_writer(io::stderr).log_internal_errors(false);
    let lines = if as_json {
        layer.fmt_fields(JsonFields::new()).event_format(FlatJson).boxed()
    } else {
        layer.with_ansi(colour).with_target(false).boxed()
    };
    let installed = tracing_subscriber::registry().with(levels).with(ours).with(lines).try_init();
    if let (Ok(()), Some(error)) = (installed, complaint) {
        tracing::warn!("{VARIABLE} is ignored: {error}; use a level such as `debug`");
    }
}

/// `EnvFilter` takes a mistyped level for the name of a module, which would silence everything else.
fn levels(list: &str) -> Result<EnvFilter, String> {
    let mut bare_words = list.split(',').map(str::trim).filter(|word| !word.contains('='));
    match bare_words.find(|word| !word.starts_with(CRATE) && word.parse::<LevelFilter>().is_err()) {
        Some(word) => Err(format!("{word:?} is not a level")),
        None => EnvFilter::try_new(list).map_err(|error| error.to_string()),
    }
}
