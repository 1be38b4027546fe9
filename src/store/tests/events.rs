//! What deliveries do to the queue, in whatever order and number they come.

use futures::future::join_all;
use rand::prelude::*;

use super::*;

#[tokio::test]
async fn one_delivery_sent_ten_times_at_once_to_two_processes_is_one_review() {
    let db = Fixture::new().await;
    let (stores, delivery) =
        ([db.store.clone(), db.open_again().await.unwrap()], [Incoming::Pull(ready('a'))]);

    let results = join_all((0..10).map(|n| stores[n % 2].admit(&delivery))).await;

    let admissions: Vec<_> = results.into_iter().map(|result| result.unwrap().remove(0).unwrap()).collect();
    assert_eq!(admissions.iter().filter(|admission| matches!(admission, Admission::Queued(_))).count(), 1);
    assert!(admissions.iter().all(|admission| admission.task() == Some(TaskId(1))));
    assert_eq!(db.reviews().await, ["a queued"]);
}

#[tokio::test]
async fn the_same_head_and_base_return_the_active_task() {
    let db = Fixture::new().await;
    let review = db.reviewing(ready('a')).await;
    assert_eq!(db.admit(ready('a')).await, Admission::Existing(review.task.id));
}

#[tokio::test]
async fn a_new_head_or_base_supersedes_and_says_so_in_process() {
    let db = Fixture::new().await;
    let mut revocations = db.store.revocations();
    let first = db.reviewing(ready('a')).await;

    db.admit(ready('b')).await;
    db.admit(ready('b').onto("release")).await;

    assert_eq!(db.reviews().await, ["a superseded", "b superseded", "b queued"]);
    assert_eq!(revocations.try_recv(), Ok(first.task.id));
}

#[tokio::test]
async fn closing_and_drafting_cancel_and_a_draft_gets_no_task() {
    for status in [PullStatus::Closed, PullStatus::Draft] {
        let db = Fixture::new().await;
        assert_eq!(db.admit(ready('a').with(status)).await, Admission::NothingToDo);
        assert!(db.move_checks().await.is_empty());

        let review = db.reviewing(ready('a')).await;
        assert_eq!(db.admit(ready('a').with(status)).await, Admission::Cancelled(review.task.id));
        assert_eq!(db.reviews().await, ["a cancelled"]);
    }
}

#[tokio::test]
async fn a_push_waits_but_its_check_does_not() {
    let db = Fixture::new().await;
    db.admit(Delivery { debounce: HOUR, ..ready('a') }).await;

    assert!(db.try_claim(TaskKind::Review).await.is_none());
    assert!(db.store.next_due(TaskKind::Review).await.unwrap().unwrap() > HOUR / 2);
    assert_eq!(db.move_checks().await, [(TaskId(1), Move::Queue)]);
}

#[tokio::test]
async fn a_bad_delivery_fails_alone_and_leaves_nothing() {
    let db = Fixture::new().await;
    db.execute("CREATE UNIQUE INDEX refusal ON tasks (base_branch) WHERE kind = 'review'").await;
    let batch = [ready('a'), ready('b').of_pull(2), ready('c').of_pull(3).onto("release")];

    let results = db.store.admit(&batch.clone().map(Incoming::Pull)).await.unwrap();

    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    db.execute("DROP INDEX refusal").await;
    assert!(matches!(db.admit(batch[1].clone()).await, Admission::Queued(_)));
}

#[tokio::test]
async fn an_event_that_looks_late_leaves_the_running_review_alone() {
    let db = Fixture::new().await;
    let review = db.reviewing(Delivery { left_head: Some(sha('b')), ..ready('c').at(2000) }).await;

    let by_time = ready('a').at(1000);
    let by_head = Delivery { left_head: Some(sha('a')), ..ready('b').at(2000) };
    let closing = ready('c').with(PullStatus::Closed).at(1000);
    for late in [by_time, by_head, closing] {
        assert!(matches!(db.admit(late).await, Admission::Doubted(_)));
    }

    assert_eq!(db.follow(&db.claim(TaskKind::Reconcile).await, ready('c')).await, Followed::Ended);
    assert_eq!(db.reviews().await, ["c running"]);
    db.store.renew(&review, HOUR).await.unwrap();
}

#[tokio::test]
async fn a_branch_that_really_went_back_is_followed() {
    let db = Fixture::new().await;
    db.admit(Delivery { left_head: Some(sha('a')), ..ready('b') }).await;
    db.admit(Delivery { left_head: Some(sha('b')), ..ready('a') }).await;

    db.follow(&db.claim(TaskKind::Reconcile).await, ready('a')).await;

    assert_eq!(db.reviews().await, ["b superseded", "a queued"]);
}

#[tokio::test]
async fn a_late_event_with_no_signs_costs_the_true_head_no_step() {
    let db = Fixture::new().await;
    let displaced = db.reviewing(ready('b')).await;
    db.store.save_step(&displaced, "pre-audit", "paid for").await.unwrap();

    let mistaken = db.reviewing(ready('a')).await;
    assert_eq!(db.store.step(&mistaken, "pre-audit").await.unwrap(), None);
    assert_eq!(db.follow(&mistaken, ready('b')).await, Followed::Ended);

    let resumed = db.claim(TaskKind::Review).await;
    assert_eq!(db.reviews().await, ["b superseded", "a superseded", "b running"]);
    assert_eq!(db.store.step(&resumed, "pre-audit").await.unwrap().as_deref(), Some("paid for"));
    assert!(db.store.next_due(TaskKind::Reconcile).await.unwrap().is_some(), "GitHub is not asked again");
}

#[tokio::test]
async fn a_late_event_leaves_nothing_for_the_catch_up_to_find() {
    let db = Fixture::new().await;
    db.reviewed(ready('b'), &passed()).await;

    let mistaken = db.reviewing(ready('a')).await;
    db.follow(&mistaken, ready('b')).await;

    assert_eq!(db.reviews().await, ["b succeeded", "a superseded"]);
    assert!(!db.store.notice(&ready('b').sighting.subject, false).await.unwrap());
    assert!(db.store.notice(&ready('a').sighting.subject, false).await.unwrap());
}

#[tokio::test]
async fn a_late_closing_does_not_lose_the_review() {
    let db = Fixture::new().await;
    db.admit(ready('a')).await;
    db.admit(ready('a').with(PullStatus::Closed)).await;

    db.follow(&db.claim(TaskKind::Reconcile).await, ready('a')).await;

    assert_eq!(db.reviews().await, ["a cancelled", "a queued"]);
}

#[tokio::test]
async fn an_answer_that_an_event_overtook_is_not_acted_on() {
    let db = Fixture::new().await;
    let review = db.reviewing(ready('a')).await;
    let asked_at =
        db.store.version(review.task.subject.repository.id, review.task.subject.pull).await.unwrap();

    db.admit(ready('a')).await;

    let closed = ready('a').with(PullStatus::Closed).sighting;
    assert_eq!(db.store.follow(&review, asked_at, &closed, HOUR).await.unwrap(), Followed::Overtaken);
    assert_eq!(db.reviews().await, ["a running"]);
}

#[tokio::test]
async fn a_renamed_repository_is_addressed_by_its_new_name() {
    let db = Fixture::new().await;
    let mut renamed = ready('a');
    renamed.sighting.subject.repository.name = "acme/store".parse().unwrap();

    db.follow(&db.reviewing(ready('a')).await, renamed).await;

    assert_eq!(db.claim(TaskKind::Check).await.task.subject.repository.name.to_string(), "acme/store");
}

#[tokio::test]
async fn shuffled_events_through_two_processes_end_with_one_review_of_each_true_head() {
    let db = Fixture::new().await;
    let stores = [db.store.clone(), db.open_again().await.unwrap()];
    let story =
        [ready('a'), ready('b'), ready('b').with(PullStatus::Closed), ready('b'), ready('c'), ready('c')];
    let mut events = Vec::new();
    for (pull, event) in (1..=6).flat_map(|pull| story.iter().map(move |event| (pull, event.clone()))) {
        events.push(Delivery {
            id: format!("{pull}-{}", event.id),
            ..event.of_pull(pull).in_repository(pull % 3 + 1)
        });
    }
    events.shuffle(&mut StdRng::seed_from_u64(2));

    let events: Vec<_> = events.into_iter().map(Incoming::Pull).collect();
    for results in join_all(events.chunks(4).enumerate().map(|(n, batch)| stores[n % 2].admit(batch))).await {
        assert!(results.unwrap().iter().all(Result::is_ok));
    }
    for kind in [TaskKind::Reconcile, TaskKind::Review] {
        while let Some(claim) = db.try_claim(kind).await {
            let Subject { pull, repository, .. } = &claim.task.subject;
            db.follow(&claim, ready('c').of_pull(pull.0).in_repository(repository.id.0)).await;
        }
    }

    let mut active = db.reviews().await;
    active.retain(|review| review.ends_with("running") || review.ends_with("queued"));
    assert_eq!(active, ["c running"; 6]);
}
