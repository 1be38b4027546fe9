//! With `github.poll_seconds` the service asks GitHub for its events, and needs no webhook.

use serde_json::json;

use crate::support::github::{Exchange, Layout, MergeMethod};
use crate::support::program::Output;
use crate::support::samples::{
    SAFE_QUERY, health_check, notes, project, safe_user_lookup, sql_injection, user_lookup,
};
use crate::support::{Conclusion, Fault, Proposal, Pull, Setup, ToolCall, World, assert_says, only};

const COMMENT_LISTS: [&str; 2] = ["issues/list-comments-for-repo", "pulls/list-review-comments-for-repo"];

async fn polling(settings: &str) -> World {
    World::set_up(Setup { settings, without_webhook: true, ..Setup::default() }).await
}

/// Waits until two more polls have begun, so that one has run in full, and then for all that follows from it.
async fn polled(world: &World) {
    let polls =
        || world.github.requests_to("pulls/list").iter().filter(|it| it.path.contains("/shop/")).count();
    let earlier = polls();
    world.until("the repository is polled", async || (polls() >= earlier + 2).then_some(())).await;
    world.idle().await;
}

async fn check_of(world: &World, pull: &Pull<'_>, commit: &str) -> Conclusion {
    world.until("the commit's check has ended", async || pull.checks_on(commit).pop()?.conclusion).await
}

fn holds(world: &World) {
    let answer = json!({ "answer": "The name still reaches the query.", "stance": "holds" });
    world.model.answers("responder", ToolCall::new("submit_reply", answer));
}

#[tokio::test]
async fn from_an_empty_folder_with_no_webhook_a_review_a_command_a_reply_and_a_merge_group() {
    let setup =
        Setup { without_app: true, without_webhook: true, layout: Layout::Enterprise, ..Setup::default() };
    let mut world = World::stopped(setup).await;
    let url = world.service.start().await;
    assert!(world.service.files().iter().all(|file| !file.ends_with("github-app.toml")));
    let browser = world.stranger();
    let form = browser.get(&browser.get(&world.service.setup_link().await).await.location()).await;
    assert_says(form.page(200), &["leave this empty", "polls GitHub"]);
    let fields = [("public_url", ""), ("web_url", world.github.web_url.as_str()), ("name", "Acme reviews")];
    let leaving = browser.send(browser.form("/setup", &fields)).await;
    let manifest = [("manifest", &*leaving.field("manifest"))];
    let at_github = browser.send(browser.form(&leaving.attribute("action=\""), &manifest)).await;
    assert_says(browser.get(&at_github.attribute("href=\"")).await.page(200), &["Tribunal polls GitHub"]);
    let (_, manifest) = world.github.state().site.registration.clone().unwrap();
    assert!(manifest["hook_attributes"].is_null() && manifest["default_events"].is_null(), "{manifest}");
    assert_eq!(manifest["callback_urls"], json!([format!("{url}/login/callback")]));
    world.service.logs("looked for missed events").await;
    assert_says(
        &std::fs::read_to_string(world.service.data_dir().join("github-app.toml")).unwrap(),
        &["poll_seconds = 30"],
    );
    world.service.reload("github.poll_seconds = 1").await;

    let pull = world.blocked_pull().await;
    let thread = pull.thread(&sql_injection());
    assert_eq!(pull.check().actions, [""; 0]);
    assert_says(&pull.check().summary, &["Comment `/tribunal review` or `/tribunal review full` instead"]);

    holds(&world);
    pull.reply("author", thread, "The router validates the name.").await;
    polled(&world).await;
    assert_says(&only(pull.replies(thread)), &["still reaches the query"]);

    pull.comment("maintainer", "/tribunal override The shop is down").await;
    polled(&world).await;
    assert_eq!((pull.settled_check().await, pull.comments().len()), (Conclusion::Success, 1));

    let group = pull.enqueue(MergeMethod::Merge, None).await;
    assert_eq!(check_of(&world, &pull, &group.head).await, Conclusion::Success);

    world.restart().await;
    polled(&world).await;
    assert_eq!(
        (pull.checks_on(&group.head).len(), pull.comments().len(), pull.replies(thread).len()),
        (1, 1, 1)
    );
    assert!(world.github.state().webhooks.attempts.iter().all(|attempt| attempt.status.is_none()));
    assert!(world.github.requests_to("apps/list-webhook-deliveries").is_empty());
    let report = Output::of(world.service.program.command(&["doctor"]), b"").await.exits(0).stdout;
    assert!(report.contains("ok    polling: ") && !report.contains("deliveries"), "{report}");
}

#[tokio::test]
async fn pushes_drafts_and_closings_are_followed() {
    let world = polling("").await;
    let pull = world.blocked_pull().await;

    world.model.sees_fix(&sql_injection(), SAFE_QUERY);
    pull.push(safe_user_lookup()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);

    pull.convert_to_draft().await;
    let unreviewed = pull.push(notes("while a draft")).await;
    polled(&world).await;
    assert_eq!(
        (pull.checks_on(&unreviewed).len(), world.database.count("pulls WHERE open_draft = 1").await),
        (0, 1)
    );
    pull.mark_ready().await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);

    let agent = world.model.hold("code-reviewer");
    pull.push(health_check()).await;
    agent.reached().await;
    pull.close().await;
    agent.hung_up().await;
    assert_eq!(pull.settled_check().await, Conclusion::Cancelled);
}

#[tokio::test]
async fn a_pull_request_into_an_exempt_branch_is_reviewed_once_it_joins_a_stack() {
    let world = polling("defaults.review.skip_branches = ['lower']").await;
    world.push("lower", notes("lower"));
    let pull = world.open_pull(Proposal::from(health_check()).against("lower")).await;
    polled(&world).await;
    assert_eq!(world.model.calls(), 0);

    pull.join_stack("main").await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn with_webhooks_too_each_event_counts_once_whichever_comes_first() {
    for polling_is_first in [true, false] {
        let world = World::with("github.poll_seconds = 1").await;
        let happen = async |action: std::pin::Pin<Box<dyn Future<Output = ()> + '_>>| {
            let ((), webhooks) = world.github.withholding(action).await;
            if polling_is_first {
                polled(&world).await;
            }
            world.github.deliver_all(&webhooks).await;
            polled(&world).await;
        };
        world.model.finds("code-reviewer", sql_injection());
        holds(&world);
        let (pull, opened) = world.github.withholding(world.open_pull(user_lookup())).await;
        if polling_is_first {
            polled(&world).await;
        }
        world.github.deliver_all(&opened).await;
        assert_eq!(pull.settled_check().await, Conclusion::Failure);
        let thread = pull.thread(&sql_injection());

        happen(Box::pin(async {
            pull.reply("author", thread, "The router validates the name.").await;
            pull.comment("maintainer", "/tribunal override The shop is down").await;
        }))
        .await;
        happen(Box::pin(async { drop(pull.enqueue(MergeMethod::Merge, None).await) })).await;

        assert_eq!((pull.replies(thread).len(), pull.comments().len()), (1, 1));
        assert_eq!(world.model.requests_by("code-reviewer").len(), 1);
        assert_eq!(world.database.count("tasks WHERE kind = 'group'").await, 1);
        assert_eq!(pull.check().actions, ["review", "full"]);
    }
}

#[tokio::test]
async fn an_edited_comment_is_never_a_command() {
    const OVERRIDE: &str = "/tribunal override Words that the maintainer never wrote";
    let world = polling("").await;
    let pull = world.blocked_pull().await;
    let seen = pull.comment("maintainer", "Looks fine").await;
    polled(&world).await;

    // The edits come within the same second, and for these two before any poll.
    world.kill();
    let unseen = pull.comment("maintainer", "Still fine").await;
    let on_diff = pull.comment_on_line("maintainer", "shop/app.py", 17, "Hm").await;
    let issue = world.github.state().open_issue(world.repo, "A question", "");
    world
        .github
        .act(|state| {
            state.edit_comment(world.repo, seen, OVERRIDE);
            state.edit_comment(world.repo, unseen, OVERRIDE);
            state.edit_review_comment(world.repo, on_diff, OVERRIDE);
            state.comment(world.repo, issue, "maintainer", "/tribunal help");
        })
        .await;
    world.restart().await;
    polled(&world).await;

    assert_eq!(world.database.count("tasks WHERE kind = 'command'").await, 0);
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let lookups =
        world.github.requests_to("graphql").into_iter().filter(|it| it.body["variables"]["ids"].is_array());
    assert_eq!(only(lookups.collect()).body["variables"]["ids"].as_array().unwrap().len(), 3);
}

#[tokio::test]
async fn an_override_does_not_pass_a_push_that_came_before_the_next_poll() {
    let world = polling("").await;
    let pull = world.blocked_pull().await;

    world.kill();
    pull.comment("maintainer", "/tribunal override The shop is down").await;
    pull.push(notes("unseen")).await;
    world.restart().await;
    polled(&world).await;

    assert_says(&only(pull.comments()), &["Give the command again"]);
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn commands_from_an_outage_run_in_order_even_pages_back_in_the_list() {
    let world = polling("").await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    world.github.fail_always(COMMENT_LISTS[0], Fault::Error(404, "Not Found"));
    pull.comment("maintainer", "/tribunal pause").await;
    pull.comment("maintainer", "/tribunal resume").await;
    for number in 0..120 {
        pull.comment("reader", &format!("Remark {number}")).await;
    }

    world.github.recover();
    polled(&world).await;

    assert_eq!(
        (pull.comments().len(), world.database.count("pulls WHERE paused_by IS NOT NULL").await),
        (2, 0)
    );
}

#[tokio::test]
async fn a_branch_that_is_only_named_like_a_merge_group_gets_no_check() {
    let world = polling("").await;
    let pull = world.settled_pull(health_check(), Conclusion::Success).await;
    let group = pull.enqueue(MergeMethod::Squash, None).await;

    let forged = world.push(&format!("gh-readonly-queue/main/pr-{}-abc", pull.number), user_lookup());
    let of_nothing = world.push("gh-readonly-queue/main/pr-999-abc", notes("other"));

    assert_eq!(check_of(&world, &pull, &group.head).await, Conclusion::Success);
    polled(&world).await;
    assert_eq!((pull.checks_on(&forged).len(), pull.checks_on(&of_nothing).len()), (0, 0));
}

#[tokio::test]
async fn a_quiet_repository_costs_only_conditional_requests_and_one_token() {
    let world = World::stopped(Setup { without_webhook: true, ..Setup::default() }).await;
    for name in ["site", "tools"] {
        let repo = world.github.state().create_repository(name, &project());
        *world.github.state().repo(repo).pushed_at.lock().unwrap() = "2020-01-01T00:00:00Z".into();
    }
    world.restart().await;
    let earlier = world.github.requests().len();

    polled(&world).await;

    let is_counted = |it: &Exchange| {
        it.status.is_some_and(|status| status != 304) && it.operation != "apps/list-installations"
    };
    let counted: Vec<_> = world.github.requests().split_off(earlier).into_iter().filter(is_counted).collect();
    assert!(counted.is_empty(), "{counted:#?}");
    only(world.github.requests_to("apps/create-installation-access-token"));
    let idle: Vec<_> = world.github.requests().into_iter().filter(|it| it.path.contains("/site/")).collect();
    assert!(!idle.is_empty() && idle.iter().all(|it| it.operation == "pulls/list"), "{idle:#?}");
}

#[tokio::test]
async fn polling_stops_when_little_of_the_rate_limit_is_left() {
    let world = polling("").await;

    world.github.state().requests_remaining = Some(400);
    world.service.logs("polling pauses for").await;
    let rounds = || world.github.requests_to("apps/list-installations").len();
    let wait_for_rounds = async |more| {
        let earlier = rounds();
        world.until("more rounds have passed", async || (rounds() >= earlier + more).then_some(())).await;
    };
    wait_for_rounds(1).await;
    let polls = world.github.requests_to("pulls/list").len();
    wait_for_rounds(3).await;

    assert_eq!(world.github.requests_to("pulls/list").len(), polls);
}

#[tokio::test]
async fn one_process_polls_and_another_takes_over_when_it_dies() {
    let settings = "worker.lease_seconds = 2";
    let world =
        World::set_up(Setup { settings, without_webhook: true, without_worker: true, ..Setup::default() })
            .await;
    let first = world.worker("").await;
    let second = world.worker("").await;
    first.logs("another process has taken over the polling").await;
    let earlier = world.github.requests_to("pulls/list").len();
    polled(&world).await;
    let tokens: std::collections::HashSet<_> = world.github.requests_to("pulls/list")[earlier..]
        .iter()
        .map(|it| it.headers["authorization"].clone())
        .collect();
    assert_eq!(tokens.len(), 1);

    second.kill();

    world.settled_pull(health_check(), Conclusion::Success).await;
    assert_says(&first.log(), &["taking over the polling"]);
}

#[tokio::test]
async fn repositories_are_added_suspended_and_removed_without_a_webhook() {
    let world = polling("").await;
    let site = world.github.state().create_repository("site", &project());
    world.github.state().repo_mut(site).installed = false;
    let backlog = world.open_pull_in(site, notes("old")).await;
    world.github.state().repo_mut(site).pull_mut(backlog.number).created_at = "2020-01-01T00:00:00Z".into();

    world.github.act(|state| state.add_repository(site)).await;
    assert_eq!((backlog.settled_check().await, world.model.calls()), (Conclusion::ActionRequired, 0));
    backlog.comment("maintainer", "/tribunal review").await;
    world.until("it is reviewed", async || backlog.reviews().pop()).await;

    let agent = world.model.hold("code-reviewer");
    let pull = world.open_pull(health_check()).await;
    agent.reached().await;
    world.github.act(|state| state.suspend()).await;
    agent.hung_up().await;
    agent.release();
    world.github.act(|state| state.unsuspend()).await;
    let passed =
        async || pull.checks_on(&pull.head()).pop().filter(|it| it.conclusion == Some(Conclusion::Success));
    world.until("the review has run again", passed).await;

    world.github.act(|state| state.remove_repository(site)).await;
    world.until("its mirror is gone", async || (world.service.mirrors().len() == 1).then_some(())).await;
}
