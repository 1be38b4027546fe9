//! `go.sum`, which has hashes and no addresses.

use crate::lockfile::package::{Archive, GO_MOD, Package, Source};

pub fn parse(text: &str) -> Result<Vec<Package>, String> {
    let mut lines = Vec::new();
    for (number, line) in (1_usize..).zip(text.lines()) {
        match *Vec::from_iter(line.split_whitespace().take(4)) {
            [] => {}
            [name, version, hash] if version.starts_with('v') && hash.contains(':') => {
                lines.push((name, version, hash))
            }
            _ => return Err(format!("line {number}: expected a module, a version and a hash")),
        }
    }
    lines.sort_unstable_by_key(module);
    lines.dedup();

    let archive = |(_, version, hash): &Line<'_>| {
        let name = if version.ends_with("/go.mod") { GO_MOD } else { "" };
        Archive { name: name.into(), url: None, hashes: (*hash).into() }
    };
    let package = |lines: &[Line<'_>]| {
        let (name, version) = module(&lines[0]);
        Package {
            archives: lines.iter().map(archive).collect(),
            ..Package::new(name, version, Source::UnnamedRegistry)
        }
    };
    Ok(lines.chunk_by(|a, b| module(a) == module(b)).map(package).collect())
}

/// A module, a version and a hash.
type Line<'a> = (&'a str, &'a str, &'a str);

fn module<'a>((name, version, _): &Line<'a>) -> (&'a str, &'a str) {
    (name, version.trim_end_matches("/go.mod"))
}
