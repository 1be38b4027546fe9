//! Why a server's certificate was refused, from rustls's errors and from the output of child processes.

use std::error::Error;
use std::io;

/// Each message completes "cannot connect to SERVER: ".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum CertificateError {
    #[error(
        "its TLS certificate was issued by a CA that is not trusted; put that CA's certificate, and any \
         intermediate that the server does not send, in ca_file"
    )]
    UnknownIssuer,
    #[error(
        "it presents a CA certificate as its own TLS certificate, which ca_file cannot make acceptable; give the \
         server a certificate with CA:FALSE, and put the certificate of its issuer in ca_file"
    )]
    CaUsedAsServer,
    #[error("its TLS certificate has expired; renew it, or correct this machine's clock")]
    Expired,
    #[error("its TLS certificate is not valid yet; correct this machine's clock, or the issuer's")]
    NotValidYet,
    #[error(
        "its TLS certificate is for another host name; use a name that the certificate lists as a subject \
         alternative name, or reissue it with this one"
    )]
    WrongName,
    #[error(
        "its TLS certificate could not be verified; check that it is a server certificate, that it has not \
         expired, and that its issuer's certificate is in ca_file"
    )]
    Invalid,
}

/// How curl (on OpenSSL and on GnuTLS), Node and Claude Code say it, in lower case. The first match counts.
const PHRASES: &[(&str, CertificateError)] = &[
    ("certificate has expired", CertificateError::Expired),
    ("certificate is not yet valid", CertificateError::NotValidYet),
    ("certificate is not activated", CertificateError::NotValidYet),
    ("certificate subject name", CertificateError::WrongName),
    ("certificate hostname mismatch", CertificateError::WrongName),
    ("does not match certificate's altnames", CertificateError::WrongName),
    ("certificate signer not trusted", CertificateError::UnknownIssuer),
    ("unable to get local issuer certificate", CertificateError::UnknownIssuer),
    ("unable_to_verify_leaf_signature", CertificateError::UnknownIssuer),
    ("certificate comes from an authority", CertificateError::UnknownIssuer),
    ("self-signed certificate", CertificateError::UnknownIssuer),
    ("self signed certificate", CertificateError::UnknownIssuer),
    ("certificate verification failed", CertificateError::Invalid),
    ("server verification failed", CertificateError::Invalid),
    ("ssl certificate problem", CertificateError::Invalid),
    ("ssl certificate error", CertificateError::Invalid),
];

impl CertificateError {
    /// Looks through the causes of a failed request.
    pub fn cause_of(error: &(dyn Error + 'static)) -> Option<Self> {
        if let Some(rustls::Error::InvalidCertificate(error)) = error.downcast_ref() {
            return Some(Self::from(error));
        }
        // An I/O error's `source` skips the error that it wraps.
        match error.downcast_ref::<io::Error>().and_then(io::Error::get_ref) {
            Some(wrapped) => Self::cause_of(wrapped),
            None => Self::cause_of(error.source()?),
        }
    }

    /// Reads what git or a coding CLI printed.
    pub fn reported_in(message: &str) -> Option<Self> {
        let message = message.to_lowercase();
        PHRASES.iter().find(|(phrase, _)| message.contains(phrase)).map(|(_, error)| *error)
    }
}

impl From<&rustls::CertificateError> for CertificateError {
    fn from(error: &rustls::CertificateError) -> Self {
        use rustls::CertificateError as RustlsError;
        match error {
            // A CA that was made again under its old name gives a bad signature.
            RustlsError::UnknownIssuer | RustlsError::BadSignature => Self::UnknownIssuer,
            RustlsError::Expired | RustlsError::ExpiredContext { .. } => Self::Expired,
            RustlsError::NotValidYet | RustlsError::NotValidYetContext { .. } => Self::NotValidYet,
            RustlsError::NotValidForName | RustlsError::NotValidForNameContext { .. } => Self::WrongName,
            RustlsError::Other(other) if format!("{other:?}").contains("CaUsedAsEndEntity") => {
                Self::CaUsedAsServer
            }
            _ => Self::Invalid,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_build_of_git_is_understood() {
        for (message, error) in [
            (
                "SSL certificate problem: unable to get local issuer certificate",
                CertificateError::UnknownIssuer,
            ),
            ("SSL certificate problem: certificate has expired", CertificateError::Expired),
            ("SSL: no alternative certificate subject name matches target host", CertificateError::WrongName),
            ("server certificate verification failed. CAfile: none CRLfile: none", CertificateError::Invalid),
        ] {
            assert_eq!(CertificateError::reported_in(message), Some(error));
        }
        assert_eq!(CertificateError::reported_in("OpenSSL SSL_connect: Connection reset by peer"), None);
    }
}
