//! Writes the commit status that stands in for the check where there is no App.

use serde::de::IgnoredAny;
use serde_json::json;

use super::check_runs::NAME;
use super::request::RequestKind;
use super::{Client, Error};
use crate::domain::Sha;
use crate::domain::text::{one_line, shorten_to_chars};

const MAX_DESCRIPTION_CHARS: usize = 139;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum CommitStatus {
    Pending,
    Success,
    Failure,
    Error,
}

impl Client {
    pub async fn set_commit_status(
        &self,
        commit: &Sha,
        status: CommitStatus,
        description: &str,
        details_url: &str,
    ) -> Result<(), Error> {
        // GitHub refuses a description with a character of four bytes.
        let description = one_line(description).replace(|c: char| c.len_utf8() == 4, "");
        let body = json!({
            "context": NAME,
            "state": status.to_string(),
            "description": shorten_to_chars(&description, MAX_DESCRIPTION_CHARS),
            "target_url": details_url,
        });
        // Only the latest status counts, so sending one twice does no harm.
        let api = self.api().with_kind(RequestKind::Safe);
        api.post::<IgnoredAny>(&format!("/statuses/{commit}"), body).await.map(drop)
    }
}
