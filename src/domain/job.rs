//! Every kind of job: its stored name, its payload and its queue rules.
//!
//! A job is a kind of work, and a task is one row of the queue. The code of each job is in `jobs/`.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumDiscriminants, EnumString, VariantArray};

use super::command::{CommandBatch, Source};
use super::selection::Selection;
use super::{FindingId, TaskId};

/// The names and the payloads' fields are stored, and the names are labels of metrics, so neither may change.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, EnumDiscriminants)]
#[serde(tag = "kind", content = "payload", rename_all = "kebab-case")]
#[strum_discriminants(name(JobKind), derive(Display, EnumString, VariantArray))]
#[strum_discriminants(strum(serialize_all = "kebab-case"))]
pub enum Job {
    Review,
    /// Posts a stored report on its pull request.
    Publish {
        review: TaskId,
    },
    /// Makes a commit's check show what it should.
    #[serde(rename = "check")]
    #[strum_discriminants(strum(serialize = "check"))]
    SyncCheck,
    /// Fetches a pull request from GitHub, when its webhooks may be late or missing.
    #[serde(rename = "reconcile")]
    #[strum_discriminants(strum(serialize = "reconcile"))]
    RefreshPull,
    Command(CommandBatch),
    Question(Question),
    /// Answers a reply in a finding's thread.
    Reply(ReplyRequest),
    /// Records the patch of an overridden commit, so that a rebase can keep the override.
    RecordPatch,
    /// Collects the results of a merge group's pull requests.
    #[serde(rename = "group")]
    #[strum_discriminants(strum(serialize = "group"))]
    MergeGroup,
    Fix(FixRequest),
    Prove(ProveRequest),
    CrossReview(CrossReviewRequest),
    /// Has a model reword a review.
    Amend(AmendRequest),
    /// Updates a posted review to its latest wording.
    #[serde(rename = "reword")]
    #[strum_discriminants(strum(serialize = "reword"))]
    UpdatePosted {
        review: TaskId,
    },
    /// Copies a review's latest wording to Notion.
    Notion {
        review: TaskId,
    },
}

impl JobKind {
    pub fn rules(self) -> Rules {
        use Concurrency::{InOrderPerPull, OnePerCommit, OnePerPull, Unlimited};
        match self {
            Self::Review => Rules { affects_check: true, ..Rules::with_model(OnePerPull) },
            Self::Publish => Rules { affects_check: true, ..Rules::without_model(OnePerPull) },
            Self::SyncCheck => Rules::without_model(OnePerCommit),
            Self::RefreshPull => Rules::without_model(OnePerPull),
            Self::Command => Rules::without_model(InOrderPerPull),
            Self::Question => Rules { is_listed: false, ..Rules::with_model(Unlimited) },
            Self::Reply => Rules { is_listed: false, ..Rules::with_model(InOrderPerPull) },
            Self::RecordPatch => Rules { needs_checkout: true, ..Rules::without_model(OnePerCommit) },
            Self::MergeGroup => Rules { affects_check: true, ..Rules::without_model(OnePerCommit) },
            Self::Fix | Self::CrossReview => Rules::with_model(OnePerPull),
            Self::Prove => Rules::with_model(InOrderPerPull),
            Self::Amend => Rules { needs_checkout: false, ..Rules::with_model(Unlimited) },
            Self::UpdatePosted => Rules::without_model(InOrderPerPull),
            Self::Notion => Rules { slots: Some(1), ..Rules::without_model(InOrderPerPull) },
        }
    }
}

impl Job {
    /// The review whose report it works on.
    pub fn review(&self) -> Option<TaskId> {
        match self {
            Self::Publish { review } | Self::UpdatePosted { review } | Self::Notion { review } => {
                Some(*review)
            }
            Self::Amend(request) => Some(request.review),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub concurrency: Concurrency,
    /// How many tasks one process runs at once. `None` stands for `worker.concurrency`.
    pub slots: Option<usize>,
    /// It counts towards spend, and `/tribunal cancel` stops it.
    pub calls_model: bool,
    pub needs_checkout: bool,
    /// The API and the dashboard show it.
    pub is_listed: bool,
    /// Queueing or ending it marks its commit's check dirty.
    pub affects_check: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Concurrency {
    Unlimited,
    /// Queueing another while one is active returns that one, and ends its delay. To replace it, end it first.
    OnePerPull,
    OnePerCommit,
    /// They run one at a time, oldest first.
    InOrderPerPull,
}

impl Rules {
    /// A short job that only calls GitHub or Notion.
    fn without_model(concurrency: Concurrency) -> Self {
        Self {
            concurrency,
            slots: Some(16),
            calls_model: false,
            needs_checkout: false,
            is_listed: false,
            affects_check: false,
        }
    }

    fn with_model(concurrency: Concurrency) -> Self {
        Self {
            slots: None,
            calls_model: true,
            needs_checkout: true,
            is_listed: true,
            ..Self::without_model(concurrency)
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Question {
    pub source: Source,
    pub text: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReplyRequest {
    pub author: String,
    pub comment: i64,
    /// The id of the thread's first comment.
    pub thread: i64,
    pub finding: FindingId,
    pub text: String,
    pub mentions_app: bool,
}

impl ReplyRequest {
    pub fn source(&self) -> Source {
        Source::Thread { comment: self.comment, thread: self.thread }
    }
}

/// `source` is absent if the request came through the API or the dashboard.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixRequest {
    pub source: Option<Source>,
    pub selection: Selection,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProveRequest {
    pub source: Option<Source>,
    pub selection: Selection,
    /// `gate.prove` asked for it. It skips findings that were closed or tried meanwhile, and posts only proofs.
    pub is_automatic: bool,
}

impl ProveRequest {
    pub fn is_for_same_findings(&self, other: &Self) -> bool {
        self.selection == other.selection && self.thread() == other.thread()
    }

    /// With no other selection, a request in a finding's thread is for that finding.
    fn thread(&self) -> Option<i64> {
        match self.source {
            Some(Source::Thread { thread, .. }) if self.selection.is_all() => Some(thread),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct CrossReviewRequest {
    pub source: Option<Source>,
    /// The model family that wrote the change, if it was stated.
    pub implementer: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct AmendRequest {
    pub by: String,
    pub source: Option<Source>,
    pub review: TaskId,
    /// If empty, the whole review may change.
    pub parts: Vec<String>,
    pub instruction: String,
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn stored_names_and_payloads_keep_their_released_values() {
        let thread = json!({"thread": {"comment": 2, "thread": 1}});
        let commands = json!([
            {"review": {"depth": "changes", "plain": false}}, "cancel", "pause", "resume", {"dismiss": "why"},
            {"override": "why"}, {"ask": "why"}, {"start": {"fix": {"ids": [], "severity": null}}},
            {"start": {"crossReview": null}}, {"amend": {"parts": [], "instruction": "Be brief"}}, "config", "help",
            {"unknown": {"line": "/tribunal x", "plain": false}}, {"remember": "why"}, {"forget": "1"},
            "resolveThread", {"start": {"prove": {"ids": [], "severity": null}}},
        ]);
        let stored = [
            ("review", json!(null)),
            ("publish", json!({"review": 1})),
            ("check", json!(null)),
            ("reconcile", json!(null)),
            ("command", json!({"author": "a", "source": "check", "commands": commands, "writtenAt": 1})),
            ("question", json!({"source": {"conversation": {"comment": 1}}, "text": "Why?"})),
            (
                "reply",
                json!({"author": "a", "comment": 2, "thread": 1, "finding": "280abe", "text": "No.", "mentions_app": false}),
            ),
            ("record-patch", json!(null)),
            ("group", json!(null)),
            ("fix", json!({"source": thread, "selection": {"ids": [], "severity": "critical"}})),
            (
                "prove",
                json!({"source": null, "selection": {"ids": [], "severity": null}, "is_automatic": true}),
            ),
            ("cross-review", json!({"source": null, "implementer": "openai"})),
            (
                "amend",
                json!({"by": "a", "source": null, "review": 1, "parts": [], "instruction": "Be brief"}),
            ),
            ("reword", json!({"review": 1})),
            ("notion", json!({"review": 1})),
        ];

        assert_eq!(stored.len(), JobKind::VARIANTS.len());
        for (name, payload) in stored {
            let job: Job = serde_json::from_value(json!({"kind": name, "payload": payload})).unwrap();
            assert_eq!((JobKind::from(&job).to_string(), &json!(job)["payload"]), (name.into(), &payload));
        }
    }
}
