//! Finds the service's database for the commands that must not create one.

use std::path::Path;

use anyhow::{Context, bail};

use super::say;
use crate::config::{self, Settings};
use crate::store::{Inspection, Store};

/// `None` if there is none in any place where it could be.
pub async fn find(settings: &Settings) -> anyhow::Result<Option<Inspection>> {
    let url = settings.database_url.as_ref();
    let found = Store::inspect(&settings.data_dir, url).await?;
    let Some(other_folder) = settings.other_data_dir.as_ref().filter(|_| url.is_none()) else {
        return Ok(found);
    };
    let is_in_use = |database: &Option<Inspection>| database.as_ref().is_some_and(|it| !it.is_empty);
    let (folder, other) = (absolute(&settings.data_dir), absolute(other_folder));
    let found_in_other = Store::inspect(other_folder, None).await?;
    let is_beside_settings = settings.data_dir != Path::new(config::DEFAULT_DATA_DIR);
    if found_in_other.is_none() && (found.is_none() || is_beside_settings) {
        return Ok(found);
    }
    let problem = match (is_in_use(&found), is_in_use(&found_in_other)) {
        (true, false) => return Ok(found),
        (true, true) => format!("both {folder} and {other} have one"),
        (false, true) => format!("{other} has one, but the unused {folder} comes first and can be deleted"),
        (false, false) => format!("neither {folder} nor {other} has one that is in use"),
    };
    bail!(
        "cannot tell which database is the service's: {problem}. Set data_dir in the settings to the service's data folder"
    )
}

pub async fn require(settings: &Settings) -> anyhow::Result<()> {
    let place = place(settings);
    let found = find(settings).await?.with_context(|| {
        format!("there is no database {place}; name the service's settings with --config, and set data_dir in them")
    })?;
    if found.is_empty {
        say(&format!(
            "warning: the database {place} has no repositories. If it is not the service's, set data_dir."
        ));
    }
    Ok(())
}

/// Such as `in /srv/tribunal-data`.
pub fn place(settings: &Settings) -> String {
    match settings.database_url {
        Some(_) => "at database_url".to_owned(),
        None => format!("in {}", absolute(&settings.data_dir)),
    }
}

fn absolute(folder: &Path) -> String {
    std::path::absolute(folder).unwrap_or_else(|_| folder.to_owned()).display().to_string()
}
