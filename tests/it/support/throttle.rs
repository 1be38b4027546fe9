//! A provider's limit on tokens, laid over the scripted model. Its minute can be short, so that nobody waits a real one.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use serde_json::json;

use super::model::{Answer, Model};
use super::wait::lock;

#[derive(Clone)]
pub struct Throttle(Arc<Mutex<Bucket>>);

struct Bucket {
    limit: f64,
    per_second: f64,
    level: f64,
    /// Absent until the first request, at which the bucket is empty.
    updated: Option<Instant>,
    refusals: usize,
}

impl Throttle {
    /// Answers 429, with the time to wait, to a prompt that would take the tokens of a `period` past `limit`.
    /// It must be installed after all other rules.
    pub fn install(model: &Model, limit: u64, period: Duration) -> Self {
        let (limit, per_second) = (limit as f64, limit as f64 / period.as_secs_f64());
        let throttle =
            Self(Arc::new(Mutex::new(Bucket { limit, per_second, level: 0.0, updated: None, refusals: 0 })));
        let bucket = throttle.0.clone();
        model.script(move |request| {
            let wait = lock(&bucket).take(request.usage.prompt() as f64)?;
            let error = json!({ "type": "error", "error": { "type": "rate_limit_error", "message": "Too many tokens" } });
            let headers = vec![("retry-after-ms".to_owned(), (wait.as_millis() + 1).to_string())];
            Some(Answer::Http(429, headers, error.to_string()))
        });
        throttle
    }

    /// Every answer also says what is left of the limit, in OpenAI's headers.
    pub fn report_in_headers(&self, model: &Model) {
        let bucket = self.0.clone();
        model.sends_headers(move |_| {
            let Bucket { limit, per_second, level, .. } = *lock(&bucket);
            vec![
                ("x-ratelimit-limit-tokens".to_owned(), format!("{limit:.0}")),
                ("x-ratelimit-remaining-tokens".to_owned(), format!("{level:.0}")),
                ("x-ratelimit-reset-tokens".to_owned(), format!("{:.3}s", (limit - level) / per_second)),
            ]
        });
    }

    pub fn refusals(&self) -> usize {
        lock(&self.0).refusals
    }
}

impl Bucket {
    /// Takes the tokens, or says how long it is until they are there.
    fn take(&mut self, tokens: f64) -> Option<Duration> {
        let now = Instant::now();
        let elapsed = now - self.updated.replace(now).unwrap_or(now);
        self.level = self.limit.min(self.level + elapsed.as_secs_f64() * self.per_second);
        if tokens > self.level {
            self.refusals += 1;
            return Some(Duration::from_secs_f64((tokens - self.level) / self.per_second));
        }
        self.level -= tokens;
        None
    }
}
