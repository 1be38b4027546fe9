//! GitHub's record of the deliveries that it attempted, and sending one again.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::http::{Call, Outcome, Reply};
use super::state::{State, timestamp};
use super::webhooks::{Delivery, Webhooks};

/// Real ids have 19 digits, which a float would round.
const FIRST_ID: u64 = 3_800_000_000_000_000_001;

/// One attempt. A redelivery is another attempt with the same GUID, and the failed one stays.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub delivery: Delivery,
    /// None if it was not answered.
    pub status: Option<u16>,
    pub at: DateTime<Utc>,
    id: u64,
    redelivery: bool,
}

impl Webhooks {
    pub(super) fn record(&mut self, delivery: &Delivery, status: Option<u16>) {
        self.attempts.push(Attempt {
            delivery: delivery.clone(),
            status,
            at: Utc::now(),
            id: FIRST_ID + self.attempts.len() as u64,
            redelivery: self.attempts.iter().any(|earlier| earlier.delivery.guid == delivery.guid),
        });
    }
}

impl Attempt {
    fn json(&self) -> Value {
        let Delivery { guid, event, payload } = &self.delivery;
        let status = match self.status {
            Some(200..400) => "OK".into(),
            Some(code) => format!("Invalid HTTP Response: {code}"),
            None => "failed to connect to host".into(),
        };
        json!({
            "id": self.id, "guid": guid, "delivered_at": timestamp(self.at), "redelivery": self.redelivery,
            "duration": 0.1, "status": status, "status_code": self.status.unwrap_or(0),
            "event": event, "action": payload["action"], "throttled_at": null,
            "installation_id": payload["installation"]["id"], "repository_id": payload["repository"]["id"],
        })
    }
}

/// Newest first. Neither value of the `status` filter matches an attempt that got no answer.
pub fn list(state: &mut State, call: &Call) -> Outcome {
    let size: usize = call.query("per_page").and_then(|size| size.parse().ok()).unwrap_or(30).min(100);
    let cursor = call.query("cursor").map(|cursor| cursor.strip_prefix("v1_")?.parse().ok());
    let from: u64 = cursor.unwrap_or(Some(u64::MAX)).ok_or_else(|| Reply::error(400, "Invalid cursor"))?;
    let wanted = |attempt: &&Attempt| match call.query("status") {
        Some("success") => matches!(attempt.status, Some(200..400)),
        Some(_) => matches!(attempt.status, Some(400..600)),
        None => true,
    };
    let mut attempts = state.webhooks.attempts.iter().rev().filter(|it| it.id <= from).filter(wanted);
    let reply = Reply::new(200, attempts.by_ref().take(size).map(Attempt::json).collect());
    let Some(next) = attempts.next() else { return Ok(reply) };
    let mut query = call.query.clone();
    query.insert("cursor".into(), format!("v1_{}", next.id));
    let url = url::Url::parse_with_params(&call.url, query).unwrap();
    Ok(reply.header("link", format!("<{url}>; rel=\"next\"")))
}

pub fn redeliver(state: &mut State, call: &Call) -> Outcome {
    let id = call.number("id")?;
    let attempt = state.webhooks.attempts.iter().find(|it| it.id == id).ok_or_else(Reply::not_found)?;
    state.webhooks.outbox.push(attempt.delivery.clone());
    Ok(Reply::new(202, json!({})))
}
