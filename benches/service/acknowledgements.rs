//! How quickly webhooks are acknowledged: flat out beside Probot, and while reviews run.

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::support::github::{WEBHOOK_SECRET, private_key};
use crate::support::{Setup, wait};
use crate::{Sheet, load, mib, on_sqlite, quantile, reviews, world};

const EVENTS: u64 = 10_000;
const ROUNDS: u64 = 5;

/// Installs Probot and GitHub's example events, and returns their folder.
async fn installed() -> Result<PathBuf> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("probot");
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
    let status = npm.args(["probot@14.3.2", "@octokit/webhooks-examples@7.6.1"]).status().await;
    ensure!(status.context("Probot needs npm and Node 22")?.success(), "Probot could not be installed");
    fs::write(folder.join("probot.mjs"), include_str!("probot.mjs"))?;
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

pub async fn against_probot(sheet: &mut Sheet) -> Result<()> {
    let folder = installed().await?;
    let payload = example(&folder)?;
    let world = world("", Setup { without_worker: true, ..on_sqlite() }).await;
    let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
    let mut probot = Command::new("node");
    probot
        .arg("probot.mjs")
        .current_dir(&folder)
        .env_clear()
        .env("PATH", env::var_os("PATH").unwrap_or_default());
    probot.envs([
        ("APP_ID", "1"),
        ("PRIVATE_KEY", &private_key(0)),
        ("WEBHOOK_SECRET", WEBHOOK_SECRET),
        ("HOST", "127.0.0.1"),
        ("PORT", &port),
    ]);
    let _probot = probot
        .stdout(fs::File::create(folder.join("log"))?)
        .stderr(Stdio::inherit())
        .kill_on_drop(true)
        .spawn()?;
    let theirs = format!("127.0.0.1:{port}");
    wait::until("Probot listens", || std::net::TcpStream::connect(&theirs).is_ok()).await;

    // In turns, so that both meet the same moods of the machine. The first round warms them up.
    let (mut our_rates, mut their_rates) = (Vec::new(), Vec::new());
    for round in 0..=ROUNDS {
        let requests = |path| load::requests(&payload, path, round * EVENTS + 1..(round + 1) * EVENTS + 1);
        our_rates.push(rate(&world.service.url(), requests("/webhook")).await?);
        their_rates.push(rate(&theirs, requests("/api/github/webhooks")).await?);
    }
    let stored = world.database.count("tasks WHERE kind = 'review'").await;
    ensure!(stored as u64 == (ROUNDS + 1) * EVENTS, "only {stored} reviews were stored");
    let [ours, theirs] = [our_rates, their_rates].map(|mut rates| quantile(rates.split_off(1), 0.5));
    sheet.note("An event, in kB", payload.to_string().len() as f64 / 1e3);
    sheet.note("Durable acknowledgements a second", ours);
    sheet.note("Probot's, with nothing stored", theirs);
    sheet.at_least("Ours against Probot's", ours / theirs, 1.5);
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
