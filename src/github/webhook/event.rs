//! Reads the few fields that we act on out of a payload. All others may be new, missing or null.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::envelope::{Envelope, Repo, is_branch, millis};
use super::{commands, repositories};
use crate::domain::text::shorten;
use crate::domain::webhook::{PullAction, PullEvent, WebhookEvent};
use crate::domain::{InstallationId, PullNumber, PullSnapshot, PullStatus, Repository, Sha, Subject};

const NOTHING_TO_DO: Parsed = Parsed::Ignored("the event holds nothing for Tribunal to do");

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Parsed {
    Event(Box<WebhookEvent>),
    /// It is well formed, and needs no action for this reason.
    Ignored(&'static str),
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
    sender: Option<Account>,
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
    user: Option<Account>,
    head: Head,
    base: Base,
}

#[derive(Deserialize)]
struct Account {
    #[serde(default)]
    login: Value,
}

impl Account {
    fn login(self) -> Option<String> {
        self.login.as_str().map(|login| shorten(login, 200))
    }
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
struct Installation {
    id: Option<InstallationId>,
}

/// Whether Tribunal ever acts on an event of this kind.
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
            "stacked",
        ],
        // An edit must not turn a harmless comment into a command.
        "issue_comment" | "pull_request_review_comment" => &["created"],
        "pull_request_review_thread" => &["resolved"],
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
pub fn parse(event: &str, json: &[u8]) -> Result<Parsed, Malformed> {
    let json = str::from_utf8(json).ok().filter(|json| json.trim_start().starts_with('{'));
    let json = json.ok_or(Malformed::NotAnObject)?;
    // The most common event is read in one pass. If that fails, the rest tells whether it matters, and what is wrong.
    if event == "pull_request"
        && let Ok(payload) = serde_json::from_str(json)
    {
        return pull_event(payload);
    }
    let envelope: Envelope = serde_json::from_str(json).map_err(Malformed::Syntax)?;
    let action = envelope.action.as_str().unwrap_or_default();
    let read = match event {
        _ if let Some(ignored) = reason_to_ignore(event, action, &envelope.changes) => return Ok(ignored),
        "pull_request" => return pull_event(deserialize(json)?),
        "issue_comment" | "pull_request_review_comment" => commands::comment(&envelope, json),
        "pull_request_review_thread" => commands::resolved_thread(&envelope, json),
        "check_run" | "check_suite" => commands::click(&envelope, json),
        "merge_group" => repositories::merge_group(&envelope, json),
        "repository" => repositories::repository(&envelope, action),
        _ => repositories::installation(&envelope, action, json),
    };
    Ok(read.map(Box::new).map_or(NOTHING_TO_DO, Parsed::Event))
}

fn reason_to_ignore(event: &str, action: &str, changes: &Value) -> Option<Parsed> {
    if !may_matter(event, action) {
        return Some(Parsed::Ignored("Tribunal does not act on this event or action"));
    }
    (action == "edited" && changes["base"].is_null()).then_some(NOTHING_TO_DO)
}

fn deserialize<T: DeserializeOwned>(json: &str) -> Result<T, Malformed> {
    serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json))
        .map_err(|error| Malformed::Shape(shorten(&error.to_string(), 300)))
}

fn pull_event(payload: Payload) -> Result<Parsed, Malformed> {
    let Payload { action, changes, pull_request: pull, repository, installation, before, sender } = payload;
    let action = action.as_str().unwrap_or_default();
    if let Some(ignored) = reason_to_ignore("pull_request", action, &changes) {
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
        return Ok(Parsed::Ignored(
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
    let event = PullEvent {
        action: match action {
            "opened" => PullAction::Opened,
            "synchronize" => PullAction::Pushed,
            "edited" => PullAction::Retargeted,
            _ => PullAction::Other,
        },
        sender: sender.and_then(Account::login),
        previous_head: before.as_str().and_then(|sha| sha.parse().ok()).filter(|sha| *sha != subject.head),
        requests_review: matches!(action, "opened" | "reopened" | "ready_for_review"),
        predates_install: false,
        default_branch,
        snapshot: PullSnapshot {
            subject,
            status,
            updated_at: millis(&pull.updated_at),
            title: pull.title.as_str().map(str::to_owned),
            author: pull.user.and_then(Account::login),
        },
    };
    Ok(Parsed::Event(Box::new(WebhookEvent::Pull(event))))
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

    fn read(payload: &Value) -> Result<Parsed, Malformed> {
        parse("pull_request", payload.to_string().as_bytes())
    }

    fn pull_event(payload: &Value) -> Option<PullEvent> {
        let Parsed::Event(event) = read(payload).unwrap() else { return None };
        if let WebhookEvent::Pull(event) = *event { Some(event) } else { None }
    }

    fn status(payload: &Value) -> Option<PullStatus> {
        pull_event(payload).map(|event| event.snapshot.status)
    }

    #[test]
    fn each_action_says_how_the_pull_request_stands() {
        for action in ["opened", "reopened", "ready_for_review", "synchronize", "stacked"] {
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
        let event = pull_event(&push).unwrap();
        assert_eq!(event.action, PullAction::Pushed);
        assert_eq!(
            (event.previous_head, event.snapshot.updated_at),
            ("b".repeat(40).parse().ok(), Some(2000))
        );
    }

    #[test]
    fn what_is_unknown_is_ignored_whatever_its_shape() {
        let mut plain = payload("opened");
        plain["installation"] = Value::Null;
        for payload in
            [plain, json!({}), json!({"action": 3}), json!({"action": "novelty", "pull_request": []})]
        {
            assert_eq!(status(&payload), None, "{payload}");
        }
        assert!(matches!(parse("novelty", br#"{"action": {}}"#), Ok(Parsed::Ignored(_))));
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
