//! `/setup`: registers the App from its manifest, stores its credentials, and has the service start on them.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use askama::Template;
use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect};
use secrecy::ExposeSecret;
use serde_json::{Value, json};

use super::format::sentence;
use super::layout::{Layout, Page};
use super::session::Fields;
use super::setup_form::{self, Choices};
use crate::config::{self, Settings};
use crate::github::{self, Manifest, NewApp};
use crate::http::credentials::cookie;
use crate::http::{AppState, HttpError};
use crate::service::{is_same_secret, random_secret};

const COOKIE: &str = "tribunal-setup";
const DEFAULT_POLL_SECONDS: u64 = 30;
const COOKIE_LIFETIME: Duration = Duration::from_secs(24 * 3600);

/// Whoever opens the link first is the operator, and their browser is the only one that can go on.
pub struct Setup {
    link_token: Mutex<Option<String>>,
    cookie: String,
    chosen: Mutex<Option<Choices>>,
    /// The provider and the key that were last given. No page shows a key, so a form that is sent again lacks it.
    model_key: Mutex<Option<(String, String)>>,
}

#[derive(Template)]
#[template(path = "setup.html")]
struct Form<'a> {
    layout: &'a Layout,
    form: &'a Fields,
    settings: &'a Settings,
    /// The provider whose key was given before.
    key_provider: Option<String>,
    alert: Option<String>,
}

#[derive(Template)]
#[template(path = "setup-redirect.html")]
struct RedirectPage<'a> {
    layout: &'a Layout,
    action: String,
    manifest: String,
}

#[derive(Template)]
#[template(path = "setup-done.html")]
struct DonePage<'a> {
    layout: &'a Layout,
    app_url: &'a str,
    dashboard_url: Option<&'a str>,
    polls: bool,
    file: String,
    lacks_secret: bool,
    lacks_model: bool,
}

impl Setup {
    /// Prints the link, at any level of logging.
    pub fn announce(address: SocketAddr) -> Self {
        let token = random_secret();
        let host = if address.ip().is_unspecified() {
            format!("localhost:{}", address.port())
        } else {
            address.to_string()
        };
        eprintln!(
            "To register the GitHub App, open this link. It works once:\n\n    http://{host}/setup?token={token}\n"
        );
        Self {
            link_token: Mutex::new(Some(token)),
            cookie: random_secret(),
            chosen: Mutex::default(),
            model_key: Mutex::default(),
        }
    }

    fn key_provider(&self) -> Option<String> {
        lock(&self.model_key).as_ref().map(|(provider, _)| provider.clone())
    }

    /// The settings of the default model, with the form's key or with the one that was given before.
    fn model_of(&self, form: &Fields) -> Result<Option<Value>, &'static str> {
        let (provider, key) = (form.get("provider"), form.get("api_key"));
        let mut kept = lock(&self.model_key);
        if key.len() > 1000 || !key.chars().all(|c| c.is_ascii_graphic()) {
            return Err("the key holds a space or another character that no key has; copy it again");
        } else if !key.is_empty() {
            *kept = Some((provider.to_owned(), key.to_owned()));
        } else if provider == "none" {
            *kept = None;
        }
        let Some((kept_provider, key)) = kept.as_ref() else { return Ok(None) };
        let model = config::default_model(provider).ok_or("choose the provider whose key this is")?;
        if kept_provider != provider && config::default_model(kept_provider).is_some() {
            return Err("the key that you gave is for another provider; give this provider's key");
        }
        Ok(Some(json!({ "provider": provider, "model": model, "api_key": key })))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn open_setup(app: &AppState) -> Result<&Setup, HttpError> {
    let setup = app.setup.as_ref().filter(|_| !app.stop.is_cancelled());
    setup.ok_or_else(|| {
        HttpError::new(StatusCode::NOT_FOUND, "setup is closed, since a GitHub App is configured")
    })
}

fn authorized_setup<'a>(app: &'a AppState, headers: &HeaderMap) -> Result<&'a Setup, HttpError> {
    let setup = Some(open_setup(app)?)
        .filter(|it| cookie(headers, COOKIE).is_some_and(|sent| is_same_secret(&sent, &it.cookie)));
    let advice =
        "open the link that `tribunal serve` printed; it works once, and each start prints a new one";
    setup.ok_or_else(|| HttpError::new(StatusCode::FORBIDDEN, advice))
}

pub async fn show(State(app): State<Arc<AppState>>, headers: HeaderMap, uri: Uri) -> Page {
    let (setup, query) = (open_setup(&app)?, Fields::from_query(&uri));
    if lock(&setup.link_token).take_if(|token| is_same_secret(token, query.get("token"))).is_some() {
        let cookie = app.set_cookie(&headers, COOKIE, &setup.cookie, COOKIE_LIFETIME);
        return Ok(([(header::SET_COOKIE, cookie)], Redirect::to("/setup")).into_response());
    }
    authorized_setup(&app, &headers)?;
    let layout = Layout::signed_out("Set up");
    layout.respond(&Form {
        layout: &layout,
        form: &Fields::from_query(&Uri::default()),
        settings: &app.settings,
        key_provider: setup.key_provider(),
        alert: None,
    })
}

pub async fn submit(State(app): State<Arc<AppState>>, headers: HeaderMap, body: Bytes) -> Page {
    let (setup, form, layout) = (
        authorized_setup(&app, &headers)?,
        Fields::from_form(&headers, &body)?,
        Layout::signed_out("Set up"),
    );
    let origin = origin(&headers);
    let parse = |model| setup_form::parse(&form, origin.as_deref(), &app.settings, model);
    let choices = match setup.model_of(&form).and_then(parse) {
        Ok(choices) => choices,
        Err(problem) => {
            let page = Form {
                layout: &layout,
                form: &form,
                settings: &app.settings,
                key_provider: setup.key_provider(),
                alert: Some(sentence(problem)),
            };
            return Ok((StatusCode::BAD_REQUEST, layout.respond(&page)?).into_response());
        }
    };
    let manifest = Manifest::built_in()?.filled(NewApp {
        name: form.get("name"),
        home_page: choices.public_url.as_deref().unwrap_or(&choices.github.web_url),
        dashboard_url: choices.dashboard_url.as_deref(),
        webhook_url: choices.public_url.as_ref().map(|url| format!("{url}/webhook")),
        redirect_url: &format!("{}/setup/callback", choices.browser_url),
        may_push: form.find("may_push").is_some(),
    });
    let owner = Some(form.get("organisation"))
        .filter(|name| !name.is_empty())
        .map(|name| format!("/organizations/{name}"));
    let action = format!(
        "{}{}/settings/apps/new?state={}",
        choices.github.web_url,
        owner.unwrap_or_default(),
        choices.state
    );
    *lock(&setup.chosen) = Some(choices);
    layout.respond(&RedirectPage { layout: &layout, action, manifest: manifest.to_string() })
}

/// The address at which the browser sees this service.
fn origin(headers: &HeaderMap) -> Option<String> {
    let text = |name| headers.get(name)?.to_str().ok();
    match text(header::ORIGIN) {
        Some(origin) if origin.starts_with("http") => Some(origin.to_owned()),
        _ => Some(format!("http://{}", text(header::HOST)?)),
    }
}

pub async fn callback(State(app): State<Arc<AppState>>, headers: HeaderMap, uri: Uri) -> Page {
    let (setup, query) = (authorized_setup(&app, &headers)?, Fields::from_query(&uri));
    let chosen =
        lock(&setup.chosen).clone().filter(|chosen| is_same_secret(&chosen.state, query.get("state")));
    let Choices { github, mut settings, public_url, dashboard_url, .. } = chosen.ok_or_else(|| {
        HttpError::new(StatusCode::FORBIDDEN, "this registration did not begin here; open /setup again")
    })?;
    let created = github::register(&github, query.get("code")).await?;
    settings["github"] = json!({
        "app_id": created.id, "private_key": created.pem.expose_secret(), "api_url": github.api_url, "web_url": github.web_url,
        "client_id": created.client_id, "client_secret": created.client_secret.expose_secret(),
    });
    let polls = public_url.is_none();
    if polls {
        settings["github"]["poll_seconds"] = DEFAULT_POLL_SECONDS.into();
    } else if let Some(secret) = &created.webhook_secret {
        settings["github"]["webhook_secret"] = secret.expose_secret().into();
    }
    let file = app.settings.store_registration(&settings).map_err(|error| {
        let advice = format!("make a new key and secrets at {}, and set them by hand", created.html_url);
        HttpError::unavailable(format!(
            "the App was created, but its credentials could not be stored ({error}); {advice}"
        ))
    })?;
    tracing::info!("registered the App; its credentials are in {}", file.display());
    app.stop.cancel();
    let layout = Layout::signed_out("Set up");
    layout.respond(&DonePage {
        layout: &layout,
        app_url: if created.html_url.starts_with("http") { &created.html_url } else { &github.web_url },
        dashboard_url: dashboard_url.as_deref(),
        polls,
        file: file.display().to_string(),
        lacks_secret: !polls && created.webhook_secret.is_none(),
        lacks_model: app.settings.models.is_empty() && settings["models"].is_null(),
    })
}
