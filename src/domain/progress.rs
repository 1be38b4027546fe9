//! What a running review tells whoever watches it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Strategy;

pub const WAITING_FOR_SLOT: &str = "waiting for a free slot at the provider";
pub const WAITING_FOR_RATE_LIMIT: &str = "waiting for the provider's rate limit";
pub const WAITING_FOR_OUTAGE: &str = "waiting to retry a call that the provider failed";

/// `label` names one assignment, and is unique among those that run at once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Event {
    Planned {
        strategy: Strategy,
        items: usize,
    },
    Started {
        label: String,
    },
    /// Such as "reading src/db.rs", or what it is waiting for.
    Working {
        label: String,
        activity: String,
    },
    Finished {
        label: String,
    },
    Failed {
        label: String,
        reason: String,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LoggedEvent {
    /// Milliseconds since the epoch, by the worker's clock.
    pub at: i64,
    #[serde(flatten)]
    pub event: Event,
}

impl Event {
    /// Tells apart the assignments of reviews that run at once.
    pub fn with_label_prefix(mut self, prefix: &str) -> Self {
        match &mut self {
            Self::Started { label }
            | Self::Working { label, .. }
            | Self::Finished { label }
            | Self::Failed { label, .. } => {
                *label = format!("{prefix} {label}");
            }
            Self::Planned { .. } => {}
        }
        self
    }

    pub fn ended(label: String, failure: Option<impl ToString>) -> Self {
        match failure {
            Some(failure) => Self::Failed { label, reason: failure.to_string() },
            None => Self::Finished { label },
        }
    }
}

pub type Progress = Arc<dyn Fn(Event) + Send + Sync>;
