//! A database that an earlier release wrote opens whole. `formats/N.sql` holds the rows that its binary left.

use serde_json::json;

use crate::support::program::Output;
use crate::support::samples::{sql_injection, user_lookup};
use crate::support::{Conclusion, Setup, World, assert_says, only};

#[tokio::test]
async fn format_1_keeps_its_tasks_reports_decisions_and_ledgers() {
    let world = World::stopped(Setup::default()).await;
    let pull = world.open_pull(user_lookup()).await;
    world.database.restore(1, include_str!("formats/1.sql")).await;

    world.restart().await;

    world.idle().await;
    let api = world.operator();
    let tasks = api.get("/api/tasks").await.json(200);
    let outcomes: Vec<_> = tasks["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| json!([task["itemNumber"], task["outcome"]]))
        .collect();
    assert_eq!(outcomes, [json!([2, "overridden"]), json!([2, "passed"]), json!([1, "blocked"])]);
    assert_eq!(api.get("/api/tasks/1/report").await.json(200)["findings"][0]["body"], sql_injection().body);
    assert_says(api.get("/runs/1").await.page(200), &[&sql_injection().title, "2 of 2"]);
    assert_says(
        api.get(&format!("/repositories/{}", world.repo)).await.page(200),
        &["Wanted for the release"],
    );

    assert_eq!(api.get("/api/pulls?q=1").await.json(200)["pulls"][0]["outcome"], "blocked");
    assert_says(api.get("/pulls/acme/shop/1").await.page(200), &[&sql_injection().title]);

    pull.push_empty_commit().await;
    assert_eq!((pull.settled_check().await, world.model.calls()), (Conclusion::Failure, 0));
}

#[tokio::test]
async fn format_5_keeps_every_row_and_its_edits_timelines_cross_reviews_and_proposals() {
    // The rows keep their dates, and would one day be pruned.
    let settings = "retention = { deliveries_days = 36_500, events_days = 36_500 }";
    let world = World::stopped(Setup { settings, ..Setup::default() }).await;
    world.open_pull(user_lookup()).await;
    let rows = include_str!("formats/5.sql");
    world.database.restore(5, rows).await;

    world.restart().await;

    world.idle().await;
    let inserts: Vec<_> = rows.split("\nINSERT INTO ").skip(1).collect();
    assert_eq!(inserts.len(), 16);
    for insert in inserts {
        let (table, stored) = (insert.split(' ').next().unwrap(), insert.matches("\n    (").count());
        let table = match table {
            // Only commits whose check is unfinished need a row.
            "checks" => continue,
            "orders" => "command_batches",
            "commissions" => "task_results",
            "allowances" => "write_counts",
            "turns" => "last_claims",
            table => table,
        };
        assert!(world.database.count(table).await >= stored as i64, "{table}");
    }
    let api = world.operator();
    assert_says(api.get("/runs/1").await.page(200), &["Bind the name", "silent-failure-hunter"]);
    assert_eq!(api.get("/api/tasks/7/report").await.json(200)["outcome"], "passed");
    let page = api.get(&format!("/repositories/{}", world.repo)).await;
    assert_says(page.page(200), &["Add a security dimension", "Wanted for the release"]);
}

#[tokio::test]
async fn format_5_shows_what_its_tasks_used_without_the_worst_cases_that_they_held() {
    let world = World::stopped(Setup { without_worker: true, ..Setup::default() }).await;
    // A review that left a call unsettled, a cross-review that is to go on, and a review at an unknown price.
    let changes = "
        INSERT INTO reservations (id, task_id, day, tokens, micro_usd) VALUES (1, 1, 20812, 25000, 212500);
        UPDATE tasks SET spent_tokens = spent_tokens + 25000, spent_micro_usd = spent_micro_usd + 212500 WHERE id = 1;
        UPDATE tasks SET state = 'queued', finished_at = NULL WHERE id = 7;
        UPDATE tasks SET spent_micro_usd = 0 WHERE id = 8;";
    world.database.restore(5, &[include_str!("formats/5.sql"), changes].concat()).await;

    world.restart().await;

    let api = world.operator();
    for (id, figures) in [
        (1, json!([21_621, 0.021_017, 1])),
        (7, json!([1060, 0.002_76, 0])),
        (8, json!([17_984, null, 0])),
        (13, json!([0, 0.0, 0])),
    ] {
        let task = api.get(&format!("/api/tasks/{id}")).await.json(200);
        assert_eq!(json!([task["spentTokens"], task["costUsd"], task["estimatedCalls"]]), figures, "{id}");
    }
    assert_eq!(api.get("/api/tasks/1/report").await.json(200)["usage"]["calls"], 8);
    assert_says(api.get("/runs/1").await.page(200), &["about $0.02"]);
    assert_says(api.get("/runs/7").await.page(200), &["<td>1,060</td>"]);
}

#[tokio::test]
async fn format_5_carries_on_with_its_queued_tasks_and_open_checks() {
    let world = World::stopped(Setup::default()).await;
    let pull = world.open_pull(user_lookup()).await;
    let head = pull.head();
    world.github.state().create_late_run(world.repo, &head);
    world.model.explains("It is reachable from the route.");
    world
        .database
        .restore(5, &[include_str!("formats/5.sql"), include_str!("formats/5-queued.sql")].concat())
        .await;

    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!((pull.checks_on(&pull.head()).len(), world.model.requests_by("code-reviewer").len()), (1, 0));
    let replies = pull.comments().join("\n");
    assert_says(
        &replies,
        &["Accepted.", "| Setting |", "It is reachable", "Fixing is off", "no part `nothing`"],
    );
    assert_eq!(
        (pull.comments().len(), world.database.count("pulls WHERE paused_by IS NOT NULL").await),
        (5, 0)
    );
    let asked =
        world.model.requests().into_iter().filter(|request| request.shows(r#"Why "}],"writtenAt": here?"#));
    assert_eq!(asked.count(), 1);
}

#[tokio::test]
async fn format_5_finishes_a_running_review_without_repeating_a_finished_assignment() {
    let world = World::stopped(Setup::default()).await;
    let pull = world.open_pull(user_lookup()).await;
    world.database.restore(5, include_str!("formats/5-running.sql")).await;

    world.restart().await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let asked = only(world.model.requests());
    assert_eq!(asked.field("Title"), Some("A missing name gives a bare 400"));
    assert_says(&pull.only_review().body, &[&sql_injection().title, "No limit on rows"]);
}

#[tokio::test]
async fn format_7_keeps_its_blocker_its_dismissal_and_its_override() {
    let world = World::stopped(Setup::default()).await;
    let blocked = world.open_pull(user_lookup()).await;
    let dismissed = world.open_pull(user_lookup().write("shop/a.py", "A = 1\n")).await;
    world.open_pull(user_lookup().write("shop/b.py", "B = 1\n")).await;
    world.database.restore(7, include_str!("formats/7.sql")).await;

    world.restart().await;

    let page = world.operator().get(&format!("/repositories/{}", world.repo)).await;
    assert_says(page.page(200), &["Only staff reach it", "Wanted for the release"]);
    for (pull, conclusion) in [(blocked, Conclusion::Failure), (dismissed, Conclusion::Success)] {
        pull.push_empty_commit().await;
        assert_eq!((pull.settled_check().await, world.model.calls()), (conclusion, 0));
    }
}

#[tokio::test]
async fn format_9_keeps_what_the_repository_remembers_and_its_transcripts() {
    // The rows keep their dates, and would one day be pruned.
    let settings = "retention.transcripts_days = 36_500";
    let world = World::stopped(Setup { settings, without_webhook: true, ..Setup::default() }).await;
    let pull = world.open_pull(user_lookup()).await;
    world.database.restore(9, include_str!("formats/9.sql")).await;

    world.restart().await;

    let api = world.operator();
    let page = api.get(&format!("/repositories/{}", world.repo)).await;
    assert_says(page.page(200), &["Only staff reach it", "Names are validated in the router"]);
    assert_says(&api.get("/api/tasks/1/transcript").await.json(200).to_string(), &["submit_verdict"]);
    pull.push_empty_commit().await;
    assert_eq!((pull.settled_check().await, world.model.calls()), (Conclusion::Success, 0));
}

#[tokio::test]
async fn format_10_keeps_its_blocker_and_its_fixs_patch() {
    let world = World::stopped(Setup::default()).await;
    world.adopt_settings("[fix]\nenabled = true\ntest = 'false'");
    let pull = world.open_pull(user_lookup()).await;
    world.database.restore(10, include_str!("formats/10.sql")).await;

    world.restart().await;

    let api = world.operator();
    assert_eq!(api.get("/api/tasks/1/report").await.json(200)["gate"]["prove"], false);
    assert_says(api.get("/api/tasks/8/patch").await.page(200), &["diff --git a/shop/app.py"]);
    pull.push_empty_commit().await;
    assert_eq!((pull.settled_check().await, world.model.calls()), (Conclusion::Failure, 0));
}

#[tokio::test]
async fn doctor_leaves_an_earlier_format_as_it_is() {
    let world = World::stopped(Setup::default()).await;
    world.database.restore(1, include_str!("formats/1.sql")).await;

    let output = Output::of(world.service.program.command(&["doctor"]), b"").await;

    assert_says(&output.stdout, &["note  database: ", "the next start migrates it"]);
    assert_eq!(world.database.count("_sqlx_migrations").await, 1);
}

#[tokio::test]
async fn doctor_finds_an_unusable_data_folder_beside_an_earlier_format() {
    let world = World::stopped(Setup::default()).await;
    world.database.restore(1, include_str!("formats/1.sql")).await;
    let mut doctor = world.service.program.command(&["doctor"]);
    doctor.env("TRIBUNAL_DATA_DIR", "/dev/null/data");

    let output = Output::of(doctor, b"").await;

    assert_says(&output.stdout, &["FAIL  database: ", "/dev/null/data"]);
}

#[tokio::test]
async fn a_database_of_a_later_release_is_refused_and_left_alone() {
    let world = World::start().await;
    world.blocked_pull().await;
    world.kill();
    let later = "INSERT INTO _sqlx_migrations (version, description, success, checksum, execution_time)
                 SELECT 9999, description, success, checksum, 0 FROM _sqlx_migrations WHERE version = 1";
    world.database.execute(later).await;

    assert_eq!(world.service.try_start().await, None);
    world.kill();

    assert_says(&world.service.log(), &["newer Tribunal", "restore a backup"]);
    assert_eq!(world.database.count("reports").await, 1);
}
