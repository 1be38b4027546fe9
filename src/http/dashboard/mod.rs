//! The dashboard: pages that are rendered here, and load nothing from anywhere.

mod actions;
mod charts;
mod format;
mod layout;
mod overview;
mod repository;
mod session;
mod setup;
mod sign_in;
mod task;
mod timeline;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use super::AppState;
pub use setup::Setup;

pub fn router() -> Router<Arc<AppState>> {
    Router::new()
        .route("/", get(overview::show))
        .route("/repositories/{id}", get(repository::show))
        .route("/repositories/{id}/tasks", post(actions::start))
        .route("/runs/{id}", get(task::show))
        .route("/runs/{id}/timeline", get(timeline::show))
        .route("/runs/{id}/save", post(actions::save))
        .route("/runs/{id}/amend", post(actions::amend))
        .route("/runs/{id}/post", post(actions::post))
        .route("/runs/{id}/resolve", post(actions::resolve))
        .route("/runs/{id}/cancel", post(actions::cancel))
        .route("/runs/{id}/retry", post(actions::retry))
        .route("/login", get(sign_in::show).post(sign_in::with_token))
        .route("/login/github", get(sign_in::authorize))
        .route("/login/callback", get(sign_in::callback))
        .route("/logout", post(sign_in::sign_out))
        .route("/setup", get(setup::show).post(setup::submit))
        .route("/setup/callback", get(setup::callback))
}
