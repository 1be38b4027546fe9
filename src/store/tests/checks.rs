//! The moves that check runs are put through, and their order.

use super::*;

fn cancel(reason: &str) -> Move {
    Move::Cancel { reason: reason.to_owned() }
}

#[tokio::test]
async fn a_run_is_queued_then_started_and_keeps_its_id() {
    let db = Fixture::new().await;
    let review = db.reviewing(ready('a')).await;
    let id = review.task.id;

    assert_eq!(db.follow(&review, ready('a')).await, Followed::Confirmed);
    assert_eq!(db.move_checks().await, [(id, Move::Queue), (id, Move::Start)]);
    assert_eq!(db.store.check(&review).await.unwrap().run, Some(id.0 + 1000));

    db.follow(&review, ready('a')).await;
    assert_eq!(db.move_checks().await, []);
}

#[tokio::test]
async fn a_closing_during_a_move_is_seen_by_the_same_task() {
    let db = Fixture::new().await;
    db.admit(ready('a')).await;
    let check = db.claim(TaskKind::Check).await;
    assert_eq!(db.store.next_move(&check).await.unwrap(), Some(Move::Queue));

    db.admit(ready('a').with(PullStatus::Closed)).await;
    db.store.moved(&check, &Move::Queue, Some(5)).await.unwrap();

    assert!(db.try_claim(TaskKind::Check).await.is_none());
    assert_eq!(db.store.next_move(&check).await.unwrap(), Some(cancel("The pull request was closed.")));
}

#[tokio::test]
async fn publishing_waits_for_the_run_to_be_created() {
    let db = Fixture::new().await;
    let review = db.reviewing(ready('a')).await;
    let check = db.claim(TaskKind::Check).await;
    db.store.finish_review(&review, ending(&passed())).await.unwrap();
    assert!(db.try_claim(TaskKind::Publish).await.is_none());

    db.store.moved(&check, &Move::Queue, Some(5)).await.unwrap();
    assert_eq!(db.store.next_move(&check).await.unwrap(), None);

    assert_eq!(db.store.check(&db.claim(TaskKind::Publish).await).await.unwrap().run, Some(5));
}

#[tokio::test]
async fn an_old_run_ends_before_a_new_one_on_the_same_commit_begins() {
    let db = Fixture::new().await;
    db.admit(ready('a')).await;
    db.move_checks().await;
    db.admit(ready('a').onto("release")).await;
    db.admit(ready('b').of_pull(2)).await;

    let (ending, elsewhere) = (db.claim(TaskKind::Check).await, db.claim(TaskKind::Check).await);

    assert_eq!((ending.task.review, elsewhere.task.subject.head), (TaskId(1), sha('b')));
    assert!(db.try_claim(TaskKind::Check).await.is_none());
}

#[tokio::test]
async fn a_result_is_given_again_after_an_older_run_ends_late() {
    let db = Fixture::new().await;
    let older = db.reviewing(ready('a')).await.task.id;
    let newer = db.reviewed(ready('a').of_pull(2), &passed()).await;

    db.admit(ready('a').with(PullStatus::Closed)).await;

    assert_eq!(
        db.move_checks().await,
        [(older, cancel("The pull request was closed.")), (newer, Move::Conclude)]
    );
}

#[tokio::test]
async fn upkeep_concludes_a_run_whose_publishing_was_given_up() {
    let db = Fixture::new().await;
    let review = db.reviewing(ready('a')).await;
    db.move_checks().await;
    assert_eq!(db.store.adopt_checks().await.unwrap(), 0);
    db.store.finish_review(&review, ending(&passed())).await.unwrap();
    assert_eq!(db.store.adopt_checks().await.unwrap(), 0);

    db.store.fail(&db.claim(TaskKind::Publish).await, "refused").await.unwrap();

    assert_eq!(db.store.adopt_checks().await.unwrap(), 1);
    assert_eq!(db.move_checks().await, [(review.task.id, Move::Conclude)]);
    assert_eq!(db.store.adopt_checks().await.unwrap(), 0);
}

#[tokio::test]
async fn upkeep_never_shows_a_pass_over_a_newer_review_of_the_commit() {
    let db = Fixture::new().await;
    let review = db.reviewing(ready('a').onto("side")).await;
    db.store.finish_review(&review, ending(&passed())).await.unwrap();
    db.move_checks().await;
    db.store.fail(&db.claim(TaskKind::Publish).await, "refused").await.unwrap();
    let newer = db.admit(ready('a')).await.task().unwrap();

    db.store.adopt_checks().await.unwrap();

    assert_eq!(
        db.move_checks().await,
        [(newer, Move::Queue), (review.task.id, cancel("A newer review of this commit took over."))]
    );
}

#[tokio::test]
async fn upkeep_comes_back_to_a_hopeless_run_ever_more_rarely() {
    let db = Fixture::new().await;
    db.admit(ready('a')).await;
    db.admit(ready('a').with(PullStatus::Closed)).await;
    db.execute("UPDATE tasks SET finished_at = finished_at - 3600000").await;

    for adopted in [1, 0] {
        db.store.fail(&db.claim(TaskKind::Check).await, "the App is uninstalled").await.unwrap();
        assert_eq!(db.store.adopt_checks().await.unwrap(), adopted);
    }
}
