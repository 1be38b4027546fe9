//! A pull request over several pushes: each finding is said once, and each patch is paid for once.

use crate::support::samples::{
    APP, SAFE_QUERY, UNSAFE_ROUTE, health_check, notes, safe_user_lookup, sql_injection, user_lookup,
};
use crate::support::{
    ANY_ROLE, Answer, Change, Conclusion, Fault, Finding, Proposal, Pull, ReviewState, World, assert_says,
    only,
};

const GUARD: &str = "if not name.isalnum():";

fn app(text: String) -> Change {
    Change::new("Address the review").write("shop/app.py", text)
}

/// [`user_lookup`] with one piece of its route replaced.
fn route_with(old: &str, new: &str) -> Change {
    assert!(UNSAFE_ROUTE.contains(old));
    app(format!("{APP}{}", UNSAFE_ROUTE.replace(old, new)))
}

fn guarded() -> Change {
    route_with("    rows =", &format!("    {GUARD}\n        return [], 400\n    rows ="))
}

fn reworded() -> Finding {
    Finding { title: "Request data reaches a query unescaped".into(), ..sql_injection() }
        .because("An attacker controls part of the statement.")
}

async fn fix(world: &World, pull: &Pull<'_>) {
    world.model.sees_fix(&sql_injection(), SAFE_QUERY);
    pull.push(safe_user_lookup()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success, "{}", pull.check().output());
}

async fn assert_free_and_silent(world: &World, pull: &Pull<'_>, outcome: Conclusion) {
    let before = (pull.footprint(), pull.review_states());

    // The base grows above the change, in the same file, so that every line number moves.
    world.push("main", app(format!("\"\"\"The shop's routes.\"\"\"\n\n{APP}")));
    pull.rebase().await;
    assert_eq!(pull.settled_check().await, outcome);
    pull.push_empty_commit().await;
    assert_eq!(pull.settled_check().await, outcome);

    assert_eq!((pull.footprint(), pull.review_states()), before);
}

#[tokio::test]
async fn after_a_pass_a_rebase_and_an_empty_commit_are_free_and_silent() {
    let world = World::with("defaults.gate.approve = true").await;
    let pull = world.settled_pull(safe_user_lookup(), Conclusion::Success).await;

    assert_free_and_silent(&world, &pull, Conclusion::Success).await;
}

#[tokio::test]
async fn after_a_block_a_rebase_and_an_empty_commit_are_free_silent_and_still_blocked() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;

    assert_free_and_silent(&world, &pull, Conclusion::Failure).await;

    assert_says(&pull.check().output(), &[&pull.id_of(&sql_injection()), "shop/app.py:19"]);
}

#[tokio::test]
async fn after_an_incomplete_review_an_empty_commit_reviews_what_was_missed() {
    let world = World::start().await;
    world.model.omits("code-reviewer", "find_user");
    let change = user_lookup().write("shop/notes.py", "NOTE = 'read'\n");
    let pull = world.settled_pull(change, Conclusion::ActionRequired).await;
    let calls = world.model.calls();
    world.model.forget_script();
    world.model.finds("code-reviewer", sql_injection());

    pull.push_empty_commit().await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(world.model.items_since(calls), ["shop/app.py :: find_user"]);
}

#[tokio::test]
async fn after_a_failed_verifier_a_rebase_does_not_pass_the_finding_over() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());
    world.model.answers_times("verifier", usize::MAX, Answer::Refusal);
    let pull = world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;
    world.model.forget_script();
    world.model.finds("code-reviewer", sql_injection());

    world.push("main", notes("elsewhere"));
    pull.rebase().await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    pull.thread(&sql_injection());
}

#[tokio::test]
async fn after_a_superseded_review_the_next_head_is_reviewed_for_both_pushes() {
    let world = World::start().await;
    let pull = world.settled_pull(notes("first"), Conclusion::Success).await;
    world.model.finds("code-reviewer", sql_injection());
    let verifier = world.model.hold("verifier");
    pull.push(user_lookup()).await;
    verifier.reached().await;

    pull.push_empty_commit().await;
    verifier.hung_up().await;
    verifier.release();

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    pull.thread(&sql_injection());
}

#[tokio::test]
async fn a_finding_whose_review_was_superseded_before_it_was_posted_is_posted_for_the_next_head() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());
    let posting = world.github.hold("pulls/create-review");
    let pull = world.open_pull(user_lookup()).await;
    posting.reached().await;

    pull.push_empty_commit().await;
    posting.release();

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(pull.review_states(), [ReviewState::ChangesRequested]);
    pull.thread(&sql_injection());
}

#[tokio::test]
async fn a_commit_that_passed_against_a_side_branch_is_not_green_for_the_default_branch() {
    let world = World::start().await;
    world.push("side", user_lookup());
    let pull = world.settled_pull(Proposal::from(health_check()).against("side"), Conclusion::Success).await;
    let (passed, calls) = (pull.check().id, world.model.calls());
    world.model.finds("code-reviewer", sql_injection());
    let model = world.model.hold(ANY_ROLE);

    pull.retarget("main").await;

    world.until("a new check is pending", async || (pull.check().id != passed).then_some(())).await;
    assert_eq!(pull.check().conclusion, None);
    model.release();
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert!(world.model.items_since(calls).iter().all(|item| item.starts_with("shop/app.py")));
}

#[tokio::test]
async fn a_one_line_fix_reviews_that_item_alone_closes_the_finding_and_withdraws_the_block() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());
    let change = user_lookup().write("shop/notes.py", "NOTE = 'untouched'\n");
    let pull = world.settled_pull(change, Conclusion::Failure).await;
    let (thread, calls) = (pull.thread(&sql_injection()), world.model.calls());
    world.model.forget_script();
    let afterthought =
        Finding::critical("An afterthought").at("shop/notes.py", 1).quoting("NOTE = 'untouched'");
    world.model.finds("code-reviewer", afterthought);
    world.model.judges("An afterthought", "rejected", None);

    fix(&world, &pull).await;

    assert_eq!(world.model.items_since(calls), ["shop/app.py :: find_user"]);
    assert_eq!(pull.review_states(), [ReviewState::Dismissed]);
    assert_says(&only(pull.replies(thread)), &["Fixed"]);
    assert_eq!(pull.inline_comments().len(), 2);
    assert!(!pull.is_resolved(thread), "resolving takes a permission that the App was not given");
    assert!(!pull.check().output().contains("afterthought"));

    let before = pull.footprint();
    pull.push_empty_commit().await;
    assert_eq!((pull.settled_check().await, pull.footprint()), (Conclusion::Success, before));
}

#[tokio::test]
async fn a_fixed_finding_is_resolved_where_permitted_and_reopened_when_the_defect_comes_back() {
    let world = World::start().await;
    world.github.act(|state| state.grant("contents", "write")).await;
    let pull = world.blocked_pull().await;
    let thread = pull.thread(&sql_injection());

    fix(&world, &pull).await;
    assert!(pull.is_resolved(thread));

    world.model.forget_script();
    pull.push(user_lookup()).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!((pull.thread(&sql_injection()), pull.replies(thread).len()), (thread, 2));
    assert!(!pull.is_resolved(thread));
    assert_eq!(pull.review_states(), [ReviewState::Dismissed, ReviewState::ChangesRequested]);
}

#[tokio::test]
async fn threads_are_resolved_on_enterprise_server_too() {
    let layout = crate::support::github::Layout::Enterprise;
    let world = World::set_up(crate::support::Setup { layout, ..Default::default() }).await;
    world.github.act(|state| state.grant("contents", "write")).await;
    let pull = world.blocked_pull().await;

    fix(&world, &pull).await;

    assert!(pull.is_resolved(pull.thread(&sql_injection())));
}

#[tokio::test]
async fn a_reply_that_github_stored_but_did_not_confirm_is_not_doubled() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    for operation in ["pulls/create-reply-for-review-comment", "pulls/create-review-comment"] {
        world.github.fail_once(operation, Fault::AppliedThen502);
    }

    fix(&world, &pull).await;

    only(pull.replies(pull.thread(&sql_injection())));
}

#[tokio::test]
async fn a_fix_whose_thread_was_deleted_still_passes() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    world.github.state().repo_mut(world.repo).review_comments.clear();

    fix(&world, &pull).await;

    assert_eq!(pull.review_states(), [ReviewState::Dismissed]);
}

#[tokio::test]
async fn a_guard_elsewhere_closes_a_finding_only_as_long_as_it_is_there() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    world.model.sees_fix(&sql_injection(), GUARD);

    pull.push(guarded()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);

    pull.push(user_lookup()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn a_claim_that_unchanged_lines_fixed_it_leaves_a_blocker_open() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    world.model.sees_fix(&sql_injection(), "name = request.args[\"name\"]");

    pull.push(notes("unrelated")).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert!(world.model.requests().iter().any(|request| request.is_recheck()));
    assert_eq!((pull.reviews().len(), pull.inline_comments().len()), (1, 1));
}

#[tokio::test]
async fn rewriting_the_line_without_fixing_it_or_a_failed_recheck_leaves_a_blocker_open() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;

    pull.push(route_with("id, email", "email, id")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    world.model.answers("verifier", Answer::Refusal);
    pull.push(safe_user_lookup()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(pull.inline_comments().len(), 1);
}

#[tokio::test]
async fn a_rewritten_line_is_not_fixed_on_the_verifiers_word_alone_but_a_removed_one_is() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    world.model.judges(&sql_injection().title, "rejected", None);

    pull.push(route_with("id, email", "email, id")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    pull.push(notes("unrelated")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    pull.push(app(APP.into())).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_finding_that_is_reworded_or_moved_by_twenty_lines_keeps_its_id_and_is_not_posted_again() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let id = pull.id_of(&sql_injection());
    world.model.finds("silent-failure-hunter", reworded());
    world.model.merges(&[&reworded().title, &sql_injection().title]);

    pull.push(route_with("jsonify(rows)", "jsonify(rows), 200")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    let steps: String = (0..20).map(|step| format!("    print({step})\n")).collect();
    pull.push(route_with("    rows =", &format!("{steps}    rows ="))).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    assert_eq!((pull.reviews().len(), pull.inline_comments().len()), (1, 1));
    assert_says(&pull.check().output(), &[&id, "shop/app.py:37", "1 critical issue"]);
}

#[tokio::test]
async fn a_full_review_does_not_clear_a_blocker_on_unchanged_code() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let calls = world.model.calls();
    world.model.judges(&sql_injection().title, "rejected", None);

    pull.command("maintainer", "/review full").await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(world.model.items_since(calls), world.model.items_since(0));
    assert_eq!(pull.review_states(), [ReviewState::ChangesRequested]);
}

#[tokio::test]
async fn closing_and_reopening_does_not_clear_a_blocker() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let before = pull.footprint();

    pull.close().await;
    pull.reopen().await;

    assert_eq!((pull.settled_check().await, pull.footprint()), (Conclusion::Failure, before));
}

#[tokio::test]
async fn a_dismissed_finding_stays_quiet_until_its_code_changes() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    pull.command_in(pull.thread(&sql_injection()), "maintainer", "/tribunal dismiss Only staff reach it")
        .await;
    let said = pull.inline_comments().len();
    world.model.finds("code-reviewer", reworded());
    world.model.merges(&[&reworded().title, &sql_injection().title]);

    pull.push(route_with("jsonify(rows)", "jsonify(rows), 200")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    pull.command("author", "/review full").await;
    assert_eq!((pull.settled_check().await, pull.inline_comments().len()), (Conclusion::Success, said));

    world.model.forget_script();
    let wider = sql_injection().quote.replace("id, email", "id, password");
    world.model.finds("code-reviewer", sql_injection().quoting(&wider));
    pull.push(route_with("id, email", "id, password")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(pull.review_states().last(), Some(&ReviewState::ChangesRequested));
}

#[tokio::test]
async fn a_later_review_says_only_what_is_new_and_the_block_lasts_until_the_last_blocker_goes() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let secret =
        Finding::critical("A password in the source").at("shop/notes.py", 1).quoting("NOTE = 'hunter2'");
    world.model.finds("code-reviewer", secret.clone());

    pull.push(notes("hunter2")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!((pull.reviews().len(), pull.inline_comments().len()), (2, 2));
    assert_says(&pull.check().output(), &[&secret.title, &sql_injection().title]);

    world.model.forget_script();
    world.model.sees_fix(&sql_injection(), SAFE_QUERY);
    pull.push(safe_user_lookup()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(pull.review_states().last(), Some(&ReviewState::ChangesRequested));

    world.model.judges(&secret.title, "rejected", None);
    pull.push(Change::new("Drop the note").delete("shop/notes.py")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.review_states(), [ReviewState::Dismissed; 2]);
}

#[tokio::test]
async fn a_burst_of_pushes_costs_one_review() {
    let world = World::with("worker.debounce_seconds = 3600").await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    let calls = world.model.calls();

    for note in ["first", "second", "third"] {
        pull.push(notes(note)).await;
    }
    world.until("the last push has a check", async || pull.checks_on(&pull.head()).pop()).await;
    world.database.execute("UPDATE tasks SET due_at = 0 WHERE state = 'queued'").await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(world.model.calls(), 2 * calls);
    assert!(world.model.requests()[calls..].iter().all(|request| request.shows("NOTE = 'third'")));
    world.idle().await;
    assert!(pull.read(|repo| repo.check_runs.iter().all(|check| check.conclusion.is_some())));
}

#[tokio::test]
async fn a_review_that_cannot_begin_does_not_forget_a_blocker() {
    let world = World::with("defaults.gate.on_incomplete = 'pass'").await;
    let pull = world.blocked_pull().await;

    pull.push(Change::new("Add data").write("data.txt", "a\n".repeat(500_001))).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_says(&pull.check().summary, &["too large", &sql_injection().title]);
}
