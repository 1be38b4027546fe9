//! Crashes, outages and what dead processes leave behind: nothing is lost, stuck or doubled.

use std::fs;

use crate::support::samples::{PANEL, health_check, sql_injection, user_lookup};
use crate::support::wait::Hold;
use crate::support::{ANY_ROLE, Answer, Change, Conclusion, Fault, ReviewState, ToolCall, World};

#[tokio::test]
async fn after_kill_9_the_review_is_finished_once_and_finished_agents_are_not_paid_again() {
    let world = World::start().await;
    world.model.calls_first("pre-audit", vec![ToolCall::read_file("shop/db.py")]);
    world.model.finds("code-reviewer", sql_injection());
    let verifier = world.model.hold("verifier");
    let pull = world.open_pull(user_lookup()).await;
    verifier.reached().await;
    world.until("the worktree is there", async || world.service.worktrees().pop()).await;
    let calls = world.model.calls();

    world.kill();
    assert_eq!(world.service.worktrees().len(), 1);
    verifier.release();
    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(pull.only_review().state, ReviewState::ChangesRequested);
    assert_eq!(pull.checks_on(&pull.head()).len(), 1);
    let roles_since: Vec<_> = world.model.requests().into_iter().skip(calls).map(|it| it.role).collect();
    assert_eq!(roles_since, ["verifier"]);
    world.service.tidied_up().await;
}

#[tokio::test]
async fn after_kill_9_amid_the_panel_only_the_unfinished_agent_runs_again() {
    let world = World::start().await;
    let straggler = world.model.hold("code-simplifier");
    let pull = world.open_pull(health_check()).await;
    straggler.reached().await;
    // The pre-audit, and every agent but the straggler.
    let finished = PANEL.len() as i64;
    world
        .until("the others are stored", async || {
            (world.database.count("checkpoints WHERE value LIKE '{\"answers\"%'").await >= finished)
                .then_some(())
        })
        .await;
    let calls = world.model.calls();

    world.kill();
    straggler.release();
    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let roles_since: Vec<_> = world.model.requests().into_iter().skip(calls).map(|it| it.role).collect();
    assert_eq!(roles_since, ["code-simplifier"]);
}

#[tokio::test]
async fn an_acknowledged_event_survives_kill_9() {
    let world = World::start().await;
    let first_contact = Hold::default();
    world.github.fail_always("apps/create-installation-access-token", Fault::Hang(first_contact.clone()));
    let pull = world.open_pull(health_check()).await;

    world.kill();
    first_contact.release();
    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn kill_9_between_a_write_and_its_answer_doubles_nothing() {
    let crash_during = async |operation| {
        let world = World::start().await;
        world.model.finds("code-reviewer", sql_injection());
        let answer = Hold::default();
        world.github.fail_once(operation, Fault::AppliedThenHang(answer.clone()));
        let pull = world.open_pull(user_lookup()).await;
        answer.reached().await;

        world.restart().await;

        assert_eq!(pull.settled_check().await, Conclusion::Failure, "{operation}");
        assert_eq!(pull.only_review().state, ReviewState::ChangesRequested, "{operation}");
        assert_eq!((pull.inline_comments().len(), pull.checks_on(&pull.head()).len()), (1, 1), "{operation}");
    };

    futures::future::join_all(
        ["checks/create", "pulls/create-review", "pulls/submit-review"].map(crash_during),
    )
    .await;
}

#[tokio::test]
async fn a_service_that_is_asked_to_stop_hands_its_review_to_the_next() {
    let world = World::with("worker.lease_seconds = 3600").await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(health_check()).await;
    agent.reached().await;

    assert!(world.service.terminate().await.success());
    assert!(world.service.worktrees().is_empty());
    agent.release();
    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(world.model.requests_by("pre-audit").len(), 1);
}

#[tokio::test]
async fn a_review_that_keeps_losing_its_worker_ends_in_a_check_that_does_not_pass() {
    let world = World::with("worker.max_attempts = 1").await;
    let model = world.model.hold(ANY_ROLE);
    let pull = world.open_pull(health_check()).await;
    model.reached().await;

    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert_eq!(world.model.calls(), 1);
}

#[tokio::test]
async fn locks_left_by_a_dead_git_do_not_block_the_next_fetch() {
    let world = World::start().await;
    let pull = world.open_pull(health_check()).await;
    pull.settled_check().await;
    world.kill();
    let mirror = world.service.mirrors().remove(0);
    let refs: Vec<_> =
        world.service.files().into_iter().filter(|file| file.starts_with(mirror.join("refs"))).collect();
    assert!(!refs.is_empty());
    for file in refs.into_iter().chain(["config", "packed-refs", "HEAD"].map(|name| mirror.join(name))) {
        fs::write(file.with_added_extension("lock"), "").unwrap();
    }
    world.push("main", Change::new("Move on").write("shop/basket.py", "BASKET_LIMIT = 50\n"));
    world.restart().await;

    pull.push(user_lookup()).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_fetch_that_fails_for_a_moment_is_tried_again() {
    let world = World::start().await;
    world.github.fail_once("git/fetch", Fault::Html(502));

    let pull = world.open_pull(health_check()).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(world.github.requests_to("git/fetch")[0].status, Some(502));
}

#[tokio::test]
async fn a_repository_that_cannot_be_fetched_ends_in_a_check_that_says_so() {
    let world = World::with("worker = { max_attempts = 1, postpone_limit_seconds = 0 }").await;
    world.github.fail_always("git/fetch", Fault::Html(503));

    let pull = world.open_pull(health_check()).await;

    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert!(pull.check().output().contains("fetch"), "{}", pull.check().output());
    assert_eq!(world.model.calls(), 0);
}

#[tokio::test]
async fn a_report_that_meets_an_outage_is_published_later_without_a_new_review() {
    let world = World::with("worker.max_attempts = 1").await;
    world.github.fail_always("pulls/create-review", Fault::Html(503));
    let pull = world.open_pull(health_check()).await;
    let postponed = "tasks WHERE kind = 'publish' AND state = 'queued' AND epoch > 0";
    world
        .until("publishing is put off", async || (world.database.count(postponed).await == 1).then_some(()))
        .await;
    let calls = world.model.calls();

    world.github.recover();

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!((pull.reviews().len(), world.model.calls()), (1, calls));
}

#[tokio::test]
async fn a_rate_limit_postpones_a_task_without_spending_an_attempt() {
    let world = World::with("worker.max_attempts = 1").await;
    world.github.fail_times("pulls/get", 4, Fault::SecondaryLimit { status: 429, seconds: 1 });

    let pull = world.open_pull(health_check()).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_providers_outage_is_waited_for_and_only_what_is_missing_is_paid_for() {
    let world = World::with("worker = { max_attempts = 1, model_outage_seconds = 3600 }").await;
    world.model.answers_times("code-reviewer", 4, Answer::Error(529));

    let pull = world.open_pull(health_check()).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let paid = world.model.requests().into_iter().filter(|request| request.usage.output > 0).count();
    assert_eq!(paid, PANEL.len() + 1);
}
