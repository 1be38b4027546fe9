//! Whether the service is alive, and whether it can take work.

use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::extract::State;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{Refusal, Shared};
use crate::config::Settings;
use crate::git::Mirrors;
use crate::store::Store;

const PING_TIMEOUT: Duration = Duration::from_secs(4);

pub struct Vitals {
    pub settings: Arc<Settings>,
    pub store: Store,
    /// Only of a process that does nothing but work. One that takes webhooks should go on doing so while it can.
    mirrors: Option<Mirrors>,
    /// Anyone can ask, so their writes go one at a time.
    pinging: Mutex<()>,
}

impl Vitals {
    pub fn new(settings: Arc<Settings>, store: Store, mirrors: Option<Mirrors>) -> Self {
        Self { settings, store, mirrors, pinging: Mutex::new(()) }
    }
}

pub async fn alive() -> Json<Value> {
    Json(json!({"status": "alive"}))
}

pub async fn ready(State(vitals): State<Arc<Vitals>>) -> Result<Json<Value>, Refusal> {
    let missing = vitals.settings.missing();
    if !missing.is_empty() {
        return Err(Refusal::unconfigured(&missing));
    }
    vitals.mirrors.iter().try_for_each(Mirrors::check_free_space).map_err(Refusal::unavailable)?;
    let ping = async {
        let _turn = vitals.pinging.lock().await;
        vitals.store.ping().await
    };
    // The cause may name the database's host, so it goes to the log only.
    match tokio::time::timeout(PING_TIMEOUT, ping).await {
        Ok(Ok(())) => return Ok(Json(json!({"status": "ready"}))),
        Ok(Err(error)) => tracing::warn!("not ready: {error}"),
        Err(_) => tracing::warn!("not ready: the database does not answer"),
    }
    Err(Refusal::unavailable(
        "the database is unavailable or takes no writes; the service's log has the cause",
    ))
}

/// What `/` says to anyone who is not signed in, and is no browser that could be.
pub fn in_words(shared: &Shared) -> String {
    let missing = shared.settings.missing();
    if missing.is_empty() {
        return "Tribunal is running. It takes GitHub's webhooks at /webhook.\n".to_owned();
    }
    let list: String = missing.iter().map(|setting| format!("  - {setting}\n")).collect();
    let link = if shared.setup.is_some() {
        "To register an App, open the link that `tribunal serve` printed.\n"
    } else {
        ""
    };
    format!(
        "Tribunal is running, but is not configured yet. It is missing:\n\n{list}\n\
         Set these in tribunal.toml, or as TRIBUNAL_<TABLE>__<KEY> in the environment, and start it again.\n{link}"
    )
}
