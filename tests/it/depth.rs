//! Cost follows risk: how deep each kind of change is reviewed, and what `plan` says of it.

use serde_json::{Value, json};

use crate::support::samples::{self, APP, PANEL, sql_injection, user_lookup};
use crate::support::{Change, Checkout, Conclusion, Finding, SETTINGS, Wire, World, assert_says};

fn typo() -> Change {
    Change::new("Fix a typo").write("README.md", "# Shop\n\nA tiny web shop.\n")
}

fn roles(checkout: &Checkout) -> Vec<String> {
    checkout.model.requests().into_iter().map(|request| request.role).collect()
}

fn depth(report: &Value) -> String {
    format!("{}: {}", report["depth"].as_str().unwrap(), report["depthReason"].as_str().unwrap())
}

async fn under(settings: &str, change: Change) -> Checkout {
    let checkout = Checkout::with_base(samples::project().write(SETTINGS, settings)).await;
    checkout.git.commit(&change);
    checkout
}

#[tokio::test]
async fn a_typo_in_prose_takes_one_call_and_one_more_if_something_is_found() {
    let checkout = Checkout::of(typo()).await;

    let report = checkout.review(&[]).await.exits(0).json();
    assert_eq!(roles(&checkout), ["code-reviewer"]);
    assert_eq!(depth(&report), "quick: the change holds only prose");
    assert_eq!(report["outcome"], "passed");

    checkout
        .model
        .finds("code-reviewer", Finding::critical("Untrue").at("README.md", 3).quoting("A tiny web shop."));
    checkout.review(&[]).await.exits(1);
    assert_eq!(roles(&checkout)[1..], ["code-reviewer", "verifier"]);
}

#[tokio::test]
async fn code_settings_ci_and_guidance_get_the_whole_panel() {
    for path in ["shop/new.py", "config.yaml", ".github/workflows/ci.yml", "AGENTS.md"] {
        let checkout = Checkout::of(typo().write(path, "a: 1\n")).await;

        let report = checkout.review(&[]).await.exits(0).json();

        assert_eq!(
            (&report["depth"], checkout.model.calls()),
            (&json!("standard"), 1 + PANEL.len()),
            "{path}"
        );
    }
}

#[tokio::test]
async fn a_reformatting_passes_with_no_call_unless_a_panel_is_named() {
    let checkout =
        Checkout::of(Change::new("Format").write("shop/app.py", APP.replace("app = ", "app  =  "))).await;

    let report = checkout.review(&[]).await.exits(0).json();
    assert_eq!((&report["outcome"], &report["depth"]), (&json!("passed"), &json!("none")));
    assert_eq!(checkout.model.calls(), 0);

    checkout.review(&["--agents", "security"]).await.exits(0);
    assert_eq!(roles(&checkout), ["security"]);
}

#[tokio::test]
async fn much_prose_beside_code_gets_a_quick_review_of_its_own() {
    let page: String = (0..400).map(|line| format!("Sentence {line}.\n")).collect();
    let checkout = Checkout::of(user_lookup().write("docs/guide.md", page)).await;

    let report = checkout.review(&[]).await.exits(0).json();

    let readers: Vec<_> =
        checkout.model.requests().into_iter().filter(|it| it.shows("Sentence 7.")).collect();
    assert_eq!(readers.iter().map(|it| it.role.as_str()).collect::<Vec<_>>(), ["code-reviewer"]);
    assert_eq!((&report["depth"], &report["coverage"]["covered"]), (&json!("standard"), &json!(3)));
}

#[tokio::test]
async fn the_flag_outranks_the_setting_and_paths_only_raise_the_depth() {
    let settings = "review.depth = 'quick'
        paths = [{ pattern = 'README.md', depth = 'standard' }, { pattern = '*.py', depth = 'quick' }]";
    let (code, prose) = (under(settings, user_lookup()).await, under(settings, typo()).await);

    assert_eq!(depth(&code.review(&[]).await.json()), "quick: it was asked for");
    assert_eq!(roles(&code), ["code-reviewer"]);
    assert_eq!(depth(&code.review(&["--depth", "auto"]).await.json()), "standard: the change holds code");
    assert_eq!(depth(&prose.review(&[]).await.json()), "standard: [[paths]] sets it for README.md");
}

#[tokio::test]
async fn a_deep_review_shows_whole_files_and_sweeps_with_another_family_and_where_nothing_was_found() {
    let rows = |changed| {
        (1..=900).map(|row| format!("ROW_{row} = {}\n", u8::from(row == changed))).collect::<String>()
    };
    let mut checkout = Checkout::with_base(samples::project().write("shop/rows.py", rows(0))).await;
    checkout.git.commit(&user_lookup().write("shop/rows.py", rows(5)));
    checkout.configure(&checkout.model.settings("second", Wire::Responses));
    checkout.model.finds("code-reviewer", sql_injection());

    let report = checkout.review(&["--depth", "deep"]).await.exits(1).json();

    let sweeps = checkout.model.requests_by("pre-audit");
    assert_eq!((&report["depth"], sweeps.len()), (&json!("deep"), 3));
    assert_eq!(sweeps.iter().filter(|sweep| sweep.wire == Wire::Responses).count(), 1);
    assert_eq!(sweeps[2].items(), [("M3".to_owned(), "shop/rows.py".to_owned())]);
    assert!(checkout.model.requests_by("code-reviewer")[0].shows("ROW_900 = 0"));
}

#[tokio::test]
async fn on_github_a_push_of_prose_is_quick_and_a_deeper_setting_or_command_reviews_again() {
    let world = World::start().await;
    let pull = world.settled_pull(user_lookup(), Conclusion::Success).await;
    let calls = world.model.calls();

    pull.push(typo()).await;
    assert_eq!((pull.settled_check().await, world.model.calls()), (Conclusion::Success, calls + 1));
    assert_says(&pull.check().output(), &["this push holds only prose"]);

    world.adopt_settings("paths = [{ pattern = 'README.md', depth = 'standard' }]");
    pull.push_empty_commit().await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(world.model.calls(), calls + 2 + PANEL.len());

    pull.command("maintainer", "/tribunal review deep").await;
    assert_says(&pull.check().output(), &["deep (it was asked for)"]);
}

#[tokio::test]
async fn plan_estimates_by_stage_and_takes_other_settings() {
    let checkout = Checkout::of(user_lookup()).await;
    let file = checkout.program.home().join("trial.toml");
    std::fs::write(&file, "review.depth = 'quick'").unwrap();
    let cost = |part: &Value| part["costUsd"].as_f64().unwrap();

    let usual = checkout.plan(&[]).await.exits(0).json();
    let quick = checkout.plan(&["--settings", file.to_str().unwrap()]).await.exits(0).json();
    let deep = checkout.plan(&["--depth", "deep"]).await.exits(0).json();

    let stages = usual["estimate"]["stages"].as_array().unwrap();
    let names: Vec<_> = stages.iter().map(|it| it["stage"].as_str().unwrap()).collect();
    assert_eq!(names, ["pre-audit", "agents", "consolidator", "verifier"]);
    assert!((stages.iter().map(cost).sum::<f64>() - cost(&usual["estimate"])).abs() < 1e-9);
    assert_eq!((&quick["depth"], &quick["agents"]), (&json!("quick"), &json!(["code-reviewer"])));
    assert!(cost(&quick["estimate"]) < cost(&usual["estimate"]));
    assert!(cost(&usual["estimate"]) < cost(&deep["estimate"]));

    std::fs::write(&file, "review.depth = 'shallow'").unwrap();
    let error = checkout.plan(&["--settings", file.to_str().unwrap()]).await.exits(2).stderr;
    assert_says(&error, &["trial.toml", "review.depth"]);
}
