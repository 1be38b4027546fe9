//! Reservations against the ceilings.

use futures::future::join_all;

use super::*;
use crate::domain::{Ceilings, Exhausted, PlannedCall, Spend, Spender, Stage, Tokens, Usage};

const fn tokens(tokens: u64) -> Spend {
    Spend { tokens, micro_usd: 0 }
}

const CEILINGS: Ceilings = Ceilings {
    review: tokens(100),
    pull_day: tokens(1000),
    repository_day: tokens(150),
    service_day: tokens(200),
};

fn used(input_tokens: u64, cost_usd: Option<f64>, estimated_calls: u64) -> Usage {
    Usage { calls: 1, tokens: Tokens { input_tokens, ..Tokens::default() }, cost_usd, estimated_calls }
}

pub(super) fn planned(worst_case: Spend) -> PlannedCall {
    let spender = Spender { stage: Stage::Agents, model: "first".into(), role: "code-reviewer".into() };
    PlannedCall { spender, worst_case, estimate: used(10, Some(0.1), 1) }
}

async fn reserve(store: &Store, lease: &Lease, amount: u64) -> Result<i64, Exhausted> {
    store.reserve(lease, planned(tokens(amount)), CEILINGS).await.unwrap()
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
    let dollars = db.store.reserve(&stranger, planned(Spend::new(0, 0.01)), CEILINGS).await.unwrap();
    assert_eq!(dollars, Err(Exhausted::Review));
    reserve(&db.store, &stranger, 50).await.unwrap();
}

#[tokio::test]
async fn settling_gives_back_the_difference_once() {
    let db = Fixture::new().await;
    let lease = db.reviewing(ready('a')).await;
    let reservation = reserve(&db.store, &lease, 100).await.unwrap();

    for _ in 0..2 {
        db.store.settle(&lease, reservation, tokens(30), Usage::default()).await.unwrap();
    }

    assert_eq!(reserve(&db.store, &lease, 71).await, Err(Exhausted::Review));
    reserve(&db.store, &lease, 70).await.unwrap();
}

#[tokio::test]
async fn what_a_crash_left_open_counts_in_the_next_attempt() {
    let db = Fixture::new().await;
    let crashed = db.reviewing(ready('a')).await;
    reserve(&db.store, &crashed, 60).await.unwrap();
    db.store.renew(&crashed, Duration::ZERO).await.unwrap();

    assert_eq!(reserve(&db.store, &db.claim(JobKind::Review).await, 41).await, Err(Exhausted::Review));
}

#[tokio::test]
async fn a_call_that_crosses_midnight_belongs_to_the_day_it_began() {
    let db = Fixture::new().await;
    let (late, early) = (db.reviewing(ready('a')).await, db.reviewing(ready('b').of_pull(2)).await);
    let reservation = reserve(&db.store, &late, 100).await.unwrap();
    db.execute("UPDATE daily_spend SET day = day - 1").await;
    db.execute("UPDATE reservations SET day = day - 1").await;

    reserve(&db.store, &early, 100).await.unwrap();
    db.store.settle(&late, reservation, tokens(0), Usage::default()).await.unwrap();

    assert_eq!(reserve(&db.store, &late, 51).await, Err(Exhausted::RepositoryDay));
}

#[tokio::test]
async fn parallel_workers_in_two_processes_cannot_overshoot() {
    let db = Fixture::new().await;
    let stores = [db.store.clone(), db.open_again().await.unwrap()];
    let mut leases = Vec::new();
    for repository in 1..=5 {
        leases.push(db.reviewing(ready('a').in_repository(repository)).await);
    }

    let results = join_all((0..40).map(|n| reserve(&stores[n % 2], &leases[n % 5], 10))).await;

    assert_eq!(results.iter().flatten().count(), 20);
}

const PULL_DAY: Spend = Spend { tokens: u64::MAX, micro_usd: 100 };

async fn reserve_for_pull(store: &Store, lease: &Lease, micro_usd: u64) -> Result<i64, Exhausted> {
    let ample = Spend::new(1000, 1000.0);
    let ceilings = Ceilings { review: ample, pull_day: PULL_DAY, repository_day: ample, service_day: ample };
    store.reserve(lease, planned(Spend { tokens: 1, micro_usd }), ceilings).await.unwrap()
}

#[tokio::test]
async fn the_reviews_of_a_pull_request_share_its_day_and_no_other_does() {
    let db = Fixture::new().await;
    let stores = [db.store.clone(), db.open_again().await.unwrap()];
    let first = db.reviewing(ready('a')).await;
    let reservation = reserve_for_pull(&db.store, &first, 100).await.unwrap();
    db.store.settle(&first, reservation, Spend { tokens: 1, micro_usd: 60 }, Usage::default()).await.unwrap();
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
    let lease = db.reviewing(ready('a')).await;
    reserve_for_pull(&db.store, &lease, 100).await.unwrap();
    db.execute("UPDATE daily_spend SET day = day - 40").await;
    reserve_for_pull(&db.store, &lease, 100).await.unwrap();

    assert_eq!(db.store.prune(&crate::config::Retention::default()).await.unwrap(), 1);

    assert!(reserve_for_pull(&db.store, &lease, 1).await.is_err());
}

#[tokio::test]
async fn a_lost_claim_still_records_what_its_open_calls_used() {
    let db = Fixture::new().await;
    let lost = db.reviewing(ready('a')).await;
    let mut open = Vec::new();
    for _ in 0..4 {
        open.push(reserve(&db.store, &lost, 25).await.unwrap());
    }
    let successor = db.reviewing(ready('b')).await;

    let settled = db.store.settle(&lost, open[0], tokens(7), used(7, Some(0.07), 0)).await;
    db.store.update_estimate(&lost, open[0], used(1000, Some(10.0), 1));
    db.store.update_estimate(&lost, open[1], used(12, Some(0.12), 1));
    db.store.release(&lost, open[2]);
    db.store.update_estimate(&successor, open[3], used(1000, Some(10.0), 1));
    lost.flush_usage().await;
    successor.flush_usage().await;

    assert!(matches!(settled, Err(Error::LeaseLost)));
    let total = db.store.read().usage(lost.task.id).await.unwrap().total();
    assert_eq!(total, Usage { calls: 3, ..used(29, Some(0.29), 2) });
    let run = db.store.task(lost.task.id).await.unwrap().unwrap();
    assert_eq!((run.spent_tokens, run.cost_usd, run.estimated_calls), (29, Some(0.29), 2));
    // The day holds 7 for the settled call, and 25 for each of the two that may have been billed in full.
    assert_eq!(reserve(&db.store, &successor, 94).await, Err(Exhausted::RepositoryDay));
    reserve(&db.store, &successor, 93).await.unwrap();
}

#[tokio::test]
async fn each_model_of_a_stage_has_a_row_and_a_rejected_call_needs_no_price() {
    let db = Fixture::new().await;
    let lease = db.reviewing(ready('a')).await;
    let mut unpriced = PlannedCall { estimate: used(10, None, 1), ..planned(tokens(20)) };
    unpriced.spender.model = "second".into();
    let rejected = db.store.reserve(&lease, unpriced, CEILINGS).await.unwrap().unwrap();
    let answered = reserve(&db.store, &lease, 20).await.unwrap();
    assert_eq!(db.store.read().usage(lease.task.id).await.unwrap().total().cost_usd, None);

    db.store.settle(&lease, rejected, tokens(0), used(0, None, 0)).await.unwrap();
    db.store.settle(&lease, answered, tokens(5), used(5, Some(0.05), 0)).await.unwrap();
    reviews::finish(&db.store, &lease, completion(&passed())).await.unwrap();

    let review = db.store.read().document(lease.task.id).await.unwrap().unwrap().report.review;
    assert_eq!(review.usage, Usage { calls: 2, ..used(5, Some(0.05), 0) });
    assert_eq!(review.stages.iter().map(|row| row.model.as_str()).collect::<Vec<_>>(), ["first", "second"]);
    assert_eq!(review.roles.iter().map(|row| row.usage).collect::<Vec<_>>(), [review.usage]);
}
