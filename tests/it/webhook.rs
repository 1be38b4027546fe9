//! The receiver: what it accepts, what it refuses, and that a refusal stores nothing.

use serde_json::{Value, json};

use crate::support::github::{Delivery, WEBHOOK_SECRET, sign};
use crate::support::samples::health_check;
use crate::support::{Conclusion, Proposal, Pull, World, http_client};

const JSON: &str = "application/json";
const FORM: &str = "application/x-www-form-urlencoded";

/// A pull request of which the service has not heard, and the event that would tell it.
async fn unannounced(world: &World, proposal: impl Into<Proposal>) -> (Pull<'_>, Delivery) {
    let (pull, mut events) = world.github.withholding(world.open_pull(proposal)).await;
    (pull, events.remove(0))
}

async fn post(
    world: &World,
    content_type: &str,
    body: impl Into<Vec<u8>>,
    signature: Option<&str>,
) -> (u16, String) {
    let mut request = http_client()
        .post(format!("{}/webhook", world.service.url()))
        .header("content-type", content_type)
        .header("x-github-event", "pull_request")
        .header("x-github-delivery", format!("{:032x}", rand::random::<u128>()));
    if let Some(signature) = signature {
        request = request.header("x-hub-signature-256", signature);
    }
    let response = request.body(body.into()).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn post_signed(world: &World, content_type: &str, body: &[u8]) -> (u16, String) {
    post(world, content_type, body, Some(&sign(WEBHOOK_SECRET, body))).await
}

fn padded(payload: &Value, bytes: usize) -> Vec<u8> {
    let mut body = payload.to_string().into_bytes();
    body.resize(bytes, b' ');
    body
}

async fn assert_nothing_stored(world: &World) {
    assert_eq!(world.database.count("deliveries").await, 0);
    assert_eq!(world.database.count("tasks").await, 0);
}

#[tokio::test]
async fn delivery_and_task_are_stored_before_the_answer() {
    let world = World::start().await;
    let (_, opened) = unannounced(&world, health_check()).await;

    assert_eq!(world.github.deliver(&opened).await, Some(202));

    assert_eq!(world.database.count(&format!("deliveries WHERE id = '{}'", opened.guid)).await, 1);
    assert_eq!(world.database.count("tasks WHERE kind = 'review'").await, 1);
}

#[tokio::test]
async fn a_bad_or_missing_signature_gets_401() {
    let world = World::start().await;
    let body = unannounced(&world, health_check()).await.1.payload.to_string();
    let right = sign(WEBHOOK_SECRET, body.as_bytes());
    let wrong = [
        sign("another secret", body.as_bytes()),
        sign(WEBHOOK_SECRET, format!("{body}\n").as_bytes()),
        right.replace("sha256=", "sha1="),
        right.replace("sha256=", ""),
        right.chars().take(39).collect(),
        "sha256=".into(),
        "sha256=not hexadecimal".into(),
    ];

    for signature in wrong.iter().map(|signature| Some(signature.as_str())).chain([None]) {
        let (status, reason) = post(&world, JSON, body.clone(), signature).await;
        assert_eq!(status, 401, "{signature:?}");
        assert!(reason.to_lowercase().contains("signature"), "{reason}");
    }

    assert_nothing_stored(&world).await;
    assert_eq!(post(&world, JSON, body, Some(&right)).await.0, 202);
}

#[tokio::test]
async fn a_malformed_body_gets_400() {
    let world = World::start().await;
    let mut bad_head = unannounced(&world, health_check()).await.1.payload;
    bad_head["pull_request"]["head"]["sha"] = json!("not a commit");
    let bad_head = bad_head.to_string();

    for (content_type, body) in [
        (JSON, &b""[..]),
        (JSON, b"{\"action\": \"opened\""),
        (JSON, b"\xff\xfe"),
        (JSON, b"{\"action\": \"opened\"}"),
        (JSON, bad_head.as_bytes()),
        (FORM, b"no_payload=1"),
        (FORM, b"payload=%7B"),
    ] {
        let (status, reason) = post_signed(&world, content_type, body).await;
        assert_eq!(status, 400, "{}", String::from_utf8_lossy(body));
        assert!(!reason.trim().is_empty());
    }

    assert_nothing_stored(&world).await;
}

#[tokio::test]
async fn a_body_of_25_mb_is_taken_and_a_larger_one_gets_413() {
    let world = World::start().await;
    let (pull, opened) = unannounced(&world, health_check()).await;

    let (status, reason) = post_signed(&world, JSON, &padded(&opened.payload, (25 << 20) + 1)).await;
    assert_eq!(status, 413);
    assert!(reason.contains("25"), "{reason}");
    assert_nothing_stored(&world).await;

    assert_eq!(post_signed(&world, JSON, &padded(&opened.payload, 25_000_000)).await.0, 202);
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_form_body_starts_a_review() {
    let world = World::start().await;
    let (pull, opened) = unannounced(&world, health_check().describe("100% a+b & c=d, naïvely")).await;
    let form = form_urlencoded::Serializer::new(String::new())
        .append_pair("payload", &opened.payload.to_string())
        .finish();

    assert_eq!(post_signed(&world, FORM, form.as_bytes()).await.0, 202);

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn unknown_events_and_actions_are_acknowledged_and_start_nothing() {
    let world = World::start().await;
    let (_, opened) = unannounced(&world, health_check()).await;
    let with_action = |action: &str| {
        let mut payload = opened.payload.clone();
        payload["action"] = json!(action);
        payload["changes"] = json!({ "title": { "from": "An earlier title" } });
        Delivery::new("pull_request", payload)
    };

    for delivery in [
        Delivery::new("ping", json!({ "zen": "Keep it logically awesome.", "hook_id": 1 })),
        Delivery::new("not_invented_yet", opened.payload.clone()),
        Delivery::new("pull_request", json!({ "action": "not_invented_yet", "pull_request": 7 })),
        with_action("assigned"),
        with_action("labeled"),
        with_action("edited"),
    ] {
        assert!(matches!(world.github.deliver(&delivery).await, Some(200..300)), "{delivery:?}");
    }

    assert_eq!(world.database.count("tasks").await, 0);
}

#[tokio::test]
async fn unknown_fields_a_deleted_fork_and_a_deleted_user_are_no_errors() {
    let world = World::start().await;
    let (pull, mut opened) = unannounced(&world, Proposal::from(health_check()).in_fork()).await;
    opened.payload["not_invented_yet"] = json!({ "nested": [1, null] });
    for field in ["user", "body", "head/repo", "head/user"] {
        *opened.payload["pull_request"].pointer_mut(&format!("/{field}")).unwrap() = Value::Null;
    }
    opened.payload.as_object_mut().unwrap().remove("sender");

    assert_eq!(world.github.deliver(&opened).await, Some(202));

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn an_owner_outside_the_allow_list_gets_no_review() {
    let world = World::with("github.owners = ['another-company']").await;
    let (_, opened) = unannounced(&world, health_check()).await;

    assert!(matches!(world.github.deliver(&opened).await, Some(200..300)));

    assert_eq!(world.database.count("tasks").await, 0);
}
