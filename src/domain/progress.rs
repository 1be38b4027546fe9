//! What a running review tells whoever watches it.

use std::sync::Arc;

use super::Strategy;

/// `label` names one assignment, and is unique among those that run at once.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Planned {
        strategy: Strategy,
        items: usize,
    },
    Started {
        label: String,
    },
    /// Such as "reading src/db.rs", or "waiting for the provider".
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

impl Event {
    pub fn ended(label: String, failure: Option<impl ToString>) -> Self {
        match failure {
            Some(failure) => Self::Failed { label, reason: failure.to_string() },
            None => Self::Finished { label },
        }
    }
}

pub type Progress = Arc<dyn Fn(Event) + Send + Sync>;
