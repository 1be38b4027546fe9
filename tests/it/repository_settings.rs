//! `.github/tribunal.toml`: read from the default branch, over the operator's defaults and within its limits.

use crate::support::samples::{health_check, notes, sql_injection, user_lookup};
use crate::support::{
    ANY_ROLE, Answer, Change, Conclusion, Finding, Proposal, ReviewState, SETTINGS, World, assert_says,
};

const BROKEN: &str = "# Ours\n[gate]\nblok_on = 'important'\n";

fn settings(toml: &str) -> Change {
    Change::new("Change Tribunal's settings").write(SETTINGS, toml)
}

fn important() -> Finding {
    Finding { severity: "important".into(), ..sql_injection() }
}

#[tokio::test]
async fn the_file_outranks_the_operators_defaults_whatever_its_encoding_and_letter_case() {
    let world = World::with("defaults.gate = { block_on = 'critical', approve = true }").await;
    world.adopt_settings("\u{feff}[gate]\r\nblock_on = 'IMPORTANT'\r\n[review]\r\ntriggers = ['Opened']\r\n");
    world.model.finds("code-reviewer", important());

    world.settled_pull(user_lookup(), Conclusion::Failure).await;

    let clean = world.settled_pull(health_check(), Conclusion::Success).await;
    assert_eq!(clean.review_states(), [ReviewState::Approved]);
}

#[tokio::test]
async fn panel_guidance_language_and_ignored_paths_shape_what_the_agents_get() {
    let world = World::start().await;
    world.adopt_settings(
        "[review]
         agents = ['security']
         language = 'Portuguese'
         ignore = ['shop/notes.py']

         [[paths]]
         pattern = 'shop/**'
         guidance = 'Every route needs a login.'

         [[paths]]
         pattern = 'billing/**'
         guidance = 'Amounts are in cents.'",
    );

    world.settled_pull(health_check().write("shop/notes.py", "NOTE = 'unread'\n"), Conclusion::Success).await;

    let requests = world.model.requests();
    assert_eq!(requests.iter().map(|it| &it.role).collect::<Vec<_>>(), ["pre-audit", "security"]);
    assert_says(&requests[1].briefing, &["Portuguese", "Every route needs a login."]);
    assert!(!requests[1].shows("in cents") && !requests[1].shows("'unread'"));
}

#[tokio::test]
async fn a_risk_ceiling_blocks_and_a_stricter_gate_applies_to_findings_that_are_open_already() {
    let world = World::start().await;
    world.model.finds("code-reviewer", important());
    let pull = world.settled_pull(user_lookup(), Conclusion::Success).await;
    let calls = world.model.calls();

    world.adopt_settings("gate.max_risk = 0.2");
    pull.command("author", "/review").await;

    assert_eq!((pull.settled_check().await, world.model.calls()), (Conclusion::Failure, calls));
    assert_eq!(pull.review_states(), [ReviewState::Commented, ReviewState::ChangesRequested]);
    assert_eq!(pull.inline_comments().len(), 1);
}

#[tokio::test]
async fn a_repository_can_lower_its_budget_but_not_raise_it_past_the_operators_limit() {
    for (operator, repository) in
        [("", "budget.max_tokens = 10"), ("limits.max_tokens = 10", "budget.max_tokens = 10_000_000")]
    {
        let world = World::with(operator).await;
        world.adopt_settings(repository);

        let pull = world.settled_pull(health_check(), Conclusion::ActionRequired).await;

        assert_says(&pull.check().title, &["budget"]);
        assert_eq!(world.model.calls(), 0);
    }
}

#[tokio::test]
async fn advisory_mode_comments_but_never_blocks() {
    let world = World::start().await;
    world.adopt_settings("[gate]\nmode = 'advisory'\napprove = true");
    world.model.finds("code-reviewer", sql_injection());

    let pull = world.settled_pull(user_lookup(), Conclusion::Neutral).await;
    assert_says(&pull.check().title, &["not gating"]);
    assert_eq!((pull.review_states(), pull.inline_comments().len()), (vec![ReviewState::Commented], 1));

    pull.command("author", "/tribunal pause").await;
    pull.push(notes("paused")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Neutral);

    world.model.answers(ANY_ROLE, Answer::Refusal);
    world.settled_pull(health_check(), Conclusion::Neutral).await;
}

#[tokio::test]
async fn without_the_push_trigger_a_push_waits_for_someone_to_ask() {
    let world = World::start().await;
    world.adopt_settings("review.triggers = ['opened']");
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    let calls = world.model.calls();

    pull.push(notes("more")).await;
    assert_eq!((pull.settled_check().await, world.model.calls()), (Conclusion::ActionRequired, calls));

    pull.press("author", &pull.check(), "review").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_skipped_author_gets_a_skipped_check_that_names_the_rule() {
    let world = World::start().await;
    world.adopt_settings("review.skip_authors = ['Dependabot[bot]']");

    let proposal = Proposal::from(health_check()).by("dependabot[bot]");
    let pull = world.settled_pull(proposal, Conclusion::Skipped).await;

    assert_says(&pull.check().output(), &["skip_authors", "dependabot"]);
    assert_eq!(pull.footprint(), Default::default());
    world.settled_pull(Proposal::from(notes("ours")).by("dependabot"), Conclusion::Success).await;
}

#[tokio::test]
async fn a_change_to_ignored_paths_alone_is_skipped_naming_the_rule() {
    let world = World::start().await;
    world.adopt_settings("review.ignore = ['shop/notes.py']");

    let pull = world.settled_pull(notes("unread"), Conclusion::Skipped).await;

    assert_says(&pull.check().output(), &["shop/notes.py", "ignore"]);
    assert_eq!(pull.footprint(), Default::default());
}

#[tokio::test]
async fn a_skipped_branch_gets_no_check_that_could_be_carried_to_the_default_branch() {
    let world = World::start().await;
    world.adopt_settings("review.skip_branches = ['release/*', 'main']");
    world.push("release/1.0", Change::new("Cut the release"));

    let pull = world.open_pull(Proposal::from(health_check()).against("release/1.0")).await;
    world.idle().await;
    assert_eq!((pull.checks_on(&pull.head()).len(), world.model.calls()), (0, 0));

    pull.retarget("main").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_pull_request_that_loosens_the_settings_is_judged_by_the_old_ones() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());
    let loose = "[gate]\nmode = 'advisory'\nauthor_may_dismiss = true\n\
                 [review]\nignore = ['shop/**']\nskip_authors = ['author']\n";

    let pull = world.settled_pull(user_lookup().write(SETTINGS, loose), Conclusion::Failure).await;

    pull.command_in(pull.thread(&sql_injection()), "author", "/tribunal dismiss It is fine").await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn the_settings_of_a_base_that_is_not_the_default_branch_are_not_obeyed() {
    let world = World::start().await;
    world.push("side", settings("gate.mode = 'advisory'\nreview.skip_authors = ['author']"));
    world.model.finds("code-reviewer", sql_injection());

    world.settled_pull(Proposal::from(user_lookup()).against("side"), Conclusion::Failure).await;
}

#[tokio::test]
async fn a_pull_request_that_edits_the_settings_is_never_approved_and_cannot_break_them() {
    let world = World::with("defaults.gate.approve = true").await;

    let pull = world.settled_pull(settings("gate.max_risk = 0.9\n"), Conclusion::Success).await;
    assert_eq!(pull.review_states(), [ReviewState::Commented]);

    pull.push(settings(BROKEN)).await;
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert_says(&pull.check().output(), &["line 3", "`gate.block_on`"]);

    pull.push_empty_commit().await;
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
}

#[tokio::test]
async fn a_broken_file_makes_the_check_name_the_line_and_only_the_mending_pull_request_passes() {
    let world = World::start().await;
    world.adopt_settings(BROKEN);

    let pull = world.settled_pull(health_check(), Conclusion::ActionRequired).await;
    assert_says(&pull.check().output(), &[SETTINGS, "line 3", "`gate.block_on`"]);
    assert_says(&pull.command("author", "/tribunal config").await, &["line 3"]);
    assert_eq!(world.model.calls(), 0);

    let fixed = BROKEN.replace("blok_on", "block_on");
    world.settled_pull(settings(&fixed), Conclusion::Success).await;

    world.adopt_settings(&fixed);
    pull.rerun("author").await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_broken_file_does_not_fall_back_to_a_lenient_default() {
    let world = World::with("defaults.gate.mode = 'advisory'").await;
    world.adopt_settings("gate.mode = 'blockin'");

    world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;
}

#[tokio::test]
async fn with_a_broken_file_no_lenient_default_of_the_operators_lets_an_unreviewed_head_pass() {
    let world = World::with(
        "[defaults]\ngate.mode = 'advisory'\nreview = { triggers = [], skip_authors = ['maintainer'] }",
    )
    .await;
    world.adopt_settings("[gate]\nmode = 'blockng'");

    world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;
    let other = user_lookup().write("more.txt", "x");
    world
        .settled_pull(crate::support::Proposal::from(other).by("maintainer"), Conclusion::ActionRequired)
        .await;
}
