//! Mirrors and worktrees: what agents can reach through them, and what is left when a review ends.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::json;

use crate::support::samples::{health_check, user_lookup};
use crate::support::{Change, Checkout, Conclusion, Fault, Setup, ToolCall, World};

const SECRET: &str = "kept outside the repository";

#[tokio::test]
async fn no_path_or_link_reads_outside_the_worktree() {
    let world = World::start().await;
    let outside = world.service.program.home().join("outside.txt");
    fs::write(&outside, SECRET).unwrap();
    let paths = ["../../../outside.txt", outside.to_str().unwrap(), "link", "home/outside.txt", ".git"];
    let mut calls = Vec::from(paths.map(ToolCall::read_file));
    calls.push(ToolCall::new("search", json!({ "pattern": "kept outside" })));
    calls.push(ToolCall::read_file("README.md"));
    world.model.calls_first("code-reviewer", calls);

    let links = health_check().symlink("link", &outside).symlink("home", outside.parent().unwrap());
    assert_eq!(world.open_pull(links).await.settled_check().await, Conclusion::Success);

    let results = world.model.requests_by("code-reviewer")[1].tool_results.clone();
    assert!(results[2].contains("symbolic link") && results[6].contains("A small web shop."), "{results:#?}");
    assert!(
        !results.iter().any(|result| result.contains(SECRET) || result.contains("gitdir")),
        "{results:#?}"
    );
}

#[tokio::test]
async fn the_token_reaches_neither_the_disk_nor_the_log() {
    let world = World::start().await;
    world.github.fail_once("git/fetch", Fault::Html(500));
    assert_eq!(world.open_pull(health_check()).await.settled_check().await, Conclusion::Success);

    let fetch = world.github.requests_to("git/fetch").pop().unwrap();
    let basic = fetch.headers["authorization"].to_str().unwrap().strip_prefix("Basic ").unwrap();
    let credentials = String::from_utf8(STANDARD.decode(basic).unwrap()).unwrap();
    let token = credentials.strip_prefix("x-access-token:").unwrap();
    assert_eq!(world.service.mirrors().len(), 1);
    let files = world.service.files().into_iter().filter_map(|file| fs::read(file).ok());
    for text in files.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([world.service.log()]) {
        assert!(!text.contains(token) && !text.contains(basic));
    }
}

#[tokio::test]
async fn reviews_of_one_repository_share_a_mirror_but_no_worktree() {
    let world = World::start().await;
    let reviewers = world.model.hold("code-reviewer");
    let (kept, closed) = (world.open_pull(health_check()).await, world.open_pull(user_lookup()).await);
    reviewers.reached_by(2).await;
    world.until("both have a worktree", async || (world.service.worktrees().len() == 2).then_some(())).await;
    assert_eq!(world.service.mirrors().len(), 1);

    closed.close().await;
    world.until("one worktree is gone", async || (world.service.worktrees().len() == 1).then_some(())).await;
    let file = world.service.worktrees()[0].join("shop/health.py");
    world.until("the other has its files", async || file.exists().then_some(())).await;

    reviewers.release();
    assert_eq!(kept.settled_check().await, Conclusion::Success);
    world.service.tidied_up().await;
}

#[tokio::test]
async fn a_fetch_dies_with_a_killed_service_and_does_not_block_the_next() {
    let world = World::start().await;
    let fetch = world.github.hold("git/fetch");
    let pull = world.open_pull(health_check()).await;
    fetch.reached().await;

    world.kill();
    fetch.hung_up().await;
    for lock in ["packed-refs.lock", "config.lock", "HEAD.lock"] {
        fs::write(world.service.mirrors()[0].join(lock), "").unwrap();
    }
    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    world.service.tidied_up().await;
}

#[tokio::test]
async fn a_local_review_reads_uncommitted_work_but_no_ignored_file() {
    let checkout = Checkout::of(Change::new("Keep keys out").write(".gitignore", ".env\n")).await;
    checkout.git.apply(&health_check().write(".env", SECRET));
    let search = ToolCall::new("search", json!({ "pattern": "kept outside" }));
    checkout.model.calls_first("code-reviewer", vec![ToolCall::read_file(".env"), search]);
    let index = || fs::read(checkout.git.dir.join(".git/index")).unwrap();
    let before = index();

    checkout.review(&[]).await.exits(0);

    assert!(checkout.model.requests_by("code-reviewer")[1].shows("def health"));
    assert!(!checkout.model.requests().iter().any(|request| request.body.to_string().contains(SECRET)));
    assert_eq!(index(), before);
}

#[tokio::test]
async fn git_is_not_looked_for_in_a_relative_folder_of_the_path() {
    let mut world = World::stopped(Setup::default()).await;
    std::os::unix::fs::symlink("/bin/false", world.service.program.home().join("git")).unwrap();
    world.service.program.set_env("PATH", &format!(".:{}", std::env::var("PATH").unwrap()));
    world.restart().await;

    assert_eq!(world.open_pull(health_check()).await.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_worktree_that_cannot_be_filled_is_logged_with_its_task_and_the_review_goes_on() {
    let mut world = World::stopped(Setup { settings: "log_format = 'json'", ..Setup::default() }).await;
    let (home, path) = (world.service.program.home().to_owned(), std::env::var("PATH").unwrap());
    let script =
        format!("#!/bin/sh\ncase \"$*\" in *read-tree*) exit 1;; esac\nPATH='{path}' exec git \"$@\"\n");
    fs::write(home.join("git"), script).unwrap();
    fs::set_permissions(home.join("git"), fs::Permissions::from_mode(0o755)).unwrap();
    world.service.program.set_env("PATH", &format!("{}:{path}", home.display()));
    world.restart().await;
    let model = world.model.hold("pre-audit");

    let pull = world.open_pull(health_check()).await;

    world.service.logs("instead of a worktree").await;
    model.release();
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let log = world.service.log();
    let line = log.lines().find(|line| line.contains("instead of a worktree")).unwrap();
    assert_eq!(serde_json::from_str::<serde_json::Value>(line).unwrap()["repository"], "acme/shop");
}
