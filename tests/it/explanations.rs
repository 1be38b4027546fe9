//! What a review says besides its findings: its summary, the ways past a block, and nothing that misleads.

use crate::support::samples::{health_check, notes, sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Answer, Conclusion, Finding, World, assert_says, only};

const SUMMARY: &str = "Adds a route that finds users by name. It returns their ids and emails.";

#[tokio::test]
async fn a_review_opens_with_a_summary_and_three_places_at_no_extra_call() {
    let world = World::start().await;
    world.blocked_pull().await;
    let calls = world.model.calls();
    let app = "shop/app.py";
    let places = [
        (app, 900, "Not there"),
        ("shop/db.py", 1, "Not changed"),
        (app, 14, "A new public route"),
        (app, 16, "A required parameter"),
        (app, 18, "Returns emails"),
        (app, 15, "One too many"),
    ];
    world.model.summarises(&[sql_injection()], &format!("{SUMMARY} Three. Four.\n\nFive."), &places);

    let pull = world.settled_pull(user_lookup().write("shop/a.py", "A = 1\n"), Conclusion::Failure).await;

    assert_eq!(world.model.calls(), 2 * calls);
    let body = pull.only_review().body;
    insta::assert_snapshot!(body.split("<details>").next().unwrap(), @r"
    Adds a route that finds users by name. It returns their ids and emails. Three. Four.

    Look first at:

    - `shop/app.py:14`: A new public route
    - `shop/app.py:16`: A required parameter
    - `shop/app.py:18`: Returns emails

    ## Critical Issues

    - **SQL injection in the user lookup** at `shop/app.py:17` (`280abe`)

    ## Important Issues

    None.

    ## Suggestions

    None.

    ## Strengths

    None noted.

    ## Recommended Action

    **Request changes.** 1 finding must be resolved before this is merged.

    What blocks the merge:

    - **SQL injection in the user lookup** at `shop/app.py:17` (`280abe`)

    Ways forward:

    - Push a fix. The next review checks it.
    - If a finding is wrong, reply in its thread and point to the code that shows it. `/tribunal ask` explains one that has no thread.
    - Anyone with write access, other than the author, can dismiss it with `/tribunal dismiss 280abe reason`.
    - In an emergency, a maintainer can pass the check with `/tribunal override reason`.
    ");
    assert!(pull.check().summary.starts_with("What blocks the merge:"), "{}", pull.check().output());
    let evidence = "<summary>Evidence</summary>\n\nReading the code leaves the finding confirmed.";
    assert_says(&only(pull.inline_comments()).body, &[evidence]);
}

#[tokio::test]
async fn a_later_push_keeps_the_summary_until_a_reviewer_rewrites_it() {
    let world = World::start().await;
    world.model.summarises(&[], SUMMARY, &[("shop/app.py", 18, "Returns emails")]);
    let pull = world.settled_pull(user_lookup(), Conclusion::Success).await;

    pull.push_empty_commit().await;
    pull.settled_check().await;
    assert_says(&pull.check().output(), &[SUMMARY, "`shop/app.py:18`: Returns emails"]);

    world.model.summarises(&[], "Adds two routes. One is a health check.", &[]);
    pull.push(health_check()).await;
    pull.settled_check().await;
    assert_says(&pull.check().output(), &["Adds two routes.", "`shop/app.py:18`: Returns emails"]);
    assert!(world.model.requests_by("code-reviewer").pop().unwrap().shows(SUMMARY));
}

#[tokio::test]
async fn a_trivial_change_gets_one_line() {
    let world = World::start().await;
    world.model.summarises(&[], "Adds a note. It is a string.", &[("shop/notes.py", 1, "The note")]);

    let pull = world.settled_pull(notes("one line"), Conclusion::Success).await;

    let body = pull.only_review().body;
    assert!(
        body.starts_with("Adds a note. No findings. Recommended action: **approve**.\n\n<details>"),
        "{body}"
    );
}

#[tokio::test]
async fn a_block_by_the_risk_score_names_the_findings_that_add_up_to_it() {
    let world = World::with("defaults.gate = { max_risk = 0.2, author_may_dismiss = true }").await;
    world.model.finds("code-reviewer", sql_injection().rated("important"));

    let pull = world.settled_pull(user_lookup(), Conclusion::Failure).await;

    let dismiss = format!(
        "Anyone with write access can dismiss it with `/tribunal dismiss {}",
        pull.id_of(&sql_injection())
    );
    assert_says(&pull.check().output(), &["above `gate.max_risk`:\n\n- **SQL injection", &dismiss]);
}

#[tokio::test]
async fn a_green_check_says_why_it_is_green() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    pull.command("maintainer", "/tribunal override The shop is down").await;
    assert_says(
        &pull.check().output(),
        &["passes only because it was overridden, with 1 finding still open"],
    );

    pull.command_in(pull.thread(&sql_injection()), "maintainer", "/tribunal dismiss Only staff reach it")
        .await;
    pull.push(notes("more")).await;
    pull.settled_check().await;
    assert_eq!(pull.check().title, "Passed: no open findings; 1 critical issue dismissed");

    world.model.finds(
        "code-reviewer",
        Finding::important("A wrong note").at("shop/notes.py", 1).quoting("NOTE = 'wrong'"),
    );
    let serious = world.settled_pull(notes("wrong"), Conclusion::Success).await;
    assert_says(
        &serious.check().output(),
        &["Nothing blocks the merge, but 1 serious finding should be fixed or answered"],
    );
}

#[tokio::test]
async fn an_incomplete_review_claims_no_risk_and_says_when_it_is_retried() {
    let world = World::with("worker.retry_seconds = 3600").await;
    world.model.answers(ANY_ROLE, Answer::Error(503));

    let pull = world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;

    let report = world.operator().get(&format!("{}/report", pull.review_path().await)).await.json(200);
    let retry_at = chrono::DateTime::from_timestamp_millis(report["retryAt"].as_i64().unwrap()).unwrap();
    assert!((55..=60).contains(&(retry_at - chrono::Utc::now()).num_minutes()));
    let time =
        (retry_at + chrono::TimeDelta::milliseconds(59_999)).format("automatically at %H:%M UTC").to_string();
    assert_says(&pull.check().output(), &["Risk: unknown", &time]);
}
