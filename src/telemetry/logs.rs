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
    let (levels, parse_error) = match chosen.as_deref().map(levels) {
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
    if let (Ok(()), Some(error)) = (installed, parse_error) {
        tracing::warn!("{VARIABLE} is ignored: {error}; use a level such as `debug`");
    }
}

/// Makes a panic a line of the log, with its task's fields. Its message can quote the code under review.
pub fn log_panics() {
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(tracing::field::display), "internal error");
        tracing::debug!("{}", panic.payload_as_str().unwrap_or_default());
    }));
}

/// `EnvFilter` takes a mistyped level for the name of a module, which would silence everything else.
fn levels(list: &str) -> Result<EnvFilter, String> {
    let mut bare_words = list.split(',').map(str::trim).filter(|word| !word.contains('='));
    match bare_words.find(|word| !word.starts_with(CRATE) && word.parse::<LevelFilter>().is_err()) {
        Some(word) => Err(format!("{word:?} is not a level")),
        None => EnvFilter::try_new(list).map_err(|error| error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// A hook and a subscriber hold for a whole process, so the test starts itself again to set them.
    #[test]
    fn a_panic_is_logged_with_its_task_and_without_its_message() {
        if std::env::var_os("PANIC").is_some() {
            init("info", true);
            log_panics();
            tracing::error_span!("task", task = 7).in_scope(|| panic!("SELECT secret"));
        }
        let mut again = Command::new(std::env::current_exe().unwrap());
        again.args(["--exact", std::thread::current().name().unwrap()]).env_clear().env("PANIC", "1");

        let line: serde_json::Value = serde_json::from_slice(&again.output().unwrap().stderr).unwrap();

        assert_eq!((&line["task"], &line["message"]), (&7.into(), &"internal error".into()));
        assert!(line["at"].as_str().unwrap().starts_with(file!()));
    }
}
