//! The real CLIs on each cloud that they can use, behind a private CA, with the operator's headers and effort.

use super::real::Cli;
use crate::support::cloud::{Cloud, KEY, Kind};
use crate::support::samples::{sql_injection, user_lookup};
use crate::support::tls::{Authority, Certificate};
use crate::support::{Checkout, Wire, assert_says};

const CLAUDE: &str = "claude-sonnet-5-5";
const GPT: &str = "gpt-6.1-sol";

/// Reviews with the machine's identity, and then with a key. `query` ends the cloud's address.
async fn assert_reviews(cli: Cli, kind: Kind, model: &str, query: &str) {
    let mut checkout = Checkout::of(user_lookup()).await;
    let (cloud, authority) = (Cloud::start(kind, &checkout.model).await, Authority::new("Company CA"));
    cloud.configure(&mut checkout.program, model);
    authority.add_to(&mut checkout.program);
    checkout.configure(&format!(
        "[models.default]\nprovider = '{}'\ncloud = '{}'\ncommand = {:?}\nbase_url = '{}{query}'
         headers = {{ x-team = '!platform $HOME' }}\neffort = 'low'",
        cli.provider(),
        format!("{kind:?}").to_lowercase(),
        cli.program(),
        authority.serve(&cloud.url, Certificate::Valid).await,
    ));
    checkout.configure(&checkout.model.settings("direct", Wire::Anthropic));
    checkout.configure("stages = { pre-audit = 'direct', verifier = 'direct', consolidator = 'direct' }");
    checkout.model.finds("bugs", sql_injection());

    for credential in [String::new(), format!("models.default.api_key = '{KEY}'")] {
        checkout.configure(&credential);

        let report = checkout.review(&["--agents", "bugs"]).await.json();

        let mut state = cloud.state();
        let context =
            format!("{cli:?}, {model}, {kind:?}, {credential}: {} {:#?}", report["gaps"], state.refusals);
        assert_eq!(report["findings"][0]["title"], sql_injection().title, "{context}");
        assert_eq!(state.tokens.len(), 1, "{context}");
        let call = state.calls.pop().unwrap();
        assert_eq!(call.header("x-team"), Some("!platform $HOME"), "{context}");
        let body = call.json();
        let efforts = [
            &body["output_config"]["effort"],
            &body["reasoning"]["effort"],
            &body["reasoning_effort"],
            &body["generationConfig"]["thinkingConfig"]["thinkingLevel"],
        ];
        assert!(
            efforts.iter().any(|effort| **effort == "low" || **effort == "LOW"),
            "{efforts:?}: {context}"
        );
    }
}

#[tokio::test]
#[ignore = "needs the coding CLIs"]
async fn claude_code_reviews_on_each_cloud() {
    assert_reviews(Cli::Claude, Kind::Bedrock, "eu.anthropic.claude-sonnet-5-5", "").await;
    assert_reviews(Cli::Claude, Kind::Vertex, CLAUDE, "").await;
    assert_reviews(Cli::Claude, Kind::Azure, CLAUDE, "").await;
}

#[tokio::test]
#[ignore = "needs the coding CLIs and bubblewrap"]
async fn codex_reviews_on_each_cloud() {
    assert_reviews(Cli::Codex, Kind::Bedrock, "eu.openai.gpt-6.1-sol", "").await;
    assert_reviews(Cli::Codex, Kind::Vertex, GPT, "").await;
    assert_reviews(Cli::Codex, Kind::Azure, GPT, "").await;
    assert_reviews(Cli::Codex, Kind::Azure, GPT, "?api-version=2025-04-01-preview").await;
}

#[tokio::test]
#[ignore = "needs the coding CLIs and bubblewrap"]
async fn pi_reviews_on_each_cloud() {
    assert_reviews(Cli::Pi, Kind::Bedrock, "eu.anthropic.claude-sonnet-5-5", "").await;
    assert_reviews(Cli::Pi, Kind::Azure, CLAUDE, "").await;
    assert_reviews(Cli::Pi, Kind::Azure, GPT, "").await;
    assert_reviews(Cli::Pi, Kind::Vertex, "gemini-3.8-flash", "").await;
}

#[tokio::test]
#[ignore = "needs the coding CLIs and bubblewrap"]
async fn none_accepts_a_certificate_from_another_ca() {
    for (cli, model) in [(Cli::Codex, GPT), (Cli::Pi, CLAUDE), (Cli::Claude, CLAUDE)] {
        let mut checkout = Checkout::of(user_lookup()).await;
        Authority::new("Company CA").add_to(&mut checkout.program);
        let url = Authority::new("Another CA").serve(checkout.model.url(), Certificate::Valid).await;
        checkout.configure(&format!(
            "[models.default]\nprovider = '{}'\nmodel = '{model}'\ncommand = {:?}\nbase_url = '{url}'",
            cli.provider(),
            cli.program(),
        ));

        let gaps = checkout.review(&["--depth", "quick"]).await.exits(3).json()["gaps"].to_string();

        assert_eq!(checkout.model.calls(), 0, "{cli:?}");
        // Codex says only that the connection failed.
        if cli != Cli::Codex {
            assert_says(&gaps, &["cannot connect to the model's provider", "ca_file"]);
        }
    }
}
