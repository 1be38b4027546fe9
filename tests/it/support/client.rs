//! Someone who talks to the service over HTTP: the operator with a token, a person with cookies, or a stranger.

use std::collections::BTreeMap;
use std::sync::Mutex;

use reqwest::header::HeaderMap;
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use super::github::{CLIENT_ID, CLIENT_SECRET};
use super::wait::lock;
use super::{API_TOKEN, Pull, World};

/// Nothing is ever sent there: a client takes it to mean the service.
pub const PUBLIC_URL: &str = "http://review.example";

pub struct Client {
    pub url: String,
    token: Option<String>,
    cookies: Mutex<BTreeMap<String, String>>,
}

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl World {
    /// Starts with all that lets people sign in with GitHub.
    pub async fn with_sign_in() -> Self {
        Self::with(&Self::sign_in_settings()).await
    }

    pub fn sign_in_settings() -> String {
        format!(
            "public_url = '{PUBLIC_URL}'\n[github]\nclient_id = '{CLIENT_ID}'\nclient_secret = '{CLIENT_SECRET}'"
        )
    }

    pub fn stranger(&self) -> Client {
        Client { url: self.service.url(), token: None, cookies: Mutex::default() }
    }

    pub fn bearer_of(&self, token: &str) -> Client {
        Client { token: Some(token.into()), ..self.stranger() }
    }

    pub fn operator(&self) -> Client {
        self.bearer_of(API_TOKEN)
    }

    pub async fn signed_in(&self, login: &str) -> Client {
        self.github.state().site.visitor = login.into();
        let (client, mut address) = (self.stranger(), "/login/github".to_owned());
        while address != "/" {
            address = client.get(&address).await.location();
        }
        client
    }
}

impl Client {
    /// `address` is a path on the service, or a whole URL.
    pub fn request(&self, method: Method, address: &str) -> RequestBuilder {
        let address = address.trim_start_matches(PUBLIC_URL);
        let url = if address.starts_with('/') { format!("{}{address}", self.url) } else { address.into() };
        let cookies: Vec<_> = lock(&self.cookies).values().cloned().collect();
        let client = super::http_builder().redirect(reqwest::redirect::Policy::none()).build().unwrap();
        let request =
            client.request(method, url).header("accept", "text/html").header("cookie", cookies.join("; "));
        self.token.iter().fold(request, RequestBuilder::bearer_auth)
    }

    pub async fn send(&self, request: RequestBuilder) -> Reply {
        let response = request.send().await.unwrap();
        for cookie in response.headers().get_all("set-cookie") {
            let pair = cookie.to_str().unwrap().split(';').next().unwrap();
            lock(&self.cookies).insert(pair.split('=').next().unwrap().into(), pair.into());
        }
        Reply {
            status: response.status().as_u16(),
            headers: response.headers().clone(),
            text: response.text().await.unwrap(),
        }
    }

    pub async fn get(&self, address: &str) -> Reply {
        self.send(self.request(Method::GET, address)).await
    }

    pub async fn post(&self, path: &str, body: Value) -> Reply {
        self.send(self.request(Method::POST, path).json(&body)).await
    }

    pub async fn put(&self, path: &str, body: Value) -> Reply {
        self.send(self.request(Method::PUT, path).json(&body)).await
    }

    /// A form with just these fields.
    pub fn form(&self, address: &str, fields: &[(&str, &str)]) -> RequestBuilder {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        self.request(Method::POST, address)
            .header("content-type", "application/x-www-form-urlencoded")
            .body(body)
    }

    /// Sends a form as one of the dashboard's own pages would.
    pub async fn submit(&self, path: &str, fields: &[(&str, &str)]) -> Reply {
        let token = self.get("/").await.field("form_token");
        self.send(self.form(path, &[fields, &[("form_token", &token)]].concat())).await
    }
}

impl Reply {
    /// Checks the status, and returns the JSON.
    #[track_caller]
    pub fn json(&self, status: u16) -> Value {
        serde_json::from_str(self.page(status))
            .unwrap_or_else(|error| panic!("not JSON ({error}): {}", self.text))
    }

    /// Checks the status, and returns the text.
    #[track_caller]
    pub fn page(&self, status: u16) -> &str {
        assert_eq!(self.status, status, "{}", self.text.rsplit("</style>").next().unwrap());
        &self.text
    }

    #[track_caller]
    pub fn location(&self) -> String {
        assert!((300..400).contains(&self.status), "{}: {}", self.status, self.text);
        self.headers["location"].to_str().unwrap().into()
    }

    /// The text between the first `opening` and the next double quote, with its entities undone.
    #[track_caller]
    pub fn attribute(&self, opening: &str) -> String {
        let (_, rest) =
            self.text.split_once(opening).unwrap_or_else(|| panic!("no {opening} in {}", self.text));
        rest.split('"').next().unwrap().replace("&#34;", "\"").replace("&#39;", "'").replace("&#38;", "&")
    }

    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        self.attribute(&format!("name=\"{name}\" value=\""))
    }
}

impl Pull<'_> {
    /// The body of `POST /api/tasks`, with `more` laid over it.
    pub fn task(&self, more: Value) -> Value {
        let mut task = json!({ "repoId": self.repo, "itemNumber": self.number, "taskType": "review" });
        task.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        task
    }

    pub async fn review_id(&self) -> u64 {
        let search = format!("/api/tasks?repoId={}&itemNumber={}&taskType=review", self.repo, self.number);
        self.world.operator().get(&search).await.json(200)["tasks"][0]["id"].as_u64().unwrap()
    }

    /// The path of its latest review in the API.
    pub async fn review_path(&self) -> String {
        format!("/api/tasks/{}", self.review_id().await)
    }
}
