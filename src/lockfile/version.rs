//! One order for the versions of all ecosystems. It only tells an upgrade from a downgrade.

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Order {
    release: Vec<u64>,
    stage: Stage,
    suffix: Vec<Part>,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    /// Python's `1.0.dev1`.
    Development,
    PreRelease,
    Release,
    /// Python's `1.0.post1`.
    PostRelease,
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Number(u64),
    Word(Vec<u8>),
}

/// Build metadata and a commit count for nothing.
pub fn order(version: &str) -> Order {
    let version = version.trim_start_matches('v').split(['+', '#']).next().unwrap_or_default();
    let suffix = version.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.');
    let numbers = version.strip_suffix(suffix).unwrap_or_default().split('.');
    let mut release: Vec<u64> = numbers.filter_map(|number| number.parse().ok()).collect();
    while release.last() == Some(&0) {
        release.pop();
    }
    let stage = match suffix {
        "" => Stage::Release,
        _ if suffix.starts_with("post") => Stage::PostRelease,
        _ if suffix.starts_with("dev") => Stage::Development,
        _ => Stage::PreRelease,
    };
    let runs = suffix.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let part = |run: &[u8]| {
        String::from_utf8_lossy(run).parse().map_or_else(|_| Part::Word(run.to_vec()), Part::Number)
    };
    Order { release, stage, suffix: runs.map(part).collect() }
}
