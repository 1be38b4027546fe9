//! `Cargo.lock`, versions 1 to 4.

use std::collections::HashMap;

use serde::Deserialize;

use super::toml_tables;
use crate::lockfile::package::{Package, Source};

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    package: Vec<Entry>,
    /// Version 1 has its checksums here.
    #[serde(default)]
    metadata: HashMap<String, String>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    version: String,
    source: Option<String>,
    checksum: Option<String>,
}

pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let (mut entries, mut metadata) = (Vec::new(), HashMap::new());
    toml_tables::for_each(text, |document: Document| {
        entries.extend(document.package);
        metadata.extend(document.metadata);
        Ok(())
    })?;
    let package = |Entry { name, version, source, checksum }| {
        let Some(source) = source else { return Package::new(&name, &version, Source::Path("".into())) };
        let checksum =
            checksum.or_else(|| metadata.get(&format!("checksum {name} {version} ({source})")).cloned());
        let hash = checksum.filter(|it| it != "<none>").map(|it| format!("sha256:{it}")).unwrap_or_default();
        let source = match source.split_once('+') {
            Some(("registry" | "sparse", index)) => Source::Registry(index.into()),
            Some(("git", address)) => Source::Git(address.into()),
            Some(("path", path)) => Source::Path(path.into()),
            _ => Source::Url(source.into()),
        };
        Package::new(&name, &version, source).with_archive(None, &hash)
    };
    Ok(entries.into_iter().map(package).collect())
}
