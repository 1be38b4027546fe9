//! The HTTP routes: the webhook, health and metrics, the API, the dashboard and setup.

mod api;
mod body;
mod credentials;
mod dashboard;
mod error;
mod health;
mod metrics;
mod server;
mod webhook;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::routing::{get, post};
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

use self::body::BodyReader;
pub use self::dashboard::Setup;
use self::error::HttpError;
use self::health::Health;
pub use self::server::serve;
use crate::config::Settings;
use crate::service::{Intake, Service, TokenThrottle};
use crate::store::Store;
use crate::{git, github};

/// For every route but the webhook.
const MAX_BODY_BYTES: usize = 2 << 20;
/// A quarter of the connections, so that event streams always leave connections for webhooks.
const MAX_STREAMS: usize = 256;

struct AppState {
    settings: Arc<Settings>,
    store: Store,
    service: Service,
    throttle: Arc<TokenThrottle>,
    intake: Intake,
    bodies: BodyReader,
    streams: Arc<Semaphore>,
    /// Open only while there is no App.
    setup: Option<Setup>,
    /// Cancelled on shutdown, and when the routes are to be rebuilt with new settings.
    stop: CancellationToken,
}

pub fn router(
    settings: Arc<Settings>,
    store: Store,
    github: Option<github::App>,
    setup: Option<Setup>,
    stop: CancellationToken,
) -> Router {
    let app = AppState {
        service: Service::new(settings.clone(), store.clone(), github),
        intake: Intake::start(settings.clone(), store.clone()),
        throttle: Arc::default(),
        bodies: BodyReader::default(),
        streams: Semaphore::new(MAX_STREAMS).into(),
        settings,
        store,
        setup,
        stop,
    };
    Router::new()
        .merge(health_routes(Health::new(
            app.settings.clone(),
            app.store.clone(),
            app.throttle.clone(),
            None,
        )))
        .route("/webhook", post(webhook::receive))
        .merge(api::router())
        .merge(dashboard::router())
        .fallback(async |uri: Uri, headers: HeaderMap| {
            let error =
                HttpError::new(StatusCode::NOT_FOUND, "there is no such page; webhooks go to /webhook");
            dashboard::error_for(&uri, &headers, error)
        })
        .method_not_allowed_fallback(async |uri: Uri, headers: HeaderMap| {
            let reason = "this route does not accept that method; webhooks are POST /webhook";
            dashboard::error_for(&uri, &headers, HttpError::new(StatusCode::METHOD_NOT_ALLOWED, reason))
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(Arc::new(app))
}

/// All that `tribunal worker` serves.
pub fn worker_router(settings: Arc<Settings>, store: Store, mirrors: git::Mirrors) -> Router {
    health_routes(Health::new(settings, store, Arc::default(), Some(mirrors)))
}

fn health_routes<S>(health: Health) -> Router<S> {
    Router::new()
        .route("/healthz", get(health::alive))
        .route("/readyz", get(health::ready))
        .route("/metrics", get(metrics::show))
        .with_state(Arc::new(health))
}
