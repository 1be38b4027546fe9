//! The doctor's check on the repository that it runs in.

use super::check::Check;
use crate::config::{RepoSettings, Settings};
use crate::domain::text::count;
use crate::git::{self, Checkout};
use crate::review::{self, PrepareError};

fn here() -> git::Local {
    git::Local { repo: ".".into(), base: None, head: None }
}

/// A repository that cannot be read counts, so that its problem is reported.
pub fn is_here() -> bool {
    !matches!(here().root(), Err(git::Error::NotARepository(_)))
}

/// Does what `review` does before it calls a model.
pub async fn check(settings: &Settings) -> Check {
    let prepared =
        async { review::prepare(&Checkout::local(here()).await?, settings, &RepoSettings::default()).await };
    let described = prepared.await.map_err(|error: PrepareError| error.to_string()).map(|prepared| {
        format!(
            "its settings are valid, and the branch has {} to review",
            count(prepared.change.files().len(), "file")
        )
    });
    Check::of("repository", described)
}
