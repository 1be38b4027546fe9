//! Resolving a finding's thread on GitHub.

use crate::support::program::Output;
use crate::support::samples::{sql_injection, user_lookup};
use crate::support::{Conclusion, World, assert_says, only};

#[tokio::test]
async fn resolving_a_thread_dismisses_its_finding_if_that_person_may() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let (thread, calls) = (pull.thread(&sql_injection()), world.model.calls());

    for sender in ["author", "author", "reader", "helper[bot]"] {
        pull.resolve(sender, thread).await;
        assert_eq!(pull.settled_check().await, Conclusion::Failure);
    }
    assert_says(&only(pull.replies(thread)), &["did not close", "other than the author"]);

    pull.resolve("maintainer", thread).await;
    assert_eq!((pull.settled_check().await, world.model.calls()), (Conclusion::Success, calls));
    assert_says(&pull.check().output(), &["by maintainer", "Resolved its thread"]);
}

#[tokio::test]
async fn an_author_silently_dismisses_a_finding_that_does_not_block() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection().rated("important"));
    let pull = world.settled_pull(user_lookup(), Conclusion::Success).await;
    let thread = pull.thread(&sql_injection());

    pull.resolve("author", thread).await;

    assert_eq!(pull.check().title, "Passed: no open findings; 1 important issue dismissed");
    assert!(pull.replies(thread).is_empty());
}

#[tokio::test]
async fn a_thread_that_was_opened_again_before_its_event_came_dismisses_nothing() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let thread = pull.thread(&sql_injection());
    let (_, late) = world.github.withholding(pull.resolve("maintainer", thread)).await;
    world.github.state().repo_mut(world.repo).resolved_threads.clear();

    world.github.deliver_all(&late).await;

    assert_eq!((late.len(), pull.settled_check().await), (1, Conclusion::Failure));
}

#[tokio::test]
async fn an_app_without_the_event_keeps_working_and_the_doctor_says_what_it_lacks() {
    let world = World::start().await;
    world.github.state().unsubscribed.push("pull_request_review_thread");
    let pull = world.blocked_pull().await;
    pull.resolve("maintainer", pull.thread(&sql_injection())).await;

    let report = Output::of(world.service.program.command(&["doctor"]), b"").await.exits(0).stdout;

    assert_says(&report, &["ok    events: ", "note  resolved threads: ", "pull_request_review_thread"]);
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}
