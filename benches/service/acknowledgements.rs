//! How quickly webhooks are acknowledged: at full speed, and while reviews run.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::Setup;
use crate::{Sheet, load, mib, on_sqlite, quantile, reviews, world};

const EVENTS: u64 = 10_000;
const ROUNDS: u64 = 5;

/// Installs GitHub's example events, and returns their folder.
async fn installed() -> Result<PathBuf> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("webhook-examples");
    let mut npm = Command::new("npm");
    npm.args([
        "install",
        "--silent",
        "--save-exact",
        "--ignore-scripts",
        "--no-audit",
        "--no-fund",
        "--prefix",
    ])
    .arg(&folder);
    let status = npm.args(["@octokit/webhooks-examples@7.6.1"]).status().await;
    ensure!(status.context("this needs npm")?.success(), "the examples could not be installed");
    Ok(folder)
}

/// GitHub's own example, which has the size of a real event.
fn example(folder: &Path) -> Result<Value> {
    let all: Vec<Value> = serde_json::from_slice(&fs::read(
        folder.join("node_modules/@octokit/webhooks-examples/api.github.com/index.json"),
    )?)?;
    let events = all
        .iter()
        .filter(|kind| kind["name"] == "pull_request")
        .filter_map(|kind| kind["examples"].as_array())
        .flatten();
    let mut opened = events.filter(|it| it["action"] == "opened" && it["installation"].is_object());
    opened.next().cloned().context("there is no example of an opened pull request")
}

async fn rate(url: &str, requests: Vec<Vec<u8>>) -> Result<f64> {
    let started = Instant::now();
    Ok(load::send(url, requests, Duration::ZERO).await?.len() as f64 / started.elapsed().as_secs_f64())
}

pub async fn at_full_speed(sheet: &mut Sheet) -> Result<()> {
    let folder = installed().await?;
    let payload = example(&folder)?;
    let world = world("", Setup { without_worker: true, ..on_sqlite() }).await;
    // The first round is a warm-up.
    let mut rates = Vec::new();
    for round in 0..=ROUNDS {
        let requests = load::requests(&payload, "/webhook", round * EVENTS + 1..(round + 1) * EVENTS + 1);
        rates.push(rate(&world.service.url(), requests).await?);
    }
    let stored = world.database.count("tasks WHERE kind = 'review'").await;
    ensure!(stored as u64 == (ROUNDS + 1) * EVENTS, "only {stored} reviews were stored");
    sheet.note("An event, in kB", payload.to_string().len() as f64 / 1e3);
    sheet.at_least("Durable acknowledgements a second", quantile(rates.split_off(1), 0.5), 1000.0);
    Ok(())
}

/// Fifty reviews run at once, and as each ends another takes its place.
pub async fn while_reviewing(sheet: &mut Sheet) -> Result<()> {
    let world = world("worker.concurrency = 50\nlimits.concurrent_calls = 400", on_sqlite()).await;
    let mut payload = example(&installed().await?)?;
    // A draft is stored like any other, and leaves GitHub's stand-in out of it.
    payload["pull_request"]["draft"] = json!(true);
    let requests = load::requests(&payload, "/webhook", 1..2001);
    reviews::script(&world);
    world.model.thinks_for(Duration::from_secs(2));
    let events = reviews::unsent(&world, 0..250).await;
    world.github.deliver_all(&events).await;
    let running = async || world.database.count("tasks WHERE kind = 'review' AND state = 'running'").await;
    world.until("fifty reviews run", async || (running().await == 50).then_some(())).await;

    let times = load::send(&world.service.url(), requests, Duration::from_millis(160)).await?;

    ensure!(running().await >= 45, "the reviews ran out before the events did");
    sheet.at_most("Acknowledgement p99 while 50 reviews run, in ms", quantile(times, 0.99), 50.0);
    sheet.at_most("Peak memory with 50 reviews running, in MiB", mib(&world.service, "VmHWM")?, 300.0);
    Ok(())
}
