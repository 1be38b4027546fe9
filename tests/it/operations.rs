//! What an operator does and sees: logs, metrics, readiness, and secrets that change under a running service.

use rustix::process::Signal;
use serde_json::Value;

use crate::support::github::{WEBHOOK_SECRET, private_key};
use crate::support::program::Output;
use crate::support::samples::{health_check, notes, sql_injection};
use crate::support::{Answer, Conclusion, Fault, Setup, World, assert_says};

fn last_delivery(world: &World) -> Option<u16> {
    world
        .github
        .state()
        .webhooks
        .attempts
        .iter()
        .rfind(|it| it.delivery.event == "pull_request")
        .unwrap()
        .status
}

#[tokio::test]
async fn each_line_about_a_task_names_its_delivery_task_and_repository_and_none_has_code() {
    let world = World::with("log_format = 'json'").await;
    let earlier = world.service.log().lines().count();

    world.blocked_pull().await;
    world.service.logs("published").await;

    let log = world.service.log();
    let lines: Vec<Value> = log.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.len() >= earlier + 4);
    for line in &lines[earlier..] {
        assert!(
            line["delivery"].is_string() && line["task"].is_number() && line["repository"] == "acme/shop",
            "{line}"
        );
    }
    assert!(!log.contains("SELECT id") && !log.contains(&sql_injection().title));
}

#[tokio::test]
async fn the_error_that_ends_the_service_is_json_too() {
    let world =
        World::stopped(Setup { settings: "log_format = 'json'", without_app: true, ..Setup::default() })
            .await;

    let output = Output::of(world.service.program.command(&["worker"]), b"").await.exits(2);

    let line: Value = serde_json::from_str(&output.stderr).unwrap();
    assert_says(line["message"].as_str().unwrap(), &["github.app_id"]);
}

#[tokio::test]
async fn metrics_count_outcomes_stages_tokens_cost_and_rate_limits() {
    let world = World::start().await;
    world.github.fail_once("pulls/get", Fault::PrimaryLimit { status: 403, seconds: 1 });
    world.model.answers_times("pre-audit", 1, Answer::Error(429));
    world.blocked_pull().await;

    let metrics = world.operator().get("/metrics").await;

    let written = world.model.requests_by("verifier")[0].usage.output;
    let expected = [
        r#"tribunal_tasks{kind="review",state="queued"} 0"#,
        r#"tribunal_queue_age_seconds{kind="review"} 0"#,
        r#"tribunal_attempts_total{kind="review",ending="given_up"} 0"#,
        r#"tribunal_reviews_total{outcome="blocked"} 1"#,
        r#"tribunal_stage_seconds_count{stage="agents"} 6"#,
        &format!(r#"tribunal_tokens_total{{stage="verifier",type="output"}} {written}"#),
        r#"tribunal_dollars_total{stage="agents"} 0.0"#,
        r#"tribunal_rate_limited_total{limit="github"} 1"#,
        r#"tribunal_rate_limited_total{limit="model"} 1"#,
        r#"tribunal_github_requests_remaining{installation="4321",resource="core"} 5000"#,
        "tribunal_database_up 1",
    ];
    assert_says(metrics.page(200), &expected);
    assert_eq!(metrics.page(200).matches("# EOF").count(), 1);
}

#[tokio::test]
async fn the_webhook_secret_and_the_key_are_changed_with_no_event_refused() {
    let mut world = World::start().await;
    let hold = world.model.hold("code-reviewer");
    let running = world.open_pull(health_check()).await.number;
    hold.reached().await;
    world.github.state().keys.push(1);
    std::fs::write(world.service.program.home().join("app.pem"), private_key(1)).unwrap();
    let (github, repo) = (world.github.clone(), world.repo);
    let events = async {
        for number in 0..5 {
            github.act(|state| state.open_pull(repo, notes(&number.to_string()).into())).await;
        }
    };

    let both = format!("[github]\nwebhook_secret = 'new'\nprevious_webhook_secret = '{WEBHOOK_SECRET}'");
    tokio::join!(world.service.reload(&both), events);
    hold.release();
    world.settled_pull(notes("old secret"), Conclusion::Success).await;
    {
        let mut state = world.github.state();
        (state.keys, state.tokens, state.webhooks.new_secret) = (vec![1], Vec::new(), Some("new"));
    }

    world.settled_pull(notes("new secret"), Conclusion::Success).await;
    world.idle().await;
    let statuses: Vec<_> = world.github.state().webhooks.attempts.iter().map(|it| it.status).collect();
    assert_eq!(statuses, vec![Some(202); statuses.len()]);
    assert_eq!(
        world.database.count(&format!("tasks WHERE outcome = 'passed' AND pull_number >= {running}")).await,
        8
    );
    world.github.state().webhooks.new_secret = Some("a third");
    world.open_pull(notes("forged")).await;
    assert_eq!(last_delivery(&world), Some(401));
}

#[tokio::test]
async fn a_reload_of_unusable_settings_changes_nothing() {
    let mut world = World::start().await;
    for (toml, complaint) in [("listen = '127.0.0.1:1'", "only with a restart"), ("lisen = 1", "`lisen`")] {
        world.service.program.configure(toml);
        world.service.signal(Signal::HUP);
        world.service.logs(complaint).await;
    }
    world.blocked_pull().await;
}

#[tokio::test]
#[ignore = "needs PostgreSQL"]
async fn on_postgres_an_outage_gives_503_and_heals_by_itself() {
    let world = World::start().await;
    let hold = world.model.hold("code-reviewer");
    let running = world.open_pull(health_check()).await;
    hold.reached().await;

    world.database.set_reachable(false).await;
    hold.release();
    let refused = world.open_pull(notes("meanwhile")).await;

    assert_eq!(last_delivery(&world), Some(503));
    world.stranger().get("/readyz").await.json(503);
    assert_says(
        world.operator().get("/metrics").await.page(200),
        &["tribunal_database_up 0", r#"status="503""#],
    );

    world.service.logs("cannot poll for").await;
    world.database.set_reachable(true).await;

    assert_eq!([running.settled_check().await, refused.settled_check().await], [Conclusion::Success; 2]);
    world.stranger().get("/readyz").await.json(200);
}
