//! Large changes: every line reaches an agent, in requests that fit, by the strategy that suits.

use std::collections::BTreeSet;

use serde_json::json;

use crate::support::model::Request;
use crate::support::{Answer, Change, Checkout, Finding, ToolCall};

/// Files of Python in which every line holds a word of its own, such as `mark_3_17_`.
fn sources(paths: impl IntoIterator<Item = String>, lines: usize) -> Change {
    paths.into_iter().enumerate().fold(Change::new("Add much code"), |change, (file, path)| {
        let line = |line| match line % 20 {
            0 => format!("def mark_{file}_{line}_(value):\n"),
            _ => format!("    value += len('mark_{file}_{line}_')\n"),
        };
        change.write(&path, (0..lines).map(line).collect::<String>())
    })
}

fn packages(packages: usize, files: usize) -> impl Iterator<Item = String> {
    (0..packages * files).map(move |file| format!("package{}/file{file}.py", file / files))
}

/// The marks in the briefings of those requests that got an answer.
fn marks_seen(requests: &[Request]) -> usize {
    let answered = requests.iter().filter(|request| request.usage.output > 0);
    let words =
        answered.flat_map(|request| request.briefing.split(|c: char| !c.is_alphanumeric() && c != '_'));
    words.filter(|word| word.starts_with("mark_")).collect::<BTreeSet<_>>().len()
}

async fn wholly_reviewed(change: Change, context: u64, strategy: &str, role: &str, lines: usize) {
    let mut checkout = Checkout::of(change).await;
    checkout.configure(&format!("models.default.context_tokens = {context}"));
    checkout.model.limits_context(context);

    let report = checkout.review(&["--agents", "bugs"]).await.exits(0).json();

    assert_eq!(report["strategy"], strategy);
    assert_eq!(marks_seen(&checkout.model.requests_by(role)), lines);
    assert!(checkout.model.requests().iter().all(|request| request.usage.output > 0), "a request overflowed");
}

#[tokio::test]
async fn every_line_of_300_files_in_modules_reaches_an_agent_with_128k_of_context() {
    wholly_reviewed(sources(packages(10, 30), 100), 128_000, "msal", "module", 30_000).await;
}

#[tokio::test]
async fn every_line_of_300_files_in_modules_reaches_an_agent_with_32k_of_context() {
    wholly_reviewed(sources(packages(10, 30), 100), 32_000, "msal", "module", 30_000).await;
}

#[tokio::test]
async fn every_line_of_300_files_in_one_folder_reaches_an_agent_with_32k_of_context() {
    wholly_reviewed(sources(packages(1, 300), 100), 32_000, "focused", "bugs", 30_000).await;
}

#[tokio::test]
async fn a_huge_file_is_split() {
    wholly_reviewed(sources(["huge.sh".to_owned()], 8_000), 32_000, "focused", "bugs", 8_000).await;
}

#[tokio::test]
async fn an_overflow_that_the_settings_did_not_foresee_splits_the_work_again() {
    let checkout = Checkout::of(sources(packages(1, 3), 600)).await;
    checkout.model.limits_context(9_000);

    let report = checkout.review(&["--agents", "bugs"]).await.exits(0).json();

    assert_eq!(report["strategy"], "standard");
    assert_eq!(marks_seen(&checkout.model.requests_by("bugs")), 1_800);
}

#[tokio::test]
async fn a_context_that_holds_nothing_ends_as_incomplete() {
    let checkout = Checkout::of(sources(packages(1, 3), 600)).await;
    checkout.model.limits_context(100);

    let report = checkout.review(&[]).await.exits(3).json();

    assert!(report["gaps"][0]["detail"].as_str().unwrap().contains("context is too small"));
    // Each of the six sweeps is halved a few times before it is given up.
    assert!(checkout.model.calls() < 6 * 10);
}

#[tokio::test]
async fn an_item_that_is_split_is_covered_only_if_all_its_parts_are() {
    let mut checkout = Checkout::of(sources(["huge.sh".to_owned()], 3_000)).await;
    checkout.configure("models.default.context_tokens = 32_000");
    checkout.model.script(|request| {
        let last_part = request.role == "bugs" && request.briefing.contains("mark_0_2999_");
        last_part.then(|| ToolCall::submit_review(&[], &[]).into())
    });

    let report = checkout.review(&["--agents", "bugs"]).await.exits(3).json();

    assert_eq!(report["coverage"]["covered"], 0);
}

#[tokio::test]
async fn focused_puts_the_whole_panel_on_the_riskiest_code_first() {
    let paths =
        (0..11).map(|file| format!("app/pages/page{file}.py")).chain(["app/zone/auth/login.py".to_owned()]);
    let mut checkout = Checkout::of(sources(paths, 160)).await;
    checkout.configure("models.default.context_tokens = 24_000\nlimits.concurrent_calls = 1");

    let report = checkout.review(&["--agents", "bugs,security"]).await.exits(0).json();

    assert_eq!(report["strategy"], "focused");
    assert!(checkout.model.requests()[0].items()[0].1.contains("login.py"));
    assert!(checkout.model.requests_by("pre-audit").len() > 1);
    for agent in ["pre-audit", "bugs", "security"] {
        assert_eq!(marks_seen(&checkout.model.requests_by(agent)), 12 * 160);
    }
}

fn defect(file: usize, line: usize) -> Finding {
    Finding::important(&format!("Defect{file}x{line}"))
        .at(&format!("package{file}/file{file}.py"), line as u32 + 1)
        .quoting(&format!("value += len('mark_{file}_{line}_')"))
}

#[tokio::test]
async fn a_modules_agent_loops_until_a_pass_finds_nothing_new_and_three_times_at_most() {
    let checkout =
        Checkout::of(sources(packages(3, 1), 800).write(".github/workflows/ci.yml", "on: push\n")).await;
    checkout.model.script(|request| {
        let pass =
            (2..=4).find(|pass| request.assignment.contains(&format!("This is pass {pass}"))).unwrap_or(1);
        let found = match request.role.as_str() {
            "module" if request.briefing.contains("mark_0_0_") => defect(0, pass),
            "module" if request.briefing.contains("mark_1_0_") => defect(1, 1),
            _ => return None,
        };
        let answer =
            json!({ "findings": [found], "reviewed": request.item_ids(), "notes": "Totals are in cents." });
        Some(ToolCall::new("submit_review", answer).into())
    });
    checkout.model.finds("integration", defect(2, 5));

    let report = checkout.review(&[]).await.exits(0).json();

    let modules = checkout.model.requests_by("module");
    let passes = |mark: &str| modules.iter().filter(|request| request.briefing.contains(mark)).count();
    assert_eq!([passes("mark_0_0_"), passes("mark_1_0_"), passes("mark_2_0_")], [3, 2, 1]);
    let seams = checkout.model.requests_by("integration");
    assert_eq!(seams.len(), 3);
    assert!(seams.iter().all(|request| request.assignment.contains("Totals are in cents.")));
    assert_eq!(checkout.model.requests_by("consolidator").len(), 1);
    assert_eq!((&report["strategy"], report["findings"].as_array().unwrap().len()), (&json!("msal"), 5));
}

#[tokio::test]
async fn six_modules_run_at_a_time_largest_first() {
    let change = sources(packages(8, 1), 300).write("package7/more.py", "total = 1\n".repeat(200));
    let checkout = Checkout::of(change).await;
    let hold = checkout.model.hold("module");

    let watch = async {
        crate::support::wait::until("six modules wait", || checkout.model.requests_by("module").len() == 6)
            .await;
        let started = checkout.model.requests_by("pre-audit");
        hold.release();
        started
    };
    let (output, started) = tokio::join!(checkout.review(&[]), watch);

    output.exits(0);
    assert_eq!(started.len(), 6);
    assert!(started.iter().any(|request| request.briefing.contains("mark_7_0_")));
    assert_eq!(checkout.model.requests_by("integration").len(), 2);
}

#[tokio::test]
async fn a_failing_module_or_integration_agent_never_passes() {
    let checkout = Checkout::of(sources(packages(3, 1), 800)).await;
    for role in ["module", "integration"] {
        checkout.model.forget_script();
        checkout.model.answers(role, Answer::Refusal);

        assert_eq!(checkout.review(&[]).await.exits(3).json()["outcome"], "incomplete");
    }
}

#[tokio::test]
async fn a_change_beyond_the_limit_is_refused_without_a_call() {
    let checkout = Checkout::of(Change::new("Add data").write("data.py", "x = 1\n".repeat(500_001))).await;

    let report = checkout.review(&[]).await.exits(3).json();

    assert_eq!(report["gaps"][0]["cause"], "too-large");
    assert_eq!(checkout.model.calls(), 0);
}
