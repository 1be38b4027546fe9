//! Finds the service's database for the commands that must not create one.

use std::path::Path;

use anyhow::{Context, bail};

use crate::config::Settings;
use crate::store::{Inspection, Store};

/// `None` if the place is certain, and the service has yet to create it.
pub async fn find(settings: &Settings) -> anyhow::Result<Option<Inspection>> {
    let url = settings.database_url.as_ref();
    let found = Store::inspect(&settings.data_dir, url).await?;
    let Some(other_folder) = settings.other_data_dir.as_ref().filter(|_| url.is_none()) else {
        return Ok(found);
    };
    let is_in_use = |database: &Option<Inspection>| database.as_ref().is_some_and(|it| !it.is_empty);
    let (folder, other) = (absolute(&settings.data_dir), absolute(other_folder));
    let problem = match (is_in_use(&found), is_in_use(&Store::inspect(other_folder, None).await?)) {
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
    find(settings).await?.map(drop).with_context(|| {
        format!("there is no database {}; name the service's settings with --config", place(settings))
    })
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
