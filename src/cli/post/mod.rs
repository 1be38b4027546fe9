//! `tribunal review --post`: reviews a pull request with a plain token, and posts a review and a commit status.

mod source;
mod workflow;

use anyhow::{anyhow, ensure};

use self::source::TemporaryMirror;
use super::args::{ReviewArgs, ReviewFormat};
use super::ledger_file::LedgerFile;
use super::local::Local;
use super::review::Reviewed;
use super::{Exit, required_variable, review, say, target, variable};
use crate::agent::MemoryStore;
use crate::config::{GithubSettings, Settings};
use crate::domain::verdict::{Conclusion, Gate, Outcome, ReviewEvent};
use crate::domain::{Pull, PullNumber, RepoName, Report, Scope, Subject};
use crate::github::{self, Client, CommitStatus};
use crate::publish::{self, Plan, Posted};
use crate::render::{self, Links};

pub async fn run(
    args: &ReviewArgs,
    repository: &RepoName,
    number: PullNumber,
    settings: &Settings,
) -> anyhow::Result<Exit> {
    ensure!(
        !matches!(args.format, ReviewFormat::Reviewbench),
        "--post cannot be used with --format reviewbench"
    );
    let token =
        required_variable("GITHUB_TOKEN", "a token that may write pull requests and commit statuses")?;
    let api_url = variable("GITHUB_API_URL").unwrap_or_else(|| settings.github.api_url.clone());
    let api_url = api_url.trim_end_matches('/').to_owned();
    let github = GithubSettings { api_url: api_url.clone(), ..settings.github.clone() };
    let connect = async {
        let client = Client::with_token(&github, token.into(), repository).await?;
        let pull = client.pull(number).await?;
        Ok::<_, github::Error>((client, pull))
    };
    let (client, pull) = connect.await.map_err(explain)?;
    if !pull.open || pull.draft {
        say(&format!(
            "{repository}#{number} is {}, so it is not reviewed.",
            if pull.open { "a draft" } else { "closed" }
        ));
        return Ok(Exit::Incomplete);
    }
    if args.target.range.base.is_some() || args.target.range.head.is_some() {
        say("note: with --post, the base and the head are those of the pull request.");
    }
    let ledger_file = args.incremental.then(|| LedgerFile::of_pull(&api_url, &pull)).transpose()?;
    let run = Run { args, settings, client, pull, ledger_file };

    // This comes before any spending, so a token that cannot write costs nothing.
    run.set_status(CommitStatus::Pending, "Reviewing").await?;
    match run.review_and_post().await {
        Ok(Ending { status, description, exit }) => run.set_status(status, &description).await.map(|()| exit),
        Err(error) => {
            run.set_status(CommitStatus::Error, "The review could not be run. The job's log says why.")
                .await
                .ok();
            Err(error)
        }
    }
}

struct Run<'a> {
    args: &'a ReviewArgs,
    settings: &'a Settings,
    client: Client,
    pull: Pull,
    ledger_file: Option<LedgerFile>,
}

struct Ending {
    status: CommitStatus,
    description: String,
    exit: Exit,
}

impl Ending {
    fn of(report: &Report) -> Self {
        let status = match report.conclusion() {
            conclusion if conclusion.passes() => CommitStatus::Success,
            Conclusion::Failure => CommitStatus::Failure,
            _ => CommitStatus::Error,
        };
        Self { status, description: render::check_title(report), exit: review::exit(report) }
    }

    /// With the note that explains it.
    fn still_blocked(description: String) -> (Self, Vec<String>) {
        let note = "Tribunal has requested changes to this commit already, so nothing new was posted. Push a fix, or \
                    dismiss that review and run again.";
        (Self { status: CommitStatus::Failure, description, exit: Exit::Blocked }, vec![note.to_owned()])
    }

    fn incomplete(description: &str) -> Self {
        Self { status: CommitStatus::Error, description: description.to_owned(), exit: Exit::Incomplete }
    }
}

impl Run<'_> {
    async fn review_and_post(&self) -> anyhow::Result<Ending> {
        let mirror = TemporaryMirror::new(self.settings)?;
        let reviewed = self.review(&mirror).await;
        mirror.remove().await;
        let Some(Reviewed { report, ledger }) = reviewed? else {
            return Ok(Ending::incomplete("The review was interrupted."));
        };
        review::print_report(self.args.format, &report)?;

        // A model that overlooks a blocker the second time must not clear it, in this run or through the ledger.
        let subject = Subject::from(&self.pull);
        let was_blocked = publish::has_blocking_review(&self.client, &subject).await.map_err(explain)?;
        let would_unblock = was_blocked && report.conclusion() != Conclusion::Failure;
        if !would_unblock && let Some((file, ledger)) = self.ledger_file.as_ref().zip(ledger) {
            file.save(&ledger);
        }
        let (ending, notes) = if would_unblock {
            Ending::still_blocked("Blocked by the earlier review of this commit".to_owned())
        } else if was_blocked && !self.has_ledger() {
            Ending::still_blocked(render::check_title(&report))
        } else {
            self.post(&subject, &report).await?
        };
        notes.iter().for_each(|note| say(&format!("warning: {note}")));
        workflow::write_summary(&ending.description, &notes, &report, &self.links());
        Ok(ending)
    }

    async fn review(&self, mirror: &TemporaryMirror) -> anyhow::Result<Option<Reviewed>> {
        let Self { args, settings, client, pull, .. } = self;
        let settings_file = args.target.settings_file(settings)?;
        let checkout = async {
            let checkout = mirror.check_out(&args.target.range.repo, client, pull).await?;
            Ok(target::with_settings_file(checkout, settings_file))
        };
        let local = Local::open(settings, checkout).await?;
        let context = client.context(pull).await.map_err(explain)?;
        publish::withdraw_approval(client, pull, Scope::Full).await;
        review::review(args, &local, context, self.ledger_file.as_ref()).await
    }

    /// Also returns notes on what was not posted.
    async fn post(&self, subject: &Subject, report: &Report) -> anyhow::Result<(Ending, Vec<String>)> {
        let mut posted = self.post_review(subject, report.clone()).await?;
        // By default, GitHub lets no workflow approve.
        if report.event() == Some(ReviewEvent::Approve)
            && posted.as_ref().is_some_and(|it| it.refusal.is_some())
        {
            say("warning: GitHub refused the approval, so the review is posted as a comment.");
            let comment = Report { gate: Gate { approve: false, ..report.gate }, ..report.clone() };
            posted = self.post_review(subject, comment).await?;
        }
        Ok(match posted {
            Some(posted) => (Ending::of(report), posted.notes),
            None => {
                let reason = "The pull request changed during the review, so nothing was posted.";
                (Ending::incomplete(reason), vec![reason.to_owned()])
            }
        })
    }

    async fn post_review(&self, subject: &Subject, report: Report) -> anyhow::Result<Option<Posted>> {
        let key = self.marker_key(&report);
        let plan = Plan::new(report, self.links(), &key).without_commands();
        let Some(mut posted) =
            publish::post_review(&self.client, &MemoryStore::default(), subject, &plan).await?
        else {
            return Ok(None);
        };
        if let Err(error) = publish::update_threads(&self.client, subject, &plan, &posted.history).await {
            posted.notes.push(format!("The threads of earlier findings could not be updated: {error}."));
        }
        Ok(Some(posted))
    }

    /// Runs with the same key post one review between them. Without a ledger, a second complete review would give the
    /// same findings in other words, so its findings are no part of the key.
    fn marker_key(&self, report: &Report) -> String {
        let Pull { repository, number, head, base_branch, .. } = &self.pull;
        let mut key = format!(
            "{}#{number} {head} {base_branch} {} {:?}",
            repository.id, report.outcome, report.gate.mode
        );
        if self.has_ledger() || report.outcome == Outcome::Incomplete {
            key.extend(report.review.findings.iter().map(|finding| format!(" {}", finding.id)));
        }
        key
    }

    fn has_ledger(&self) -> bool {
        self.ledger_file.as_ref().is_some_and(|file| file.stored.is_some())
    }

    fn links(&self) -> Links {
        Links::to(self.client.web_url())
    }

    async fn set_status(&self, status: CommitStatus, description: &str) -> anyhow::Result<()> {
        let Self { client, pull, .. } = self;
        let url = workflow::run_url().unwrap_or_else(|| format!("{}/pull/{}", client.web_url(), pull.number));
        client.set_commit_status(&pull.head, status, description, &url).await.map_err(explain)
    }
}

/// The adapter's own advice is about an App.
fn explain(error: github::Error) -> anyhow::Error {
    match error {
        github::Error::Permission { needed } => anyhow!(
            "GITHUB_TOKEN lacks a permission ({needed}). A workflow needs `contents: read`, `pull-requests: write` and \
             `statuses: write`, and cannot have them for a pull request from a fork"
        ),
        github::Error::Settings(_) => {
            anyhow!("GITHUB_API_URL must be an http or https URL without credentials or a query")
        }
        error if error.is_not_found() => {
            anyhow!("{error}; check the pull request's name, and that GITHUB_TOKEN may read it")
        }
        error @ github::Error::Refused { .. } => anyhow!("{error}; check GITHUB_TOKEN"),
        error => error.into(),
    }
}
