//! The source's shape: imports point down the layers, and each library has one adapter.

use std::fs;
use std::path::{Path, PathBuf};

/// From the top down. A module may use those of its own layer and of any below.
const LAYERS: [&[&str]; 9] = [
    &["cli", "app", "lib", "main"],
    &["http", "worker"],
    &["service", "publish"],
    &["review", "fix", "eval", "evolve"],
    &["agent"],
    &["store", "github", "git", "llm", "notion"],
    &["change", "render", "config"],
    &["process", "telemetry", "tls"],
    &["gate", "domain"],
];

/// Pairs in which the first must not use the second, although it lies above it.
const STRANGERS: [(&str, &str); 10] = [
    ("eval", "github"),
    ("eval", "store"),
    ("evolve", "github"),
    ("evolve", "store"),
    ("review", "github"),
    ("review", "store"),
    ("fix", "github"),
    ("fix", "store"),
    ("agent", "github"),
    ("agent", "store"),
];

const ADAPTERS: [(&str, &str); 7] = [
    ("sqlx", "store"),
    ("octocrab", "github"),
    ("jsonwebtoken", "github"),
    ("git2", "git"),
    ("rig_core", "llm"),
    ("tree_sitter", "change"),
    ("axum", "http"),
];

struct Source {
    path: PathBuf,
    module: String,
    text: String,
}

fn sources() -> Vec<Source> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let (mut sources, mut unvisited) = (Vec::new(), vec![root.clone()]);
    while let Some(path) = unvisited.pop() {
        if path.is_dir() {
            unvisited.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path()));
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let top = path.strip_prefix(&root).unwrap().iter().next().unwrap().to_str().unwrap();
            let module = top.trim_end_matches(".rs").to_owned();
            sources.push(Source { module, text: fs::read_to_string(&path).unwrap(), path });
        }
    }
    assert!(sources.len() > 100);
    sources
}

fn layer(module: &str) -> usize {
    LAYERS.iter().position(|layer| layer.contains(&module)).unwrap_or_else(|| panic!("{module} has no layer"))
}

/// The modules named after `crate::`, alone or in braces.
fn imports(text: &str) -> Vec<&str> {
    let lists = text.split("crate::").skip(1).map(|rest| match rest.strip_prefix('{') {
        Some(list) => list.split_once('}').unwrap().0,
        None => rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap(),
    });
    lists.flat_map(|list| list.split(',')).map(|path| path.trim().split("::").next().unwrap()).collect()
}

#[test]
fn imports_point_down() {
    assert_eq!(imports("use crate::{git, llm::Model};\nuse crate::domain::Sha;"), ["git", "llm", "domain"]);
    for Source { path, module, text } in sources() {
        for used in imports(&text) {
            let allowed = layer(used) >= layer(&module) && !STRANGERS.contains(&(&module, used));
            assert!(allowed, "{} uses {used}", path.display());
        }
    }
}

#[test]
fn each_library_is_used_by_its_adapter_alone() {
    let sources = sources();
    for (library, adapter) in ADAPTERS {
        let users = sources.iter().filter(|source| source.text.contains(&format!("{library}::")));
        let mut modules: Vec<_> = users.map(|source| source.module.as_str()).collect();
        modules.sort_unstable();
        modules.dedup();
        assert_eq!(modules, [adapter], "{library}");
    }
}
