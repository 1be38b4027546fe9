//! Whole reviews through a real LiteLLM proxy, which translates Chat Completions for the scripted model.

use std::fs::{self, File};
use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};
use tokio::process::{Child, Command};
use tokio::time::{Instant, sleep};

use super::python;
use crate::providers::{gaps, review};
use crate::support::model::{API_KEY, Delivery, Model, Request};
use crate::support::samples::{sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Answer, Checkout, ToolCall, Wire, assert_says, http_client};

const PROXY_KEY: &str = "sk-key-of-the-proxy";
const START_TIMEOUT: Duration = Duration::from_secs(180);

/// Starts the proxy, and returns its address once it answers.
async fn start_proxy(model: &Model, home: &Path) -> (Child, String) {
    let route = |name: &str, id: &str, path: &str| {
        let upstream = json!({ "model": id, "api_base": format!("{}{path}", model.url), "api_key": API_KEY });
        json!({ "model_name": name, "litellm_params": upstream })
    };
    let settings = json!({
        "model_list": [
            route("claude-sonnet-5-5", "anthropic/claude-sonnet-5-5", ""),
            route("local-model", "openai/local-model", "/v1"),
        ],
        "router_settings": { "num_retries": 0, "disable_cooldowns": true },
        "general_settings": { "master_key": PROXY_KEY },
    });
    fs::write(home.join("litellm.yaml"), settings.to_string()).unwrap();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
    let log = File::create(home.join("log")).unwrap();
    let mut command = Command::from(python::command("litellm", home));
    command.args(["--config", "litellm.yaml", "--host", "127.0.0.1", "--port", &port]);
    command.env("LITELLM_LOCAL_MODEL_COST_MAP", "True").env("LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS", "True");
    let mut proxy = command.stdout(log.try_clone().unwrap()).stderr(log).kill_on_drop(true).spawn().unwrap();

    let (url, deadline) = (format!("http://127.0.0.1:{port}"), Instant::now() + START_TIMEOUT);
    while http_client().get(format!("{url}/health/liveliness")).send().await.is_err() {
        let is_starting = proxy.try_wait().unwrap().is_none() && Instant::now() < deadline;
        assert!(is_starting, "LiteLLM did not start: {}", fs::read_to_string(home.join("log")).unwrap());
        sleep(Duration::from_millis(200)).await;
    }
    (proxy, url)
}

/// Runs a review that reads files and finds the injection, and returns its report and the requests behind the proxy.
async fn review_with_tools(checkout: &Checkout) -> (Value, Vec<Request>) {
    let before = checkout.model.calls();
    checkout.model.forget_script();
    checkout.model.finds("code-reviewer", sql_injection());
    checkout.model.answers_times("code-reviewer", 2, ToolCall::read_file("shop/db.py"));

    let report = checkout.review(&[]).await.exits(1).json();

    let requests = checkout.model.requests().split_off(before);
    assert_eq!(report["findings"][0]["title"], sql_injection().title);
    assert_eq!(report["gaps"], json!([]));
    assert!(requests.iter().all(Request::is_streamed));
    assert!(requests.iter().flat_map(|it| &it.tool_results).any(|result| result.contains("sqlite3.connect")));
    let sum = |count: fn(&Request) -> u64| json!(requests.iter().map(count).sum::<u64>());
    assert_eq!(report["usage"]["inputTokens"], sum(|request| request.usage.input));
    assert_eq!(report["usage"]["cacheReadTokens"], sum(|request| request.usage.cache_read));
    assert_eq!(report["usage"]["cacheWriteTokens"], sum(|request| request.usage.cache_write));
    assert_eq!(report["usage"]["outputTokens"], sum(|request| request.usage.output));
    (report, requests)
}

/// One test, because the proxy takes long to start.
#[tokio::test]
#[ignore = "needs litellm from PyPI"]
async fn reviews_run_through_a_litellm_proxy() {
    let mut checkout = Checkout::of(user_lookup()).await;
    let home = tempfile::tempdir().unwrap();
    let (_proxy, url) = start_proxy(&checkout.model, home.path()).await;
    checkout.configure(&checkout.model.settings("default", Wire::Chat));
    checkout.configure(&format!("models.default = {{ base_url = '{url}', api_key = '{PROXY_KEY}' }}"));

    let (_, requests) = review_with_tools(&checkout).await;
    assert!(requests.iter().all(|request| request.wire == Wire::Chat));

    checkout.configure("models.default = { model = 'claude-sonnet-5-5', effort = 'low' }");
    let (report, requests) = review_with_tools(&checkout).await;
    println!("Claude through LiteLLM: {}", report["usage"]);
    assert!(requests.iter().all(|request| request.body["output_config"]["effort"] == "low"));
    let turns: Vec<_> = requests.iter().filter(|request| request.role == "code-reviewer").collect();
    assert!(turns[0].usage.cache_read > 0);
    assert_eq!(turns[2].usage.cache_read, turns[1].usage.prompt());

    checkout.model.answers(ANY_ROLE, Answer::Overflow);
    assert_says(&gaps(&checkout).await, &["context_tokens"]);

    checkout.model.answers(ANY_ROLE, Answer::Refusal);
    assert_says(&gaps(&checkout).await, &["refused"]);

    checkout.model.forget_script();
    checkout.model.delivers(|request| (request.role == "bugs").then_some(Delivery::Breaks));
    review(&checkout).await.exits(3);
}
