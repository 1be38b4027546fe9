//! Starting the service on a machine where nothing has been set up.

use crate::support::github::sign;
use crate::support::program::Program;
use crate::support::{Service, http_client};

async fn get(service: &Service, path: &str) -> (u16, String) {
    let response = http_client().get(format!("{}{path}", service.url())).send().await.unwrap();
    (response.status().as_u16(), response.text().await.unwrap())
}

async fn unconfigured() -> Service {
    let mut program = Program::new();
    program.set_env("TRIBUNAL_LISTEN", "127.0.0.1:0");
    let service = Service::new(program);
    service.start().await;
    service
}

#[tokio::test]
async fn an_unconfigured_service_stays_up_on_sqlite_and_says_what_is_missing() {
    let service = unconfigured().await;

    assert_eq!(get(&service, "/healthz").await.0, 200);
    let (status, reasons) = get(&service, "/readyz").await;

    assert_eq!(status, 503);
    for missing in ["github.app_id", "github.private_key_file", "github.webhook_secret", "ANTHROPIC_API_KEY"]
    {
        assert!(reasons.contains(missing), "{reasons}");
        assert!(service.log().contains(missing), "{missing}");
    }
    assert!(service.data_dir().join("tribunal.db").exists());
    assert!(service.terminate().await.success());
}

#[tokio::test]
async fn without_a_webhook_secret_no_delivery_is_acknowledged() {
    let service = unconfigured().await;
    let ping = http_client()
        .post(format!("{}/webhook", service.url()))
        .header("x-github-event", "ping")
        .header("x-github-delivery", "1")
        .header("x-hub-signature-256", sign("", b"{}"));

    let response = ping.json(&serde_json::json!({})).send().await.unwrap();

    assert_eq!(response.status(), 503);
    assert!(response.text().await.unwrap().contains("github.webhook_secret"));
}

#[tokio::test]
async fn a_mistyped_log_level_is_reported_and_silences_nothing() {
    let mut program = Program::new();
    program.set_env("TRIBUNAL_LISTEN", "127.0.0.1:0");
    program.set_env("TRIBUNAL_LOG", "warning");
    let service = Service::new(program);

    service.start().await;

    assert!(service.log().contains("\"warning\" is not a level"), "{}", service.log());
}
