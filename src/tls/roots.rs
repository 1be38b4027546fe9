//! The system's root certificates, with those of the operator's `ca_file` added.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustls::RootCertStore;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

const MAX_FILE_BYTES: u64 = 4 << 20;
/// Either one replaces the system's roots for this process.
const ROOT_VARIABLES: [&str; 2] = ["SSL_CERT_FILE", "SSL_CERT_DIR"];

#[derive(Clone, Debug, Default)]
pub struct Roots {
    added: Arc<[CertificateDer<'static>]>,
}

impl Roots {
    /// The error says what is wrong with the file, without naming it.
    pub fn with_file(file: &Path) -> Result<Self, String> {
        let pem = read(file).map_err(|error| format!("cannot be read: {error}"))?;
        let added: Vec<_> = CertificateDer::pem_slice_iter(&pem)
            .collect::<Result<_, _>>()
            .map_err(|_| "is not valid PEM; export the CA's certificate again")?;
        if added.is_empty() {
            return Err(
                "holds no certificate; it must be in PEM form, with a BEGIN CERTIFICATE line".to_owned()
            );
        }
        for (index, certificate) in added.iter().enumerate() {
            if RootCertStore::empty().add(certificate.clone()).is_err() {
                return Err(format!("holds a damaged certificate (number {}); export it again", index + 1));
            }
        }
        Ok(Self { added: added.into() })
    }

    /// For a client that trusts these roots. It follows no redirect, which could carry a credential to an address
    /// that the operator never named.
    pub fn client_builder(&self) -> reqwest::ClientBuilder {
        let convert = |der: &CertificateDer<'_>| reqwest::Certificate::from_der(der).ok();
        let builder = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        // The verifier of macOS does not read these variables.
        if cfg!(target_os = "macos") && ROOT_VARIABLES.into_iter().any(|name| path_in(name).is_some()) {
            let named = rustls_native_certs::load_native_certs().certs;
            return builder.tls_certs_only(named.iter().chain(self.added.iter()).filter_map(convert));
        }
        builder.tls_certs_merge(self.added.iter().filter_map(convert))
    }

    /// All the roots as one PEM file's text, for a child process. Nothing if the system's own are all there is.
    ///
    /// Children differ in which variables they read, and in whether a file replaces their roots or adds to them. One
    /// whole file means the same to all. It includes the file that the child's own `variable` names already.
    pub fn bundle(&self, variable: &str) -> Option<String> {
        if self.added.is_empty() && ROOT_VARIABLES.into_iter().all(|name| path_in(name).is_none()) {
            return None;
        }
        let mut certificates = rustls_native_certs::load_native_certs().certs;
        certificates.extend(self.added.iter().cloned());
        if let Some(pem) = path_in(variable).and_then(|file| read(Path::new(&file)).ok()) {
            certificates.extend(CertificateDer::pem_slice_iter(&pem).flatten());
        }
        Some(certificates.iter().map(|der| to_pem(der)).collect())
    }
}

fn path_in(variable: &str) -> Option<std::ffi::OsString> {
    std::env::var_os(variable).filter(|value| !value.is_empty())
}

fn read(file: &Path) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(file)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    // Editors on Windows start a file with a byte-order mark.
    Ok(bytes.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(&bytes).to_vec())
}

fn to_pem(der: &[u8]) -> String {
    // 48 bytes make a line of 64 characters.
    let lines: Vec<_> = der.chunks(48).map(|line| STANDARD.encode(line)).collect();
    format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", lines.join("\n"))
}
