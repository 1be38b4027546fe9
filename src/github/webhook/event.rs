//! Reads the few fields that we act on out of a payload. All others may be new, missing or null.

use chrono::DateTime;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use serde_json::value::RawValue;

use super::{estate, order};
use crate::domain::text::shorten;
use crate::domain::{
    InstallationId, News, PullNumber, PullStatus, RepoId, RepoName, Repository, Sha, Sighting, Subject,
};

const MAX_BRANCH_BYTES: usize = 1024;
const NOTHING_TO_DO: Event = Event::Ignored("the event holds nothing for Tribunal to do");

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Pull(PullEvent),
    Other(News),
    /// Well formed, and of no concern to us for this reason.
    Ignored(&'static str),
}

/// A pull request was opened, closed, readied, made a draft, pushed to or retargeted.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PullEvent {
    pub sighting: Sighting,
    pub is_push: bool,
    /// The head that the push replaced.
    pub left_head: Option<Sha>,
    /// Someone offered the pull request for review: by opening, reopening or readying it.
    pub asks: bool,
    pub default_branch: Option<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Malformed {
    #[error("the payload is not a JSON object in UTF-8")]
    NotAnObject,
    #[error("the payload is not valid JSON: {0}")]
    Syntax(serde_json::Error),
    #[error("the payload is not a pull_request event: {0}")]
    Shape(String),
}

/// The fields that all events share. Their shape is looked at only once the event is known to matter.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Envelope {
    action: Value,
    changes: Value,
    installation: Value,
    /// Large, and read only for the rarer events.
    repository: Option<Box<RawValue>>,
}

impl Envelope {
    pub fn installation(&self) -> Option<InstallationId> {
        self.installation["id"].as_i64().map(InstallationId)
    }

    pub fn repository(&self) -> Option<Repository> {
        let Repo { id, full_name: name, .. } = serde_json::from_str(self.repository.as_ref()?.get()).ok()?;
        Some(Repository { id, installation: self.installation()?, name })
    }
}

#[derive(Deserialize)]
struct Payload {
    #[serde(default)]
    action: Value,
    #[serde(default)]
    changes: Value,
    pull_request: PullRequest,
    repository: Repo,
    installation: Option<Installation>,
    #[serde(default)]
    before: Value,
}

#[derive(Deserialize)]
struct PullRequest {
    number: PullNumber,
    state: Option<String>,
    draft: Option<bool>,
    #[serde(default)]
    updated_at: Value,
    #[serde(default)]
    title: Value,
    head: Head,
    base: Base,
}

#[derive(Deserialize)]
struct Head {
    sha: Sha,
}

#[derive(Deserialize)]
struct Base {
    #[serde(rename = "ref")]
    branch: String,
}

#[derive(Deserialize)]
pub(super) struct Repo {
    pub id: RepoId,
    pub full_name: RepoName,
    default_branch: Option<String>,
}

#[derive(Deserialize)]
struct Installation {
    id: Option<InstallationId>,
}

/// Whether an event of this kind can call for anything.
pub fn may_matter(event: &str, action: &str) -> bool {
    let actions: &[&str] = match event {
        "pull_request" => &[
            "opened",
            "reopened",
            "ready_for_review",
            "synchronize",
            "edited",
            "closed",
            "converted_to_draft",
        ],
        // An edit must not turn a harmless comment into a command.
        "issue_comment" | "pull_request_review_comment" => &["created"],
        "check_run" | "check_suite" => &["rerequested", "requested_action"],
        "merge_group" => &["checks_requested"],
        "installation" => &["created", "deleted", "suspend", "unsuspend"],
        "installation_repositories" => &["added", "removed"],
        "repository" => &["renamed", "transferred", "deleted", "archived", "unarchived"],
        _ => &[],
    };
    actions.contains(&action)
}

/// `event` is the `X-GitHub-Event` header.
pub fn parse(event: &str, json: &[u8]) -> Result<Event, Malformed> {
    let json = str::from_utf8(json).ok().filter(|json| json.trim_start().starts_with('{'));
    let json = json.ok_or(Malformed::NotAnObject)?;
    // The commonest event is read in one pass. If that fails, the rest tells whether it matters, and what is wrong.
    if event == "pull_request"
        && let Ok(payload) = serde_json::from_str(json)
    {
        return pull_event(payload);
    }
    let envelope: Envelope = serde_json::from_str(json).map_err(Malformed::Syntax)?;
    let action = envelope.action.as_str().unwrap_or_default();
    let read = match event {
        _ if let Some(ignored) = passed_over(event, action, &envelope.changes) => return Ok(ignored),
        "pull_request" => return pull_event(shaped(json)?),
        "issue_comment" | "pull_request_review_comment" => order::comment(&envelope, json),
        "check_run" | "check_suite" => order::click(&envelope, json),
        "merge_group" => estate::merge_group(&envelope, json),
        "repository" => estate::repository(&envelope, action),
        _ => estate::installation(&envelope, action, json),
    };
    Ok(read.unwrap_or(NOTHING_TO_DO))
}

fn passed_over(event: &str, action: &str, changes: &Value) -> Option<Event> {
    if !may_matter(event, action) {
        return Some(Event::Ignored("Tribunal does not act on this event or action"));
    }
    (action == "edited" && changes["base"].is_null()).then_some(NOTHING_TO_DO)
}

pub(super) fn is_branch(name: &str) -> bool {
    (1..=MAX_BRANCH_BYTES).contains(&name.len()) && !name.contains(|c: char| c.is_ascii_control())
}

pub(super) fn millis(time: &Value) -> Option<i64> {
    Some(DateTime::parse_from_rfc3339(time.as_str()?).ok()?.timestamp_millis())
}

fn shaped<T: DeserializeOwned>(json: &str) -> Result<T, Malformed> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| Malformed::Shape(shorten(&error.to_string(), 300)))
}

fn pull_event(payload: Payload) -> Result<Event, Malformed> {
    let Payload { action, changes, pull_request: pull, repository, installation, before } = payload;
    let action = action.as_str().unwrap_or_default();
    if let Some(ignored) = passed_over("pull_request", action, &changes) {
        return Ok(ignored);
    }
    let branch = pull.base.branch;
    if !is_branch(&branch) {
        return Err(Malformed::Shape("pull_request.base.ref is not the name of a branch".to_owned()));
    }
    if pull.number.0 < 1 || repository.id.0 < 1 {
        return Err(Malformed::Shape("pull_request.number and repository.id must be positive".to_owned()));
    }
    let Some(installation) = installation.and_then(|installation| installation.id) else {
        return Ok(Event::Ignored(
            "the event names no installation; only a GitHub App's own webhook is served",
        ));
    };

    let status = match action {
        "closed" => PullStatus::Closed,
        "converted_to_draft" => PullStatus::Draft,
        "ready_for_review" => PullStatus::Ready,
        "reopened" => PullStatus::of(true, pull.draft == Some(true)),
        _ => PullStatus::of(pull.state.as_deref() != Some("closed"), pull.draft == Some(true)),
    };
    let default_branch = repository.default_branch.filter(|name| is_branch(name));
    let repository = Repository { id: repository.id, installation, name: repository.full_name };
    let subject = Subject { repository, pull: pull.number, head: pull.head.sha, base_branch: branch };
    Ok(Event::Pull(PullEvent {
        is_push: action == "synchronize",
        left_head: before.as_str().and_then(|sha| sha.parse().ok()).filter(|sha| *sha != subject.head),
        asks: matches!(action, "opened" | "reopened" | "ready_for_review"),
        default_branch,
        sighting: Sighting {
            subject,
            status,
            updated_at: millis(&pull.updated_at),
            title: pull.title.as_str().map(str::to_owned),
        },
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn payload(action: &str) -> Value {
        json!({
            "action": action,
            "installation": {"id": 7},
            "repository": {"id": 1, "full_name": "acme/shop", "owner": null},
            "sender": null,
            "pull_request": {
                "number": 42, "state": "open", "draft": null, "user": null, "updated_at": "1970-01-01T00:00:02Z",
                "head": {"sha": "a".repeat(40), "repo": null}, "base": {"ref": "main"}, "stack": [{}],
            },
        })
    }

    fn read(payload: &Value) -> Result<Event, Malformed> {
        parse("pull_request", payload.to_string().as_bytes())
    }

    fn status(payload: &Value) -> Option<PullStatus> {
        match read(payload).unwrap() {
            Event::Pull(event) => Some(event.sighting.status),
            Event::Other(_) | Event::Ignored(_) => None,
        }
    }

    #[test]
    fn each_action_says_how_the_pull_request_stands() {
        for action in ["opened", "reopened", "ready_for_review", "synchronize"] {
            assert_eq!(status(&payload(action)), Some(PullStatus::Ready), "{action}");
        }
        assert_eq!(status(&payload("closed")), Some(PullStatus::Closed));
        assert_eq!(status(&payload("converted_to_draft")), Some(PullStatus::Draft));
        assert_eq!(status(&payload("labeled")), None);

        let mut draft = payload("opened");
        draft["pull_request"]["draft"] = true.into();
        assert_eq!(status(&draft), Some(PullStatus::Draft));
    }

    #[test]
    fn an_edit_counts_only_if_it_changes_the_base() {
        let mut edit = payload("edited");
        assert_eq!(status(&edit), None);
        edit["changes"] = json!({"title": {"from": "Old"}});
        assert_eq!(status(&edit), None);
        edit["changes"] = json!({"base": {"ref": {"from": "side"}}});
        assert_eq!(status(&edit), Some(PullStatus::Ready));
    }

    #[test]
    fn a_push_tells_what_it_replaced_and_when() {
        let mut push = payload("synchronize");
        push["before"] = "b".repeat(40).into();
        let Event::Pull(event) = read(&push).unwrap() else { panic!("the push was ignored") };
        assert!(event.is_push);
        assert_eq!((event.left_head, event.sighting.updated_at), ("b".repeat(40).parse().ok(), Some(2000)));
    }

    #[test]
    fn what_is_unknown_is_ignored_whatever_its_shape() {
        let mut plain = payload("opened");
        plain["installation"] = Value::Null;
        for payload in
            [plain, json!({}), json!({"action": 3}), json!({"action": "stacked", "pull_request": []})]
        {
            assert_eq!(status(&payload), None, "{payload}");
        }
        assert!(matches!(parse("novelty", br#"{"action": {}}"#), Ok(Event::Ignored(_))));
    }

    #[test]
    fn what_is_not_a_json_object_is_refused_under_any_event() {
        for body in [&b""[..], b"[]", b"null", b"{", b"{} {}", b"{\"a\": \"\xff\"}"] {
            assert!(parse("ping", body).is_err() && parse("pull_request", body).is_err(), "{body:?}");
        }
    }

    #[test]
    fn an_unusable_field_is_named() {
        let cases = [
            ("/pull_request/head/sha", json!("main")),
            ("/pull_request/base/ref", json!("a\u{0}b")),
            ("/pull_request/number", json!(0)),
            ("/repository/full_name", json!("acme/../other")),
        ];
        for (pointer, value) in cases {
            let mut payload = payload("opened");
            *payload.pointer_mut(pointer).unwrap() = value;
            let message = read(&payload).unwrap_err().to_string();
            assert!(message.contains(pointer.replace('/', ".").trim_start_matches('.')), "{message}");
        }
    }
}
