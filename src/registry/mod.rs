//! The source of a locked package, from the registry that the operator names. Nothing in it is run, and its files are
//! never written to disk.

mod cache;
mod download;
mod error;
mod unpack;
mod verify;

pub use error::Error;
pub use unpack::Files;

use self::cache::Cache;
use self::download::Downloader;
use self::verify::Expected;
use crate::config::RegistrySettings;
use crate::lockfile::{Ecosystem, Package};

pub async fn source_of(
    settings: &RegistrySettings,
    ecosystem: Ecosystem,
    package: &Package,
) -> Result<Files, Error> {
    let registry = settings.url(ecosystem).ok_or(Error::NotConfigured(ecosystem))?;
    let (name, version) = (package.registry_name(), &*package.version);
    let expected = Expected::of(ecosystem, package)?;
    let cache = Cache::new(settings, [&ecosystem.to_string(), name, version, &hex::encode(&expected.digest)]);

    let (cached, hash) = (cache.clone(), expected.clone());
    if let Some(files) = blocking(move || Ok(cached.read().and_then(|bytes| hash.open(&bytes).ok()))).await? {
        return Ok(files);
    }
    let bytes =
        Downloader::new(registry, &settings.roots)?.archive(ecosystem, name, version, &expected).await?;
    blocking(move || {
        let files = expected.open(&bytes)?;
        cache.write(&bytes);
        Ok(files)
    })
    .await
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    tokio::task::spawn_blocking(work).await.map_err(|_| Error::Refused("it could not be unpacked"))?
}
