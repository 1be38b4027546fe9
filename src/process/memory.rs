//! How much memory a child and all its descendants hold.
//!
//! A limit on address space would be simpler, but Node, Go and the JVM reserve far more than they use, and it would
//! apply to each process separately.

use std::collections::HashMap;
use std::fs;

/// In bytes, leaving out what is merely mapped from files. Zero where there is no `/proc`.
pub fn of_process_tree(root: u32) -> u64 {
    let mut children: HashMap<u64, Vec<(u64, u64)>> = HashMap::new();
    let mut unvisited = Vec::new();
    for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
        let Some(id) = entry.file_name().to_str().and_then(|name| name.parse::<u64>().ok()) else { continue };
        let status = fs::read(entry.path().join("status")).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let field = |name: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(name));
            value.and_then(|value| value.split_whitespace().next()?.parse::<u64>().ok()).unwrap_or(0)
        };
        let process = (id, (field("RssAnon:") + field("RssShmem:")) * 1024);
        if id == u64::from(root) {
            unvisited.push(process);
        } else {
            children.entry(field("PPid:")).or_default().push(process);
        }
    }
    let mut total = 0;
    while let Some((id, bytes)) = unvisited.pop() {
        total += bytes;
        unvisited.extend(children.remove(&id).unwrap_or_default());
    }
    total
}
