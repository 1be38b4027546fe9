//! `/setup`: from nothing to a registered App.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::github::Layout;
use crate::support::samples::health_check;
use crate::support::{Conclusion, Setup, World, assert_says};

#[tokio::test]
async fn the_printed_link_registers_an_app_that_works_at_once_and_after_a_restart() {
    let world =
        World::stopped(Setup { without_app: true, layout: Layout::Enterprise, ..Setup::default() }).await;
    let url = world.service.start().await;
    let (link, browser, stranger) = (world.service.setup_link().await, world.stranger(), world.stranger());
    assert_eq!(stranger.get("/setup?token=a-guess").await.status, 403);
    assert_says(
        browser.get(&browser.get(&link).await.location()).await.page(200),
        &["must be able to reach", "write access"],
    );
    assert_eq!(stranger.get(&link).await.status, 403);
    let form = |web_url| {
        [
            ("public_url", url.as_str()),
            ("web_url", web_url),
            ("name", "Acme reviews"),
            ("organisation", "acme"),
            ("may_push", "on"),
        ]
    };
    assert_eq!(stranger.send(stranger.form("/setup", &form(&world.github.web_url))).await.status, 403);
    assert_says(
        browser.send(browser.form("/setup", &form("https://github.example"))).await.page(400),
        &["cannot send events"],
    );

    let in_the_clear = [("public_url", "http://review.example"), ("web_url", "https://github.example")];
    assert_says(browser.send(browser.form("/setup", &in_the_clear)).await.page(400), &["must use HTTPS"]);

    let leaving = browser.send(browser.form("/setup", &form(&world.github.web_url))).await;
    let at_github = browser
        .send(browser.form(&leaving.attribute("action=\""), &[("manifest", &leaving.field("manifest"))]))
        .await;
    let back = at_github.attribute("href=\"");
    assert_eq!((stranger.get(&back).await.status, browser.get(&format!("{back}0")).await.status), (403, 403));
    assert_says(browser.get(&back).await.page(200), &["/installations/new", "Make the check required"]);

    let (path, manifest) = world.github.state().site.registration.clone().unwrap();
    assert_eq!(path, "/organizations/acme/settings/apps/new");
    assert!(
        manifest["public"] == false && manifest["default_permissions"]["contents"] == "write",
        "{manifest}"
    );
    let stored = fs::metadata(world.service.data_dir().join("github-app.toml")).unwrap();
    assert_eq!(stored.permissions().mode() & 0o777, 0o600);
    world
        .until("the service is ready", async || {
            world.service.log().contains("looked for missed events").then_some(())
        })
        .await;
    world.settled_pull(health_check(), Conclusion::Success).await;
    assert_eq!((browser.get("/setup").await.status, browser.get(&back).await.status), (404, 404));

    world.restart().await;
    world.settled_pull(crate::support::samples::notes("a"), Conclusion::Success).await;
    assert_eq!(world.service.log().matches("/setup?token=").count(), 1);
}

#[tokio::test]
async fn a_key_is_kept_when_the_form_is_sent_again_and_is_never_shown() {
    const KEY: &str = "sk-ant-a-dummy-key";
    let setup =
        Setup { without_app: true, without_model: true, layout: Layout::Enterprise, ..Setup::default() };
    let world = World::stopped(setup).await;
    let url = world.service.start().await;
    let browser = world.stranger();
    browser.get(&world.service.setup_link().await).await.location();
    let send = async |name: &str, provider: &str, key: &str| {
        let web_url = world.github.web_url.as_str();
        let form = [
            ("public_url", url.as_str()),
            ("web_url", web_url),
            ("name", name),
            ("provider", provider),
            ("api_key", key),
        ];
        browser.send(browser.form("/setup", &form)).await
    };

    let refused = send("", "anthropic", KEY).await;
    assert!(refused.page(400).contains("The key that you gave is kept") && !refused.text.contains(KEY));
    assert_says(send("Reviews", "openai", "").await.page(400), &["for another provider"]);
    let leaving = send("Reviews", "anthropic", "").await;

    let manifest = leaving.field("manifest");
    let at_github =
        browser.send(browser.form(&leaving.attribute("action=\""), &[("manifest", &manifest)])).await;
    assert!(!browser.get(&at_github.attribute("href=\"")).await.page(200).contains("No model is configured"));
    assert_says(&fs::read_to_string(world.service.data_dir().join("github-app.toml")).unwrap(), &[KEY]);
}
