//! Turns the flags that name a change into a checkout.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{anyhow, bail};

use super::args::{Range, Target};
use crate::change::{encoding, patch};
use crate::config::{self, RepoSettings, SETTINGS_PATH, Settings};
use crate::domain::RepoPath;
use crate::git::{Checkout, Local};

pub const MAX_REPORT_BYTES: usize = 64 << 20;

impl Range {
    pub async fn check_out(&self) -> anyhow::Result<Checkout> {
        Ok(Checkout::local(self.local()).await?)
    }

    pub fn local(&self) -> Local {
        Local { repo: self.repo.clone(), base: self.base.clone(), head: self.head.clone() }
    }
}

impl Target {
    pub async fn check_out(&self, settings: &Settings) -> anyhow::Result<Checkout> {
        let file = self.settings_file(settings)?;
        Ok(with_settings_file(self.read_change().await?, file))
    }

    /// What `--settings` names.
    pub fn settings_file(&self, settings: &Settings) -> anyhow::Result<Option<Vec<u8>>> {
        self.settings.as_ref().map(|file| Ok(read_settings(file, settings)?.0)).transpose()
    }

    async fn read_change(&self) -> anyhow::Result<Checkout> {
        let Some(file) = &self.diff else { return self.range.check_out().await };
        let bytes = read(file, patch::MAX_PATCH_BYTES)?;
        let patch = patch::parse(&bytes).map_err(|error| anyhow!("{}: {error}", name(file)))?;
        Ok(Checkout::of_patch(self.range.local(), patch).await?)
    }

    pub fn overrides(&self) -> RepoSettings {
        let mut overrides = with_panel(self.agents.clone());
        overrides.review.depth = self.depth;
        overrides
    }
}

pub fn with_settings_file(checkout: Checkout, file: Option<Vec<u8>>) -> Checkout {
    match file {
        Some(bytes) => checkout.with_trusted_file(RepoPath::new(SETTINGS_PATH), bytes),
        None => checkout,
    }
}

pub fn with_panel(names: Option<Vec<String>>) -> RepoSettings {
    let mut overrides = RepoSettings::default();
    overrides.review.agents =
        names.map(|names| names.into_iter().filter(|it| !it.trim().is_empty()).collect());
    overrides
}

/// A repository's settings file, which must be valid.
pub fn read_settings(file: &Path, settings: &Settings) -> anyhow::Result<(Vec<u8>, RepoSettings)> {
    let name = file.display();
    let bytes = config::read_bounded(file).map_err(|error| anyhow!("cannot read {name}: {error}"))?;
    let parsed =
        RepoSettings::parse(&bytes, &settings.defaults).map_err(|problem| anyhow!("{name}: {problem}"))?;
    Ok((bytes, parsed))
}

/// A text file, or standard input for `-`.
pub fn read_text(file: &Path, max_bytes: usize) -> anyhow::Result<String> {
    let bytes = read(file, max_bytes)?;
    if bytes.len() > max_bytes {
        bail!("{} is larger than the limit of {} KiB", name(file), max_bytes / 1024);
    }
    let text = encoding::decode(&bytes);
    if text.contains('\0') {
        bail!("{} is not text", name(file));
    }
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}

/// Reads one byte more than `max_bytes`, so that the caller notices an excess.
fn read(file: &Path, max_bytes: usize) -> anyhow::Result<Vec<u8>> {
    let read = || {
        let source: Box<dyn Read> =
            if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
        let mut bytes = Vec::new();
        source.take(max_bytes as u64 + 1).read_to_end(&mut bytes).map(|_| bytes)
    };
    read().map_err(|error| anyhow!("cannot read {}: {error}", name(file)))
}

fn name(file: &Path) -> std::borrow::Cow<'_, str> {
    if file == "-" { "standard input".into() } else { file.to_string_lossy() }
}
