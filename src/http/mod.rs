//! The service's HTTP face: the webhook, health and metrics, the API, the dashboard and setup.

mod api;
mod body;
mod credentials;
mod dashboard;
mod health;
mod metrics;
mod refusal;
mod server;
mod webhook;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::StatusCode;
use axum::routing::{get, post};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::body::BodyReader;
pub use self::dashboard::Setup;
use self::health::Vitals;
use self::refusal::Refusal;
pub use self::server::serve;
use crate::config::Settings;
use crate::service::{Intake, Service};
use crate::store::Store;
use crate::{git, github};

/// For every route but the webhook.
const MAX_BODY_BYTES: usize = 2 << 20;
/// A quarter of the connections, so that those who watch cannot crowd the webhook out.
const MAX_STREAMS: usize = 256;

struct Shared {
    settings: Arc<Settings>,
    store: Store,
    service: Service,
    intake: Intake,
    bodies: BodyReader,
    streams: Arc<Semaphore>,
    /// Open only while there is no App.
    setup: Option<Setup>,
    /// Ends these routes' time: for good, or to have them built again on new settings.
    closing: CancellationToken,
}

pub fn router(
    settings: Arc<Settings>,
    store: Store,
    github: Option<github::App>,
    setup: Option<Setup>,
    closing: CancellationToken,
) -> Router {
    let shared = Shared {
        service: Service::new(settings.clone(), store.clone(), github),
        intake: Intake::start(settings.clone(), store.clone()),
        bodies: BodyReader::default(),
        streams: Semaphore::new(MAX_STREAMS).into(),
        settings,
        store,
        setup,
        closing,
    };
    Router::new()
        .merge(vital_signs(Vitals::new(shared.settings.clone(), shared.store.clone(), None)))
        .route("/webhook", post(webhook::receive))
        .merge(api::router())
        .merge(dashboard::router())
        .fallback(async || {
            Refusal::new(StatusCode::NOT_FOUND, "there is no such page; webhooks go to /webhook")
        })
        .method_not_allowed_fallback(async || {
            Refusal::new(
                StatusCode::METHOD_NOT_ALLOWED,
                "this page takes another method; webhooks are POST /webhook",
            )
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(shared))
}

/// All that `tribunal worker` serves.
pub fn worker_router(settings: Arc<Settings>, store: Store, mirrors: git::Mirrors) -> Router {
    vital_signs(Vitals::new(settings, store, Some(mirrors)))
}

fn vital_signs<S>(vitals: Vitals) -> Router<S> {
    Router::new()
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(metrics::show))
        .with_state(Arc::new(vitals))
}
