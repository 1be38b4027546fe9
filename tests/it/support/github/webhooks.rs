//! Signed deliveries. Like GitHub, the fake never retries one; a test can drop, repeat and reorder them.

use std::mem;

use aws_lc_rs::hmac;
use serde_json::{Value, json};

use super::GitHub;
use super::auth::{APP_ID, subscribed_events};
use super::deliveries::Attempt;
use super::state::{State, user};

pub const WEBHOOK_SECRET: &str = "webhook-secret-of-the-test-app";

#[derive(Clone, Debug)]
pub struct Delivery {
    pub guid: String,
    pub event: String,
    pub payload: Value,
}

#[derive(Default)]
pub struct Webhooks {
    /// None while the service is down, since its old port may by now be another test's.
    pub url: Option<String>,
    /// Signs in the place of [`WEBHOOK_SECRET`].
    pub new_secret: Option<&'static str>,
    pub attempts: Vec<Attempt>,
    pub(super) outbox: Vec<Delivery>,
    withheld: bool,
}

/// The value of `X-Hub-Signature-256`.
pub fn sign(secret: &str, body: &[u8]) -> String {
    format!("sha256={}", hex::encode(hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, secret.as_bytes()), body)))
}

impl Delivery {
    /// Gives the event a delivery id of its own.
    pub fn new(event: &str, payload: Value) -> Self {
        let guid = [4, 2, 2, 2, 6].map(|bytes| hex::encode(&rand::random::<[u8; 6]>()[..bytes])).join("-");
        Self { guid, event: event.into(), payload }
    }
}

impl Webhooks {
    pub(super) fn take_due(&mut self) -> Vec<Delivery> {
        if self.withheld { Vec::new() } else { mem::take(&mut self.outbox) }
    }
}

impl State {
    /// Raises an event about a repository, adding the fields that all such events have. It is sent only if
    /// the App's manifest subscribes to it.
    pub fn emit(&mut self, repo: u64, event: &str, sender: &str, mut payload: Value) {
        payload["repository"] = self.repo(repo).json(&self.web_url);
        payload["installation"] = json!({ "id": self.installation.id });
        payload["sender"] = user(sender);
        let active = !self.installation.suspended && !self.installation.deleted;
        let is_subscribed = subscribed_events().contains(&event) && !self.unsubscribed.contains(&event);
        if active && is_subscribed && self.repo(repo).installed {
            self.webhooks.outbox.push(Delivery::new(event, payload));
        }
    }
}

impl GitHub {
    /// Runs `scene` and returns its events undelivered, for the test to drop, repeat or reorder.
    pub async fn withholding<T>(&self, scene: impl Future<Output = T>) -> (T, Vec<Delivery>) {
        self.state().webhooks.withheld = true;
        let result = scene.await;
        let mut state = self.state();
        state.webhooks.withheld = false;
        (result, state.webhooks.take_due())
    }

    /// Sends one delivery, and returns the status if the service answered.
    pub async fn deliver(&self, delivery: &Delivery) -> Option<u16> {
        let url = self.state().webhooks.url.clone();
        let status = match url {
            Some(url) => self.post(&url, delivery).await,
            None => None,
        };
        self.state().webhooks.record(delivery, status);
        status
    }

    pub async fn deliver_all(&self, deliveries: &[Delivery]) {
        for delivery in deliveries {
            self.deliver(delivery).await;
        }
    }

    async fn post(&self, url: &str, delivery: &Delivery) -> Option<u16> {
        let body = delivery.payload.to_string();
        let secret = self.state().webhooks.new_secret.unwrap_or(WEBHOOK_SECRET);
        let request = self
            .client
            .post(url)
            .header("user-agent", "GitHub-Hookshot/0000000")
            .header("content-type", "application/json")
            .header("x-github-event", &delivery.event)
            .header("x-github-delivery", &delivery.guid)
            .header("x-github-hook-installation-target-type", "integration")
            .header("x-github-hook-installation-target-id", APP_ID)
            .header("x-hub-signature-256", sign(secret, body.as_bytes()));
        Some(request.body(body).send().await.ok()?.status().as_u16())
    }
}
