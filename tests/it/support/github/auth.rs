//! The App, its installation, and the credentials of both.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use aws_lc_rs::encoding::AsDer;
use aws_lc_rs::rsa::{KeyPair, KeySize};
use aws_lc_rs::signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use chrono::{DateTime, TimeDelta, Utc};
use rand::distr::{Alphanumeric, SampleString};
use serde_json::{Value, json};

use super::http::{Call, Outcome, Reply};
use super::state::{State, now, timestamp, user};

pub const APP_ID: u64 = 1234;
pub const BOT: &str = "tribunal[bot]";
pub const WORKFLOW_BOT: &str = "github-actions[bot]";
pub const CLIENT_ID: &str = "Iv23liTribunal";
pub const CLIENT_SECRET: &str = "client-secret-of-the-app";

/// The App starts with the first. [`State::keys`] says which of them GitHub takes.
static KEYS: [LazyLock<KeyPair>; 2] =
    [const { LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap()) }; 2];

/// Levels (`read`, `write`) by permission.
pub type Permissions = BTreeMap<String, String>;

pub struct Installation {
    pub id: u64,
    pub account: String,
    pub permissions: Permissions,
    pub suspended: bool,
    pub deleted: bool,
    pub created_at: String,
    pub updated_at: String,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub secret: String,
    /// The account that it acts as.
    pub login: String,
    pub expires_at: DateTime<Utc>,
    pub permissions: Permissions,
    /// None if it reaches every repository of the installation.
    pub repositories: Option<Vec<u64>>,
}

/// What an operation asks of its caller. Any one of the listed permissions is enough.
#[derive(Clone, Copy)]
pub enum Access {
    Anyone,
    /// Someone who has signed in through the App.
    Person,
    App,
    Installation,
    Read(&'static [&'static str]),
    Write(&'static [&'static str]),
}

/// The App's key as GitHub hands it out: PKCS#1 in PEM.
pub fn private_key(index: usize) -> String {
    // PKCS#8 wraps the PKCS#1 structure in a header whose size is fixed for keys of this length.
    const PKCS8_HEADER: usize = 26;
    let der = KEYS[index].as_der().unwrap();
    let lines: Vec<_> =
        der.as_ref()[PKCS8_HEADER..].chunks(48).map(|line| BASE64_STANDARD.encode(line)).collect();
    let label = "RSA PRIVATE KEY";
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

/// The entries under a top-level key of the App's manifest. The App gets these and nothing more.
fn manifest_entries(key: &str) -> impl Iterator<Item = &'static str> {
    let manifest = include_str!("../../../../app-manifest.yml").lines();
    let section = manifest.skip_while(move |line| line.strip_suffix(':') != Some(key)).skip(1);
    section.map_while(|line| line.strip_prefix("  ")).filter(|line| !line.starts_with('#'))
}

fn requested_permissions() -> Permissions {
    let entries = manifest_entries("default_permissions").filter_map(|entry| entry.split_once(": "));
    entries.map(|(name, level)| (name.into(), level.into())).collect()
}

/// Writing checks subscribes an App to their events.
pub fn subscribed_events() -> Vec<&'static str> {
    let listed = manifest_entries("default_events").filter_map(|entry| entry.strip_prefix("- "));
    listed.chain(["check_run", "check_suite"]).collect()
}

impl Default for Installation {
    fn default() -> Self {
        let permissions = requested_permissions();
        Self {
            id: 4321,
            account: "acme".into(),
            permissions,
            suspended: false,
            deleted: false,
            created_at: now(),
            updated_at: now(),
        }
    }
}

impl Installation {
    pub fn json(&self) -> Value {
        json!({
            "id": self.id, "app_id": APP_ID, "app_slug": "tribunal", "account": user(&self.account),
            "permissions": self.permissions, "repository_selection": "selected",
            "created_at": self.created_at, "updated_at": self.updated_at,
            "suspended_at": self.suspended.then(now),
        })
    }
}

impl Token {
    pub(super) fn reaches(&self, state: &State, repo: u64) -> bool {
        state.repo(repo).installed && self.repositories.as_ref().is_none_or(|ids| ids.contains(&repo))
    }
}

impl State {
    /// A workflow's token, or a person's if `login` is no bot's. `permissions` are such as `("statuses", "write")`.
    pub fn plain_token(&mut self, login: &str, repo: u64, permissions: &[(&str, &str)]) -> String {
        let secret = format!("plain-token-{}", self.next_id());
        let permissions = permissions.iter().chain(&[("metadata", "read")]);
        self.tokens.push(Token {
            secret: secret.clone(),
            login: login.into(),
            expires_at: Utc::now() + TimeDelta::hours(1),
            permissions: permissions.map(|(name, level)| (name.to_string(), level.to_string())).collect(),
            repositories: Some(vec![repo]),
        });
        if !login.ends_with("[bot]") {
            self.site.people.insert(secret.clone(), login.into());
        }
        secret
    }
}

pub(super) fn grants(permissions: &Permissions, name: &str, level: &str) -> bool {
    permissions.get(name).is_some_and(|granted| granted == level || granted == "write" && level == "read")
}

pub fn authorize(
    state: &State,
    header: Option<&str>,
    access: Access,
    repo: Option<u64>,
) -> Result<Option<Token>, Reply> {
    let (scheme, secret) = header.and_then(|header| header.split_once(' ')).unwrap_or_default();
    let (names, level) = match access {
        Access::Anyone if header.is_none() => return Ok(None),
        Access::Person if state.site.people.contains_key(secret) => return Ok(None),
        _ if header.is_none() => return Err(Reply::error(401, "Requires authentication")),
        Access::Person if state.tokens.iter().any(|token| token.secret == secret) => {
            return Err(Reply::error(403, "Resource not accessible by integration"));
        }
        Access::Anyone | Access::Person => return Err(Reply::error(401, "Bad credentials")),
        Access::App => {
            return verify_jwt(&state.keys, scheme, secret)
                .map(|()| None)
                .map_err(|reason| Reply::error(401, reason));
        }
        Access::Installation => (&["metadata"][..], "read"),
        Access::Read(names) => (names, "read"),
        Access::Write(names) => (names, "write"),
    };
    let token = state.tokens.iter().find(|token| token.secret == secret && token.expires_at > Utc::now());
    let token = token.ok_or_else(|| Reply::error(401, "Bad credentials"))?;
    if state.installation.suspended {
        return Err(Reply::error(403, "This installation has been suspended"));
    }
    if repo.is_some_and(|repo| !token.reaches(state, repo)) {
        return Err(Reply::not_found());
    }
    if !names.iter().any(|name| grants(&token.permissions, name, level)) {
        let accepted: Vec<_> = names.iter().map(|name| format!("{name}={level}")).collect();
        let refusal = Reply::error(403, "Resource not accessible by integration");
        return Err(refusal.header("x-accepted-github-permissions", accepted.join("; ")));
    }
    Ok(Some(token.clone()))
}

fn verify_jwt(keys: &[usize], scheme: &str, jwt: &str) -> Result<(), &'static str> {
    let claims = keys
        .iter()
        .find_map(|&key| signed_claims(key, jwt))
        .filter(|_| scheme.eq_ignore_ascii_case("bearer"))
        .filter(|claims| {
            [json!(APP_ID), json!(APP_ID.to_string()), json!(CLIENT_ID)].contains(&claims["iss"])
        })
        .ok_or("A JSON web token could not be decoded")?;
    let now = Utc::now().timestamp();
    if claims["iat"].as_i64().is_none_or(|issued| issued > now) {
        return Err(
            "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued",
        );
    }
    match claims["exp"].as_i64().map(|expiry| expiry - now) {
        Some(1..600) => Ok(()),
        Some(600..) => Err("'Expiration time' claim ('exp') is too far in the future"),
        _ => Err("'Expiration time' claim ('exp') must be a numeric value representing the future time"),
    }
}

fn signed_claims(key: usize, jwt: &str) -> Option<Value> {
    let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
    let (signed, signature) = jwt.rsplit_once('.')?;
    let (header, claims) = signed.split_once('.')?;
    let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEYS[key].public_key().as_ref());
    key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
    serde_json::from_slice::<Value>(&decode(header)?).ok().filter(|header| header["alg"] == "RS256")?;
    serde_json::from_slice(&decode(claims)?).ok()
}

pub fn app_json() -> Value {
    json!({
        "id": APP_ID, "client_id": CLIENT_ID, "slug": "tribunal", "name": "Tribunal", "owner": user("acme"),
        "html_url": "https://github.com/apps/tribunal", "permissions": requested_permissions(),
        "events": subscribed_events(),
    })
}

pub fn get_app(state: &mut State, _: &Call) -> Outcome {
    let mut app = app_json();
    app["events"] = subscribed_events().into_iter().filter(|it| !state.unsubscribed.contains(it)).collect();
    Ok(Reply::new(200, app))
}

pub fn list_installations(state: &mut State, call: &Call) -> Outcome {
    call.page((!state.installation.deleted).then(|| state.installation.json()).into_iter().collect())
}

pub fn get_installation(state: &mut State, call: &Call) -> Outcome {
    let exists = call.number("installation")? == state.installation.id && !state.installation.deleted;
    exists.then(|| Reply::new(200, state.installation.json())).ok_or_else(Reply::not_found)
}

pub fn get_repo_installation(state: &mut State, call: &Call) -> Outcome {
    let exists = state.repo(call.repo).installed && !state.installation.deleted;
    exists.then(|| Reply::new(200, state.installation.json())).ok_or_else(Reply::not_found)
}

pub fn create_token(state: &mut State, call: &Call) -> Outcome {
    get_installation(state, call)?;
    if state.installation.suspended {
        return Err(Reply::error(403, "This installation has been suspended"));
    }
    let granted = &state.installation.permissions;
    let mut permissions: Permissions =
        serde_json::from_value(call.body["permissions"].clone()).unwrap_or_else(|_| granted.clone());
    if !permissions.iter().all(|(name, level)| grants(granted, name, level)) {
        return Err(Reply::error(422, "The permissions requested are not granted to this installation."));
    }
    permissions.insert("metadata".into(), "read".into());
    let repositories = narrowed_repositories(state, &call.body)?;
    let random = |length| Alphanumeric.sample_string(&mut rand::rng(), length);
    let token = Token {
        secret: format!(
            "ghs_{APP_ID}_{}.{}-{}.{}_{}",
            random(36),
            random(200),
            random(186),
            random(40),
            random(45)
        ),
        login: BOT.into(),
        expires_at: Utc::now() + TimeDelta::hours(1),
        permissions,
        repositories,
    };
    let body = json!({
        "token": token.secret, "expires_at": timestamp(token.expires_at),
        "permissions": token.permissions, "repository_selection": "selected",
    });
    state.tokens.push(token);
    Ok(Reply::new(201, body))
}

fn narrowed_repositories(state: &State, request: &Value) -> Result<Option<Vec<u64>>, Reply> {
    let wanted =
        ["repository_ids", "repositories"].into_iter().filter_map(|key| request[key].as_array()).flatten();
    let found = wanted.map(|wanted| {
        let mut installed = state.repositories.iter().filter(|repo| repo.installed);
        installed.find(|repo| *wanted == repo.id || *wanted == repo.name).map(|repo| repo.id)
    });
    let reason = "There is at least one repository that does not exist or is not accessible to the parent installation.";
    let ids: Vec<_> = found.collect::<Option<_>>().ok_or_else(|| Reply::error(422, reason))?;
    Ok((!ids.is_empty()).then_some(ids))
}
