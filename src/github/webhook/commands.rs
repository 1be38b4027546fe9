//! Events in which a person tells Tribunal what to do: comments, and the buttons of a check.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::envelope::{Envelope, millis};
use crate::domain::command::{self, Button, CommandBatch, Source};
use crate::domain::webhook::WebhookEvent;
use crate::domain::{PullNumber, Sha};
use crate::github::models::User;

#[derive(Deserialize)]
struct CommentPayload {
    comment: Comment,
    issue: Option<Issue>,
    pull_request: Option<Issue>,
}

#[derive(Deserialize)]
struct Comment {
    id: i64,
    body: String,
    user: User,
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

/// The login, unless it is a bot's, or no login that GitHub could have given out.
fn human_login(user: User) -> Option<String> {
    let plain = user.login.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    (plain && (1..=100).contains(&user.login.len()) && !user.is_bot()).then_some(user.login)
}

pub fn comment(envelope: &Envelope, json: &str) -> Option<WebhookEvent> {
    let CommentPayload { comment, issue, pull_request } = serde_json::from_str(json).ok()?;
    let (pull, source) = match (issue, pull_request) {
        (Some(issue), _) => {
            (issue.pull_request.map(|_| issue.number)?, Source::Conversation { comment: comment.id })
        }
        (None, pull) => {
            let thread = comment.in_reply_to_id.unwrap_or(comment.id);
            (pull?.number, Source::Thread { comment: comment.id, thread })
        }
    };
    let commands = Some(command::parse(&comment.body)).filter(|commands| !commands.is_empty())?;
    let author = human_login(comment.user)?;
    let commands = CommandBatch { author, source, commands, written_at: millis(&comment.created_at) };
    Some(WebhookEvent::Comment { repository: envelope.repository()?, pull, commands })
}

/// Running a check again is the same as pressing its first button.
pub fn click(envelope: &Envelope, json: &str) -> Option<WebhookEvent> {
    let CheckPayload { check_run: check, requested_action, sender } = serde_json::from_str(json).ok()?;
    let button = requested_action.map_or(Some(Button::Review), |action| action.identifier.parse().ok())?;
    let commands = CommandBatch {
        author: human_login(sender)?,
        source: Source::Check,
        commands: vec![button.command()],
        written_at: None,
    };
    Some(WebhookEvent::Click { repository: envelope.repository()?, head: check.head_sha, commands })
}
