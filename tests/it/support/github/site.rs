//! What people do in a browser: registering an App from a manifest, and signing in through it.

use std::collections::BTreeMap;

use axum::http::request::Parts;
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use url::Url;

use super::auth::{CLIENT_ID, CLIENT_SECRET, app_json, private_key};
use super::http::{Call, Outcome, Reply};
use super::state::{State, user};
use super::webhooks::WEBHOOK_SECRET;

type Fields = BTreeMap<String, String>;

#[derive(Default)]
pub struct Site {
    /// Who is signed in to GitHub in the browser.
    pub visitor: String,
    /// The path that a manifest was sent to, and the manifest.
    pub registration: Option<(String, Value)>,
    /// Logins by token.
    pub people: BTreeMap<String, String>,
    /// What each unused code was given for.
    codes: BTreeMap<String, Fields>,
}

/// Nothing unless it is one of these pages.
pub fn serve(state: &mut State, head: &Parts, body: &[u8]) -> Option<Outcome> {
    let fields = |bytes: &[u8]| form_urlencoded::parse(bytes).into_owned().collect::<Fields>();
    let query = fields(head.uri.query().unwrap_or_default().as_bytes());
    Some(match (head.method.as_str(), head.uri.path()) {
        ("GET", "/login/oauth/authorize") => authorize(state, query),
        ("GET", "/favicon.ico") => Err(Reply::not_found()),
        ("POST", "/login/oauth/access_token") => Ok(grant(state, &serde_json::from_slice(body).unwrap())),
        ("POST", path) if path.ends_with("/settings/apps/new") => {
            let manifest: Value = serde_json::from_str(&fields(body)["manifest"]).unwrap();
            if manifest["hook_attributes"]["url"].is_null() && !manifest["default_events"].is_null() {
                return Some(Err(Reply::error(422, "Hook url cannot be blank")));
            }
            let back = with_code(state, manifest["redirect_url"].as_str().unwrap(), query);
            state.site.registration = Some((path.into(), manifest));
            Ok(Reply::new(200, format!("<a href=\"{back}\">Create GitHub App</a>").into()))
        }
        _ => return None,
    })
}

fn with_code(state: &mut State, address: &str, query: Fields) -> Url {
    let code = state.next_id().to_string();
    let back = Url::parse_with_params(address, [("code", &code), ("state", &query["state"])]).unwrap();
    state.site.codes.insert(code, query);
    back
}

fn authorize(state: &mut State, mut query: Fields) -> Outcome {
    let address = query["redirect_uri"].clone();
    let is_listed = |(_, manifest): &(String, Value)| manifest["callback_urls"] == json!([address]);
    if query["client_id"] != CLIENT_ID || !state.site.registration.as_ref().is_none_or(is_listed) {
        return Err(Reply::not_found());
    }
    query.insert("login".into(), state.site.visitor.clone());
    Ok(Reply::new(302, Value::Null).header("location", with_code(state, &address, query)))
}

/// A refusal has the status 200 too.
fn grant(state: &mut State, request: &Fields) -> Reply {
    let challenge = BASE64_URL_SAFE_NO_PAD.encode(Sha256::digest(&request["code_verifier"]));
    let given = state.site.codes.remove(&request["code"]);
    let Some(given) =
        given.filter(|it| it["code_challenge"] == challenge && request["client_secret"] == CLIENT_SECRET)
    else {
        return Reply::new(200, json!({ "error": "bad_verification_code" }));
    };
    let token = format!("ghu_{}", state.next_id());
    state.site.people.insert(token.clone(), given["login"].clone());
    Reply::new(200, json!({ "access_token": token, "token_type": "bearer", "expires_in": 28_800 }))
}

pub fn convert_manifest(state: &mut State, call: &Call) -> Outcome {
    state.site.codes.remove(&call.params["code"]).ok_or_else(Reply::not_found)?;
    let (_, manifest) = state.site.registration.as_ref().ok_or_else(Reply::not_found)?;
    state.webhooks.url = manifest["hook_attributes"]["url"].as_str().map(String::from);
    state.installation.permissions = serde_json::from_value(manifest["default_permissions"].clone()).unwrap();
    let mut app = app_json();
    (app["pem"], app["client_secret"]) = (private_key(0).into(), CLIENT_SECRET.into());
    app["webhook_secret"] = json!(state.webhooks.url.as_ref().map(|_| WEBHOOK_SECRET));
    Ok(Reply::new(201, app))
}

pub fn get_user(_: &mut State, call: &Call) -> Outcome {
    Ok(Reply::new(200, user(call.person.as_ref().unwrap())))
}

pub fn list_installations(state: &mut State, call: &Call) -> Outcome {
    call.page_under("installations", vec![state.installation.json()])
}

pub fn list_repositories(state: &mut State, call: &Call) -> Outcome {
    let listed = state.repositories.iter().filter(|repo| repo.installed).filter_map(|repo| {
        let (role, mut json) = (repo.roles.get(call.person.as_ref()?)?, repo.json(&state.web_url));
        json["permissions"] = json!({ "pull": true, "push": !["read", "triage"].contains(&role.as_str()) });
        Some(json)
    });
    call.page_under("repositories", listed.collect())
}
