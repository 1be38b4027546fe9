//! Vertex's routes, and Google's token services: the metadata server, OAuth and the security token service.

use aws_lc_rs::signature::{RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::{Call, Forward, KEY, Refusal, State, WORKLOAD_TOKEN, check_key, require};

pub const REFRESH_TOKEN: &str = "refresh-token-of-the-operator";
const SCOPE: &str = "https://www.googleapis.com/auth/cloud-platform";
const LOCATION: &str = "/v1/projects/acme-ai/locations/us-east5";

pub fn token_service(state: &mut State, call: &Call) -> Option<Response> {
    let is_known =
        call.field("refresh_token") == REFRESH_TOKEN || call.field("subject_token") == WORKLOAD_TOKEN;
    let scope = match call.uri.path() {
        "/computeMetadata/v1/instance/service-accounts/default/token" if !state.lacks_identity => {
            if call.header("metadata-flavor") != Some("Google") {
                return Some(StatusCode::FORBIDDEN.into_response());
            }
            call.query().remove("scopes").unwrap_or_default()
        }
        path if path.starts_with("/computeMetadata/") => return Some(StatusCode::NOT_FOUND.into_response()),
        "/token" if is_known => SCOPE.to_owned(),
        "/token" => {
            let error = json!({ "error": "invalid_grant", "error_description": "Token has been expired or revoked." });
            return Some((StatusCode::BAD_REQUEST, Json(error)).into_response());
        }
        _ => return None,
    };
    let lifetime = state.lifetime;
    let grant = |token: String| {
        let body = Json(json!({
            "access_token": token, "token_type": "Bearer", "expires_in": lifetime,
            "issued_token_type": "urn:ietf:params:oauth:token-type:access_token",
        }));
        ([("metadata-flavor", "Google")], body)
    };
    Some(state.issue(&scope).map(grant).into_response())
}

pub fn admit(state: &mut State, call: &Call) -> Result<Forward, Refusal> {
    let (path, key) = (call.uri.path(), call.header("x-goog-api-key"));
    match (key, call.bearer()) {
        (Some(key), None) => {
            require(path.contains("/publishers/google/"), 401, "API keys are not supported by this API")?;
            check_key(key)?;
        }
        (None, Some(KEY)) => {}
        (None, Some(token)) if token.contains('.') => check_self_signed(state, token)?,
        (None, Some(token)) => state.check_token(token, SCOPE)?,
        _ => return Err((401, "Expected one credential".to_owned())),
    }
    let not_found = || (404, "The requested URL was not found".to_owned());
    let without_project = path.strip_prefix("/v1").filter(|_| key.is_some());
    let route = path.strip_prefix(LOCATION).or(without_project).ok_or_else(not_found)?;
    if let Some(target) = route.strip_prefix("/publishers/anthropic/models/") {
        return claude(call, target);
    }
    if let Some(target) = route.strip_prefix("/publishers/google/models/") {
        let query = call.uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        return Ok(call.unchanged_to(&format!("/v1beta/models/{target}{query}")));
    }
    match route {
        "/publishers/openai/v1/responses" => Ok(call.unchanged_to("/v1/responses")),
        "/endpoints/openapi/chat/completions" => Ok(call.unchanged_to("/v1/chat/completions")),
        _ => Err(not_found()),
    }
}

/// A service account's key signs its own tokens.
fn check_self_signed(state: &State, token: &str) -> Result<(), Refusal> {
    let decode = |part: &str| URL_SAFE_NO_PAD.decode(part).unwrap();
    let (text, signature) = token.rsplit_once('.').unwrap();
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, &state.service_account_key);
    require(key.verify(text.as_bytes(), &decode(signature)).is_ok(), 401, "Invalid JWT signature")?;
    let claims: Value = serde_json::from_slice(&decode(text.split_once('.').unwrap().1)).unwrap();
    let is_current = claims["exp"].as_i64() > Some(chrono::Utc::now().timestamp());
    require(is_current && claims["scope"] == SCOPE, 401, "Invalid JWT claims")
}

fn claude(call: &Call, target: &str) -> Result<Forward, Refusal> {
    let (model, method) = target.rsplit_once(':').unwrap_or_default();
    let mut body = call.json();
    let expected = if body["stream"] == true { "streamRawPredict" } else { "rawPredict" };
    require(method == expected, 400, "The method does not match `stream`")?;
    require(body["model"].is_null(), 400, "model: Extra inputs are not permitted")?;
    let version = body.as_object_mut().and_then(|body| body.remove("anthropic_version")).unwrap_or_default();
    require(
        version == "vertex-2023-10-16" || version == "2026-10-21",
        400,
        "anthropic_version: Field required",
    )?;
    body["model"] = json!(model);
    Ok(Forward { path: "/v1/messages".to_owned(), body, as_event_stream: false })
}
