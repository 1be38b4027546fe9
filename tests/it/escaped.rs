//! `tribunal cases --escaped`: which changes become cases, with which labels, and what `eval` and `evolve` make of them.

use std::fs;

use serde_json::{Value, json};

use crate::support::program::Output;
use crate::support::samples::{
    INJECTION_LINE, health_check, notes, safe_user_lookup, sql_injection, user_lookup,
};
use crate::support::{Answer, Change, Checkout, SETTINGS, ToolCall, assert_says, only};

async fn on_main() -> Checkout {
    let checkout = Checkout::start().await;
    checkout.git.run(&["checkout", "--quiet", "main"]);
    checkout
}

fn titled(mut change: Change, title: &str, description: &str) -> Change {
    change.title = format!("{title}\n\n{description}");
    change
}

/// Commits the changes on a branch, and merges it as GitHub does.
fn merge(checkout: &Checkout, number: u32, changes: &[Change]) -> String {
    let git = &checkout.git;
    git.run(&["checkout", "--quiet", "-B", "work"]);
    changes.iter().for_each(|change| drop(git.commit(change)));
    git.run(&["checkout", "--quiet", "main"]);
    git.run(&[
        "merge",
        "--no-ff",
        "work",
        "-m",
        &format!("Merge pull request #{number} from acme/work\n\nTheir work"),
    ]);
    git.resolve("HEAD").unwrap()
}

async fn mine(checkout: &Checkout, args: &[&str]) -> Output {
    checkout.run(&[&["cases", "--escaped", "10"], args].concat()).await
}

fn cases(output: &Output) -> Vec<Value> {
    output.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn place(case: &Value) -> Value {
    let label = &case["expected"][0];
    json!([label["path"], label["startLine"], label["endLine"]])
}

fn label(candidate: u32, line: u32) -> ToolCall {
    let bug = json!({
        "candidate": candidate, "path": "shop/app.py", "start_line": line, "end_line": line, "severity": "critical",
        "title": "The name is formatted into the query", "body": "A quote in it changes the statement.",
    });
    ToolCall::new("submit_label", json!({ "reason": "It added the line.", "bug": bug }))
}

#[tokio::test]
async fn a_fix_that_names_its_commit_needs_no_model_and_its_label_has_that_commits_line_numbers() {
    let checkout = on_main().await;
    let git = &checkout.git;
    let (base, guilty) = (git.resolve("HEAD").unwrap(), git.commit(&user_lookup()));
    let code = fs::read_to_string(git.dir.join("shop/app.py")).unwrap();
    git.commit(
        &Change::new("Move it")
            .delete("shop/app.py")
            .write("shop/zoë's web.py", format!("import os\nimport sys\n{code}")),
    );
    let safe = format!("import os\nimport sys\n{}", code.replace("query(f", "query("));
    let trailer = format!("Fixes: {} (\"Look up users by name\")", guilty.get(..12).unwrap());
    let fix = git.commit(
        &titled(Change::new(""), "Stop formatting the query", &trailer).write("shop/zoë's web.py", safe),
    );

    let case = only(cases(&mine(&checkout, &[]).await.exits(0)));

    assert_eq!(json!([case["base"], case["head"], case["modelLabelled"]]), json!([base, guilty, false]));
    assert_eq!(place(&case), json!(["shop/app.py", INJECTION_LINE, INJECTION_LINE]));
    assert_eq!(
        case["evidence"],
        json!({ "kind": "named", "fix": fix, "reason": trailer, "linesFrom": "blame", "model": null })
    );
    assert_eq!(checkout.model.calls(), 0);
}

#[tokio::test]
async fn a_pull_request_is_found_by_its_number_however_it_was_merged() {
    for is_squashed in [true, false] {
        let checkout = on_main().await;
        let guilty = match is_squashed {
            true => checkout.git.commit(&titled(user_lookup(), "Look up users (#7)", "")),
            false => merge(&checkout, 7, &[user_lookup(), notes("a")]),
        };
        merge(&checkout, 8, &[titled(safe_user_lookup(), "Bind the name", "This is a regression from #7.")]);

        let case = only(cases(&checkout.run_unconfigured(&["cases", "--escaped", "1"]).await.exits(0)));

        assert_eq!((&case["head"], place(&case)), (&json!(guilty), json!(["shop/app.py", 17, 17])));
    }
}

#[tokio::test]
async fn a_revert_labels_the_whole_change_and_reverting_that_adds_no_case() {
    let checkout = on_main().await;
    let guilty =
        checkout.git.commit(&user_lookup().write("shop/more.py", "A = 1\n").write("tests/test_a.py", "A\n"));
    checkout.git.run(&["revert", "--no-edit", "HEAD"]);
    checkout.git.run(&["revert", "--no-edit", "HEAD"]);

    let case = only(cases(&mine(&checkout, &["--no-model"]).await.exits(0)));

    assert_eq!(
        json!([case["head"], case["evidence"]["kind"], case["evidence"]["linesFrom"]]),
        json!([guilty, "revert", "whole-change"])
    );
    assert_eq!(place(&case), json!(["shop/app.py", 12, 18]));
    assert_eq!(
        case["expected"][0]["alsoAt"],
        json!([{ "path": "shop/more.py", "startLine": 1, "endLine": 1 }])
    );
}

#[tokio::test]
async fn a_pull_request_gives_one_case_whether_its_merge_or_its_commit_is_named() {
    let checkout = on_main().await;
    merge(&checkout, 1, &[user_lookup()]);
    let inner = checkout.git.resolve("HEAD^2").unwrap();
    merge(&checkout, 2, &[titled(safe_user_lookup(), "Bind the name", &format!("Broken by {inner}."))]);
    checkout.git.run(&[
        "commit",
        "--amend",
        "-m",
        "Merge pull request #2 from acme/work\n\nFix a regression from #1",
    ]);

    assert_eq!(cases(&mine(&checkout, &[]).await.exits(0)).len(), 1);
}

#[tokio::test]
async fn pull_requests_stay_apart_inside_a_release_merge() {
    let checkout = on_main().await;
    let git = &checkout.git;
    let release = git.resolve("HEAD").unwrap();
    let guilty = merge(&checkout, 1, &[user_lookup()]);
    let develop =
        merge(&checkout, 2, &[titled(safe_user_lookup(), "Bind the name", "A regression from #1.")]);
    git.run(&["reset", "--hard", &release]);
    git.run(&["merge", "--no-ff", "--log", &develop, "-m", "Merge pull request #3 from acme/develop"]);

    assert_eq!(only(cases(&mine(&checkout, &[]).await.exits(0)))["head"], guilty);
}

#[tokio::test]
async fn words_that_only_look_like_blame_give_no_case() {
    let messages = [
        "Reverts other/library#1",
        "The bug in #7 is in health checks too.",
        "<!-- such as: a regression from #1 -->",
    ];
    for message in messages {
        let checkout = on_main().await;
        checkout.git.commit(&titled(user_lookup(), "Look up users (#1)", ""));
        checkout.git.commit(&titled(notes("a"), "Keep notes", "Closes #7"));
        checkout.git.commit(&titled(health_check(), "Fix the check", message));

        assert_eq!(mine(&checkout, &["--no-model"]).await.exits(0).stdout, "", "{message}");
    }
}

#[tokio::test]
async fn a_review_that_failed_is_not_counted_as_a_bug_that_was_missed() {
    let checkout = on_main().await;
    let guilty = checkout.git.commit(&user_lookup());
    checkout.git.commit(&titled(safe_user_lookup(), "Bind the name", &format!("Broken by {guilty}.")));
    fs::write(checkout.git.dir.join("../cases.jsonl"), mine(&checkout, &[]).await.stdout).unwrap();
    checkout.model.answers("code-reviewer", Answer::Error(400));

    let text = checkout.run(&["eval", "../cases.jsonl"]).await.exits(3).stdout;

    assert_says(&text, &["caught 0 of 0 escaped bugs", "leaves out 1 case, which could not be reviewed"]);
}

#[tokio::test]
async fn what_never_escaped_or_is_no_bug_in_code_gives_no_case() {
    let checkout = on_main().await;
    let git = &checkout.git;
    git.run(&["checkout", "--quiet", "-b", "work"]);
    let unmerged = git.commit(&user_lookup());
    merge(&checkout, 1, &[titled(safe_user_lookup(), "Fix the lookup", &format!("Broken by {unmerged}."))]);
    let page = git.commit(&Change::new("Describe it").write("README.md", "# Shoop\n"));
    git.commit(
        &titled(Change::new(""), "Fix the name", &format!("Broken by {page}."))
            .write("README.md", "# Shop\n"),
    );
    let feature = git.commit(&notes("a"));
    git.commit(&titled(
        health_check(),
        "Fix the probe",
        &format!("Follow-up to {feature}. Broken by 1234567abc and #99."),
    ));
    git.commit(&titled(notes("b"), "Fix the note", ""));

    let output = mine(&checkout, &["--no-model"]).await.exits(0);

    assert_eq!(output.stdout, "");
    assert_says(&output.stderr, &["Found 0 cases in 8 commits", "Only a model can confirm"]);
    assert_says(&mine(&checkout, &["--repo", "/no/such/folder"]).await.exits(2).stderr, &["cannot open"]);
}

#[tokio::test]
async fn a_model_confirms_blames_candidate_and_writes_the_label() {
    let checkout = on_main().await;
    let guilty = checkout.git.commit(&user_lookup());
    checkout.git.commit(&notes("a"));
    checkout.git.commit(&titled(safe_user_lookup(), "Fix the lookup", ""));
    checkout.git.commit(&titled(notes("b"), "Fix the note", ""));
    checkout.model.script(|request| {
        let no_bug = ToolCall::new("submit_label", json!({ "reason": "A change of mind." }));
        let answer = if request.shows("Fix the note") {
            no_bug
        } else {
            label(1, if request.turn == 0 { 900 } else { 17 })
        };
        Some(answer.into())
    });

    let output = mine(&checkout, &[]).await.exits(0);

    let case = only(cases(&output));
    assert_eq!(
        json!([case["head"], case["modelLabelled"], case["evidence"]["model"]]),
        json!([guilty, true, "claude-sonnet-5-5"])
    );
    assert_eq!(
        (place(&case), &case["expected"][0]["severity"]),
        (json!(["shop/app.py", 17, 17]), &json!("critical"))
    );
    assert_says(&output.stderr, &["1 confirmed by a model (model-labelled)", "rejected 1 commit"]);
    let request = checkout.model.requests_by("labeller").pop().unwrap();
    assert_says(&request.briefing, &["# Candidate 1", "Look up users by name", "shop/app.py:17"]);
    assert!(request.shows("in that candidate's own diff"));
}

#[tokio::test]
async fn a_failed_model_or_a_spent_budget_keeps_the_named_cases_and_says_so() {
    let checkout = on_main().await;
    let guilty = checkout.git.commit(&user_lookup());
    checkout.git.commit(&titled(safe_user_lookup(), "Bind the name", &format!("Broken by {guilty}.")));
    checkout.git.commit(&notes("a"));
    checkout.git.commit(&titled(notes("b"), "Fix the note", ""));

    let spent = mine(&checkout, &["--max-usd", "0"]).await.exits(3);
    assert_eq!(checkout.model.calls(), 0);
    checkout.model.answers("labeller", Answer::Error(401));
    let failed = mine(&checkout, &[]).await.exits(3);

    assert_says(&spent.stderr, &["the budget ran out"]);
    assert_says(&failed.stderr, &["the model failed"]);
    assert_eq!([cases(&spent).len(), cases(&failed).len()], [1, 1]);
}

#[tokio::test]
async fn eval_counts_what_was_caught_without_seeing_later_history_and_evolve_gets_the_misses() {
    let checkout = on_main().await;
    let git = &checkout.git;
    let (injection, note) = (git.commit(&user_lookup()), git.commit(&notes("a")));
    git.commit(&titled(safe_user_lookup(), "HINDSIGHT: bind the name", &format!("Broken by {injection}.")));
    git.commit(&titled(notes("HINDSIGHT"), "HINDSIGHT: the note is wrong", &format!("Broken by {note}.")));
    let settings = "[[paths]]\npattern = '*'\nguidance = 'HINDSIGHT'";
    git.commit(&Change::new("Learn").write("AGENTS.md", "HINDSIGHT\n").write(SETTINGS, settings));
    fs::write(git.dir.join("../cases.jsonl"), mine(&checkout, &[]).await.exits(0).stdout).unwrap();
    checkout.model.finds_where_changed("code-reviewer", vec![sql_injection()]);
    let search = ToolCall::new("search", json!({ "pattern": "H.NDSIGHT|NOTE" }));
    checkout.model.calls_first(
        "pre-audit",
        vec![search, ToolCall::read_file(".git/logs/HEAD"), ToolCall::read_file("AGENTS.md")],
    );

    let text = checkout.run(&["eval", "../cases.jsonl"]).await.exits(0).stdout;
    let result = checkout.run(&["eval", "../cases.jsonl", "--format", "json"]).await.exits(0);

    assert_says(
        &text,
        &["would have caught 1 of 2 escaped bugs, and blocked 1.", "the note is wrong (fixed in"],
    );
    assert_eq!(
        result.json()["escaped"],
        json!({ "bugs": 2, "caught": 1, "blocked": 1, "caughtAnywhere": 0, "modelLabelled": 0, "notReviewed": 0 })
    );
    let requests = checkout.model.requests();
    assert!(requests.iter().any(|request| request.tool_results.iter().any(|it| it.contains("NOTE = 'a'"))));
    assert!(requests.iter().all(|request| !request.shows("HINDSIGHT")));

    fs::write(git.dir.join("../result.json"), result.stdout).unwrap();
    let proposal = json!({
        "kind": "add-agent", "name": "notes", "text": "Check notes.", "title": "Check notes", "reason": "One was missed.",
        "evidence": ["E1"], "confidence": 0.6,
    });
    checkout.model.answers("evolve", ToolCall::new("submit_proposals", json!({ "proposals": [proposal] })));
    let proposals = checkout.run(&["evolve", "../result.json"]).await.exits(0).stdout;
    assert_says(
        &proposals,
        &["rest on 1 missed finding", "Missed: \"HINDSIGHT: the note is wrong\", in shop/notes.py"],
    );
    assert!(!only(checkout.model.requests_by("evolve")).shows("bind the name"));
}
