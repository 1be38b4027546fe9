//! A CI job that reviews a pull request with a plain token. No service runs.

use std::path::PathBuf;

use super::github::{Review, ReviewState, WORKFLOW_BOT};
use super::program::{Output, Program};
use super::{Pull, Setup, Wire, World};

/// What the example workflow grants.
pub const PERMISSIONS: [(&str, &str); 5] = [
    ("contents", "read"),
    ("pull_requests", "write"),
    ("statuses", "write"),
    ("checks", "read"),
    ("issues", "read"),
];

pub struct Job {
    pub program: Program,
}

impl World {
    pub async fn without_service() -> Self {
        Self::stopped(Setup { on_sqlite: true, ..Setup::default() }).await
    }

    /// A fresh machine with a workflow's token.
    pub fn job(&self) -> Job {
        self.job_as(WORKFLOW_BOT, &PERMISSIONS)
    }

    pub fn job_as(&self, login: &str, permissions: &[(&str, &str)]) -> Job {
        let mut program = Program::new();
        program.configure(&self.model.settings("default", Wire::Anthropic));
        program.configure("worker.model_outage_seconds = 0");
        program.set_env("GITHUB_TOKEN", &self.github.state().plain_token(login, self.repo, permissions));
        program.set_env("GITHUB_API_URL", &self.github.api_url);
        let mut job = Job { program };
        let summary = job.summary_file();
        job.program.set_env("GITHUB_STEP_SUMMARY", summary.to_str().unwrap());
        job
    }
}

impl Job {
    pub async fn post(&self, pull: &Pull<'_>, args: &[&str]) -> Output {
        let name = format!("acme/shop#{}", pull.number);
        let args = [&["review", "--config", "tribunal.toml", "--post", &name], args].concat();
        Output::of(self.program.command(&args), b"").await
    }

    pub fn summary_file(&self) -> PathBuf {
        self.program.home().join("summary.md")
    }

    pub fn summary(&self) -> String {
        std::fs::read_to_string(self.summary_file()).unwrap()
    }
}

impl Pull<'_> {
    /// An account's reviews, pending ones included, without the empty ones that GitHub wraps replies in.
    pub fn reviews_by(&self, login: &str) -> Vec<Review> {
        let is_wanted = |it: &&Review| it.pull == self.number && it.author == login && !it.body.is_empty();
        self.read(|repo| repo.reviews.iter().filter(is_wanted).cloned().collect())
    }

    pub fn workflow_review_states(&self) -> Vec<ReviewState> {
        self.reviews_by(WORKFLOW_BOT).iter().map(|review| review.state).collect()
    }

    /// Every state that the status `Tribunal` has had on the head.
    pub fn statuses(&self) -> Vec<String> {
        let head = self.head();
        self.read(|repo| {
            let ours = repo.statuses.iter().filter(|it| it.commit == head && it.context == "Tribunal");
            ours.map(|status| status.state.clone()).collect()
        })
    }
}
