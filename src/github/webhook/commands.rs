//! Events in which a person tells Tribunal what to do: comments, resolved threads, and the buttons of a check.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::envelope::{Envelope, millis};
use crate::domain::command::{self, Button, Command, CommandBatch, Source};
use crate::domain::text::prefix;
use crate::domain::webhook::WebhookEvent;
use crate::domain::{PullNumber, Sha};
use crate::github::models::User;

/// GitHub allows 65,536 characters.
const MAX_COMMENT_BYTES: usize = 256 * 1024;

#[derive(Clone, Copy)]
pub enum CommentKind {
    Conversation,
    /// On the diff.
    Thread,
}

#[derive(Deserialize)]
struct CommentPayload {
    comment: Comment,
    issue: Option<Issue>,
    pull_request: Option<Issue>,
}

#[derive(Deserialize)]
pub struct Comment {
    id: i64,
    #[serde(default)]
    body: String,
    /// Absent once the account is deleted.
    user: Option<User>,
    in_reply_to_id: Option<i64>,
    #[serde(default)]
    created_at: Value,
}

#[derive(Deserialize)]
struct Issue {
    number: PullNumber,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct ThreadPayload {
    thread: Thread,
    pull_request: Issue,
    sender: User,
}

#[derive(Deserialize)]
struct Thread {
    comments: Vec<ThreadComment>,
}

#[derive(Deserialize)]
struct ThreadComment {
    id: i64,
    in_reply_to_id: Option<i64>,
}

#[derive(Deserialize)]
struct CheckPayload {
    #[serde(alias = "check_suite")]
    check_run: Check,
    requested_action: Option<Action>,
    sender: User,
}

#[derive(Deserialize)]
struct Check {
    head_sha: Sha,
}

#[derive(Deserialize)]
struct Action {
    identifier: String,
}

/// The login, unless it is none that GitHub could have given out. A bot's always ends in `[bot]`.
fn login(user: &User) -> Option<String> {
    let name = user.login.strip_suffix("[bot]").unwrap_or(&user.login);
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if !is_plain || !(1..=100).contains(&name.len()) {
        return None;
    }
    Some(if user.is_bot() { format!("{name}[bot]") } else { user.login.clone() })
}

fn human_login(user: &User) -> Option<String> {
    login(user).filter(|login| !command::is_bot(login))
}

impl Comment {
    pub fn created_at(&self) -> Option<i64> {
        millis(&self.created_at)
    }

    /// `None` if it cannot be meant for Tribunal.
    pub fn commands(&self, kind: CommentKind) -> Option<CommandBatch> {
        let source = match kind {
            CommentKind::Conversation => Source::Conversation { comment: self.id },
            CommentKind::Thread => {
                Source::Thread { comment: self.id, thread: self.in_reply_to_id.unwrap_or(self.id) }
            }
        };
        let author = login(self.user.as_ref()?)?;
        let body = prefix(&self.body, MAX_COMMENT_BYTES);
        let commands = command::parse(body, None);
        let is_human_reply = self.in_reply_to_id.is_some() && !command::is_bot(&author);
        let needs_text = command::may_concern_app(body) || is_human_reply && commands.is_empty();
        if commands.is_empty() && !needs_text {
            return None;
        }
        let text = needs_text.then(|| body.to_owned());
        Some(CommandBatch { author, source, commands, written_at: self.created_at(), text })
    }
}

pub fn comment(envelope: &Envelope, json: &str) -> Option<WebhookEvent> {
    let CommentPayload { comment, issue, pull_request } = serde_json::from_str(json).ok()?;
    let (pull, kind) = match (issue, pull_request) {
        (Some(issue), _) => (issue.pull_request.map(|_| issue.number)?, CommentKind::Conversation),
        (None, pull) => (pull?.number, CommentKind::Thread),
    };
    Some(WebhookEvent::Comment {
        repository: envelope.repository()?,
        pull,
        commands: comment.commands(kind)?,
    })
}

pub fn resolved_thread(envelope: &Envelope, json: &str) -> Option<WebhookEvent> {
    let ThreadPayload { thread, pull_request, sender } = serde_json::from_str(json).ok()?;
    let first = thread.comments.first().map(|comment| comment.in_reply_to_id.unwrap_or(comment.id))?;
    let commands = CommandBatch {
        author: human_login(&sender)?,
        source: Source::Thread { comment: first, thread: first },
        commands: vec![Command::ResolveThread],
        written_at: None,
        text: None,
    };
    Some(WebhookEvent::Comment { repository: envelope.repository()?, pull: pull_request.number, commands })
}

/// Running a check again is the same as pressing its first button.
pub fn click(envelope: &Envelope, json: &str) -> Option<WebhookEvent> {
    let CheckPayload { check_run: check, requested_action, sender } = serde_json::from_str(json).ok()?;
    let button = requested_action.map_or(Some(Button::Review), |action| action.identifier.parse().ok())?;
    let commands = CommandBatch {
        author: human_login(&sender)?,
        source: Source::Check,
        commands: vec![button.command()],
        written_at: None,
        text: None,
    };
    Some(WebhookEvent::Click { repository: envelope.repository()?, head: check.head_sha, commands })
}
