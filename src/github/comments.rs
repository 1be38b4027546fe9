//! Comments in a pull request's conversation and threads, and the people who write them.

use http::Method;
use serde::Deserialize;
use serde_json::json;

use super::user::{self, User};
use super::{Client, Error};
use crate::domain::PullNumber;
use crate::domain::command::{Role, Source};

const MAX_COMMENTS: usize = 3000;

/// A comment that the App itself wrote.
#[derive(Clone, Debug, Deserialize)]
pub struct OwnComment {
    pub id: i64,
    #[serde(default)]
    pub body: String,
    /// For a reply, the first comment of its thread.
    pub in_reply_to_id: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reaction {
    Seen,
    Confused,
    Refused,
}

impl Client {
    /// Asks GitHub, since nothing in an event tells who may write.
    pub async fn role(&self, login: &str) -> Result<Role, Error> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
            role_name: Option<String>,
        }

        let login: String = form_urlencoded::byte_serialize(login.as_bytes()).collect();
        let access: Access = match self.get(self.url(&format!("/collaborators/{login}/permission"))).await {
            // This is the answer for some bots, and for a deleted account.
            Err(error) if error.is_not_found() => return Ok(Role::Reader),
            access => access?,
        };
        Ok(match (access.permission.as_str(), access.role_name.as_deref()) {
            ("admin" | "maintain", _) | ("write", Some("maintain")) => Role::Maintainer,
            ("write", _) => Role::Writer,
            _ => Role::Reader,
        })
    }

    /// The App's comments on the diff, replies included, oldest first.
    pub async fn own_thread_comments(&self, pull: PullNumber) -> Result<Vec<OwnComment>, Error> {
        self.own_comments(&format!("/pulls/{pull}/comments")).await
    }

    /// The App's comments in the place where an answer to `source` goes.
    pub async fn own_answers(&self, pull: PullNumber, source: Source) -> Result<Vec<OwnComment>, Error> {
        match source {
            Source::Thread { .. } => self.own_thread_comments(pull).await,
            Source::Conversation { .. } | Source::Check => {
                self.own_comments(&format!("/issues/{pull}/comments")).await
            }
        }
    }

    async fn own_comments(&self, path: &str) -> Result<Vec<OwnComment>, Error> {
        #[derive(Deserialize)]
        struct Listed {
            user: Option<User>,
            #[serde(flatten)]
            comment: OwnComment,
        }

        let (login, all) = tokio::try_join!(self.login(), self.newest::<Listed>(path, MAX_COMMENTS))?;
        Ok(all.into_iter().filter(|one| user::is(one.user.as_ref(), &login)).map(|one| one.comment).collect())
    }

    pub async fn comment(&self, pull: PullNumber, body: &str) -> Result<(), Error> {
        self.write(Method::POST, &format!("/issues/{pull}/comments"), json!({"body": body})).await.map(drop)
    }

    pub async fn reply(&self, pull: PullNumber, thread: i64, body: &str) -> Result<(), Error> {
        let path = format!("/pulls/{pull}/comments/{thread}/replies");
        self.write(Method::POST, &path, json!({"body": body})).await.map(drop)
    }

    pub async fn edit_thread_comment(&self, id: i64, body: &str) -> Result<(), Error> {
        self.write(Method::PATCH, &format!("/pulls/comments/{id}"), json!({"body": body})).await.map(drop)
    }

    /// Reacting twice is harmless, and a click on the check has nothing to react to.
    pub async fn react(&self, source: Source, reaction: Reaction) -> Result<(), Error> {
        let path = match source {
            Source::Conversation { comment } => format!("/issues/comments/{comment}/reactions"),
            Source::Thread { comment, .. } => format!("/pulls/comments/{comment}/reactions"),
            Source::Check => return Ok(()),
        };
        let content = match reaction {
            Reaction::Seen => "eyes",
            Reaction::Confused => "confused",
            Reaction::Refused => "-1",
        };
        self.write(Method::POST, &path, json!({"content": content})).await.map(drop)
    }
}
