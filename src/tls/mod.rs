//! Which certificate authorities outgoing connections trust, and what is wrong when a server's certificate is refused.

mod error;
mod roots;

pub use error::CertificateError;
pub use roots::Roots;
