//! Nothing waits for a worktree to be filled or deleted, no cached search is out of date, and large moves are cheap.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::json;

use crate::support::samples::{health_check, parameterise};
use crate::support::{Change, Checkout, Conclusion, Setup, ToolCall, World};

/// A service whose git never finishes filling a worktree.
async fn with_endless_checkout() -> World {
    let mut world = World::stopped(Setup::default()).await;
    let (home, path) = (world.service.program.home().to_owned(), std::env::var("PATH").unwrap());
    let script = format!(
        "#!/bin/sh\nPATH='{path}'\ncase \"$*\" in *read-tree*) exec sleep 600;; esac\nexec git \"$@\"\n"
    );
    fs::write(home.join("git"), script).unwrap();
    fs::set_permissions(home.join("git"), fs::Permissions::from_mode(0o755)).unwrap();
    world.service.program.set_env("PATH", &format!("{}:{path}", home.display()));
    world.restart().await;
    world
}

/// Filled or not.
fn worktree_folders(world: &World) -> Vec<PathBuf> {
    let entries = fs::read_dir(world.service.data_dir().join("worktrees")).unwrap();
    entries.map(|entry| entry.unwrap().path()).collect()
}

#[tokio::test]
async fn no_tool_and_no_result_waits_for_the_checkout() {
    let world = with_endless_checkout().await;
    let calls = vec![
        ToolCall::read_file("README.md"),
        ToolCall::new("search", json!({ "pattern": "sqlite3", "context": 1 })),
        ToolCall::new("find_symbol", json!({ "name": "health" })),
        ToolCall::new("list_files", json!({})),
    ];
    world.model.calls_first("code-reviewer", calls);

    assert_eq!(world.open_pull(health_check()).await.settled_check().await, Conclusion::Success);

    let results = world.model.requests_by("code-reviewer").pop().unwrap().tool_results;
    assert_eq!(results.len(), 4);
    for (result, text) in results.iter().zip(["web shop", "1:import sqlite3", "def health", "shop/db.py"]) {
        assert!(result.contains(text), "{result}");
    }
    world.until("the worktree is gone", async || worktree_folders(&world).is_empty().then_some(())).await;
}

#[tokio::test]
async fn a_stopping_service_removes_a_worktree_that_is_still_being_filled() {
    let world = with_endless_checkout().await;
    let agent = world.model.hold("code-reviewer");
    world.open_pull(health_check()).await;
    agent.reached().await;
    assert_eq!(worktree_folders(&world).len(), 1);

    assert!(world.service.terminate().await.success());

    assert_eq!(worktree_folders(&world), [] as [PathBuf; 0]);
}

#[tokio::test]
async fn a_fixer_that_repeats_a_search_sees_its_edit() {
    let checkout = Checkout::to_fix("").await;
    let search = ToolCall::new("search", json!({ "pattern": "query(f", "literal": true }));
    checkout.model.fixes(vec![vec![search.clone(), parameterise(), search]]);

    checkout.run(&["fix"]).await.exits(0);

    let results = checkout.model.requests_by("fixer").pop().unwrap().tool_results;
    assert!(results[0].contains("shop/app.py:17:"), "{results:?}");
    assert_eq!(results[2], "Nothing was found.");
}

#[tokio::test]
async fn moving_more_files_than_a_change_may_edit_gets_a_quick_review() {
    let add = |change: Change, number| change.write(&format!("old/m{number}.py"), format!("x = {number}\n"));
    let checkout = Checkout::with_base((0..5001).fold(Change::new("Add modules"), add)).await;
    checkout.git.commit(&Change::new("Move the modules").rename("old", "new"));

    let report = checkout.review(&[]).await.json();

    assert_eq!((&report["outcome"], &report["depth"]), (&json!("passed"), &json!("quick")));
    assert!(checkout.model.calls() <= 10, "{} calls", checkout.model.calls());
}
