//! `GET /metrics`, for Prometheus. The gauges here come from the database, so every process reports the same values.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::IntoResponse;
use prometheus_client::encoding::text::{encode_eof, encode_registry};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use strum::VariantArray;
use tokio::time::timeout;

use super::credentials::token_holder;
use super::{Health, HttpError};
use crate::domain::job::JobKind;
use crate::domain::task_view::{TaskState, Visibility};
use crate::service::TokenHolder;
use crate::store::{self, DAY_MILLIS, DayTotal, NANO_PER_USD, Store};
use crate::telemetry::METRICS;

const DATABASE_TIMEOUT: Duration = Duration::from_secs(4);

type Gauges = Family<Vec<(&'static str, String)>, Gauge<f64, AtomicU64>>;

pub async fn show(
    State(health): State<Arc<Health>>,
    headers: HeaderMap,
) -> Result<impl IntoResponse, HttpError> {
    if !health.settings.public_metrics
        && token_holder(&health.throttle, &health.settings, &headers).await? != Some(TokenHolder::Operator)
    {
        return Err(HttpError::new(
            StatusCode::UNAUTHORIZED,
            "send the operator's `api_token`, or set `public_metrics`",
        ));
    }
    let mut registry = Registry::with_prefix("tribunal");
    METRICS.register(&mut registry);
    // The process's own figures matter most while the database is down.
    let (up, mut stored) = (Gauge::<i64>::default(), Registry::with_prefix("tribunal"));
    let is_up =
        matches!(timeout(DATABASE_TIMEOUT, read_gauges(&health.store, &mut stored)).await, Ok(Ok(())));
    up.set(is_up.into());
    registry.register("database_up", "Whether the database answered the queries for these metrics", up);
    let mut text = String::new();
    let encoded = [Some(&registry), is_up.then_some(&stored)]
        .into_iter()
        .flatten()
        .try_for_each(|it| encode_registry(&mut text, it));
    encoded.and_then(|()| encode_eof(&mut text)).map_err(HttpError::unavailable)?;
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text))
}

async fn read_gauges(store: &Store, registry: &mut Registry) -> Result<(), store::Error> {
    let mut gauges = |name: &str, help: &str| {
        let family = Gauges::default();
        registry.register(name, help, family.clone());
        family
    };
    let tasks = gauges("tasks", "Tasks that are queued or running");
    let age = gauges("queue_age_seconds", "How long the oldest task that is ready to run has waited");
    let reviews = gauges("reviews_today", "Reviews of this UTC day, by outcome");
    let tokens = gauges("tokens_today", "Tokens of this UTC day");
    let dollars = gauges("dollars_today", "Spend of this UTC day, at known prices");
    let unpriced = gauges("unpriced_calls_today", "Calls of this UTC day whose price is unknown");
    let estimated = gauges("estimated_calls_today", "Calls of this UTC day whose figures are estimates");
    let backlog = store.backlog().await?;
    for &kind in JobKind::VARIANTS {
        for state in [TaskState::Queued, TaskState::Running] {
            let found = backlog.iter().find(|it| it.kind == kind && it.state == state);
            let labels = vec![("kind", kind.to_string()), ("state", state.to_string())];
            tasks.get_or_create(&labels).set(found.map_or(0, |it| it.tasks) as f64);
            if state == TaskState::Queued {
                let millis = found.map_or(0, |it| it.overdue_millis.max(0));
                age.get_or_create(&labels[..1].to_vec()).set(millis as f64 / 1e3);
            }
        }
    }
    let today = chrono::Utc::now().timestamp_millis() / DAY_MILLIS * DAY_MILLIS;
    let totals = store.day_totals(&Visibility::All, today).await?;
    for (outcome, total) in totals.iter().filter_map(|total| Some((total.outcome.clone()?, total))) {
        reviews.get_or_create(&vec![("outcome", outcome)]).inc_by(total.tasks as f64);
    }
    let sum = |part: fn(&DayTotal) -> i64| totals.iter().map(part).sum::<i64>() as f64;
    let (usd, unpriced_calls) = (sum(|it| it.nano_usd) / NANO_PER_USD, sum(|it| it.unpriced_calls));
    tokens.get_or_create(&Vec::new()).set(sum(|it| it.tokens));
    unpriced.get_or_create(&Vec::new()).set(unpriced_calls);
    estimated.get_or_create(&Vec::new()).set(sum(|it| it.estimated_calls));
    // With no known price there is no sample, since zero would say that the calls were free.
    if usd > 0.0 || unpriced_calls == 0.0 {
        dollars.get_or_create(&Vec::new()).set(usd);
    }
    Ok(())
}
