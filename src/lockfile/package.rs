//! A locked package, in the same terms for every format.

/// Stands for the checksum that Yarn leaves out for a package of one platform. That is no loss where the algorithm changes too.
pub const OMITTED_HASH: &str = "none";
/// The name of the archive for a Go module's `go.mod`, which has a hash of its own.
pub const GO_MOD: &str = "go.mod";

/// Its texts are boxed, since a large file has hundreds of thousands.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Package {
    /// The name under which it is installed.
    pub name: Box<str>,
    pub version: Box<str>,
    /// Its name in the registry, if it is installed under an alias.
    pub real_name: Option<Box<str>>,
    pub source: Source,
    pub archives: Box<[Archive]>,
    /// Its package manager records no hash for it, as for one that is bundled in another.
    pub needs_no_hash: bool,
    /// Absent if the format does not say.
    pub has_install_script: Option<bool>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    /// A registry that the lock file does not name.
    #[default]
    UnnamedRegistry,
    Registry(Box<str>),
    /// One archive, outside any registry.
    Url(Box<str>),
    /// An address, with the commit after `#`.
    Git(Box<str>),
    /// Empty for a member of the project, where the format gives no path.
    Path(Box<str>),
}

/// A file that is downloaded. A Python package has several.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Archive {
    /// Empty in formats that have one for each package.
    pub name: Box<str>,
    pub url: Option<Box<str>>,
    /// Such as `sha256:ab12`, or `sha1-qxI= sha512-3a81`.
    pub hashes: Box<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Hash<'a> {
    pub algorithm: &'a str,
    /// In hex or base64, as the format has it.
    pub value: &'a str,
}

impl Package {
    pub fn new(name: &str, version: &str, source: Source) -> Self {
        Self { name: name.into(), version: version.into(), source, ..Self::default() }
    }

    /// For formats that have one archive for each package.
    pub fn with_archive(self, url: Option<&str>, hashes: &str) -> Self {
        let archive = Archive { name: "".into(), url: url.map(Into::into), hashes: hashes.into() };
        Self { archives: Box::new([archive]), ..self }
    }

    pub fn registry_name(&self) -> &str {
        self.real_name.as_deref().unwrap_or(&self.name)
    }

    /// `go.sum` has a hash for each `go.mod` that Go has looked at, whether or not its module is built.
    pub fn is_metadata(&self) -> bool {
        !self.archives.is_empty() && self.archives.iter().all(|archive| &*archive.name == GO_MOD)
    }

    pub fn hashes(&self) -> impl Iterator<Item = Hash<'_>> {
        self.archives.iter().flat_map(Archive::hashes)
    }

    /// The addresses of its archives, and then of its source.
    pub fn addresses(&self) -> impl Iterator<Item = &str> {
        self.archives.iter().filter_map(|archive| archive.url.as_deref()).chain(self.source.address())
    }
}

impl Source {
    pub fn is_registry(&self) -> bool {
        matches!(self, Self::UnnamedRegistry | Self::Registry(_))
    }

    pub fn address(&self) -> Option<&str> {
        match self {
            Self::Registry(address) | Self::Url(address) | Self::Git(address) => Some(address),
            Self::UnnamedRegistry | Self::Path(_) => None,
        }
    }
}

impl Archive {
    /// What is in no known form protects nothing, and is left out.
    pub fn hashes(&self) -> impl Iterator<Item = Hash<'_>> {
        let hashes = self.hashes.split_whitespace().filter_map(|hash| hash.split_once([':', '-']));
        hashes
            .map(|(algorithm, value)| Hash { algorithm, value })
            .filter(|hash| hash.bits() > 0 && !hash.value.is_empty())
    }
}

impl Hash<'_> {
    pub fn bits(&self) -> u32 {
        match self.algorithm {
            "md5" => 128,
            "sha1" | "sha1hex" => 160,
            "sha256" | "h1" => 256,
            "sha384" => 384,
            "sha512" => 512,
            algorithm if algorithm.starts_with("yarn") => 512,
            _ => 0,
        }
    }
}

/// The one spelling that Python's package indexes give a name.
pub fn python_name(name: &str) -> String {
    name.to_lowercase().replace(['_', '.'], "-")
}

/// The packages of one lock file, sorted by name and version. One version can have several entries.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Packages(Vec<Package>);

impl Packages {
    pub fn new(mut packages: Vec<Package>) -> Self {
        packages.iter_mut().for_each(|package| package.archives.sort_unstable());
        packages.sort_unstable();
        packages.dedup();
        packages.shrink_to_fit();
        Self(packages)
    }

    pub fn all(&self) -> &[Package] {
        &self.0
    }

    pub fn named(&self, name: &str) -> &[Package] {
        equal_range(&self.0, name, |package| &package.name)
    }

    pub fn at_version(&self, name: &str, version: &str) -> &[Package] {
        equal_range(self.named(name), version, |package| &package.version)
    }
}

fn equal_range<'a>(sorted: &'a [Package], wanted: &str, key: fn(&Package) -> &str) -> &'a [Package] {
    &sorted[sorted.partition_point(|it| key(it) < wanted)..sorted.partition_point(|it| key(it) <= wanted)]
}
