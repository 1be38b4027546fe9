//! Polls a repository's comments for commands, mentions and replies.

use super::schedule::now;
use crate::domain::command::Source;
use crate::github::{CachedList, CommentKind, ListedComment, PollingClient};
use crate::jobs::Worker;
use crate::queue::JobError;
use crate::service::polling;
use crate::service::repositories::MAX_MISSED_MILLIS;
use crate::store::PollTarget;

const MINUTE: i64 = 60_000;
/// How far each poll looks back before the last. Lists can lag, and a review's comments show only once it is submitted.
const OVERLAP: i64 = 60 * MINUTE;
/// The cutoff is stored only once it has moved this far.
const MIN_STEP: i64 = 5 * MINUTE;

/// For a repository's first poll. It allows for the time since its installation, and for clocks that differ.
pub fn first_cutoff() -> i64 {
    now() - 10 * MINUTE
}

#[derive(Default)]
pub struct CommentPoller {
    conversations: CachedList<ListedComment>,
    threads: CachedList<ListedComment>,
}

impl CommentPoller {
    /// A comment updates its pull request, so a repository that has not been active since the cutoff has no new one.
    pub async fn poll(
        &mut self,
        worker: &Worker,
        client: &PollingClient,
        target: &PollTarget,
        active_at: i64,
    ) -> Result<(), JobError> {
        let Worker { settings, store, .. } = worker;
        let repository = &target.repository;
        let started = now();
        let oldest = started - MAX_MISSED_MILLIS;
        let since = target.comments_since.unwrap_or_else(first_cutoff).max(oldest);
        if active_at < since {
            *self = Self::default();
            return Ok(());
        }
        client
            .refresh_comments(repository, CommentKind::Conversation, &mut self.conversations, since)
            .await?;
        client.refresh_comments(repository, CommentKind::Thread, &mut self.threads, since).await?;

        let mut new = Vec::new();
        for comment in self.conversations.items().chain(self.threads.items()) {
            let Some((pull, batch)) = &comment.commands else { continue };
            let is_recent = match batch.source {
                // It may have been written long before its review was submitted.
                Source::Thread { .. } => comment.updated_at >= since && comment.created_at >= oldest,
                _ => comment.created_at >= since,
            };
            if is_recent && polling::is_new_comment(store, repository, batch.source).await? {
                new.push((comment, *pull, batch));
            }
        }
        // Times are in whole seconds, and the lists are newest first.
        new.reverse();
        new.sort_by_key(|(comment, ..)| comment.created_at);

        let node_ids: Vec<_> = new.iter().map(|(comment, ..)| comment.node_id.as_str()).collect();
        let was_edited = client.were_edited(&node_ids).await?;
        let mut unedited = Vec::new();
        for (comment, pull, batch) in new {
            match was_edited.get(&comment.node_id) {
                Some(false) => unedited.push((pull, batch.clone())),
                // Anyone with write access can put other words under its author's name.
                Some(true) => polling::ignore_comment(store, repository, batch.source).await?,
                // It was deleted just now, or GitHub does not have it everywhere yet. The next poll will tell.
                None => {}
            }
        }
        polling::receive_comments(settings, store, repository, unedited).await?;

        if started - OVERLAP >= since + MIN_STEP {
            store.set_comments_since(repository.id, started - OVERLAP).await?;
        }
        Ok(())
    }
}
