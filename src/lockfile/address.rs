//! The addresses in lock files, reduced to what decides where code comes from.

use url::Url;

const CRATES_IO_GIT_INDEX: &str = "https://github.com/rust-lang/crates.io-index";

/// Where package managers download from unless they are told otherwise.
pub const PUBLIC_HOSTS: [&str; 4] =
    ["index.crates.io", "registry.npmjs.org", "pypi.org", "files.pythonhosted.org"];

/// Where pnpm gets the Node.js that a project pins. Nobody else can publish there.
pub const RUNTIME_HOSTS: [&str; 2] = ["nodejs.org", "unofficial-builds.nodejs.org"];

/// npm's manifests name a repository on these as `owner/name`.
pub const SHORTHAND_HOSTS: [&str; 3] = ["github.com", "gitlab.com", "bitbucket.org"];

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    pub protocol: String,
    /// With its port, unless that is the protocol's default.
    pub host: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub origin: Origin,
    /// Without a slash or `.git` at its end.
    pub path: String,
}

impl Address {
    /// An address that cannot be parsed becomes a host of its own, so that it is never taken for a known one.
    pub fn parse(text: &str) -> Self {
        let text = text.trim();
        let text = ["git+", "sparse+"].iter().find_map(|prefix| text.strip_prefix(prefix)).unwrap_or(text);
        let text = if text == CRATES_IO_GIT_INDEX { "https://index.crates.io" } else { text };
        let url = Url::parse(text).ok().or_else(|| scp_style(text));
        let Some((url, host)) = url.as_ref().and_then(|url| Some((url, url.host_str()?.to_lowercase())))
        else {
            let origin =
                Origin { protocol: String::new(), host: text.split('#').next().unwrap_or(text).to_owned() };
            return Self { origin, path: String::new() };
        };
        let host = match (host.as_str(), url.port()) {
            ("registry.yarnpkg.com", None) => "registry.npmjs.org".to_owned(),
            (_, None) => host,
            (_, Some(port)) => format!("{host}:{port}"),
        };
        // npm switches between the two for these hosts by itself.
        let is_like_https = url.scheme() == "ssh" && SHORTHAND_HOSTS.contains(&host.as_str());
        let protocol = if is_like_https { "https" } else { url.scheme() }.to_owned();
        let path =
            url.path().trim_end_matches('/').trim_end_matches(".git").replace("%2f", "/").replace("%2F", "/");
        Self { origin: Origin { protocol, host }, path }
    }

    /// This address, and the same over HTTPS, which is never the weaker.
    pub fn with_upgrade(self) -> [Self; 2] {
        let origin = Origin { protocol: "https".to_owned(), host: self.origin.host.clone() };
        [Self { origin, path: self.path.clone() }, self]
    }

    /// Whether this is the `earlier` address, or its upgrade to HTTPS.
    pub fn is_same_as(&self, earlier: &str) -> bool {
        Self::parse(earlier).with_upgrade().contains(self)
    }

    /// Whether a manifest's `text`, in lower case, names this whole address. Its host alone is in too many other links.
    pub fn is_named_in(&self, text: &str) -> bool {
        let Origin { protocol, host } = &self.origin;
        let path = self.path.to_lowercase();
        let repository = path.trim_start_matches('/');
        match protocol.as_str() {
            "https" if SHORTHAND_HOSTS.contains(&host.as_str()) => {
                repository.contains('/') && has_whole(text, repository)
            }
            "https" | "ssh" => {
                has_whole(text, &format!("{host}{path}")) || has_whole(text, &format!("{host}:{repository}"))
            }
            _ => text.contains(&format!("{protocol}://")) && has_whole(text, &format!("{host}{path}")),
        }
    }
}

/// The host of an address, under the one name that a public registry has here.
pub fn host_of(address: &str) -> String {
    Address::parse(address).origin.host
}

/// Such as `git@example.com:acme/shop.git`, with or without `ssh://`.
fn scp_style(text: &str) -> Option<Url> {
    let (host, path) = text.trim_start_matches("ssh://").split_once(':')?;
    if !host.contains('@') || host.contains('/') {
        return None;
    }
    Url::parse(&format!("ssh://{host}/{path}")).ok()
}

/// Whether `part` is in `text`, and not as a piece of a longer name.
pub fn has_whole(text: &str, part: &str) -> bool {
    let is_in_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_' | '.');
    text.match_indices(part).any(|(start, _)| {
        let after = text.get(start + part.len()..).unwrap_or_default();
        let after = after.strip_prefix(".git").unwrap_or(after);
        !text.get(..start).unwrap_or_default().ends_with(is_in_name) && !after.starts_with(is_in_name)
    })
}
