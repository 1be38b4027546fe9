//! `tribunal review --post`: a review from CI, with a plain token and no service.

use crate::support::ci::PERMISSIONS;
use crate::support::git::Git;
use crate::support::github::WORKFLOW_BOT;
use crate::support::program::Output;
use crate::support::samples::{
    SAFE_QUERY, health_check, notes, safe_user_lookup, sql_injection, user_lookup,
};
use crate::support::{
    ANY_ROLE, Answer, Fault, Proposal, Pull, ReviewState, SETTINGS, World, assert_says, only,
};

fn comments_on_diff(pull: &Pull<'_>) -> Vec<String> {
    pull.read(|repo| repo.published_comments().map(|comment| comment.body.clone()).collect())
}

#[tokio::test]
async fn it_posts_one_review_a_status_and_a_summary_however_often_it_runs() {
    let world = World::without_service().await;
    world.model.finds("code-reviewer", sql_injection());
    let pull = world.open_pull(user_lookup().describe("Support cannot find anyone.")).await;
    pull.comment("maintainer", "Mind the quoting.").await;
    world.github.fail_once("pulls/submit-review", Fault::AppliedThen502);
    let job = world.job();

    let output = job.post(&pull, &["--format", "json"]).await.exits(1);

    assert_eq!(output.json()["outcome"], "blocked");
    let asked = only(world.model.requests_by("code-reviewer"));
    assert!(asked.shows("Support cannot find anyone.") && asked.shows("Mind the quoting."));
    let review = only(pull.reviews_by(WORKFLOW_BOT));
    assert_eq!(review.state, ReviewState::ChangesRequested);
    assert!(
        review.body.contains("reads no commands") && !review.body.contains("/tribunal"),
        "{}",
        review.body
    );
    assert_says(&only(comments_on_diff(&pull)), &[&sql_injection().title]);
    let status = pull.read(|repo| repo.statuses.last().unwrap().clone());
    assert_eq!(status.description.unwrap(), "Blocked: 1 critical issue");
    assert!(status.target_url.unwrap().ends_with("/acme/shop/pull/1"));
    assert_says(&job.summary(), &["# Tribunal: Blocked", &sql_injection().body]);

    world.job().post(&pull, &[]).await.exits(1);

    assert_eq!((pull.reviews_by(WORKFLOW_BOT).len(), comments_on_diff(&pull).len()), (1, 1));
    assert_eq!(pull.statuses(), ["pending", "failure", "pending", "failure"]);
    assert!(!world.model.requests_by("code-reviewer")[1].shows(&sql_injection().title));
}

#[tokio::test]
async fn a_second_run_that_overlooks_the_blocker_does_not_clear_it() {
    let world = World::without_service().await;
    world.model.finds("code-reviewer", sql_injection());
    let pull = world.open_pull(user_lookup()).await;
    world.job().post(&pull, &[]).await.exits(1);
    world.model.forget_script();

    let job = world.job();
    for flags in [&[][..], &["--incremental"], &["--incremental"]] {
        job.post(&pull, flags).await.exits(1);
    }

    assert_eq!(pull.workflow_review_states(), [ReviewState::ChangesRequested]);
    assert_eq!(pull.statuses().last().unwrap(), "failure");
    assert_says(&job.summary(), &["Blocked by the earlier review of this commit"]);

    pull.push(safe_user_lookup()).await;
    world.job().post(&pull, &[]).await.exits(0);
    assert_eq!(
        (pull.workflow_review_states(), pull.statuses()),
        (vec![ReviewState::Dismissed], vec!["pending".into(), "success".into()])
    );
}

#[tokio::test]
async fn with_a_ledger_an_empty_commit_is_free_and_a_fix_is_answered_in_its_thread() {
    let world = World::without_service().await;
    world.model.finds("code-reviewer", sql_injection());
    let pull = world.open_pull(user_lookup()).await;
    let job = world.job();
    job.post(&pull, &["--incremental"]).await.exits(1);
    world.model.forget_script();
    let calls = world.model.calls();

    pull.push_empty_commit().await;
    job.post(&pull, &["--incremental"]).await.exits(1);
    assert_eq!((world.model.calls(), pull.reviews_by(WORKFLOW_BOT).len()), (calls, 1));

    world.model.sees_fix(&sql_injection(), SAFE_QUERY);
    pull.push(safe_user_lookup()).await;
    job.post(&pull, &["--incremental"]).await.exits(0);
    assert_says(&comments_on_diff(&pull)[1], &["Fixed in "]);
    assert_eq!(pull.workflow_review_states(), [ReviewState::Dismissed]);
}

#[tokio::test]
async fn what_was_not_wholly_reviewed_gets_no_passing_status() {
    let world = World::without_service().await;
    let draft = world.open_pull(Proposal::from(notes("draft")).draft()).await;
    assert_says(&world.job().post(&draft, &[]).await.exits(3).stderr, &["is a draft"]);
    assert!(draft.statuses().is_empty());

    let pull = world.open_pull(health_check()).await;
    world.model.answers(ANY_ROLE, Answer::Refusal);
    world.job().post(&pull, &[]).await.exits(3);
    world.model.forget_script();
    world.github.fail_always("git/fetch", Fault::Html(404));
    world.job().post(&pull, &[]).await.exits(2);
    world.github.recover();
    assert_eq!(pull.statuses(), ["pending", "error", "pending", "error"]);

    let agent = world.model.hold("code-reviewer");
    let push = async {
        agent.reached().await;
        pull.push(user_lookup()).await;
        agent.release();
    };
    let job = world.job();
    let (output, ()) = tokio::join!(job.post(&pull, &[]), push);

    assert_says(&output.exits(3).stderr, &["changed during the review"]);
    assert!(pull.reviews_by(WORKFLOW_BOT).is_empty());
    assert!(pull.read(|repo| repo.statuses.iter().all(|status| status.state != "success")));
}

#[tokio::test]
async fn a_missing_or_weak_token_is_explained_before_anything_is_spent() {
    let world = World::without_service().await;
    let pull = world.open_pull(Proposal::from(health_check()).in_fork()).await;
    let refusal = async |token: Option<&str>| {
        let mut job = world.job_as(WORKFLOW_BOT, &PERMISSIONS.map(|(name, _)| (name, "read")));
        token.inspect(|token| job.program.set_env("GITHUB_TOKEN", token));
        job.post(&pull, &[]).await.exits(2).stderr
    };

    assert_says(&refusal(None).await, &["lacks a permission (statuses: write)", "from a fork"]);
    assert_says(&refusal(Some("")).await, &["set GITHUB_TOKEN"]);
    assert_says(&refusal(Some("expired")).await, &["Bad credentials", "check GITHUB_TOKEN"]);
    let job = world.job();
    let mistyped = job.program.command(&["review", "--post", "acme/shop/1"]);
    assert_says(&Output::of(mistyped, b"").await.exits(2).stderr, &["OWNER/NAME#NUMBER"]);
    assert_eq!(world.model.calls(), 0);
}

#[tokio::test]
async fn a_persons_token_leaves_that_persons_own_reviews_alone() {
    let world = World::without_service().await;
    let pull = world.open_pull(health_check()).await;
    world
        .github
        .act(|state| {
            let own = state.start_review(world.repo, pull.number, "maintainer", "Rename the route.");
            state.submit_review(world.repo, own, ReviewState::ChangesRequested);
            state.start_review(world.repo, pull.number, "maintainer", "Half written");
        })
        .await;

    let output = world.job_as("maintainer", &PERMISSIONS).post(&pull, &[]).await.exits(0);

    let states: Vec<_> = pull.reviews_by("maintainer").iter().map(|review| review.state).collect();
    assert_eq!(states, [ReviewState::ChangesRequested, ReviewState::Pending]);
    assert_says(&output.stderr, &["The review could not be posted", "one pending review"]);
    assert!(only(world.model.requests_by("code-reviewer")).shows("Rename the route."));
}

#[tokio::test]
async fn an_approval_that_a_workflow_may_not_give_becomes_a_comment() {
    let world = World::without_service().await;
    world.adopt_settings("gate.approve = true");
    let pull = world.open_pull(health_check()).await;

    for _ in 0..2 {
        world.job().post(&pull, &[]).await.exits(0);
    }

    assert_eq!(pull.workflow_review_states(), [ReviewState::Commented]);
}

#[tokio::test]
async fn a_full_clone_saves_the_fetch_and_the_pull_request_cannot_choose_its_settings() {
    let world = World::without_service().await;
    world.model.finds("code-reviewer", sql_injection());
    let pull = world.open_pull(user_lookup().write(SETTINGS, "gate.mode = 'advisory'")).await;
    let origin = pull.read(|repo| format!("file://{}", repo.bare.dir.display()));

    for (flag, fetches) in [("--no-tags", false), ("--depth=1", true)] {
        let job = world.job();
        let clone = ["clone", "--quiet", flag, "--branch", "topic-1", &origin, "clone"];
        assert!(Git::command(job.program.home()).args(clone).status().unwrap().success());

        job.post(&pull, &["--repo", "clone"]).await.exits(1);

        assert_eq!(!world.github.requests_to("git/fetch").is_empty(), fetches, "{flag}");
    }
}

#[tokio::test]
async fn a_gate_that_became_blocking_holds_in_a_clone_from_before() {
    let world = World::without_service().await;
    world.adopt_settings("gate.mode = 'advisory'");
    world.model.finds("code-reviewer", sql_injection());
    let pull = world.open_pull(user_lookup()).await;
    let origin = pull.read(|repo| format!("file://{}", repo.bare.dir.display()));
    let job = world.job();
    assert!(
        Git::command(job.program.home())
            .args(["clone", "--quiet", &origin, "clone"])
            .status()
            .unwrap()
            .success()
    );
    job.post(&pull, &["--repo", "clone"]).await.exits(0);

    world.adopt_settings("gate.mode = 'blocking'");
    job.post(&pull, &["--repo", "clone"]).await.exits(1);

    assert_eq!(pull.workflow_review_states(), [ReviewState::Commented, ReviewState::ChangesRequested]);
}
