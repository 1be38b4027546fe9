//! Finished reviews: when one stands, when it is used again, and when it is withheld.

use super::*;

#[tokio::test]
async fn a_complete_review_goes_on_answering_for_its_head() {
    let db = Fixture::new().await;
    let first = db.reviewed(ready('a'), &passed()).await;
    assert_eq!(db.admit(ready('a')).await, Admission::Existing(first));

    db.admit(ready('b')).await;

    assert_eq!(db.admit(ready('a')).await, Admission::Existing(first));
    assert_eq!(db.reviews().await, ["a succeeded", "b superseded"]);
}

#[tokio::test]
async fn a_report_whose_run_is_no_longer_the_newest_is_published_again_on_a_new_run() {
    let db = Fixture::new().await;
    db.store.finish_review(&db.reviewing(ready('a')).await, ending(&passed())).await.unwrap();
    db.move_checks().await;
    let first = db.claim(TaskKind::Publish).await;
    db.store.published(&first, Some(1), false).await.unwrap();

    let retargeted = db.reviewing(ready('a').onto("release")).await;
    assert!(!db.store.reuse_report(&retargeted).await.unwrap());
    assert!(db.store.reuse_report(&db.reviewing(ready('a')).await).await.unwrap());

    db.move_checks().await;
    let second = db.claim(TaskKind::Publish).await;
    assert_eq!(db.store.document_for(&second).await.unwrap().report, passed());
    assert_ne!(db.store.check(&second).await.unwrap(), db.store.check(&first).await.unwrap());
}

#[tokio::test]
async fn going_back_past_a_later_report_takes_a_review_since_the_ledger_has_moved_on() {
    let db = Fixture::new().await;
    db.reviewed(ready('a'), &passed()).await;
    db.reviewed(ready('b'), &passed()).await;

    assert!(!db.store.reuse_report(&db.reviewing(ready('a')).await).await.unwrap());
}

#[tokio::test]
async fn an_incomplete_review_is_tried_again_with_the_steps_that_are_worth_keeping() {
    for (cause, kept) in [(Cause::ModelUnavailable, true), (Cause::MissedItems, false)] {
        let db = Fixture::new().await;
        let first = db.reviewing(ready('a')).await;
        db.store.save_step(&first, "agent", "answer").await.unwrap();
        db.store.finish_review(&first, ending(&incomplete(cause))).await.unwrap();

        let second = db.reviewing(ready('a')).await;

        assert!(!db.store.reuse_report(&second).await.unwrap());
        assert_eq!(db.store.step(&second, "agent").await.unwrap().is_some(), kept);
    }
}

#[tokio::test]
async fn a_review_that_is_given_up_is_published_too() {
    let db = Fixture::new().await;
    let report = incomplete(Cause::Service);
    db.store
        .finish_review(
            &db.reviewing(ready('a')).await,
            Ending { failure: Some("git failed".into()), ..ending(&report) },
        )
        .await
        .unwrap();
    db.move_checks().await;

    assert_eq!(db.store.document_for(&db.claim(TaskKind::Publish).await).await.unwrap().report, report);
    assert_eq!(db.reviews().await, ["a failed"]);
}

#[tokio::test]
async fn a_newer_report_displaces_one_that_is_still_unpublished() {
    let db = Fixture::new().await;
    let older = db.reviewing(ready('a')).await;
    db.store.finish_review(&older, ending(&passed())).await.unwrap();
    db.move_checks().await;
    let newer = db.reviewing(ready('b')).await;

    db.store.finish_review(&newer, ending(&passed())).await.unwrap();

    assert!(
        matches!(&db.move_checks().await[..], [(review, Move::Cancel { .. })] if *review == older.task.id)
    );
    assert_eq!(db.claim(TaskKind::Publish).await.task.review, newer.task.id);
}

#[tokio::test]
async fn a_reopening_that_crosses_a_withheld_report_still_gets_its_check() {
    let db = Fixture::new().await;
    let review = db.reviewing(ready('a')).await;
    db.store.finish_review(&review, ending(&passed())).await.unwrap();
    db.move_checks().await;
    let publish = db.claim(TaskKind::Publish).await;

    assert_eq!(db.admit(ready('a')).await, Admission::Existing(review.task.id));
    db.store.withhold(&publish).await.unwrap();
    db.follow(&db.claim(TaskKind::Reconcile).await, ready('a')).await;

    assert!(db.store.reuse_report(&db.claim(TaskKind::Review).await).await.unwrap());
}
