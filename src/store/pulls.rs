//! Each pull request's last known state. Whoever adds or ends its tasks locks its row first.

use sqlx::FromRow;

use super::columns::{Flag, text};
use super::query::{Query, sql};
use super::{Error, Tx};
use crate::domain::text::shorten;
use crate::domain::{PullNumber, RepoId, Repository, Sha, Subject};

const MAX_TITLE_BYTES: usize = 1024;

/// Raised by every webhook of the pull request. It is read before GitHub is asked, to detect an outdated answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PullVersion(i64);

impl From<i64> for PullVersion {
    fn from(version: i64) -> Self {
        Self(version)
    }
}

impl From<PullVersion> for i64 {
    fn from(version: PullVersion) -> Self {
        version.0
    }
}

#[derive(Clone, FromRow)]
pub struct StoredPull {
    pub number: PullNumber,
    #[sqlx(try_from = "i64")]
    pub version: PullVersion,
    /// Absent until a webhook or GitHub has told it, like the base branch.
    pub head: Option<Sha>,
    pub base_branch: Option<String>,
    pub default_branch: Option<String>,
    /// Open, and not a draft.
    #[sqlx(rename = "ready", try_from = "Flag")]
    pub is_ready: bool,
    /// These three are only shown.
    #[sqlx(rename = "open_draft", try_from = "Flag")]
    pub is_draft: bool,
    pub title: Option<String>,
    pub author: Option<String>,
    /// The newest `updated_at` of any webhook, by GitHub's clock.
    pub updated_at: Option<i64>,
    /// The latest time at which the head or the base branch may have changed, by GitHub's clock.
    pub moved_at: Option<i64>,
    /// The head that the last push replaced.
    pub previous_head: Option<Sha>,
    /// The latest head that webhooks show to have come from the pull request's author alone.
    pub author_head: Option<Sha>,
    /// Someone else who has pushed to it, or changed its base.
    pub other_pusher: Option<String>,
    pub paused_by: Option<String>,
    /// It was open before the App was installed, and nobody has asked for a review.
    #[sqlx(try_from = "Flag")]
    pub predates_install: bool,
    pub notion_page: Option<String>,
    /// Of what that page was last given.
    pub notion_digest: Option<String>,
}

impl StoredPull {
    /// An unknown head is the null id.
    pub fn subject(&self, repository: &Repository) -> Subject {
        Subject {
            repository: repository.clone(),
            pull: self.number,
            head: self.head.clone().unwrap_or_else(Sha::null),
            base_branch: self.base_branch.clone().unwrap_or_default(),
        }
    }

    pub fn is_ready_at(&self, subject: &Subject) -> bool {
        self.is_ready && self.subject(&subject.repository).same_change(subject)
    }
}

impl Tx {
    /// Locks the row, and creates it if need be.
    pub async fn lock_or_add_pull(
        &mut self,
        repository: RepoId,
        pull: PullNumber,
    ) -> Result<StoredPull, Error> {
        let upsert = sql("INSERT INTO pulls (repo_id, number, version) VALUES ($1, $2, 1)
             ON CONFLICT (repo_id, number) DO UPDATE SET version = pulls.version RETURNING *");
        upsert.bind(repository).bind(pull).one(self).await
    }

    pub async fn lock_pull(&mut self, subject: &Subject) -> Result<StoredPull, Error> {
        self.lock_or_add_pull(subject.repository.id, subject.pull).await
    }

    pub async fn pull(&mut self, subject: &Subject) -> Result<StoredPull, Error> {
        self.find_pull(subject.repository.id, subject.pull).await?.ok_or(Error::NOT_FOUND)
    }

    pub async fn find_pull(
        &mut self,
        repository: RepoId,
        pull: PullNumber,
    ) -> Result<Option<StoredPull>, Error> {
        sql("SELECT * FROM pulls WHERE repo_id = $1 AND number = $2")
            .bind(repository)
            .bind(pull)
            .optional(self)
            .await
    }

    /// An unknown pull request has the version that it would start at.
    pub async fn pull_version(&mut self, repository: RepoId, pull: PullNumber) -> Result<PullVersion, Error> {
        let select = sql("SELECT version FROM pulls WHERE repo_id = $1 AND number = $2");
        Ok(PullVersion(select.bind(repository).bind(pull).optional_value(self).await?.unwrap_or(1)))
    }

    pub async fn ready_pulls(&mut self, repository: RepoId) -> Result<Vec<StoredPull>, Error> {
        sql("SELECT * FROM pulls WHERE repo_id = $1 AND ready = 1").bind(repository).all(self).await
    }

    pub async fn draft_pulls(&mut self, repository: RepoId) -> Result<Vec<StoredPull>, Error> {
        sql("SELECT * FROM pulls WHERE repo_id = $1 AND open_draft = 1").bind(repository).all(self).await
    }

    pub async fn ready_pulls_at(&mut self, repository: RepoId, head: &Sha) -> Result<Vec<StoredPull>, Error> {
        let select = sql("SELECT * FROM pulls WHERE repo_id = $1 AND head = $2 AND ready = 1");
        let mut pulls: Vec<StoredPull> = select.bind(repository).bind(head).all(self).await?;
        pulls.sort_by_key(|pull| pull.number);
        Ok(pulls)
    }

    pub async fn raise_version(&mut self, subject: &Subject) -> Result<(), Error> {
        let update = sql("UPDATE pulls SET version = version + 1 WHERE repo_id = $1 AND number = $2");
        update.bind_pull(subject).execute(self).await
    }

    /// Saves the pull request's state as the caller has changed it since locking the row, and raises the version.
    pub async fn save_pull(&mut self, repository: RepoId, pull: &StoredPull) -> Result<(), Error> {
        let update = sql("UPDATE pulls SET open_draft = $3, title = $4, author = $5, search_text = $6,
                              version = version + 1, head = $7, base_branch = $8, default_branch = $9, ready = $10,
                              updated_at = $11, moved_at = $12, previous_head = $13, author_head = $14, other_pusher = $15,
                              last_event_at = {now}
             WHERE repo_id = $1 AND number = $2");
        bind_list_details(update, repository, pull)
            .bind(&pull.head)
            .bind(&pull.base_branch)
            .bind(&pull.default_branch)
            .bind(Flag(pull.is_ready))
            .bind(pull.updated_at)
            .bind(pull.moved_at)
            .bind(&pull.previous_head)
            .bind(&pull.author_head)
            .bind(pull.other_pusher.as_deref().map(text))
            .execute(self)
            .await
    }

    /// Saves only its title, author and draft status, unless a webhook has come since it was read.
    pub async fn save_list_details(&mut self, repository: RepoId, pull: &StoredPull) -> Result<(), Error> {
        let update = sql("UPDATE pulls SET open_draft = $3, title = $4, author = $5, search_text = $6
             WHERE repo_id = $1 AND number = $2 AND version = $7");
        bind_list_details(update, repository, pull).bind(pull.version.0).execute(self).await
    }

    pub async fn set_paused_by(&mut self, subject: &Subject, by: Option<&str>) -> Result<(), Error> {
        let update = sql("UPDATE pulls SET paused_by = $3 WHERE repo_id = $1 AND number = $2");
        update.bind_pull(subject).bind(by).execute(self).await
    }

    pub async fn set_predates_install(&mut self, subject: &Subject, predates: bool) -> Result<(), Error> {
        let update = sql("UPDATE pulls SET predates_install = $3 WHERE repo_id = $1 AND number = $2");
        update.bind_pull(subject).bind(Flag(predates)).execute(self).await
    }

    pub async fn set_notion_page(
        &mut self,
        subject: &Subject,
        page: &str,
        digest: &str,
    ) -> Result<(), Error> {
        let update =
            sql("UPDATE pulls SET notion_page = $3, notion_digest = $4 WHERE repo_id = $1 AND number = $2");
        update.bind_pull(subject).bind(text(page)).bind(digest).execute(self).await
    }
}

fn bind_list_details(update: Query, repository: RepoId, pull: &StoredPull) -> Query {
    let bounded =
        |value: &Option<String>| value.as_deref().map(|value| text(&shorten(value, MAX_TITLE_BYTES)));
    let (title, author) = (bounded(&pull.title), bounded(&pull.author));
    let search_text =
        [&title, &author].map(|part| part.as_deref().unwrap_or_default()).join(" ").to_lowercase();
    update
        .bind(repository)
        .bind(pull.number)
        .bind(Flag(pull.is_draft))
        .bind(title)
        .bind(author)
        .bind(search_text)
}
