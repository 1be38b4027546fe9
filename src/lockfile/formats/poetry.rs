//! `poetry.lock`, from before it had a version to 2.1.

use std::collections::HashMap;

use serde::Deserialize;

use super::toml_tables;
use crate::lockfile::package::{Archive, Package, Source, python_name};

const PYPI: &str = "https://pypi.org/simple";
const MAX_SHARING_VERSIONS: usize = 10;

#[derive(Deserialize)]
struct Document {
    #[serde(default)]
    package: Vec<Entry>,
    #[serde(default)]
    metadata: Metadata,
}

/// Before version 2, the hashes were here, by package.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    files: HashMap<String, Vec<File>>,
    hashes: HashMap<String, Vec<String>>,
}

#[derive(Deserialize)]
struct Entry {
    name: String,
    version: String,
    source: Option<EntrySource>,
    files: Option<Vec<File>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct EntrySource {
    r#type: String,
    url: String,
    reference: String,
    resolved_reference: Option<String>,
}

#[derive(Clone, Deserialize)]
struct File {
    #[serde(default)]
    file: String,
    url: Option<String>,
    #[serde(default)]
    hash: String,
}

pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let (mut entries, mut old_style) = (Vec::new(), HashMap::new());
    toml_tables::for_each(text, |Document { package, metadata }| {
        entries.extend(package);
        for (name, hashes) in metadata.hashes {
            let file = |hash: String| {
                let qualified = if hash.contains(':') { hash.clone() } else { format!("sha256:{hash}") };
                File { file: hash, url: None, hash: qualified }
            };
            old_style.insert(python_name(&name), hashes.into_iter().map(file).collect());
        }
        old_style.extend(metadata.files.into_iter().map(|(name, files)| (python_name(&name), files)));
        Ok(())
    })?;

    let mut packages = Vec::new();
    let mut versions_of = HashMap::new();
    for Entry { name, version, source, files } in entries {
        let name = python_name(&name);
        let source = match source {
            None => Source::Registry(PYPI.into()),
            Some(EntrySource { r#type, url, reference, resolved_reference }) => match r#type.as_str() {
                "git" => Source::Git(format!("{url}#{}", resolved_reference.unwrap_or(reference)).into()),
                "directory" | "file" => Source::Path(url.into()),
                "url" => Source::Url(url.into()),
                _ => Source::Registry(url.into()),
            },
        };
        let archives = match files {
            Some(files) => files.into_iter().map(archive).collect(),
            None => {
                // All versions of a package share one list, which must not be copied without bound.
                let copies = versions_of.entry(name.clone()).or_insert(0_usize);
                *copies += 1;
                if *copies > MAX_SHARING_VERSIONS {
                    return Err(format!("{name} has more than {MAX_SHARING_VERSIONS} versions"));
                }
                old_style.get(&name).into_iter().flatten().cloned().map(archive).collect()
            }
        };
        packages.push(Package { archives, ..Package::new(&name, &version, source) });
    }
    Ok(packages)
}

fn archive(File { file, url, hash }: File) -> Archive {
    Archive { name: file.into(), url: url.map(Into::into), hashes: hash.into() }
}
