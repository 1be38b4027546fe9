//! What a handler is given and what it answers, with GitHub's paging and its shapes of error.

use std::collections::BTreeMap;

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::auth::Token;

const MAX_BODY_CHARACTERS: usize = 65_536;

/// A request that has been routed and authorised.
pub struct Call {
    /// The address that was asked for, without its query.
    pub url: String,
    pub params: BTreeMap<&'static str, String>,
    pub query: BTreeMap<String, String>,
    pub body: Value,
    pub token: Option<Token>,
    /// The login of whoever the token belongs to, if it is a person's.
    pub person: Option<String>,
    /// The repository that the path names; zero if it names none.
    pub repo: u64,
}

pub type Outcome = Result<Reply, Reply>;

#[derive(Debug)]
pub struct Reply {
    pub status: u16,
    headers: Vec<(&'static str, String)>,
    pub body: Value,
}

impl Call {
    /// The account that the request acts as.
    pub fn login(&self) -> &str {
        &self.token.as_ref().unwrap().login
    }

    /// A page of a list, in the order that `sort=updated&direction=desc` asks for, if it does.
    pub fn sorted_page(&self, mut items: Vec<Value>) -> Outcome {
        if (self.query("sort"), self.query("direction")) == (Some("updated"), Some("desc")) {
            items.sort_by_key(|item| item["updated_at"].to_string());
            items.reverse();
        }
        self.page(items)
    }

    pub fn number(&self, param: &str) -> Result<u64, Reply> {
        self.params[param].parse().map_err(|_| Reply::not_found())
    }

    pub fn query(&self, key: &str) -> Option<&str> {
        self.query.get(key).map(String::as_str)
    }

    pub fn text(&self, field: &str) -> Option<&str> {
        self.body[field].as_str()
    }

    pub fn required(&self, field: &str) -> Result<&str, Reply> {
        required(&self.body, field)
    }

    pub fn page(&self, items: Vec<Value>) -> Outcome {
        let number = |key| self.query(key).and_then(|value| value.parse().ok()).filter(|&value| value > 0);
        let size: usize = number("per_page").unwrap_or(30).min(100);
        let (page, last) = (number("page").unwrap_or(1), items.len().div_ceil(size));
        let reply = Reply::new(200, items.into_iter().skip((page - 1) * size).take(size).collect());
        let link = |page: usize, relation: &str| {
            let mut query = form_urlencoded::Serializer::new(String::new());
            query.extend_pairs(self.query.iter().filter(|(key, _)| *key != "page"));
            let query = query.append_pair("page", &page.to_string()).finish();
            format!("<{}?{query}>; rel=\"{relation}\"", self.url)
        };
        let (earlier, later) = (page > 1, page < last);
        let links: Vec<_> = [
            (earlier, page - 1, "prev"),
            (later, page + 1, "next"),
            (later, last, "last"),
            (earlier, 1, "first"),
        ]
        .into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, page, relation)| link(page, relation))
        .collect();
        Ok(if links.is_empty() { reply } else { reply.header("link", links.join(", ")) })
    }

    /// A page for the lists that GitHub wraps in an object with a count.
    pub fn page_under(&self, key: &str, items: Vec<Value>) -> Outcome {
        let total = items.len();
        let page = self.page(items)?;
        Ok(Reply { body: json!({ "total_count": total, key: page.body }), ..page })
    }
}

pub fn required<'a>(object: &'a Value, field: &str) -> Result<&'a str, Reply> {
    let missing = || Reply::error(422, &format!("Invalid request.\n\n\"{field}\" wasn't supplied."));
    object[field].as_str().ok_or_else(missing)
}

/// The limit on the text of a review or a comment.
pub fn check_length(body: &str) -> Result<(), &'static str> {
    if body.chars().count() > MAX_BODY_CHARACTERS {
        return Err("Body is too long (maximum is 65536 characters)");
    }
    Ok(())
}

impl Reply {
    pub fn new(status: u16, body: Value) -> Self {
        Self { status, headers: Vec::new(), body }
    }

    pub fn error(status: u16, message: &str) -> Self {
        let docs = "https://docs.github.com/rest";
        Self::new(
            status,
            json!({ "message": message, "documentation_url": docs, "status": status.to_string() }),
        )
    }

    pub fn not_found() -> Self {
        Self::error(404, "Not Found")
    }

    /// The 422 of the review endpoints, whose `errors` are strings.
    pub fn unprocessable(reason: &str) -> Self {
        Self::error(422, "Unprocessable Entity").because(json!(reason))
    }

    /// The 422 of most other endpoints, whose `errors` are objects.
    pub fn invalid(resource: &str, field: &str, reason: &str) -> Self {
        let error = json!({ "resource": resource, "code": "custom", "field": field, "message": reason });
        Self::error(422, "Validation Failed").because(error)
    }

    pub fn because(mut self, error: Value) -> Self {
        self.body["errors"] = json!([error]);
        self
    }

    pub fn header(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.push((name, value.to_string()));
        self
    }
}

impl IntoResponse for Reply {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap();
        let mut response = match self.body {
            _ if status == StatusCode::NOT_MODIFIED => status.into_response(),
            Value::String(page) => (status, axum::response::Html(page)).into_response(),
            body => (status, axum::Json(body)).into_response(),
        };
        for (name, value) in self.headers {
            response.headers_mut().insert(name, value.parse().unwrap());
        }
        response
    }
}
