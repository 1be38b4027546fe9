//! `tribunal config`: checks settings files, and prints their schemas for editors.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail};

use super::args::ConfigCommand;
use super::{Exit, print, say, warn_of_unknown_prices};
use crate::app;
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
    let nothing_named = repository_file.is_none() && operator_file.is_none();
    let in_this_folder = SettingsLocation::WorkingFolder.file().filter(|file| nothing_named && file.exists());
    let operator_file = operator_file.map(Path::to_owned).or(in_this_folder);
    let repository_file = repository_file.or_else(nearest_repository_file);
    if operator_file.is_none() && repository_file.is_none() {
        bail!("there is no {SETTINGS_PATH} and no tribunal.toml here; name the file to check");
    }

    let home =
        if operator_file.is_some() { SettingsLocation::WorkingFolder } else { SettingsLocation::UserFolder };
    let settings = Settings::load(operator_file.as_deref(), home)?;
    if let Some(file) = operator_file {
        app::check(&settings).with_context(|| file.display().to_string())?;
        print(&format!("{}: valid", file.display()))?;
        warn_of_unknown_prices(&settings);
        let missing = settings.missing();
        if !missing.is_empty() {
            say(&format!("note: `tribunal serve` also needs {}.", missing.join("; ")));
        }
    }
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

/// Looks upwards, as far as the root of the checkout.
fn nearest_repository_file() -> Option<PathBuf> {
    let here = std::env::current_dir().ok()?;
    let root = here.ancestors().position(|folder| folder.join(".git").exists()).unwrap_or(0);
    (0..=root).map(|up| PathBuf::from("../".repeat(up)).join(SETTINGS_PATH)).find(|file| file.exists())
}
