//! A stateful stand-in for GitHub, as strict as the real one is known to be.
//!
//! [`GitHub`] is the test's side: it sets the scene, injects faults and reads what the App did. The App's
//! side is the table in `routes`, whose operations carry the names that GitHub's OpenAPI description gives
//! them. A request outside that table fails the test.

mod anchors;
mod auth;
mod checks;
mod deliveries;
mod faults;
mod graphql;
mod http;
mod installations;
mod issues;
mod merge_queue;
mod pulls;
mod repos;
mod review_comments;
mod reviews;
mod routes;
mod server;
mod site;
mod smart_http;
mod state;
mod statuses;
mod webhooks;

use std::sync::{Arc, Mutex, MutexGuard};

use tokio::net::TcpListener;

pub use self::auth::{APP_ID, BOT, CLIENT_ID, CLIENT_SECRET, WORKFLOW_BOT, private_key};
pub use self::checks::{CheckRun, Conclusion, Deciding};
pub use self::faults::Fault;
pub use self::merge_queue::{MergeGroup, MergeMethod};
pub use self::pulls::{Proposal, PullRequest};
pub use self::review_comments::ReviewComment;
pub use self::reviews::{Review, ReviewState};
pub use self::server::Exchange;
pub use self::state::{Repository, State};
pub use self::webhooks::{Delivery, WEBHOOK_SECRET, sign};
use super::wait::lock;

/// Where the REST API lives.
#[derive(Clone, Copy, Debug, Default)]
pub enum Layout {
    #[default]
    DotCom,
    /// Under `/api/v3`, as on GitHub Enterprise Server.
    Enterprise,
}

#[derive(Clone)]
pub struct GitHub {
    pub api_url: String,
    pub web_url: String,
    graphql_url: String,
    state: Arc<Mutex<State>>,
    client: reqwest::Client,
}

impl GitHub {
    /// Starts with the App installed and no repositories.
    pub async fn start(layout: Layout) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let web_url = format!("http://{}", listener.local_addr().unwrap());
        let (api_url, graphql_url) = match layout {
            Layout::DotCom => (web_url.clone(), format!("{web_url}/graphql")),
            Layout::Enterprise => (format!("{web_url}/api/v3"), format!("{web_url}/api/graphql")),
        };
        let state = Arc::new(Mutex::new(State::new(&api_url, &web_url)));
        let github = Self { api_url, web_url, graphql_url, state, client: super::http_client() };
        let app = axum::Router::new().fallback(server::serve).with_state(github.clone());
        tokio::spawn(async { axum::serve(listener, app).await });
        github
    }

    /// Everything that GitHub knows. Changing it here sends no event; [`Self::act`] does.
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Does something on GitHub, and returns once the events that it caused have been delivered.
    pub async fn act<T>(&self, action: impl FnOnce(&mut State) -> T) -> T {
        let (result, deliveries) = {
            let mut state = self.state();
            (action(&mut state), state.webhooks.take_due())
        };
        self.deliver_all(&deliveries).await;
        result
    }

    /// Every request of the App, in order of arrival.
    pub fn requests(&self) -> Vec<Exchange> {
        self.state().log.clone()
    }

    /// The requests for one operation, such as `pulls/create-review`.
    pub fn requests_to(&self, operation: &str) -> Vec<Exchange> {
        let operation = routes::known(operation);
        self.state().log.iter().filter(|exchange| exchange.operation == operation).cloned().collect()
    }

    /// Fails the test if the App has asked for anything that this stand-in does not know.
    pub fn assert_understood(&self) {
        let unknown = self.state().unknown_requests.clone();
        assert!(unknown.is_empty(), "the fake GitHub has no route for {unknown:#?}");
    }
}
