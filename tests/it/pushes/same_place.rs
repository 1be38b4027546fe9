//! The same place is not the same defect.

use serde_json::json;

use super::{injection, leak, on_run, report};
use crate::support::{Conclusion, Finding, Pull, ToolCall, World, assert_says};

fn threads(pull: &Pull<'_>) -> usize {
    pull.inline_comments().iter().filter(|comment| comment.in_reply_to.is_none()).count()
}

async fn leaking_pull(world: &World) -> Pull<'_> {
    world.model.finds("code-reviewer", leak());
    let pull = world.settled_pull(report("'SELECT 1'", ""), Conclusion::Failure).await;
    world.model.forget_script();
    pull
}

async fn assert_injection_is_posted(world: &World, pull: &Pull<'_>, guard: &str) {
    world.model.finds("code-reviewer", injection());

    pull.push(report("request.args['q']", guard)).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_ne!(pull.id_of(&injection()), pull.id_of(&leak()));
    assert_says(&pull.check().output(), &[&injection().title, &leak().title]);
}

#[tokio::test]
async fn a_dismissed_finding_does_not_hide_another_defect_on_its_line() {
    let world = World::start().await;
    let pull = leaking_pull(&world).await;
    pull.command_in(pull.thread(&leak()), "maintainer", "/tribunal dismiss It is pooled").await;

    assert_injection_is_posted(&world, &pull, "").await;
}

#[tokio::test]
async fn a_verifier_takes_apart_what_the_consolidator_wrongly_merged_into_a_dismissed_finding() {
    let world = World::start().await;
    let pull = leaking_pull(&world).await;
    pull.command_in(pull.thread(&leak()), "maintainer", "/tribunal dismiss It is pooled").await;
    world.model.merges(&[&leak().title, &injection().title]);
    let verdict = json!({ "verdict": "confirmed", "reason": "Traced.", "different_defects": [1, 7] });
    world.model.answers("verifier", ToolCall::new("submit_verdict", verdict));

    assert_injection_is_posted(&world, &pull, "").await;
}

#[tokio::test]
async fn a_question_becomes_a_blocker_when_a_push_makes_it_certain() {
    let world = World::start().await;
    world.model.finds("code-reviewer", injection());
    world.model.judges(&injection().title, "uncertain", None);
    let pull = world.settled_pull(report("build()", ""), Conclusion::Success).await;
    world.model.judges(&injection().title, "confirmed", None);

    pull.push(report("request.args['q']", "")).await;

    assert_eq!((pull.settled_check().await, threads(&pull)), (Conclusion::Failure, 1));
    let reviewer = world.model.requests_by("code-reviewer").pop().unwrap();
    assert_says(&reviewer.assignment, &["- [not counted] shop/report.py:3"]);
}

#[tokio::test]
async fn an_open_finding_does_not_hide_another_defect_on_its_line() {
    let world = World::start().await;
    let pull = leaking_pull(&world).await;

    assert_injection_is_posted(&world, &pull, "").await;
}

#[tokio::test]
async fn a_fixed_finding_does_not_give_its_id_and_thread_to_another_defect_on_its_line() {
    let world = World::start().await;
    let pull = leaking_pull(&world).await;
    world.model.sees_fix(&leak(), "close_later()");
    pull.push(report("'SELECT 1'", "    close_later()\n")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);

    assert_injection_is_posted(&world, &pull, "    close_later()\n").await;

    assert_eq!(pull.replies(pull.thread(&leak())).len(), 1);
}

#[tokio::test]
async fn similar_titles_on_one_line_are_two_defects_unless_the_consolidator_says_otherwise() {
    let world = World::start().await;
    world.model.finds("code-reviewer", on_run(Finding::critical("Missing check for an absent user")));
    world.model.finds("code-reviewer", on_run(Finding::critical("Missing check for an absent order")));

    let pull = world.settled_pull(report("1", ""), Conclusion::Failure).await;

    assert_eq!(threads(&pull), 2);
}

#[tokio::test]
async fn a_critical_finding_on_the_line_of_a_dismissed_suggestion_gets_one_thread() {
    for title in ["SQL injection", "Name the query"] {
        let world = World::start().await;
        world.model.finds("code-reviewer", on_run(Finding::suggestion(title)));
        let pull = world.settled_pull(report("0", ""), Conclusion::Success).await;
        let body = pull.only_review().body;
        let id = body.lines().find(|line| line.contains(title)).unwrap().rsplit('`').nth(1).unwrap();
        pull.command("maintainer", &format!("/tribunal dismiss {id} Not worth it")).await;
        world.model.forget_script();
        world.model.finds("code-reviewer", injection());

        for query in ["1", "2", "3"] {
            pull.push(report(query, "")).await;
            assert_eq!(pull.settled_check().await, Conclusion::Failure);
        }

        assert_eq!(threads(&pull), 1);
        assert_says(&pull.check().output(), &["Blocked: 1 critical issue"]);
    }
}

#[tokio::test]
async fn a_finding_that_its_verifier_retitled_is_still_known_by_its_first_title() {
    let world = World::start().await;
    world.model.finds("code-reviewer", injection());
    let verdict =
        json!({ "verdict": "confirmed", "reason": "Traced.", "title": "The query is the caller's text" });
    world.model.answers("verifier", ToolCall::new("submit_verdict", verdict));
    let pull = world.settled_pull(report("1", ""), Conclusion::Failure).await;

    pull.push(report("2", "")).await;

    assert_eq!((pull.settled_check().await, threads(&pull)), (Conclusion::Failure, 1));
}
