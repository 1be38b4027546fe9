//! The use cases over a real database, with no GitHub.

mod leases;
mod reports;
mod spend;
mod webhooks;

use std::time::Duration;

use super::intake::{NotStored, store_batch};
use super::pulls::{self, Refreshed};
use super::reviews::{self, Completion};
use super::webhooks::{Delivery, Receipt};
use super::{checks, retries};
use crate::config::Settings;
use crate::domain::job::JobKind;
use crate::domain::verdict::Gate;
use crate::domain::webhook::{PullAction, PullEvent, WebhookEvent};
use crate::domain::{Cause, Coverage, PullSnapshot, PullStatus, Report, Review, Subject, TaskId};
use crate::gate::{self, DesiredCheck};
use crate::publish::Posted;
use crate::render::Links;
use crate::store::tests::{Fixture, HOUR, sha, subject};
use crate::store::{Error, Lease, Store};

impl Fixture {
    async fn receive(&self, event: PullEvent) -> Receipt {
        deliver(&self.store, &[event.delivery()]).await.remove(0).unwrap()
    }

    async fn try_claim(&self, kind: JobKind) -> Option<Lease> {
        self.store.claim(kind, HOUR).await.unwrap()
    }

    async fn claim(&self, kind: JobKind) -> Lease {
        self.try_claim(kind).await.unwrap_or_else(|| panic!("no {kind} task is due"))
    }

    /// Receives an event and claims its review.
    async fn reviewing(&self, event: PullEvent) -> Lease {
        self.receive(event).await;
        self.claim(JobKind::Review).await
    }

    /// Takes an event through review and publishing.
    async fn reviewed(&self, event: PullEvent, report: &Report) -> TaskId {
        let review = self.reviewing(event).await;
        reviews::finish(&self.store, &review, completion(report)).await.unwrap();
        let publish = self.claim(JobKind::Publish).await;
        super::reports::record_posted(&self.store, &publish, review.task.id, &Posted::default(), true)
            .await
            .unwrap();
        review.task.id
    }

    async fn refresh(&self, lease: &Lease, truth: PullEvent) -> Refreshed {
        let version = self.store.read().pull(&lease.task.subject).await.unwrap().version;
        pulls::refresh(&self.store, lease, version, &truth.snapshot, HOUR).await.unwrap()
    }

    async fn desired(&self, head: char) -> DesiredCheck {
        let links = Links::to("https://example.com".into());
        let facts =
            checks::load_facts(&mut self.store.read(), &Settings::default(), &links, &subject(head)).await;
        gate::desired(&facts.unwrap())
    }
}

async fn deliver(store: &Store, deliveries: &[Delivery]) -> Vec<Result<Receipt, NotStored>> {
    let mut settings = Settings::default();
    settings.worker.debounce_seconds = HOUR.as_secs();
    store_batch(&settings, store, deliveries).await
}

/// An event which says that pull request 1 is ready for review at the head `digit`.
fn ready(digit: char) -> PullEvent {
    let snapshot = PullSnapshot {
        subject: subject(digit),
        status: PullStatus::Ready,
        updated_at: None,
        title: None,
        author: None,
    };
    PullEvent {
        snapshot,
        action: PullAction::Other,
        sender: None,
        previous_head: None,
        requests_review: false,
        predates_install: false,
        default_branch: None,
    }
}

impl PullEvent {
    fn delivery(self) -> Delivery {
        Delivery { id: format!("{:032x}", rand::random::<u128>()), event: WebhookEvent::Pull(self) }
    }

    fn with(mut self, status: PullStatus) -> Self {
        self.snapshot.status = status;
        self
    }

    fn at(mut self, updated_at: i64) -> Self {
        self.snapshot.updated_at = Some(updated_at);
        self
    }

    fn of_pull(mut self, number: i64) -> Self {
        self.snapshot.subject.pull.0 = number;
        self
    }

    fn in_repository(mut self, id: i64) -> Self {
        self.snapshot.subject.repository.id.0 = id;
        self
    }

    fn onto(mut self, branch: &str) -> Self {
        self.snapshot.subject.base_branch = branch.to_owned();
        self
    }
}

impl Receipt {
    fn brief(self) -> (&'static str, Option<TaskId>) {
        (self.status, self.task_id)
    }
}

fn completion(report: &Report) -> Completion {
    Completion { report: report.clone(), ledger: None, retry_in: None, failure: None, hold: false }
}

fn passed() -> Report {
    let coverage = Coverage { total: 1, covered: 1, ..Coverage::default() };
    Report::new(Review { coverage, ..Review::default() }, Gate::default())
}

fn incomplete(cause: Cause) -> Report {
    Report::new(Review::stopped(cause, "It stopped at a \0."), Gate::default())
}
