//! What reviews take: time from the webhook, memory, and how they scale with workers.

use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};

use crate::support::github::Delivery;
use crate::support::samples::{project, sql_injection, user_lookup};
use crate::support::{Change, Finding, ReviewState, Setup, World};
use crate::{Sheet, mib, on_sqlite, quantile, world};

/// Three files, one of them with an injection.
fn change(number: usize) -> Change {
    user_lookup().write("shop/notes.py", format!("NOTE = {number}\n")).write("shop/limits.py", "PAGE = 20\n")
}

/// Two agents that word one defect differently, so that all four stages have work.
pub fn script(world: &World) {
    let other = Finding::critical("Request data reaches a query unescaped")
        .at("shop/app.py", 17)
        .quoting(&sql_injection().quote);
    world.model.finds("code-reviewer", sql_injection());
    world.model.finds("silent-failure-hunter", other);
}

/// Opens pull requests, a hundred to a repository, and returns their events.
pub async fn unsent(world: &World, numbers: Range<usize>) -> Vec<Delivery> {
    let opening = async {
        let mut repo = world.repo;
        for number in numbers {
            if number % 100 == 0 && number > 0 {
                repo = world.github.state().create_repository(&format!("shop-{number}"), &project());
            }
            world.open_pull_in(repo, change(number)).await;
        }
    };
    world.github.withholding(opening).await.1
}

fn posted(world: &World) -> usize {
    let state = world.github.state();
    state
        .repositories
        .iter()
        .flat_map(|repo| &repo.reviews)
        .filter(|it| it.state != ReviewState::Pending)
        .count()
}

/// Delivers the events, and returns the seconds until as many reviews are posted.
async fn review(world: &World, events: &[Delivery]) -> Result<f64> {
    let (wanted, started) = (posted(world) + events.len(), Instant::now());
    world.github.deliver_all(events).await;
    while posted(world) < wanted {
        ensure!(started.elapsed() < Duration::from_secs(600), "the reviews were not posted");
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let seconds = started.elapsed().as_secs_f64();
    world.idle().await;
    Ok(seconds)
}

pub async fn start_up(sheet: &mut Sheet) -> Result<()> {
    let world = world("", on_sqlite()).await;
    let mut times = Vec::new();
    for earlier in 1..=11 {
        world.kill();
        let started = Instant::now();
        world.service.spawn();
        while world.service.log().matches("listening on").count() == earlier {
            world.service.assert_alive();
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let answered = started.elapsed();
        let client = world.stranger();
        let asked = Instant::now();
        client.get("/readyz").await.page(200);
        times.push((answered + asked.elapsed()).as_secs_f64() * 1e3);
    }
    tokio::time::sleep(Duration::from_secs(5)).await;
    sheet.at_most("From the start to a ready answer, in ms", quantile(times, 0.5), 200.0);
    sheet.at_most("Idle memory, in MiB", mib(&world.service, "VmRSS")?, 30.0);
    sheet.note("Of that, not mapped from files", mib(&world.service, "RssAnon")?);
    Ok(())
}

pub async fn latency(sheet: &mut Sheet) -> Result<()> {
    let world = world("", on_sqlite()).await;
    script(&world);
    review(&world, &unsent(&world, 0..1).await).await?;
    let (mut times, earlier) = (Vec::new(), world.github.requests().len());
    for number in 1..=21 {
        times.push(review(&world, &unsent(&world, number..number + 1).await).await? * 1e3);
    }
    let (git, api): (Vec<_>, Vec<_>) =
        world.github.requests().into_iter().skip(earlier).partition(|it| it.operation == "git/fetch");
    sheet.at_most("Webhook to posted review with an instant model, in ms", quantile(times, 0.5), 200.0);
    sheet.at_most("Calls to GitHub's API for it, the check run's included", api.len() as f64 / 21.0, 15.0);
    sheet.note("HTTP requests of its one git fetch", git.len() as f64 / 21.0);

    world.model.thinks_for(Duration::from_secs(1));
    let mut times = Vec::new();
    for number in 22..27 {
        times.push(review(&world, &unsent(&world, number..number + 1).await).await?);
    }
    ensure!(world.model.requests_by("consolidator").len() == 27, "not every review had four stages");
    sheet.at_most("The same with a model that takes 1 s a call, in s", quantile(times, 0.5), 4.5);
    Ok(())
}

pub async fn scaling(sheet: &mut Sheet) -> Result<()> {
    let mut rates = Vec::new();
    for count in [1, 4] {
        let world = world("", Setup { without_worker: true, ..Setup::default() }).await;
        ensure!(
            world.database.postgres_url().is_some(),
            "several workers need PostgreSQL; run this through .ci/with-postgres"
        );
        script(&world);
        world.model.thinks_for(Duration::from_secs(2));
        let mut workers = Vec::new();
        for _ in 0..count {
            workers.push(world.worker("").await);
        }
        let events = unsent(&world, 0..24 * count).await;
        rates.push(events.len() as f64 * 60.0 / review(&world, &events).await?);
    }
    sheet.note("Reviews a minute with 1 worker", rates[0]);
    sheet.note("With 4 workers", rates[1]);
    sheet.at_least("Four against one", rates[1] / rates[0], 3.5);
    Ok(())
}

pub async fn growth(sheet: &mut Sheet) -> Result<()> {
    let world = world("", on_sqlite()).await;
    script(&world);
    let mut sizes = Vec::new();
    for hundred in 0..10 {
        review(&world, &unsent(&world, hundred * 100..(hundred + 1) * 100).await).await?;
        if matches!(hundred, 0 | 9) {
            tokio::time::sleep(Duration::from_secs(15)).await;
            sizes.push(mib(&world.service, "VmRSS")?);
        }
    }
    sheet.note("Memory after 100 reviews, in MiB", sizes[0]);
    sheet.note("After 1,000", sizes[1]);
    sheet.at_most("Growth, in percent", (sizes[1] / sizes[0] - 1.0) * 100.0, 10.0);
    Ok(())
}
