//! Requests that the App makes as itself, signed with its private key.

use chrono::Utc;
use http::StatusCode;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use secrecy::{ExposeSecret, SecretString};
use serde_json::json;

use super::Error;
use super::installation::Installation;
use super::response::Response;
use super::transport::Request;

/// GitHub allows ten minutes by its own clock; a minute is left at either end for drift.
const DRIFT_SECONDS: i64 = 60;
const LIFE_SECONDS: i64 = 600 - DRIFT_SECONDS;

pub struct Signer {
    pub app_id: u64,
    key: EncodingKey,
}

impl Signer {
    pub fn new(app_id: u64, pem: &SecretString) -> Result<Self, Error> {
        // A key that went through an environment variable often has its line breaks spelled out.
        let pem = pem.expose_secret().trim_start_matches('\u{feff}').replace("\\n", "\n");
        let signer = Self { app_id, key: EncodingKey::from_rsa_pem(pem.as_bytes()).map_err(|_| bad_key())? };
        // A public key parses as well, and fails only when it is asked to sign.
        signer.sign()?;
        Ok(signer)
    }

    fn sign(&self) -> Result<SecretString, Error> {
        let now = Utc::now().timestamp();
        let claims =
            json!({"iss": self.app_id.to_string(), "iat": now - DRIFT_SECONDS, "exp": now + LIFE_SECONDS});
        let jwt = jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key);
        jwt.map(SecretString::from).map_err(|_| bad_key())
    }

    pub async fn send(&self, installation: &Installation, request: &Request) -> Result<Response, Error> {
        let response = installation.send(request, &self.sign()?).await?;
        if response.status == StatusCode::UNAUTHORIZED { Err(diagnose(&response)) } else { Ok(response) }
    }
}

fn bad_key() -> Error {
    Error::Settings(
        "github.private_key is not an RSA private key in PEM form; generate one on the App's settings page \
         and name the downloaded file in github.private_key_file"
            .to_owned(),
    )
}

fn diagnose(response: &Response) -> Error {
    let message = response.message();
    let drift = (response.now() - Utc::now()).num_seconds();
    let in_time = (-DRIFT_SECONDS..LIFE_SECONDS).contains(&drift);
    if !in_time || message.contains("('exp')") || message.contains("('iat')") {
        Error::Clock { message }
    } else {
        Error::Key { message }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::github::response::tests::response;

    #[test]
    fn a_rejected_signature_is_blamed_on_the_key_or_the_clock() {
        let rejected = |headers, message| diagnose(&response(401, headers, json!({"message": message})));
        assert!(matches!(rejected(&[], "A JSON web token could not be decoded"), Error::Key { .. }));
        let future = "'Expiration time' claim ('exp') is too far in the future";
        assert!(matches!(rejected(&[], future), Error::Clock { .. }));
        let long_ago = [("date", "Sun, 09 Sep 2001 01:46:40 GMT")];
        assert!(matches!(rejected(&long_ago, "Bad credentials"), Error::Clock { .. }));
    }

    #[test]
    fn text_that_is_no_key_is_refused_without_being_quoted() {
        let error = Signer::new(1, &"hunter2".into()).err().unwrap().to_string();
        assert!(error.contains("github.private_key") && !error.contains("hunter2"), "{error}");
    }
}
