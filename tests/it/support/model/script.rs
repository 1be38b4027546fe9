//! How a test tells the model what to say. Later instructions win over earlier ones.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use super::{Answer, Finding, Model, Request, ToolCall};
use crate::support::wait::{Hold, lock};

/// Stands for every role, wherever one is asked for.
pub const ANY_ROLE: &str = "*";

type Rule = Arc<dyn Fn(&Request) -> Option<Answer> + Send + Sync>;
type HeaderRule = Arc<dyn Fn(&Request) -> Vec<(String, String)> + Send + Sync>;

/// Pairs of a role and something for it.
#[derive(Clone)]
struct ByRole<T>(Vec<(String, T)>);

#[derive(Clone, Default)]
pub struct Script {
    rules: Vec<Rule>,
    header_rules: Vec<HeaderRule>,
    findings: ByRole<Finding>,
    omissions: ByRole<String>,
    holds: ByRole<Hold>,
    verdicts: BTreeMap<String, (String, Option<String>)>,
    latency: Duration,
    hangs: usize,
}

impl<T> Default for ByRole<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> ByRole<T> {
    fn of(&self, role: &str) -> Vec<T> {
        self.0.iter().filter(|(wanted, _)| matches(wanted, role)).map(|(_, value)| value.clone()).collect()
    }
}

fn matches(wanted: &str, role: &str) -> bool {
    wanted == ANY_ROLE || wanted == role
}

impl Model {
    /// The role reports this finding in every review that it submits.
    pub fn finds(&self, role: &str, finding: Finding) {
        lock(&self.state).script.findings.0.push((role.into(), finding));
    }

    /// The role reports these findings, in the reviews whose briefing has the file of the first.
    pub fn finds_where_changed(&self, role: &str, findings: Vec<Finding>) {
        let role = role.to_owned();
        self.script(move |request| {
            let is_changed = request.items().iter().any(|(_, label)| label.starts_with(&findings[0].path));
            (request.role == role && is_changed)
                .then(|| ToolCall::submit_review(&findings, &request.item_ids()).into())
        });
    }

    /// The verifier gives the finding with this title a verdict, and perhaps another severity.
    pub fn judges(&self, title: &str, verdict: &str, severity: Option<&str>) {
        lock(&self.state).script.verdicts.insert(title.into(), (verdict.into(), severity.map(String::from)));
    }

    /// The consolidator groups the entries with these titles, in this order.
    pub fn merges(&self, titles: &[&str]) {
        let titles: Vec<String> = titles.iter().map(|title| title.to_string()).collect();
        self.script(move |request| {
            let number = |title: &String| {
                let mut entries = request.assignment.lines().filter_map(|line| line.strip_prefix("Entry "));
                entries.find(|entry| entry.ends_with(title.as_str()))?.split(':').next()?.parse::<u32>().ok()
            };
            let group: Vec<_> = titles.iter().filter_map(number).collect();
            let answer = serde_json::json!({ "findings": [], "reviewed": [], "duplicates": [group] });
            (request.role == "consolidator").then(|| ToolCall::new("submit_review", answer).into())
        });
    }

    /// The role never reports on the manifest items whose line contains `label`.
    pub fn omits(&self, role: &str, label: &str) {
        lock(&self.state).script.omissions.0.push((role.into(), label.into()));
    }

    /// The role begins each conversation with these calls.
    pub fn calls_first(&self, role: &str, calls: Vec<ToolCall>) {
        let role = role.to_owned();
        self.script(move |request| {
            (matches(&role, &request.role) && request.turn == 0).then(|| Answer::Calls(calls.clone()))
        });
    }

    pub fn answers(&self, role: &str, answer: impl Into<Answer>) {
        self.answers_times(role, usize::MAX, answer);
    }

    pub fn answers_times(&self, role: &str, times: usize, answer: impl Into<Answer>) {
        let (role, answer, given) = (role.to_owned(), answer.into(), AtomicUsize::new(0));
        self.script(move |request| {
            (matches(&role, &request.role) && given.fetch_add(1, SeqCst) < times).then(|| answer.clone())
        });
    }

    /// Longer prompts get the provider's overflow error.
    pub fn limits_context(&self, tokens: u64) {
        self.script(move |request| (request.usage.prompt() > tokens).then_some(Answer::Overflow));
    }

    /// Answers the requests for which `rule` returns something.
    pub fn script(&self, rule: impl Fn(&Request) -> Option<Answer> + Send + Sync + 'static) {
        lock(&self.state).script.rules.push(Arc::new(rule));
    }

    /// Adds headers to every scripted answer. The rule runs after the answer is chosen, and sees its usage.
    pub fn sends_headers(&self, rule: impl Fn(&Request) -> Vec<(String, String)> + Send + Sync + 'static) {
        lock(&self.state).script.header_rules.push(Arc::new(rule));
    }

    /// Keeps the role's requests unanswered until they are released.
    pub fn hold(&self, role: &str) -> Hold {
        let hold = Hold::default();
        lock(&self.state).script.holds.0.push((role.into(), hold.clone()));
        hold
    }

    /// Each answer takes this long to begin, so requests sent together cannot share a new cache entry.
    pub fn thinks_for(&self, latency: Duration) {
        lock(&self.state).script.latency = latency;
    }

    /// Keeps the next requests, of whatever role, unanswered until their senders give up.
    pub fn hangs(&self, times: usize) {
        lock(&self.state).script.hangs += times;
    }

    /// Returns to the default answers.
    pub fn forget_script(&self) {
        lock(&self.state).script = Script::default();
    }

    pub(super) fn answer(&self, request: &Request) -> Answer {
        // Rules run without the lock, so that they may look at the model's record.
        let script = lock(&self.state).script.clone();
        script.rules.iter().rev().find_map(|rule| rule(request)).unwrap_or_else(|| script.usual(request))
    }

    pub(super) fn headers(&self, request: &Request) -> Vec<(String, String)> {
        let rules = lock(&self.state).script.header_rules.clone();
        rules.iter().flat_map(|rule| rule(request)).collect()
    }
}

impl Script {
    pub(super) fn pause_for(&mut self, role: &str) -> impl Future<Output = ()> + use<> {
        let (mut holds, latency) = (self.holds.of(role), self.latency);
        holds.extend((self.hangs > 0).then(Hold::default));
        self.hangs = self.hangs.saturating_sub(1);
        async move {
            for hold in holds {
                hold.pass().await;
            }
            // Even a sleep of no length lasts until the timer's next tick.
            if !latency.is_zero() {
                tokio::time::sleep(latency).await;
            }
        }
    }

    fn usual(&self, request: &Request) -> Answer {
        match request.role.as_str() {
            "" => Answer::Prose("Ready.".into()),
            "verifier" => self.verdict(request).into(),
            "batch-verifier" => self.verdicts(request).into(),
            "cross-reviewer" => ToolCall::submit_cross_review(&[]).into(),
            "probe" => ToolCall::new("submit_ready", serde_json::json!({ "ready": true })).into(),
            "fixer" => ToolCall::submit_fix().into(),
            role => {
                let omitted = self.omissions.of(role);
                let items = request.items().into_iter();
                let kept = items.filter(|(_, label)| !omitted.iter().any(|text| label.contains(text)));
                ToolCall::submit_review(&self.findings.of(role), &kept.map(|(id, _)| id).collect::<Vec<_>>())
                    .into()
            }
        }
    }

    fn verdicts(&self, request: &Request) -> ToolCall {
        let verdict = |(entry, title): (String, String)| {
            let (verdict, severity) =
                self.verdicts.get(&title).cloned().unwrap_or(("confirmed".into(), None));
            let mut answer = ToolCall::submit_verdict(&verdict, severity.as_deref().unwrap_or("suggestion"));
            answer.arguments["entry"] = entry.into();
            answer.arguments
        };
        let verdicts: Vec<_> = request.batch().into_iter().map(verdict).collect();
        assert!(!verdicts.is_empty(), "the batch-verifier's assignment shows no entry");
        ToolCall::new("submit_verdicts", serde_json::json!({ "verdicts": verdicts }))
    }

    fn verdict(&self, request: &Request) -> ToolCall {
        let shown = request.field("Severity").expect("the verifier's assignment shows no severity");
        match request.field("Title").and_then(|title| self.verdicts.get(title)) {
            Some((verdict, severity)) => {
                ToolCall::submit_verdict(verdict, severity.as_deref().unwrap_or(shown))
            }
            None => ToolCall::submit_verdict("confirmed", shown),
        }
    }
}
