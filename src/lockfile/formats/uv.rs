//! `uv.lock`.

use serde::Deserialize;

use super::toml_tables;
use crate::lockfile::package::{Archive, Package, Source};

#[derive(Deserialize)]
struct Document {
    /// The first releases called these distributions, and uv still reads that name.
    #[serde(default, alias = "distribution")]
    package: Vec<Entry>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    #[serde(default)]
    version: String,
    source: EntrySource,
    sdist: Option<File>,
    #[serde(default)]
    wheels: Vec<File>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct EntrySource {
    registry: Option<String>,
    git: Option<String>,
    url: Option<String>,
    #[serde(alias = "directory", alias = "editable", alias = "virtual")]
    path: Option<String>,
    #[serde(rename = "subdirectory")]
    _subdirectory: Option<String>,
}

#[derive(Deserialize)]
struct File {
    url: Option<String>,
    #[serde(alias = "filename")]
    path: Option<String>,
    #[serde(default)]
    hash: String,
}

pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let mut packages = Vec::new();
    toml_tables::for_each(text, |document: Document| {
        for Entry { name, version, source, sdist, wheels } in document.package {
            let source = match (source.registry, source.git, source.url, source.path) {
                (Some(index), None, None, None) if index.contains("://") => Source::Registry(index.into()),
                (Some(path), None, None, None) | (None, None, None, Some(path)) => Source::Path(path.into()),
                (None, Some(address), None, None) => Source::Git(address.into()),
                (None, None, Some(address), None) => Source::Url(address.into()),
                _ => return Err(format!("{name} must have exactly one source")),
            };
            let archives = sdist.into_iter().chain(wheels).map(archive).collect();
            packages.push(Package { archives, ..Package::new(&name, &version, source) });
        }
        Ok(())
    })?;
    Ok(packages)
}

fn archive(File { url, path, hash }: File) -> Archive {
    let address = url.as_deref().or(path.as_deref()).unwrap_or_default();
    let name = address.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
    let name = percent_encoding::percent_decode_str(name).decode_utf8_lossy().into();
    Archive { name, url: url.map(Into::into), hashes: hash.into() }
}
