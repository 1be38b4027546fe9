//! What deliveries do to the queue, in whatever order and number they come.

use futures::future::join_all;
use rand::prelude::*;

use super::*;

#[tokio::test]
async fn one_delivery_sent_ten_times_at_once_to_two_processes_is_one_review() {
    let db = Fixture::new().await;
    let stores = [db.store.clone(), db.open_again().await.unwrap()];
    let delivery = [ready('a').delivery()];

    let results = join_all((0..10).map(|n| deliver(&stores[n % 2], &delivery))).await;

    let receipts: Vec<_> = results.into_iter().flatten().map(Result::unwrap).collect();
    assert_eq!(receipts.iter().filter(|receipt| receipt.status == "queued").count(), 1);
    assert!(receipts.iter().all(|receipt| receipt.task_id == Some(TaskId(1))));
    assert_eq!(db.reviews().await, ["a queued"]);
}

#[tokio::test]
async fn the_same_head_and_base_return_the_active_task() {
    let db = Fixture::new().await;
    let review = db.reviewing(ready('a')).await;
    assert_eq!(db.receive(ready('a')).await.brief(), ("existing", Some(review.task.id)));
}

#[tokio::test]
async fn a_new_head_or_base_supersedes_and_says_so_in_process() {
    let db = Fixture::new().await;
    let mut stopped_tasks = db.store.stopped_tasks();
    let first = db.reviewing(ready('a')).await;

    db.receive(ready('b')).await;
    db.receive(ready('b').onto("release")).await;

    assert_eq!(db.reviews().await, ["a superseded", "b superseded", "b queued"]);
    assert_eq!(stopped_tasks.try_recv(), Ok(first.task.id));
}

#[tokio::test]
async fn closing_and_drafting_cancel_and_a_draft_gets_no_task() {
    for status in [PullStatus::Closed, PullStatus::Draft] {
        let db = Fixture::new().await;
        assert_eq!(db.receive(ready('a').with(status)).await.brief(), ("ignored", None));
        assert!(db.try_claim(JobKind::SyncCheck).await.is_none());

        let review = db.reviewing(ready('a')).await;
        assert_eq!(db.receive(ready('a').with(status)).await.brief(), ("cancelled", Some(review.task.id)));
        assert_eq!(db.reviews().await, ["a cancelled"]);
    }
}

#[tokio::test]
async fn a_push_waits_but_its_check_does_not() {
    let db = Fixture::new().await;
    db.receive(PullEvent { action: PullAction::Pushed, ..ready('a') }).await;

    assert!(db.try_claim(JobKind::Review).await.is_none());
    assert!(db.store.next_due(JobKind::Review).await.unwrap().unwrap() > HOUR / 2);
    assert!(db.try_claim(JobKind::SyncCheck).await.is_some());
}

#[tokio::test]
async fn a_bad_delivery_fails_alone_and_leaves_nothing() {
    let db = Fixture::new().await;
    db.execute("CREATE UNIQUE INDEX refusal ON tasks (base_branch) WHERE kind = 'review'").await;
    let batch =
        [ready('a'), ready('b').of_pull(2), ready('c').of_pull(3).onto("release")].map(PullEvent::delivery);

    let results = deliver(&db.store, &batch).await;

    assert_eq!(results.iter().map(Result::is_ok).collect::<Vec<_>>(), [true, false, true]);
    db.execute("DROP INDEX refusal").await;
    assert_eq!(deliver(&db.store, &batch[1..2]).await.remove(0).unwrap().status, "queued");
}

#[tokio::test]
async fn an_event_that_looks_late_leaves_the_running_review_alone() {
    let db = Fixture::new().await;
    let review = db.reviewing(PullEvent { previous_head: Some(sha('b')), ..ready('c').at(2000) }).await;

    let by_time = ready('a').at(1000);
    let by_head = PullEvent { previous_head: Some(sha('a')), ..ready('b').at(2000) };
    let closing = ready('c').with(PullStatus::Closed).at(1000);
    for late in [by_time, by_head, closing] {
        assert_eq!(db.receive(late).await.status, "checking");
    }

    assert_eq!(db.refresh(&db.claim(JobKind::RefreshPull).await, ready('c')).await, Refreshed::Ended);
    assert_eq!(db.reviews().await, ["c running"]);
    db.store.renew(&review, HOUR).await.unwrap();
}

#[tokio::test]
async fn a_branch_that_really_went_back_is_followed() {
    let db = Fixture::new().await;
    db.receive(PullEvent { previous_head: Some(sha('a')), ..ready('b') }).await;
    db.receive(PullEvent { previous_head: Some(sha('b')), ..ready('a') }).await;

    db.refresh(&db.claim(JobKind::RefreshPull).await, ready('a')).await;

    assert_eq!(db.reviews().await, ["b superseded", "a queued"]);
}

#[tokio::test]
async fn a_late_event_with_no_signs_costs_the_true_head_no_step() {
    let db = Fixture::new().await;
    let displaced = db.reviewing(ready('b')).await;
    db.store.save_checkpoint(&displaced, "pre-audit", "paid for").await.unwrap();

    let mistaken = db.reviewing(ready('a')).await;
    assert_eq!(db.store.checkpoint(&mistaken, "pre-audit").await.unwrap(), None);
    assert_eq!(db.refresh(&mistaken, ready('b')).await, Refreshed::Ended);

    let resumed = db.claim(JobKind::Review).await;
    assert_eq!(db.reviews().await, ["b superseded", "a superseded", "b running"]);
    assert_eq!(db.store.checkpoint(&resumed, "pre-audit").await.unwrap().as_deref(), Some("paid for"));
    assert!(db.store.next_due(JobKind::RefreshPull).await.unwrap().is_some(), "GitHub is not asked again");
}

#[tokio::test]
async fn a_late_event_leaves_nothing_for_a_scan_to_find() {
    let db = Fixture::new().await;
    db.reviewed(ready('b'), &passed()).await;

    let mistaken = db.reviewing(ready('a')).await;
    db.refresh(&mistaken, ready('b')).await;

    assert_eq!(db.reviews().await, ["b succeeded", "a superseded"]);
    let mut tx = db.store.read();
    for (head, is_up_to_date) in [('b', true), ('a', false)] {
        let subject = ready(head).snapshot.subject;
        let stored = tx.pull(&subject).await.unwrap();
        assert_eq!(pulls::is_up_to_date(&mut tx, &stored, &subject).await.unwrap(), is_up_to_date);
    }
}

#[tokio::test]
async fn a_late_closing_does_not_lose_the_review() {
    let db = Fixture::new().await;
    db.receive(ready('a')).await;
    db.receive(ready('a').with(PullStatus::Closed)).await;

    db.refresh(&db.claim(JobKind::RefreshPull).await, ready('a')).await;

    assert_eq!(db.reviews().await, ["a cancelled", "a queued"]);
}

#[tokio::test]
async fn an_answer_that_an_event_overtook_is_not_acted_on() {
    let db = Fixture::new().await;
    let review = db.reviewing(ready('a')).await;
    let version = db.store.read().pull(&review.task.subject).await.unwrap().version;

    db.receive(ready('a')).await;

    let closed = ready('a').with(PullStatus::Closed).snapshot;
    assert_eq!(
        pulls::refresh(&db.store, &review, version, &closed, HOUR).await.unwrap(),
        Refreshed::Outdated
    );
    assert_eq!(db.reviews().await, ["a running"]);
}

#[tokio::test]
async fn a_renamed_repository_is_addressed_by_its_new_name() {
    let db = Fixture::new().await;
    let mut renamed = ready('a');
    renamed.snapshot.subject.repository.name = "acme/store".parse().unwrap();

    db.refresh(&db.reviewing(ready('a')).await, renamed).await;

    assert_eq!(db.claim(JobKind::SyncCheck).await.task.subject.repository.name.to_string(), "acme/store");
}

#[tokio::test]
async fn shuffled_events_through_two_processes_end_with_one_review_of_each_true_head() {
    let db = Fixture::new().await;
    let stores = [db.store.clone(), db.open_again().await.unwrap()];
    let story =
        [ready('a'), ready('b'), ready('b').with(PullStatus::Closed), ready('b'), ready('c'), ready('c')];
    let mut events = Vec::new();
    for (pull, event) in (1..=6).flat_map(|pull| story.iter().map(move |event| (pull, event.clone()))) {
        events.push(event.of_pull(pull).in_repository(pull % 3 + 1).delivery());
    }
    events.shuffle(&mut StdRng::seed_from_u64(2));

    for results in
        join_all(events.chunks(4).enumerate().map(|(n, batch)| deliver(&stores[n % 2], batch))).await
    {
        assert!(results.iter().all(Result::is_ok));
    }
    for kind in [JobKind::RefreshPull, JobKind::Review] {
        while let Some(lease) = db.try_claim(kind).await {
            let Subject { pull, repository, .. } = &lease.task.subject;
            db.refresh(&lease, ready('c').of_pull(pull.0).in_repository(repository.id.0)).await;
        }
    }

    let mut active = db.reviews().await;
    active.retain(|review| review.ends_with("running") || review.ends_with("queued"));
    assert_eq!(active, ["c running"; 6]);
}
