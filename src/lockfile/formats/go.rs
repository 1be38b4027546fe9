//! `go.sum`, which has hashes and no addresses.

use crate::lockfile::package::{Package, Source};

pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let mut packages = Vec::new();
    for (number, line) in (1_usize..).zip(text.lines()) {
        match Vec::from_iter(line.split_whitespace().take(4)).as_slice() {
            [] => {}
            [name, version, hash] if version.starts_with('v') && hash.contains(':') => {
                packages.push(Package::new(name, version, Source::UnnamedRegistry).with_archive(None, hash));
            }
            _ => return Err(format!("line {number}: expected a module, a version and a hash")),
        }
    }
    Ok(packages)
}
