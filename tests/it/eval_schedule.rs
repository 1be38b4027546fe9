//! `tribunal eval`: several cases at once within one budget, repeated runs, and depths side by side.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::eval::{CASES, case, eval, of_cases, two_cases, write};
use crate::support::samples::{notes, sql_injection};
use crate::support::{Answer, Checkout, ToolCall, assert_says};

async fn clean_cases(count: usize) -> Checkout {
    let checkout = Checkout::start().await;
    let clean =
        |number: usize| case(&checkout, &format!("case-{number}"), notes(&number.to_string()), json!([]));
    write(&checkout, &Vec::from_iter((0..count).map(clean)));
    checkout
}

#[tokio::test]
async fn cases_run_at_once_up_to_jobs_and_are_reported_in_their_order() {
    let checkout = clean_cases(5).await;
    let sweeps = checkout.model.hold("pre-audit");
    let watch = async {
        sweeps.reached_by(3).await;
        let started = checkout.model.requests_by("pre-audit").len();
        sweeps.release();
        started
    };

    let (output, started) = tokio::join!(eval(&checkout, &["--jobs", "3", "--depth", "standard"]), watch);

    assert_eq!(started, 3);
    assert_eq!(
        of_cases(&output.exits(0).json(), "name"),
        json!(["case-0", "case-1", "case-2", "case-3", "case-4"])
    );
}

#[tokio::test]
async fn a_tight_budget_is_kept_and_scores_as_many_cases_as_one_at_a_time() {
    let checkout = clean_cases(8).await;
    let whole = eval(&checkout, &[]).await.exits(0).json()["chargedTokens"].as_u64().unwrap();
    for budget in [whole / 2, whole * 3 / 4] {
        let limit = budget.to_string();
        let run = async |jobs| {
            eval(&checkout, &["--fresh", "--max-tokens", &limit, "--jobs", jobs]).await.exits(3).json()
        };

        let (alone, together) = (run("1").await, run("8").await);

        assert!(together["chargedTokens"].as_u64().unwrap() <= budget);
        assert!(alone["reviewed"].as_u64() > Some(0));
        assert_eq!(json!([together["reviewed"], together["failed"]]), json!([alone["reviewed"], 0]));
    }
}

#[tokio::test]
async fn a_resumed_run_scores_the_finished_cases_even_if_an_earlier_one_cannot_be_afforded() {
    let checkout = clean_cases(4).await;
    checkout.model.script(|request| request.shows("NOTE = '0'").then_some(Answer::Error(400)));
    eval(&checkout, &[]).await.exits(3);

    let card = eval(&checkout, &["--max-tokens", "1"]).await.exits(3).json();

    assert_eq!(of_cases(&card, "status"), json!(["not-run", "reviewed", "reviewed", "reviewed"]));
}

#[tokio::test]
async fn repeated_runs_ask_again_and_show_the_spread() {
    let checkout = two_cases().await;
    let reviews = AtomicUsize::new(0);
    checkout.model.script(move |request| {
        let is_of_injection = request.role == "code-reviewer" && request.shows(&sql_injection().quote);
        let misses = is_of_injection && reviews.fetch_add(1, SeqCst) % 3 == 1;
        misses.then(|| ToolCall::submit_review(&[], &request.item_ids()).into())
    });

    let card = eval(&checkout, &["--repeat", "3"]).await.exits(0).json();

    assert_eq!(card["spread"]["recall"], json!({ "mean": 2.0 / 3.0, "min": 0.0, "max": 1.0 }));
    assert_eq!(card["spread"]["unstableCases"], json!(["injection"]));
    assert_eq!(
        json!([card["recall"], card["laterRuns"][0]["recall"], card["laterRuns"][1]["recall"]]),
        json!([1.0, 0.0, 1.0])
    );
    assert_eq!(card["totalUsage"]["calls"], checkout.model.calls());
    let text = checkout.run(&["eval", CASES, "--repeat", "3"]).await.exits(0).stdout;
    assert_says(
        &text,
        &["0.67 (0.00 to 1.00)", "1, 0, 1", "Not the same in every run", "it is of the first run"],
    );
}

#[tokio::test]
async fn depths_are_shown_side_by_side() {
    let checkout = two_cases().await;

    let quick = eval(&checkout, &["--depth", "quick,standard"]).await.exits(0).json();

    let standard = &quick["compared"][0];
    assert_eq!(json!([quick["settings"], standard["settings"]]), json!(["depth quick", "depth standard"]));
    assert!(quick["usage"]["calls"].as_u64() < standard["usage"]["calls"].as_u64());
    assert_eq!(checkout.model.requests_by("pre-audit").len(), 2);
    assert_says(&eval(&checkout, &["--depth", "deep,deep"]).await.exits(2).stderr, &["--repeat"]);
}
