//! Claims, attempts and lost leases.

use futures::future::join_all;

use super::*;
use crate::domain::{Ceilings, Spend};
use crate::service::reports;

#[tokio::test]
async fn each_task_is_claimed_once() {
    let db = Fixture::new().await;
    let stores = [db.store.clone(), db.open_again().await.unwrap()];
    for pull in 1..=5 {
        db.receive(ready('a').of_pull(pull)).await;
    }

    let leases = join_all((0..12).map(|n| stores[n % 2].claim(JobKind::Review, HOUR))).await;

    let mut pulls: Vec<_> =
        leases.into_iter().filter_map(Result::unwrap).map(|c| c.task.subject.pull.0).collect();
    pulls.sort_unstable();
    assert_eq!(pulls, [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn a_lease_that_ran_out_passes_on_with_its_steps_and_costs_an_attempt() {
    let db = Fixture::new().await;
    let first = db.reviewing(ready('a')).await;
    db.store.save_checkpoint(&first, "key", "old").await.unwrap();
    db.store.save_checkpoint(&first, "key", "'); DROP TABLE steps; -- {now} $1").await.unwrap();
    assert!(db.try_claim(JobKind::Review).await.is_none());

    db.store.renew(&first, Duration::ZERO).await.unwrap();
    let second = db.claim(JobKind::Review).await;

    assert_eq!((second.task.id, second.task.attempt), (first.task.id, 2));
    assert_eq!((&second.task.subject, &second.task.delivery), (&subject('a'), &first.task.delivery));
    assert_eq!(
        db.store.checkpoint(&second, "key").await.unwrap().unwrap(),
        "'); DROP TABLE steps; -- {now} $1"
    );
}

#[tokio::test]
async fn a_lost_claim_can_write_nothing() {
    for superseded in [false, true] {
        let db = Fixture::new().await;
        let (store, lost) = (&db.store, db.reviewing(ready('a')).await);
        store.renew(&lost, Duration::ZERO).await.unwrap();
        db.reviewing(ready(if superseded { 'b' } else { 'a' })).await;
        let version = store.read().pull(&lost.task.subject).await.unwrap().version;
        let none = Spend::default();
        let ceilings = Ceilings { review: none, pull_day: none, repository_day: none, service_day: none };

        let results = [
            store.renew(&lost, HOUR).await,
            store.checkpoint(&lost, "key").await.map(drop),
            store.save_checkpoint(&lost, "key", "value").await,
            store.reserve(&lost, super::spend::planned(none), ceilings).await.map(drop),
            store.settle(&lost, 1, none, Default::default()).await,
            pulls::refresh(store, &lost, version, &ready('c').snapshot, HOUR).await.map(drop),
            store.retry(&lost, HOUR, "why").await,
            store.postpone(&lost, HOUR, "why").await,
            store.fail(&lost, "why").await,
            reviews::finish(store, &lost, completion(&passed())).await,
            reports::record_posted(store, &lost, lost.task.id, &Posted::default(), true).await,
            reports::withhold(store, &lost).await,
        ];

        assert!(results.iter().all(|result| matches!(result, Err(Error::LeaseLost))), "{results:?}");
    }
}

#[tokio::test]
async fn a_retry_costs_an_attempt_and_a_postponement_does_not() {
    let db = Fixture::new().await;
    let lease = db.reviewing(ready('a')).await;

    db.store.postpone(&lease, Duration::ZERO, "a \0 in the reason").await.unwrap();
    let lease = db.claim(JobKind::Review).await;
    assert_eq!(lease.task.attempt, 1);

    db.store.retry(&lease, Duration::ZERO, "failed").await.unwrap();
    let lease = db.claim(JobKind::Review).await;
    assert_eq!(lease.task.attempt, 2);

    db.store.postpone(&lease, Duration::MAX, "throttled").await.unwrap();
    assert!(db.try_claim(JobKind::Review).await.is_none());
}

#[tokio::test]
async fn workers_are_woken_by_a_commit() {
    let db = Fixture::new().await;
    let changes = db.store.queue_changes();
    assert_eq!(db.store.next_due(JobKind::Review).await.unwrap(), None);

    db.receive(ready('a')).await;

    assert!(changes.has_changed().unwrap());
    assert_eq!(db.store.next_due(JobKind::Review).await.unwrap(), Some(Duration::ZERO));
}

#[tokio::test]
async fn installations_take_turns_however_many_repositories_each_has() {
    let db = Fixture::new().await;
    for (repository, installation) in [(1, 1), (2, 1), (3, 1), (4, 2)] {
        for pull in 1..=2 {
            let mut delivery = ready('a');
            let subject = &mut delivery.snapshot.subject;
            (subject.repository.id.0, subject.repository.installation.0, subject.pull.0) =
                (repository, installation, pull);
            db.receive(delivery).await;
        }
    }

    let mut order = Vec::new();
    for _ in 0..5 {
        order.push(db.claim(JobKind::Review).await.task.subject.repository.id.0);
    }

    assert_eq!(order, [1, 4, 2, 4, 3]);
}

#[tokio::test]
async fn a_queue_is_stalled_only_when_a_task_is_overdue_and_no_lease_is_live() {
    let db = Fixture::new().await;
    let is_stalled = async || db.store.is_stalled(JobKind::Review, HOUR).await.unwrap();
    db.receive(ready('a')).await;
    db.receive(ready('b').of_pull(2)).await;
    assert!(!is_stalled().await);

    db.execute("UPDATE tasks SET due_at = 0").await;
    assert!(is_stalled().await);

    db.claim(JobKind::Review).await;
    assert!(!is_stalled().await);

    db.execute("UPDATE tasks SET due_at = 0").await;
    assert!(is_stalled().await);
}
