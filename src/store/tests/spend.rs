//! Reservations against the ceilings.

use futures::future::join_all;

use super::*;
use crate::domain::{Ceilings, Exhausted, Spend};

const fn tokens(tokens: u64) -> Spend {
    Spend { tokens, micro_usd: 0 }
}

const CEILINGS: Ceilings = Ceilings {
    review: tokens(100),
    pull_day: tokens(1000),
    repository_day: tokens(150),
    service_day: tokens(200),
};

async fn reserve(store: &Store, claim: &Claim, amount: u64) -> Result<i64, Exhausted> {
    store.reserve(claim, tokens(amount), CEILINGS).await.unwrap()
}

#[tokio::test]
async fn each_ceiling_refuses_in_its_own_name_and_a_refusal_holds_nothing() {
    let db = Fixture::new().await;
    let first = db.reviewing(ready('a')).await;
    let sibling = db.reviewing(ready('b').of_pull(2)).await;
    let stranger = db.reviewing(ready('c').in_repository(2)).await;

    assert_eq!(reserve(&db.store, &first, 101).await, Err(Exhausted::Review));
    assert_eq!(reserve(&db.store, &first, u64::MAX).await, Err(Exhausted::Review));
    reserve(&db.store, &first, 100).await.unwrap();
    assert_eq!(reserve(&db.store, &sibling, 51).await, Err(Exhausted::RepositoryDay));
    reserve(&db.store, &sibling, 50).await.unwrap();
    assert_eq!(reserve(&db.store, &stranger, 51).await, Err(Exhausted::ServiceDay));
    let dollars = db.store.reserve(&stranger, Spend::new(0, 0.01), CEILINGS).await.unwrap();
    assert_eq!(dollars, Err(Exhausted::Review));
    reserve(&db.store, &stranger, 50).await.unwrap();
}

#[tokio::test]
async fn settling_gives_back_the_difference_once() {
    let db = Fixture::new().await;
    let claim = db.reviewing(ready('a')).await;
    let reservation = reserve(&db.store, &claim, 100).await.unwrap();

    for _ in 0..2 {
        db.store.settle(&claim, reservation, tokens(30)).await.unwrap();
    }

    assert_eq!(reserve(&db.store, &claim, 71).await, Err(Exhausted::Review));
    reserve(&db.store, &claim, 70).await.unwrap();
}

#[tokio::test]
async fn what_a_crash_left_open_counts_in_the_next_attempt() {
    let db = Fixture::new().await;
    let crashed = db.reviewing(ready('a')).await;
    reserve(&db.store, &crashed, 60).await.unwrap();
    db.store.renew(&crashed, Duration::ZERO).await.unwrap();

    assert_eq!(reserve(&db.store, &db.claim(TaskKind::Review).await, 41).await, Err(Exhausted::Review));
}

#[tokio::test]
async fn a_call_that_crosses_midnight_belongs_to_the_day_it_began() {
    let db = Fixture::new().await;
    let (late, early) = (db.reviewing(ready('a')).await, db.reviewing(ready('b').of_pull(2)).await);
    let reservation = reserve(&db.store, &late, 100).await.unwrap();
    db.execute("UPDATE daily_spend SET day = day - 1").await;
    db.execute("UPDATE reservations SET day = day - 1").await;

    reserve(&db.store, &early, 100).await.unwrap();
    db.store.settle(&late, reservation, tokens(0)).await.unwrap();

    assert_eq!(reserve(&db.store, &late, 51).await, Err(Exhausted::RepositoryDay));
}

#[tokio::test]
async fn parallel_workers_in_two_processes_cannot_overshoot() {
    let db = Fixture::new().await;
    let stores = [db.store.clone(), db.open_again().await.unwrap()];
    let mut claims = Vec::new();
    for repository in 1..=5 {
        claims.push(db.reviewing(ready('a').in_repository(repository)).await);
    }

    let results = join_all((0..40).map(|n| reserve(&stores[n % 2], &claims[n % 5], 10))).await;

    assert_eq!(results.iter().flatten().count(), 20);
}

const PULL_DAY: Spend = Spend { tokens: u64::MAX, micro_usd: 100 };

async fn reserve_for_pull(store: &Store, claim: &Claim, micro_usd: u64) -> Result<i64, Exhausted> {
    let ample = Spend::new(1000, 1000.0);
    let ceilings = Ceilings { review: ample, pull_day: PULL_DAY, repository_day: ample, service_day: ample };
    store.reserve(claim, Spend { tokens: 1, micro_usd }, ceilings).await.unwrap()
}

#[tokio::test]
async fn the_reviews_of_a_pull_request_share_its_day_and_no_other_does() {
    let db = Fixture::new().await;
    let stores = [db.store.clone(), db.open_again().await.unwrap()];
    let first = db.reviewing(ready('a')).await;
    let reservation = reserve_for_pull(&db.store, &first, 100).await.unwrap();
    db.store.settle(&first, reservation, Spend { tokens: 1, micro_usd: 60 }).await.unwrap();
    let second = db.reviewing(ready('b')).await;

    let results = join_all((0..20).map(|n| reserve_for_pull(&stores[n % 2], &second, 10))).await;

    assert_eq!(results.iter().flatten().count(), 4);
    assert!(results.contains(&Err(Exhausted::PullDay { ceiling: PULL_DAY })));
    for other in [ready('c').of_pull(2), ready('d').in_repository(2)] {
        reserve_for_pull(&db.store, &db.reviewing(other).await, 100).await.unwrap();
    }
    db.execute("UPDATE daily_spend SET day = day - 1").await;
    reserve_for_pull(&db.store, &second, 100).await.unwrap();
}

#[tokio::test]
async fn only_old_totals_of_pull_requests_are_pruned() {
    let db = Fixture::new().await;
    let claim = db.reviewing(ready('a')).await;
    reserve_for_pull(&db.store, &claim, 100).await.unwrap();
    db.execute("UPDATE daily_spend SET day = day - 40").await;
    reserve_for_pull(&db.store, &claim, 100).await.unwrap();

    assert_eq!(db.store.prune(&crate::config::Retention::default()).await.unwrap(), 1);

    assert!(reserve_for_pull(&db.store, &claim, 1).await.is_err());
}
