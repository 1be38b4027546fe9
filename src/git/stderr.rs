//! Reads the cause of a failure from git's error output, since its exit code is the same for every cause.
//!
//! The output holds names of repositories, hosts, branches and files, and text from the server. So a phrase counts only
//! at the place in a line where git or curl writes it.

use crate::tls::CertificateError;

/// Stands in for git's own message, which speaks of a missing user name.
pub const TOKEN_REFUSED: &str =
    "the server refused the token; check that the App may read the repository's contents";

/// How curl's and git's messages about a network failure start, in lower case.
const NETWORK_FAILURES: &[&str] = &[
    "failed to connect",
    "failed connect",
    "couldn't connect",
    "could not connect",
    "could not resolve",
    "couldn't resolve",
    "resolving timed out",
    "connection time",
    "connection reset",
    "operation timed out",
    "operation too slow",
    "proxy connect aborted",
    "empty reply",
    "recv failure",
    "send failure",
    "transfer closed",
    "http/2 stream",
    "ssl connection timeout",
    "openssl ssl_",
    "tls connect error",
    "gnutls recv error",
    "gnutls_handshake() failed",
    "early eof",
    "the remote end hung up",
    "unexpected disconnect",
];

/// What precedes an HTTP status, from the server or from a proxy.
const STATUS_PREFIXES: &[&str] = &[
    "The requested URL returned error: ",
    "HTTP ",
    "CONNECT tunnel failed, response ",
    "Received HTTP code ",
];

const CORRUPTION: &[&str] =
    &["corrupt", "bad object", "bad config", "packfile", "is empty", "necessary objects", "unresolved delta"];

const DISK_FULL: &[&str] = &[": No space left on device", ": Disk quota exceeded", ". Out of diskspace"];

#[derive(Clone, Copy)]
pub struct Stderr<'a>(pub &'a str);

impl<'a> Stderr<'a> {
    /// The server is down, unreachable or rate limiting.
    pub fn is_outage(self) -> bool {
        // After an error status, git also reports that the connection closed.
        if let Some(status) = self.causes().find_map(http_status) {
            return matches!(status, 408 | 429 | 500..);
        }
        let mut causes = self.causes().map(str::to_ascii_lowercase);
        causes.any(|cause| NETWORK_FAILURES.iter().any(|start| cause.starts_with(start)))
    }

    /// The request failed at the server or on the way there, so the local repository is not at fault.
    pub fn is_remote_failure(self) -> bool {
        let starts = ["unable to access 'http", "repository '", "RPC failed; ", TOKEN_REFUSED];
        self.lines().any(|line| starts.iter().any(|start| line.starts_with(start)))
    }

    pub fn certificate_error(self) -> Option<CertificateError> {
        if self.is_outage() {
            return None;
        }
        self.lines().filter_map(curl_message).find_map(CertificateError::reported_in)
    }

    pub fn is_stale_push(self) -> bool {
        self.lines().any(|line| line.starts_with("! [rejected]") && line.ends_with(" (stale info)"))
    }

    pub fn is_refused_push(self) -> bool {
        self.0 == TOKEN_REFUSED
            || self.causes().any(|cause| http_status(cause) == Some(403))
            || self
                .lines()
                .any(|line| line.starts_with("! [rejected]") || line.starts_with("! [remote rejected]"))
    }

    pub fn needs_credentials(self) -> bool {
        self.lines().any(|line| line.starts_with("could not read Username"))
    }

    pub fn missing_ref(self) -> Option<&'a str> {
        self.lines().find_map(|line| line.strip_prefix("couldn't find remote ref "))
    }

    pub fn is_disk_full(self) -> bool {
        self.lines().any(|line| DISK_FULL.iter().any(|end| line.ends_with(end)))
    }

    /// These messages have no fixed form, so names are removed first. URLs, refs and paths all hold a slash, and only
    /// the status line of a ref has a bare branch name.
    pub fn is_corruption(self) -> bool {
        self.lines().filter(|line| !line.starts_with("! ")).any(|line| {
            let words: Vec<_> = line.split(' ').filter(|word| !word.contains('/')).collect();
            CORRUPTION.iter().any(|phrase| words.join(" ").contains(phrase))
        })
    }

    /// Git's own lines, without their labels.
    fn lines(self) -> impl Iterator<Item = &'a str> {
        let labels = ["fatal: ", "error: ", "fetch-pack: ", "send-pack: "];
        let own = self.0.lines().map(str::trim).filter(|line| !line.starts_with("remote:"));
        own.map(move |line| labels.iter().find_map(|label| line.strip_prefix(label)).unwrap_or(line))
    }

    fn causes(self) -> impl Iterator<Item = &'a str> {
        self.lines().map(|line| curl_message(line).unwrap_or(line))
    }
}

/// The message in `unable to access 'URL': MESSAGE` or `RPC failed; [HTTP 502 ]curl 22 MESSAGE`.
fn curl_message(line: &str) -> Option<&str> {
    if let Some(rest) = line.strip_prefix("unable to access '") {
        return Some(rest.split_once("': ")?.1);
    }
    let rest = line.strip_prefix("RPC failed; ")?;
    match rest.strip_prefix("curl ") {
        Some(numbered) => Some(numbered.split_once(' ')?.1),
        None => Some(rest),
    }
}

fn http_status(cause: &str) -> Option<u16> {
    STATUS_PREFIXES.iter().find_map(|prefix| cause.strip_prefix(prefix))?.get(..3)?.parse().ok()
}
