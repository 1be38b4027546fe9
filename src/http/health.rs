//! Whether the service is alive, and whether it can take work.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{AppState, HttpError};
use crate::config::Settings;
use crate::git::Mirrors;
use crate::service::TokenThrottle;
use crate::store::Store;

const PING_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Health {
    pub settings: Arc<Settings>,
    pub store: Store,
    pub throttle: Arc<TokenThrottle>,
    /// Only set for `tribunal worker`. A process that receives webhooks stays ready when its disk is low.
    mirrors: Option<Mirrors>,
    /// The route is public and a ping writes, so pings run one at a time.
    ping_lock: Mutex<()>,
}

impl Health {
    pub fn new(
        settings: Arc<Settings>,
        store: Store,
        throttle: Arc<TokenThrottle>,
        mirrors: Option<Mirrors>,
    ) -> Self {
        Self { settings, store, throttle, mirrors, ping_lock: Mutex::new(()) }
    }
}

pub async fn alive() -> Json<Value> {
    Json(json!({"status": "alive"}))
}

pub async fn ready(State(health): State<Arc<Health>>) -> Result<Json<Value>, HttpError> {
    let missing = health.settings.missing();
    if !missing.is_empty() {
        return Err(HttpError::unconfigured(&missing));
    }
    health.mirrors.iter().try_for_each(Mirrors::check_free_space).map_err(HttpError::unavailable)?;
    let ping = async {
        let _guard = health.ping_lock.lock().await;
        health.store.ping().await
    };
    // The cause may name the database's host, so it goes to the log only.
    match tokio::time::timeout(PING_TIMEOUT, ping).await {
        Ok(Ok(())) => return Ok(Json(json!({"status": "ready"}))),
        Ok(Err(error)) => tracing::warn!("not ready: {error}"),
        Err(_) => tracing::warn!("not ready: the database does not answer"),
    }
    Err(HttpError::unavailable("the database is unavailable or read-only; the service's log has the cause"))
}

/// What `/` returns to a client that is not a browser, and to everyone before setup.
pub fn status_text(app: &AppState) -> String {
    let missing = app.settings.missing();
    if missing.is_empty() && app.settings.github.only_polls() {
        return "Tribunal is running. It polls GitHub for events.\n".to_owned();
    }
    if missing.is_empty() {
        return "Tribunal is running. It takes GitHub's webhooks at /webhook.\n".to_owned();
    }
    let list: String = missing.iter().map(|setting| format!("  - {setting}\n")).collect();
    let link = if app.setup.is_some() {
        "To register an App, open the link that `tribunal serve` printed.\n"
    } else {
        ""
    };
    format!(
        "Tribunal is running, but is not configured yet. It is missing:\n\n{list}\n\
         Set these in tribunal.toml, or as TRIBUNAL_<TABLE>__<KEY> in the environment, and start it again.\n{link}"
    )
}
