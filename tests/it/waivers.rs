//! Dismissals and overrides: who may waive what, for how long, and what stays on record.

use crate::support::samples::{notes, sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Conclusion, Finding, ReviewState, World, assert_says, only};

#[tokio::test]
async fn dismissing_the_last_blocker_passes_the_check_and_records_who_when_and_why() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let (id, calls) = (pull.id_of(&sql_injection()), world.model.calls());

    let answer = pull
        .command("maintainer", &format!("/tribunal dismiss {} Only staff reach it", id.to_uppercase()))
        .await;

    assert_says(&answer, &[&id]);
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let today = chrono::Utc::now().format("%Y-%m-%d").to_string();
    assert_says(&pull.check().output(), &[&id, "maintainer", &today, "Only staff reach it"]);
    assert_eq!(pull.review_states(), [ReviewState::Dismissed]);
    assert_eq!(world.model.calls(), calls);
}

#[tokio::test]
async fn in_a_findings_own_thread_dismiss_needs_no_id() {
    let world = World::start().await;
    world.github.act(|state| state.grant("contents", "write")).await;
    let pull = world.blocked_pull().await;
    let thread = pull.thread(&sql_injection());

    pull.command_in(thread, "maintainer", "/tribunal dismiss Only staff reach it").await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_says(&pull.check().output(), &["Only staff reach it"]);
    assert!(pull.is_resolved(thread));
    assert!(pull.comments().is_empty());
}

#[tokio::test]
async fn dismiss_takes_several_ids_and_dismisses_all_or_none() {
    let world = World::start().await;
    let unlimited =
        Finding::important("No limit on rows").at("shop/app.py", 18).quoting("return jsonify(rows)");
    world.model.finds("code-reviewer", unlimited.clone());
    let pull = world.blocked_pull().await;
    let (blocker, other) = (pull.id_of(&sql_injection()), pull.id_of(&unlimited));

    assert_says(
        &pull.command("author", &format!("/tribunal dismiss {other} {blocker} Fine")).await,
        &["someone else"],
    );
    assert_says(
        &pull.command("maintainer", &format!("/tribunal dismiss {blocker} 000000 Fine")).await,
        &["000000"],
    );
    assert_says(
        &pull.command("maintainer", &format!("/tribunal dismiss {blocker} {other}")).await,
        &["reason"],
    );
    assert_eq!(pull.check().title, "Blocked: 1 critical issue, 1 important issue");

    pull.command(
        "maintainer",
        &format!("/tribunal dismiss `{blocker}`, {other} and {other}: Only staff reach it"),
    )
    .await;
    assert_eq!(pull.check().title, "Passed: no open findings; 1 critical issue, 1 important issue dismissed");
    assert_eq!(world.database.count("decisions WHERE reason = 'Only staff reach it'").await, 2);
}

#[tokio::test]
async fn a_dismissal_or_override_that_lacks_something_says_what_and_changes_nothing() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let (id, check) = (pull.id_of(&sql_injection()), pull.check().id);
    let own_thread = pull.comment_on_line("maintainer", "shop/app.py", 16, "Is this name optional?").await;

    assert_says(&pull.command("maintainer", &format!("/tribunal dismiss {id}")).await, &["reason"]);
    assert_says(&pull.command("maintainer", "/tribunal override").await, &["reason"]);
    assert_says(&pull.command("maintainer", "/tribunal dismiss 000000 It is fine").await, &["000000"]);
    pull.command("maintainer", "/tribunal dismiss It is fine").await;
    pull.command_in(own_thread, "maintainer", "/tribunal dismiss It is fine").await;

    assert_eq!(pull.check().id, check);
}

#[tokio::test]
async fn authors_may_dismiss_blockers_on_their_own_work_only_if_a_setting_says_so() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let dismiss = format!("/tribunal dismiss {} It is fine", pull.id_of(&sql_injection()));

    pull.command("author", &dismiss).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    world.adopt_settings("gate.author_may_dismiss = true");
    pull.command("author", &dismiss).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn an_author_may_dismiss_a_finding_that_does_not_block_unless_the_risk_does() {
    let finding = Finding { severity: "important".into(), ..sql_injection() };
    for (settings, conclusion, dismissed) in
        [("", Conclusion::Success, true), ("defaults.gate.max_risk = 0.2", Conclusion::Failure, false)]
    {
        let world = World::with(settings).await;
        world.model.finds("code-reviewer", finding.clone());
        let pull = world.settled_pull(user_lookup(), conclusion).await;

        pull.command_in(pull.thread(&finding), "author", "/tribunal dismiss Only staff reach it").await;

        assert_eq!(pull.settled_check().await, conclusion);
        assert_eq!(pull.check().output().contains("Only staff reach it"), dismissed);
    }
}

#[tokio::test]
async fn an_override_takes_a_maintainer_is_on_record_and_covers_one_patch() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;

    assert_says(&pull.command("author", "/tribunal override The shop is down").await, &["maintain"]);
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    for role in ["maintainer", "admin"] {
        pull.command(role, "/tribunal override The shop is down").await;
        assert_eq!(pull.settled_check().await, Conclusion::Success);
        let today = chrono::Utc::now().format("%Y-%m-%d").to_string();
        assert_says(&pull.check().output(), &[role, &today, "The shop is down"]);
        assert!(!pull.review_states().contains(&ReviewState::ChangesRequested));

        pull.push(notes(role)).await;
        assert_eq!(pull.settled_check().await, Conclusion::Failure);
        assert_eq!(pull.review_states().last(), Some(&ReviewState::ChangesRequested));
    }
    assert_eq!(pull.inline_comments().len(), 1);
}

#[tokio::test]
async fn an_override_ends_a_running_review_and_needs_no_model() {
    let world = World::start().await;
    let model = world.model.hold(ANY_ROLE);
    let pull = world.open_pull(user_lookup()).await;
    model.reached().await;

    pull.command("maintainer", "/tribunal override The provider is stuck").await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert!(pull.checks_on(&pull.head()).iter().all(|check| check.conclusion.is_some()));
}

#[tokio::test]
async fn an_override_does_not_cover_a_head_that_was_pushed_after_it_was_written() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let written = pull.comment("maintainer", "/tribunal override The shop is down");
    let (_, late) = world.github.withholding(written).await;
    pull.push(notes("slipped in")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    world.github.deliver_all(&late).await;
    world.idle().await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_says(&only(pull.comments()), &["again"]);
}

#[tokio::test]
async fn a_dismissal_during_a_review_holds_when_that_review_ends() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let thread = pull.thread(&sql_injection());
    let agent = world.model.hold("code-reviewer");
    pull.push(notes("more")).await;
    agent.reached().await;

    pull.reply("maintainer", thread, "/tribunal dismiss Only staff reach it").await;
    world.until("it is answered", async || pull.replies(thread).pop()).await;
    assert_eq!(pull.check().conclusion, None, "the new code has not been reviewed yet");
    agent.release();

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_dismissal_on_a_draft_counts_once_it_is_ready() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    pull.convert_to_draft().await;
    pull.command_in(pull.thread(&sql_injection()), "maintainer", "/tribunal dismiss It is internal").await;

    pull.mark_ready().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}
