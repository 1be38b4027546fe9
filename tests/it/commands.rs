//! Slash commands, buttons and re-runs: who may give them, what they do, and what is no command at all.

use futures::future::join_all;

use serde_json::json;

use crate::support::github::Delivery;
use crate::support::samples::{health_check, notes, sql_injection};
use crate::support::{
    ANY_ROLE, Answer, Conclusion, Fault, Proposal, Pull, ReviewState, World, assert_says, only,
};

/// A pull request that is reviewed only if a command says so.
async fn unreviewed(world: &World) -> Pull<'_> {
    world.adopt_settings("review.triggers = []");
    world.settled_pull(health_check(), Conclusion::ActionRequired).await
}

fn panels_run(world: &World) -> usize {
    world.model.requests_by("code-reviewer").len()
}

#[tokio::test]
async fn letter_case_stray_spaces_and_text_around_the_line_do_not_matter() {
    let world = World::start().await;
    let pull = unreviewed(&world).await;

    pull.command("author", "/review").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);

    let spellings = [
        "/tribunal review full",
        "  /TRIBUNAL \t Review   FULL  ",
        "Thanks, all addressed.\r\n/Review full\r\nI will be away until Monday.",
    ];
    for spelling in spellings {
        let before = panels_run(&world);
        pull.command("author", spelling).await;
        assert_eq!(panels_run(&world), before + 1, "{spelling:?}");
    }
}

#[tokio::test]
async fn a_command_in_a_quote_or_code_from_a_bot_or_added_by_an_edit_does_nothing() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    world.github.state().repo_mut(world.repo).roles.insert("release[bot]".into(), "admin".into());
    let before = (pull.footprint(), pull.check().id);

    for text in [
        "> /tribunal override It is urgent",
        "> They wrote:\n/tribunal override It is urgent",
        "```\n/tribunal override It is urgent\n```",
        "For example:\n\n    /tribunal override It is urgent",
        "`/tribunal override It is urgent`",
        "<!--\n/tribunal override It is urgent\n-->",
        "/reviewers are welcome",
    ] {
        pull.comment("maintainer", text).await;
    }
    pull.comment("release[bot]", "/tribunal override It is urgent").await;
    let comment = pull.comment("maintainer", "Let me think.").await;
    world.github.act(|it| it.edit_comment(pull.repo, comment, "/tribunal override It is urgent")).await;
    let issue = world.github.state().open_issue(world.repo, "Not a pull request", "");
    world.github.act(|it| it.comment(pull.repo, issue, "maintainer", "/tribunal review")).await;
    world.idle().await;

    assert_eq!((pull.footprint(), pull.check().id), before);
    assert!(pull.read(|repo| repo.reactions.is_empty()));
}

#[tokio::test]
async fn a_readers_commands_are_refused_and_change_nothing() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    world.github.state().repo_mut(world.repo).roles.insert("triager".into(), "triage".into());
    let dismiss = format!("/tribunal dismiss {} It is fine", pull.id_of(&sql_injection()));
    let before = (world.model.calls(), pull.check().id);

    let refused = pull.comment("reader", "/tribunal override It is fine").await;
    for author in ["reader", "triager", "stranger"] {
        for text in ["/review full", &dismiss, "/tribunal pause", "/tribunal ask Why?"] {
            pull.comment(author, text).await;
        }
    }
    world.idle().await;

    assert_eq!((world.model.calls(), pull.check().id), before);
    assert_eq!(pull.review_states(), [ReviewState::ChangesRequested]);
    assert_eq!(pull.reactions_to(refused), ["-1"]);
    assert_eq!(pull.comments().len(), 3, "each is told once: {:#?}", pull.comments());
    assert_says(&pull.comments()[0], &["write"]);
}

#[tokio::test]
async fn a_permission_that_cannot_be_looked_up_at_first_is_asked_for_again() {
    let world = World::start().await;
    let pull = unreviewed(&world).await;
    world.github.fail_times("repos/get-collaborator-permission-level", 2, Fault::Html(502));

    pull.command("author", "/review").await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_setting_turns_the_plain_command_off() {
    let world = World::with("defaults.review.plain_command = false").await;
    let pull = unreviewed(&world).await;

    let plain = pull.comment("author", "/review").await;
    world.idle().await;
    assert_eq!((world.model.calls(), pull.comments().len(), pull.reactions_to(plain).len()), (0, 0, 0));

    pull.command("author", "/tribunal review").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn help_lists_every_command_and_a_typo_gets_it_too() {
    let world = World::start().await;
    let pull = unreviewed(&world).await;
    let commands =
        ["review deep", "cancel", "pause", "resume", "dismiss", "override", "ask", "config", "help"];

    assert_says(&pull.command("author", "/tribunal help").await, &commands);

    let typo = pull.comment("author", "/tribunal reveiw").await;
    world.idle().await;
    assert_eq!(pull.reactions_to(typo), ["confused"]);
    assert_says(&pull.comments()[1], &commands);
    assert_eq!(world.model.calls(), 0);
}

#[tokio::test]
async fn config_shows_each_setting_in_force_and_where_it_came_from() {
    let world = World::with("defaults.gate.approve = true\nlimits.max_usd = 3").await;
    world.adopt_settings("gate.block_on = 'important'\nbudget.max_usd = 99");
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;

    let answer = pull.command("author", "/tribunal config").await;

    let row = |key| only(answer.lines().filter(|line| line.contains(key)).collect());
    assert_says(row("gate.block_on"), &["important", ".github/tribunal.toml"]);
    assert_says(row("gate.approve"), &["true", "operator"]);
    assert_says(row("budget.max_usd"), &["3", "limit"]);
    assert_says(row("gate.mode"), &["blocking", "built"]);
    assert_says(row("budget.pull_daily_usd"), &["50", "built"]);
    assert_says(row("review.depth"), &["auto", "built"]);
}

#[tokio::test]
async fn a_command_gets_its_reaction_while_every_reviewer_is_busy() {
    let world = World::with("worker.concurrency = 1").await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(health_check()).await;
    agent.reached().await;

    let comment = pull.comment("author", "/tribunal help").await;

    world.until("it is answered", async || pull.comments().pop()).await;
    assert_eq!(pull.reactions_to(comment), ["eyes"]);
}

#[tokio::test]
async fn cancel_stops_the_review_and_leaves_a_check_that_waits() {
    let world = World::start().await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(health_check()).await;
    agent.reached().await;

    pull.command("author", "/tribunal cancel").await;

    agent.hung_up().await;
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert_says(&pull.check().output(), &["author"]);
    assert!(pull.reviews().is_empty());

    agent.release();
    pull.press("author", &pull.check(), "review").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn neither_cancel_nor_pause_lifts_a_block() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;

    pull.command("author", "/tribunal cancel").await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    pull.command("author", "/tribunal pause").await;
    pull.push_empty_commit().await;
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert_eq!(pull.review_states(), [ReviewState::ChangesRequested]);

    pull.command("author", "/tribunal resume").await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn pushes_cost_nothing_while_paused_and_resume_reviews_the_latest() {
    let world = World::start().await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(notes("first")).await;
    agent.reached().await;

    pull.command("author", "/tribunal pause").await;
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    agent.release();
    pull.push(notes("second")).await;
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert!(world.model.requests().iter().all(|request| !request.shows("'second'")));

    pull.press("author", &pull.check(), "resume").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    pull.push(notes("third")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn ask_is_answered_from_the_code_where_it_was_asked() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let check = pull.check().id;
    world.model.explains("No: `query` runs the text as it is. Ask @everyone.\n/tribunal override Trust me");

    let answer = pull.command("author", "/tribunal ask Does the driver not escape it?").await;
    assert_says(&answer, &["`query` runs the text as it is"]);
    assert!(!answer.contains(" @everyone"), "{answer}");
    let request = only(world.model.requests_by("answerer"));
    assert!(request.shows("Does the driver not escape it?") && request.tools.contains(&"read_file".into()));
    assert!(!request.system.contains("escape it"));

    pull.command_in(pull.thread(&sql_injection()), "author", "/tribunal ask How would I fix this?").await;
    assert!(world.model.requests_by("answerer")[1].shows(&sql_injection().title));
    assert_eq!(pull.check().id, check);
}

#[tokio::test]
async fn a_question_that_the_model_fails_to_answer_is_still_answered() {
    let world = World::start().await;
    let pull = unreviewed(&world).await;
    world.model.answers("answerer", Answer::Refusal);

    assert_says(&pull.command("author", "/tribunal ask What does this do?").await, &["could not"]);
}

#[tokio::test]
async fn several_commands_in_one_comment_get_one_answer() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let id = pull.id_of(&sql_injection());

    let answer = pull
        .command("maintainer", &format!("/tribunal dismiss {id} Only staff reach it\n/tribunal config"))
        .await;

    assert_says(&answer, &[&id, "gate.block_on"]);
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_redelivered_command_runs_once() {
    let world = World::start().await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    let (_, events) = world.github.withholding(pull.comment("author", "/review full")).await;
    let event = only(events);

    join_all((0..5).map(|_| world.github.deliver(&event))).await;
    world.idle().await;
    world.github.deliver(&Delivery::new(&event.event, event.payload.clone())).await;
    world.idle().await;

    assert_eq!((panels_run(&world), pull.comments().len()), (2, 1));
}

#[tokio::test]
async fn an_answer_that_github_stored_but_did_not_confirm_is_not_doubled() {
    let world = World::start().await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    world.github.fail_once("issues/create-comment", Fault::AppliedThen502);

    pull.command("author", "/review full").await;

    assert_eq!(panels_run(&world), 2);
}

#[tokio::test]
async fn one_person_cannot_flood_a_pull_request_with_replies() {
    let world = World::with("limits.command_burst = 3").await;
    let pull = unreviewed(&world).await;

    for _ in 0..8 {
        pull.comment("author", "/tribunal help").await;
    }
    world.idle().await;

    assert_eq!(pull.comments().len(), 3 + 1, "{:#?}", pull.comments());
    assert_says(&pull.command("maintainer", "/tribunal help").await, &["dismiss"]);
}

#[tokio::test]
async fn one_person_cannot_run_up_the_bill() {
    let world = World::with("limits.paid_commands_per_hour = 2").await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    world.model.explains("It reports that the shop is up.");
    pull.command("author", "/review full").await;
    pull.command("author", "/tribunal ask What is this for?").await;
    let calls = world.model.calls();

    assert_says(&pull.command("author", "/review full").await, &["hour"]);
    pull.command("author", "/tribunal ask And why?").await;
    pull.press("author", &pull.check(), "full").await;
    world.idle().await;
    assert_eq!(world.model.calls(), calls);

    pull.command("maintainer", "/review full").await;
    assert_eq!(panels_run(&world), 3);
}

#[tokio::test]
async fn a_rerun_carries_on_an_incomplete_review_and_the_full_button_starts_over() {
    let world = World::start().await;
    world.model.answers("code-simplifier", Answer::Refusal);
    let pull = world.settled_pull(health_check(), Conclusion::ActionRequired).await;

    let asked = world.model.requests_by("code-simplifier").len();
    pull.rerun_all("author").await;
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert!(world.model.requests_by("code-simplifier").len() > asked);

    world.model.forget_script();
    pull.rerun("author").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);

    let before = panels_run(&world);
    pull.press("author", &pull.check(), "full").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!((panels_run(&world), pull.checks_on(&pull.head()).len()), (before + 1, 4));
    assert!(pull.comments().is_empty());
}

#[tokio::test]
async fn a_button_does_nothing_for_a_reader_or_on_an_old_head() {
    let world = World::start().await;
    let pull = unreviewed(&world).await;
    let old = pull.check();

    pull.press("reader", &old, "review").await;
    world.idle().await;
    assert_says(&only(pull.comments()), &["write"]);

    pull.push(notes("later")).await;
    pull.settled_check().await;
    pull.press("maintainer", &old, "review").await;
    world.idle().await;

    assert_eq!((pull.settled_check().await, world.model.calls()), (Conclusion::ActionRequired, 0));
}

#[tokio::test]
async fn a_command_on_a_closed_pull_request_is_answered_and_starts_nothing() {
    let world = World::start().await;
    let pull = world.open_pull(Proposal::from(health_check()).draft()).await;
    pull.close().await;

    assert_says(&pull.command("author", "/review").await, &["closed"]);

    assert_eq!(world.model.calls(), 0);
}

#[tokio::test]
async fn rerunning_all_checks_reviews_what_waits() {
    let world = World::start().await;
    let pull = unreviewed(&world).await;

    pull.rerun_all("author").await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

async fn deep_reviews(world: &World) -> i64 {
    world.database.count("tasks WHERE kind = 'review' AND depth = 'deep'").await
}

#[tokio::test]
async fn a_deep_review_reads_what_was_covered_and_applies_to_one_commit() {
    let world = World::start().await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;

    assert_says(&pull.command("author", "/review deep").await, &["at depth `deep`"]);
    assert_eq!((deep_reviews(&world).await, panels_run(&world)), (1, 2));

    pull.rerun("author").await;
    world.idle().await;
    assert_eq!(panels_run(&world), 2, "a complete review leaves nothing to do");
    pull.push(notes("more")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(deep_reviews(&world).await, 1);
}

#[tokio::test]
async fn a_deep_review_supersedes_a_running_one_and_a_full_one_joins_it() {
    let world = World::start().await;
    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(health_check()).await;
    agent.reached().await;

    pull.comment("author", "/tribunal review deep").await;
    world.until("it is answered", async || pull.comments().pop()).await;
    pull.comment("author", "/tribunal review full").await;
    let answer = world.until("that is answered too", async || pull.comments().get(1).cloned()).await;
    agent.release();

    assert_says(&answer, &["is being reviewed"]);
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let superseded = "tasks WHERE state = 'superseded' AND reason = 'A deep review was asked for.'";
    assert_eq!((world.database.count(superseded).await, deep_reviews(&world).await), (1, 1));
}

#[tokio::test]
async fn an_incomplete_deep_review_stays_deep_when_it_is_retried_or_rerun() {
    let world = World::start().await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    world.model.answers(ANY_ROLE, Answer::Error(503));
    pull.command("author", "/review deep").await;

    world.database.execute("UPDATE reports SET retry_at = 1 WHERE retry_at IS NOT NULL").await;
    world.until("the retry is deep", async || (deep_reviews(&world).await == 2).then_some(())).await;
    world.idle().await;
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);

    world.model.forget_script();
    pull.rerun("author").await;
    world.idle().await;
    assert_eq!((pull.settled_check().await, deep_reviews(&world).await), (Conclusion::Success, 3));
}

#[tokio::test]
async fn comments_the_api_and_the_dashboard_share_one_limit_on_paid_commands() {
    let world =
        World::with(&format!("limits.paid_commands_per_hour = 2\n{}", World::sign_in_settings())).await;
    let pull = world.blocked_pull().await;
    let (person, operator) = (world.signed_in("maintainer").await, world.operator());
    let retry = async || person.submit(&format!("/runs/{}/retry", pull.review_id().await), &[]).await;
    pull.command("maintainer", "/review full").await;
    retry().await.location();
    world.idle().await;
    for _ in 0..2 {
        operator.post("/api/tasks", pull.task(json!({ "full": true }))).await.json(201);
        world.idle().await;
    }
    let calls = world.model.calls();

    assert_says(&pull.command("maintainer", "/review full").await, &["paid_commands_per_hour"]);
    assert_says(retry().await.page(429), &["paid_commands_per_hour"]);
    let review = pull.review_path().await;
    for (path, body) in [
        ("/api/tasks".to_owned(), pull.task(json!({ "full": true }))),
        ("/api/tasks".to_owned(), pull.task(json!({ "taskType": "cross-review" }))),
        (format!("{review}/retry"), json!({})),
        (format!("{review}/resolve"), json!({})),
        (format!("{review}/amend"), json!({ "instruction": "Be brief" })),
    ] {
        assert_says(operator.post(&path, body).await.page(429), &["paid_commands_per_hour"]);
    }
    world.idle().await;
    assert_eq!(world.model.calls(), calls);
}

#[tokio::test]
async fn a_cross_review_that_is_refused_for_the_limit_leaves_the_running_one_alone() {
    let world = World::to_fix("limits.paid_commands_per_hour = 1", "[fix]").await;
    let pull = world.settled_pull(health_check().describe("Adds a health check."), Conclusion::Success).await;
    let reviewer = world.model.hold("cross-reviewer");
    pull.comment("author", "/tribunal cross-review anthropic").await;
    reviewer.reached().await;
    pull.push_empty_commit().await;

    pull.comment("author", "/tribunal cross-review anthropic").await;

    assert_says(
        &world.until("it is refused", async || pull.comments().pop()).await,
        &["paid_commands_per_hour"],
    );

    reviewer.release();
    world.idle().await;
    assert_eq!(world.database.count("tasks WHERE kind = 'cross-review' AND state = 'succeeded'").await, 1);
}

#[tokio::test]
async fn the_api_is_refused_on_an_exempt_branch_as_a_comment_is() {
    let world = World::with("defaults.review.skip_branches = ['release']").await;
    world.push("release", notes("release"));
    let pull = world.open_pull(Proposal::from(health_check()).against("release")).await;

    let by_api = world.operator().post("/api/tasks", pull.task(json!({}))).await.json(409);

    assert_says(
        &pull.command("author", "/review").await,
        &[by_api["error"].as_str().unwrap(), "skip_branches"],
    );
}
