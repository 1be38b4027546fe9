//! Getting a change in fast: overrides that outlast a rebase, who may give them, reverts, and exempt authors.

use crate::support::samples::{APP, health_check, notes, safe_user_lookup, sql_injection, user_lookup};
use crate::support::{
    ANY_ROLE, Answer, Change, Conclusion, Fault, Proposal, Pull, ReviewState, ToolCall, World, assert_says,
};

const RENOVATE: &str = "renovate[bot]";

#[tokio::test]
async fn an_override_survives_a_rebase_with_no_model_even_if_nothing_was_reviewed() {
    let world = World::start().await;
    world.model.answers(ANY_ROLE, Answer::Refusal);
    let pull = world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;
    pull.command("maintainer", "/tribunal override The shop is down").await;
    let calls = world.model.calls();

    for heading in ["# The shop.\n", "# The shop.\n# And more.\n"] {
        world.push("main", Change::new("Move the lines down").write("shop/app.py", [heading, APP].concat()));
        pull.rebase().await;
        assert_eq!((pull.settled_check().await, world.model.calls()), (Conclusion::Success, calls));
        assert_eq!(pull.check().title, "Overridden by maintainer: The shop is down");
    }
}

#[tokio::test]
async fn an_override_ends_with_any_change_to_the_patch_even_one_that_is_not_reviewed() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());
    let start = user_lookup().write("logo.png", b"\x89PNG\0a").write("run.sh", "if a; then\n  b\nfi\n");
    let pull = world.settled_pull(start, Conclusion::Failure).await;

    for change in [
        Change::new("A lock file").write("Cargo.lock", "version = 4\n"),
        Change::new("A binary file").write("logo.png", b"\x89PNG\0b"),
        Change::new("Whitespace").write("run.sh", "if a; then\nb\nfi\n"),
        Change::new("A mode").executable("run.sh"),
    ] {
        pull.command("maintainer", "/tribunal override The shop is down").await;
        pull.push(change.clone()).await;
        assert_eq!(pull.settled_check().await, Conclusion::Failure, "{}", change.title);
    }
}

#[tokio::test]
async fn override_by_names_further_people_and_teams() {
    let world = World::start().await;
    world.adopt_settings("gate.override_by = ['@Ann', 'reader', 'acme/on-call', 'other/admins']");
    for login in ["ann", "bob", "cy"] {
        world.github.state().repo_mut(world.repo).roles.insert(login.into(), "write".into());
    }
    for (team, login, state) in
        [("on-call", "bob", "active"), ("on-call", "cy", "pending"), ("admins", "author", "active")]
    {
        world.github.state().teams.insert((team.into(), login.into()), state);
    }
    let pull = world.blocked_pull().await;
    let try_as = async |login| pull.command(login, "/tribunal override The shop is down").await;

    assert_says(&try_as("bob").await, &["cannot be checked", "members: read"]);
    world.github.act(|state| state.grant("members", "read")).await;
    for login in ["author", "cy", "reader"] {
        try_as(login).await;
        assert_eq!(pull.settled_check().await, Conclusion::Failure, "{login}");
    }
    for login in ["ann", "bob"] {
        pull.push(notes(login)).await;
        assert_says(&try_as(login).await, &["Overridden"]);
        assert_eq!(pull.settled_check().await, Conclusion::Success);
    }
}

/// On `main`, two commits replace the flawed route, and a third is unrelated. Returns the change that undoes the two.
fn revert(world: &World) -> Change {
    world.push("main", user_lookup());
    world.push("main", safe_user_lookup());
    world.push("main", health_check());
    world.push("main", notes("later"));
    world.model.finds("code-reviewer", sql_injection());
    user_lookup().delete("shop/health.py")
}

#[tokio::test]
async fn in_an_exact_revert_flaws_in_the_restored_code_are_pre_existing() {
    let world = World::with("defaults.gate.approve = true").await;

    let pull = world.settled_pull(revert(&world), Conclusion::Success).await;

    assert_says(&pull.only_review().body, &["exactly reverts", "(pre-existing, "]);
    assert_eq!(pull.review_states(), [ReviewState::Commented]);
    pull.push_empty_commit().await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    pull.push(Change::new("Slip this in").write("shop/a.py", "A = 1\n")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    pull.push(Change::new("Take it out again").delete("shop/a.py")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_title_makes_no_revert_and_a_revert_that_breaks_later_code_blocks() {
    let world = World::start().await;
    let exact = revert(&world);
    let mut claimed = exact.clone().write("shop/a.py", "A = 1\n");
    claimed.title = "Revert \"Pass the name as a parameter\"".into();
    world.settled_pull(claimed, Conclusion::Failure).await;

    let mut verdict = ToolCall::submit_verdict("confirmed", "critical");
    verdict.arguments["pre_existing"] = false.into();
    world.model.answers("verifier", verdict);
    let pull = world.settled_pull(exact, Conclusion::Failure).await;
    for change in [
        Change::new("Add a file").write("shop/a.py", "A = 1\n"),
        Change::new("Remove it").delete("shop/a.py"),
    ] {
        pull.push(change).await;
        assert_eq!(pull.settled_check().await, Conclusion::Failure);
    }
}

#[tokio::test]
async fn code_that_was_never_on_the_default_branch_is_not_restored() {
    let world = World::start().await;
    world.push("mine", user_lookup());
    world.push("mine", safe_user_lookup());
    world.model.finds("code-reviewer", sql_injection());

    world.settled_pull(Proposal::from(user_lookup()).against("mine"), Conclusion::Failure).await;
}

async fn exempt_pull<'a>(world: &'a World, note: &str) -> Pull<'a> {
    world.settled_pull(Proposal::from(notes(note)).by(RENOVATE), Conclusion::Skipped).await
}

#[tokio::test]
async fn an_exempt_pull_request_is_reviewed_once_anyone_else_has_pushed() {
    let world = World::with(&format!("defaults.review.skip_authors = ['{RENOVATE}']")).await;
    // The webhooks alone must be enough.
    world.github.fail_always("repos/list-activities", Fault::Error(404, "Not Found"));
    let pull = exempt_pull(&world, "1.1").await;
    pull.push(notes("1.2")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Skipped);
    world.model.finds("code-reviewer", sql_injection());

    pull.push_as("author", user_lookup()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_says(&pull.check().output(), &["author has changed this one"]);
    pull.push(notes("1.3")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let dismiss = format!("/tribunal dismiss {} It is fine", pull.id_of(&sql_injection()));
    assert_says(&pull.command("author", &dismiss).await, &["your own pull request"]);

    let unseen = exempt_pull(&world, "2.0").await;
    world.github.withholding(unseen.push_as("author", user_lookup())).await;
    unseen.push(notes("2.1")).await;
    assert_eq!(unseen.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn githubs_record_of_the_branch_tells_what_webhooks_did_not() {
    let world = World::with(&format!("defaults.review.skip_authors = ['{RENOVATE}']")).await;
    let pull = exempt_pull(&world, "1.1").await;
    world.github.withholding(pull.push(notes("1.2"))).await;
    pull.push(notes("1.3")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Skipped);

    world.model.finds("code-reviewer", sql_injection());
    let (early, opened) =
        world.github.withholding(world.open_pull(Proposal::from(user_lookup()).by(RENOVATE))).await;
    let head = early.head();
    world.github.state().repo_mut(world.repo).record_push("topic-2", Some(&"1".repeat(40)), &head, "author");
    world.github.deliver_all(&opened).await;
    assert_eq!(early.settled_check().await, Conclusion::Failure);
}
