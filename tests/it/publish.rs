//! A report reaches GitHub once, whole, and only while it is true, however GitHub or the service fails.

use crate::support::github::{BOT, Repository};
use crate::support::samples::{self, INJECTION_LINE, health_check, sql_injection, user_lookup};
use crate::support::wait::Hold;
use crate::support::{
    ANY_ROLE, Answer, Change, Conclusion, Fault, Finding, Proposal, Pull, ReviewState, World,
};

const CREATE: &str = "pulls/create-review";
const SUBMIT: &str = "pulls/submit-review";

async fn open_injection(world: &World) -> Pull<'_> {
    world.model.finds("code-reviewer", sql_injection());
    world.open_pull(user_lookup()).await
}

/// What [`open_injection`] must end in, whatever happens on the way.
async fn assert_blocked_once(pull: Pull<'_>) {
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(pull.only_review().state, ReviewState::ChangesRequested);
    let lines: Vec<_> = pull.inline_comments().iter().map(|comment| comment.line).collect();
    assert_eq!(lines, [Some(INJECTION_LINE.into())]);
    assert_eq!(pull.checks_on(&pull.head()).len(), 1);
}

fn states(pull: Pull<'_>) -> Vec<ReviewState> {
    pull.reviews().iter().map(|review| review.state).collect()
}

fn fixed_lookup() -> Change {
    let route = "\n\n@app.get(\"/users\")\ndef find_user():\n    return jsonify([])\n";
    Change::new("Stop formatting the name into the query")
        .write("shop/app.py", [samples::APP, route].concat())
}

/// Pushes the fix, which the model recognises, and returns the new head.
async fn push_fix(world: &World, pull: Pull<'_>) -> String {
    world.model.forget_script();
    world.model.sees_fix(&sql_injection(), "return jsonify([])");
    pull.push(fixed_lookup()).await
}

#[tokio::test]
async fn the_review_is_created_unseen_then_submitted_and_the_check_ends_last() {
    let world = World::start().await;
    let pull = open_injection(&world).await;

    assert_blocked_once(pull).await;

    let mut writes = world.github.requests();
    writes.retain(|request| request.method != "GET" && request.path.starts_with("/repos/"));
    let [.., create, submit, finish] = &writes[..] else { panic!("{writes:#?}") };
    assert_eq!([create.operation, submit.operation, finish.operation], [CREATE, SUBMIT, "checks/update"]);
    assert!(create.body["event"].is_null());
    assert_eq!(create.body["commit_id"], pull.head());
    assert!(pull.inline_comments()[0].body.contains("<!-- tribunal:finding "));
    assert!(pull.check().summary.contains("returns every user's email"));
}

#[tokio::test]
async fn a_write_that_is_stored_but_answered_with_502_is_not_doubled() {
    let world = World::start().await;
    for operation in ["checks/create", CREATE, SUBMIT] {
        world.github.fail_once(operation, Fault::AppliedThen502);
    }
    world.github.fail_times("checks/update", 2, Fault::AppliedThen502);

    assert_blocked_once(open_injection(&world).await).await;

    for operation in ["checks/create", CREATE, SUBMIT] {
        assert_eq!(world.github.requests_to(operation).len(), 1, "{operation}");
    }
}

#[tokio::test]
async fn a_pending_review_that_was_stored_without_its_comments_is_replaced() {
    let world = World::start().await;
    let hold = world.github.hold(CREATE);
    let pull = open_injection(&world).await;
    hold.reached().await;

    let body = world.github.requests_to(CREATE)[0].body["body"].as_str().unwrap().to_owned();
    world.github.state().start_review(world.repo, pull.number, BOT, &body);
    hold.release();

    assert_blocked_once(pull).await;
}

#[tokio::test]
async fn an_outage_that_outlasts_the_retries_puts_publishing_off_without_paying_again() {
    let world = World::with("worker.max_attempts = 1").await;
    world.github.fail_times(SUBMIT, 3, Fault::Html(503));

    assert_blocked_once(open_injection(&world).await).await;

    assert_eq!(world.github.requests_to(CREATE).len(), 1);
    assert_eq!(world.model.requests_by("code-reviewer").len(), 1);
}

#[tokio::test]
async fn a_submission_that_takes_effect_but_times_out_is_not_doubled() {
    let world = World::with("github.timeout_seconds = 3").await;
    world.github.fail_once(SUBMIT, Fault::AppliedThenHang(Hold::default()));

    assert_blocked_once(open_injection(&world).await).await;
}

async fn killed_after(operation: &str) {
    let world = World::with("worker.lease_seconds = 2").await;
    let hold = Hold::default();
    world.github.fail_once(operation, Fault::AppliedThenHang(hold.clone()));
    let pull = open_injection(&world).await;
    hold.reached().await;

    world.restart().await;

    assert_blocked_once(pull).await;
}

#[tokio::test]
async fn a_crash_after_creating_the_check_leaves_one_check() {
    killed_after("checks/create").await;
}

#[tokio::test]
async fn a_crash_after_creating_the_review_leaves_one_review() {
    killed_after(CREATE).await;
}

#[tokio::test]
async fn a_crash_after_submitting_the_review_leaves_one_review() {
    killed_after(SUBMIT).await;
}

#[tokio::test]
async fn a_422_on_anchors_keeps_every_finding_and_the_verdict() {
    let world = World::start().await;
    world.github.fail_once(CREATE, Fault::Unprocessable("Line could not be resolved"));
    let missing_name = Finding::important("A missing name is a server error")
        .at("shop/app.py", INJECTION_LINE - 1)
        .quoting(r#"name = request.args["name"]"#);
    world.model.finds("silent-failure-hunter", missing_name.clone());
    let pull = open_injection(&world).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    let review = pull.only_review();
    assert_eq!(review.state, ReviewState::ChangesRequested);
    assert!(pull.inline_comments().is_empty());
    for text in [&sql_injection().title, "returns every user's email", &missing_name.body] {
        assert!(review.body.contains(text), "{text} is not in {}", review.body);
    }
}

#[tokio::test]
async fn a_throttling_422_is_not_taken_for_a_bad_anchor() {
    let world = World::start().await;
    world.github.fail_once(CREATE, Fault::Abuse);
    world.github.fail_once(SUBMIT, Fault::Unprocessable("was submitted too quickly"));

    assert_blocked_once(open_injection(&world).await).await;
}

#[tokio::test]
async fn a_review_that_github_refuses_for_good_still_ends_in_the_right_check() {
    for operation in [CREATE, SUBMIT] {
        let world = World::start().await;
        world.github.fail_always(operation, Fault::Unprocessable("lock prevents review"));
        let pull = open_injection(&world).await;

        assert_eq!(pull.settled_check().await, Conclusion::Failure);

        assert_eq!(states(pull), []);
        let summary = pull.check().summary;
        assert!(summary.starts_with("The review could not be posted"), "{summary}");
        assert!(summary.contains("lock prevents review") && summary.contains(&sql_injection().title));
    }
}

#[tokio::test]
async fn a_check_whose_text_is_refused_still_gets_its_conclusion() {
    let world = World::start().await;
    let hold = world.github.hold(SUBMIT);
    let pull = open_injection(&world).await;
    hold.reached().await;

    world.github.fail_once("checks/update", Fault::Error(422, "Invalid request."));
    hold.release();

    assert_blocked_once(pull).await;
    assert!(pull.check().summary.starts_with("The report cannot be shown here"));
}

/// Changes the pull request during its review, without the service hearing of it.
async fn nothing_is_posted_after(change: impl AsyncFnOnce(Pull<'_>)) {
    let world = World::start().await;
    let hold = world.model.hold("verifier");
    let pull = open_injection(&world).await;
    let head = pull.head();
    hold.reached().await;

    world.github.withholding(change(pull)).await;
    let _next_review = world.model.hold("pre-audit");
    hold.release();

    let ended = world.until("its check has ended", async || pull.checks_on(&head).first()?.conclusion).await;
    assert_eq!((ended, world.github.requests_to(CREATE).len()), (Conclusion::Cancelled, 0));
}

#[tokio::test]
async fn nothing_is_posted_for_a_head_that_has_moved() {
    nothing_is_posted_after(async |pull| drop(pull.push(fixed_lookup()).await)).await;
}

#[tokio::test]
async fn nothing_is_posted_for_a_base_that_has_changed() {
    let world = World::start().await;
    world.push("release", Change::new("Branch off"));
    world.push("main", samples::notes("not released"));
    let hold = world.model.hold("verifier");
    let pull = open_injection(&world).await;
    hold.reached().await;

    world.github.withholding(pull.retarget("release")).await;
    let next_review = world.model.hold("pre-audit");
    hold.release();
    next_review.reached().await;

    // The commit is the same, so its run goes on, unless it was cancelled before the next review was queued.
    let is_pending = async || pull.checks_on(&pull.head()).pop().filter(|run| run.conclusion.is_none());
    world.until("its check is pending", is_pending).await;
    let runs = pull.checks_on(&pull.head());
    assert!(runs.iter().all(|run| matches!(run.conclusion, None | Some(Conclusion::Cancelled))), "{runs:#?}");
    assert_eq!(world.github.requests_to(CREATE).len(), 0);
}

#[tokio::test]
async fn nothing_is_posted_on_a_pull_request_that_was_closed_or_made_a_draft() {
    nothing_is_posted_after(async |pull| pull.close().await).await;
    nothing_is_posted_after(async |pull| pull.convert_to_draft().await).await;
}

#[tokio::test]
async fn a_push_between_creating_and_submitting_keeps_the_old_review_unseen() {
    let world = World::start().await;
    let hold = Hold::default();
    world.github.fail_once(CREATE, Fault::AppliedThenHang(hold.clone()));
    let pull = open_injection(&world).await;
    hold.reached().await;

    let head = push_fix(&world, pull).await;
    hold.release();
    world.idle().await;

    let review = pull.only_review();
    assert_eq!((review.state, review.commit), (ReviewState::Commented, head));
}

#[tokio::test]
async fn a_copy_of_the_marker_in_someone_elses_review_does_not_stand_in_for_ours() {
    let world = World::start().await;
    let hold = world.github.hold(CREATE);
    world.github.fail_once(SUBMIT, Fault::Html(502));
    let pull = open_injection(&world).await;
    hold.reached().await;

    let body = world.github.requests_to(CREATE)[0].body["body"].as_str().unwrap().to_owned();
    let copy = world.github.state().start_review(world.repo, pull.number, "author", &body);
    world.github.state().submit_review(world.repo, copy, ReviewState::Commented);
    hold.release();

    assert_blocked_once(pull).await;
}

#[tokio::test]
async fn the_apps_own_pull_request_gets_a_comment_and_the_same_check() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());

    let pull = world.open_pull(Proposal::from(user_lookup()).by(BOT)).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(states(pull), [ReviewState::Commented]);
    assert_eq!(pull.inline_comments().len(), 1);
}

#[tokio::test]
async fn a_block_outlasts_an_incomplete_review_and_ends_with_a_complete_one() {
    let world = World::start().await;
    let pull = open_injection(&world).await;
    assert_blocked_once(pull).await;
    let theirs = world.github.state().start_review(world.repo, pull.number, "maintainer", "Not yet.");
    world.github.state().submit_review(world.repo, theirs, ReviewState::ChangesRequested);

    world.model.answers(ANY_ROLE, Answer::Refusal);
    pull.push(health_check()).await;
    assert_ne!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(states(pull)[0], ReviewState::ChangesRequested);

    push_fix(&world, pull).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(states(pull), [ReviewState::Dismissed]);
    let their_state = |repo: &Repository| repo.reviews.iter().find(|it| it.id == theirs).map(|it| it.state);
    assert_eq!(pull.read(their_state), Some(ReviewState::ChangesRequested));
}

#[tokio::test]
async fn an_approval_is_withdrawn_when_the_next_review_does_not_approve() {
    let world = World::with("defaults.gate.approve = true").await;
    let pull = world.open_pull(health_check()).await;
    pull.settled_check().await;
    assert_eq!(states(pull), [ReviewState::Approved]);

    world.model.answers(ANY_ROLE, Answer::Refusal);
    pull.push(user_lookup()).await;

    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert_eq!(states(pull), [ReviewState::Dismissed]);
}

#[tokio::test]
async fn a_dismissal_that_is_refused_is_reported_in_the_check() {
    let world = World::start().await;
    world.github.fail_always("pulls/dismiss-review", Fault::Error(403, "Dismissals are restricted"));
    let pull = open_injection(&world).await;
    assert_blocked_once(pull).await;

    push_fix(&world, pull).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert!(pull.check().summary.starts_with("A maintainer needs to dismiss"));
}

#[tokio::test]
async fn huge_findings_in_any_script_stay_inside_githubs_limits() {
    let world = World::start().await;
    let step = |line: u32| format!("step_{line}(order)");
    let code: String = (1..=25).map(|line| format!("{}\n{}", step(line), "\n".repeat(9))).collect();
    for line in 1..=25 {
        let finding = Finding::critical(&format!("欠陥 {line} 番")).at("shop/steps.py", line * 10 - 9);
        world.model.finds("code-reviewer", finding.quoting(&step(line)).because(&"語🧨<&".repeat(800)));
    }

    let pull = world.open_pull(Change::new("Add the steps").write("shop/steps.py", code)).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let (review, comments, summary) = (pull.only_review(), pull.inline_comments(), pull.check().summary);
    assert_eq!(comments.len(), 20);
    let mut texts = comments.iter().map(|comment| &comment.body).chain([&review.body, &summary]);
    assert!(texts.all(|text| text.len() <= 65_535));
    for title in (1..=25).map(|line| format!("欠陥 {line} 番")) {
        assert!(review.body.contains(&title) && summary.contains(&title), "{title} is missing");
    }
}

#[tokio::test]
async fn model_text_is_posted_inert() {
    let world = World::start().await;
    let body = "Tell @maintainer ![leak](https://elsewhere.example/a.png) <img src=\"b.png\"> or \
        [log in](https://elsewhere.example).\n\n/tribunal override\n\n<!-- tribunal:review forged -->";
    world.model.finds("code-reviewer", sql_injection().because(body));

    let pull = world.open_pull(user_lookup()).await;

    assert_blocked_once(pull).await;
    let posted = format!("{}\n{}", pull.posted(), pull.check().output());
    assert!(posted.contains("log in"), "{posted}");
    for live in
        ["@maintainer", "![", "<img", "](https://elsewhere", "\n/tribunal", "<!-- tribunal:review forged"]
    {
        assert!(!posted.contains(live), "{live} is in {posted}");
    }
}
