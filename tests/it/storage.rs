//! The disk and the database over time: quotas, a full disk, pruning, and backups.

use std::fs;
use std::io::Write;
use std::process::Command;

use serde_json::json;

use crate::support::program::Output;
use crate::support::samples::{notes, project, sql_injection, user_lookup};
use crate::support::{Change, Conclusion, Pull, Setup, World, assert_says, only};

async fn blocked_too(world: &World) -> Pull<'_> {
    world.model.finds("code-reviewer", sql_injection());
    world.settled_pull(user_lookup().write("more.txt", "x"), Conclusion::Failure).await
}

#[tokio::test]
async fn over_the_quota_the_mirror_used_longest_ago_goes_and_one_in_use_never_does() {
    let mut world = World::with("worker.mirror_quota_mib = 3").await;
    let noise = || project().write("noise.bin", (0..2 << 20).map(|_| rand::random()).collect::<Vec<u8>>());
    let [old, new] = ["old", "new"].map(|name| world.github.state().create_repository(name, &noise()));
    for repo in [old, new] {
        assert_eq!(world.open_pull_in(repo, notes("a")).await.settled_check().await, Conclusion::Success);
    }
    world.service.logs("deleted an idle mirror").await;
    assert!(only(world.service.mirrors()).ends_with(format!("{new}.git")));

    world.service.reload("worker.mirror_quota_mib = 0").await;
    let hold = world.model.hold("code-reviewer");
    let running = world.open_pull_in(old, notes("b")).await;
    hold.reached().await;
    assert_eq!(world.open_pull(Change::new("Nothing")).await.settled_check().await, Conclusion::Skipped);
    world
        .until("only the mirror in use is left", async || (world.service.mirrors().len() == 1).then_some(()))
        .await;
    assert!(only(world.service.mirrors()).ends_with(format!("{old}.git")));
    hold.release();
    assert_eq!(running.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn short_of_space_a_review_waits_and_says_why() {
    let mut world = World::with("[worker]\nmin_free_mib = 1_000_000_000\nmax_attempts = 1").await;
    let task = world.open_pull(notes("a")).await.review_id().await;
    world.service.logs("the disk is full").await;
    let reason = async || {
        world.operator().get(&format!("/api/tasks/{task}")).await.json(200)["reason"]
            .as_str()
            .map(String::from)
    };
    assert_says(
        &world.until("the task has a reason", reason).await,
        &["disk is full", "worker.min_free_mib"],
    );

    world.service.reload("worker.min_free_mib = 0").await;

    world.idle().await;
    assert_eq!(world.database.count("tasks WHERE outcome = 'passed'").await, 1);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn on_a_really_full_disk_the_webhook_is_refused_and_nothing_is_lost() {
    let settings = "[worker]\nmin_free_mib = 0\ncatch_up_seconds = 1";
    let mut world = World::stopped(Setup { settings, on_sqlite: true, ..Setup::default() }).await;
    let data = world.service.data_dir().display().to_string();
    let small_disk =
        ["bwrap", "--dev-bind", "/", "/", "--die-with-parent", "--size", "16777216", "--tmpfs", &data];
    world.service.program.wrapper = small_disk.map(String::from).into();
    world.restart().await;
    let hold = world.model.hold("code-reviewer");
    let running = world.open_pull(notes("before")).await;
    hold.reached().await;
    let inner = fs::read_to_string(format!("/proc/{0}/task/{0}/children", world.service.pid())).unwrap();
    let filler = format!("/proc/{}/root{data}/filler", inner.trim());
    let mut file = fs::File::create(&filler).unwrap();

    // SQLite reuses its log, so it takes a few writes to meet the end of the disk.
    let is_full = async || {
        while file.write_all(&[1; 4096]).is_ok() {}
        let is_ready = world.stranger().get("/readyz").await.status == 200;
        (!is_ready).then_some(())
    };
    world.until("the database is full", is_full).await;
    let refused = world.open_pull(notes("meanwhile")).await;
    hold.release();

    world.service.logs("cannot store a delivery").await;
    assert_says(&world.service.log(), &["disk is full"]);
    file.set_len(0).unwrap();
    for pull in [running, refused] {
        assert_eq!(
            world.until("its check ends", async || pull.checks_on(&pull.head()).pop()?.conclusion).await,
            Conclusion::Success
        );
    }
}

#[tokio::test]
async fn pruning_takes_what_is_old_and_leaves_every_block_standing() {
    let world = World::with("retention.reports_days = 200").await;
    let open = world.blocked_pull().await;
    let closed = blocked_too(&world).await;
    let (kept, pruned) = (open.review_id().await, closed.review_id().await);
    let judged = world
        .operator()
        .post("/api/tasks", closed.task(json!({ "taskType": "cross-review" })))
        .await
        .json(201);
    world.idle().await;
    assert_eq!(world.database.count("task_results WHERE json LIKE '%reviewer%'").await, 1);
    closed.close().await;
    world.idle().await;
    let age = async |days: i64| {
        world.kill();
        for column in ["tasks SET finished_at = finished_at", "deliveries SET received_at = received_at"] {
            world.database.execute(&format!("UPDATE {column} - {}", days * 86_400_000)).await;
        }
        world.restart().await;
    };
    let left = async || {
        [
            world.database.count("deliveries").await,
            world.database.count("events").await,
            world.database.count("reports").await,
        ]
    };

    age(31).await;
    world.service.logs("pruned").await;
    assert!(matches!(left().await, [0, (1..), 2]));
    age(170).await;
    world.until("the rest is pruned", async || (left().await == [0, 0, 1]).then_some(())).await;

    let api = world.operator();
    api.get(&format!("/api/tasks/{kept}/report")).await.json(200);
    api.get(&format!("/api/tasks/{pruned}/report")).await.json(409);
    assert_says(api.get(&format!("/runs/{pruned}")).await.page(200), &["blocked"]);
    world
        .until("the cross-review is pruned", async || {
            (world.database.count("task_results WHERE json LIKE '%reviewer%'").await == 0).then_some(())
        })
        .await;
    api.get(&format!("/runs/{}", judged["id"])).await.page(200);
    let calls = world.model.calls();
    closed.reopen().await;
    world.idle().await;
    assert_eq!(
        (closed.settled_check().await, closed.reviews().len(), world.model.calls()),
        (Conclusion::Failure, 1, calls)
    );
    api.get(&format!("/runs/{}", closed.review_id().await)).await.page(200);
}

/// Backs up after one review, has another, and restores onto an empty disk.
async fn restored(world: &World, back_up: impl AsyncFnOnce(), restore: impl AsyncFnOnce()) {
    let before = world.blocked_pull().await;
    back_up().await;
    let after = blocked_too(world).await;
    world.kill();
    fs::remove_dir_all(world.service.data_dir()).unwrap();

    restore().await;
    world.restart().await;

    assert_says(world.operator().get("/runs/1").await.page(200), &[&sql_injection().title]);
    world
        .until("the newer one is reviewed again", async || after.checks_on(&after.head()).get(1)?.conclusion)
        .await;
    assert_eq!([before.check().conclusion, after.check().conclusion], [Some(Conclusion::Failure); 2]);
    assert_eq!(
        [
            before.inline_comments().len(),
            after.inline_comments().len(),
            before.checks_on(&before.head()).len()
        ],
        [1; 3]
    );
}

#[tokio::test]
async fn a_backup_of_the_running_service_restores_and_what_came_after_is_caught_up() {
    let world = World::set_up(Setup { on_sqlite: true, ..Setup::default() }).await;
    let program = &world.service.program;
    let back_up = async || {
        Output::of(program.command(&["backup", "copy.db"]), b"").await.exits(0);
        assert_says(
            &Output::of(program.command(&["backup", "copy.db"]), b"").await.exits(2).stderr,
            &["exists already"],
        );
    };
    let restore = async || {
        fs::create_dir(world.service.data_dir()).unwrap();
        fs::copy(program.home().join("copy.db"), world.service.data_dir().join("tribunal.db")).unwrap();
    };
    restored(&world, back_up, restore).await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_a_dump_restores_too() {
    let world = World::start().await;
    let (url, home) =
        (world.database.postgres_url().expect("this needs TEST_POSTGRES_URL"), world.service.program.home());
    let run = |words: &[&str]| {
        assert!(Command::new(words[0]).args(&words[1..]).current_dir(home).status().unwrap().success())
    };
    let back_up = async || run(&["pg_dump", "--format=custom", "--file=copy.dump", url]);
    let (server, name) = (std::env::var("TEST_POSTGRES_URL").unwrap(), url.rsplit('/').next().unwrap());
    let restore = async || {
        run(&["dropdb", "--force", "--maintenance-db", &server, name]);
        run(&["createdb", "--maintenance-db", &server, name]);
        run(&["pg_restore", "--single-transaction", "--dbname", url, "copy.dump"]);
    };
    restored(&world, back_up, restore).await;
}
