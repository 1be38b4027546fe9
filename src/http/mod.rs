//! The service's HTTP face: the webhook and the health checks.

mod body;
mod health;
mod refusal;
mod server;
mod webhook;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::{get, post};

use self::body::BodyReader;
use self::refusal::Refusal;
pub use self::server::serve;
use crate::config::Settings;
use crate::service::Intake;
use crate::store::Store;

struct Shared {
    settings: Arc<Settings>,
    store: Store,
    intake: Intake,
    bodies: BodyReader,
}

pub fn router(settings: Arc<Settings>, store: Store) -> Router {
    let intake = Intake::start(settings.clone(), store.clone());
    Router::new()
        .route("/", get(health::home))
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/webhook", post(webhook::receive))
        .fallback(async || {
            Refusal::new(StatusCode::NOT_FOUND, "there is no such page; webhooks go to /webhook")
        })
        .method_not_allowed_fallback(async || {
            Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this page takes another method; webhooks are POST /webhook",
            )
        })
        .with_state(Arc::new(Shared { settings, store, intake, bodies: BodyReader::default() }))
}
