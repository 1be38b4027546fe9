//! Foundry's and Azure OpenAI's routes, and Entra's token services: the tenant's, and a managed identity's.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::{Call, Forward, KEY, Refusal, State, WORKLOAD_TOKEN, check_key, require};

pub const TENANT: &str = "acme-tenant";
pub const CLIENT_ID: &str = "client-of-tribunal";
pub const CLIENT_SECRET: &str = "client-secret-of-tribunal";
pub const IDENTITY_HEADER: &str = "secret-of-the-identity-endpoint";
const FOUNDRY: &str = "https://ai.azure.com/.default";
const COGNITIVE_SERVICES: &str = "https://cognitiveservices.azure.com/.default";

pub fn token_service(state: &mut State, call: &Call) -> Option<Response> {
    let lifetime = state.lifetime;
    if call.uri.path() == "/identity" {
        if state.lacks_identity || call.header("x-identity-header") != Some(IDENTITY_HEADER) {
            return Some(StatusCode::BAD_REQUEST.into_response());
        }
        let resource = call.query().remove("resource").unwrap_or_default();
        let expires = (chrono::Utc::now().timestamp() + lifetime as i64).to_string();
        let grant = |token: String| {
            Json(
                json!({ "access_token": token, "expires_on": expires, "token_type": "Bearer", "resource": resource }),
            )
        };
        return Some(state.issue(&format!("{resource}/.default")).map(grant).into_response());
    }
    if call.uri.path() != format!("/{TENANT}/oauth2/v2.0/token") {
        return None;
    }
    let secret = call.field("client_secret");
    let is_known = secret == CLIENT_SECRET || call.field("client_assertion") == WORKLOAD_TOKEN;
    if !is_known || call.field("client_id") != CLIENT_ID || call.field("grant_type") != "client_credentials" {
        let description = format!("AADSTS7000215: Invalid client secret {secret} provided.");
        let error = json!({ "error": "invalid_client", "error_description": description, "error_codes": [7_000_215] });
        return Some((StatusCode::UNAUTHORIZED, Json(error)).into_response());
    }
    let grant = |token: String| {
        Json(json!({ "access_token": token, "token_type": "Bearer", "expires_in": lifetime }))
    };
    Some(state.issue(&call.field("scope")).map(grant).into_response())
}

pub fn admit(state: &mut State, call: &Call) -> Result<Forward, Refusal> {
    let path = call.uri.path();
    let deployment =
        path.strip_prefix("/openai/deployments/").and_then(|rest| rest.strip_suffix("/chat/completions"));
    let (route, audience) = match path {
        "/anthropic/v1/messages" => ("/v1/messages", FOUNDRY),
        "/openai/v1/responses" => ("/v1/responses", FOUNDRY),
        "/openai/v1/chat/completions" => ("/v1/chat/completions", FOUNDRY),
        "/openai/responses" => ("/v1/responses", COGNITIVE_SERVICES),
        _ if deployment.is_some() => ("/v1/chat/completions", COGNITIVE_SERVICES),
        _ => return Err((404, "Resource not found".to_owned())),
    };
    let is_dated = audience == COGNITIVE_SERVICES;
    require(call.query().contains_key("api-version") == is_dated, 404, "Resource not found")?;
    let key = if route == "/v1/messages" { call.header("x-api-key") } else { call.header("api-key") };
    match (key, call.bearer()) {
        (Some(key), None) => check_key(key)?,
        (None, Some(KEY)) if path.starts_with("/openai/v1/") => {}
        (None, Some(token)) => state.check_token(token, audience)?,
        _ => return Err((401, "Expected one credential".to_owned())),
    }
    Ok(call.unchanged_to(route))
}
