//! Reads and writes a pull request's comments and reactions, and looks up a commenter's role and teams.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::error::if_found;
use super::permissions::Scope;
use super::{Client, Error};
use crate::domain::PullNumber;
use crate::domain::command::{Role, Source};

/// A comment that the App itself wrote.
#[derive(Clone, Debug, Deserialize)]
pub struct OwnComment {
    pub id: i64,
    #[serde(default)]
    pub body: String,
    /// For a reply, the first comment of its thread.
    pub in_reply_to_id: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Reaction {
    #[strum(to_string = "eyes")]
    Eyes,
    #[strum(to_string = "confused")]
    Confused,
    #[strum(to_string = "-1")]
    ThumbsDown,
}

impl Client {
    /// Needs a request, because webhook payloads do not include the sender's permissions.
    pub async fn role(&self, login: &str) -> Result<Role, Error> {
        #[derive(Deserialize)]
        struct Access {
            permission: String,
            role_name: Option<String>,
        }

        let login: String = form_urlencoded::byte_serialize(login.as_bytes()).collect();
        let access = self.api().get::<Access>(&format!("/collaborators/{login}/permission")).await;
        // GitHub returns 404 for some bots and for deleted accounts.
        let Some(access) = if_found(access)? else { return Ok(Role::Reader) };
        Ok(match (access.permission.as_str(), access.role_name.as_deref()) {
            ("admin" | "maintain", _) | ("write", Some("maintain")) => Role::Maintainer,
            ("write", _) => Role::Writer,
            _ => Role::Reader,
        })
    }

    /// `team` is a slug in the organisation that owns the repository. An invitation is no membership yet.
    pub async fn is_team_member(&self, team: &str, login: &str) -> Result<bool, Error> {
        let encode = |text: &str| form_urlencoded::byte_serialize(text.as_bytes()).collect::<String>();
        let name = self.repository().name;
        let route = format!("/orgs/{}/teams/{}/memberships/{}", name.owner(), encode(team), encode(login));
        let membership = if_found(self.root_api(Scope::Teams).get::<serde_json::Value>(&route).await)?;
        Ok(membership.is_some_and(|membership| membership["state"] == "active"))
    }

    /// The App's comments on the diff, replies included, oldest first.
    pub async fn own_thread_comments(&self, pull: PullNumber) -> Result<Vec<OwnComment>, Error> {
        self.list_own(&format!("/pulls/{pull}/comments"), |it: &OwnComment| &it.body).await
    }

    /// The App's comments in the list where a reply to `source` would appear.
    pub async fn own_replies(&self, pull: PullNumber, source: Source) -> Result<Vec<OwnComment>, Error> {
        match source {
            Source::Thread { .. } => self.own_thread_comments(pull).await,
            Source::Conversation { .. } | Source::Check => {
                self.list_own(&format!("/issues/{pull}/comments"), |it: &OwnComment| &it.body).await
            }
        }
    }

    pub async fn comment(&self, pull: PullNumber, body: &str) -> Result<(), Error> {
        let route = format!("/issues/{pull}/comments");
        self.api().post::<IgnoredAny>(&route, json!({"body": body})).await.map(drop)
    }

    pub async fn reply(&self, pull: PullNumber, thread: i64, body: &str) -> Result<(), Error> {
        let route = format!("/pulls/{pull}/comments/{thread}/replies");
        self.api().post::<IgnoredAny>(&route, json!({"body": body})).await.map(drop)
    }

    pub async fn edit_thread_comment(&self, id: i64, body: &str) -> Result<(), Error> {
        let route = format!("/pulls/comments/{id}");
        self.api().patch::<IgnoredAny>(&route, json!({"body": body})).await.map(drop)
    }

    /// Idempotent. Does nothing for a button on the check, which has no comment to react to.
    pub async fn react(&self, source: Source, reaction: Reaction) -> Result<(), Error> {
        let route = match source {
            Source::Conversation { comment } => format!("/issues/comments/{comment}/reactions"),
            Source::Thread { comment, .. } => format!("/pulls/comments/{comment}/reactions"),
            Source::Check => return Ok(()),
        };
        self.api().post::<IgnoredAny>(&route, json!({"content": reaction.to_string()})).await.map(drop)
    }
}
