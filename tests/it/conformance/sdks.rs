//! Requests to models, against the types in the SDKs of Anthropic, OpenAI and Google.

use serde_json::{Value, json};

use super::python;
use crate::providers::{review, speaking};
use crate::support::program::Output;
use crate::support::samples::sql_injection;
use crate::support::{Answer, ToolCall, Wire};

/// A review's requests, with an effort, shared notes, prose, a good call and a failed one.
async fn requests(wire: Wire, stream: bool) -> Vec<Value> {
    let mut checkout = speaking(wire).await;
    checkout.configure(&format!("models.default = {{ effort = 'high', stream = {stream} }}"));
    if wire == Wire::Chat {
        // `reasoning_content` is not OpenAI's, so here the model does not reason.
        checkout.configure("models.default.model = 'gpt-6.1-sol'");
    } else {
        checkout.model.reasons();
    }
    checkout.model.finds("pre-audit", sql_injection());
    checkout.model.script(|request| match (request.role.as_str(), request.turn) {
        ("bugs", 0) => Some(Answer::Calls(["shop/db.py", "missing.py"].map(ToolCall::read_file).into())),
        ("bugs", 1) => Some(Answer::Prose("Let me think.".into())),
        _ => None,
    });

    review(&checkout).await.exits(1);

    assert_eq!(checkout.model.requests_by("bugs").len(), 3);
    checkout.model.requests().into_iter().map(|request| request.body).collect()
}

/// A copy of `body` for each depth, with a key there that no maker knows.
fn with_unknown_keys(wire: Wire, body: &Value) -> [Value; 4] {
    let places = match wire {
        Wire::Anthropic => ["", "/tools/0", "/output_config", "/messages/0/content/0/cache_control"],
        Wire::Responses => ["", "/tools/0", "/reasoning", "/input/0/content/0/prompt_cache_breakpoint"],
        Wire::Chat => {
            ["", "/tools/0/function", "/messages/1", "/messages/1/content/0/prompt_cache_breakpoint"]
        }
        Wire::Gemini => ["", "/tools/0", "/generationConfig/thinkingConfig", "/contents/0/parts/0"],
    };
    places.map(|place| {
        let mut body = body.clone();
        body.pointer_mut(place).unwrap_or_else(|| panic!("{wire:?} sends no {place}"))["unknown"] = json!(1);
        body
    })
}

#[tokio::test]
#[ignore = "needs anthropic, openai and google-genai from PyPI"]
async fn requests_satisfy_the_makers_sdk_types() {
    let (mut valid, mut invalid) = (Vec::new(), Vec::new());
    for wire in Wire::ALL {
        let bodies = [requests(wire, true).await, requests(wire, false).await].concat();
        let labelled = |body: Value| json!([format!("{wire:?}"), body]);
        invalid.extend(with_unknown_keys(wire, &bodies[0]).map(labelled));
        valid.extend(bodies.into_iter().map(labelled));
    }
    let home = tempfile::tempdir().unwrap();
    let mut command = python::command("python", home.path());
    command.args(["-c", include_str!("validate_requests.py")]);

    let input = json!([&valid[..], &invalid[..]].concat()).to_string();
    let problems = Output::of(command, input.as_bytes()).await.exits(0).json();

    let (of_valid, of_invalid) = problems.as_array().unwrap().split_at(valid.len());
    println!("{} requests were checked, and {} with an unknown key", of_valid.len(), of_invalid.len());
    assert!(of_valid.iter().all(Value::is_null), "{of_valid:#?}");
    assert_eq!(of_invalid.iter().filter(|problem| problem.is_string()).count(), 16, "{of_invalid:#?}");
}
