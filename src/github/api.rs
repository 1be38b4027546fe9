//! octocrab on top of a stack of tower layers, with its errors converted to ours.

use http::Uri;
use http_body_util::Full;
use octocrab::service::middleware::base_uri::BaseUriLayer;
use octocrab::{AuthState, FromResponse, OctoBody, Octocrab, OctocrabBuilder};
use serde_json::Value;
use tower::{ServiceExt, service_fn};

use super::Error;
use super::request::{Next, Request, RequestKind};
use super::response::Response;
use crate::domain::write_limit::WritePriority;

#[derive(Clone)]
pub struct Api {
    pub base: Uri,
    /// Put before every route, for example `/repos/acme/shop`.
    pub prefix: String,
    pub auth: AuthState,
    /// Overrides the kind that a request's method implies.
    pub kind: Option<RequestKind>,
    pub priority: WritePriority,
    pub layers: Next,
}

impl Api {
    pub fn new(base: Uri, layers: Next) -> Self {
        let priority = WritePriority::Normal;
        Self { base, prefix: String::new(), auth: AuthState::None, kind: None, priority, layers }
    }

    /// Adds a layer above the existing ones. `middleware` is called with `state` for each request.
    pub fn layer<S, F>(self, state: S, middleware: fn(S, Request, Next) -> F) -> Self
    where
        S: Clone + Send + Sync + 'static,
        F: Future<Output = Result<Response, Error>> + Send + 'static,
    {
        let next = self.layers;
        let layers = Next::new(service_fn(move |request| middleware(state.clone(), request, next.clone())));
        Self { layers, ..self }
    }

    pub fn with_kind(&self, kind: RequestKind) -> Self {
        Self { kind: Some(kind), ..self.clone() }
    }

    /// Cheap enough to call for each request: the connections and all other state are in the layers.
    pub fn octocrab(&self) -> Octocrab {
        let Self { layers, kind, priority, .. } = self.clone();
        let service = layers
            .map_request(move |http: http::Request<OctoBody>| Request {
                kind: kind.unwrap_or_else(|| http.method().into()),
                http,
                priority,
            })
            .map_result(|result: Result<Response, Error>| {
                result?.error_for_status().map(|response| response.http.map(Full::new))
            });
        let builder = OctocrabBuilder::new_empty().with_service(service);
        let builder = builder.with_layer(&BaseUriLayer::new(self.base.clone()));
        let Ok(octocrab) = builder.with_auth(self.auth.clone()).build();
        octocrab
    }

    pub async fn get<T: FromResponse>(&self, route: &str) -> Result<T, Error> {
        let route = format!("{}{route}", self.prefix);
        self.octocrab().get(&route, None::<&()>).await.map_err(Error::from_octocrab("GET", &route))
    }

    pub async fn post<T: FromResponse>(&self, route: &str, body: Value) -> Result<T, Error> {
        let route = format!("{}{route}", self.prefix);
        self.octocrab().post(&route, Some(&body)).await.map_err(Error::from_octocrab("POST", &route))
    }

    pub async fn patch<T: FromResponse>(&self, route: &str, body: Value) -> Result<T, Error> {
        let route = format!("{}{route}", self.prefix);
        self.octocrab().patch(&route, Some(&body)).await.map_err(Error::from_octocrab("PATCH", &route))
    }

    pub async fn put<T: FromResponse>(&self, route: &str, body: Value) -> Result<T, Error> {
        let route = format!("{}{route}", self.prefix);
        self.octocrab().put(&route, Some(&body)).await.map_err(Error::from_octocrab("PUT", &route))
    }

    pub async fn delete(&self, route: &str) -> Result<(), Error> {
        let route = format!("{}{route}", self.prefix);
        let response = self.octocrab()._delete(&route, None::<&()>).await;
        response.map(drop).map_err(Error::from_octocrab("DELETE", &route))
    }
}
