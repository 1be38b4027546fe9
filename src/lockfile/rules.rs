//! Compares each new entry of a lock file with what the base had.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::address::{Address, Origin, PUBLIC_HOSTS, RUNTIME_HOSTS, host_of};
use super::package::{Hash, OMITTED_HASH, Package, Packages, Source, python_name};
use crate::domain::Rule;
use crate::domain::text::{digest, one_line, shorten};

const MAX_SHOWN_BYTES: usize = 300;
/// Each is a search through the manifests. Further ones count as not asked for.
const MAX_ASKED_ADDRESSES: usize = 1000;
const MAX_EARLIER_SOURCES: usize = 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub name: String,
    pub version: String,
    /// What happened, in Markdown. It follows the package's name and version in a sentence.
    pub detail: String,
    /// Text of the line that shows it.
    pub evidence: Option<String>,
    /// A digest of all the package's sources and hashes, so that a dismissal covers only those.
    pub fingerprint: String,
}

struct Problem {
    rule: Rule,
    detail: String,
    evidence: Option<String>,
}

impl Problem {
    fn new(rule: Rule, detail: String, evidence: Option<&str>) -> Self {
        Self { rule, detail, evidence: evidence.map(str::to_owned) }
    }
}

/// `manifests` is the text in which the change may ask for a new source.
pub fn violations(old: &Packages, new: &Packages, manifests: &str) -> Vec<Violation> {
    let records_scripts = old.all().iter().any(|package| package.has_install_script.is_some());
    let mut sources = None;
    let mut violations = Vec::new();
    for of_name in new.all().chunk_by(|a, b| a.name == b.name) {
        let earlier = old.named(&of_name[0].name);
        if earlier == of_name {
            continue;
        }
        let sources = sources.get_or_insert_with(|| AllowedSources::new(old, new, manifests));
        let history = NameHistory::of(earlier);
        let may_gain_script = records_scripts && !history.may_have_script;
        for entries in of_name.chunk_by(|a, b| a.version == b.version) {
            let same_version = VersionHistory::of(old.at_version(&entries[0].name, &entries[0].version));
            let changed = entries.iter().filter(|package| !same_version.has_same_download(package));
            let problems = changed.filter_map(|package| {
                (sources.unknown_origin(package))
                    .or_else(|| same_version.changed_address(package, sources))
                    .or_else(|| same_version.changed_hash(package))
                    .or_else(|| history.left_registry(package))
                    .or_else(|| history.changed_source(package, sources))
            });
            violations.extend(problems.min_by_key(|problem| problem.rule).map(|it| violation(it, entries)));
            if may_gain_script && entries.iter().any(|package| package.has_install_script == Some(true)) {
                let detail = "runs a script when it is installed".to_owned();
                violations
                    .push(violation(Problem::new(Rule::DependencyInstallScript, detail, None), entries));
            }
        }
    }
    violations
}

fn violation(Problem { rule, detail, evidence }: Problem, entries: &[Package]) -> Violation {
    let Package { name, version, .. } = &entries[0];
    let mut facts = BTreeSet::new();
    for package in entries {
        facts.extend(package.addresses().chain(package.hashes().map(|hash| hash.value)));
        facts.insert(package.registry_name());
        if let Source::Path(path) = &package.source {
            facts.insert(path);
        }
    }
    let fingerprint = digest([&*rule.to_string(), name, version].into_iter().chain(facts));
    Violation { rule, name: name.to_string(), version: version.to_string(), detail, evidence, fingerprint }
}

/// Text of a lock file as a code span.
pub fn code(text: &str) -> String {
    format!("`{}`", shorten(&one_line(text).replace('`', "'"), MAX_SHOWN_BYTES))
}

/// The sources that the base used, or that a manifest asks for.
struct AllowedSources<'a> {
    origins: HashSet<Origin>,
    asked_for: HashSet<&'a str>,
}

impl<'a> AllowedSources<'a> {
    fn new(old: &Packages, new: &'a Packages, manifests: &str) -> Self {
        // Most addresses differ only after their host, and parsing each would take most of the time.
        let mut seen = HashSet::new();
        let distinct =
            old.all().iter().flat_map(Package::addresses).filter(|address| seen.insert(up_to_path(address)));
        let mut origins: HashSet<_> =
            distinct.flat_map(|it| Address::parse(it).with_upgrade()).map(|it| it.origin).collect();
        // Where all packages came from a private registry, a public one is a new source.
        let is_public = |address: &str| PUBLIC_HOSTS.contains(&host_of(address).as_str());
        let registries: HashSet<_> =
            old.all().iter().filter(|it| it.source.is_registry()).map(|it| it.source.address()).collect();
        let https = |host: &str| Origin { protocol: "https".to_owned(), host: host.to_owned() };
        if registries.is_empty() || registries.into_iter().any(|address| address.is_none_or(is_public)) {
            origins.extend(PUBLIC_HOSTS.map(https));
        }
        origins.extend(RUNTIME_HOSTS.map(https));

        let manifests = manifests.to_lowercase();
        let sources: BTreeSet<&str> =
            new.all().iter().filter_map(|package| package.source.address()).collect();
        let sources = sources.into_iter().take(MAX_ASKED_ADDRESSES);
        let asked_for: HashSet<_> =
            sources.filter(|address| Address::parse(address).is_named_in(&manifests)).collect();
        // A new index may keep its files on another host.
        let is_new = |address: &&str| !origins.contains(&Address::parse(address).origin);
        let new_sources: HashSet<&str> = asked_for.iter().copied().filter(is_new).collect();
        let from_new_sources =
            new.all().iter().filter(|it| it.source.address().is_some_and(|it| new_sources.contains(it)));
        origins.extend(
            from_new_sources.flat_map(Package::addresses).map(|address| Address::parse(address).origin),
        );
        Self { origins, asked_for }
    }

    fn unknown_origin(&self, package: &Package) -> Option<Problem> {
        let address =
            package.addresses().find(|address| !self.origins.contains(&Address::parse(address).origin))?;
        Some(Problem::new(
            Rule::DependencyUnknownSource,
            format!("comes from {}", code(address)),
            Some(address),
        ))
    }
}

/// The whole address if it is on GitHub, where the path tells crates.io's index from a repository.
fn up_to_path(address: &str) -> &str {
    let end = address.match_indices('/').nth(2).and_then(|(end, _)| address.get(..end));
    end.filter(|start| !start.ends_with("//github.com")).unwrap_or(address)
}

/// What the base had under one name, in any version.
struct NameHistory<'a> {
    was_only_in_registry: bool,
    registry_names: HashSet<&'a str>,
    addresses: BTreeSet<&'a str>,
    may_have_script: bool,
}

impl<'a> NameHistory<'a> {
    fn of(earlier: &'a [Package]) -> Self {
        let scripts = || earlier.iter().filter_map(|package| package.has_install_script);
        let is_unknown = !earlier.is_empty() && scripts().next().is_none();
        Self {
            was_only_in_registry: !earlier.is_empty()
                && earlier.iter().all(|package| package.source.is_registry()),
            registry_names: earlier.iter().map(Package::registry_name).collect(),
            addresses: earlier.iter().filter_map(|package| package.source.address()).collect(),
            may_have_script: is_unknown || scripts().any(|has_script| has_script),
        }
    }

    fn left_registry(&self, package: &Package) -> Option<Problem> {
        if !self.was_only_in_registry {
            return None;
        }
        let real_name = package.registry_name();
        let (detail, evidence) = match &package.source {
            Source::Git(address) => (format!("now comes from git, at {}", code(address)), Some(&**address)),
            Source::Url(address) => (format!("now comes from {}", code(address)), Some(&**address)),
            Source::Path(path) if path.is_empty() => ("now comes from a local path".to_owned(), None),
            Source::Path(path) => (format!("now comes from the path {}", code(path)), Some(&**path)),
            _ if self.registry_names.contains(real_name) => return None,
            _ => (format!("is now the package {}", code(real_name)), Some(real_name)),
        };
        Some(Problem::new(Rule::DependencyLeftRegistry, detail, evidence))
    }

    /// A host such as GitHub has many owners, so a new version from another repository on it is no ordinary bump.
    fn changed_source(&self, package: &Package, sources: &AllowedSources<'_>) -> Option<Problem> {
        let Source::Git(address) = &package.source else { return None };
        let parsed = Address::parse(address);
        let is_same = |earlier: &&str| parsed.is_same_as(earlier);
        if self.addresses.is_empty()
            || sources.asked_for.contains(&**address)
            || self.addresses.iter().take(MAX_EARLIER_SOURCES).any(is_same)
        {
            return None;
        }
        let detail = format!("now comes from another repository, {}", code(address));
        Some(Problem::new(Rule::DependencyLeftRegistry, detail, Some(address)))
    }
}

/// What the base had for one version of a package.
struct VersionHistory<'a> {
    entries: &'a [Package],
    /// By the name of their archive.
    hashes: HashMap<&'a str, Vec<Hash<'a>>>,
}

impl<'a> VersionHistory<'a> {
    fn of(entries: &'a [Package]) -> Self {
        let mut hashes: HashMap<_, Vec<_>> = HashMap::new();
        let downloaded = entries.iter().filter(|it| !matches!(it.source, Source::Git(_) | Source::Path(_)));
        for archive in downloaded.flat_map(|package| &package.archives) {
            hashes
                .entry(&*archive.name)
                .or_default()
                .extend(archive.hashes().filter(|hash| hash.value != OMITTED_HASH));
        }
        Self { entries, hashes }
    }

    fn has_same_download(&self, package: &Package) -> bool {
        let is_same = |it: &Package| {
            (&it.real_name, &it.source, &it.archives, it.needs_no_hash)
                == (&package.real_name, &package.source, &package.archives, package.needs_no_hash)
        };
        self.entries.iter().any(is_same)
    }

    fn changed_address(&self, package: &Package, sources: &AllowedSources<'_>) -> Option<Problem> {
        let is_registry = package.source.is_registry();
        let address = package.source.address();
        // A registry's name and version stand for one archive. Elsewhere, the manifest says what is meant.
        if !is_registry && address.is_some_and(|address| sources.asked_for.contains(address)) {
            return None;
        }
        if let Some(foreign) = package
            .archives
            .iter()
            .find(|it| is_of_another_project(package, &it.name) && !self.hashes.contains_key(&*it.name))
            && !self.entries.is_empty()
        {
            let detail = format!("now has a file of another project, {}", code(&foreign.name));
            return Some(Problem::new(Rule::DependencyAddressChanged, detail, Some(&foreign.name)));
        }
        let is_git = |package: &Package| matches!(package.source, Source::Git(_));
        let comparable = self
            .entries
            .iter()
            .filter(|it| is_git(it) == is_git(package) && (it.source.is_registry() || !is_registry));
        let moved = |before: Vec<&str>, now: Option<&str>| {
            let (first, now) = before.first().zip(now)?;
            let parsed = Address::parse(now);
            if before.iter().any(|it| *it == now || parsed.is_same_as(it)) {
                return None;
            }
            let detail = format!("came from {}, and now comes from {}", code(first), code(now));
            Some(Problem::new(Rule::DependencyAddressChanged, detail, Some(now)))
        };
        let mut urls: HashMap<&str, Vec<&str>> = HashMap::new();
        for archive in comparable.clone().flat_map(|it| &it.archives) {
            urls.entry(&archive.name).or_default().extend(archive.url.as_deref());
        }
        (package.archives.iter().find_map(|it| moved(urls.get(&*it.name)?.clone(), it.url.as_deref())))
            .or_else(|| moved(comparable.filter_map(|it| it.source.address()).collect(), address))
    }

    fn changed_hash(&self, package: &Package) -> Option<Problem> {
        let is_same_url = self.entries.iter().any(|it| it.source == package.source);
        match package.source {
            Source::Git(_) | Source::Path(_) => return None,
            Source::Url(_) if !is_same_url => return None,
            _ if package.needs_no_hash && package.hashes().next().is_none() => return None,
            _ => {}
        }
        let mut known =
            package.archives.iter().filter_map(|it| Some((self.hashes.get(&*it.name)?, it))).peekable();
        if known.peek().is_some() {
            return known
                .find_map(|(before, archive)| compare_hashes(before, &Vec::from_iter(archive.hashes())));
        }
        // No archive kept its name. That is a change of format if one kept its hash.
        let before: HashSet<_> = self.hashes.values().flatten().copied().collect();
        if package.hashes().any(|hash| before.contains(&hash)) {
            return None;
        }
        compare_hashes(
            &Vec::from_iter(self.entries.iter().flat_map(Package::hashes).filter(|it| before.contains(it))),
            &Vec::from_iter(package.hashes()),
        )
    }
}

/// A Python index lets a project publish only files that start with its own name and a version.
fn is_of_another_project(package: &Package, file_name: &str) -> bool {
    let is_python_file = matches!(package.source, Source::Registry(_))
        && [".whl", ".tar.gz", ".zip"].iter().any(|end| file_name.ends_with(end));
    let starts_with_version = |rest: &str| rest.starts_with(|c: char| c.is_ascii_digit());
    is_python_file
        && !python_name(file_name)
            .strip_prefix(&format!("{}-", python_name(&package.name)))
            .is_some_and(starts_with_version)
}

/// Hashes of different algorithms cannot be compared, so a stronger one is accepted.
fn compare_hashes(before: &[Hash<'_>], now: &[Hash<'_>]) -> Option<Problem> {
    let known: HashSet<_> = before.iter().collect();
    let by_algorithm: HashMap<_, _> = before.iter().map(|hash| (hash.algorithm, hash)).collect();
    for hash in now.iter().filter(|hash| !known.contains(hash)) {
        if let Some(earlier) = by_algorithm.get(hash.algorithm) {
            let detail = format!("had the hash {}, and now has {}", code(earlier.value), code(hash.value));
            return Some(Problem::new(Rule::DependencyHashChanged, detail, Some(hash.value)));
        }
    }
    let strongest = before.iter().max_by_key(|hash| hash.bits())?;
    let detail = match now.iter().max_by_key(|hash| hash.bits()) {
        Some(hash) if hash.bits() >= strongest.bits() => return None,
        Some(_) => format!("lost its {}-bit hash, and has only a weaker one", strongest.bits()),
        None => "no longer has a hash".to_owned(),
    };
    Some(Problem::new(Rule::DependencyHashRemoved, detail, now.first().map(|hash| hash.value)))
}
