//! The App's private key, with which octocrab signs a JWT for each request that the App makes as itself.

use std::ops::Range;

use chrono::Utc;
use http::StatusCode;
use jsonwebtoken::EncodingKey;
use octocrab::auth::{AppAuth, create_jwt};
use secrecy::{ExposeSecret, SecretString};
use tower::ServiceExt;

use super::Error;
use super::request::{Next, Request};
use super::response::Response;

/// octocrab's JWTs are valid in this range of seconds around our current time.
const VALID_SECONDS: Range<i64> = -60..540;

pub fn load_key(app_id: u64, pem: &SecretString) -> Result<AppAuth, Error> {
    // A key from an environment variable often has its line breaks escaped.
    let pem = pem.expose_secret().trim_start_matches('\u{feff}').replace("\\n", "\n");
    // A public key parses too, and fails only when it is used to sign.
    match EncodingKey::from_rsa_pem(pem.as_bytes()) {
        Ok(key) if create_jwt(app_id.into(), &key).is_ok() => Ok(AppAuth { app_id: app_id.into(), key }),
        _ => Err(Error::Settings(
            "github.private_key is not an RSA private key in PEM format; generate one on the App's settings \
             page and set github.private_key_file to the downloaded file"
                .to_owned(),
        )),
    }
}

/// The layer that turns a 401 into an error that blames either the key or the clock.
pub async fn explain_rejection((): (), request: Request, next: Next) -> Result<Response, Error> {
    let response = next.oneshot(request).await?;
    if response.http.status() == StatusCode::UNAUTHORIZED { Err(diagnose(&response)) } else { Ok(response) }
}

fn diagnose(response: &Response) -> Error {
    let message = response.message();
    let skew = (response.server_time() - Utc::now()).num_seconds();
    if !VALID_SECONDS.contains(&skew) || message.contains("('exp')") || message.contains("('iat')") {
        Error::Clock { message }
    } else {
        Error::Key { message }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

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
    fn an_invalid_key_is_not_quoted_in_the_error() {
        let error = load_key(1, &"hunter2".into()).err().unwrap().to_string();
        assert!(error.contains("github.private_key") && !error.contains("hunter2"), "{error}");
    }
}
