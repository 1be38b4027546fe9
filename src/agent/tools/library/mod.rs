//! The libraries that the reading tools can reach: those that a lock file pins, at a registry that the operator names.

mod pinned;
mod private;

use std::collections::HashMap;

use tokio::sync::{Mutex, OnceCell};

use self::pinned::Pinned;
use crate::config::RegistrySettings;
use crate::domain::text::one_line;
use crate::git::Workspace;
use crate::lockfile::Ecosystem;
use crate::registry;

/// For one review.
const MAX_LIBRARIES: usize = 30;
const MAX_TEXT_BYTES: usize = 128 << 20;

pub struct Libraries {
    settings: RegistrySettings,
    repository: Workspace,
    pinned: OnceCell<Vec<Pinned>>,
    /// Held during a download, so that agents who ask at the same time share it.
    opened: Mutex<Opened>,
}

#[derive(Default)]
struct Opened {
    /// By index in `pinned`.
    libraries: HashMap<usize, Result<Workspace, String>>,
    bytes: usize,
    /// The registries that did not answer are not waited for again.
    outages: HashMap<Ecosystem, String>,
}

impl Libraries {
    /// `None` if no registry is named.
    pub fn new(settings: &RegistrySettings, repository: Workspace) -> Option<Self> {
        settings.named().next()?;
        Some(Self {
            settings: settings.clone(),
            repository,
            pinned: OnceCell::new(),
            opened: Mutex::default(),
        })
    }

    /// `wanted` is `name` or `name@version`. The error is a reason for the model.
    pub async fn open(&self, wanted: &str) -> Result<Workspace, String> {
        let all = self.pinned.get_or_init(|| pinned::read_all(&self.repository, &self.settings)).await;
        let (index, pinned) = pinned::find(all, wanted)?;
        let mut opened = self.opened.lock().await;
        if let Some(result) = opened.libraries.get(&index) {
            return result.clone();
        }
        if opened.libraries.len() >= MAX_LIBRARIES || opened.bytes >= MAX_TEXT_BYTES {
            return Err("this review has opened as many libraries as it may".to_owned());
        }
        let result = self.download(pinned, &mut opened).await.map_err(|reason| one_line(&reason));
        opened.libraries.insert(index, result.clone());
        result
    }

    async fn download(&self, pinned: &Pinned, opened: &mut Opened) -> Result<Workspace, String> {
        if !pinned.package.source.is_registry() {
            return Err("it does not come from a registry".to_owned());
        }
        if private::may_be_private(pinned, &self.repository, &self.settings).await {
            return Err("it may be private, so its name is not sent to the registry".to_owned());
        }
        if let Some(outage) = opened.outages.get(&pinned.ecosystem) {
            return Err(outage.clone());
        }
        let files = registry::source_of(&self.settings, pinned.ecosystem, &pinned.package).await;
        if let Err(error @ registry::Error::Unavailable(_)) = &files {
            opened.outages.insert(pinned.ecosystem, error.to_string());
        }
        let files = files.map_err(|error| error.to_string())?;
        opened.bytes += files.iter().map(|(_, bytes)| bytes.len()).sum::<usize>();
        let workspace = tokio::task::spawn_blocking(move || Workspace::of_files(files)).await;
        workspace.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
    }
}
