//! Checks `X-Hub-Signature-256`.

use hmac::{Hmac, KeyInit, Mac};
use secrecy::{ExposeSecret, SecretString};
use sha2::Sha256;

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SignatureError {
    #[error("the X-Hub-Signature-256 header is missing; give the App's webhook a secret")]
    Missing,
    #[error(
        "the X-Hub-Signature-256 header is not a signature, which is `sha256=` and 64 hexadecimal digits"
    )]
    Malformed,
    #[error("the signature does not match the body; github.webhook_secret must be the App's webhook secret")]
    Mismatch,
}

/// `body` is the request's bytes as they came. The comparison takes the same time wherever the two differ.
pub fn verify(secret: &SecretString, body: &[u8], header: Option<&[u8]>) -> Result<(), SignatureError> {
    let digits =
        header.ok_or(SignatureError::Missing)?.strip_prefix(b"sha256=").ok_or(SignatureError::Malformed)?;
    let mut claimed = [0; 32];
    hex::decode_to_slice(digits, &mut claimed).map_err(|_| SignatureError::Malformed)?;
    let mac = Hmac::<Sha256>::new_from_slice(secret.expose_secret().as_bytes());
    let mac = mac.map_err(|_| SignatureError::Mismatch)?;
    mac.chain_update(body).verify_slice(&claimed).map_err(|_| SignatureError::Mismatch)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example in GitHub's "Validating webhook deliveries".
    const SECRET: &str = "It's a Secret to Everybody";
    const BODY: &str = "Hello, World!";
    const DIGITS: &str = "757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";

    fn check(secret: &str, body: &str, header: &str) -> Result<(), SignatureError> {
        verify(&secret.into(), body.as_bytes(), Some(header.as_bytes()))
    }

    #[test]
    fn githubs_example_verifies() {
        assert_eq!(check(SECRET, BODY, &format!("sha256={DIGITS}")), Ok(()));
    }

    #[test]
    fn another_secret_or_one_more_byte_does_not() {
        let header = format!("sha256={DIGITS}");
        assert_eq!(check("another secret", BODY, &header), Err(SignatureError::Mismatch));
        assert_eq!(check(SECRET, "Hello, World!\n", &header), Err(SignatureError::Mismatch));
    }

    #[test]
    fn only_a_whole_sha256_signature_is_considered() {
        assert_eq!(verify(&SECRET.into(), BODY.as_bytes(), None), Err(SignatureError::Missing));
        let others =
            [format!("sha1={DIGITS}"), format!("sha256={DIGITS}00"), format!("sha256={}", "é".repeat(32))];
        for header in
            ["", "sha256=", "sha256=757107ea", DIGITS].into_iter().chain(others.iter().map(|h| &**h))
        {
            assert_eq!(check(SECRET, BODY, header), Err(SignatureError::Malformed), "{header}");
        }
    }
}
