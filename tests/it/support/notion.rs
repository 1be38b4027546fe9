//! A stand-in for Notion: the pages below one parent, written as Markdown.

use std::sync::{Arc, Mutex, MutexGuard};

use axum::Json;
use axum::body::Bytes;
use axum::extract::State as Shared;
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::wait::lock;

const PARENT: &str = "0123456789abcdef0123456789abcdef";
const TOKEN: &str = "ntn_token_of_the_integration";

#[derive(Clone)]
pub struct Notion {
    url: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    /// Each one's title and content. Its id is its place here.
    pub pages: Vec<(String, String)>,
    pub is_down: bool,
    /// The next page is made, and the answer is an error all the same.
    pub loses_answer: bool,
}

impl Notion {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let notion =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let app = axum::Router::new().fallback(serve).with_state(notion.clone());
        tokio::spawn(async { axum::serve(listener, app).await });
        notion
    }

    pub fn settings(&self) -> String {
        format!(
            "[notion]\ntoken = '{TOKEN}'\nparent_page = 'https://notion.example/Reviews-{PARENT}'\napi_url = '{}'",
            self.url
        )
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

async fn serve(
    Shared(notion): Shared<Notion>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> (StatusCode, Json<Value>) {
    let (mut state, body) = (notion.state(), serde_json::from_slice::<Value>(&body).unwrap_or_default());
    let error = |status: StatusCode| {
        (status, Json(json!({ "object": "error", "message": status.canonical_reason() })))
    };
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    if state.is_down {
        return error(StatusCode::SERVICE_UNAVAILABLE);
    } else if headers["authorization"] != format!("Bearer {TOKEN}") || !headers.contains_key("notion-version")
    {
        return error(StatusCode::UNAUTHORIZED);
    }
    let answer = match (method.as_str(), &uri.path().split('/').skip(1).collect::<Vec<_>>()[..]) {
        ("GET", ["v1", "blocks", PARENT, "children"]) => {
            let child = |(id, (title, _)): (usize, _)| json!({ "id": id.to_string(), "child_page": { "title": title } });
            json!({ "results": Vec::from_iter(state.pages.clone().into_iter().enumerate().map(child)), "next_cursor": null })
        }
        ("POST", ["v1", "pages"]) if body["parent"]["page_id"] == PARENT => {
            state.pages.push((
                text(&body["properties"]["title"]["title"][0]["text"]["content"]),
                text(&body["markdown"]),
            ));
            if std::mem::take(&mut state.loses_answer) {
                return error(StatusCode::BAD_GATEWAY);
            }
            json!({ "id": (state.pages.len() - 1).to_string() })
        }
        ("PATCH", ["v1", "pages", id, "markdown"]) if body["type"] == "replace_content" => {
            let Some(page) = state.pages.get_mut(id.parse::<usize>().unwrap()) else {
                return error(StatusCode::NOT_FOUND);
            };
            page.1 = text(&body["replace_content"]["new_str"]);
            json!({ "id": id })
        }
        _ => return error(StatusCode::NOT_FOUND),
    };
    (StatusCode::OK, Json(answer))
}
