//! The settings that `/setup` stores in the data folder. The operator's file and the environment override them.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::Settings;

const FILE_NAME: &str = "github-app.toml";

pub(super) fn file_in(data_dir: &Path) -> PathBuf {
    data_dir.join(FILE_NAME)
}

impl Settings {
    /// No part of an App is configured, so registering one overwrites nothing.
    pub fn has_no_github_app(&self) -> bool {
        self.github.app_id.is_none()
            && self.github.private_key.is_none()
            && self.github.webhook_secret.is_none()
    }

    /// Writes the file atomically, readable only by its owner. Fails if it exists.
    pub fn store_registration(&self, values: &Value) -> io::Result<PathBuf> {
        let path = file_in(&self.data_dir);
        let mut file = tempfile::NamedTempFile::new_in(&self.data_dir)?;
        file.write_all(toml::to_string(values).map_err(io::Error::other)?.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(&path)?;
        std::fs::File::open(&self.data_dir)?.sync_all().map(|()| path)
    }
}
