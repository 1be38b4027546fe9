//! What resolving review threads costs.

use crate::support::samples::health_check;
use crate::support::{Change, Conclusion, Finding, Pull, World};

const NAMES: [&str; 3] = ["orders", "prices", "stock"];

fn unsafe_line(name: &str) -> String {
    format!("return eval({name})")
}

fn safe_line(name: &str) -> String {
    format!("return int({name})")
}

fn finding(name: &str) -> Finding {
    let finding = Finding::critical(&format!("Code injection through {name}"));
    finding.at(&format!("shop/{name}.py"), 2).quoting(&unsafe_line(name))
}

fn parsers(line: fn(&str) -> String) -> Change {
    NAMES.iter().fold(health_check(), |change, name| {
        change.write(&format!("shop/{name}.py"), format!("def parse_{name}({name}):\n    {}\n", line(name)))
    })
}

async fn pull_with_three_findings(world: &World) -> Pull<'_> {
    world.github.act(|state| state.grant("contents", "write")).await;
    for name in NAMES {
        world.model.finds("code-reviewer", finding(name));
    }
    world.settled_pull(parsers(unsafe_line), Conclusion::Failure).await
}

async fn push_fixes(world: &World, pull: &Pull<'_>) {
    world.model.forget_script();
    for name in NAMES {
        world.model.sees_fix(&finding(name), &safe_line(name));
    }
    pull.push(parsers(safe_line)).await;
}

fn all_are_resolved(pull: &Pull<'_>) -> bool {
    NAMES.iter().all(|name| pull.is_resolved(pull.thread(&finding(name))))
}

#[tokio::test]
async fn a_push_that_fixes_three_findings_resolves_them_in_one_request() {
    let world = World::start().await;
    let pull = pull_with_three_findings(&world).await;

    push_fixes(&world, &pull).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success, "{}", pull.check().output());
    assert!(all_are_resolved(&pull));
    let mut mutations = world.github.requests_to("graphql");
    mutations.retain(|request| request.body["query"].as_str().unwrap().starts_with("mutation"));
    assert_eq!(mutations.len(), 1);
}

#[tokio::test]
async fn threads_are_resolved_even_when_the_hourly_write_limit_is_used_up() {
    let world = World::start().await;
    let pull = pull_with_three_findings(&world).await;
    let listing = world.github.hold("graphql");
    push_fixes(&world, &pull).await;
    listing.reached().await;

    let minute = chrono::Utc::now().timestamp() / 60;
    world
        .database
        .execute(&format!(r#"UPDATE write_counts SET json = '{{"created":{{"{minute}":1000000}}}}'"#))
        .await;
    listing.release();

    let postponed = "tasks WHERE state = 'queued' AND reason LIKE '%github.writes_per_hour%'";
    world.until("a reply waits", async || (world.database.count(postponed).await > 0).then_some(())).await;
    assert!(all_are_resolved(&pull));
}
