//! `go.sum`, which has hashes and no addresses.

use crate::lockfile::package::{Archive, GO_MOD, Package, Source};

pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let mut packages: Vec<Package> = Vec::new();
    for (number, line) in (1_usize..).zip(text.lines()) {
        let (name, version, hash) = match *Vec::from_iter(line.split_whitespace().take(4)) {
            [] => continue,
            [name, version, hash] if version.starts_with('v') && hash.contains(':') => (name, version, hash),
            _ => return Err(format!("line {number}: expected a module, a version and a hash")),
        };
        let (version, file) =
            version.strip_suffix("/go.mod").map_or((version, ""), |version| (version, GO_MOD));
        let archive = Archive { name: file.into(), url: None, hashes: hash.into() };
        // Go writes a module's two lines one after the other.
        let first_line =
            packages.pop_if(|last| (&*last.name, &*last.version, last.archives.len()) == (name, version, 1));
        let package = first_line.unwrap_or_else(|| Package::new(name, version, Source::UnnamedRegistry));
        let archives = package.archives.into_iter().chain([archive]).collect();
        packages.push(Package { archives, ..package });
    }
    Ok(packages)
}
