//! Finished reviews: when one is final, when it is reused, and when it is withheld.

use super::*;

#[tokio::test]
async fn a_complete_review_goes_on_answering_for_its_head() {
    let db = Fixture::new().await;
    let first = db.reviewed(ready('a'), &passed()).await;
    assert_eq!(db.receive(ready('a')).await.brief(), ("existing", Some(first)));

    db.receive(ready('b')).await;

    assert_eq!(db.receive(ready('a')).await.brief(), ("existing", Some(first)));
    assert_eq!(db.reviews().await, ["a succeeded", "b superseded"]);
}

#[tokio::test]
async fn going_back_to_a_base_branch_reuses_its_report() {
    let db = Fixture::new().await;
    db.reviewed(ready('a'), &passed()).await;

    let retargeted = db.reviewing(ready('a').onto("release")).await;
    assert!(!reviews::reuse_report(&db.store, &retargeted).await.unwrap());
    let back = db.reviewing(ready('a')).await;
    assert!(reviews::reuse_report(&db.store, &back).await.unwrap());

    assert_eq!(db.store.read().require_document(back.task.id).await.unwrap().report, passed());
}

#[tokio::test]
async fn a_pass_is_pending_until_publishing_has_ended_even_in_failure() {
    let db = Fixture::new().await;
    reviews::finish(&db.store, &db.reviewing(ready('a')).await, completion(&passed())).await.unwrap();
    assert!(matches!(db.desired('a').await, DesiredCheck::Pending(..)));

    db.store.fail(&db.claim(JobKind::Publish).await, "refused").await.unwrap();

    assert!(matches!(db.desired('a').await, DesiredCheck::Done(conclusion, _) if conclusion.passes()));
}

#[tokio::test]
async fn a_change_while_the_check_is_being_synced_is_not_lost_or_postponed() {
    let db = Fixture::new().await;
    db.receive(ready('a')).await;
    let sync = db.claim(JobKind::SyncCheck).await;
    let generation = db.store.read().stored_commit(&subject('a')).await.unwrap().generation;

    db.receive(ready('b')).await;

    assert!(!db.store.begin().await.unwrap().mark_synced(&subject('a'), generation).await.unwrap());
    db.store.postpone(&sync, HOUR, "the write limit").await.unwrap();
    let due = [db.claim(JobKind::SyncCheck).await.task.id, db.claim(JobKind::SyncCheck).await.task.id];
    assert!(due.contains(&sync.task.id));
}

#[tokio::test]
async fn upkeep_retries_a_dirty_commit_ever_more_rarely() {
    let db = Fixture::new().await;
    db.receive(ready('a')).await;
    assert_eq!(retries::retry_checks(&db.store).await.unwrap(), 0);
    db.execute("UPDATE commits SET changed_at = changed_at - 3600000").await;

    for queued in [1, 0] {
        db.store.fail(&db.claim(JobKind::SyncCheck).await, "refused").await.unwrap();
        assert_eq!(retries::retry_checks(&db.store).await.unwrap(), queued);
    }
}

#[tokio::test]
async fn going_back_past_a_later_report_takes_a_review_since_the_ledger_has_moved_on() {
    let db = Fixture::new().await;
    db.reviewed(ready('a'), &passed()).await;
    db.reviewed(ready('b'), &passed()).await;

    assert!(!reviews::reuse_report(&db.store, &db.reviewing(ready('a')).await).await.unwrap());
}

#[tokio::test]
async fn an_incomplete_review_is_tried_again_with_the_steps_that_are_worth_keeping() {
    for (cause, kept) in [(Cause::ModelUnavailable, true), (Cause::MissedItems, false)] {
        let db = Fixture::new().await;
        let first = db.reviewing(ready('a')).await;
        db.store.save_checkpoint(&first, "agent", "answer").await.unwrap();
        reviews::finish(&db.store, &first, completion(&incomplete(cause))).await.unwrap();

        let second = db.reviewing(ready('a')).await;

        assert!(!reviews::reuse_report(&db.store, &second).await.unwrap());
        assert_eq!(db.store.checkpoint(&second, "agent").await.unwrap().is_some(), kept);
    }
}

#[tokio::test]
async fn a_review_that_is_given_up_is_published_too() {
    let db = Fixture::new().await;
    let report = incomplete(Cause::Service);
    reviews::finish(
        &db.store,
        &db.reviewing(ready('a')).await,
        Completion { failure: Some("git failed".into()), ..completion(&report) },
    )
    .await
    .unwrap();

    let review = db.claim(JobKind::Publish).await.job().unwrap().review().unwrap();
    assert_eq!(db.store.read().require_document(review).await.unwrap().report, report);
    assert_eq!(db.reviews().await, ["a failed"]);
}

#[tokio::test]
async fn a_newer_report_displaces_one_that_is_still_unpublished() {
    let db = Fixture::new().await;
    let older = db.reviewing(ready('a')).await;
    reviews::finish(&db.store, &older, completion(&passed())).await.unwrap();
    let newer = db.reviewing(ready('b')).await;

    reviews::finish(&db.store, &newer, completion(&passed())).await.unwrap();

    assert!(
        matches!(db.desired('a').await, DesiredCheck::Absent { reason } if reason.contains("newer review"))
    );
    assert_eq!(db.claim(JobKind::Publish).await.job().unwrap().review(), Some(newer.task.id));
}

#[tokio::test]
async fn a_reopening_that_crosses_a_withheld_report_still_gets_its_check() {
    let db = Fixture::new().await;
    let review = db.reviewing(ready('a')).await;
    reviews::finish(&db.store, &review, completion(&passed())).await.unwrap();
    let publish = db.claim(JobKind::Publish).await;

    assert_eq!(db.receive(ready('a')).await.brief(), ("existing", Some(review.task.id)));
    crate::service::reports::withhold(&db.store, &publish).await.unwrap();
    db.refresh(&db.claim(JobKind::RefreshPull).await, ready('a')).await;

    assert!(reviews::reuse_report(&db.store, &db.claim(JobKind::Review).await).await.unwrap());
}
