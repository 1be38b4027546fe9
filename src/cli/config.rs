//! `tribunal config`: checks settings files, and prints their schemas for editors.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};

use super::args::ConfigCommand;
use super::{Exit, print, say, warn_of_unknown_prices};
use crate::app;
use crate::config::SettingsLocation::{UserFolder, WorkingFolder};
use crate::config::{self, RepoSettings, SETTINGS_PATH, Settings, SettingsLocation};

pub fn run(command: ConfigCommand, operator_file: Option<&Path>) -> anyhow::Result<Exit> {
    match command {
        ConfigCommand::Check { file } => check(file, operator_file)?,
        ConfigCommand::Schema { operator } => {
            let schema = if operator { Settings::schema() } else { RepoSettings::schema() };
            print(&serde_json::to_string_pretty(&schema)?)?;
        }
    }
    Ok(Exit::Passed)
}

fn check(repository_file: Option<PathBuf>, operator_file: Option<&Path>) -> anyhow::Result<()> {
    let existing = |location: SettingsLocation| location.file().filter(|file| file.exists());
    let (service_file, user_file) = match (operator_file, &repository_file) {
        (None, None) => (existing(WorkingFolder), existing(UserFolder)),
        (named, _) => (named.map(Path::to_owned), None),
    };
    let repository_file = repository_file.or_else(nearest_repository_file);
    if service_file.is_none() && user_file.is_none() && repository_file.is_none() {
        let user_file =
            UserFolder.file().map(|file| format!(", and no {}", file.display())).unwrap_or_default();
        bail!("there is no {SETTINGS_PATH} and no tribunal.toml here{user_file}; name the file to check");
    }

    if let Some(file) = user_file {
        check_operator_file(&file, UserFolder)?;
    }
    let settings = match service_file {
        Some(file) => check_operator_file(&file, WorkingFolder)?,
        None => Settings::load(None, UserFolder)?,
    };
    if let Some(file) = repository_file {
        let name = file.display();
        let bytes =
            config::read_bounded(&file).map_err(|error| anyhow!("{name}: cannot be read: {error}"))?;
        if let Err(problem) = RepoSettings::parse(&bytes, &settings.defaults) {
            if Settings::is_operator_file(&bytes) {
                bail!("{name}: {problem}. If these are the operator's settings, name the file with --config");
            }
            bail!("{name}: {problem}");
        }
        print(&format!("{name}: valid"))?;
    }
    Ok(())
}

fn check_operator_file(file: &Path, location: SettingsLocation) -> anyhow::Result<Settings> {
    let settings = Settings::load(Some(file), location)?;
    app::check(&settings).with_context(|| file.display().to_string())?;
    print(&format!("{}: valid", file.display()))?;
    warn_of_unknown_prices(&settings);
    let missing = settings.missing();
    if matches!(location, WorkingFolder) && !missing.is_empty() {
        say(&format!("note: `tribunal serve` also needs {}.", missing.join("; ")));
    }
    Ok(settings)
}

/// Looks upwards, as far as the root of the checkout.
fn nearest_repository_file() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let root = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    (0..=root).map(|up| PathBuf::from("../".repeat(up)).join(SETTINGS_PATH)).find(|file| file.exists())
}
