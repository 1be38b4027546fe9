//! Who is using the API or the dashboard.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use crate::domain::RepoId;
use crate::domain::task_view::Visibility;

/// How long someone who has lost access to a repository can still see it.
const CACHE_LIFETIME: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub enum Viewer {
    Operator,
    /// The holder of one of `api_tokens`.
    Token {
        name: String,
        visibility: Visibility,
        may_write: bool,
    },
    /// With the repositories that they can read, and whether they can write to each.
    Person {
        login: String,
        repositories: Arc<BTreeMap<RepoId, bool>>,
    },
}

impl Viewer {
    pub fn name(&self) -> &str {
        match self {
            // No login has a space.
            Self::Operator => "the operator",
            Self::Token { name, .. } => name,
            Self::Person { login, .. } => login,
        }
    }

    pub fn visibility(&self) -> Visibility {
        match self {
            Self::Operator => Visibility::All,
            Self::Token { visibility, .. } => visibility.clone(),
            Self::Person { repositories, .. } => Visibility::Only(repositories.keys().copied().collect()),
        }
    }

    /// For showing a button. GitHub is asked again when it is pressed.
    pub fn may_write(&self, repository: RepoId) -> bool {
        match self {
            Self::Operator => true,
            Self::Token { may_write, .. } => *may_write,
            Self::Person { repositories, .. } => repositories.get(&repository) == Some(&true),
        }
    }
}

/// What GitHub last said of each session's person, by the session's id.
#[derive(Default)]
pub struct ViewerCache(Mutex<HashMap<String, (Instant, Viewer)>>);

impl ViewerCache {
    pub fn get(&self, session: &str) -> Option<Viewer> {
        self.fresh().get(session).map(|(_, viewer)| viewer.clone())
    }

    pub fn insert(&self, session: String, viewer: Viewer) {
        self.fresh().insert(session, (Instant::now(), viewer));
    }

    fn fresh(&self) -> MutexGuard<'_, HashMap<String, (Instant, Viewer)>> {
        let mut viewers = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        viewers.retain(|_, (fetched, _)| fetched.elapsed() < CACHE_LIFETIME);
        viewers
    }
}
