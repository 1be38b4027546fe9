//! Who reaches what through the API and the dashboard, and that other people's text stays text there.

use reqwest::Method;
use serde_json::json;

use crate::support::samples::{INJECTION_GATE, health_check, project};
use crate::support::{
    API_TOKEN, Change, Client, Conclusion, Finding, PUBLIC_URL, Proposal, World, assert_says,
};

/// Every route of the dashboard and the API, read from the router's source and the OpenAPI document.
async fn routes(world: &World) -> Vec<(Method, String)> {
    let pages =
        include_str!("../../src/http/dashboard/mod.rs").split(".route(\"").skip(1).filter_map(|route| {
            let (path, handlers) = route.split_once("\", ")?;
            Some((if handlers.starts_with("get") { Method::GET } else { Method::POST }, path.to_owned()))
        });
    let mut routes: Vec<_> =
        pages.filter(|(_, path)| !path.starts_with("/login") && !path.starts_with("/setup")).collect();
    let description = world.operator().get("/api/openapi.json").await.json(200);
    for (path, methods) in description["paths"].as_object().unwrap() {
        routes.extend(
            methods
                .as_object()
                .unwrap()
                .keys()
                .map(|method| (method.to_uppercase().parse().unwrap(), path.clone())),
        );
    }
    assert_eq!(routes.len(), 38);
    routes
}

/// Calls a route with a form that any of the dashboard's would accept.
async fn call(client: &Client, method: Method, path: &str) -> u16 {
    let form = [
        ("revision", "0"),
        ("event", "COMMENT"),
        ("instruction", "Be brief"),
        ("number", "1"),
        ("reason", "Fine"),
    ];
    match method {
        Method::POST if !path.starts_with("/api") => client.submit(path, &form).await.status,
        _ => client.send(client.request(method, path)).await.status,
    }
}

#[tokio::test]
async fn every_route_refuses_a_stranger() {
    let world = World::with_sign_in().await;
    let id = world.blocked_pull().await.review_id().await.to_string();
    let mut routes = routes(&world).await;
    routes.extend(["/api/openapi.json", "/metrics"].map(|path| (Method::GET, path.into())));

    for stranger in [world.stranger(), world.bearer_of("a-guess"), world.bearer_of("")] {
        for (method, path) in &routes {
            let path = path.replace("{id}", &id).replace("{owner}/{name}/{number}", "acme/shop/1");
            let reply = stranger.send(stranger.request(method.clone(), &path)).await;
            // After many wrong tokens, the answer is 429.
            let is_refused = [401, 429].contains(&reply.status) || reply.location().starts_with("/login");
            assert!(is_refused && !reply.text.contains("acme"), "{method} {path}: {reply:?}");
        }
        assert_eq!(stranger.get("/setup").await.status, 404);
        assert_eq!(stranger.get("/login/callback?code=1&state=2").await.status, 403);
        let sign_in = stranger.send(stranger.form("/login", &[("token", "a-guess")])).await;
        assert!([403, 429].contains(&sign_in.status), "{sign_in:?}");
    }
}

#[tokio::test]
async fn people_see_what_they_can_read_and_act_where_they_can_write() {
    let world = World::with_sign_in().await;
    let vault = world.github.state().create_repository("vault", &project());
    world.github.state().repo_mut(vault).roles.clear();
    let (ours, theirs) = (world.blocked_pull().await, world.open_pull_in(vault, health_check()).await);
    world.idle().await;
    ours.command("admin", "/tribunal override It is urgent").await;
    world.github.state().repo_mut(vault).roles.insert("admin".into(), "admin".into());
    theirs.command("admin", "/tribunal override It is urgent").await;
    let (reader, writer) = (world.signed_in("reader").await, world.signed_in("author").await);
    let tasks = world.database.count("tasks").await;

    for (method, path) in routes(&world).await.into_iter().filter(|(_, path)| path.contains("{id}")) {
        let at = |run: u64, repo: u64| {
            path.replace("{id}", &if path.starts_with("/repo") { repo } else { run }.to_string())
        };
        // A cookie only reads from the API, so no other site can have a browser change anything there.
        let needs_token = path.starts_with("/api") && method != Method::GET;
        let hidden = call(&writer, method.clone(), &at(theirs.review_id().await, vault)).await;
        assert_eq!(hidden, if needs_token { 401 } else { 404 }, "{method} {path}");
        let expected = match method {
            _ if needs_token => 401,
            _ if path.ends_with("/patch") => 404,
            Method::GET => 200,
            _ => 403,
        };
        assert_eq!(call(&reader, method, &at(ours.review_id().await, world.repo)).await, expected, "{path}");
    }
    assert_eq!(reader.get(&format!("/api/pulls/acme/shop/{}", ours.number)).await.status, 200);
    assert_eq!(reader.get(&format!("/api/pulls/acme/vault/{}", theirs.number)).await.status, 404);
    assert_eq!(reader.get(&format!("/pulls/acme/shop/{}", ours.number)).await.status, 200);
    for path in [
        "/pulls/acme/vault/1",
        "/?repo=acme/vault",
        "/api/pulls?repo=acme/vault",
        "/settings?repo=acme/vault",
        "/decisions?repo=acme/vault",
    ] {
        assert_eq!(reader.get(path).await.status, 404, "{path}");
        assert_eq!(world.operator().get(path).await.status, 200, "{path}");
    }
    for path in [
        "/",
        "/runs",
        "/repositories",
        "/decisions",
        "/settings",
        "/api/pulls",
        "/api/tasks",
        "/api/repositories",
    ] {
        let (seen, all) = (reader.get(path).await, world.operator().get(path).await);
        assert!(
            seen.text.contains("acme/shop")
                && !seen.text.contains("vault")
                && all.text.contains("acme/vault"),
            "{path}"
        );
    }
    assert_eq!(world.database.count("tasks").await, tasks);
    assert_eq!(ours.check().details_url, format!("{PUBLIC_URL}/runs/{}", ours.review_id().await));

    world.github.state().repo_mut(world.repo).roles.insert("author".into(), "read".into());
    assert_eq!(writer.submit(&format!("/runs/{}/retry", ours.review_id().await), &[]).await.status, 403);
}

#[tokio::test]
#[ignore = "needs bubblewrap"]
async fn a_patch_is_for_those_who_can_read_its_repository() {
    let sign_in = World::sign_in_settings();
    let world = World::to_fix(&format!("sandbox.required = false\n{sign_in}"), INJECTION_GATE).await;
    let pull = world.blocked_pull().await;
    world.model.fixes(vec![vec![crate::support::samples::add_test()]]);
    let fix =
        world.operator().post("/api/tasks", pull.task(json!({ "taskType": "resolve" }))).await.json(201);
    world.idle().await;

    let patch = format!("/api/tasks/{}/patch", fix["id"]);

    assert_says(world.signed_in("reader").await.get(&patch).await.page(200), &["tests/test_users.py"]);
    assert_eq!(world.signed_in("outsider").await.get(&patch).await.status, 404);
}

#[tokio::test]
async fn a_form_from_another_site_is_refused_and_signing_out_ends_the_session() {
    let world = World::with_sign_in().await;
    let retry = format!("/runs/{}/retry", world.blocked_pull().await.review_id().await);
    let (writer, other) = (world.signed_in("author").await, world.signed_in("reader").await);
    let (own, others) = (writer.get("/").await.field("form_token"), other.get("/").await.field("form_token"));
    let form = |token| writer.form(&retry, &[("form_token", token)]);

    for forged in [
        form(""),
        form(&others),
        form(&own).header("sec-fetch-site", "cross-site"),
        form(&own).header("origin", "https://elsewhere.example"),
        writer.form("/login", &[("token", API_TOKEN)]).header("sec-fetch-site", "same-site"),
    ] {
        assert_eq!(writer.send(forged).await.status, 403);
    }
    assert_eq!(writer.send(form(&own)).await.status, 303);

    let with_old_cookie = writer.request(Method::GET, "/api/tasks");
    writer.submit("/logout", &[]).await;
    assert_eq!(writer.send(with_old_cookie).await.status, 401);
    let away = writer.form("/login", &[("token", API_TOKEN), ("next", "//elsewhere.example")]);
    assert_eq!(writer.send(away).await.location(), "/");
}

#[tokio::test]
async fn markup_from_pull_requests_models_and_people_stays_text() {
    const MARKUP: &str = "<img src=x onerror=alert(1)>";
    let world = World::start().await;
    let (path, code) = (format!("shop/{MARKUP}.py"), format!("PAGE = '{MARKUP}'"));
    let body = format!(
        "{MARKUP} [link](javascript:alert(1)) ![picture](https://elsewhere.example/a.png)\n\n<script>alert(1)</script>"
    );
    let finding = Finding::critical(&format!("Finding {MARKUP}")).at(&path, 1).quoting(&code).because(&body);
    world.model.finds("code-reviewer", finding);
    let change = Change::new(&format!("Title {MARKUP}")).write(&path, format!("{code}\n"));
    let pull = world.settled_pull(Proposal::from(change), Conclusion::Failure).await;
    let run = format!("/runs/{}", pull.review_id().await);
    pull.command("admin", &format!("/tribunal override Reason {MARKUP}")).await;
    let shown = |before: &str| format!("{before}&#60;img src=x onerror=alert(1)&#62;");

    for (page, places) in [
        ("/".into(), &["Title "][..]),
        (format!("/repositories/{}", world.repo), &["Title ", "Reason "]),
        ("/runs".into(), &["Title "]),
        ("/decisions".into(), &["Reason "]),
        ("/pulls/acme/shop/1".into(), &["Title ", "Finding ", "Reason "]),
        (format!("{run}/transcript?agent=code-reviewer"), &["Title ", "Finding "]),
        (format!("/?q=Title {MARKUP}"), &["Title "]),
        (run, &["Title ", "Finding ", "shop/"]),
    ] {
        let reply = world.operator().get(&page).await;
        places.iter().for_each(|place| assert_says(reply.page(200), &[&shown(place)]));
        assert!(
            !["<img", "<script>", "href=\"javascript"].iter().any(|tag| reply.text.contains(tag)),
            "{}",
            reply.text
        );
        assert_says(reply.headers["content-security-policy"].to_str().unwrap(), &["default-src 'none'"]);
    }
}
