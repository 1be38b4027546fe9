//! What polling costs with 1,000 idle repositories and three workers, and how soon it finds an event. Beside it, the
//! same installation runs with webhooks, for the cost of the search for missed ones.
//!
//! Run with `.ci/with-postgres cargo bench --bench polling`. It takes an hour of real time, or the minutes given after `--`.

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

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use support::github::Exchange;
use support::samples::{notes, project};
use support::wait::lock;
use support::{NO_DAILY_BUDGET, Service, Setup, World};
use tokio::time::sleep;

const IDLE_REPOSITORIES: usize = 1000;
/// One idle repository in this many has an old pull request open.
const WITH_OPEN_PULL: usize = 10;
const LONG_AGO: &str = "2020-01-01T00:00:00Z";
/// A quarter of the 12,500 requests an hour that GitHub gives an installation of this size.
const MAX_COUNTED_PER_HOUR: f64 = 3125.0;
const MAX_DELAY: Duration = Duration::from_secs(600);
const POLLING: [&str; 5] = [
    "apps/list-repos-accessible-to-installation",
    "pulls/list",
    "git/list-matching-refs",
    "issues/list-comments-for-repo",
    "pulls/list-review-comments-for-repo",
];

struct Installation {
    world: World,
    idle: Vec<u64>,
    _workers: Vec<Service>,
}

async fn stopped(settings: &str, without_webhook: bool) -> (World, Vec<u64>) {
    let settings =
        format!("{NO_DAILY_BUDGET}\n{settings}\nworker = {{ lease_seconds = 60, upkeep_seconds = 30 }}");
    let world = World::stopped(Setup {
        settings: &settings,
        without_webhook,
        without_worker: true,
        ..Setup::default()
    })
    .await;
    let mut idle = Vec::new();
    for number in 0..IDLE_REPOSITORIES {
        let mut state = world.github.state();
        let repo = state.create_repository(&format!("idle-{number}"), &project());
        if number % WITH_OPEN_PULL == 0 {
            let pull = state.open_pull(repo, notes("old").into());
            let pull = state.repo_mut(repo).pull_mut(pull);
            (pull.created_at, pull.updated_at) = (LONG_AGO.into(), LONG_AGO.into());
        }
        *lock(&state.repo(repo).pushed_at) = LONG_AGO.into();
        idle.push(repo);
    }
    world.github.withholding(async {}).await;
    (world, idle)
}

async fn start((world, idle): (World, Vec<u64>)) -> Installation {
    world.restart().await;
    let mut workers = Vec::new();
    for _ in 0..3 {
        workers.push(world.worker("").await);
    }
    Installation { world, idle, _workers: workers }
}

/// In seconds.
async fn time_until(holds: impl Fn() -> bool) -> Result<f64> {
    let started = Instant::now();
    while !holds() {
        ensure!(started.elapsed() < MAX_DELAY, "an event was not found in {} s", MAX_DELAY.as_secs());
        sleep(Duration::from_millis(100)).await;
    }
    Ok(started.elapsed().as_secs_f64())
}

/// Someone works in one repository throughout, and now and then opens a pull request in an idle one.
async fn measure_delays(Installation { world, idle, .. }: &Installation, until: Instant) -> Result<()> {
    let mut dice = StdRng::seed_from_u64(1);
    let mut pause = || sleep(Duration::from_millis(dice.random_range(20_000..80_000)));
    let (mut pushes, mut commands, mut openings) = (Vec::new(), Vec::new(), Vec::new());
    let pull = world.open_pull(notes("first")).await;
    while Instant::now() + Duration::from_secs(200) < until {
        pause().await;
        let head = pull.push_empty_commit().await;
        pushes.push(time_until(|| !pull.checks_on(&head).is_empty()).await?);
        pause().await;
        let comment = pull.comment("maintainer", "/tribunal help").await;
        commands.push(time_until(|| !pull.reactions_to(comment).is_empty()).await?);
        if pushes.len() % 4 == 0 {
            pause().await;
            let opened = world.open_pull_in(idle[pushes.len() * 37 % idle.len()], notes("new")).await;
            let head = opened.head();
            openings.push(time_until(|| !opened.checks_on(&head).is_empty()).await?);
        }
    }
    for (name, mut seconds) in [
        ("A push to an active repository, until its check", pushes),
        ("A command there, until its reaction", commands),
        ("A pull request in an idle repository, until its check", openings),
    ] {
        seconds.sort_by(f64::total_cmp);
        if let (Some(median), Some(longest)) = (seconds.get(seconds.len() / 2), seconds.last()) {
            println!("{name}: median {median:.0} s, longest {longest:.0} s, of {}", seconds.len());
        }
    }
    Ok(())
}

/// Returns the polling requests an hour that count against GitHub's hourly limit.
fn report(name: &str, installation: &Installation, hours: f64) -> f64 {
    let requests = installation.world.github.requests();
    let per_hour =
        |wanted: &dyn Fn(&Exchange) -> bool| requests.iter().filter(|it| wanted(it)).count() as f64 / hours;
    let is_polling = |it: &Exchange| POLLING.contains(&it.operation);
    let counted = per_hour(&|it| is_polling(it) && it.status != Some(304));
    let tokens = per_hour(&|it| {
        it.operation == "apps/create-installation-access-token" && it.body["repository_ids"].is_null()
    });
    println!("{name}, in an hour:");
    println!(
        "  {:.0} requests for lists, of which {counted:.0} count against the hourly limit",
        per_hour(&is_polling)
    );
    println!(
        "  {:.0} of them for the idle repositories' own lists",
        per_hour(&|it| is_polling(it) && it.path.contains("/idle-"))
    );
    println!("  {tokens:.0} tokens for those lists");
    println!("  {:.0} lists of installations", per_hour(&|it| it.operation == "apps/list-installations"));
    counted
}

#[tokio::main]
async fn main() -> Result<()> {
    let minutes: u64 = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(60);
    let (polling, webhooks) = (stopped("github.poll_seconds = 30", true).await, stopped("", false).await);
    let started = Instant::now();
    let (polling, webhooks) = tokio::join!(start(polling), start(webhooks));
    let until = started + Duration::from_secs(60 * minutes);
    measure_delays(&polling, until).await?;
    tokio::time::sleep_until(until.into()).await;

    let hours = started.elapsed().as_secs_f64() / 3600.0;
    let counted =
        report("With poll_seconds = 30", &polling, hours).max(report("With webhooks", &webhooks, hours));
    // A shorter run is mostly the first round, which the hourly share allows to be faster.
    ensure!(
        minutes < 60 || counted <= MAX_COUNTED_PER_HOUR,
        "polling used more than its share of the rate limit"
    );
    Ok(())
}
