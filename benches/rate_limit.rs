//! Eight reviews at once against a provider that allows 400,000 tokens a minute, with time scaled down ten times.
//! It fails if a figure misses its target.
//!
//! Run with `cargo bench --bench rate_limit`. The time goes into waiting, so a debug build gives nearly the same figures.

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
use support::samples::PANEL;
use support::throttle::Throttle;
use support::{Answer, Change, Conclusion, NO_DAILY_BUDGET, ToolCall, World};

const REVIEWS: usize = 8;
const TOKENS_PER_MINUTE: u64 = 400_000;
const SPEED_UP: u32 = 10;
const MINUTE: Duration = Duration::from_secs(60 / SPEED_UP as u64);
const READING_TURNS: usize = 5;
const MAX_TOKEN_RATIO: f64 = 1.05;
const MAX_TIME_RATIO: f64 = 1.5;

/// How Tribunal comes to know the limit.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Pacing {
    NoLimit,
    By429,
    ByHeaders,
    BySetting,
}

struct Measured {
    tokens: u64,
    refusals: usize,
    first_seconds: f64,
    last_seconds: f64,
}

#[tokio::main]
async fn main() -> Result<()> {
    let needed = measure(Pacing::NoLimit).await?.tokens;
    let own_seconds = needed as f64 / REVIEWS as f64 / TOKENS_PER_MINUTE as f64 * MINUTE.as_secs_f64();
    println!("{REVIEWS} reviews need {needed} tokens. One review's tokens take {own_seconds:.1} s.");
    let mut misses = 0;
    for pacing in [Pacing::By429, Pacing::ByHeaders, Pacing::BySetting] {
        let Measured { tokens, refusals, first_seconds, last_seconds } = measure(pacing).await?;
        let (token_ratio, time_ratio) = (tokens as f64 / needed as f64, first_seconds / own_seconds);
        println!(
            "{pacing:?}: {token_ratio:.3} times the tokens, {refusals} 429s, the first review ends after \
             {first_seconds:.1} s ({time_ratio:.2} times its tokens' time), the last after {last_seconds:.1} s"
        );
        misses += usize::from(token_ratio > MAX_TOKEN_RATIO) + usize::from(time_ratio > MAX_TIME_RATIO);
    }
    ensure!(misses == 0, "{misses} of the targets were missed");
    Ok(())
}

async fn measure(pacing: Pacing) -> Result<Measured> {
    let mut settings =
        format!("{NO_DAILY_BUDGET}\nworker = {{ concurrency = {REVIEWS}, lease_seconds = 60 }}\n");
    if pacing == Pacing::BySetting {
        settings +=
            &format!("models.default.tokens_per_minute = {}", TOKENS_PER_MINUTE * u64::from(SPEED_UP));
    }
    let world = World::with(&settings).await;
    let model = &world.model;
    model.script(|request| {
        let reads =
            request.turn < READING_TURNS && (request.role == "pre-audit" || PANEL.contains(&&*request.role));
        reads.then(|| Answer::from(ToolCall::read_file("shop/app.py")))
    });
    let throttle = (pacing != Pacing::NoLimit).then(|| Throttle::install(model, TOKENS_PER_MINUTE, MINUTE));
    if let Some(throttle) = throttle.as_ref().filter(|_| pacing == Pacing::ByHeaders) {
        throttle.report_in_headers(model);
    }

    // The clock starts when all reviews are at their first call.
    let start = model.hold("pre-audit");
    let mut pulls = Vec::new();
    for number in 0..REVIEWS {
        pulls.push(world.open_pull(change(number)).await);
    }
    start.reached_by(REVIEWS).await;
    start.release();
    let started = Instant::now();
    let mut seconds = Vec::new();
    for pull in &pulls {
        ensure!(pull.settled_check().await == Conclusion::Success, "a review did not pass");
        seconds.push(started.elapsed().as_secs_f64());
    }
    Ok(Measured {
        tokens: model.requests().iter().map(|request| request.usage.prompt() + request.usage.output).sum(),
        refusals: throttle.map_or(0, |throttle| throttle.refusals()),
        first_seconds: seconds[0],
        last_seconds: seconds[REVIEWS - 1],
    })
}

/// About 400 lines, which make a review of about 400,000 tokens.
fn change(number: usize) -> Change {
    let function = |step| {
        format!(
            "def discount_{number}_{step}(order, customer, campaign):\n    \
             total = sum(line.price * line.count for line in order.lines if line.product in campaign.products)\n    \
             return total * {step} // 100 if customer.is_member and campaign.is_running(order.placed_at) else 0\n\n\n"
        )
    };
    let code: String = (0..80).map(function).collect();
    Change::new("Add discounts").write(&format!("shop/discounts_{number}.py"), code)
}
