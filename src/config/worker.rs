//! The operator's settings for workers: concurrency, timeouts, retries and retention.

use std::net::SocketAddr;

use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct WorkerSettings {
    /// Where `tribunal worker` serves health and metrics. Nowhere if absent.
    #[serde(deserialize_with = "some_address")]
    #[schemars(with = "Option<String>")]
    pub listen: Option<SocketAddr>,
    /// How many reviews run at once; and as many each of fixes, proofs, cross-reviews, amendments and questions.
    #[schemars(range(min = 1, max = 1000))]
    pub concurrency: usize,
    /// How long a task stays leased to a worker that sends no heartbeat.
    #[schemars(range(min = 1, max = 86_400))]
    pub lease_seconds: u64,
    /// How long a push waits for the next one.
    #[schemars(range(max = 86_400))]
    pub debounce_seconds: u64,
    /// How often a task may fail, or lose its worker, before it is given up.
    #[schemars(range(min = 1, max = 100))]
    pub max_attempts: u32,
    /// How long after its creation a task may still be postponed by a rate limit or a GitHub outage.
    #[schemars(range(max = 604_800))]
    pub postpone_limit_seconds: u64,
    /// How long after its creation a task waits for a provider that is down before it reports the outage.
    #[schemars(range(max = 604_800))]
    pub model_outage_seconds: u64,
    /// The time between rounds of upkeep.
    #[schemars(range(min = 1, max = 86_400))]
    pub upkeep_seconds: u64,
    /// The time between searches for missed webhooks.
    #[schemars(range(min = 1, max = 604_800))]
    pub catch_up_seconds: u64,
    /// How long after an outage stopped a review it is tried again. Each further try waits four times as long.
    #[schemars(range(max = 86_400))]
    pub retry_seconds: u64,
    /// How often a review that an outage or the day's budget stopped is tried again.
    #[schemars(range(max = 10))]
    pub max_retries: u32,
    /// Above this, the mirrors that were used longest ago are deleted.
    #[schemars(range(max = 1_000_000_000))]
    pub mirror_quota_mib: u64,
    /// With less free space than this in `data_dir`, nothing is fetched, so that the database keeps room.
    #[schemars(range(max = 1_000_000_000))]
    pub min_free_mib: u64,
}

impl Default for WorkerSettings {
    fn default() -> Self {
        Self {
            listen: None,
            concurrency: 4,
            lease_seconds: 60,
            debounce_seconds: 10,
            max_attempts: 5,
            postpone_limit_seconds: 7200,
            model_outage_seconds: 20,
            upkeep_seconds: 30,
            catch_up_seconds: 900,
            retry_seconds: 300,
            max_retries: 3,
            mirror_quota_mib: 20_480,
            min_free_mib: 256,
        }
    }
}

pub(super) fn address<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<SocketAddr, D::Error> {
    let advice = "give an IP address and a port, such as 127.0.0.1:3000";
    String::deserialize(deserializer)?.parse().map_err(|_| serde::de::Error::custom(advice))
}

fn some_address<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<SocketAddr>, D::Error> {
    address(deserializer).map(Some)
}

/// For how many days things are kept.
#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Retention {
    /// Webhook delivery ids, which are used to detect duplicates.
    #[schemars(range(min = 1, max = 36_500))]
    pub deliveries_days: u32,
    /// The timelines of finished tasks.
    #[schemars(range(min = 1, max = 36_500))]
    pub events_days: u32,
    /// The agents' conversations in finished tasks.
    #[schemars(range(min = 1, max = 36_500))]
    pub transcripts_days: u32,
    /// The reports, edits and patches of pull requests that are closed or drafts. For ever if absent.
    #[schemars(range(min = 1, max = 36_500))]
    pub reports_days: Option<u32>,
}

impl Default for Retention {
    fn default() -> Self {
        Self { deliveries_days: 30, events_days: 90, transcripts_days: 30, reports_days: None }
    }
}
