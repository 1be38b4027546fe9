//! `tribunal review`, `plan` and `config`, as a developer or a CI job runs them.

use std::fs;

use serde_json::{Value, json};

use crate::support::model::Wire;
use crate::support::samples::{self, INJECTION_LINE, sql_injection, user_lookup};
use crate::support::{Change, Checkout, assert_says};

const SETTINGS: &str = ".github/tribunal.toml";

#[tokio::test]
async fn the_result_goes_to_stdout_and_each_agents_progress_to_stderr() {
    let checkout = Checkout::start().await;
    checkout.git.apply(&user_lookup());
    checkout.model.finds("code-reviewer", sql_injection());

    let output = checkout.run(&["review"]).await.exits(1);

    insta::assert_snapshot!(output.stdout.split("\nCost:").next().unwrap(), @r#"
    Blocked: 1 critical issue

    Critical Issues

      shop/app.py:17: SQL injection in the user lookup [280abe]
        |     rows = query(f"SELECT id, email FROM users WHERE name = '{name}'")
        `name` comes straight from the query string and is formatted into the statement, so `?name=' OR '1'='1` returns every user's email. Pass it as a parameter, as `products` does.

    Recommended Action
      Request changes. 1 finding must be resolved before this is merged.

    Depth: standard (the change holds code).

    Reviewed as one unit. Coverage: 2 of 2 items reviewed. Risk: 0.500.
    "#);
    assert!(
        samples::PANEL.iter().all(|agent| output.stderr.contains(&format!("{agent}: done"))),
        "{output:?}"
    );
}

#[tokio::test]
async fn with_no_model_review_says_what_to_set_and_plan_still_works() {
    let checkout = Checkout::of(user_lookup()).await;

    let error = checkout.run_unconfigured(&["review"]).await.exits(2).stderr;
    let plan = checkout.run_unconfigured(&["plan", "--format", "json"]).await.exits(0).json();

    for hint in ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "[models.default]", ".config/tribunal/tribunal.toml"]
    {
        assert!(error.contains(hint), "{error}");
    }
    assert_eq!((&plan["schemaVersion"], &plan["strategy"]), (&json!(1), &json!("standard")));
    assert_eq!(
        [&plan["items"][0]["symbol"], &plan["items"][1]["symbol"]],
        [&Value::Null, &json!("find_user")]
    );
    assert!(plan["estimate"]["costUsd"].as_f64().unwrap() > 0.0);
    assert_eq!(checkout.model.calls(), 0);
}

#[tokio::test]
async fn plan_reports_an_unknown_price_as_unknown() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.configure(&checkout.model.settings("default", Wire::Chat));

    let text = checkout.run(&["plan"]).await.exits(0).stdout;

    insta::assert_snapshot!(text.split(" for ").next().unwrap(), @r"
    Manifest
      [M1] shop/app.py  (2 lines)
      [M2] shop/app.py :: find_user  (5 lines)

    To be reviewed as one unit (7 changed lines in 1 file: under 2000 lines and at most 10 files), in 1 round
    Depth: standard (the change holds code)
    Panel: code-reviewer, silent-failure-hunter, pr-test-analyzer, type-design-analyzer, comment-analyzer, code-simplifier
    Estimated cost with local-model: price unknown
    ");
}

#[tokio::test]
async fn settings_come_from_the_users_folder_and_never_from_the_checkout() {
    let checkout = Checkout::start().await;
    let loosened = user_lookup().write(SETTINGS, "gate.mode = 'advisory'\nreview.ignore = ['*.py']");
    checkout.git.commit(&loosened.write("tribunal.toml", "defaults.review.ignore = ['*']"));
    let folder = checkout.program.home().join(".config/tribunal");
    fs::create_dir_all(&folder).unwrap();
    fs::copy(checkout.program.settings_file(), folder.join("tribunal.toml")).unwrap();
    checkout.model.finds("code-reviewer", sql_injection());

    let report = checkout.run_unconfigured(&["review", "--format", "json"]).await.exits(1).json();

    assert_eq!((&report["gate"]["mode"], &report["excluded"]), (&json!("blocking"), &json!([])));
}

#[tokio::test]
async fn a_providers_key_in_the_environment_is_enough() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.program.set_env("ANTHROPIC_API_KEY", crate::support::model::API_KEY);
    checkout.program.set_env("ANTHROPIC_BASE_URL", &checkout.model.url);

    checkout.run_unconfigured(&["review"]).await.exits(0);

    assert_eq!(checkout.model.requests()[0].model, "claude-sonnet-5-5");
}

#[tokio::test]
async fn fail_on_and_max_risk_set_the_exit_code() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("bugs", sql_injection().rated("important"));
    let exit = async |flags: &[&str]| checkout.review(&[&["--agents", "bugs"], flags].concat()).await.code;

    assert_eq!(exit(&[]).await, 0);
    assert_eq!(exit(&["--fail-on", "Important"]).await, 1);
    assert_eq!(exit(&["--max-risk", "0.3"]).await, 0);
    assert_eq!(exit(&["--max-risk", "0.29"]).await, 1);
    assert_eq!(exit(&["--max-risk", "70"]).await, 2);
}

#[tokio::test]
async fn sarif_places_each_finding_and_says_whether_the_review_was_complete() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection());
    checkout.model.omits("code-simplifier", "find_user");

    let sarif = checkout.run(&["review", "--format", "sarif"]).await.exits(1).json();

    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    let place = &result["locations"][0]["physicalLocation"];
    assert_eq!(
        (&result["level"], &place["artifactLocation"]["uri"]),
        (&json!("error"), &json!("shop/app.py"))
    );
    assert_eq!(place["region"]["startLine"], INJECTION_LINE);
    assert_eq!(run["invocations"][0]["executionSuccessful"], false);
}

#[tokio::test]
async fn broken_settings_on_the_base_are_an_error_except_for_the_change_that_mends_them() {
    let checkout =
        Checkout::with_base(samples::project().write(SETTINGS, "[gate]\nblok_on = 'critical'\n")).await;
    checkout.git.commit(&user_lookup());

    let error = checkout.review(&[]).await.exits(2).stderr;
    assert!(
        error.contains("line 2: unknown key `gate.blok_on`; the nearest valid key is `gate.block_on`"),
        "{error}"
    );

    checkout.git.commit(&Change::new("Fix it badly").write(SETTINGS, "[gate]\nblock_on = 'all'\n"));
    let report = checkout.review(&[]).await.exits(3).json();
    assert!(report["gaps"][0]["detail"].as_str().unwrap().contains("would break"));

    checkout.git.commit(&Change::new("Fix it").write(SETTINGS, "[gate]\nblock_on = 'critical'\n"));
    checkout.review(&[]).await.exits(0);
}

#[tokio::test]
async fn config_check_finds_the_file_and_the_schema_agrees_with_it() {
    let checkout = Checkout::start().await;
    let schema = checkout.run_unconfigured(&["config", "schema"]).await.exits(0).json();
    let schema = jsonschema::validator_for(&schema).unwrap();
    checkout.run_unconfigured(&["config", "check"]).await.exits(2);

    let files = [
        ("gate.max_risk = 0.5", 0),
        ("gate.max_risk = 5", 2),
        ("gate.risk = 0.5", 2),
        ("review.agents = []", 2),
    ];
    for (file, code) in files {
        checkout.git.apply(&Change::new("Edit").write(SETTINGS, file));

        checkout.run_unconfigured(&["config", "check"]).await.exits(code);
        assert_eq!(schema.is_valid(&toml::from_str(file).unwrap()), code == 0, "{file}");
    }
}

#[tokio::test]
async fn advisory_mode_fails_no_command_unless_a_flag_asks_for_it() {
    let checkout = Checkout::with_base(samples::project().write(SETTINGS, "gate.mode = 'advisory'")).await;
    checkout.git.commit(&user_lookup());
    checkout.model.finds("code-reviewer", sql_injection());

    assert_says(&checkout.run(&["review"]).await.exits(0).stdout, &["not gating", "would block"]);
    checkout.review(&["--fail-on", "critical"]).await.exits(1);
}

#[tokio::test]
async fn config_check_refuses_what_serve_would_refuse() {
    let mistakes = [
        ("github = { app_id = 1, private_key = 'junk' }", "private_key"),
        ("database_url = 'mysql://127.0.0.1/tribunal'", "database_url"),
        ("models.second = { provider = 'gemini', model = 'any' }", "api_key"),
        ("listen = 'localhost:3000'", "such as 127.0.0.1:3000"),
    ];
    for (mistake, cause) in mistakes {
        let mut checkout = Checkout::start().await;
        checkout.configure(mistake);

        assert_says(&checkout.run(&["config", "check"]).await.exits(2).stderr, &[cause]);
    }
}

#[tokio::test]
async fn config_check_says_what_serve_still_needs_and_how_to_name_the_operators_file() {
    let checkout = Checkout::start().await;
    let file = checkout.program.settings_file();

    assert_says(&checkout.run(&["config", "check"]).await.exits(0).stderr, &["github.app_id"]);
    let misnamed = checkout.run_unconfigured(&["config", "check", file.to_str().unwrap()]).await;
    assert_says(&misnamed.exits(2).stderr, &["--config"]);
}
