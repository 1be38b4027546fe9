//! From what agents claim to what the report says: quote check, merging, verification and score.

use serde_json::{Value, json};

use crate::support::samples::{self, INJECTION_LINE, PANEL, sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Checkout, Finding, ToolCall, Wire};

fn titles(list: &Value) -> Vec<&str> {
    list.as_array().unwrap().iter().map(|finding| finding["title"].as_str().unwrap()).collect()
}

fn missing_parameter() -> Finding {
    Finding::important("A missing name gives a bare 400")
        .at("shop/app.py", 16)
        .quoting(r#"name = request.args["name"]"#)
}

fn open_route() -> Finding {
    Finding::important("Anyone can list emails").at("shop/app.py", 14).quoting(r#"@app.get("/users")"#)
}

fn group(entries: Value) -> ToolCall {
    ToolCall::new("submit_review", json!({ "findings": [], "reviewed": [], "duplicates": entries }))
}

#[tokio::test]
async fn one_critical_and_two_important_findings_score_0_755() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection());
    checkout.model.finds("silent-failure-hunter", missing_parameter());
    checkout.model.finds("comment-analyzer", open_route());

    let report = checkout.review(&[]).await.exits(1).json();

    assert_eq!(report["riskScore"], 0.755);
    assert_eq!(
        (&report["outcome"], &report["recommendation"]),
        (&json!("blocked"), &json!("request_changes"))
    );
}

#[tokio::test]
async fn a_rejected_finding_is_on_record_and_changes_neither_score_nor_verdict() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection());
    checkout.model.finds("code-reviewer", missing_parameter());
    checkout.model.judges(&sql_injection().title, "rejected", None);

    let report = checkout.review(&[]).await.exits(0).json();

    assert_eq!(report["riskScore"], 0.3);
    assert_eq!(titles(&report["findings"]), [missing_parameter().title]);
    assert_eq!(titles(&report["rejected"]), [sql_injection().title]);
    assert_eq!(report["rejected"][0]["reason"], "Reading the code leaves the finding rejected.");
}

#[tokio::test]
async fn the_verifier_settles_the_severity_and_a_question_never_blocks() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection());
    checkout.model.finds("code-reviewer", open_route());
    checkout.model.judges(&sql_injection().title, "Uncertain", None);
    checkout.model.judges(&open_route().title, "confirmed", Some("SUGGESTION"));

    let report = checkout.review(&[]).await.exits(0).json();

    assert_eq!((&report["riskScore"], &report["recommendation"]), (&json!(0.05), &json!("needs_discussion")));
    assert_eq!(report["findings"][0]["standing"], "uncertain");
    assert_eq!(report["findings"][1]["severity"], "suggestion");
}

#[tokio::test]
async fn only_code_that_the_change_leaves_alone_can_be_pre_existing() {
    let checkout = Checkout::of(user_lookup()).await;
    let old = Finding::critical("The connection is never closed")
        .at("shop/db.py", 5)
        .quoting(r#"with sqlite3.connect("shop.db") as connection:"#);
    let excuse =
        json!({ "verdict": "confirmed", "severity": "critical", "reason": "Old.", "pre_existing": true });
    checkout.model.answers("verifier", ToolCall::new("submit_verdict", excuse));

    checkout.model.finds("code-reviewer", old);
    let report = checkout.review(&[]).await.exits(0).json();
    assert_eq!((&report["findings"][0]["preExisting"], &report["riskScore"]), (&json!(true), &Value::Null));

    checkout.model.finds("code-reviewer", sql_injection());
    let report = checkout.review(&[]).await.exits(1).json();
    assert_eq!(report["findings"][0]["preExisting"], false);
}

#[tokio::test]
async fn lines_come_from_the_quotation_and_not_from_the_model() {
    let checkout = Checkout::of(user_lookup()).await;
    let respaced = format!("  {}\n", sql_injection().quote.replace(" = ", "="));
    checkout.model.finds("code-reviewer", sql_injection().at("./shop/app.py", 3).quoting(&respaced));

    let finding = &checkout.review(&[]).await.exits(1).json()["findings"][0];

    assert_eq!((&finding["path"], &finding["startLine"]), (&json!("shop/app.py"), &json!(INJECTION_LINE)));
    assert_eq!(finding["symbol"], "find_user");
}

#[tokio::test]
async fn an_invented_quotation_is_queried_once_and_then_dropped() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection().quoting("os.system(name)"));

    let report = checkout.review(&[]).await.exits(0).json();

    let requests = checkout.model.requests_by("code-reviewer");
    assert_eq!(requests.len(), 2);
    assert!(requests[1].tool_results[0].contains("its quotation is not in that file"));
    assert_eq!(report["findings"], json!([]));
    assert_eq!(titles(&report["rejected"]), [sql_injection().title]);
    assert!(checkout.model.requests_by("verifier").is_empty());
}

#[tokio::test]
async fn a_correction_is_taken_and_nothing_from_the_first_answer_is_lost() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.script(|request| {
        let answer = match request.turn {
            0 => ToolCall::submit_review(
                &[open_route(), sql_injection().quoting("eval(name)")],
                &request.item_ids(),
            ),
            _ => ToolCall::submit_review(&[sql_injection()], &[]),
        };
        (request.role == "code-reviewer").then(|| answer.into())
    });

    let report = checkout.review(&[]).await.exits(1).json();

    assert_eq!(titles(&report["findings"]), [sql_injection().title, open_route().title]);
    assert_eq!((&report["rejected"], &report["gaps"]), (&json!([]), &json!([])));
}

#[tokio::test]
async fn obvious_duplicates_are_merged_without_a_model() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds(ANY_ROLE, sql_injection());

    let report = checkout.review(&[]).await.exits(1).json();

    assert_eq!(report["findings"].as_array().unwrap().len(), 1);
    assert_eq!(report["findings"][0]["foundBy"].as_array().unwrap().len(), PANEL.len() + 1);
    assert_eq!(checkout.model.requests_by("verifier").len(), 1);
    assert!(checkout.model.requests_by("consolidator").is_empty());
}

#[tokio::test]
async fn the_consolidator_merges_the_rest_and_numbers_that_it_invents_are_ignored() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection());
    checkout.model.finds("type-design-analyzer", missing_parameter());
    checkout.model.answers("consolidator", group(json!([[2, 1, 1, 99], [0]])));

    let report = checkout.review(&[]).await.exits(1).json();

    assert_eq!(titles(&report["findings"]), [sql_injection().title]);
    assert_eq!(checkout.model.requests_by("consolidator").len(), 1);
}

#[tokio::test]
async fn a_wrong_merge_does_not_hide_a_defect_behind_a_false_one() {
    let checkout = Checkout::of(user_lookup()).await;
    let false_alarm = open_route().rated("critical");
    checkout.model.finds("code-reviewer", false_alarm.clone());
    checkout.model.finds("type-design-analyzer", sql_injection());
    checkout.model.answers("consolidator", group(json!([[1, 2]])));
    checkout.model.judges(&false_alarm.title, "rejected", None);

    let report = checkout.review(&[]).await.exits(1).json();

    assert_eq!(titles(&report["findings"]), [sql_injection().title]);
}

#[tokio::test]
async fn two_defects_on_one_line_keep_ids_of_their_own() {
    let checkout = Checkout::of(user_lookup()).await;
    let unbounded =
        Finding::important("The result is not paged").at("shop/app.py", 17).quoting(&sql_injection().quote);
    checkout.model.finds("code-reviewer", sql_injection());
    checkout.model.finds("code-reviewer", unbounded);

    let findings = &checkout.review(&[]).await.exits(1).json()["findings"];

    assert_eq!(titles(findings).len(), 2);
    assert_ne!(findings[0]["id"], findings[1]["id"]);
}

#[tokio::test]
async fn every_suspicion_reaches_the_agents_and_ends_on_record() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.script(|request| {
        let findings = [sql_injection(), open_route(), missing_parameter().quoting("invented()")];
        let answer = json!({ "findings": findings, "reviewed": [], "notes": "name is the caller's text" });
        (request.role == "pre-audit").then(|| ToolCall::new("submit_review", answer).into())
    });
    checkout.model.judges(&open_route().title, "rejected", None);

    let report = checkout.review(&[]).await.exits(1).json();

    let request = &checkout.model.requests_by("code-reviewer")[0];
    assert!(request.shows("name is the caller's text") && request.shows(&sql_injection().title));
    let confirmed = |title: String| {
        report["suspicions"].as_array().unwrap().iter().find(|it| it["title"] == title).unwrap()["confirmed"]
            == true
    };
    assert!(
        confirmed(sql_injection().title)
            && !confirmed(open_route().title)
            && !confirmed(missing_parameter().title)
    );
    assert!(!checkout.model.requests_by("verifier")[0].shows("name is the caller's text"));
}

#[tokio::test]
async fn a_fix_is_kept_only_if_the_file_still_parses() {
    let checkout = Checkout::of(user_lookup()).await;
    let good = r#"    rows = query("SELECT id, email FROM users WHERE name = ?", (name,))"#;
    checkout.model.finds("code-reviewer", sql_injection().with("fix", good));
    checkout.model.finds("code-reviewer", missing_parameter().with("fix", "    name = request.args.get((("));

    let findings = &checkout.review(&[]).await.exits(1).json()["findings"];

    assert_eq!(findings[0]["fix"].as_str().unwrap().trim_end(), good);
    assert_eq!(findings[1]["fix"], Value::Null);
}

#[tokio::test]
async fn a_second_family_verifies_and_stages_can_be_assigned() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure(&checkout.model.settings("other", Wire::Responses));
    checkout.model.finds("code-reviewer", sql_injection());
    let wire = |checkout: &Checkout, role| checkout.model.requests_by(role).pop().unwrap().wire;

    checkout.review(&[]).await.exits(1);
    assert_eq!(
        [wire(&checkout, "code-reviewer"), wire(&checkout, "verifier")],
        [Wire::Anthropic, Wire::Responses]
    );

    checkout.configure("[stages]\npre-audit = 'other'\nverifier = 'default'");
    let report = checkout.review(&[]).await.exits(1).json();
    assert_eq!(
        [wire(&checkout, "pre-audit"), wire(&checkout, "verifier")],
        [Wire::Responses, Wire::Anthropic]
    );
    assert_eq!(
        (&report["stages"][0]["stage"], &report["stages"][0]["model"]),
        (&json!("pre-audit"), &json!("gpt-6.1-sol"))
    );
}

#[tokio::test]
async fn the_document_has_five_sections_and_a_clean_one_a_few_lines() {
    let checkout = Checkout::of(user_lookup()).await;
    let markdown = async || {
        let text = checkout.run(&["review", "--format", "markdown"]).await.stdout;
        text.lines().filter(|line| !line.starts_with("- Cost")).collect::<Vec<_>>().join("\n")
    };
    insta::assert_snapshot!(markdown().await, @r"
    No findings. Recommended action: **approve**.

    <details>
    <summary>About this review</summary>

    - Commit: `78b7abb`
    - Depth: standard (the change holds code)
    - Reviewed as one unit (7 changed lines in 1 file: under 2000 lines and at most 10 files)
    - Coverage: 2 of 2 items reviewed
    - Risk: none

    </details>
    ");

    checkout.model.finds("code-reviewer", samples::sql_injection());
    checkout.model.finds("comment-analyzer", open_route());
    checkout.model.judges(&open_route().title, "uncertain", None);
    insta::assert_snapshot!(markdown().await, @r#"
    ## Critical Issues

    **SQL injection in the user lookup** at `shop/app.py:17` (`280abe`)

    ```py
        rows = query(f"SELECT id, email FROM users WHERE name = '{name}'")
    ```

    `name` comes straight from the query string and is formatted into the statement, so `?name=' OR '1'='1` returns every user's email. Pass it as a parameter, as `products` does.

    ## Important Issues

    **Anyone can list emails** at `shop/app.py:14` (question, `0a530d`)

    ```py
    @app.get("/users")
    ```

    Anyone can list emails, whenever this code runs.

    Open question: Reading the code leaves the finding uncertain.

    ## Suggestions

    None.

    ## Strengths

    None noted.

    ## Recommended Action

    **Request changes.** 1 finding must be resolved before this is merged.

    <details>
    <summary>About this review</summary>

    - Commit: `78b7abb`
    - Depth: standard (the change holds code)
    - Reviewed as one unit (7 changed lines in 1 file: under 2000 lines and at most 10 files)
    - Coverage: 2 of 2 items reviewed
    - Risk: 0.500

    </details>
    "#);
}
