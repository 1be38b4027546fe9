//! Where the data is when `data_dir` is not set.

use std::path::{Path, PathBuf};

pub const DEFAULT: &str = "tribunal-data";

/// The folder to use, and the other one in which the service's data could be.
///
/// A service keeps its data in the folder that it is started in. Another command that runs in a folder without any
/// looks beside the settings file.
pub fn find(settings_file: Option<&Path>) -> (PathBuf, Option<PathBuf>) {
    let here = PathBuf::from(DEFAULT);
    let folder = settings_file.and_then(Path::parent).filter(|folder| !is_working_folder(folder));
    let Some(beside_settings) = folder.map(|folder| folder.join(DEFAULT)) else { return (here, None) };
    if !here.exists() && beside_settings.exists() {
        return (beside_settings, Some(here));
    }
    (here, Some(beside_settings))
}

fn is_working_folder(folder: &Path) -> bool {
    folder.as_os_str().is_empty() || folder.canonicalize().ok() == Path::new(".").canonicalize().ok()
}
