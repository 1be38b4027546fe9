//! `tribunal cross-review` and `/tribunal cross-review`: gates first, then another family, which sees two texts.

use serde_json::{Value, json};

use crate::support::model::issue;
use crate::support::program::Output;
use crate::support::samples::{INJECTION_GATE, health_check, notes, sql_injection, user_lookup};
use crate::support::{
    Answer, Change, Checkout, Conclusion, SETTINGS, ToolCall, Wire, World, assert_says, only,
};

const CONTRACT: &str =
    "Support staff can find a user by name.\n\nThe answer never holds\nan email address.\n";
const ROLE: &str = "cross-reviewer";

async fn cross_review(checkout: &Checkout, args: &[&str]) -> Output {
    let args = [&["cross-review", "--contract", "-", "--format", "json"], args].concat();
    checkout.pipe(&args, CONTRACT.as_bytes()).await
}

fn leaks_email() -> Value {
    issue("The answer holds emails", None, "The answer never holds an email address.")
}

fn injectable() -> Value {
    issue("The name is injectable", Some("shop/app.py"), &sql_injection().quote)
}

#[tokio::test]
async fn the_reviewer_gets_the_diff_and_the_contract_and_nothing_else() {
    let checkout = Checkout::to_fix("[[paths]]\npattern = '*'\nguidance = 'House rules'").await;
    checkout.git.commit(&Change::new("The implementer's own account"));

    let report = cross_review(&checkout, &["--implementer", "claude"]).await.exits(0).json();

    let request = only(checkout.model.requests());
    assert_eq!((request.role.as_str(), request.model.as_str()), (ROLE, "gpt-6.1-sol"));
    assert_eq!(request.tools, ["submit_cross_review"]);
    assert_eq!(
        (&report["implementer"], &report["reviewer"]["family"]),
        (&json!(["anthropic"]), &json!("openai"))
    );
    insta::assert_snapshot!(request.briefing + &request.assignment);
}

#[tokio::test]
async fn blocking_issues_decide_the_result_and_the_others_are_follow_ups() {
    let checkout = Checkout::to_fix("").await;
    let answer =
        |blocking| json!({ "blocking": blocking, "non_blocking": [injectable()], "suggestions": [] });
    checkout.model.answers(ROLE, ToolCall::new("submit_cross_review", answer(json!([]))));
    let report = cross_review(&checkout, &[]).await.exits(0).json();
    assert_eq!(report["nonBlocking"][0]["place"]["startLine"], 17);

    checkout.model.answers(ROLE, ToolCall::new("submit_cross_review", answer(json!([leaks_email()]))));
    let text = checkout.pipe(&["cross-review", "--contract", "-"], CONTRACT.as_bytes()).await.exits(1).stdout;

    insta::assert_snapshot!(text.split("Cost:").next().unwrap());
}

#[tokio::test]
async fn a_red_gate_never_reaches_the_reviewer_whatever_the_change_sets() {
    let checkout = Checkout::to_fix(&format!("{INJECTION_GATE}lint = 'true'")).await;
    checkout.git.commit(&Change::new("Loosen the gate").write(SETTINGS, "[fix]\ntest = 'true'"));

    let report = cross_review(&checkout, &[]).await.exits(1).json();

    assert_eq!(checkout.model.calls(), 0);
    assert_eq!(
        (&report["gates"][0]["state"], &report["gates"][1]["state"]),
        (&json!("red"), &json!("green"))
    );
    assert_says(report["gates"][0]["output"].as_str().unwrap(), &["17:    rows = query(f"]);
}

#[tokio::test]
async fn local_gates_leave_the_working_tree_alone_and_see_no_key() {
    let gate = r#"[fix]
        setup = "echo made > built"
        test = 'test -f built && test -f shop/notes.py && test -z "$ANTHROPIC_API_KEY" && test "$TOOL_HOME" = here && rm README.md'"#;
    let mut checkout = Checkout::to_fix(gate).await;
    checkout.program.set_env("ANTHROPIC_API_KEY", "key-of-the-user");
    checkout.program.set_env("TOOL_HOME", "here");
    checkout.git.apply(&notes("uncommitted"));

    cross_review(&checkout, &[]).await.exits(0);

    assert_eq!(checkout.git.run(&["status", "--short"]), "?? shop/notes.py\n");
}

#[tokio::test]
async fn trailers_only_ever_narrow_the_choice() {
    let checkout = Checkout::to_fix("").await;
    checkout.git.commit(&Change::new("Tidy\n\nCo-Authored-By: Claude <noreply@anthropic.com>"));

    let report = cross_review(&checkout, &["--implementer", "human"]).await.exits(0).json();
    assert_eq!(report["reviewer"]["family"], "openai");

    let report = cross_review(&checkout, &["--implementer", "openai"]).await.exits(3).json();
    assert_says(
        report["obstacle"].as_str().unwrap(),
        &["other than anthropic or openai", "have a person review"],
    );
    assert_eq!(checkout.model.calls(), 1);
}

#[tokio::test]
async fn one_family_is_never_passed_off_as_two() {
    for second in [
        "provider = 'openai-compatible'\nmodel = 'claude-opus-5-5'",
        "provider = 'openai'\nmodel = 'claude-opus-5-5'\nfamily = 'other'",
        "provider = 'codex'\nmodel = 'claude-opus-5-5'",
        "provider = 'openai-compatible'\nmodel = 'house-model'",
    ] {
        let mut checkout = Checkout::to_fix("").await;
        checkout.configure(&format!("[models.second]\n{second}\n[stages]\ncross-reviewer = 'second'"));

        let report = cross_review(&checkout, &["--implementer", "anthropic"]).await.exits(3).json();

        assert_says(
            report["obstacle"].as_str().unwrap(),
            &["no second model family", "have a person review"],
        );
        assert_eq!(checkout.model.calls(), 0, "{second}");
    }
}

#[tokio::test]
async fn a_reviewer_that_fails_gives_way_to_a_third_family_or_to_a_person() {
    let mut checkout = Checkout::to_fix("").await;
    checkout.model.script(|request| (request.wire == Wire::Responses).then_some(Answer::Error(401)));
    let report = cross_review(&checkout, &["--implementer", "anthropic"]).await.exits(3).json();
    assert_says(report["obstacle"].as_str().unwrap(), &["gpt-6.1-sol", "401", "have a person review"]);

    checkout.configure(&checkout.model.settings("third", Wire::Gemini));
    let report = cross_review(&checkout, &["--implementer", "anthropic"]).await.exits(0).json();

    assert_eq!(report["reviewer"]["family"], "google");
    assert!(checkout.model.requests().iter().all(|request| request.wire != Wire::Anthropic));
}

#[tokio::test]
async fn no_answer_but_a_whole_one_signs_off() {
    let whole = ToolCall::submit_cross_review(&[]);
    let empty = ToolCall::new("submit_cross_review", json!({}));
    for answer in
        [Answer::Prose("Looks good.".into()), Answer::Refusal, Answer::CutOff(vec![whole]), empty.into()]
    {
        let checkout = Checkout::to_fix("").await;
        checkout.model.answers(ROLE, answer);

        assert_eq!(cross_review(&checkout, &[]).await.exits(3).json()["reviewer"], Value::Null);
    }
}

#[tokio::test]
async fn an_invented_quotation_is_queried_once_and_then_dropped() {
    let checkout = Checkout::to_fix("").await;
    let invented = issue("It deletes users", Some("shop/app.py"), "query('DELETE FROM users')");
    let unshown =
        issue("The import is wrong", Some("shop/app.py"), "from flask import Flask, jsonify, request");
    checkout.model.answers(ROLE, ToolCall::submit_cross_review(&[invented, unshown, injectable()]));

    let report = cross_review(&checkout, &[]).await.exits(1).json();

    assert_eq!(report["dropped"], json!(["It deletes users", "The import is wrong"]));
    assert_eq!(report["blocking"].as_array().unwrap().len(), 1);
    assert_eq!(checkout.model.calls(), 2);
}

#[tokio::test]
async fn a_requirement_is_unmet_only_if_no_part_meets_it() {
    let mut checkout = Checkout::to_fix("").await;
    checkout.configure("[models.default]\ncontext_tokens = 8000");
    let lines =
        |name: &str| (0..120).map(|n| format!("{name}_{n} = 'some value or other'\n")).collect::<String>();
    checkout.git.commit(&Change::new("Add tables").write("a.py", lines("a")).write("b.py", lines("b")));
    checkout.model.script(|request| {
        let unfound = issue("Users cannot be found", None, "Support staff can find a user by name.");
        let mut call = ToolCall::submit_cross_review(&[unfound, leaks_email()]);
        if request.briefing.contains("+def find_user():")
            && request.assignment.contains("Requirement 1: Users cannot")
        {
            call = ToolCall::submit_cross_review(&[]);
            call.arguments["meets"] =
                json!([{ "requirement": 1, "path": "shop/app.py", "quote": "def find_user():" }]);
        }
        Some(call.into())
    });

    let report = cross_review(&checkout, &[]).await.exits(1).json();

    let requests = checkout.model.requests();
    assert!(requests.len() >= 2);
    for line in (lines("a") + &lines("b")).lines() {
        assert_eq!(
            requests
                .iter()
                .filter(|request| request.turn == 0 && request.shows(&format!("+{line}\n")))
                .count(),
            1,
            "{line}"
        );
    }
    assert_eq!(only(report["blocking"].as_array().unwrap().clone())["title"], "The answer holds emails");
}

#[tokio::test]
async fn bad_input_is_named_before_anything_is_spent() {
    let checkout = Checkout::to_fix("").await;
    let long = "x".repeat(300_000);
    for (args, input, complaint) in [
        (&["--contract", "-", "--implementer", "antropic"][..], "text", "the nearest is anthropic"),
        (&["--contract", "-", "--implementer", "pi"], "text", "name the model"),
        (&["--contract", "missing.md"], "", "cannot read missing.md"),
        (&["--contract", "-"], " \n", "the contract is empty"),
        (&["--contract", "-"], &long, "256 KiB"),
    ] {
        let output = checkout.pipe(&[&["cross-review"], args].concat(), input.as_bytes()).await.exits(2);
        assert_says(&output.stderr, &[complaint]);
    }
    assert_eq!(checkout.model.calls(), 0);
}

#[tokio::test]
async fn on_github_it_waits_for_ci_and_leaves_the_check_alone() {
    let world = World::to_fix("", "[fix]").await;
    let body = format!("{}\n{CONTRACT}", "Background. ".repeat(1000));
    let number = world.github.state().open_issue(world.repo, "Find users", &body);
    let pull =
        world.settled_pull(user_lookup().describe(&format!("Closes #{number}")), Conclusion::Success).await;
    let head = pull.head();
    world.github.state().report_status(world.repo, &head, "build", "pending");
    world.model.blocks(vec![vec![leaks_email()]]);

    pull.comment("author", "/tribunal cross-review anthropic").await;
    let waiting = "tasks WHERE kind = 'cross-review' AND reason = 'waiting for CI'";
    world.until("it waits", async || (world.database.count(waiting).await == 1).then_some(())).await;
    pull.comment("author", "/tribunal cross-review").await;
    world.until("it answers", async || pull.comments().pop()).await;
    assert!(world.model.requests_by(ROLE).is_empty());
    world.github.state().report_status(world.repo, &head, "build", "success");
    world.idle().await;

    let [busy, answer] = pull.comments().try_into().unwrap();
    assert_says(&busy, &["under way already"]);
    assert_says(
        &answer,
        &["blocked by 1 issue", "The answer holds emails", "Green: `build`", "`gpt-6.1-sol` (openai)"],
    );
    assert_eq!((pull.checks_on(&head).len(), pull.settled_check().await), (1, Conclusion::Success));
    assert_eq!(pull.reviews().len(), 1);
}

#[tokio::test]
async fn red_or_endless_ci_never_reaches_the_reviewer() {
    let world = World::to_fix("", "[fix]\nci_wait_seconds = 1").await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    let head = pull.head();

    world.github.state().report_status(world.repo, &head, "deploy", "pending");
    assert_says(
        &pull.command("author", "/tribunal cross-review").await,
        &["did not finish in time", "`deploy`"],
    );
    world.github.state().report_ci(world.repo, &head, "unit", Conclusion::Failure, "2 failed");
    assert_says(&pull.command("author", "/tribunal cross-review").await, &["red gate", "`unit`", "2 failed"]);

    assert!(world.model.requests_by(ROLE).is_empty());
}

#[tokio::test]
async fn a_persons_work_may_go_to_any_model_and_a_reader_cannot_ask() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;

    assert_says(&pull.command("reader", "/tribunal cross-review").await, &["need write access"]);
    let answer = pull.command("author", "/tribunal cross-review").await;

    assert_says(&answer, &["passed", "It is not known which model wrote", "No CI has reported"]);
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(world.model.requests_by(ROLE).len(), 1);
}

#[tokio::test]
async fn a_blocker_is_lost_neither_to_a_namesake_nor_for_want_of_a_quotation() {
    let checkout = Checkout::to_fix("").await;
    let (milder, same) =
        (issue("The name is injectable", Some("shop/app.py"), "return jsonify(rows)"), injectable());
    let answer = json!({ "blocking": [injectable()], "non_blocking": [milder], "suggestions": [same] });
    checkout.model.answers(ROLE, ToolCall::new("submit_cross_review", answer));
    let report = cross_review(&checkout, &[]).await.exits(1).json();
    assert_eq!(
        ["blocking", "nonBlocking", "suggestions"].map(|list| report[list].as_array().unwrap().len()),
        [1, 1, 0]
    );

    checkout
        .model
        .answers(ROLE, ToolCall::submit_cross_review(&[issue("It leaks", None, "Emails stay private")]));

    assert_says(
        cross_review(&checkout, &[]).await.exits(3).json()["obstacle"].as_str().unwrap(),
        &["did not correct"],
    );
}
