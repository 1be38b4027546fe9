//! The dashboard: pages that are rendered here, and load nothing from anywhere.

mod actions;
mod charts;
mod decisions;
mod editor;
mod finding;
mod format;
mod layout;
mod pull;
mod pulls;
mod repository;
mod review;
mod runs;
mod session;
mod settings;
mod setup;
mod setup_form;
mod sign_in;
mod task;
mod timeline;
mod transcript;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};

use super::AppState;
pub use layout::error_for;
pub use setup::Setup;

pub fn router() -> Router<Arc<AppState>> {
    Router::new()
        .route("/", get(pulls::show))
        .route("/pulls/{owner}/{name}/{number}", get(pull::show))
        .route("/decisions", get(decisions::show))
        .route("/settings", get(settings::show))
        .route("/install", get(repository::install))
        .route("/repositories", get(repository::list))
        .route("/repositories/{id}", get(repository::show))
        .route("/repositories/{id}/tasks", post(repository::start_review))
        .route("/runs", get(runs::show))
        .route("/runs/{id}", get(task::show))
        .route("/runs/{id}/timeline", get(timeline::show))
        .route("/runs/{id}/transcript", get(transcript::show))
        .route("/runs/{id}/save", post(actions::save))
        .route("/runs/{id}/amend", post(actions::amend))
        .route("/runs/{id}/post", post(actions::post))
        .route("/runs/{id}/dismiss", post(actions::dismiss))
        .route("/runs/{id}/resolve", post(actions::fix))
        .route("/runs/{id}/prove", post(actions::prove))
        .route("/runs/{id}/cancel", post(actions::cancel))
        .route("/runs/{id}/retry", post(actions::retry))
        .route("/login", get(sign_in::show).post(sign_in::with_token))
        .route("/login/github", get(sign_in::authorize))
        .route("/login/callback", get(sign_in::callback))
        .route("/logout", post(sign_in::sign_out))
        .route("/setup", get(setup::show).post(setup::submit))
        .route("/setup/callback", get(setup::callback))
}
