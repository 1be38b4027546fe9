//! The clock is simulated, so times are exact.

use std::pin::pin;
use std::time::UNIX_EPOCH;

use futures::poll;
use tokio::time::sleep;

use super::*;

const fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

async fn acquire(limiter: &RateLimiter, job: u64, tokens: u64) -> Permit<'_> {
    limiter.acquire("model", UNIX_EPOCH + seconds(job), tokens, |_| {}).await
}

async fn seconds_until_admitted(limiter: &RateLimiter, tokens: u64) -> u64 {
    let started = Instant::now();
    acquire(limiter, 0, tokens).await.answered(tokens);
    started.elapsed().as_secs_f64().round() as u64
}

fn reported(headers: &[(&'static str, &str)]) -> Option<ReportedLimit> {
    let headers = headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
    ReportedLimit::of(&headers.collect())
}

#[tokio::test(start_paused = true)]
async fn a_free_slot_goes_to_the_oldest_job_and_a_dropped_call_leaves_the_queue() {
    let limiter = RateLimiter::new(1, None);
    let running = acquire(&limiter, 5, 0).await;
    let mut young = pin!(acquire(&limiter, 9, 0));
    let mut old = pin!(acquire(&limiter, 2, 0));
    let mut oldest = Box::pin(acquire(&limiter, 1, 0));
    assert!(poll!(&mut young).is_pending() && poll!(&mut old).is_pending());
    assert!(poll!(&mut oldest).is_pending());

    drop((oldest, running));

    assert!(poll!(&mut young).is_pending());
    assert!(poll!(&mut old).is_ready());
    assert!(poll!(&mut young).is_ready());
}

#[tokio::test(start_paused = true)]
async fn tokens_per_minute_paces_by_what_calls_really_used() {
    let limiter = RateLimiter::new(16, Some(60_000));
    acquire(&limiter, 0, 10_000).await.answered(60_000);

    assert_eq!(seconds_until_admitted(&limiter, 20_000).await, 20);
    assert_eq!(seconds_until_admitted(&limiter, 500_000).await, 60, "too large a call gets a full bucket");
}

#[tokio::test(start_paused = true)]
async fn headers_pace_without_any_setting() {
    let limiter = RateLimiter::new(16, None);
    let mut permit = acquire(&limiter, 0, 100).await;
    permit.accepted();
    permit.observe(reported(&[
        ("anthropic-ratelimit-input-tokens-limit", "60000"),
        ("anthropic-ratelimit-input-tokens-remaining", "5000"),
    ]));

    assert_eq!(seconds_until_admitted(&limiter, 20_000).await, 15);
}

#[test]
fn headers_are_read_or_ignored() {
    let rate = |limit, remaining, reset| {
        let names = ["x-ratelimit-limit-tokens", "x-ratelimit-remaining-tokens", "x-ratelimit-reset-tokens"];
        reported(&[(names[0], limit), (names[1], remaining), (names[2], reset)])
            .map(|it| it.tokens_per_second)
    };
    assert_eq!(rate("6000", "0", "2s"), Some(3000.0));
    assert_eq!(rate("6000", "5000", "500ms"), Some(2000.0));
    for reset in ["6m0s", "0s", "NaNs", "soon", "2001-01-01T00:00:00Z"] {
        assert_eq!(rate("6000", "0", reset), Some(100.0), "{reset}");
    }
    assert_eq!((rate("-1", "-1", "0"), rate("0", "0", "1s")), (None, None));
}

#[tokio::test(start_paused = true)]
async fn one_429_pauses_every_call_and_then_they_go_one_after_another() {
    let limiter = RateLimiter::new(16, None);
    let started = Instant::now();
    assert!(acquire(&limiter, 0, 100).await.throttled(Some(seconds(5))));

    let mut first = acquire(&limiter, 1, 100).await;

    assert_eq!(started.elapsed().as_secs(), 5);
    let mut second = pin!(acquire(&limiter, 1, 100));
    assert!(poll!(&mut second).is_pending());
    first.accepted();
    assert!(poll!(&mut second).is_ready());
}

#[tokio::test(start_paused = true)]
async fn pauses_double_until_the_provider_counts_as_unavailable() {
    let limiter = RateLimiter::new(16, None);
    let (started, mut sent_at) = (Instant::now(), Vec::new());
    loop {
        let permit = acquire(&limiter, 0, 100).await;
        sent_at.push(started.elapsed().as_secs());
        if !permit.throttled(None) {
            break;
        }
    }
    assert_eq!(sent_at, [0, 1, 3, 7, 15, 31, 51, 71, 91, 111, 131]);

    sleep(seconds(300)).await;
    assert!(acquire(&limiter, 0, 100).await.throttled(None), "a later throttle is waited for again");
}

#[tokio::test(start_paused = true)]
async fn a_provider_that_answers_some_calls_is_waited_for_however_long() {
    let limiter = RateLimiter::new(16, None);
    for _ in 0..20 {
        assert!(acquire(&limiter, 0, 100).await.throttled(Some(seconds(50))));
        acquire(&limiter, 0, 100).await.answered(100);
    }
}

#[tokio::test(start_paused = true)]
async fn a_daily_quota_pauses_nobody_else() {
    let limiter = RateLimiter::new(16, None);

    assert!(!acquire(&limiter, 0, 100).await.throttled(Some(seconds(3600))));

    assert_eq!(seconds_until_admitted(&limiter, 100).await, 0);
}

#[tokio::test(start_paused = true)]
async fn a_model_that_is_always_refused_counts_as_down_although_another_is_served() {
    let limiter = RateLimiter::new(16, None);
    let started = Instant::now();
    let other = async || limiter.acquire("other", UNIX_EPOCH, 100, |_| {}).await;
    let _running = {
        let mut permit = other().await;
        permit.accepted();
        permit
    };

    while acquire(&limiter, 0, 100).await.throttled(Some(seconds(30))) {
        other().await.answered(100);
    }

    assert!(!acquire(&limiter, 0, 100).await.throttled(Some(seconds(30))));
    other().await.answered(100);
    assert_eq!(started.elapsed().as_secs(), 120);
}
