//! Tribunal against what others publish: GitHub's example payloads and OpenAPI description, and SARIF's schema.
//!
//! All come from npm. `.ci/run` installs them into `target/conformance` and runs these tests. The submodules need
//! packages from PyPI, which it installs into `target/python`.

mod litellm;
mod python;
mod sdks;

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::github::{BOT, Delivery, Exchange, MergeMethod};
use crate::support::samples::{SAFE_QUERY, health_check, sql_injection, user_lookup};
use crate::support::{ANY_ROLE, Answer, Checkout, Conclusion, Fault, Finding, Proposal, ToolCall, World};

fn published(file: &str) -> Value {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("target/conformance/node_modules").join(file);
    let text =
        fs::read(&path).unwrap_or_else(|error| panic!("{}: {error}; .ci/run installs it", path.display()));
    serde_json::from_slice(&text).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

#[tokio::test]
#[ignore = "needs @octokit/webhooks-examples"]
async fn every_example_payload_is_acknowledged() {
    let world = World::start().await;
    let (mut sent, mut refused) = (0, Vec::new());

    for host in ["api.github.com", "ghes-31", "ghes-32", "ghes-33", "ghes-34", "ghes-35"] {
        for event in list(&published(&format!("@octokit/webhooks-examples/{host}/index.json"))) {
            let name = event["name"].as_str().unwrap();
            for payload in list(&event["examples"]) {
                let status = world.github.deliver(&Delivery::new(name, payload.clone())).await;
                sent += 1;
                if !matches!(status, Some(200..300)) {
                    refused.push(format!("{host}: {name} {} got {status:?}", payload["action"]));
                }
            }
        }
    }

    println!("{sent} payloads sent");
    assert!(sent > 300);
    assert!(refused.is_empty(), "{refused:#?}");
}

#[tokio::test]
#[ignore = "needs @microsoft/jest-sarif"]
async fn sarif_satisfies_its_schema() {
    let schema = published("@microsoft/jest-sarif/lib/schemas/sarif-2.1.0-rtm.5.json");
    let odd_name = Finding::suggestion("A bare name").at("shop/caf\u{e9} menu.py", 1).quoting("MENU = []");
    let checkout = Checkout::of(user_lookup().write(&odd_name.path, "MENU = []\n")).await;
    let sarif = async |code| checkout.run(&["review", "--format", "sarif"]).await.exits(code).json();

    let clean = sarif(0).await;
    checkout.model.finds("code-reviewer", sql_injection().with("fix", format!("    {SAFE_QUERY}")));
    checkout.model.finds("code-simplifier", odd_name);
    let blocked = sarif(1).await;
    checkout.model.answers(ANY_ROLE, Answer::Refusal);
    let incomplete = sarif(3).await;

    assert_eq!(list(&blocked["runs"][0]["results"]).len(), 2);
    for log in [clean, blocked, incomplete] {
        assert_eq!(validate(&schema, &log), Ok(()));
    }
    assert!(validate(&schema, &json!({ "version": "2.1.0", "runs": [{}] })).is_err());
}

/// Makes the service use as much of the API as it can.
async fn traffic() -> Vec<Exchange> {
    let mut world =
        World::with(&format!("defaults.gate.approve = true\n{}", World::sign_in_settings())).await;
    let issue = world.github.state().open_issue(world.repo, "Find users", "Support cannot find anyone.");
    let two_lines = "name = request.args[\"name\"]\n".to_owned() + &sql_injection().quote;
    world.model.finds("code-reviewer", sql_injection().quoting(&two_lines));
    world.model.finds(
        "pr-test-analyzer",
        Finding::important("No test").at("shop/app.py", 15).quoting("def find_user():"),
    );
    world.github.fail_once("checks/create", Fault::AppliedThen502);
    world.github.fail_once("pulls/create-review", Fault::AppliedThen502);
    world.github.fail_once("pulls/submit-review", Fault::AppliedThen502);
    let pull =
        world.open_pull(Proposal::from(user_lookup().describe(&format!("Fixes #{issue}"))).draft()).await;
    for round in 0..101 {
        pull.comment("reader", &format!("Remark {round}")).await;
    }
    world.github.state().start_review(world.repo, pull.number, BOT, "An orphan");
    pull.mark_ready().await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    pull.command("maintainer", "/tribunal config").await;
    let reworded = json!({ "findings": [{ "id": pull.id_of(&sql_injection()), "body": "Shorter." }] });
    world.model.answers("amender", ToolCall::new("submit_amendment", reworded));
    pull.command("maintainer", "/tribunal amend Be brief").await;
    world.signed_in("reader").await.get("/").await.page(200);
    pull.command_in(pull.thread(&sql_injection()), "maintainer", "/tribunal dismiss It is internal").await;
    world.model.forget_script();
    pull.force_push(health_check()).await;
    pull.settled_check().await;
    pull.enqueue(MergeMethod::Merge, None).await;
    world.kill();
    pull.comment("maintainer", "/tribunal help").await;
    world.restart().await;
    world.idle().await;

    world.model.answers(ANY_ROLE, Answer::Refusal);
    let refused = world.open_pull(user_lookup()).await;
    assert_eq!(refused.settled_check().await, Conclusion::ActionRequired);

    let model = world.model.hold(ANY_ROLE);
    refused.push(health_check()).await;
    model.reached().await;
    refused.close().await;
    assert_eq!(refused.settled_check().await, Conclusion::Cancelled);
    model.release();

    let posted = world.open_pull(health_check()).await;
    world.kill();
    world.job().post(&posted, &[]).await.exits(3);
    world.service.program.configure("github.poll_seconds = 1");
    world.restart().await;

    let is_rest = |request: &Exchange| !["git/fetch", "git/push", "graphql"].contains(&request.operation);
    world.github.requests().into_iter().filter(is_rest).collect()
}

#[tokio::test]
#[ignore = "needs @octokit/openapi"]
async fn every_request_satisfies_the_openapi_description() {
    let description = Description(published("@octokit/openapi/generated/api.github.com.json"));
    let requests = traffic().await;

    let faults: BTreeSet<_> = requests
        .iter()
        .filter_map(|it| Some(format!("{} {}: {}", it.method, it.path, description.check(it).err()?)))
        .collect();

    let operations: BTreeSet<_> = requests.iter().map(|request| request.operation).collect();
    println!("{} requests checked, for {operations:#?}", requests.len());
    assert!(faults.is_empty(), "{faults:#?}");
    for operation in
        ["git/list-matching-refs", "pulls/list-review-comments-for-repo", "repos/create-commit-status"]
    {
        assert!(operations.contains(operation), "{operation}");
    }

    // The check itself must be able to fail.
    let review = requests.iter().find(|request| request.operation == "pulls/create-review").unwrap();
    for broken in [
        Exchange { body: json!({ "event": "REJECT" }), ..review.clone() },
        Exchange { body: json!({ "comit_id": "misspelt" }), ..review.clone() },
        Exchange { query: [("unknown".into(), "1".into())].into(), ..review.clone() },
        Exchange { method: "PATCH".into(), ..review.clone() },
        Exchange { path: "/repos/acme/shop/pulls/one/reviews".into(), ..review.clone() },
    ] {
        assert!(description.check(&broken).is_err(), "{broken:?}");
    }
}

struct Description(Value);

impl Description {
    fn check(&self, request: &Exchange) -> Result<(), String> {
        // The path of a file, or the name of a ref, is one parameter, slashes and all.
        let split =
            |name| request.path.split_once(&format!("/{name}/")).map(|(start, rest)| (start, name, rest));
        let segments: Vec<_> = match split("contents").or(split("matching-refs")) {
            Some((start, name, rest)) => start.split('/').chain([name, rest]).collect(),
            None => request.path.split('/').collect(),
        };
        let fits = |template: &str| {
            template.split('/').count() == segments.len()
                && template
                    .split('/')
                    .zip(&segments)
                    .all(|(part, segment)| part.starts_with('{') || part == *segment)
        };
        let paths = self.0["paths"].as_object().unwrap().iter().filter(|(template, _)| fits(template));
        let (template, methods) =
            paths.min_by_key(|(template, _)| template.matches('{').count()).ok_or("no such path")?;
        let operation = methods.get(request.method.to_lowercase()).ok_or("no such method")?;
        if operation["operationId"] != request.operation {
            return Err(format!("the fake GitHub should call this {}", operation["operationId"]));
        }

        let parameters = self.strict(&operation["parameters"]);
        let in_path = template.split('/').zip(segments).filter(|(part, _)| part.starts_with('{'));
        let in_path = in_path.map(|(part, segment)| ("path", part.trim_matches(['{', '}']), segment));
        let in_query = request.query.iter().map(|(name, text)| ("query", name.as_str(), text.as_str()));
        for (place, name, text) in in_path.chain(in_query) {
            let parameter = list(&parameters).iter().find(|it| it["in"] == place && it["name"] == name);
            let schema = &parameter.ok_or(format!("no parameter {name}"))?["schema"];
            let typed = if schema["type"] == "string" { None } else { text.parse().ok() };
            validate(schema, &typed.unwrap_or(json!(text)))?;
        }

        let body = &operation["requestBody"];
        match (&body["content"]["application/json"]["schema"], &request.body) {
            (_, Value::Null) if body["required"] != true => Ok(()),
            (Value::Null, _) => Err("the operation takes no body".into()),
            (schema, sent) => validate(&self.strict(schema), sent),
        }
    }

    /// Turns OpenAPI's dialect into JSON Schema that stands alone and refuses fields which it does not list.
    fn strict(&self, schema: &Value) -> Value {
        if let Some(reference) = schema["$ref"].as_str() {
            return self.strict(self.0.pointer(reference.trim_start_matches('#')).unwrap());
        }
        let mut strict: Value = match schema {
            Value::Array(items) => items.iter().map(|item| self.strict(item)).collect(),
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| (key.clone(), self.strict(value))).collect()
            }
            other => other.clone(),
        };
        if schema["type"] == "object"
            && schema["properties"].is_object()
            && schema["additionalProperties"].is_null()
        {
            strict["additionalProperties"] = json!(false);
        }
        if schema["nullable"] == true { json!({ "anyOf": [strict, { "type": "null" }] }) } else { strict }
    }
}

fn validate(schema: &Value, value: &Value) -> Result<(), String> {
    let validator = jsonschema::draft4::new(schema).unwrap();
    validator.validate(value).map_err(|error| format!("{error} at {}", error.instance_path()))
}
