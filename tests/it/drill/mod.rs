//! The fault drill: real processes under everything that can go wrong, and then an audit of what GitHub shows.
//!
//! A seed fixes what is done and in which order. How the processes interleave is the machine's doing.
//! `DRILL_SEEDS=1,2,3` and `DRILL_PULLS=200`, for each seed, make it long.

mod audit;
mod faults;
mod people;

use std::env;
use std::time::Duration;

use rand::SeedableRng;
use rand::rngs::StdRng;

use crate::support::{NO_DAILY_BUDGET, Setup, World};
use faults::Faults;
use people::People;

/// Short leases and quick retries. A task has the default number of attempts.
const SETTINGS: &str = "
    github.timeout_seconds = 3
    models.default.timeout_seconds = 4

    [worker]
    lease_seconds = 3
    catch_up_seconds = 10
    retry_seconds = 0
    max_retries = 10
";

static POSTGRES: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[tokio::test(flavor = "multi_thread")]
#[ignore = "takes a minute"]
async fn one_process_on_sqlite() {
    for seed in seeds() {
        drill(seed, Setup { on_sqlite: true, ..Setup::default() }, 0).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a PostgreSQL server that it may restart"]
async fn three_workers_on_postgres() {
    assert!(env::var_os("TEST_POSTGRES_RESTART").is_some(), "run this through .ci/with-postgres");
    for seed in seeds() {
        drill(seed, Setup { without_worker: true, ..Setup::default() }, 3).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs a PostgreSQL server that it may restart"]
async fn three_workers_that_poll_on_postgres() {
    assert!(env::var_os("TEST_POSTGRES_RESTART").is_some(), "run this through .ci/with-postgres");
    for seed in seeds() {
        drill(seed, Setup { without_worker: true, without_webhook: true, ..Setup::default() }, 3).await;
    }
}

fn seeds() -> Vec<u64> {
    env::var("DRILL_SEEDS")
        .map_or(vec![1], |list| list.split(',').map(|seed| seed.trim().parse().unwrap()).collect())
}

async fn drill(seed: u64, setup: Setup<'_>, workers: usize) {
    // Drills that share the PostgreSQL server would restart it under each other's set-up.
    let _server = if setup.on_sqlite { None } else { Some(POSTGRES.lock().await) };
    let pulls = env::var("DRILL_PULLS").map_or(30, |number| number.parse().unwrap());
    let world = World::set_up(Setup { settings: &[NO_DAILY_BUDGET, SETTINGS].concat(), ..setup }).await;
    let mut started = Vec::new();
    for _ in 0..workers {
        started.push(world.worker("").await);
    }
    let (mut people, mut faults) = (People::new(&world), Faults::new(&world, started));
    let mut dice = StdRng::seed_from_u64(seed);

    while people.pulls.len() < pulls {
        people.act(&mut dice).await;
        faults.strike(&mut dice).await;
        tokio::time::sleep(Duration::from_millis(250)).await;
    }
    faults.relent().await;
    people.deliver_the_rest().await;

    let complaints = audit::once_settled(&world, &people, &faults.processes()).await;
    println!("seed {seed}, {pulls} pull requests: {:?} {:?}", people.tally, faults.tally);
    assert!(complaints.is_empty(), "seed {seed}:\n{}", complaints.join("\n"));
}
