//! Why a cloud's standard credentials could not be loaded, and what the operator can do about it.

use crate::llm::{Error, RetryPolicy};
use crate::tls::CertificateError;

/// What to tell the operator about one cloud's credentials.
pub struct Help {
    /// Whose credentials they are.
    pub name: &'static str,
    /// The next step when there are none, or the token service refuses them.
    pub when_unusable: &'static str,
    /// The next step when the model's API answers 401 or 403.
    pub when_denied: &'static str,
    /// Whether the library that fetches tokens trusts `ca_file`.
    pub takes_ca_file: bool,
}

/// Each text is a library's error message, and may hold a secret.
#[derive(Debug)]
pub enum CredentialError {
    Missing(String),
    Rejected(String),
    /// The token service is down or slow.
    Unavailable(String),
    Certificate(CertificateError),
}

impl CredentialError {
    /// `quote` removes secrets from a cause and shortens it.
    pub fn explain(self, help: &Help, quote: impl Fn(&str) -> String) -> Error {
        let Help { name, when_unusable, .. } = help;
        let policy = match self {
            Self::Unavailable(_) => RetryPolicy::Retry { after: None },
            Self::Missing(_) | Self::Rejected(_) | Self::Certificate(_) => RetryPolicy::GiveUp,
        };
        let reason = match self {
            Self::Missing(cause) => {
                format!("no {name} credentials were found; {when_unusable} ({})", quote(&cause))
            }
            Self::Rejected(cause) => {
                format!("the {name} credentials could not be used ({}); {when_unusable}", quote(&cause))
            }
            Self::Unavailable(cause) => {
                format!("the {name} token service is unavailable ({})", quote(&cause))
            }
            Self::Certificate(problem) if help.takes_ca_file => {
                format!("cannot connect to the {name} token service: {problem}")
            }
            Self::Certificate(problem) => format!(
                "cannot connect to the {name} token service: {problem}. This service does not use ca_file, so \
                 install the CA on the system or in SSL_CERT_FILE instead"
            ),
        };
        Error::new(policy, false, reason)
    }
}

/// An error, and each of its causes in turn.
pub(super) fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |cause| (*cause).source())
}

/// What the causes say, from the innermost, which says the most.
pub(super) fn describe(error: &(dyn std::error::Error + 'static)) -> String {
    let mut texts: Vec<_> = causes(error).map(ToString::to_string).collect();
    texts.dedup();
    texts.reverse();
    texts.join("; ")
}
