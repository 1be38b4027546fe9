//! Claims, attempts and the fence.

use futures::future::join_all;

use super::*;
use crate::domain::{Ceilings, Spend};

#[tokio::test]
async fn each_task_is_claimed_once() {
    let db = Fixture::new().await;
    let stores = [db.store.clone(), db.open_again().await.unwrap()];
    for pull in 1..=5 {
        db.admit(ready('a').of_pull(pull)).await;
    }

    let claims = join_all((0..12).map(|n| stores[n % 2].claim(TaskKind::Review, HOUR))).await;

    let mut pulls: Vec<_> =
        claims.into_iter().filter_map(Result::unwrap).map(|c| c.task.subject.pull.0).collect();
    pulls.sort_unstable();
    assert_eq!(pulls, [1, 2, 3, 4, 5]);
}

#[tokio::test]
async fn a_lease_that_ran_out_passes_on_with_its_steps_and_costs_an_attempt() {
    let db = Fixture::new().await;
    let delivery = ready('a');
    let first = db.reviewing(delivery.clone()).await;
    db.store.save_step(&first, "key", "old").await.unwrap();
    db.store.save_step(&first, "key", "'); DROP TABLE steps; -- {now} $1").await.unwrap();
    assert!(db.try_claim(TaskKind::Review).await.is_none());

    db.store.renew(&first, Duration::ZERO).await.unwrap();
    let second = db.claim(TaskKind::Review).await;

    assert_eq!((second.task.id, second.task.attempt), (first.task.id, 2));
    assert_eq!(
        (&second.task.subject, &second.task.delivery),
        (&delivery.sighting.subject, &Some(delivery.id))
    );
    assert_eq!(db.store.step(&second, "key").await.unwrap().unwrap(), "'); DROP TABLE steps; -- {now} $1");
}

#[tokio::test]
async fn a_lost_claim_can_write_nothing() {
    for superseded in [false, true] {
        let db = Fixture::new().await;
        let (store, lost) = (&db.store, db.reviewing(ready('a')).await);
        store.renew(&lost, Duration::ZERO).await.unwrap();
        db.reviewing(ready(if superseded { 'b' } else { 'a' })).await;
        let (version, none) = (
            store.version(lost.task.subject.repository.id, lost.task.subject.pull).await.unwrap(),
            Spend::default(),
        );
        let ceilings = Ceilings { review: none, pull_day: none, repository_day: none, service_day: none };

        let results = [
            store.renew(&lost, HOUR).await,
            store.step(&lost, "key").await.map(drop),
            store.save_step(&lost, "key", "value").await,
            store.reserve(&lost, super::spend::planned(none), ceilings).await.map(drop),
            store.settle(&lost, 1, none, Default::default()).await,
            store.follow(&lost, version, &ready('c').sighting, HOUR).await.map(drop),
            store.retry(&lost, HOUR, "why").await,
            store.postpone(&lost, HOUR, "why").await,
            store.fail(&lost, "why").await,
            store.finish_review(&lost, ending(&passed())).await,
            store.next_move(&lost).await.map(drop),
            store.moved(&lost, &Move::Queue, None).await,
            store.published(&lost, Some(1), false).await,
            store.withhold(&lost).await,
        ];

        assert!(results.iter().all(|result| matches!(result, Err(Error::Fenced))), "{results:?}");
    }
}

#[tokio::test]
async fn a_retry_costs_an_attempt_and_a_postponement_does_not() {
    let db = Fixture::new().await;
    let claim = db.reviewing(ready('a')).await;

    db.store.postpone(&claim, Duration::ZERO, "a \0 in the reason").await.unwrap();
    let claim = db.claim(TaskKind::Review).await;
    assert_eq!(claim.task.attempt, 1);

    db.store.retry(&claim, Duration::ZERO, "failed").await.unwrap();
    let claim = db.claim(TaskKind::Review).await;
    assert_eq!(claim.task.attempt, 2);

    db.store.postpone(&claim, Duration::MAX, "throttled").await.unwrap();
    assert!(db.try_claim(TaskKind::Review).await.is_none());
}

#[tokio::test]
async fn workers_are_woken_by_a_commit() {
    let db = Fixture::new().await;
    let changes = db.store.queue_changes();
    assert_eq!(db.store.next_due(TaskKind::Review).await.unwrap(), None);

    db.admit(ready('a')).await;

    assert!(changes.has_changed().unwrap());
    assert_eq!(db.store.next_due(TaskKind::Review).await.unwrap(), Some(Duration::ZERO));
}

#[tokio::test]
async fn installations_take_turns_however_many_repositories_each_has() {
    let db = Fixture::new().await;
    for (repository, installation) in [(1, 1), (2, 1), (3, 1), (4, 2)] {
        for pull in 1..=2 {
            let mut delivery = ready('a');
            let subject = &mut delivery.sighting.subject;
            (subject.repository.id.0, subject.repository.installation.0, subject.pull.0) =
                (repository, installation, pull);
            db.admit(delivery).await;
        }
    }

    let mut order = Vec::new();
    for _ in 0..5 {
        order.push(db.claim(TaskKind::Review).await.task.subject.repository.id.0);
    }

    assert_eq!(order, [1, 4, 2, 4, 3]);
}

#[tokio::test]
async fn a_queue_is_untended_only_when_a_task_is_overdue_and_no_lease_is_live() {
    let db = Fixture::new().await;
    let is_untended = async || db.store.is_untended(TaskKind::Review, HOUR).await.unwrap();
    db.admit(ready('a')).await;
    db.admit(ready('b').of_pull(2)).await;
    assert!(!is_untended().await);

    db.execute("UPDATE tasks SET due_at = 0").await;
    assert!(is_untended().await);

    db.claim(TaskKind::Review).await;
    assert!(!is_untended().await);

    db.execute("UPDATE tasks SET due_at = 0").await;
    assert!(is_untended().await);
}
