//! Everything that the fake GitHub remembers.

use std::collections::BTreeMap;
use std::sync::Mutex;

use chrono::{DateTime, TimeDelta, Utc};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::auth::{BOT, Installation, Token};
use super::checks::CheckRun;
use super::faults::Injection;
use super::issues::{Comment, Issue, Reaction};
use super::pulls::PullRequest;
use super::review_comments::ReviewComment;
use super::reviews::Review;
use super::server::Exchange;
use super::site::Site;
use super::statuses::Status;
use super::webhooks::Webhooks;
use crate::support::git::Git;

pub struct State {
    pub api_url: String,
    pub web_url: String,
    pub installation: Installation,
    /// The App's keys that have not been deleted, by index.
    pub keys: Vec<usize>,
    pub tokens: Vec<Token>,
    pub repositories: Vec<Repository>,
    pub webhooks: Webhooks,
    pub site: Site,
    /// A finished run's conclusion cannot be changed, though the request succeeds. Reports of the real thing differ.
    pub keeps_conclusions: bool,
    /// Events of the manifest that the App was registered without.
    pub unsubscribed: Vec<&'static str>,
    /// The state (`active`, `pending`) of each membership, by team and login.
    pub teams: BTreeMap<(String, String), &'static str>,
    /// What responses say is left of the hourly limit. All of it by default.
    pub requests_remaining: Option<usize>,
    pub(super) faults: Vec<Injection>,
    pub(super) log: Vec<Exchange>,
    pub(super) unknown_requests: Vec<String>,
    pub(super) root: TempDir,
    last_id: u64,
    last_comment: DateTime<Utc>,
}

pub struct Repository {
    pub id: u64,
    pub owner: String,
    pub name: String,
    /// Each redirects here until another repository takes it.
    pub former_names: Vec<String>,
    pub private: bool,
    /// Whether the App's installation includes it.
    pub installed: bool,
    pub default_branch: String,
    /// Role names (`admin`, `maintain`, `write`, `triage`, `read`) by login.
    pub roles: BTreeMap<String, String>,
    pub pulls: Vec<PullRequest>,
    pub issues: Vec<Issue>,
    pub comments: Vec<Comment>,
    pub reviews: Vec<Review>,
    pub review_comments: Vec<ReviewComment>,
    /// Who resolved each thread, by its first comment.
    pub resolved_threads: BTreeMap<u64, String>,
    pub reactions: Vec<Reaction>,
    pub check_runs: Vec<CheckRun>,
    /// Oldest first.
    pub statuses: Vec<Status>,
    /// The head of each queued pull request's merge group.
    pub merge_queue: BTreeMap<u64, String>,
    pub pushed_at: Mutex<String>,
    /// The pushes to the branches of pull requests, oldest first.
    pub activity: Vec<Value>,
    /// What GitHub serves.
    pub bare: Git,
    /// Where people make their commits before they push them.
    pub clone: Git,
}

impl State {
    pub(super) fn new(api_url: &str, web_url: &str) -> Self {
        Self {
            api_url: api_url.into(),
            web_url: web_url.into(),
            installation: Installation::default(),
            keys: vec![0],
            tokens: Vec::new(),
            repositories: Vec::new(),
            webhooks: Webhooks::default(),
            site: Site::default(),
            keeps_conclusions: false,
            unsubscribed: Vec::new(),
            teams: BTreeMap::new(),
            requests_remaining: None,
            faults: Vec::new(),
            log: Vec::new(),
            unknown_requests: Vec::new(),
            root: TempDir::new().unwrap(),
            // Real ids no longer fit in 32 bits.
            last_id: 5_000_000_000,
            last_comment: DateTime::UNIX_EPOCH,
        }
    }

    pub(super) fn next_id(&mut self) -> u64 {
        self.last_id += 1;
        self.last_id
    }

    /// A person takes at least a second to write a comment.
    pub(super) fn time_of_comment(&mut self) -> String {
        self.last_comment = self.last_comment.max(Utc::now()) + TimeDelta::seconds(1);
        timestamp(self.last_comment)
    }

    /// A push can come within the same second as a comment.
    pub(super) fn time_of_update(&self) -> String {
        timestamp(self.last_comment.max(Utc::now()))
    }

    pub fn repo(&self, id: u64) -> &Repository {
        self.repositories.iter().find(|repo| repo.id == id).expect("no such repository")
    }

    pub fn repo_mut(&mut self, id: u64) -> &mut Repository {
        self.repositories.iter_mut().find(|repo| repo.id == id).expect("no such repository")
    }

    pub(super) fn repo_named(&self, owner: &str, name: &str) -> Option<&Repository> {
        let wanted = format!("{owner}/{name}");
        self.repositories.iter().find(|repo| repo.full_name().eq_ignore_ascii_case(&wanted))
    }
}

pub(super) fn user(login: &str) -> Value {
    let id = login.bytes().fold(7_u32, |hash, byte| hash.wrapping_mul(31).wrapping_add(byte.into()));
    json!({ "login": login, "id": id, "type": if login.ends_with("[bot]") { "Bot" } else { "User" } })
}

/// The `performed_via_github_app` field of something that `login` wrote.
pub(super) fn via_app(login: &str) -> Option<Value> {
    (login == BOT).then(super::auth::app_json)
}

pub(super) fn timestamp(time: DateTime<Utc>) -> String {
    time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true)
}

pub(super) fn now() -> String {
    timestamp(Utc::now())
}
