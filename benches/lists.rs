//! Times the pages and routes that list pull requests, tasks and decisions, with 100,000 reviews stored, and fails if any is slow.
//!
//! Run with `cargo bench --bench lists`. It uses SQLite, or the PostgreSQL server that `TEST_POSTGRES_URL` names.

#[path = "../tests/it/support/mod.rs"]
#[expect(
    dead_code,
    unused_imports,
    clippy::expect_used,
    clippy::panic,
    clippy::unwrap_used,
    reason = "the tests' harness, which reports by panicking and of which the benchmark needs a part"
)]
mod support;

use std::time::Instant;

use anyhow::{Result, ensure};
use support::World;

const TASKS: u32 = 100_000;
const RUNS: usize = 21;
const MAX_MILLIS: f64 = 100.0;

/// Copies of one real review: a thousand a day, four to a pull request, in 50 repositories. The newest fifth of the pull
/// requests are open, and every fourth has a dismissal.
async fn fill(world: &World) {
    let numbers =
        format!("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {TASKS})");
    let age = format!("CAST({TASKS} - i AS BIGINT) * 86400");
    for statement in [
        // GitHub does not list them, so they would be removed if they had been seen in the past.
        "INSERT INTO repositories (id, installation_id, name, seen_at) SELECT i, 1, 'acme/part-' || i, 9000000000000 FROM n WHERE i <= 50".into(),
        format!(
            "INSERT INTO pulls (repo_id, number, version, title, search_text, head, base_branch, ready, last_event_at, check_head, check_state, check_title, open_findings)
             SELECT DISTINCT i / 4 % 50 + 1, i / 4 + 1, 1, title, search_text, head, base_branch, CASE WHEN i / 4 >= {TASKS} / 5 THEN 1 ELSE 0 END, i / 4, check_head, check_state, check_title, open_findings
             FROM n, pulls WHERE number = 1"
        ),
        format!(
            "INSERT INTO tasks (listed, calls_model, kind, state, outcome, repo_id, pull_number, head, base_branch, due_at, spent_tokens, created_at, started_at, finished_at)
             SELECT 1, 1, kind, state, outcome, i / 4 % 50 + 1, i / 4 + 1, head, base_branch, 0, spent_tokens, created_at - {age}, started_at - {age}, finished_at - {age}
             FROM n, tasks WHERE id = 1 ORDER BY i"
        ),
        "INSERT INTO reports (review_id, marker, is_final, outcome, conclusion, json)
         SELECT id, marker, is_final, reports.outcome, conclusion, json FROM tasks, reports WHERE reports.review_id = 1 AND repo_id <= 50".into(),
        "INSERT INTO ledgers (repo_id, pull_number, json, findings, fixed, updated_at)
         SELECT tasks.repo_id, tasks.pull_number, MAX(json), 1, 0, MAX(finished_at) FROM tasks, ledgers WHERE tasks.repo_id <= 50 GROUP BY 1, 2".into(),
        "INSERT INTO decisions (kind, repo_id, pull_number, head, base_branch, finding, severity, author, reason, made_at)
         SELECT 'dismissal', repo_id, number, head, base_branch, '280abe', 'critical', 'admin', 'A reason', 0 FROM pulls WHERE number % 4 = 0".into(),
    ] {
        world.database.execute(&format!("{numbers} {statement}")).await;
    }
    if std::env::var_os("TEST_POSTGRES_URL").is_some() {
        // Autovacuum would have done so by then.
        world.database.execute("ANALYZE").await;
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let world = World::with_sign_in().await;
    world.blocked_pull().await;
    world.kill();
    fill(&world).await;
    world.restart().await;
    ensure!(world.database.count("reports").await > TASKS.into(), "the reviews were not stored");

    // This person reads only the repository of the oldest task, which makes every list of theirs a long search.
    let (operator, person, repository) =
        (world.operator(), world.signed_in("reader").await, format!("/repositories/{}", world.repo));
    ensure!(
        operator.get("/api/pulls?page=50").await.json(200)["next"] == 51,
        "the pull requests are not listed"
    );
    let mut slowest: f64 = 0.0;
    println!("{:8} {:42} {:>9} {:>9}", "viewer", "path", "median ms", "worst ms");
    for (viewer, client, path) in [
        ("operator", &operator, "/"),
        ("operator", &operator, "/?outcome=passed&q=nothing"),
        ("operator", &operator, "/?page=50"),
        ("operator", &operator, "/pulls/acme/part-8/8"),
        ("operator", &operator, "/decisions"),
        ("operator", &operator, "/repositories"),
        ("operator", &operator, "/runs"),
        ("operator", &operator, "/runs?before=500"),
        ("operator", &operator, "/api/pulls"),
        ("operator", &operator, "/api/pulls?repo=acme/part-7&q=user"),
        ("operator", &operator, "/api/pulls/acme/part-8/8"),
        ("operator", &operator, &repository),
        ("operator", &operator, "/runs/1"),
        ("operator", &operator, "/api/tasks?limit=100"),
        ("operator", &operator, "/api/tasks?repoId=7&itemNumber=7"),
        ("operator", &operator, "/api/tasks?state=failed"),
        ("operator", &operator, "/api/tasks?outcome=overridden"),
        ("person", &person, "/"),
        ("person", &person, "/runs"),
        ("person", &person, "/decisions"),
        ("person", &person, "/api/pulls"),
        ("person", &person, "/api/tasks"),
    ] {
        let mut times = Vec::new();
        for _ in 0..RUNS {
            let started = Instant::now();
            client.get(path).await.page(200);
            times.push(started.elapsed().as_secs_f64() * 1e3);
        }
        times.sort_by(f64::total_cmp);
        println!("{viewer:8} {path:42} {:>9.1} {:>9.1}", times[RUNS / 2], times[RUNS - 1]);
        slowest = slowest.max(times[RUNS / 2]);
    }
    // The time of an unoptimised build says nothing.
    ensure!(cfg!(debug_assertions) || slowest < MAX_MILLIS, "a list takes over {MAX_MILLIS} ms");
    Ok(())
}
