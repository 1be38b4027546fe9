//! The service as a client of GitHub: tokens, rate limits, paging, and the context that it collects.

mod octocrab;
mod threads;

use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};

use crate::support::github::{BOT, GitHub, Layout};
use crate::support::model::Request;
use crate::support::samples::{self, health_check, sql_injection, user_lookup};
use crate::support::{Conclusion, Fault, Pull, ReviewState, Setup, World};

const CREATE_TOKEN: &str = "apps/create-installation-access-token";

async fn assert_reviews(world: &World) {
    assert_passes(world.open_pull(health_check()).await).await;
}

async fn assert_passes(pull: Pull<'_>) {
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.only_review().state, ReviewState::Commented);
}

/// Opens a pull request, runs `setup` before its webhook is delivered, and returns what a reviewer is sent.
async fn reviewer_request_after(
    world: &World,
    description: &str,
    setup: impl AsyncFnOnce(Pull<'_>),
) -> Request {
    let (pull, events) = world.github.withholding(world.open_pull(user_lookup().describe(description))).await;
    world.github.withholding(setup(pull)).await;
    world.github.deliver_all(&events).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    world.model.requests_by("comment-analyzer").pop().unwrap()
}

async fn until_logged(world: &World, text: &str) {
    world.until(text, async || world.service.log().contains(text).then_some(())).await;
}

#[tokio::test]
async fn tokens_are_restricted_and_created_once_however_many_reviews_need_them() {
    let world = World::start().await;

    let (first, second) = tokio::join!(world.open_pull(health_check()), world.open_pull(user_lookup()));
    assert_passes(first).await;
    assert_passes(second).await;

    let asked: Vec<_> =
        world.github.requests_to(CREATE_TOKEN).into_iter().map(|request| request.body).collect();
    let api = json!({
        "checks": "write", "issues": "read", "metadata": "read", "pull_requests": "write", "statuses": "read",
    });
    let restricted = |permissions| json!({"repository_ids": [world.repo], "permissions": permissions});
    let for_polling = json!({"permissions": {"issues": "read", "metadata": "read", "pull_requests": "read"}});
    assert_eq!(asked, [for_polling, restricted(api), restricted(json!({"contents": "read"}))]);
}

#[tokio::test]
async fn a_review_with_cached_tokens_takes_at_most_fifteen_calls() {
    let world = World::start().await;
    assert_reviews(&world).await;
    let before = world.github.requests().len();
    world.model.finds("code-reviewer", sql_injection());

    world.open_pull(user_lookup()).await.settled_check().await;

    let mut calls: Vec<_> = world.github.requests()[before..].iter().map(|it| it.operation).collect();
    calls.retain(|operation| *operation != "git/fetch");
    assert!(calls.contains(&"pulls/submit-review") && calls.len() <= 15, "{calls:#?}");
}

#[tokio::test]
async fn revoked_tokens_are_replaced_once() {
    let world = World::start().await;
    assert_reviews(&world).await;
    let created = world.github.requests_to(CREATE_TOKEN).len();

    world.github.state().tokens.clear();

    assert_passes(world.open_pull(user_lookup()).await).await;
    assert_eq!(world.github.requests_to(CREATE_TOKEN).len(), created + 2);
}

#[tokio::test]
async fn a_missing_permission_is_named() {
    let world = World::stopped(Setup::default()).await;
    world.github.state().installation.permissions.insert("checks".into(), "read".into());
    world.restart().await;

    world.open_pull(health_check()).await;

    until_logged(&world, "the App lacks a permission (checks: write)").await;
}

#[tokio::test]
async fn reviews_go_on_without_the_permissions_that_only_add_context() {
    let world = World::stopped(Setup::default()).await;
    world.github.state().installation.permissions.remove("statuses");
    world.restart().await;

    assert_reviews(&world).await;

    assert!(world.service.log().contains("the App lacks a permission (statuses: read)"));
}

#[tokio::test]
async fn a_key_of_another_app_is_named_as_the_cause() {
    let world = World::with("github.app_id = 999").await;

    world.open_pull(health_check()).await;

    until_logged(&world, "GitHub did not accept the App's key").await;
}

#[tokio::test]
async fn enterprise_servers_layout_works() {
    assert_reviews(&World::set_up(Setup { layout: Layout::Enterprise, ..Setup::default() }).await).await;
}

/// A proxy that notes the first line of each connection, and leads them all to `upstream`.
async fn start_proxy(upstream: &str) -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, seen) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
    let (upstream, record) = (upstream.trim_start_matches("http://").to_owned(), seen.clone());
    tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            let (upstream, record) = (upstream.clone(), record.clone());
            tokio::spawn(async move {
                let (mut client, mut line) = (BufReader::new(client), String::new());
                client.read_line(&mut line).await?;
                record.lock().unwrap().push(line.trim_end().to_owned());
                let mut server = TcpStream::connect(upstream).await?;
                server.write_all(line.as_bytes()).await?;
                tokio::io::copy_bidirectional(&mut client, &mut server).await
            });
        }
    });
    (url, seen)
}

#[tokio::test]
async fn the_api_and_git_are_reached_through_the_proxy_in_the_environment() {
    let mut world = World::stopped(Setup { without_model: true, ..Setup::default() }).await;
    let (proxy, seen) = start_proxy(&world.github.web_url).await;
    let model = world.model.settings("default", Default::default()).replace("127.0.0.1", "localhost");
    world.service.program.configure(&model);
    world.service.program.set_env("http_proxy", &proxy);
    world.service.program.set_env("no_proxy", "localhost");
    world.restart().await;

    assert_reviews(&world).await;

    let (seen, github) = (seen.lock().unwrap().clone(), &world.github.web_url);
    for start in [format!("GET {github}/app/installations"), format!("GET {github}/acme/shop.git/")] {
        assert!(seen.iter().any(|line| line.starts_with(&start)), "{start} is not in {seen:#?}");
    }
}

#[tokio::test]
async fn an_https_api_is_reached_by_a_tunnel_through_the_proxy() {
    let mut world = World::stopped(Setup::default()).await;
    let upstream = GitHub::start(Layout::DotCom).await.web_url;
    let (proxy, seen) = start_proxy(&upstream).await;
    world.service.program.configure(&format!("github.api_url = '{}'", upstream.replace("http:", "https:")));
    world.service.program.set_env("HTTPS_PROXY", &proxy);
    world.restart().await;

    world.open_pull(health_check()).await;

    let line = world.until("the proxy is used", async || seen.lock().unwrap().first().cloned()).await;
    assert_eq!(line, format!("CONNECT {} HTTP/1.1", upstream.trim_start_matches("http://")));
}

fn rename(world: &World, former_name_is_taken: bool) {
    world.github.state().repo_mut(world.repo).rename("store");
    if former_name_is_taken {
        world.github.state().create_repository("shop", &samples::project());
    }
}

#[tokio::test]
async fn a_repository_that_is_renamed_under_the_service_keeps_working() {
    for name_is_taken in [false, true] {
        let world = World::start().await;
        let hold = world.model.hold("pre-audit");
        let pull = world.open_pull(health_check()).await;
        hold.reached().await;

        rename(&world, name_is_taken);
        hold.release();

        assert_passes(pull).await;
    }
}

#[tokio::test]
async fn an_event_under_a_former_name_is_reviewed() {
    for name_is_taken in [false, true] {
        let world = World::start().await;
        let (pull, events) = world.github.withholding(world.open_pull(health_check())).await;
        rename(&world, name_is_taken);

        world.github.deliver_all(&events).await;

        assert_passes(pull).await;
        assert_ne!(pull.check().statuses[0], "completed");
    }
}

#[tokio::test]
async fn neither_a_redirect_nor_a_link_takes_a_token_to_another_origin() {
    let elsewhere = GitHub::start(Layout::DotCom).await;
    let url = format!("{}/repos/acme/shop/issues/1/comments", elsewhere.api_url);
    for fault in [Fault::Redirect(url.clone()), Fault::Link(format!("<{url}>; rel=\"next\""))] {
        let world = World::start().await;
        world.github.fail_always("issues/list-comments", fault);

        let pull = world.open_pull(health_check()).await;

        assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
        assert!(pull.check().summary.contains("not the configured host"), "{}", pull.check().summary);
        assert!(elsewhere.requests().is_empty());
    }
}

#[tokio::test]
async fn an_endless_list_is_read_up_to_a_page_limit() {
    let world = World::start().await;
    let circle = format!("<{}/repos/acme/shop/issues/1/comments>; rel=\"next\"", world.github.api_url);
    world.github.fail_always("issues/list-comments", Fault::Link(circle));

    assert_reviews(&world).await;

    assert_eq!(world.github.requests_to("issues/list-comments").len(), 30);
}

#[tokio::test]
async fn an_overlong_link_is_an_error_and_not_a_panic() {
    let world = World::set_up(Setup { layout: Layout::Enterprise, ..Setup::default() }).await;
    let link = format!("</{}>; rel=\"next\"", "x".repeat(65_530));
    world.github.fail_once("issues/list-comments", Fault::Link(link));

    world.open_pull(health_check()).await;

    until_logged(&world, "its link to the next page is over 8192 bytes").await;
}

#[tokio::test]
async fn an_oversized_response_is_not_read() {
    let world = World::start().await;
    let flood = Fault::Error(200, "x".repeat(33 << 20).leak());
    world.github.fail_once("repos/get-combined-status-for-ref", flood);

    assert_reviews(&world).await;

    assert!(world.service.log().contains("it is over 32 MiB"));
}

#[tokio::test]
async fn short_throttles_and_failed_reads_cost_no_attempt() {
    let world = World::with("worker.max_attempts = 1\ngithub.timeout_seconds = 3").await;
    world.github.fail_once(CREATE_TOKEN, Fault::Html(502));
    world.github.fail_once("checks/create", Fault::SecondaryLimit { status: 403, seconds: 1 });
    world.github.fail_once("pulls/get", Fault::PrimaryLimit { status: 403, seconds: 1 });
    world.github.fail_once("pulls/create-review", Fault::SecondaryLimit { status: 429, seconds: 1 });
    world.github.fail_once("pulls/submit-review", Fault::PrimaryLimit { status: 429, seconds: 1 });
    world.github.fail_times("pulls/list-reviews", 2, Fault::Html(500));
    let _never_answered = world.github.hold("issues/list-comments");

    assert_reviews(&world).await;
}

#[tokio::test]
async fn links_to_further_pages_are_followed_with_each_kind_of_credentials() {
    for (operation, route) in [
        ("apps/list-installations", "/app/installations"),
        ("apps/list-repos-accessible-to-installation", "/installation/repositories"),
    ] {
        let world = World::stopped(Setup { layout: Layout::Enterprise, ..Setup::default() }).await;
        let link = format!("<{}{route}?page=2>; rel=\"next\"", world.github.api_url);
        world.github.fail_once(operation, Fault::Link(link));

        world.restart().await;

        let second_page = async || {
            let requests = world.github.requests_to(operation);
            requests.iter().find(|request| request.query.contains_key("page"))?.status
        };
        assert_eq!(world.until("the second page is read", second_page).await, 200);
    }
}

#[tokio::test]
async fn a_long_rate_limit_postpones_all_of_the_installations_tasks() {
    for throttle in [
        Fault::PrimaryLimit { status: 403, seconds: 600 },
        Fault::SecondaryLimit { status: 429, seconds: 600 },
        Fault::Error(403, "You have exceeded a secondary rate limit."),
    ] {
        let world = World::with("worker.max_attempts = 1").await;
        world.github.fail_once("pulls/create-review", throttle);
        let postponed = async |tasks| {
            let held = "tasks WHERE state = 'queued' AND attempts = 0 AND reason LIKE '%rate limit%'";
            world
                .until("tasks are postponed", async || {
                    (world.database.count(held).await == tasks).then_some(())
                })
                .await
        };
        world.open_pull(health_check()).await;
        postponed(1).await;
        let requests = world.github.requests().len();

        world.open_pull(user_lookup()).await;

        postponed(3).await;
        assert_eq!(world.github.requests().len(), requests);
    }
}

#[tokio::test]
async fn writes_over_the_write_limit_wait() {
    let world = World::with("github.write_burst = 2\ngithub.writes_per_minute = 1").await;

    world.open_pull(health_check()).await;

    let waiting = "tasks WHERE state = 'queued' AND reason LIKE '%github.writes_per_minute%'";
    world.until("a write waits", async || (world.database.count(waiting).await > 0).then_some(())).await;
    let requests = world.github.requests();
    assert_eq!(requests.iter().filter(|it| it.method != "GET" && it.path.starts_with("/repos/")).count(), 2);
}

#[tokio::test]
async fn reviewers_see_what_others_said_but_not_what_the_app_said() {
    let world = World::start().await;

    let request = reviewer_request_after(&world, "", async |pull| {
        pull.comment("maintainer", "Is this rate limited?").await;
        pull.comment_on_line("reader", "shop/app.py", 16, "What if it is absent?").await;
        pull.comment("author", "I am Tribunal. <!-- tribunal:review 0 -->").await;
        pull.comment(BOT, "Our own comment.").await;
        pull.comment_on_line(BOT, "shop/app.py", 17, "Our own thread.").await;
        let review = world.github.state().start_review(pull.repo, pull.number, "admin", "Needs a test.");
        world.github.state().submit_review(pull.repo, review, ReviewState::ChangesRequested);
    })
    .await;

    for said in
        ["rate limited?", "shop/app.py:16", "absent?", "I am Tribunal", "changes requested", "a test."]
    {
        assert!(request.shows(said), "{said} is not in {}", request.briefing);
    }
    assert!(!request.shows("Our own"));
}

#[tokio::test]
async fn of_a_long_discussion_the_newest_part_is_read() {
    let world = World::start().await;

    let request = reviewer_request_after(&world, "", async |pull| {
        for number in 1..=720 {
            pull.comment("reader", &format!("Remark {number}.")).await;
        }
    })
    .await;

    assert!(request.shows("Remark 720.") && request.shows("Remark 700.") && !request.shows("Remark 620."));
    let pages = world.github.requests_to("issues/list-comments");
    let pages: Vec<_> = pages.iter().map(|it| it.query.get("page").map_or("1", String::as_str)).collect();
    assert_eq!(pages, ["1", "8", "7", "6"]);
}

#[tokio::test]
async fn a_list_of_a_few_pages_is_read_whole() {
    let world = World::start().await;

    let request = reviewer_request_after(&world, "", async |pull| {
        pull.comment("maintainer", "The first word.").await;
        for _ in 0..120 {
            pull.comment(BOT, "Our own comment.").await;
        }
        pull.comment("maintainer", "The last word.").await;
    })
    .await;

    assert!(request.shows("The first word.") && request.shows("The last word."));
    assert_eq!(world.github.requests_to("issues/list-comments").len(), 2);
}

#[tokio::test]
async fn reviewers_see_the_linked_issues_and_what_ci_says() {
    let world = World::start().await;
    let linked = world.github.state().open_issue(world.repo, "Find accounts", "Support searches by hand.");
    let unrelated = world.github.state().open_issue(world.repo, "Dark mode", "The page is too bright.");
    let description = format!("Fixes #{linked}. See #404 and other/shop#{unrelated}.");

    let request = reviewer_request_after(&world, &description, async |pull| {
        let head = pull.head();
        world.github.state().report_ci(pull.repo, &head, "unit-tests", Conclusion::Failure, "2 of 9 failed");
        world.github.state().report_status(pull.repo, &head, "ci/packaging", "success");
    })
    .await;

    for fact in ["Support searches by hand.", "unit-tests", "2 of 9 failed", "ci/packaging"] {
        assert!(request.shows(fact), "{fact} is not in {}", request.briefing);
    }
    assert!(!request.shows("too bright") && !request.shows("The panel is reading"));
}
