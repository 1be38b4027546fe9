//! Logs and metrics.

mod json;
mod logs;
mod metrics;

pub use logs::{init, log_panics};
pub use metrics::METRICS;
