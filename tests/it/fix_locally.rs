//! `tribunal fix`: the loop itself, its ways out, and a working tree that stays as it was.

use std::fs;

use serde_json::{Value, json};

use crate::support::model::issue;
use crate::support::program::Output;
use crate::support::samples::{
    INJECTION_GATE, SAFE_QUERY, add_test, notes, parameterise, sql_injection, untested, user_lookup,
};
use crate::support::{Answer, Change, Checkout, Finding, SETTINGS, ToolCall, assert_says, only};

async fn fix(checkout: &Checkout, args: &[&str]) -> Output {
    let state = || {
        ["status --short --branch", "rev-parse HEAD", "diff"]
            .map(|it| checkout.git.run(&Vec::from_iter(it.split(' '))))
    };
    let before = state();
    let output = checkout.run(&[&["fix", "--format", "json"], args].concat()).await;
    assert_eq!(state(), before, "the user's checkout has changed");
    output
}

fn file_on(checkout: &Checkout, report: &Value, path: &str) -> String {
    checkout.git.run(&["show", &format!("{}:{path}", report["branch"].as_str().unwrap())])
}

/// No branch was made, and the patch that was kept applies.
fn assert_only_kept(checkout: &Checkout, report: &Value) {
    assert_eq!(checkout.git.run(&["branch", "--list", "tribunal/*"]), "");
    checkout.git.run(&["apply", report["patchFile"].as_str().unwrap()]);
    assert!(fs::read_to_string(checkout.git.dir.join("shop/app.py")).unwrap().contains(SAFE_QUERY));
}

fn note(text: &str) -> ToolCall {
    ToolCall::write_file("shop/notes.py", text)
}

#[tokio::test]
async fn round_two_continues_round_ones_conversation_and_ends_in_a_branch() {
    let checkout = Checkout::to_fix(INJECTION_GATE).await;
    checkout.model.fixes(vec![vec![parameterise()], vec![ToolCall::read_file("shop/app.py"), add_test()]]);
    checkout.model.blocks(vec![vec![untested()]]);

    let report = fix(&checkout, &[]).await.exits(0).json();

    let last = checkout.model.requests_by("fixer").pop().unwrap();
    assert_eq!((last.turn, last.round()), (4, 2));
    assert!(last.shows(&sql_injection().title) && last.shows("Task T1:\n| The fix has no test"));
    assert!(
        last.tool_results.iter().any(|result| result.contains(SAFE_QUERY)),
        "round two sees round one's edit"
    );
    for request in checkout.model.requests_by("cross-reviewer") {
        assert_eq!((request.model.as_str(), request.turn), ("gpt-6.1-sol", 0));
        assert!(
            request.shows(&format!("+    {SAFE_QUERY}")) && !request.shows("is now passed as a parameter")
        );
    }
    assert_eq!((&report["fixTasks"][0]["id"], &report["fixTasks"][0]["done"]), (&json!("T1"), &json!(true)));
    assert!(file_on(&checkout, &report, "tests/test_users.py").starts_with("def test_"));
    let log =
        checkout.git.run(&["log", "--format=%B", &format!("topic..{}", report["branch"].as_str().unwrap())]);
    insta::assert_snapshot!(log);
}

#[tokio::test]
async fn a_red_gate_goes_back_to_the_implementer_and_not_to_the_reviewer() {
    let checkout = Checkout::to_fix(INJECTION_GATE).await;
    checkout.model.fixes(vec![vec![add_test()], vec![parameterise()]]);

    let report = fix(&checkout, &["--branch", "fixed"]).await.exits(0).json();

    assert!(checkout.model.requests_by("fixer").pop().unwrap().shows("test (exit status: 1):\n| 17:"));
    assert!(only(checkout.model.requests_by("cross-reviewer")).shows(SAFE_QUERY));
    assert_eq!(report["branch"], "fixed");
}

#[tokio::test]
async fn after_three_rounds_it_says_what_is_left() {
    let checkout = Checkout::to_fix("").await;
    checkout.model.fixes(vec![
        vec![parameterise()],
        vec![note("A = 1\n")],
        vec![note("A = 2\n")],
        vec![add_test()],
    ]);
    let stray = issue("A stray file", Some("shop/notes.py"), "A = 1");
    checkout.model.blocks(vec![vec![untested()], vec![untested(), stray], vec![untested()]]);

    let report = fix(&checkout, &[]).await.exits(1).json();

    assert_eq!(report["reason"], "After 3 rounds, the cross-review still blocks.");
    let tasks = report["fixTasks"].as_array().unwrap().iter().map(|task| (&task["title"], &task["done"]));
    assert_eq!(json!(Vec::from_iter(tasks)), json!([["The fix has no test", false], ["A stray file", true]]));
    assert_only_kept(&checkout, &report);
}

#[tokio::test]
async fn a_reviewer_or_an_implementer_that_fails_keeps_the_patch() {
    for (role, turn, reason) in
        [("cross-reviewer", 0, "No reviewer gave a judgement"), ("fixer", 1, "The implementer failed")]
    {
        let checkout = Checkout::to_fix("").await;
        checkout.model.fixes(vec![vec![parameterise()]]);
        checkout
            .model
            .script(move |request| (request.role == role && request.turn >= turn).then_some(Answer::Refusal));

        let report = fix(&checkout, &[]).await.exits(3).json();

        assert_says(report["reason"].as_str().unwrap(), &[reason, "refused"]);
        assert_only_kept(&checkout, &report);
    }
}

#[tokio::test]
async fn an_edit_to_workflows_or_settings_stops_before_any_gate() {
    let delete = ToolCall::new("delete_file", json!({ "path": SETTINGS }));
    let write = |path| ToolCall::write_file(path, "x\n");
    for edit in [
        write(".github/workflows/ci.yml"),
        write(".GitHub/Workflows/ci.yml"),
        write("REVIEW.md"),
        write(".claude/settings.json"),
        delete,
    ] {
        let (checkout, path) = (Checkout::to_fix(INJECTION_GATE).await, edit.arguments["path"].clone());
        checkout.model.fixes(vec![vec![parameterise(), edit]]);

        let report = fix(&checkout, &[]).await.exits(1).json();

        assert_says(report["reason"].as_str().unwrap(), &["Only a person", path.as_str().unwrap()]);
        assert_eq!(report["rounds"][0]["judgement"], Value::Null);
        assert_only_kept(&checkout, &report);
    }
}

#[tokio::test]
async fn an_implementer_that_changes_nothing_fixes_nothing() {
    let checkout = Checkout::to_fix("").await;

    let report = fix(&checkout, &[]).await.exits(1).json();

    assert_eq!(
        (&report["reason"], &report["patchFile"]),
        (&json!("The implementer changed nothing."), &Value::Null)
    );
    assert!(checkout.model.requests_by("cross-reviewer").is_empty());
}

#[tokio::test]
async fn without_a_second_family_nothing_is_spent() {
    let checkout = Checkout::of(user_lookup()).await;

    let output = checkout.run(&["fix"]).await.exits(3);

    assert_says(
        &output.stdout,
        &["The fix cannot start: no second model family is configured, other than anthropic"],
    );
    assert_eq!(checkout.model.calls(), 0);
}

#[tokio::test]
async fn uncommitted_work_gets_a_patch_that_applies_to_it() {
    let checkout = Checkout::to_fix("").await;
    checkout.git.apply(&notes("draft"));
    checkout.model.fixes(vec![vec![parameterise(), ToolCall::edit_file("shop/notes.py", "draft", "final")]]);
    assert_says(&fix(&checkout, &["--branch", "fixed"]).await.exits(2).stderr, &["commit your work first"]);

    let report = fix(&checkout, &[]).await.exits(0).json();

    assert_only_kept(&checkout, &report);
    assert_eq!(fs::read_to_string(checkout.git.dir.join("shop/notes.py")).unwrap(), "NOTE = 'final'\n");
}

#[tokio::test]
async fn a_saved_report_is_fixed_by_id_or_severity_without_another_review() {
    let checkout = Checkout::to_fix("").await;
    let nit = Finding::suggestion("Name the route").at("shop/app.py", 14).quoting(r#"@app.get("/users")"#);
    checkout.model.finds("code-simplifier", nit);
    checkout.model.fixes(vec![vec![parameterise()]]);
    let (review, file) = (checkout.review(&[]).await.exits(1), checkout.program.home().join("review.json"));
    fs::write(&file, &review.stdout).unwrap();
    let (file, reviews) = (file.to_str().unwrap(), checkout.model.requests_by("code-reviewer").len());
    let id = review.json()["findings"][1]["id"].as_str().unwrap().to_owned();

    for (word, title) in [("important", sql_injection().title.as_str()), (&id, "Name the route")] {
        let report = fix(&checkout, &[word, "--report", file]).await.exits(0).json();
        assert_eq!(only(report["findings"].as_array().unwrap().clone())["title"], title);
    }

    assert_says(
        &fix(&checkout, &["abc123", "--report", file]).await.exits(2).stderr,
        &["no open finding abc123"],
    );
    assert_says(
        &fix(&checkout, &["everything"]).await.exits(2).stderr,
        &["neither a finding's id nor a severity"],
    );
    assert_says(&fix(&checkout, &["--branch", "main"]).await.exits(2).stderr, &["exists already"]);
    assert_eq!(checkout.model.requests_by("code-reviewer").len(), reviews);
}

#[tokio::test]
async fn an_incomplete_review_is_not_nothing_to_fix() {
    let checkout = Checkout::to_fix("").await;
    checkout.model.forget_script();
    assert_eq!(fix(&checkout, &[]).await.exits(0).json()["outcome"], "nothing-to-fix");

    checkout.model.answers("code-reviewer", Answer::Refusal);

    assert_eq!(fix(&checkout, &[]).await.exits(3).json()["outcome"], "incomplete");
}

#[tokio::test]
async fn edits_stay_inside_and_keep_the_bytes_that_they_do_not_touch() {
    let checkout = Checkout::to_fix("").await;
    let outside = checkout.program.home().join("outside");
    let files = Change::new("Add odd files")
        .write("run.sh", "one\r\ntwo\r\n")
        .executable("run.sh")
        .write("latin.txt", b"caf\xe9\nold")
        .symlink("link", &outside);
    checkout.git.commit(&files);
    let refused =
        ["../outside", outside.to_str().unwrap(), ".git/hooks/pre-commit", "link/x", "shop", "shop/app.py/x"];
    let mut calls: Vec<_> = refused.map(|path| ToolCall::write_file(path, "x")).into();
    calls.extend([
        ToolCall::edit_file("shop/app.py", "def", "x"),
        ToolCall::edit_file("shop/app.py", "absent", "x"),
    ]);
    calls.extend([
        ToolCall::edit_file("run.sh", "one\ntwo", "one\nand\ntwo"),
        ToolCall::edit_file("latin.txt", "old", "new"),
    ]);
    calls.extend([
        ToolCall::write_file("a b/é\".txt", ""),
        ToolCall::new("delete_file", json!({ "path": "README.md" })),
    ]);
    checkout.model.fixes(vec![calls]);

    let report = fix(&checkout, &[]).await.exits(0).json();

    let results = checkout.model.requests_by("fixer").pop().unwrap().tool_results;
    assert_eq!(
        results.iter().filter(|result| result.contains("Nothing was changed")).count(),
        8,
        "{results:#?}"
    );
    assert!(!outside.exists());
    checkout.git.run(&[
        "checkout",
        "--quiet",
        report["branch"].as_str().unwrap_or_else(|| panic!("{report}")),
    ]);
    assert_eq!(
        checkout.git.run(&["diff", "--name-status", "-z", "topic"]),
        "D\0README.md\0A\0a b/é\".txt\0M\0latin.txt\0M\0run.sh\0"
    );
    assert_eq!(fs::read(checkout.git.dir.join("latin.txt")).unwrap(), b"caf\xe9\nnew");
    assert_eq!(file_on(&checkout, &report, "run.sh"), "one\r\nand\r\ntwo\r\n");
    assert!(checkout.git.run(&["ls-files", "--stage", "run.sh"]).starts_with("100755"));
}

#[tokio::test]
async fn edits_that_come_with_the_answer_are_made_and_a_reviewer_cannot_edit() {
    let checkout = Checkout::to_fix("").await;
    checkout.model.calls_first("fixer", vec![parameterise(), ToolCall::submit_fix()]);
    checkout.model.calls_first("cross-reviewer", vec![add_test()]);
    checkout.model.calls_first("code-reviewer", vec![add_test()]);

    let report = fix(&checkout, &[]).await.exits(0).json();

    assert_eq!(report["patch"].as_str().unwrap().matches("diff --git").count(), 1);
    assert!(file_on(&checkout, &report, "shop/app.py").contains(SAFE_QUERY));
    for role in ["cross-reviewer", "code-reviewer"] {
        assert!(checkout.model.requests_by(role).pop().unwrap().shows("There is no tool \"write_file\""));
    }
}

#[tokio::test]
async fn an_edit_that_no_reviewer_would_read_is_not_committed() {
    let checkout = Checkout::to_fix("").await;
    checkout.model.fixes(vec![vec![parameterise(), ToolCall::write_file("package-lock.json", "{}\n")]]);

    let report = fix(&checkout, &[]).await.exits(1).json();

    assert_says(report["reason"].as_str().unwrap(), &["`package-lock.json`, which no reviewer reads"]);
    assert_only_kept(&checkout, &report);
}

#[tokio::test]
async fn a_gate_fails_at_its_first_failing_line_and_tells_no_secret() {
    let mut checkout = Checkout::to_fix("[fix]\ntest = '''echo $GITHUB_TOKEN\nfalse\necho done'''").await;
    checkout.program.set_env("GITHUB_TOKEN", "token-of-the-user");
    checkout.model.fixes(vec![vec![parameterise()]]);

    fix(&checkout, &[]).await.exits(1);

    assert!(
        checkout
            .model
            .requests_by("fixer")
            .pop()
            .unwrap()
            .shows("test (exit status: 1):\n| [redacted]\n</data")
    );
}

#[tokio::test]
async fn a_saved_report_must_be_whole_and_of_this_commit() {
    let checkout = Checkout::to_fix("").await;
    checkout.model.answers("code-reviewer", Answer::Refusal);
    let review = checkout.review(&[]).await.exits(3).stdout;
    let fix = async || checkout.pipe(&["fix", "--report", "-"], review.as_bytes()).await;

    assert_says(&fix().await.exits(3).stdout, &["not everything was reviewed"]);
    checkout.git.commit(&notes("later"));

    assert_says(&fix().await.exits(2).stderr, &["review again"]);
}
