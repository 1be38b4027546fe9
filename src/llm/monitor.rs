//! What is known about a call while it runs. It outlives a call that is cut off.

use std::sync::{Mutex, MutexGuard, PoisonError};

use http::HeaderMap;
use tokio_util::sync::CancellationToken;

use super::rate_limit::ReportedLimit;
use crate::domain::Tokens;

/// About what a token of an answer holds.
const OUTPUT_BYTES_PER_TOKEN: u64 = 4;

#[derive(Default)]
pub struct CallMonitor {
    started: CancellationToken,
    seen: Mutex<Observed>,
}

#[derive(Default)]
struct Observed {
    rate_limit: Option<ReportedLimit>,
    usage: Option<Tokens>,
    output_bytes: u64,
}

impl CallMonitor {
    /// The headers of any response, an error's too.
    pub(super) fn record_headers(&self, headers: &HeaderMap) {
        self.seen().rate_limit = ReportedLimit::of(headers);
    }

    /// The provider has read the prompt, and so cached it. `bytes` is the text, thinking or arguments that the event
    /// adds, which may be none.
    pub(super) fn record_output(&self, bytes: usize) {
        self.seen().output_bytes += bytes as u64;
        self.started.cancel();
    }

    /// Counts that the provider sends before the end of its answer.
    pub(super) fn record_usage(&self, tokens: Tokens) {
        self.seen().usage = Some(tokens);
    }

    pub(super) fn has_started(&self) -> bool {
        self.started.is_cancelled()
    }

    /// Returns once the answer has begun.
    pub async fn started(&self) {
        self.started.cancelled().await;
    }

    /// Gives each response's limit once, since it is soon out of date.
    pub fn take_rate_limit(&self) -> Option<ReportedLimit> {
        self.seen().rate_limit.take()
    }

    /// The best guess at what the call has used so far. `expected` stands in for counts that have not come.
    pub fn tokens_so_far(&self, expected: Tokens) -> Tokens {
        let seen = self.seen();
        let tokens = seen.usage.filter(|usage| usage.total() > usage.output_tokens).unwrap_or(expected);
        let streamed = seen.output_bytes / OUTPUT_BYTES_PER_TOKEN;
        Tokens { output_tokens: tokens.output_tokens.max(streamed), ..tokens }
    }

    fn seen(&self) -> MutexGuard<'_, Observed> {
        self.seen.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
