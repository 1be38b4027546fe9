//! What verifiers are shown and may change, batches of suggestions, merges, and fixes.

use serde_json::{Value, json};

use crate::support::samples::{SAFE_QUERY, sql_injection, user_lookup};
use crate::support::{Checkout, Conclusion, Finding, ToolCall, World, assert_says, only};

fn on_name(finding: Finding) -> Finding {
    finding.at("shop/app.py", 16).quoting(r#"name = request.args["name"]"#)
}

fn titles(report: &Value) -> Vec<&str> {
    report["findings"].as_array().unwrap().iter().map(|finding| finding["title"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_verifier_gets_the_cited_lines_and_may_correct_the_wording() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds(
        "code-reviewer",
        sql_injection().because("It reaches `db.py:6`, nowhere.py:1 and db.py:4294967295."),
    );
    let verdict =
        json!({ "verdict": "confirmed", "reason": "Traced.", "title": "Narrower", "body": "Only reads." });
    checkout.model.answers("verifier", ToolCall::new("submit_verdict", verdict));

    let finding = &checkout.review(&[]).await.exits(1).json()["findings"][0];

    let assignment = only(checkout.model.requests_by("verifier")).assignment;
    assert_says(&assignment, &["=== shop/db.py", "6         return connection.execute(sql, parameters)"]);
    assert_eq!((&finding["title"], &finding["body"]), (&json!("Narrower"), &json!("Only reads.")));
}

#[tokio::test]
async fn suggestions_are_verified_in_batches_and_one_that_proves_serious_gets_its_own_verifier() {
    let checkout = Checkout::of(user_lookup()).await;
    for number in 1..=12 {
        checkout.model.finds("code-reviewer", on_name(Finding::suggestion(&format!("Point {number}"))));
    }
    checkout.model.judges("Point 2", "rejected", None);
    checkout.model.judges("Point 11", "confirmed", Some("critical"));

    let report = checkout.review(&[]).await.exits(1).json();

    let mut sizes: Vec<_> =
        checkout.model.requests_by("batch-verifier").iter().map(|it| it.batch().len()).collect();
    sizes.sort_unstable();
    assert_eq!(sizes, [2, 10]);
    assert_eq!(only(checkout.model.requests_by("verifier")).field("Title"), Some("Point 11"));
    assert_eq!((titles(&report).len(), &report["rejected"][0]["title"]), (11, &json!("Point 2")));
}

#[tokio::test]
async fn a_suggestion_that_its_batch_leaves_out_twice_makes_the_review_incomplete() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", on_name(Finding::suggestion("One")));
    checkout.model.finds("code-reviewer", on_name(Finding::suggestion("Two")));
    let verdicts =
        json!({ "verdicts": [{ "entry": "[f1]", "verdict": "confirmed", "reason": "It is so." }] });
    checkout.model.answers("batch-verifier", ToolCall::new("submit_verdicts", verdicts));

    let report = checkout.review(&[]).await.exits(3).json();

    assert_says(&checkout.model.requests_by("batch-verifier")[1].tool_results[0], &["no verdict on F2"]);
    let standings = [0, 1].map(|index| &report["findings"][index]["standing"]);
    assert_eq!(standings, ["confirmed", "unverified"]);
}

#[tokio::test]
async fn defects_are_listed_before_improvements() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout
        .model
        .finds("code-reviewer", on_name(Finding::suggestion("Add a test")).with("category", "improvement"));
    checkout.model.finds("code-reviewer", sql_injection().rated("suggestion"));

    let report = checkout.review(&[]).await.exits(0).json();

    assert_eq!(titles(&report), [sql_injection().title.as_str(), "Add a test"]);
}

#[tokio::test]
async fn unrelated_findings_need_no_consolidator() {
    let checkout = Checkout::of(user_lookup().write("shop/notes.py", "NOTE = 'hunter2'\n")).await;
    checkout.model.finds("pre-audit", sql_injection());
    checkout.model.finds("pre-audit", on_name(Finding::important("A bare 400")));
    checkout
        .model
        .finds("code-reviewer", Finding::critical("A password").at("shop/notes.py", 1).quoting("hunter2"));

    let report = checkout.review(&[]).await.exits(1).json();

    assert_eq!((titles(&report).len(), checkout.model.requests_by("consolidator").len()), (3, 0));
}

#[tokio::test]
async fn a_merge_keeps_the_chosen_wording_the_highest_severity_and_the_only_fix() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection().with("fix", format!("    {SAFE_QUERY}")));
    checkout.model.finds("type-design-analyzer", on_name(Finding::important("The name is never escaped")));
    checkout.model.merges(&["The name is never escaped", &sql_injection().title]);

    let report = checkout.review(&[]).await.exits(1).json();

    let finding = &report["findings"][0];
    assert_eq!(
        (titles(&report), &finding["severity"]),
        (vec!["The name is never escaped"], &json!("critical"))
    );
    assert_eq!((&finding["fix"], &finding["startLine"]), (&json!(format!("    {SAFE_QUERY}")), &json!(17)));
}

#[tokio::test]
async fn a_wrong_merge_on_one_line_does_not_hide_a_defect_behind_a_false_or_a_milder_one() {
    for (verdict, severity) in [("rejected", None), ("confirmed", Some("suggestion"))] {
        let checkout = Checkout::of(user_lookup()).await;
        let unpaged = Finding::important("Not paged").at("shop/app.py", 17).quoting(&sql_injection().quote);
        checkout.model.finds("code-reviewer", sql_injection());
        checkout.model.finds("code-simplifier", unpaged);
        checkout.model.merges(&["Not paged", &sql_injection().title]);
        checkout.model.judges("Not paged", verdict, severity);

        let report = checkout.review(&[]).await.exits(1).json();

        assert_eq!(titles(&report)[0], sql_injection().title);
    }
}

#[tokio::test]
async fn a_fix_of_nearby_lines_is_suggested_over_them_and_the_quoted_ones() {
    let world = World::start().await;
    let finding =
        sql_injection().with("fix_quote", "def find_user():").with("fix", "@staff_only\ndef find_user():");
    world.model.finds("code-reviewer", finding);

    let pull = world.settled_pull(user_lookup(), Conclusion::Failure).await;

    let comment = only(pull.inline_comments());
    let (_, suggestion) = comment.body.split_once("```suggestion\n").unwrap();
    let lines = format!(
        "@staff_only\ndef find_user():\n    name = request.args[\"name\"]\n    {}\n```",
        sql_injection().quote
    );
    assert!(suggestion.starts_with(&lines), "{suggestion}");
    assert_says(&pull.check().output(), &["shop/app.py:15-17"]);
}

fn on_line(title: &str, severity: &str) -> Finding {
    Finding::critical(title).rated(severity).at("shop/app.py", 17).quoting(&sql_injection().quote)
}

fn groups(entries: Value) -> ToolCall {
    ToolCall::new("submit_review", json!({ "findings": [], "reviewed": [], "duplicates": entries }))
}

#[tokio::test]
async fn the_same_words_about_another_place_are_verified_when_the_first_are_refuted() {
    let checkout = Checkout::of(user_lookup().write("shop/zoo.py", "rows = query(text)\n")).await;
    checkout.model.finds("code-reviewer", sql_injection());
    checkout.model.finds("code-simplifier", sql_injection().at("shop/zoo.py", 1).quoting("query(text)"));
    checkout.model.answers("consolidator", groups(json!([[1, 2]])));
    checkout.model.answers_times("verifier", 1, ToolCall::submit_verdict("rejected", "critical"));

    let report = checkout.review(&[]).await.exits(1).json();

    assert_eq!(report["findings"][0]["path"], "shop/zoo.py");
}

#[tokio::test]
async fn a_suggestion_does_not_replace_the_serious_question_that_it_was_merged_with() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", on_line("Injection", "critical"));
    checkout.model.finds("code-reviewer", on_line("Rename it", "suggestion"));
    checkout.model.merges(&["Injection", "Rename it"]);
    checkout.model.judges("Injection", "uncertain", None);

    let report = checkout.review(&[]).await.exits(0).json();

    assert_eq!(titles(&report), ["Injection", "Rename it"]);
}

#[tokio::test]
async fn a_verifier_detaches_only_the_different_defect_from_overlapping_groups() {
    let checkout = Checkout::of(user_lookup()).await;
    for title in ["Injection", "Unescaped input", "Leak"] {
        checkout.model.finds("code-reviewer", on_line(title, "critical"));
    }
    checkout.model.answers("consolidator", groups(json!([[1, 2], [2, 3]])));
    let verdict = json!({ "verdict": "confirmed", "reason": "Traced.", "different_defects": [2] });
    checkout.model.answers_times("verifier", 1, ToolCall::new("submit_verdict", verdict));

    let report = checkout.review(&[]).await.exits(1).json();

    assert_eq!(titles(&report), ["Injection", "Leak"]);
}
