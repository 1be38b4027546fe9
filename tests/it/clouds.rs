//! Bedrock, Vertex and Azure: their routes, their keys and their standard credentials.

mod credentials;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use serde_json::{Value, json};

use crate::support::cloud::{self, Cloud, KEY, Kind};
use crate::support::program::{Output, Program};
use crate::support::samples::{parameterise, sql_injection, user_lookup};
use crate::support::tls::Authority;
use crate::support::{Checkout, ToolCall, assert_says};

const CLAUDES: [(Kind, &str); 3] = [
    (Kind::Bedrock, "eu.anthropic.claude-sonnet-5-5"),
    (Kind::Vertex, "claude-sonnet-5-5"),
    (Kind::Azure, "claude-sonnet-5-5"),
];

/// A checkout whose reviewer reads a file and then finds a blocker. The machine has an identity in the cloud.
async fn on(kind: Kind, model: &str) -> (Checkout, Cloud) {
    let mut checkout = Checkout::of(user_lookup()).await;
    let cloud = Cloud::start(kind, &checkout.model).await;
    cloud.configure(&mut checkout.program, model);
    checkout.model.calls_first("bugs", vec![ToolCall::read_file("shop/db.py")]);
    checkout.model.finds("bugs", sql_injection());
    (checkout, cloud)
}

async fn claude_on(kind: Kind) -> (Checkout, Cloud) {
    on(kind, CLAUDES.iter().find(|(theirs, _)| *theirs == kind).unwrap().1).await
}

async fn review(checkout: &Checkout) -> Output {
    checkout.review(&["--agents", "bugs"]).await
}

async fn assert_reviews(checkout: &Checkout, cloud: &Cloud) {
    let output = review(checkout).await;
    assert_eq!(cloud.state().refusals, [""; 0]);
    let report = output.exits(1).json();
    assert_eq!(
        (&report["findings"][0]["title"], &report["gaps"]),
        (&json!(sql_injection().title), &json!([]))
    );
}

/// Why the review is incomplete.
async fn gaps(checkout: &Checkout) -> String {
    review(checkout).await.exits(3).json()["gaps"].to_string()
}

/// Writes a file in the program's home, and gives its path.
fn write(program: &Program, name: &str, text: &str) -> String {
    let file = program.home().join(name);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(&file, text).unwrap();
    file.to_str().unwrap().to_owned()
}

fn write_script(program: &Program, name: &str, script: &str) -> String {
    let file = write(program, name, &format!("#!/bin/sh\n{script}\n"));
    fs::set_permissions(&file, fs::Permissions::from_mode(0o755)).unwrap();
    file
}

#[tokio::test]
async fn every_route_carries_a_review_with_a_key_and_with_the_machines_identity() {
    let dated = "?api-version=2024-10-21";
    for (kind, model, query, route) in [
        (Kind::Bedrock, "eu.anthropic.claude-sonnet-5-5", "", "/anthropic/v1/messages"),
        (Kind::Bedrock, "eu.openai.gpt-6.1-sol", "", "/openai/v1/responses"),
        (Kind::Bedrock, "openai.gpt-oss-120b-1:0", "", "/openai/v1/chat/completions"),
        (Kind::Vertex, "claude-sonnet-5-5", "", "/publishers/anthropic/models/claude-sonnet-5-5:"),
        (Kind::Vertex, "gemini-3.8-flash", "", "/publishers/google/models/gemini-3.8-flash:"),
        (Kind::Vertex, "gpt-6.1-sol", "", "/publishers/openai/v1/responses"),
        (Kind::Vertex, "qwen/qwen3-coder-maas", "", "/endpoints/openapi/chat/completions"),
        (Kind::Azure, "claude-sonnet-5-5", "", "/anthropic/v1/messages"),
        (Kind::Azure, "gpt-6.1-sol", "", "/openai/v1/responses"),
        (Kind::Azure, "house", "", "/openai/v1/chat/completions"),
        (Kind::Azure, "gpt-6.1-sol", dated, "/openai/deployments/gpt-6.1-sol/chat/completions"),
    ] {
        let (mut checkout, cloud) = on(kind, model).await;
        checkout.configure(&format!("models.default.base_url = '{}{query}'", cloud.url));

        assert_reviews(&checkout, &cloud).await;
        assert_eq!(cloud.state().tokens.len(), 1, "{model} on {kind:?}: one token serves all calls");

        checkout.configure(&format!("[models.default]\napi_key = '{KEY}'\nstream = false"));
        assert_reviews(&checkout, &cloud).await;

        let state = cloud.state();
        assert_eq!(state.tokens.len(), 1, "{model} on {kind:?}: a key needs no token");
        let is_streamed =
            |call: &cloud::Call| call.json()["stream"] == true || call.query().contains_key("alt");
        assert!(
            is_streamed(&state.calls[0]) && !is_streamed(state.calls.last().unwrap()),
            "{model} on {kind:?}"
        );
        assert!(state.calls.iter().all(|call| call.uri.path().contains(route)), "{:?}", state.calls[0].uri);
    }
}

#[tokio::test]
async fn like_or_api_chooses_the_format_for_a_deployments_name() {
    for (setting, route) in
        [("like = 'claude-sonnet-5-5'", "/anthropic/v1/messages"), ("api = 'openai'", "/openai/v1/responses")]
    {
        let (mut checkout, cloud) = on(Kind::Azure, "reviews-prod").await;
        checkout.configure(&format!("models.default.{setting}"));

        assert_reviews(&checkout, &cloud).await;

        let call = cloud.state().calls.remove(0);
        assert_eq!((call.uri.path(), &call.json()["model"]), (route, &json!("reviews-prod")));
    }
}

#[tokio::test]
async fn checking_the_settings_loads_no_credentials() {
    for (kind, model) in CLAUDES {
        let (checkout, cloud) = on(kind, model).await;

        checkout.run(&["config", "check"]).await.exits(0);
        checkout.plan(&[]).await.exits(0);

        assert_eq!(cloud.state().tokens.len(), 0);
    }
}

const EXTRAS: &str = "
    [models.default]
    headers = { X-Team = 'two  words', anthropic-beta = 'operators-beta' }
    extra_body = { metadata = { user_id = 'tribunal' }, max_tokens = 5000, stop_sequences = ['é'] }
    remove_from_body = ['system.cache_control', 'no.such.key']
";

#[tokio::test]
async fn headers_and_changes_to_the_body_are_made_before_signing() {
    let (mut checkout, cloud) = claude_on(Kind::Bedrock).await;
    checkout.configure(EXTRAS);
    checkout.program.set_env("TRIBUNAL_MODELS__DEFAULT__HEADERS__X_GATEWAY_KEY", "key-of-the-gateway");

    assert_reviews(&checkout, &cloud).await;

    for call in &cloud.state().calls {
        assert_eq!(call.header("x-team"), Some("two  words"));
        assert_eq!(call.header("x-gateway-key"), Some("key-of-the-gateway"));
        assert!(call.header("anthropic-beta").unwrap().ends_with("operators-beta"));
        let body = call.json();
        assert_eq!((&body["metadata"]["user_id"], &body["max_tokens"]), (&json!("tribunal"), &json!(5000)));
        assert!(body["system"][0]["text"].is_string() && body["system"][0]["cache_control"].is_null());
    }
}

#[tokio::test]
async fn a_local_gate_sees_no_cloud_credentials() {
    let mut checkout = Checkout::to_fix("[fix]\ntest = 'env >\"$SEEN\"'").await;
    let seen = checkout.program.home().join("seen");
    checkout.program.set_env("SEEN", seen.to_str().unwrap());
    let names = [
        "AWS_SECRET_ACCESS_KEY",
        "AWS_SESSION_TOKEN",
        "GOOGLE_APPLICATION_CREDENTIALS",
        "AZURE_CLIENT_SECRET",
    ];
    names.iter().for_each(|name| checkout.program.set_env(name, "secret-of-a-cloud"));
    checkout.model.fixes(vec![vec![parameterise()]]);

    checkout.run(&["fix", "--branch", "fixed"]).await.exits(0);

    let seen = fs::read_to_string(seen).unwrap();
    assert!(seen.contains("SEEN=") && !seen.contains("secret-of-a-cloud"), "{seen}");
}

/// Makes the model a stand-in for Claude Code, which runs `script`.
fn use_stand_in(checkout: &mut Checkout, cloud: &str, script: &str) {
    let command = write_script(&checkout.program, "claude", &format!("cat >/dev/null\n{script}"));
    checkout.configure(&format!(
        "[models.default]\nprovider = 'claude-code'\ncloud = '{cloud}'\ncommand = {command:?}"
    ));
}

#[tokio::test]
async fn a_coding_cli_gets_only_a_short_lived_credential_which_is_scrubbed() {
    for (kind, name, variable) in [
        (Kind::Bedrock, "bedrock", "AWS_BEARER_TOKEN_BEDROCK"),
        (Kind::Vertex, "vertex", "ANTHROPIC_CUSTOM_HEADERS"),
        (Kind::Azure, "azure", "ANTHROPIC_FOUNDRY_AUTH_TOKEN"),
    ] {
        let (mut checkout, _cloud) = claude_on(kind).await;
        let seen = checkout.program.home().join("seen");
        use_stand_in(
            &mut checkout,
            name,
            &format!("env >{seen:?}; echo \"I was given ${variable}\" >&2; exit 1"),
        );
        checkout.program.set_env("ANTHROPIC_API_KEY", "long-lived-key-of-the-maker");
        checkout.program.set_env("AWS_ACCESS_KEY_ID", cloud::ACCESS_KEY_ID);
        checkout.program.set_env("AWS_SECRET_ACCESS_KEY", cloud::SECRET_ACCESS_KEY);

        let gaps = gaps(&checkout).await;

        assert_says(&gaps, &["I was given", "[redacted]"]);
        assert!(!gaps.contains("short-lived/token") && !gaps.contains("bedrock-api-key-"), "{gaps}");
        let seen = fs::read_to_string(seen).unwrap();
        for secret in ["long-lived-key", cloud::SECRET_ACCESS_KEY, "IDENTITY_"] {
            assert!(!seen.contains(secret), "{seen}");
        }
    }
}

/// Signs each request again at its own time, and makes a short-term key as AWS's generator does.
const BOTOCORE: &str = r#"
import base64, datetime, json, sys, urllib.parse
import botocore.auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

job = json.load(sys.stdin)

def sign(signer, request, key_id, token, time, **options):
    botocore.auth.get_current_datetime = lambda *_, **__: datetime.datetime.strptime(time, "%Y%m%dT%H%M%SZ")
    signer(Credentials(key_id, job["secret"], token), "bedrock", job["region"], **options).add_auth(request)
    return request

def header_of(sent):
    headers = dict(sent["headers"])
    key_id = headers.pop("authorization").split("Credential=")[1].split("/")[0]
    token, time = headers.pop("x-amz-security-token"), headers.pop("x-amz-date")
    request = AWSRequest("POST", sent["url"], headers, sent["body"].encode(), sent["query"])
    return sign(botocore.auth.SigV4Auth, request, key_id, token, time).headers["Authorization"]

def query_of(url):
    return dict(urllib.parse.parse_qsl(url.split("?")[1]))

ours = query_of(base64.b64decode(job["key"].removeprefix("bedrock-api-key-")).decode())
request = AWSRequest("POST", "https://bedrock.amazonaws.com/", params={"Action": "CallWithBearerToken"})
sign(botocore.auth.SigV4QueryAuth, request, ours["X-Amz-Credential"].split("/")[0], ours["X-Amz-Security-Token"],
     ours["X-Amz-Date"], expires=int(ours["X-Amz-Expires"]))
json.dump({"headers": [header_of(sent) for sent in job["requests"]],
           "our_key": ours, "their_key": query_of(request.url + "&Version=1")}, sys.stdout)
"#;

#[tokio::test]
#[ignore = "needs botocore"]
async fn our_signatures_equal_botocores() {
    let (mut checkout, cloud) = claude_on(Kind::Bedrock).await;
    let key_file = checkout.program.home().join("key");
    use_stand_in(&mut checkout, "bedrock", &format!("printf %s \"$AWS_BEARER_TOKEN_BEDROCK\" >{key_file:?}"));
    review(&checkout).await.exits(3);
    cloud.configure(&mut checkout.program, "eu.anthropic.claude-sonnet-5-5");
    checkout.configure(EXTRAS);
    checkout.configure(&format!("models.default.base_url = '{}?team=a%20b%2Fc&cost-centre=7'", cloud.url));
    assert_reviews(&checkout, &cloud).await;
    let calls = cloud.state().calls.clone();
    // The HTTP client adds these after signing.
    let unsigned = ["host", "accept", "accept-encoding", "user-agent", "content-length"];
    let as_json = |call: &cloud::Call| {
        let names = call.headers.keys().map(|name| name.as_str()).filter(|name| !unsigned.contains(name));
        let headers: Value = names.map(|name| (name, call.header(name))).collect();
        let (url, body) = (format!("{}{}", cloud.url, call.uri.path()), str::from_utf8(&call.body).unwrap());
        json!({ "url": url, "query": call.query(), "headers": headers, "body": body })
    };
    let job = json!({
        "secret": cloud::SECRET_ACCESS_KEY, "region": cloud::REGION, "key": fs::read_to_string(key_file).unwrap(),
        "requests": Vec::from_iter(calls.iter().map(as_json)),
    });
    let mut python =
        std::process::Command::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("target/python/bin/python"));
    python.env_clear().args(["-c", BOTOCORE]);

    let theirs = Output::of(python, job.to_string().as_bytes()).await.exits(0).json();

    assert!(calls.len() >= 3 && calls[0].query().len() == 2);
    assert_eq!(
        theirs["headers"],
        json!(Vec::from_iter(calls.iter().map(|call| call.header("authorization"))))
    );
    assert!(theirs["our_key"]["X-Amz-Signature"].is_string());
    assert_eq!(theirs["our_key"], theirs["their_key"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_sandbox_hides_cloud_credentials_even_in_a_folder_that_it_shows() {
    let mut world = crate::support::World::to_fix("", "[fix]").await;
    let program = &mut world.service.program;
    let mut files =
        [".aws/credentials", ".config/gcloud/credentials.db", ".azure/msal_token_cache.json", "account.json"]
            .map(|name| write(program, name, "secret-of-a-cloud\n"))
            .to_vec();
    program.set_env("GOOGLE_APPLICATION_CREDENTIALS", &files[3]);
    files.push(write(program, "toolchain", "a toolchain\n"));
    let shown = format!("sandbox.read_paths = [{:?}]", program.home());
    program.configure(&shown);
    world.restart().await;
    let pull = world.blocked_pull().await;
    world.adopt_settings(&format!("[fix]\nenabled = true\ntest = 'cat {}; false'", files.join(" ")));
    world.model.fixes(vec![vec![parameterise()]]);

    let answer = pull.command("author", "/tribunal fix").await;

    assert!(answer.contains("a toolchain") && !answer.contains("secret-of-a-cloud"), "{answer}");
}

#[tokio::test]
async fn every_example_in_the_manual_is_valid() {
    let page = fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/providers.md")).unwrap();
    let examples: Vec<_> =
        page.split("```toml\n").skip(1).map(|rest| rest.split_once("```").unwrap().0).collect();
    assert!(examples.len() >= 20);
    for example in examples {
        let program = Program::new();
        let file = write(&program, "tribunal.toml", example);
        write(&program, "model-key.txt", KEY);
        write(&program, "company-ca.pem", &Authority::new("Company CA").pem);

        let output = Output::of(program.command(&["config", "check", "--config", &file]), b"").await;

        assert_eq!(output.code, 0, "{example}\n{}", output.stderr);
    }
}
