//! The source's shape: imports point down the layers and form no cycles, and each library has one adapter.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// From the top down. A module may use those of its own layer and of any below.
const LAYERS: [&[&str]; 11] = [
    &["cli", "app", "lib", "main"],
    &["http", "jobs"],
    &["service"],
    &["queue"],
    &["publish"],
    &["review", "fix", "eval", "evolve"],
    &["agent"],
    &["store", "github", "git", "llm", "notion", "registry"],
    &["change", "lockfile", "render", "config"],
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

/// Such as `["review", "verify"]`.
type ModulePath = Vec<String>;

struct ImportGraph(BTreeMap<ModulePath, Paths>);

/// The paths in one file, as they are written.
struct Paths {
    in_use_items: Vec<ModulePath>,
    all: Vec<ModulePath>,
}

impl ImportGraph {
    /// Takes the path below `src/` and the text of each file. Tests and comments are left out.
    fn new<'a>(files: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let mut graph = BTreeMap::new();
        for (file, text) in files {
            let module: ModulePath =
                file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').map(str::to_owned).collect();
            if module.iter().any(|name| name == "tests") {
                continue;
            }
            let lines = text.lines().take_while(|line| *line != "mod tests {");
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            let code = code.join("\n");
            let use_items = code.split(';').filter(|item| item.split_whitespace().any(|word| word == "use"));
            graph.insert(
                module,
                Paths { in_use_items: use_items.flat_map(paths_in).collect(), all: paths_in(&code) },
            );
        }
        Self(graph)
    }

    /// The file that defines what `path` means in `from`, following re-exports. `None` for another crate.
    fn resolve(&self, from: &[String], path: &[String]) -> Option<ModulePath> {
        let mut module = from.to_vec();
        for (index, name) in path.iter().enumerate() {
            let child = [&module[..], std::slice::from_ref(name)].concat();
            match name.as_str() {
                "crate" => module.clear(),
                "super" => drop(module.pop()),
                "self" => {}
                _ if self.0.contains_key(&child) => module = child,
                _ if index == 0 => return None,
                _ if module == from => break,
                _ => {
                    let imports = &self.0.get(&module)?.in_use_items;
                    let reexport = imports.iter().find(|import| import.last() == Some(name));
                    return reexport.and_then(|import| self.resolve(&module, import)).or(Some(module));
                }
            }
        }
        Some(module)
    }

    /// The imports between siblings that are part of a cycle. A folder counts as one sibling.
    fn cycles(&self) -> Vec<String> {
        let mut edges = BTreeSet::new();
        for (from, paths) in &self.0 {
            for to in paths.all.iter().filter_map(|path| self.resolve(from, path)) {
                if let Some(fork) = from.iter().zip(&to).position(|(a, b)| a != b) {
                    edges.insert((from[..=fork].join("/"), to[..=fork].join("/")));
                }
            }
        }
        let reaches = |start: &String, goal: &String| {
            let mut seen = BTreeSet::from([start]);
            let mut unvisited = vec![start];
            while let Some(module) = unvisited.pop() {
                unvisited.extend(
                    edges.iter().filter(|(from, to)| from == module && seen.insert(to)).map(|(_, to)| to),
                );
            }
            seen.contains(goal)
        };
        edges
            .iter()
            .filter(|(from, to)| reaches(to, from))
            .map(|(from, to)| format!("{from} -> {to}"))
            .collect()
    }
}

/// Every path with a `::` in it, with `a::{b, c}` expanded to `a::b` and `a::c`.
fn paths_in(code: &str) -> Vec<ModulePath> {
    let mut paths = Vec::new();
    let mut open_braces = Vec::new();
    let is_delimiter = |c: char| !c.is_alphanumeric() && c != '_' && c != ':';
    for piece in code.split_inclusive(is_delimiter) {
        let word = piece.trim_end_matches(is_delimiter);
        if word.ends_with("::") && piece.ends_with('{') {
            open_braces.push(word);
            continue;
        }
        let path = open_braces.concat() + word;
        if !word.is_empty() && path.contains("::") {
            paths.push(path.trim_end_matches("::self").split("::").map(str::to_owned).collect());
        }
        if piece.ends_with('}') {
            open_braces.pop();
        }
    }
    paths
}

#[test]
fn cycles_are_found_through_reexports_and_folders() {
    let graph = ImportGraph::new([
        ("m/mod.rs", "pub use a::A;\npub use b::{B, deep::Deep};"),
        ("m/a.rs", "use super::{B, c::C};"),
        ("m/b/mod.rs", "pub mod deep;"),
        ("m/b/deep.rs", "fn f(a: crate::m::A) {}"),
        ("m/c.rs", "// use super::A;\nmod tests {\nuse crate::m::A;\n}"),
    ]);
    assert_eq!(graph.cycles(), ["m/a -> m/b", "m/b -> m/a"]);
}

#[test]
fn sibling_files_do_not_import_each_other_in_a_cycle() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let sources = sources();
    let files =
        sources.iter().map(|it| (it.path.strip_prefix(&root).unwrap().to_str().unwrap(), it.text.as_str()));
    let cycles = ImportGraph::new(files).cycles();
    assert!(cycles.is_empty(), "these imports form cycles:\n{}", cycles.join("\n"));
}
