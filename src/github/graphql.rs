//! Sends GraphQL requests, whose errors come with the status 200.

use std::time::Duration;

use serde_json::Value;
use tower::ServiceExt;

use super::Error;
use super::api::Api;
use super::request::{Next, Request, RequestKind};
use super::response::Response;

impl Api {
    pub async fn graphql(&self, kind: RequestKind, payload: Value) -> Result<Value, Error> {
        let mut api = self.with_kind(kind).layer((), classify_graphql_error);
        // Enterprise Server has GraphQL at `/api/graphql` (test `graphql_has_the_wrong_path_on_enterprise_server`).
        if let Ok(base) = api.base.to_string().replace("/api/v3", "/api").parse() {
            api.base = base;
        }
        api.octocrab().graphql(&payload).await.map_err(Error::from_octocrab("POST", "/graphql"))
    }

    /// A query for several things, of which those that do not exist come back as null.
    pub async fn graphql_lookup(self, payload: Value) -> Result<Value, Error> {
        self.layer((), ignore_not_found).graphql(RequestKind::Safe, payload).await
    }
}

/// The layer that reads an error's `type`, which octocrab drops (test `graphql_errors_lose_their_type`).
async fn classify_graphql_error((): (), request: Request, next: Next) -> Result<Response, Error> {
    let response = next.oneshot(request).await?;
    match response.json()["errors"][0]["type"].as_str() {
        Some("FORBIDDEN") => Err(Error::Permission { needed: "needed for a GraphQL request".to_owned() }),
        Some("RATE_LIMITED") => {
            Err(Error::Throttled { request: response.request, wait: Duration::from_secs(60) })
        }
        _ => Ok(response),
    }
}

async fn ignore_not_found((): (), request: Request, next: Next) -> Result<Response, Error> {
    let mut response = next.oneshot(request).await?;
    let body = response.json();
    if body["errors"].as_array().is_some_and(|errors| errors.iter().all(|it| it["type"] == "NOT_FOUND")) {
        *response.http.body_mut() = serde_json::json!({"data": body["data"]}).to_string().into();
    }
    Ok(response)
}
