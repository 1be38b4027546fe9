//! Writes lock files of every format, laid out as their package managers do.

use serde_json::{Map, json};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Cargo,
    Npm,
    Pnpm,
    Yarn,
    Berry,
    Go,
    Uv,
    Poetry,
}

#[derive(Clone, Debug)]
pub struct Locked {
    pub name: String,
    pub version: String,
    /// Without its algorithm.
    pub hash: String,
    /// In place of the public registry's.
    pub host: Option<&'static str>,
}

pub fn locked(name: &str, version: &str, hash: &str) -> Locked {
    Locked { name: name.into(), version: version.into(), hash: hash.into(), host: None }
}

impl Format {
    pub const ALL: [Self; 8] =
        [Self::Cargo, Self::Npm, Self::Pnpm, Self::Yarn, Self::Berry, Self::Go, Self::Uv, Self::Poetry];

    pub fn file_name(self) -> &'static str {
        match self {
            Self::Cargo => "Cargo.lock",
            Self::Npm => "package-lock.json",
            Self::Pnpm => "pnpm-lock.yaml",
            Self::Yarn | Self::Berry => "yarn.lock",
            Self::Go => "go.sum",
            Self::Uv => "uv.lock",
            Self::Poetry => "poetry.lock",
        }
    }

    pub fn write(self, packages: &[Locked]) -> String {
        let opening = match self {
            Self::Npm => return npm(packages),
            Self::Cargo => "version = 4\n\n",
            Self::Pnpm => "lockfileVersion: '9.0'\n\npackages:\n\n",
            Self::Yarn => "# yarn lockfile v1\n\n\n",
            Self::Berry => "__metadata:\n  version: 8\n  cacheKey: 10c0\n\n",
            Self::Uv => "version = 1\n\n",
            Self::Go | Self::Poetry => "",
        };
        opening.to_owned() + &packages.iter().map(|package| self.entry(package)).collect::<String>()
    }

    fn entry(self, package: &Locked) -> String {
        let Locked { name, version, hash, host } = package;
        let table = format!("[[package]]\nname = \"{name}\"\nversion = \"{version}\"\n");
        let tarball = tarball(package);
        let wheel = format!("{name}-{version}-py3-none-any.whl");
        let if_moved = |text: String| if host.is_some() { text } else { String::new() };
        match self {
            Self::Cargo => {
                let index = host
                    .map_or("registry+https://github.com/rust-lang/crates.io-index".into(), |host| {
                        format!("sparse+https://{host}/")
                    });
                format!(
                    "{table}source = \"{index}\"\nchecksum = \"{hash}\"\ndependencies = [\n \"base\",\n]\n\n"
                )
            }
            Self::Pnpm => {
                let address = if_moved(format!(", tarball: {tarball}"));
                format!(
                    "  '{name}@{version}':\n    resolution: {{integrity: sha512-{hash}{address}}}\n    engines: {{node: '>=18'}}\n\n"
                )
            }
            Self::Yarn => format!(
                "\"{name}@^{version}\":\n  version \"{version}\"\n  resolved \"{tarball}\"\n  integrity sha512-{hash}\n  dependencies:\n    base \"^1.0.0\"\n\n"
            ),
            Self::Berry => {
                let address =
                    if_moved(format!("::__archiveUrl={}", tarball.replace(':', "%3A").replace('/', "%2F")));
                format!(
                    "\"{name}@npm:^{version}\":\n  version: {version}\n  resolution: \"{name}@npm:{version}{address}\"\n  checksum: 10c0/{hash}\n  languageName: node\n  linkType: hard\n\n"
                )
            }
            Self::Go => {
                format!("{name} v{version} h1:{hash}\n{name} v{version}/go.mod h1:{}=\n", "m".repeat(43))
            }
            Self::Uv => format!(
                "{table}source = {{ registry = \"https://pypi.org/simple\" }}\nwheels = [\n    {{ url = \"https://{}/packages/{wheel}\", hash = \"sha256:{hash}\", size = 1 }},\n]\n\n",
                host.unwrap_or("files.pythonhosted.org")
            ),
            Self::Poetry => {
                let source = if_moved(format!(
                    "[package.source]\ntype = \"legacy\"\nurl = \"https://{}/simple\"\n\n",
                    host.unwrap_or_default()
                ));
                format!(
                    "{table}optional = false\nfiles = [\n    {{file = \"{wheel}\", hash = \"sha256:{hash}\"}},\n]\n\n{source}"
                )
            }
            Self::Npm => unreachable!(),
        }
    }
}

fn tarball(Locked { name, version, host, .. }: &Locked) -> String {
    let unscoped = name.rsplit('/').next().unwrap_or(name);
    format!("https://{}/{name}/-/{unscoped}-{version}.tgz", host.unwrap_or("registry.npmjs.org"))
}

fn npm(packages: &[Locked]) -> String {
    let entry = |it: &Locked| {
        let entry = json!({ "version": it.version, "resolved": tarball(it), "integrity": format!("sha512-{}", it.hash) });
        (format!("node_modules/{}", it.name), entry)
    };
    format!(
        "{:#}\n",
        json!({ "lockfileVersion": 3, "packages": packages.iter().map(entry).collect::<Map<_, _>>() })
    )
}
