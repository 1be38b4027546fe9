//! What is known about a call while it runs. It outlives a call that is cut off.

use http::HeaderMap;

use crate::domain::Tokens;

#[derive(Default)]
pub struct CallMonitor {}

impl CallMonitor {
    /// The headers of any response, an error's too.
    pub(super) fn saw_headers(&self, _headers: &HeaderMap) {}

    /// The provider has read the prompt, and so cached it. `bytes` is the text, thinking or arguments that the event
    /// adds, which may be none.
    pub(super) fn saw_output(&self, _bytes: usize) {}

    /// Counts that the provider sends before the end of its answer.
    pub(super) fn saw_usage(&self, _tokens: Tokens) {}
}
