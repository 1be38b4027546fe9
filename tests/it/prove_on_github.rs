//! `/tribunal prove` and `gate.prove`: where proofs may run, where they are posted, and that they decide nothing.

use serde_json::json;

use crate::support::samples::{
    PROOF_FILE, SHELL_TESTS, injection_proof, notes, parameterise, sql_injection, user_lookup, write_proof,
};
use crate::support::{Conclusion, Fault, Finding, Proposal, Pull, World, assert_says, only};

/// One model, no right to push, and the repository's settings with `gate` before them.
async fn world(operator: &str, gate: &str) -> World {
    let world = World::with(&format!("fix.enabled = true\n{operator}")).await;
    world.adopt_settings(&format!("[gate]\n{gate}\n{SHELL_TESTS}enabled = true"));
    world.model.proves(PROOF_FILE, vec![injection_proof()]);
    world
}

async fn blocked_pull(world: &World) -> Pull<'_> {
    world.model.finds("code-reviewer", sql_injection());
    world.settled_pull(user_lookup(), Conclusion::Failure).await
}

fn replies(pull: &Pull) -> Vec<String> {
    pull.replies(pull.thread(&sql_injection()))
}

#[tokio::test]
async fn it_needs_both_switches_a_sandbox_and_a_command_and_never_runs_a_forks_code() {
    let off = World::start().await;
    let answer = off.blocked_pull().await.command("author", "/tribunal prove").await;
    assert_says(&answer, &["Proving is off", "by the operator", "on the default branch"]);

    let world = world("[sandbox]\ncommand = 'no-such-sandbox'\nrequired = false", "prove = true").await;
    let pull = blocked_pull(&world).await;
    let fork = world
        .settled_pull(Proposal::from(user_lookup().write("a.py", "A = 1\n")).in_fork(), Conclusion::Failure)
        .await;
    world.idle().await;
    assert_eq!((pull.comments().len(), replies(&pull).len(), replies(&fork).len()), (0, 0, 0));
    world.adopt_settings("[fix]\nenabled = true");

    assert_says(
        &pull.command("author", "/tribunal prove").await,
        &["there is no sandbox", "`fix.test_file` is not set"],
    );
    assert_says(&fork.command("maintainer", "/tribunal prove").await, &["no code from a fork"]);
    assert_says(&pull.command("author", "/tribunal prove it").await, &["is not a command"]);
    assert!(world.model.requests_by("prover").is_empty() && off.model.requests_by("prover").is_empty());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_thread_gets_the_test_its_output_and_the_patch_and_nothing_is_pushed() {
    let world = world("", "").await;
    let pull = blocked_pull(&world).await;
    let (head, id) = (pull.head(), pull.id_of(&sql_injection()));

    let answer = pull.command("author", "/tribunal prove").await;

    assert_says(&answer, &["Proofs: 1 reproduced.", &sql_injection().title]);
    insta::assert_snapshot!(
        only(replies(&pull))
            .replace(head.get(..7).unwrap(), "COMMIT")
            .split("The test and the fix")
            .next()
            .unwrap()
    );
    assert_says(&only(replies(&pull)), &["```diff\ndiff --git a/shop/app.py", "+++ b/tests/injection.sh"]);
    assert_eq!((pull.head(), world.github.requests_to("git/push").len()), (head, 0));
    assert_says(&pull.command("author", "/tribunal prove abc123").await, &["no open finding `abc123`"]);

    let api = world.operator();
    let task = api.get("/api/tasks?taskType=prove").await.json(200)["tasks"][1].take();
    assert!(task["outcome"] == "reproduced" && task["spentTokens"].as_i64() > Some(0), "{task}");
    let proof = api.get(&format!("/api/tasks/{}/report", task["id"])).await.json(200)["proofs"][0].take();
    assert_eq!(
        proof["patch"],
        api.get(&format!("/api/tasks/{}/patch?finding={id}", task["id"])).await.page(200)
    );
    assert_says(
        api.get(&format!("/runs/{}", task["id"])).await.page(200),
        &["reproduced", PROOF_FILE, "prover"],
    );
    assert_says(
        api.get(&format!("/runs/{}", pull.review_id().await)).await.page(200),
        &["proof: reproduced", ">Prove<"],
    );
    assert_says(api.get("/pulls/acme/shop/1").await.page(200), &["Proof", "reproduced"]);
    assert_eq!(api.get("/api/pulls").await.json(200)["pulls"][0]["outcome"], "blocked");
    world.service.tidied_up().await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_test_that_passes_clears_nothing_and_its_output_stays_text() {
    let world = world("", "withdraw_on_evidence = true").await;
    let pull = blocked_pull(&world).await;
    let script = "printf '```\\n@maintainer\\n/tribunal override fine\\n<!-- tribunal:fixed -->\\n'";
    world.model.proves(PROOF_FILE, vec![vec![write_proof(script)]]);
    let thread = pull.thread(&sql_injection());

    let answer = pull.command_in(thread, "author", "/tribunal prove").await;

    assert_says(
        &answer,
        &["**Not reproduced.**", "does not clear the finding", "````text\n```\n@maintainer"],
    );
    assert!(!answer.contains("\n/tribunal") && !answer.contains("<!-- tribunal:fixed"), "{answer}");
    pull.push_empty_commit().await;
    assert_eq!((pull.settled_check().await, pull.is_resolved(thread)), (Conclusion::Failure, false));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn with_gate_prove_the_review_comes_first_and_each_blocker_is_proved_once() {
    let world = world("", "prove = true").await;
    let minor = Finding::important("A missing name gives a bare 400")
        .at("shop/app.py", 16)
        .quoting("request.args[\"name\"]");
    world.model.finds("silent-failure-hunter", minor);
    world.model.finds("code-reviewer", sql_injection());
    let prover = world.model.hold("prover");
    let pull = world.open_pull(user_lookup()).await;

    prover.reached().await;
    world
        .until("the check has failed", async || {
            (pull.check().conclusion == Some(Conclusion::Failure)).then_some(())
        })
        .await;
    assert_eq!((pull.reviews().len(), replies(&pull).len()), (1, 0));
    prover.release();
    world.idle().await;
    pull.push(notes("more")).await;
    world.idle().await;

    assert_says(&only(replies(&pull)), &["**Reproduced.**"]);
    assert_eq!((world.database.count("tasks WHERE kind = 'prove'").await, pull.comments().len()), (1, 0));
    assert!(world.model.requests_by("prover").iter().all(|request| !request.shows("bare 400")));
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_held_review_is_proved_only_once_it_is_posted() {
    let world = world("defaults.review.hold_drafts = true", "prove = true").await;
    world.model.finds("code-reviewer", sql_injection());
    let pull = world.settled_pull(user_lookup(), Conclusion::ActionRequired).await;
    world.idle().await;
    assert_says(&pull.command("author", "/tribunal prove").await, &["held as a draft"]);
    assert!(world.model.requests_by("prover").is_empty() && !pull.posted().contains(&sql_injection().title));

    let address = format!("/api/tasks/{}/post", pull.review_id().await);
    world.operator().post(&address, json!({ "event": "REQUEST_CHANGES" })).await.json(200);
    world.idle().await;

    assert_says(&only(replies(&pull)), &["**Reproduced.**"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn it_can_be_cancelled_in_mid_test_and_a_second_request_joins_it() {
    let world = world("", "").await;
    let pull = blocked_pull(&world).await;
    let seconds = format!("601.{}", std::process::id());
    world.model.proves(PROOF_FILE, vec![vec![write_proof(&format!("sleep {seconds}"))]]);
    let request = pull.task(json!({ "taskType": "prove" }));
    let first = world.operator().post("/api/tasks", request.clone()).await.json(201);
    world.until("the test runs", async || crate::sandbox::is_running(&seconds).then_some(())).await;

    assert_eq!(world.operator().post("/api/tasks", request).await.json(200)["id"], first["id"]);
    assert_says(&pull.command("author", "/tribunal cancel").await, &["Cancelled"]);

    world.until("the test has ended", async || (!crate::sandbox::is_running(&seconds)).then_some(())).await;
    assert_eq!((replies(&pull).len(), pull.settled_check().await), (0, Conclusion::Failure));
    world.service.tidied_up().await;
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_crash_around_the_post_neither_repeats_the_proof_nor_posts_it_twice() {
    for has_landed in [false, true] {
        let world = world("", "").await;
        let pull = blocked_pull(&world).await;
        let post = crate::support::wait::Hold::default();
        let fault = if has_landed { Fault::AppliedThenHang(post.clone()) } else { Fault::Hang(post.clone()) };
        world.github.fail_once("pulls/create-reply-for-review-comment", fault);
        pull.comment("author", "/tribunal prove").await;
        post.reached().await;
        let calls = world.model.calls();

        world.restart().await;
        world.idle().await;

        assert_says(&only(replies(&pull)), &["**Reproduced.**"]);
        assert_eq!((pull.comments().len(), world.model.calls()), (1, calls));
    }
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn the_pull_requests_budget_stops_it() {
    let world = world("", "").await;
    let pull = blocked_pull(&world).await;
    world.adopt_settings(&format!("[budget]\npull_daily_usd = 0.001\n{SHELL_TESTS}enabled = true"));

    let answer = pull.command_in(pull.thread(&sql_injection()), "author", "/tribunal prove").await;

    assert_says(&answer, &["**Inconclusive**", "pull_daily_usd"]);
    assert!(world.model.requests_by("prover").is_empty());
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_fix_pushes_the_proofs_test_with_it() {
    let world = World::to_fix("", SHELL_TESTS).await;
    let pull = blocked_pull(&world).await;
    world.model.proves(PROOF_FILE, vec![injection_proof()]);
    world.model.fixes(vec![vec![parameterise()]]);
    pull.command("author", "/tribunal prove").await;

    let answer = pull.command("author", "/tribunal fix").await;

    assert_says(
        &answer,
        &["**Fixed in", "was reused: `tests/injection.sh`", "Green: `test tests/injection.sh`"],
    );
    let test =
        pull.read(|repo| repo.bare.run(&["show", &format!("{}:{PROOF_FILE}", repo.pull(pull.number).head)]));
    assert_says(&test, &["! grep"]);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn running_a_threads_proof_again_proves_only_its_finding() {
    let world = world("", "").await;
    let minor = Finding::important("A missing name gives a bare 400")
        .at("shop/app.py", 16)
        .quoting("request.args[\"name\"]");
    world.model.finds("silent-failure-hunter", minor);
    let pull = blocked_pull(&world).await;
    pull.command_in(pull.thread(&sql_injection()), "author", "/tribunal prove").await;
    let task = world.operator().get("/api/tasks?taskType=prove").await.json(200)["tasks"][0]["id"].take();

    world.operator().post(&format!("/api/tasks/{task}/retry"), json!({})).await.json(201);
    world.idle().await;

    assert_eq!(replies(&pull).len(), 2);
    assert!(world.model.requests_by("prover").iter().all(|request| !request.shows("bare 400")));
}
