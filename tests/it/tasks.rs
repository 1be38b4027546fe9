//! The queue, seen from outside: duplicates, superseding, cancelling, and events out of order.

use futures::future::join_all;

use crate::support::github::Delivery;
use crate::support::samples::{health_check, sql_injection, user_lookup};
use crate::support::{Change, Conclusion, Proposal, Pull, World};

fn notes(text: &str) -> Change {
    Change::new("Keep notes").write("shop/notes.py", format!("NOTE = '{text}'\n"))
}

fn conclusions(pull: &Pull, commit: &str) -> Vec<Option<Conclusion>> {
    pull.checks_on(commit).iter().map(|check| check.conclusion).collect()
}

#[tokio::test]
async fn one_delivery_sent_ten_times_at_once_costs_one_review() {
    let world = World::start().await;
    let (pull, events) = world.github.withholding(world.open_pull(health_check())).await;

    let statuses = join_all((0..10).map(|_| world.github.deliver(&events[0]))).await;

    assert_eq!(statuses, [Some(202); 10]);
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(world.model.requests_by("code-reviewer").len(), 1);
    assert_eq!((pull.reviews().len(), pull.checks_on(&pull.head()).len()), (1, 1));
}

#[tokio::test]
async fn the_same_head_under_new_delivery_ids_costs_one_review() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());
    let agent = world.model.hold("code-reviewer");
    let (pull, events) = world.github.withholding(world.open_pull(user_lookup())).await;
    let announce =
        async || world.github.deliver(&Delivery::new("pull_request", events[0].payload.clone())).await;

    assert_eq!(join_all((0..5).map(|_| announce())).await, [Some(202); 5]);
    agent.reached().await;
    assert_eq!(announce().await, Some(202));
    agent.release();
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let calls = world.model.calls();
    assert_eq!(announce().await, Some(202));

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(world.model.requests_by("code-reviewer").len(), 1);
    assert_eq!(world.model.calls(), calls);
    assert_eq!((pull.reviews().len(), pull.inline_comments().len()), (1, 1));
}

#[tokio::test]
async fn a_new_head_supersedes_the_review_and_stops_its_model_calls() {
    let world = World::start().await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(notes("first")).await;
    let old_head = pull.head();
    agent.reached().await;

    let new_head = pull.push(notes("second")).await;

    agent.hung_up().await;
    agent.release();
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.only_review().commit, new_head);
    assert_eq!(conclusions(&pull, &old_head), [Some(Conclusion::Cancelled)]);
    world.service.tidied_up().await;
}

#[tokio::test]
async fn closing_cancels_the_review_and_reopening_carries_it_on() {
    let world = World::start().await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(health_check()).await;
    agent.reached().await;

    pull.close().await;

    agent.hung_up().await;
    assert_eq!(pull.settled_check().await, Conclusion::Cancelled);
    assert!(pull.reviews().is_empty());
    world.service.tidied_up().await;

    agent.release();
    pull.reopen().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.reviews().len(), 1);
}

#[tokio::test]
async fn converting_to_a_draft_cancels_the_review() {
    let world = World::start().await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(health_check()).await;
    agent.reached().await;

    pull.convert_to_draft().await;

    agent.hung_up().await;
    assert_eq!(pull.settled_check().await, Conclusion::Cancelled);
    assert!(pull.reviews().is_empty());
}

#[tokio::test]
async fn a_draft_costs_nothing_and_gets_no_check_until_it_is_ready() {
    let world = World::start().await;
    let pull = world.open_pull(Proposal::from(notes("first")).draft()).await;
    pull.push(notes("second")).await;
    world.idle().await;
    assert_eq!(world.model.calls(), 0);
    assert!(pull.read(|repo| repo.check_runs.is_empty()));

    pull.mark_ready().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_new_base_is_a_new_review() {
    let world = World::start().await;
    world.push("staging", user_lookup());
    let pull = world.open_pull(Proposal::from(health_check()).against("staging")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert!(!world.model.requests()[0].shows("def find_user"));
    world.model.finds("code-reviewer", sql_injection());

    pull.retarget("main").await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert!(world.model.requests_by("code-reviewer")[1].shows("def find_user"));
}

#[tokio::test]
async fn pushes_delivered_in_the_wrong_order_end_with_the_true_head_reviewed() {
    let world = World::start().await;
    let (pull, mut events) = world
        .github
        .withholding(async {
            let pull = world.open_pull(notes("first")).await;
            pull.push(notes("second")).await;
            pull.push(notes("third")).await;
            pull
        })
        .await;
    events.reverse();

    world.github.deliver_all(&events).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.only_review().commit, pull.head());
    assert!(world.model.requests().iter().all(|request| request.shows("NOTE = 'third'")));
    assert!(pull.read(|repo| repo.check_runs.iter().all(|check| check.conclusion.is_some())));
}

#[tokio::test]
async fn a_late_close_does_not_cancel_a_reopened_pull_request() {
    let world = World::start().await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(health_check()).await;
    agent.reached().await;
    let ((), closed) = world.github.withholding(pull.close()).await;
    pull.reopen().await;

    world.github.deliver_all(&closed).await;
    agent.release();

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.reviews().len(), 1);
}

#[tokio::test]
async fn a_push_whose_event_is_lost_is_noticed_before_anything_is_posted() {
    let world = World::start().await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(notes("first")).await;
    let old_head = pull.head();
    agent.reached().await;

    let (new_head, _lost) = world.github.withholding(pull.push(notes("second"))).await;
    agent.release();

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.only_review().commit, new_head);
    assert_eq!(conclusions(&pull, &old_head), [Some(Conclusion::Cancelled)]);
}

#[tokio::test]
async fn a_review_that_waits_for_a_worker_has_a_queued_check_at_once() {
    let world = World::with("worker.concurrency = 1").await;
    let agent = world.model.hold("code-reviewer");
    world.open_pull(notes("first")).await;
    agent.reached().await;

    let waiting = world.open_pull(health_check()).await;

    let check = world.until("it has a check", async || waiting.checks_on(&waiting.head()).pop()).await;
    assert_eq!(check.statuses, ["queued"]);
    assert_eq!(world.model.requests_by("pre-audit").len(), 1);
    agent.release();
    assert_eq!(waiting.settled_check().await, Conclusion::Success);
    assert_eq!(waiting.check().statuses, ["queued", "in_progress", "completed"]);
}

#[tokio::test]
async fn an_opened_pull_request_starts_at_once_but_a_push_waits_for_the_next() {
    let world = World::with("worker.debounce_seconds = 3600").await;
    let pull = world.open_pull(notes("first")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let calls = world.model.calls();

    pull.push(notes("second")).await;

    // A later pull request overtakes the push, so the push has had its chance to start.
    world.open_pull(health_check()).await.settled_check().await;
    assert!(world.model.requests()[calls..].iter().all(|request| !request.shows("NOTE")));
    assert_eq!(world.database.count("tasks WHERE kind = 'review' AND state = 'queued'").await, 1);
}
