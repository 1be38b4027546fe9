//! A request as the layers under octocrab see it.

use http::Method;
use octocrab::OctoBody;
use tower::util::BoxCloneSyncService;

use super::Error;
use super::response::Response;
use crate::domain::write_limit::WritePriority;

/// The layers below the current one.
pub type Next = BoxCloneSyncService<Request, Response, Error>;

#[derive(Clone)]
pub struct Request {
    pub http: http::Request<OctoBody>,
    pub kind: RequestKind,
    pub priority: WritePriority,
}

/// Decides whether a request may be retried, and which write limits it counts against.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RequestKind {
    /// A read, or another request that is safe to send twice.
    Safe,
    /// A write that creates no content.
    Update,
    Create,
}

impl From<&Method> for RequestKind {
    fn from(method: &Method) -> Self {
        match *method {
            Method::GET => Self::Safe,
            Method::POST => Self::Create,
            _ => Self::Update,
        }
    }
}

impl Request {
    pub fn label(&self) -> String {
        format!("{} {}", self.http.method(), self.http.uri().path())
    }

    pub fn unreadable(&self, reason: impl ToString) -> Error {
        Error::Unreadable { request: self.label(), reason: reason.to_string() }
    }
}
