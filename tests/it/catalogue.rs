//! What Tribunal knows of a model without being told, and what it says when it knows no price.

use crate::support::samples::health_check;
use crate::support::{Checkout, Setup, Wire, World, assert_says};

const WARNING: [&str; 3] =
    ["the price of local-model is unknown", "budgets in dollars", "`prices` or `like`"];

#[tokio::test]
async fn current_ids_have_room_to_think_and_a_price() {
    for (wire, id, limit, output_price) in [
        (Wire::Anthropic, "claude-sonnet-5-6", "max_tokens", 10.0),
        (Wire::Anthropic, "us.anthropic.claude-sonnet-5-5", "max_tokens", 11.0),
        (Wire::Responses, "gpt-6.2-sol", "max_output_tokens", 10.0),
    ] {
        let mut checkout = Checkout::of(health_check()).await;
        checkout.configure(&checkout.model.settings("default", wire));
        checkout.configure(&format!("models.default.model = '{id}'"));

        let output = checkout.review(&[]).await.exits(0);

        let requests = checkout.model.requests();
        assert_eq!(requests[0].body[limit], 64_000, "{id}");
        // All three charge the same share of the output price for each kind of input.
        let weighted = requests.iter().map(|request| request.usage).map(|billed| {
            billed.output as f64
                + billed.input as f64 * 0.2
                + billed.cache_write as f64 * 0.25
                + billed.cache_read as f64 * 0.01
        });
        let bill = weighted.sum::<f64>() * output_price / 1e6;
        let cost = output.json()["usage"]["costUsd"].as_f64().unwrap();
        assert!((cost - bill).abs() < 1e-6, "{id}: {cost} is not {bill}");
        assert!(!output.stderr.contains("price"), "{}", output.stderr);
    }
}

#[tokio::test]
async fn like_gives_an_alias_a_price_that_a_budget_can_hold() {
    let mut checkout = Checkout::of(health_check()).await;
    checkout.configure(&checkout.model.settings("default", Wire::Chat));
    checkout.configure("defaults.budget.max_usd = 0.001");
    checkout.review(&[]).await.exits(0);
    let calls = checkout.model.calls();

    checkout.configure("models.default.like = 'claude-opus-5-6'");

    assert_says(&checkout.review(&[]).await.exits(3).stdout, &["budget.max_usd"]);
    assert_eq!(checkout.model.calls(), calls);
}

#[tokio::test]
async fn a_mistyped_like_is_refused_with_the_nearest_id() {
    let mut checkout = Checkout::of(health_check()).await;
    checkout.configure("models.default.like = 'claude-sonet-5-6'");

    for command in [&["config", "check"][..], &["review"]] {
        let output = checkout.run(command).await.exits(2);

        assert_says(&output.stderr, &["models.default.like", "the nearest is \"claude-sonnet-5-6\""]);
    }
}

#[tokio::test]
async fn local_commands_warn_of_an_unknown_price_until_it_is_set() {
    let mut checkout = Checkout::of(health_check()).await;
    checkout.configure(&checkout.model.settings("default", Wire::Chat));

    assert_says(&checkout.run(&["config", "check"]).await.exits(0).stderr, &WARNING);
    assert_says(&checkout.review(&[]).await.exits(0).stderr, &WARNING);

    checkout.configure("models.default.prices = { input = 0, output = 0 }");
    assert!(!checkout.run(&["config", "check"]).await.exits(0).stderr.contains("price"));
}

#[tokio::test]
async fn the_service_and_its_workers_warn_of_an_unknown_price_as_they_start() {
    let world = World::set_up(Setup { wire: Wire::Chat, without_worker: true, ..Setup::default() }).await;

    let worker = world.worker("").await;

    assert_says(&world.service.log(), &WARNING);
    assert_says(&worker.log(), &WARNING);
}
