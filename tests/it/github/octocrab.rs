//! What octocrab does on its own, in each place where `src/github/` replaces it. When one of these tests fails after
//! an upgrade, the code whose comment names it can probably be deleted.

use std::sync::{Arc, Mutex};

use axum::http::Uri;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Json, Router};
use octocrab::models::{self, InstallationId};
use octocrab::service::middleware::base_uri::BaseUriLayer;
use octocrab::service::middleware::reqwest_connector::ReqwestConnector;
use octocrab::{AuthState, EncodingKey, Octocrab, OctocrabBuilder, Page};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::CREATE_TOKEN;
use crate::support::github::{APP_ID, GitHub, Layout, private_key};
use crate::support::{http_client, only};

const NONE: Option<&()> = None;

/// A local server that records each request as `METHOD uri`, followed by ` authorized` if it has credentials.
struct Stub {
    url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Stub {
    /// `respond` gets the server's URL and the request's URI.
    async fn start(respond: impl Fn(&str, &Uri) -> Response + Clone + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let stub = Self { url: url.clone(), requests: Arc::default() };
        let requests = stub.requests.clone();
        let app = Router::new().fallback(move |request: axum::extract::Request| async move {
            let suffix = if request.headers().contains_key("authorization") { " authorized" } else { "" };
            requests.lock().unwrap().push(format!("{} {}{suffix}", request.method(), request.uri()));
            respond(&url, request.uri())
        });
        tokio::spawn(async { axum::serve(listener, app).await });
        stub
    }

    async fn returning(body: Value) -> Self {
        Self::start(move |_, _| Json(body.clone()).into_response()).await
    }

    fn client(&self) -> Octocrab {
        default_client(&self.url)
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

fn default_client(base: &str) -> Octocrab {
    Octocrab::builder().base_uri(base).unwrap().build_with_reqwest(http_client()).unwrap()
}

fn installation_client(github: &GitHub) -> Octocrab {
    let key = EncodingKey::from_rsa_pem(private_key(0).as_bytes()).unwrap();
    let builder = Octocrab::builder().base_uri(&github.api_url).unwrap().app(APP_ID.into(), key);
    let id = InstallationId(github.state().installation.id);
    builder.build_with_reqwest(http_client()).unwrap().installation(id).unwrap()
}

/// Empty pages, each linking to the next, up to `last`.
async fn paginated(last: u32) -> Stub {
    Stub::start(move |url, uri| {
        let page = uri.query().and_then(|query| query.strip_prefix("page=")?.parse().ok()).unwrap_or(1);
        let link = format!("<{url}{}?page={}>; rel=\"next\"", uri.path(), page + 1);
        ((page < last).then_some([("link", link)]), Json(json!([]))).into_response()
    })
    .await
}

fn decoding_error<T: DeserializeOwned>(json: Value) -> String {
    let error = serde_path_to_error::deserialize::<_, T>(json).err().unwrap();
    format!("{}: {}", error.path(), error.inner())
}

#[tokio::test]
async fn installation_tokens_have_all_permissions() {
    let github = GitHub::start(Layout::DotCom).await;

    installation_client(&github).installation_token().await.unwrap();

    let state = github.state();
    assert_eq!(only(state.tokens.clone()).permissions, state.installation.permissions);
}

#[tokio::test]
async fn concurrent_requests_each_create_a_token() {
    let github = GitHub::start(Layout::DotCom).await;
    let client = installation_client(&github);

    tokio::try_join!(client.installation_token(), client.installation_token()).unwrap();

    assert_eq!(github.requests_to(CREATE_TOKEN).len(), 2);
}

#[tokio::test]
async fn redirects_leave_the_origin_and_turn_a_post_into_a_get() {
    let other = Stub::returning(json!({})).await;
    let location = format!("{}/moved", other.url);
    let stub = Stub::start(move |_, _| {
        (http::StatusCode::MOVED_PERMANENTLY, Redirect::permanent(&location)).into_response()
    })
    .await;

    let _: Value = stub.client().post("/reviews", Some(&json!({}))).await.unwrap();

    assert_eq!(other.requests(), ["GET /moved"]);
}

/// Only `new_empty` accepts layers, and with it octocrab sends credentials to no host but api.github.com.
#[tokio::test]
async fn absolute_links_lose_their_credentials() {
    let stub = paginated(2).await;
    let Ok(client) = OctocrabBuilder::new_empty()
        .with_service(ReqwestConnector::new(http_client()))
        .with_layer(&BaseUriLayer::new(stub.url.parse().unwrap()))
        .with_auth(AuthState::AccessToken { token: "token".into() })
        .build();

    client.all_pages::<Value>(client.get("/list", NONE).await.unwrap()).await.unwrap();

    assert_eq!(stub.requests(), ["GET /list authorized", "GET /list?page=2"]);
}

#[tokio::test]
async fn all_pages_has_no_limit() {
    let stub = paginated(201).await;
    let client = stub.client();

    client.all_pages::<Value>(client.get("/list", NONE).await.unwrap()).await.unwrap();

    assert_eq!(stub.requests().len(), 201);
}

#[tokio::test]
async fn listing_deliveries_loses_the_cursor() {
    let stub = paginated(2).await;

    // A `Vec` has no place for the link to the next page.
    let _: Vec<_> = stub.client().apps().webhook_deliveries().send().await.unwrap();

    assert_eq!(stub.requests().len(), 1);
}

#[tokio::test]
async fn page_rejects_check_runs_and_statuses() {
    for (key, is_known) in [("repositories", true), ("check_runs", false), ("statuses", false)] {
        let stub = Stub::returning(json!({ "total_count": 0, key: [] })).await;

        let page: Result<Page<Value>, _> = stub.client().get("/list", NONE).await;

        assert_eq!(page.is_ok(), is_known, "{key}");
    }
}

#[tokio::test]
async fn graphql_has_the_wrong_path_on_enterprise_server() {
    let stub = Stub::returning(json!({ "data": {} })).await;

    let _: Value = default_client(&format!("{}/api/v3", stub.url)).graphql(&json!({})).await.unwrap();

    assert_eq!(stub.requests(), ["POST /api/v3/graphql"]);
}

#[tokio::test]
async fn graphql_errors_lose_their_type() {
    let stub = Stub::returning(json!({ "errors": [{ "type": "RATE_LIMITED", "message": "Wait" }] })).await;

    let error = stub.client().graphql::<Value>(&json!({})).await.unwrap_err();

    let octocrab::Error::Graphql { source, .. } = error else { panic!("{error}") };
    assert!(!format!("{source:?}").contains("RATE_LIMITED"));
}

#[tokio::test]
async fn errors_quote_whole_bodies() {
    let html = Stub::start(|_, _| (http::StatusCode::BAD_GATEWAY, "<p>".repeat(1000)).into_response()).await;
    let error = html.client().get::<Value, _, _>("/app", NONE).await.unwrap_err();
    assert!(matches!(error, octocrab::Error::GitHub { source, .. } if source.message.len() == 3000));

    let token = Stub::returning(json!("ghs_secret")).await;
    let error = token.client().get::<u32, _, _>("/app", NONE).await.unwrap_err();
    assert!(error.to_string().contains("ghs_secret"));
}

/// GitHub's OpenAPI description allows each of these values.
#[test]
fn models_reject_valid_responses() {
    let by_deleted_account = decoding_error::<models::issues::Comment>(json!({ "user": null }));
    assert!(by_deleted_account.starts_with("user: invalid type: null"), "{by_deleted_account}");

    let enterprise = json!({ "account": { "id": 1, "slug": "acme", "name": "Acme" } });
    assert_eq!(decoding_error::<models::Installation>(enterprise), "account: missing field `login`");

    // Pull requests, reviews, commits and the repositories of a new token all contain an `Author`.
    let author = decoding_error::<models::Author>(json!({ "gravatar_id": null }));
    assert!(author.starts_with("gravatar_id: invalid type: null"), "{author}");
}

#[test]
fn models_drop_needed_fields() {
    fn round_trip<T: DeserializeOwned + serde::Serialize>(json: Value) -> Value {
        json!(serde_json::from_value::<T>(json).unwrap())
    }

    let run = round_trip::<models::checks::CheckRun>(json!({
        "id": 1, "node_id": "", "head_sha": "", "url": "", "name": "Tribunal", "pull_requests": [],
        "output": { "annotations_count": 0, "annotations_url": "" },
        "status": "queued", "app": { "id": APP_ID },
    }));
    assert_eq!((run.get("status"), run.get("app")), (None, None));

    assert_eq!(round_trip::<models::InstallationPermissions>(json!({ "pull_requests": "write" })), json!({}));
}
