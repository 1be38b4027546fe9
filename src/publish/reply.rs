//! Posts the reply to a command exactly once, in the place where the command was given.

use super::Error;
use super::marker::Marker;
use crate::domain::command::Source;
use crate::domain::{Checkpoints, PullNumber, Task, TaskId};
use crate::github::{self, Client};

const MAX_REPLY_BYTES: usize = 60_000;
const CHECKPOINT: &str = "answer";

/// `part` tells apart the replies of a task that posts several.
pub async fn reply(
    client: &Client,
    checkpoints: &dyn Checkpoints,
    task: &Task,
    source: Source,
    part: Option<&str>,
    text: &str,
) -> Result<(), Error> {
    let pull = task.subject.pull;
    let part = part.map(|part| format!(" {part}")).unwrap_or_default();
    let marker = Marker::answer(&(marker_key(task.id, source, task.delivery.as_deref()) + &part));
    let checkpoint = format!("{CHECKPOINT}{part}");
    if checkpoints.load(&checkpoint).await?.is_some() {
        let earlier = client.own_replies(pull, source).await?;
        if earlier.iter().any(|comment| marker.ends(&comment.body)) {
            return Ok(());
        }
    }
    checkpoints.save(&checkpoint, "sent".to_owned()).await?;
    let body = marker.post(MAX_REPLY_BYTES, |_| text.to_owned());
    if let Source::Thread { thread, .. } = source {
        match client.reply(pull, thread, &body).await {
            // The thread was deleted.
            Err(error) if error.is_not_found() => {}
            result => return Ok(result?),
        }
    }
    Ok(client.comment(pull, &body).await?)
}

/// Replies in a thread, unless the App has said the same there before.
pub async fn reply_once(
    client: &Client,
    pull: PullNumber,
    thread: i64,
    text: &str,
) -> Result<(), github::Error> {
    let marker = Marker::answer(&format!("{thread} {text}"));
    if client.own_thread_comments(pull).await?.iter().any(|comment| marker.ends(&comment.body)) {
        return Ok(());
    }
    client.reply(pull, thread, &marker.post(MAX_REPLY_BYTES, |_| text.to_owned())).await
}

/// Replies that are on GitHub carry a digest of this text, so its form must not change.
fn marker_key(task: TaskId, source: Source, delivery: Option<&str>) -> String {
    let source = match source {
        Source::Conversation { comment } => format!("Conversation {{ comment: {comment} }}"),
        Source::Thread { comment, thread } => format!("Thread {{ comment: {comment}, thread: {thread} }}"),
        Source::Check => "Check".to_owned(),
    };
    match delivery {
        Some(delivery) => format!("{task} {source} Some({})", serde_json::json!(delivery)),
        None => format!("{task} {source} None"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marker_keys_keep_their_released_form() {
        let key = |source, delivery| marker_key(TaskId(7), source, delivery);
        assert_eq!(key(Source::Check, None), "7 Check None");
        assert_eq!(
            key(Source::Conversation { comment: 5 }, Some("a-1")),
            r#"7 Conversation { comment: 5 } Some("a-1")"#
        );
        let thread = Source::Thread { comment: 5, thread: 2 };
        assert_eq!(key(thread, Some("'\"\\\t")), r#"7 Thread { comment: 5, thread: 2 } Some("'\"\\\t")"#);
    }
}
