//! Bedrock's routes, and AWS's sources of credentials: the instance's metadata, the container's endpoint and STS.

use std::collections::BTreeMap;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chrono::{NaiveDateTime, SecondsFormat, TimeDelta, Utc};
use serde_json::json;

use super::sigv4::Signed;
use super::{Call, Forward, Refusal, State, WORKLOAD_TOKEN, check_key, require};

pub const REGION: &str = "eu-west-1";
/// A user's own key, which needs no session token.
pub const ACCESS_KEY_ID: &str = "AKIAOFTHEOPERATOR";
pub const SECRET_ACCESS_KEY: &str = "secret/access+key-of-the-operator";
const SESSION_KEY_ID: &str = "ASIAOFASESSION";
const ROLES: &str = "/latest/meta-data/iam/security-credentials/";

pub fn token_service(state: &mut State, call: &Call) -> Option<Response> {
    let expires =
        (Utc::now() + TimeDelta::seconds(state.lifetime as i64)).to_rfc3339_opts(SecondsFormat::Secs, true);
    let as_json = |token: String| {
        Json(json!({
            "Code": "Success", "AccessKeyId": SESSION_KEY_ID, "SecretAccessKey": SECRET_ACCESS_KEY, "Token": token,
            "Expiration": expires,
        }))
    };
    let has_session = call.header("x-aws-ec2-metadata-token") == Some("metadata-session");
    Some(match call.uri.path() {
        "/latest/api/token" => {
            ([("x-aws-ec2-metadata-token-ttl-seconds", "21600")], "metadata-session").into_response()
        }
        path if path.starts_with(ROLES) && !has_session => StatusCode::UNAUTHORIZED.into_response(),
        ROLES if state.lacks_identity => StatusCode::NOT_FOUND.into_response(),
        ROLES => "reviewer".into_response(),
        path if path.starts_with(ROLES) || path == "/container" => {
            state.issue("aws").map(as_json).into_response()
        }
        "/" if call.field("WebIdentityToken") != WORKLOAD_TOKEN => {
            let error = "<Error><Code>InvalidIdentityToken</Code><Message>No such provider</Message></Error>";
            (StatusCode::BAD_REQUEST, format!("<ErrorResponse>{error}</ErrorResponse>")).into_response()
        }
        "/" => {
            let as_xml = |token: String| {
                format!(
                    "<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials>\
                     <AccessKeyId>{SESSION_KEY_ID}</AccessKeyId><SecretAccessKey>{SECRET_ACCESS_KEY}</SecretAccessKey>\
                     <SessionToken>{token}</SessionToken><Expiration>{expires}</Expiration>\
                     </Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>"
                )
            };
            state.issue("aws").map(as_xml).into_response()
        }
        _ => return None,
    })
}

pub fn admit(state: &mut State, call: &Call) -> Result<Forward, Refusal> {
    let path = call.uri.path();
    let (forward, key) = match path {
        "/anthropic/v1/messages" => (call.unchanged_to("/v1/messages"), call.header("x-api-key")),
        "/openai/v1/responses" => (call.unchanged_to("/v1/responses"), call.bearer()),
        "/openai/v1/chat/completions" => (call.unchanged_to("/v1/chat/completions"), call.bearer()),
        _ => (invoke_model(call).ok_or((404, "UnknownOperationException".to_owned()))?, call.bearer()),
    };
    match key {
        None => check_signature(state, call)?,
        Some(key) => match key.strip_prefix("bedrock-api-key-") {
            Some(encoded) => check_short_term_key(state, encoded)?,
            None => check_key(key)?,
        },
    }
    let model = forward.body["model"].as_str().unwrap_or_default();
    require(model.contains('.'), 400, "The provided model identifier is invalid.")?;
    Ok(forward)
}

/// The route that Claude Code uses.
fn invoke_model(call: &Call) -> Option<Forward> {
    let model = call.uri.path().strip_prefix("/model/")?.strip_suffix("/invoke-with-response-stream")?;
    let mut body = call.json();
    body.as_object_mut()?.remove("anthropic_version")?;
    body.as_object_mut()?.remove("anthropic_beta");
    (body["model"], body["stream"]) = (json!(model), json!(true));
    Some(Forward { path: "/v1/messages".to_owned(), body, as_event_stream: true })
}

fn check_signature(state: &mut State, call: &Call) -> Result<(), Refusal> {
    let authorization =
        call.header("authorization").and_then(|value| value.strip_prefix("AWS4-HMAC-SHA256 "));
    let fields = authorization.ok_or((403, "Missing Authentication Token".to_owned()))?;
    let fields: BTreeMap<_, _> = fields.split(',').filter_map(|field| field.trim().split_once('=')).collect();
    let (key_id, scope) = fields["Credential"].split_once('/').unwrap();
    let names: Vec<_> = fields["SignedHeaders"].split(';').collect();
    let must_be_signed = |name: &&str| *name == "host" || name.starts_with("x-amz");
    let all_signed = call
        .headers
        .keys()
        .map(|name| name.as_str())
        .filter(must_be_signed)
        .all(|name| names.contains(&name));
    require(all_signed, 403, "There were headers present in the request which were not signed")?;
    let signed = Signed {
        path: call.uri.path(),
        query: call.query(),
        headers: names.iter().map(|name| (*name, call.header(name).unwrap_or_default())).collect(),
        body: &call.body,
        time: call.header("x-amz-date").unwrap_or_default(),
        scope,
    };
    check_identity(state, &signed, fields["Signature"], key_id, call.header("x-amz-security-token"))
}

fn check_short_term_key(state: &mut State, encoded: &str) -> Result<(), Refusal> {
    let url = String::from_utf8(STANDARD.decode(encoded).unwrap()).unwrap();
    let query = url.strip_prefix("bedrock.amazonaws.com/?").and_then(|rest| rest.strip_suffix("&Version=1"));
    let mut query: BTreeMap<String, String> =
        form_urlencoded::parse(query.unwrap().as_bytes()).into_owned().collect();
    let signature = query.remove("X-Amz-Signature").unwrap();
    require(query["Action"] == "CallWithBearerToken", 403, "Invalid API Key format")?;
    require(query["X-Amz-Expires"].parse::<u32>().unwrap() <= 43_200, 403, "The key lasts too long")?;
    let (key_id, scope) = query["X-Amz-Credential"].split_once('/').unwrap();
    let headers = vec![("host", "bedrock.amazonaws.com")];
    let signed =
        Signed { path: "/", query: query.clone(), headers, body: b"", time: &query["X-Amz-Date"], scope };
    check_identity(state, &signed, &signature, key_id, query.get("X-Amz-Security-Token").map(String::as_str))
}

fn check_identity(
    state: &mut State,
    signed: &Signed<'_>,
    signature: &str,
    key_id: &str,
    session_token: Option<&str>,
) -> Result<(), Refusal> {
    let time = NaiveDateTime::parse_from_str(signed.time, "%Y%m%dT%H%M%SZ").unwrap().and_utc();
    require((Utc::now() - time).abs() < TimeDelta::minutes(15), 403, "Signature expired")?;
    let scope = format!("{}/{REGION}/bedrock/aws4_request", time.format("%Y%m%d"));
    require(signed.scope == scope, 403, "Credential should be scoped to a valid region and service")?;
    require(signed.signature(SECRET_ACCESS_KEY) == signature, 403, "The request signature does not match")?;
    match (key_id, session_token) {
        (ACCESS_KEY_ID, None) => Ok(()),
        (SESSION_KEY_ID, Some(token)) => {
            state.check_token(token, "aws").map_err(|(_, message)| (403, message))
        }
        _ => Err((403, "The security token included in the request is invalid".to_owned())),
    }
}

/// Server-sent events as the frames of `InvokeModelWithResponseStream`.
pub fn event_stream(events: &str) -> Response {
    let mut headers = Vec::new();
    for (name, value) in
        [(":event-type", "chunk"), (":content-type", "application/json"), (":message-type", "event")]
    {
        headers.extend(
            [&[name.len() as u8], name.as_bytes(), &[7, 0, value.len() as u8], value.as_bytes()].concat(),
        );
    }
    let mut stream = Vec::new();
    for data in events.lines().filter_map(|line| line.strip_prefix("data:")) {
        let payload = json!({ "bytes": STANDARD.encode(data.trim()) }).to_string();
        let mut frame = [16 + headers.len() + payload.len(), headers.len()]
            .map(|size| (size as u32).to_be_bytes())
            .concat();
        frame.extend(crc32(&frame));
        frame.extend([&headers[..], payload.as_bytes()].concat());
        frame.extend(crc32(&frame));
        stream.extend(frame);
    }
    ([("content-type", "application/vnd.amazon.eventstream")], stream).into_response()
}

fn crc32(bytes: &[u8]) -> [u8; 4] {
    let shift = |crc: u32, _| if crc & 1 == 1 { (crc >> 1) ^ 0xEDB8_8320 } else { crc >> 1 };
    (!bytes.iter().fold(u32::MAX, |crc, byte| (0..8).fold(crc ^ u32::from(*byte), shift))).to_be_bytes()
}
