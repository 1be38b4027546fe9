//! Other ways to address the App than a slash command on its own line: mentions, misplaced commands, and bots.

use crate::support::samples::{health_check, sql_injection};
use crate::support::{Conclusion, World, assert_says, only};

#[tokio::test]
async fn a_mention_gives_a_command_or_else_asks_a_question() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    world.model.explains("It is reachable from the route.");

    for question in
        ["@tribunal review this for me, is it reachable?", "Can @Tribunal tell if it is reachable?"]
    {
        assert_says(&pull.command("author", question).await, &["reachable from the route"]);
        assert!(world.model.requests().pop().unwrap().shows(question));
    }
    assert_says(&pull.command("reader", "@tribunal is it reachable?").await, &["write access"]);
    assert_says(&pull.command("author", "@tribunal review").await, &["Reviewing"]);
    pull.command(
        "maintainer",
        &format!("@tribunal dismiss {} Only staff reach it", pull.id_of(&sql_injection())),
    )
    .await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn mentions_of_others_are_ignored_and_do_not_count_as_commands() {
    let world = World::with("limits.command_burst = 1").await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    let before = pull.footprint();

    for text in ["@maintainer review", "@tribunal-ops review", "> @tribunal review", "Thanks @tribunal!"] {
        pull.comment("author", text).await;
    }
    world.idle().await;
    assert_eq!(pull.footprint(), before);

    assert_says(&pull.command("author", "@tribunal pause").await, &["Paused"]);
    assert_says(&pull.command("author", "@tribunal resume").await, &["too many commands"]);
    pull.comment("author", "@tribunal resume").await;
    world.idle().await;
    assert_eq!(pull.comments().len(), 2);
}

#[tokio::test]
async fn a_command_in_the_middle_of_a_line_gets_a_hint_and_does_nothing() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let calls = world.model.calls();

    for text in ["It is urgent, so /tribunal override The shop is down", "Please @tribunal review full"] {
        assert_says(&pull.command("maintainer", text).await, &["line of its own"]);
    }

    assert_eq!((pull.settled_check().await, world.model.calls()), (Conclusion::Failure, calls));
}

#[tokio::test]
async fn only_the_named_bots_may_give_commands_and_never_the_app_itself() {
    let world = World::start().await;
    world.adopt_settings("review.command_bots = ['helper[bot]', 'tribunal[bot]']");
    let pull = world.blocked_pull().await;

    for (bot, text) in [
        ("other[bot]", "/tribunal pause"),
        ("helper[bot]", "/tribunal what"),
        ("helper[bot]", "Hi @tribunal, why?"),
    ] {
        pull.comment(bot, text).await;
    }
    pull.comment("tribunal[bot]", "/tribunal pause").await;
    world.idle().await;
    assert_eq!(only(pull.comments()), "/tribunal pause");

    assert_says(&pull.command("helper[bot]", "@tribunal pause").await, &["Paused"]);
    assert_says(&pull.command("helper[bot]", "/tribunal override Ship it").await, &["maintain"]);
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn a_question_that_starts_like_a_command_or_below_the_mention_is_a_question() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    world.model.explains("Pass the name as a parameter.");

    for text in ["@tribunal override seems drastic, what else can I do?", "@tribunal\nHow do I fix this?"] {
        pull.comment("maintainer", text).await;
        world.idle().await;
        assert_says(&pull.comments().pop().unwrap(), &["as a parameter"]);
    }

    assert_eq!(pull.comments().iter().filter(|it| it.contains("as a parameter")).count(), 2);
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_says(&pull.command("author", "@tribunal").await, &["Shows this list"]);
}
