//! Reads other accounts' comments on a pull request: its conversation, reviews and threads.

use serde::Deserialize;

use super::models::{User, has_login};
use super::{Client, Error};
use crate::domain::text::prefix;
use crate::domain::{DiscussionComment, OmittedComments, PullNumber, RepoPath};

/// People and bots have separate limits, so that bots' comments never displace a person's.
const MAX_PEOPLE_REMARKS: usize = 100;
const MAX_BOT_REMARKS: usize = 20;
const MAX_REMARK_BYTES: usize = 4000;
/// How far back each of the three lists is searched for people's comments.
const MAX_FETCHED_POSTS: usize = 1000;
const MAX_THREAD_COMMENTS: usize = 3000;

pub(super) struct Discussion {
    /// Oldest first.
    pub remarks: Vec<DiscussionComment>,
    pub omitted: OmittedComments,
}

/// A comment on the conversation, a review, or a comment on code.
#[derive(Deserialize)]
struct Post {
    #[serde(default)]
    id: i64,
    in_reply_to_id: Option<i64>,
    user: Option<User>,
    body: Option<String>,
    /// In UTC and of a fixed width, so that it sorts as text.
    created_at: Option<String>,
    submitted_at: Option<String>,
    state: Option<String>,
    path: Option<RepoPath>,
    line: Option<u32>,
    original_line: Option<u32>,
}

impl Client {
    /// Each unresolved thread: the id of its first comment, and its comments by anyone but the App.
    pub async fn unresolved_threads(
        &self,
        pull: PullNumber,
    ) -> Result<Vec<(i64, Vec<DiscussionComment>)>, Error> {
        let api = self.api();
        let route = format!("/pulls/{pull}/comments");
        let (login, threads, posts) = tokio::try_join!(
            self.login(),
            self.list_threads(pull),
            api.list_newest(&route, |posts: &[Post]| posts.len() >= MAX_THREAD_COMMENTS)
        )?;
        let mut unresolved: Vec<_> = threads
            .iter()
            .filter(|thread| !thread.is_resolved)
            .map(|thread| (thread.first_comment, Vec::new()))
            .collect();
        for post in posts.items.into_iter().filter(|post| !has_login(post.user.as_ref(), &login)) {
            let first = post.in_reply_to_id.unwrap_or(post.id);
            if let Some((_, remarks)) = unresolved.iter_mut().find(|(id, _)| *id == first) {
                remarks.extend(post.into_remark());
            }
        }
        Ok(unresolved)
    }

    /// The replies in a thread that are older than the comment `before`, the App's own included.
    pub async fn earlier_replies(
        &self,
        pull: PullNumber,
        thread: i64,
        before: i64,
    ) -> Result<Vec<DiscussionComment>, Error> {
        let route = format!("/pulls/{pull}/comments");
        let posts =
            self.api().list_newest(&route, |posts: &[Post]| posts.len() >= MAX_THREAD_COMMENTS).await?;
        let replies =
            posts.items.into_iter().filter(|post| post.in_reply_to_id == Some(thread) && post.id < before);
        Ok(replies.filter_map(Post::into_remark).collect())
    }

    /// The newest comments of people and of bots, without the App's own.
    pub(super) async fn discussion(&self, pull: PullNumber) -> Result<Discussion, Error> {
        let list = |route: String| async move { self.api().list_newest(&route, has_enough_posts).await };
        let (login, comments, reviews, on_code) = tokio::try_join!(
            self.login(),
            list(format!("/issues/{pull}/comments")),
            list(format!("/pulls/{pull}/reviews")),
            list(format!("/pulls/{pull}/comments")),
        )?;
        let lists = [comments, reviews, on_code];
        let unfetched = lists.iter().map(|list| list.unfetched).fold(0, usize::saturating_add);
        let mut posts: Vec<_> = lists.into_iter().flat_map(|list| list.items).collect();
        posts.retain(|post| {
            !self.is_own_post(&login, post.user.as_ref(), post.body.as_deref().unwrap_or_default())
        });
        posts.sort_by(|a, b| a.time().cmp(&b.time()));

        let all: Vec<_> = posts.into_iter().filter_map(Post::into_remark).collect();
        let bots = all.iter().filter(|remark| remark.is_bot).count();
        let omitted = OmittedComments {
            people: (all.len() - bots).saturating_sub(MAX_PEOPLE_REMARKS),
            bots: bots.saturating_sub(MAX_BOT_REMARKS),
            unfetched,
        };
        Ok(Discussion { remarks: without_oldest(all, omitted), omitted })
    }
}

impl Post {
    fn time(&self) -> Option<&str> {
        self.submitted_at.as_deref().or(self.created_at.as_deref())
    }

    fn is_by_bot(&self) -> bool {
        self.user.as_ref().is_some_and(User::is_bot)
    }

    /// `None` for an empty post, unless it approves or requests changes.
    fn into_remark(self) -> Option<DiscussionComment> {
        let is_bot = self.is_by_bot();
        let body = shorten_comment(self.body.unwrap_or_default().trim());
        if body.is_empty() && !matches!(self.state.as_deref(), Some("APPROVED" | "CHANGES_REQUESTED")) {
            return None;
        }
        let about = match (self.path, self.line, self.original_line) {
            (Some(path), Some(line), _) => Some(format!("{path}:{line}")),
            (Some(path), None, Some(line)) => Some(format!("{path}:{line}, outdated")),
            (Some(path), None, None) => Some(path.to_string()),
            (None, ..) => self.state.map(|state| state.to_lowercase().replace('_', " ")),
        };
        let author = self.user.map_or_else(|| "ghost".to_owned(), |user| user.login);
        Some(DiscussionComment { author, is_bot, about, body })
    }
}

/// More are fetched than are kept, since some are empty.
fn has_enough_posts(posts: &[Post]) -> bool {
    let by_people = posts.iter().filter(|post| !post.is_by_bot()).count();
    by_people >= 2 * MAX_PEOPLE_REMARKS || posts.len() >= MAX_FETCHED_POSTS
}

fn without_oldest(remarks: Vec<DiscussionComment>, mut to_drop: OmittedComments) -> Vec<DiscussionComment> {
    let mut kept = Vec::new();
    for remark in remarks {
        let remaining = if remark.is_bot { &mut to_drop.bots } else { &mut to_drop.people };
        if *remaining > 0 {
            *remaining -= 1;
        } else {
            kept.push(remark);
        }
    }
    kept
}

/// Cuts a long comment after a sentence or a line, if one ends in the second half of what fits.
fn shorten_comment(body: &str) -> String {
    if body.len() <= MAX_REMARK_BYTES {
        return body.to_owned();
    }
    let start = prefix(body, MAX_REMARK_BYTES);
    let kept = match start.rfind('\n').max(start.rfind(". ")) {
        Some(end) if end >= MAX_REMARK_BYTES / 2 => prefix(start, end + 1),
        _ => start,
    };
    format!("{}\n[{} more bytes of this comment are left out]", kept.trim_end(), body.len() - kept.len())
}
