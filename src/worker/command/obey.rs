//! Carries out one command of a person who has write access.

use std::time::Duration;

use tokio::sync::OnceCell;

use super::Answer::{self, Done, Later, Refused};
use crate::config::{self, Policy, Problem, RepoSettings, SETTINGS_PATH};
use crate::domain::command::{Command, Commission, Order, Role, Source};
use crate::domain::{Pull, Scope, Sighting};
use crate::github::Client;
use crate::render;
use crate::store::{Act, Claim, Deed, Effect, MAX_ASKS};
use crate::worker::{Setback, Worker};

pub struct Scene<'a> {
    pub(super) worker: &'a Worker,
    pub(super) claim: &'a Claim,
    pub(super) client: Client,
    /// As GitHub had it when the order was taken up.
    pub(super) pull: Pull,
    role: Role,
    settings: OnceCell<Result<RepoSettings, Problem>>,
}

impl<'a> Scene<'a> {
    pub fn new(worker: &'a Worker, claim: &'a Claim, client: Client, pull: Pull, role: Role) -> Self {
        Self { worker, claim, client, pull, role, settings: OnceCell::new() }
    }

    pub(super) async fn obey(
        &self,
        order: &Order,
        index: usize,
        command: &Command,
    ) -> Result<Answer, Setback> {
        if let Some(refusal) = self.refusal(order, command).await? {
            return Ok(Refused(refusal));
        }
        let head = self.pull.head.short();
        let (act, done, nothing) = match command {
            Command::Help => return Ok(Later),
            Command::Unknown { line, .. } => {
                return Ok(Refused(format!("{} is not a command.", render::code_span(line))));
            }
            Command::Config => return self.config().await,
            Command::Dismiss(words) => return self.dismiss(order, index, words).await,
            Command::Amend { parts, instruction } => {
                return self.amend(order, index, parts, instruction).await;
            }
            Command::Ask(_) => {
                let question = Order { commands: vec![command.clone()], ..order.clone() };
                return self.act(order, index, Act::Ask(&question), "", "").await;
            }
            Command::Start(work) => {
                let request =
                    Commission { by: order.author.clone(), source: Some(order.source), work: work.clone() };
                let busy = format!("A {} of this pull request is under way already.", request.kind());
                return self.act(order, index, Act::Commission(&request), "", &busy).await;
            }
            Command::Review { scope, .. } => {
                let extent = match scope {
                    Scope::Changes => "",
                    Scope::Full => " in full",
                    Scope::Deep => " in full, at depth `deep`",
                };
                (Act::Review(*scope), format!("Reviewing {head}{extent}."), "This commit is being reviewed.")
            }
            Command::Cancel => {
                (Act::Cancel, "Cancelled. `/tribunal review` starts again.".into(), "No review is running.")
            }
            Command::Pause => {
                let done = "Paused: new commits wait for `/tribunal review` or `/tribunal resume`.";
                (Act::Pause, done.into(), "Reviews are paused already.")
            }
            Command::Resume => (Act::Resume, "Resumed.".into(), "Reviews are not paused."),
            Command::Override(reason) => {
                let done = format!("Overridden for {head}. The next commit is reviewed as usual.");
                (Act::Override(reason), done, "This commit is overridden already.")
            }
        };
        self.act(order, index, act, &done, nothing).await
    }

    async fn refusal(&self, order: &Order, command: &Command) -> Result<Option<String>, Setback> {
        let refusal = match command {
            Command::Ask(question) if question.is_empty() => "Put the question after `/tribunal ask`.",
            Command::Help | Command::Unknown { .. } | Command::Config | Command::Ask(_) => return Ok(None),
            _ if !self.pull.open => "This pull request is closed.",
            Command::Override(_) if self.role < Role::Maintainer => {
                "An override needs the maintain or admin role."
            }
            Command::Override(reason) if reason.is_empty() => {
                "An override needs a reason, for the record: `/tribunal override reason`."
            }
            Command::Override(_) => return self.obstacle(order, true).await,
            Command::Amend { .. } => return self.obstacle(order, false).await,
            Command::Review { .. } | Command::Start(_) => {
                let vouches = order.source == Source::Check || self.worker.is_outsiders(&self.pull).await?;
                return self.obstacle(order, vouches).await;
            }
            Command::Cancel | Command::Pause | Command::Resume | Command::Dismiss(_) => return Ok(None),
        };
        Ok(Some(refusal.to_owned()))
    }

    /// Why this head cannot be given a result. A command that `vouches` for a head must not pass to another one
    /// that was pushed while its author was reading.
    async fn obstacle(&self, order: &Order, vouches: bool) -> Result<Option<String>, Setback> {
        let (pull, store) = (&self.pull, &self.worker.store);
        let now = Sighting::from(pull).subject;
        Ok(if pull.draft {
            Some("This pull request is a draft. It is reviewed once it is marked as ready.".to_owned())
        } else if pull.base_branch != pull.default_branch && self.policy().await?.exempts_branch(pull) {
            Some("Pull requests into this branch are exempt (`review.skip_branches`).".to_owned())
        } else if vouches && store.moved_since(self.claim, order, &now).await? {
            store.notice(&now, false).await?;
            let head = pull.head.short();
            Some(format!(
                "The pull request has changed, and its head is {head}. If you mean that commit, say so again."
            ))
        } else {
            None
        })
    }

    /// With nothing to say when it is `done`, what comes of the act is its answer.
    pub(super) async fn act(
        &self,
        order: &Order,
        index: usize,
        act: Act<'_>,
        done: &str,
        nothing: &str,
    ) -> Result<Answer, Setback> {
        let (store, paid_per_hour) = (&self.worker.store, self.worker.settings.limits.paid_commands_per_hour);
        let gate = self.policy().await?.gate;
        let deed = Deed { act, index, by: &order.author, gate, paid_per_hour };
        let meant = Sighting::from(&self.pull);
        for _ in 0..MAX_ASKS {
            let version = store.version(meant.subject.repository.id, meant.subject.pull).await?;
            let truth = Sighting::from(&self.client.pull(self.pull.number).await?);
            if truth.status != meant.status || !truth.subject.same_change(&meant.subject) {
                break;
            }
            match store.act(self.claim, &deed, version, &truth).await? {
                Some(Effect::Done) if done.is_empty() => return Ok(Later),
                Some(Effect::Done) => return Ok(Done(done.to_owned())),
                Some(Effect::Nothing) => return Ok(Done(nothing.to_owned())),
                Some(Effect::TooCostly) => {
                    let limit = format!(
                        "One person can give {paid_per_hour} commands that call a model in an hour here."
                    );
                    return Ok(Refused(format!("{limit} Try again later.")));
                }
                None => {}
            }
        }
        Err(Setback::Outage(
            Duration::ZERO,
            "the pull request changed while a command was being checked".to_owned(),
        ))
    }

    async fn config(&self) -> Result<Answer, Setback> {
        let written = self.settings().await?;
        let in_force = config::in_force(&self.worker.settings, &written.clone().unwrap_or_default());
        let warning = written.as_ref().err().map(|problem| {
            format!(
                "`{SETTINGS_PATH}` is broken and has no effect, {}.\n\n",
                render::line(&problem.to_string())
            )
        });
        Ok(Done(warning.unwrap_or_default() + &render::settings_table(&in_force)))
    }

    pub(super) async fn policy(&self) -> Result<Policy, Setback> {
        Ok(Policy::of_written(&self.worker.settings, self.settings().await?))
    }

    async fn settings(&self) -> Result<&Result<RepoSettings, Problem>, Setback> {
        self.settings.get_or_try_init(|| self.worker.repository_settings(&self.pull, None)).await
    }
}
