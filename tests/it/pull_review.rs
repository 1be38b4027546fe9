//! A pull request from end to end: signed webhook in, review and check run out.

use crate::support::github::Layout;
use crate::support::samples::{
    APP, INJECTION_LINE, PANEL, SAFE_QUERY, health_check, project, sql_injection, user_lookup,
};
use crate::support::{
    ANY_ROLE, Answer, Change, Conclusion, Proposal, ReviewState, Setup, ToolCall, Wire, World,
};

/// Leaves out the random marker, and the cost, which moves with every word of a prompt.
fn steady(posted: &str) -> String {
    let steady_line = |line: &str| {
        let varying = ["- Cost: ", "<!-- tribunal:review "].into_iter().find(|start| line.starts_with(start));
        varying.map_or_else(|| format!("{line}\n"), |start| format!("{start}…\n"))
    };
    posted.lines().map(steady_line).collect()
}

#[tokio::test]
async fn an_sql_injection_gets_a_request_for_changes_on_its_line_and_a_failed_check() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection());

    let pull = world.open_pull(user_lookup()).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let review = pull.only_review();
    assert_eq!((review.state, review.commit), (ReviewState::ChangesRequested, pull.head()));
    let places: Vec<_> = pull.inline_comments().into_iter().map(|it| (it.path, it.side, it.line)).collect();
    assert_eq!(places, [("shop/app.py".into(), "RIGHT".into(), Some(INJECTION_LINE.into()))]);
    let check = pull.check();
    assert_eq!(check.name, "Tribunal");
    assert!(check.output().contains(&sql_injection().title));
    insta::assert_snapshot!(steady(&pull.posted()), @r"
    === review: ChangesRequested
    ## Critical Issues

    - **SQL injection in the user lookup** at `shop/app.py:17` (`280abe`)

    ## Important Issues

    None.

    ## Suggestions

    None.

    ## Strengths

    None noted.

    ## Recommended Action

    **Request changes.** 1 finding must be resolved before this is merged.

    What blocks the merge:

    - **SQL injection in the user lookup** at `shop/app.py:17` (`280abe`)

    Ways forward:

    - Push a fix. The next review checks it.
    - If a finding is wrong, reply in its thread and point to the code that shows it. `/tribunal ask` explains one that has no thread.
    - Anyone with write access, other than the author, can dismiss it with `/tribunal dismiss 280abe reason`.
    - In an emergency, a maintainer can pass the check with `/tribunal override reason`.

    <details>
    <summary>About this review</summary>

    - Commit: `78b7abb`
    - Depth: standard (the change holds code)
    - Reviewed as one unit (7 changed lines in 1 file: under 2000 lines and at most 10 files)
    - Coverage: 2 of 2 items reviewed
    - Risk: 0.500
    - Cost: …

    </details>

    <!-- tribunal:said 280abe:3 -->
    <!-- tribunal:review …

    === comment on shop/app.py:17
    **SQL injection in the user lookup** (critical, `280abe`)

    `name` comes straight from the query string and is formatted into the statement, so `?name=' OR '1'='1` returns every user's email. Pass it as a parameter, as `products` does.

    <details>
    <summary>Evidence</summary>

    Reading the code leaves the finding confirmed.

    </details>

    <!-- tribunal:finding 280abe -->
    ");
}

#[tokio::test]
async fn a_clean_change_passes_without_an_approval() {
    let world = World::start().await;

    let pull = world.open_pull(health_check()).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.only_review().state, ReviewState::Commented);
    assert!(pull.inline_comments().is_empty());
    world.service.tidied_up().await;
}

#[tokio::test]
async fn a_clean_change_is_approved_when_that_is_on() {
    let world = World::with("defaults.gate.approve = true").await;

    let pull = world.open_pull(health_check()).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.only_review().state, ReviewState::Approved);
}

#[tokio::test]
async fn the_pre_audit_comes_first_and_then_all_six_agents_work_at_once() {
    let world = World::start().await;
    let agents = PANEL.map(|role| world.model.hold(role));

    let pull = world.open_pull(health_check()).await;

    for agent in &agents {
        agent.reached().await;
    }
    assert_eq!(world.model.requests()[0].role, "pre-audit");
    world
        .until("the check is in progress", async || {
            pull.checks_on(&pull.head()).pop().filter(|it| it.statuses.contains(&"in_progress".into()))
        })
        .await;
    assert_eq!(pull.check().conclusion, None);
    agents.iter().for_each(|agent| agent.release());
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.checks_on(&pull.head()).len(), 1);
}

#[tokio::test]
async fn every_provider_carries_a_tool_loop_to_a_verdict() {
    for wire in Wire::ALL {
        let world = World::set_up(Setup { wire, ..Setup::default() }).await;
        world.model.calls_first("code-reviewer", vec![ToolCall::read_file("shop/db.py")]);
        world.model.finds("code-reviewer", sql_injection());

        let pull = world.open_pull(user_lookup()).await;

        assert_eq!(pull.settled_check().await, Conclusion::Failure, "{wire:?}");
        let last = world.model.requests_by("code-reviewer").pop().unwrap();
        assert_eq!((last.wire, last.turn), (wire, 1));
        for tool in ["read_file", "read_diff", "search", "list_files", "find_symbol", "submit_review"] {
            assert!(last.tools.contains(&tool.into()), "{wire:?} offers {:?}", last.tools);
        }
        assert!(last.tool_results[0].contains("sqlite3.connect"), "{wire:?}: {:?}", last.tool_results);
    }
}

#[tokio::test]
async fn a_forks_change_is_fetched_through_its_pull_ref_on_enterprise_server() {
    let world = World::set_up(Setup { layout: Layout::Enterprise, ..Setup::default() }).await;
    world.model.finds("code-reviewer", sql_injection());

    let pull = world.open_pull(Proposal::from(user_lookup()).in_fork()).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn agents_see_the_discussion_and_nothing_that_the_base_gained_meanwhile() {
    let world = World::start().await;
    let pull = world.open_pull(Proposal::from(user_lookup()).draft()).await;
    pull.comment("maintainer", "Should this route not require a login?").await;
    world.push("main", Change::new("Add the basket").write("shop/basket.py", "BASKET_LIMIT = 50\n"));

    pull.mark_ready().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let request = world.model.requests_by("comment-analyzer").remove(0);
    assert!(request.briefing.contains("Should this route not require a login?"));
    assert!(request.briefing.contains("def find_user"));
    assert!(!request.shows("basket"));
}

#[tokio::test]
async fn concurrent_reviews_of_one_repository_share_a_mirror_and_each_reads_its_own_code() {
    let world = World::start().await;
    world.model.calls_first("pre-audit", vec![ToolCall::read_file("shop/app.py")]);
    let agents = world.model.hold("code-reviewer");
    let editions = ["first", "second", "third", "fourth"].map(|name| format!("EDITION = '{name}'"));

    let pulls = futures::future::join_all(editions.iter().map(|edition| {
        world.open_pull(Change::new("Name the edition").write("shop/app.py", format!("{APP}{edition}\n")))
    }))
    .await;

    agents.reached_by(editions.len()).await;
    let each_has_a_worktree = async || (world.service.worktrees().len() == editions.len()).then_some(());
    world.until("each review has a worktree", each_has_a_worktree).await;
    assert_eq!(world.service.mirrors().len(), 1);
    let readings: Vec<_> =
        world.model.requests_by("pre-audit").into_iter().filter(|it| it.turn == 1).collect();
    for edition in &editions {
        let reading = readings.iter().find(|request| request.briefing.contains(edition)).unwrap();
        assert!(reading.tool_results[0].contains(edition), "{:?}", reading.tool_results);
    }
    agents.release();
    for pull in pulls {
        assert_eq!(pull.settled_check().await, Conclusion::Success);
    }
    world.service.tidied_up().await;
}

#[tokio::test]
async fn each_repository_has_a_mirror_of_its_own() {
    let world = World::start().await;
    let warehouse = world.github.state().create_repository("warehouse", &project());
    world.model.finds("code-reviewer", sql_injection());

    let (unsafe_pull, clean_pull) =
        tokio::join!(world.open_pull(user_lookup()), world.open_pull_in(warehouse, health_check()));

    assert_eq!(unsafe_pull.settled_check().await, Conclusion::Failure);
    assert_eq!(clean_pull.settled_check().await, Conclusion::Success);
    assert_eq!(world.service.mirrors().len(), 2);
}

#[tokio::test]
async fn a_model_that_always_fails_leaves_the_check_asking_for_action_and_no_worktree() {
    let world = World::start().await;
    world.model.answers(ANY_ROLE, Answer::Error(500));

    let pull = world.open_pull(health_check()).await;

    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    assert!(pull.check().output().contains("500"), "{}", pull.check().output());
    world.service.tidied_up().await;
}

#[tokio::test]
async fn a_fix_that_applies_is_posted_as_a_suggestion() {
    let world = World::start().await;
    world.model.finds("code-reviewer", sql_injection().with("fix", format!("    {SAFE_QUERY}")));

    let pull = world.settled_pull(user_lookup(), Conclusion::Failure).await;

    let comment = &pull.inline_comments()[0];
    assert!(comment.body.contains(&format!("```suggestion\n    {SAFE_QUERY}\n```")), "{}", comment.body);
}
