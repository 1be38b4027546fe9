//! Turns the flags that name a change into a checkout.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::anyhow;

use super::args::Target;
use crate::change::patch;
use crate::config::RepoSettings;
use crate::git::{Checkout, Local};

impl Target {
    pub async fn check_out(&self) -> anyhow::Result<Checkout> {
        let local = Local { repo: self.repo.clone(), base: self.base.clone(), head: self.head.clone() };
        let Some(file) = &self.diff else { return Ok(Checkout::local(local).await?) };
        let name = if file == "-" { "standard input".into() } else { file.to_string_lossy() };
        let bytes = read(file).map_err(|error| anyhow!("cannot read {name}: {error}"))?;
        let patch = patch::parse(&bytes).map_err(|error| anyhow!("{name}: {error}"))?;
        Ok(Checkout::of_patch(local, patch).await?)
    }

    pub fn overrides(&self) -> RepoSettings {
        let mut overrides = RepoSettings::default();
        let names = self.agents.clone();
        overrides.review.agents =
            names.map(|names| names.into_iter().filter(|it| !it.trim().is_empty()).collect());
        overrides
    }
}

/// Reads one byte more than a patch may have, so that the parser notices the excess.
fn read(file: &Path) -> io::Result<Vec<u8>> {
    let source: Box<dyn Read> = if file == "-" { Box::new(io::stdin()) } else { Box::new(File::open(file)?) };
    let mut bytes = Vec::new();
    source.take(patch::MAX_PATCH_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}
