//! `review --incremental` keeps a ledger for each branch, outside the checkout.

use std::fs;
use std::path::PathBuf;

use crate::support::samples::{SAFE_QUERY, notes, safe_user_lookup, sql_injection, user_lookup};
use crate::support::{Change, Checkout, assert_says, only};

const INCREMENTAL: &[&str] = &["--incremental"];

async fn blocked() -> Checkout {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection());
    checkout.review(INCREMENTAL).await.exits(1);
    checkout.model.forget_script();
    checkout
}

fn ledger_file(checkout: &Checkout) -> PathBuf {
    let folder = checkout.program.home().join(".local/state/tribunal/ledgers");
    only(fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect())
}

#[tokio::test]
async fn a_second_review_pays_only_for_what_changed_and_keeps_the_blocker() {
    let checkout = blocked().await;
    let calls = checkout.model.calls();

    checkout.review(INCREMENTAL).await.exits(1);
    assert_eq!(checkout.model.calls(), calls);

    checkout.git.apply(&Change::new("").write("shop/stock.py", "def in_stock():\n    return True\n"));
    let report = checkout.review(INCREMENTAL).await.exits(1).json();
    let asked = checkout.model.requests_by("code-reviewer").pop().unwrap();
    assert_eq!(
        report["coverage"]["total"].as_u64().unwrap() - report["coverage"]["carried"].as_u64().unwrap(),
        2
    );
    assert_eq!(asked.item_ids().len(), 2);

    checkout.model.sees_fix(&sql_injection(), SAFE_QUERY);
    checkout.git.apply(&safe_user_lookup());
    assert_eq!(
        checkout.review(INCREMENTAL).await.exits(0).json()["fixed"][0]["title"],
        sql_injection().title
    );
    assert!(!checkout.git.run(&["status", "--porcelain", "--ignored"]).contains("json"));
}

#[tokio::test]
async fn other_branches_and_runs_without_the_flag_stand_alone() {
    let checkout = blocked().await;
    let stored = fs::read(ledger_file(&checkout)).unwrap();

    checkout.review(&[]).await.exits(0);
    assert_eq!(fs::read(ledger_file(&checkout)).unwrap(), stored);
    checkout.git.run(&["checkout", "--quiet", "-b", "other"]);
    checkout.git.commit(&notes("other"));
    checkout.review(INCREMENTAL).await.exits(0);

    // A pre-push hook is given a commit.
    let commit = checkout.git.resolve("topic").unwrap();
    for head in ["topic", &commit] {
        checkout.review(&["--incremental", "--head", head]).await.exits(1);
    }
    checkout.git.run(&["branch", "twin", "topic"]);
    assert_says(
        &checkout.review(&["--incremental", "--head", &commit]).await.exits(2).stderr,
        &["a branch's name"],
    );
}

#[tokio::test]
async fn what_fewer_agents_or_a_lower_depth_covered_is_reviewed_again() {
    for weaker in [["--agents", "comment-analyzer"], ["--depth", "quick"]] {
        let checkout = Checkout::of(user_lookup()).await;
        checkout.model.finds("silent-failure-hunter", sql_injection());
        checkout.review(&[INCREMENTAL, &weaker].concat()).await.exits(0);

        checkout.review(&["--incremental", "--depth", "standard"]).await.exits(1);
    }
}

#[tokio::test]
async fn a_damaged_ledger_is_named_and_left_alone() {
    let checkout = blocked().await;
    let file = ledger_file(&checkout);
    fs::write(&file, "{\"version\": 1, ").unwrap();

    let output = checkout.review(INCREMENTAL).await.exits(2);

    assert_says(&output.stderr, &[file.to_str().unwrap(), "delete it"]);
    assert_eq!(fs::read_to_string(&file).unwrap(), "{\"version\": 1, ");
}

#[tokio::test]
async fn fix_takes_a_findings_id_from_the_ledger_without_another_review() {
    let checkout = Checkout::to_fix("").await;
    let report = checkout.review(INCREMENTAL).await.exits(1).json();
    let id = report["findings"][0]["id"].as_str().unwrap();
    checkout.model.forget_script();
    let reviews = checkout.model.requests_by("code-reviewer").len();

    let fix = checkout.run(&["fix", id, "--format", "json"]).await.json();

    assert_eq!(fix["findings"][0]["id"], id);
    assert_eq!(checkout.model.requests_by("code-reviewer").len(), reviews);
}
