//! What this process has done since it started, for Prometheus.

use std::sync::LazyLock;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::domain::job::JobKind;
use crate::domain::verdict::Outcome;
use crate::domain::{InstallationId, Stage, Usage};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(Metrics::new);

type Labels = Vec<(&'static str, String)>;
type Counters = Family<Labels, Counter<f64, AtomicU64>>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub struct Metrics {
    webhooks: Counters,
    attempts: Counters,
    reviews: Counters,
    review_seconds: Histograms,
    stage_seconds: Histograms,
    tokens: Counters,
    dollars: Counters,
    unpriced_calls: Counters,
    estimated_calls: Counters,
    rate_limited: Counters,
    github_requests_remaining: Family<Labels, Gauge>,
}

impl Metrics {
    fn new() -> Self {
        let times = || Histograms::new_with_constructor(|| Histogram::new(exponential_buckets(0.5, 2.0, 14)));
        let metrics = Self {
            webhooks: Family::default(),
            attempts: Family::default(),
            reviews: Family::default(),
            review_seconds: times(),
            stage_seconds: times(),
            tokens: Family::default(),
            dollars: Family::default(),
            unpriced_calls: Family::default(),
            estimated_calls: Family::default(),
            rate_limited: Family::default(),
            github_requests_remaining: Family::default(),
        };
        // Prometheus sees no increase in a series that starts at 1, and these are what operators alert on.
        for &kind in <JobKind as strum::VariantArray>::VARIANTS {
            for ending in ["postponed", "given_up"] {
                metrics.count_attempts(kind, ending, 0.0);
            }
        }
        metrics
    }

    pub fn register(&self, registry: &mut Registry) {
        // Each metric has the name of its field.
        macro_rules! register {
            ($field:ident, $help:literal) => {
                registry.register(stringify!($field), $help, self.$field.clone())
            };
        }
        register!(webhooks, "Webhooks, by response status");
        register!(attempts, "Attempts at tasks, by how they ended");
        register!(reviews, "Reviews that ran to a report, by outcome");
        register!(review_seconds, "From a review's creation to its report");
        register!(stage_seconds, "How long one assignment of a stage took");
        register!(tokens, "Tokens, by stage and type");
        register!(dollars, "Spend at known prices, by stage");
        register!(unpriced_calls, "Calls whose price is unknown, by stage");
        register!(estimated_calls, "Calls whose figures are estimates, by stage");
        register!(rate_limited, "Requests delayed by a rate limit, by limit");
        register!(github_requests_remaining, "Requests left in GitHub's hourly rate limit, as last reported");
    }

    pub fn webhook(&self, status: u16) {
        self.webhooks.get_or_create(&vec![("status", status.to_string())]).inc();
    }

    pub fn attempt(&self, kind: JobKind, ending: &str) {
        self.count_attempts(kind, ending, 1.0);
    }

    fn count_attempts(&self, kind: JobKind, ending: &str, number: f64) {
        let labels = vec![("kind", kind.to_string()), ("ending", ending.to_owned())];
        self.attempts.get_or_create(&labels).inc_by(number);
    }

    pub fn review(&self, outcome: Outcome, age: Duration) {
        self.reviews.get_or_create(&vec![("outcome", outcome.to_string())]).inc();
        self.review_seconds.get_or_create(&Vec::new()).observe(age.as_secs_f64());
    }

    pub fn assignment(&self, stage: Stage, usage: Usage, took: Duration) {
        let stage = vec![("stage", stage.to_string())];
        self.stage_seconds.get_or_create(&stage).observe(took.as_secs_f64());
        self.unpriced_calls.get_or_create(&stage).inc_by(usage.unpriced_calls() as f64);
        self.estimated_calls.get_or_create(&stage).inc_by(usage.estimated_calls as f64);
        // A series of zero dollars would say that a model with no price is free.
        let tokens = usage.tokens;
        if let Some(usd) = usage.cost_usd
            && tokens.total() > 0
        {
            self.dollars.get_or_create(&stage).inc_by(usd);
        }
        let counts = [
            ("input", tokens.input_tokens),
            ("cache_read", tokens.cache_read_tokens),
            ("cache_write", tokens.cache_write_tokens),
            ("output", tokens.output_tokens),
        ];
        for (kind, count) in counts {
            let labels = [&stage[..], &[("type", kind.to_owned())]].concat();
            self.tokens.get_or_create(&labels).inc_by(count as f64);
        }
    }

    /// `limit` is `github`, `model`, or `writes` for Tribunal's own write limit.
    pub fn rate_limited(&self, limit: &str) {
        self.rate_limited.get_or_create(&vec![("limit", limit.to_owned())]).inc();
    }

    pub fn github_requests_remaining(&self, installation: InstallationId, resource: &str, requests: i64) {
        let labels = vec![("installation", installation.to_string()), ("resource", resource.to_owned())];
        self.github_requests_remaining.get_or_create(&labels).set(requests);
    }
}
