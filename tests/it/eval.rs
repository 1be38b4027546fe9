//! `tribunal eval`: scores, failures, budgets, resuming, comparing, and the replay of history.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::program::Output;
use crate::support::samples::{INJECTION_LINE, health_check, notes, sql_injection, user_lookup};
use crate::support::{Answer, Change, Checkout, Finding, SETTINGS, ToolCall, assert_says};

pub const CASES: &str = "../cases.jsonl";

/// Commits the change on a branch of its own.
pub fn case(checkout: &Checkout, name: &str, change: Change, expected: Value) -> Value {
    checkout.git.run(&["checkout", "--quiet", "-b", name, "main"]);
    checkout.git.commit(&change);
    json!({ "name": name, "repo": "shop", "base": "main", "head": name, "expected": expected })
}

fn label(path: &str, line: u32, severity: &str) -> Value {
    json!([{ "path": path, "startLine": line, "endLine": line, "title": "The known defect", "severity": severity }])
}

fn injection(checkout: &Checkout) -> Value {
    checkout.model.finds_where_changed("code-reviewer", vec![sql_injection()]);
    case(checkout, "injection", user_lookup(), label("shop/app.py", INJECTION_LINE, "critical"))
}

pub fn write(checkout: &Checkout, cases: &[Value]) {
    fs::write(checkout.git.dir.join(CASES), cases.iter().map(|case| format!("{case}\n")).collect::<String>())
        .unwrap();
}

/// An injection that is found, and then a clean change.
pub async fn two_cases() -> Checkout {
    let checkout = Checkout::start().await;
    write(&checkout, &[injection(&checkout), case(&checkout, "clean", health_check(), json!([]))]);
    checkout
}

pub async fn eval(checkout: &Checkout, args: &[&str]) -> Output {
    checkout.run(&[&["eval", CASES, "--format", "json"], args].concat()).await
}

pub fn of_cases(card: &Value, field: &str) -> Value {
    card["cases"].as_array().unwrap().iter().map(|case| case[field].clone()).collect()
}

fn rounded(values: &Value) -> String {
    values
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{:.3}", it.as_f64().unwrap()))
        .collect::<Vec<_>>()
        .join(" ")
}

fn rates(score: &Value) -> String {
    rounded(&json!([score["precision"], score["recall"], score["f1"]]))
}

fn unchecked_name() -> Finding {
    Finding::important("A missing name gives a bare 400")
        .at("shop/app.py", 16)
        .quoting(r#"name = request.args["name"]"#)
        .because("Say which.")
}

#[tokio::test]
async fn scores_equal_those_worked_out_on_paper() {
    let checkout = Checkout::start().await;
    let route = Finding::suggestion("The route is plural")
        .at("shop/app.py", 14)
        .quoting(r#"@app.get("/users")"#)
        .because("It finds one.");
    let alarm =
        Finding::critical("The check is public").at("shop/health.py", 4).quoting(r#"@app.get("/health")"#);
    checkout.model.finds_where_changed("silent-failure-hunter", vec![unchecked_name(), route]);
    checkout.model.finds_where_changed("code-simplifier", vec![alarm]);
    checkout.model.script(|request| request.shows("BROKEN").then_some(Answer::Error(400)));
    let cases = [
        injection(&checkout),
        case(&checkout, "tempting", health_check(), json!([])),
        case(&checkout, "missed", notes("a"), label("shop/notes.py", 1, "important")),
        case(&checkout, "failing", notes("BROKEN"), label("shop/notes.py", 1, "critical")),
        case(&checkout, "clean", notes("b"), json!([])),
        json!({ "name": "absent", "repo": "shop", "base": "main", "head": "nowhere", "expected": [] }),
    ];
    write(&checkout, &cases);

    let card = eval(&checkout, &[]).await.exits(3).json();

    // Of four findings one is right, and one repeats it. Of three defects one is found, and one is in a failed case.
    assert_eq!(rates(&card), "0.250 0.333 0.286");
    assert_eq!(rounded(&card["intervals"]["precision"]), "0.046 0.699");
    assert_eq!(rounded(&card["intervals"]["recall"]), "0.061 0.792");
    let strata: Vec<_> = card["bySeverity"].as_array().unwrap().iter().map(rates).collect();
    assert_eq!(strata, ["0.500 0.500 0.500", "0.000 0.000 0.000", "0.000 0.000 0.000"]);
    let counts = ["duplicates", "blocked", "falseBlocks", "reviewed", "failed"].map(|key| card[key].clone());
    assert_eq!(counts, [1, 2, 1, 4, 2]);
    assert_eq!(of_cases(&card, "outcome"), json!(["blocked", "blocked", "passed", null, "passed", null]));
    assert_eq!(card["matching"], "location");

    let agent = |name| card["agents"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
    let finds = |name| json!([agent(name)["unique"], agent(name)["uniqueRight"]]);
    assert_eq!([finds("code-reviewer"), finds("silent-failure-hunter")], [json!([1, 1]), json!([2, 0])]);
    let written: u64 = checkout.model.requests_by("code-reviewer").iter().map(|it| it.usage.output).sum();
    assert_eq!(agent("code-reviewer")["usage"]["outputTokens"], written);

    let text = checkout.run(&["eval", CASES]).await.exits(3);
    assert_says(
        &text.stdout,
        &["by location alone", "0.25 (0.05 to 0.70)", "falsely blocked", "\"nowhere\" names no commit"],
    );
    assert_says(
        &text.stderr,
        &["[1/6] injection: blocked, 3 findings (reviewed before)", "[4/6] failing: failed"],
    );
}

#[tokio::test]
async fn with_a_judge_a_finding_must_also_mean_the_same() {
    let checkout = two_cases().await;
    checkout.model.finds_where_changed("code-reviewer", vec![unchecked_name()]);
    let says = |same| ToolCall::new("submit_match", json!({ "reason": "Read both.", "same": same }));
    assert_eq!(eval(&checkout, &[]).await.exits(0).json()["recall"], 1.0);

    for (same, recall) in [(false, 0.0), (true, 1.0)] {
        checkout.model.answers("judge", says(same));
        let card = eval(&checkout, &["--judge", "default"]).await.exits(0).json();
        assert_eq!((&card["recall"], &card["matching"]), (&json!(recall), &json!("location-and-meaning")));
        assert_eq!(card["judgeUsage"]["calls"], 1);
    }
    assert_says(
        &checkout.model.requests_by("judge")[0].briefing,
        &["The known defect", &unchecked_name().title],
    );

    checkout.model.answers("judge", Answer::Error(400));
    assert_eq!(
        of_cases(&eval(&checkout, &["--judge", "default"]).await.exits(3).json(), "status"),
        json!(["failed", "reviewed"])
    );
    assert_says(
        &eval(&checkout, &["--judge", "other"]).await.exits(2).stderr,
        &["[models.other]", "default"],
    );
}

#[tokio::test]
async fn a_killed_run_resumes_without_paying_twice_and_a_finished_one_is_forgotten() {
    let checkout = Checkout::start().await;
    write(&checkout, &[case(&checkout, "clean", health_check(), json!([])), injection(&checkout)]);
    let hold = checkout.model.hold("verifier");
    let mut command = checkout.program.command(&["eval", "cases.jsonl", "--config", "tribunal.toml"]);
    let mut child = command.stderr(Stdio::null()).spawn().unwrap();
    hold.reached().await;
    assert_says(&eval(&checkout, &[]).await.exits(2).stderr, &["another process"]);
    child.kill().unwrap();
    child.wait().unwrap();
    hold.release();
    let calls = checkout.model.calls();

    let card = eval(&checkout, &[]).await.exits(0).json();

    assert_eq!((rates(&card).as_str(), checkout.model.calls()), ("1.000 1.000 1.000", calls + 1));
    assert_eq!(card["usage"]["calls"], calls);
    eval(&checkout, &[]).await.exits(0);
    assert_eq!(checkout.model.calls(), 2 * calls + 1);
}

#[tokio::test]
async fn the_budget_holds_over_all_cases_and_over_resumed_runs() {
    let mut checkout = Checkout::start().await;
    checkout.configure("[models.default]\nmax_output_tokens = 500");
    write(
        &checkout,
        &["a", "b", "c", "d"]
            .map(|name| case(&checkout, name, notes(name), label("shop/notes.py", 1, "critical"))),
    );
    let billed =
        || checkout.model.requests().iter().map(|it| it.usage.prompt() + it.usage.output).sum::<u64>();

    for _ in 0..2 {
        let card = eval(&checkout, &["--max-tokens", "35000"]).await.exits(3).json();
        assert_eq!(of_cases(&card, "status"), json!(["reviewed", "not-run", "not-run", "not-run"]));
        assert_eq!(card["counts"]["expected"], 1);
        assert!(billed() <= 35_000);
    }

    assert_eq!(eval(&checkout, &["--max-tokens", "1000000"]).await.exits(0).json()["reviewed"], 4);
    assert_eq!(checkout.model.calls(), 4 * 7);
    checkout.configure("[models.default]\nmodel = 'of-unknown-price'");
    assert_says(&eval(&checkout, &["--max-usd", "5"]).await.exits(2).stderr, &["price", "--max-tokens"]);
}

#[tokio::test]
async fn two_settings_or_two_models_stand_side_by_side() {
    let checkout = two_cases().await;
    let home = checkout.program.home();
    fs::write(home.join("light.toml"), "review.agents = ['perf']").unwrap();
    let other = fs::read_to_string(checkout.program.settings_file()).unwrap().replace("sonnet", "opus");
    fs::write(home.join("opus.toml"), other).unwrap();

    let card = eval(&checkout, &["--compare", "../light.toml"]).await.exits(0).json();
    assert_eq!([&card["recall"], &card["compared"][0]["recall"]], [1.0, 0.0]);
    assert_eq!(checkout.model.requests_by("perf").len(), 2);
    fs::write(home.join("poor.toml"), "budget.max_tokens = 100").unwrap();
    let card = eval(&checkout, &["--compare", "../poor.toml"]).await.exits(3).json();
    assert_eq!([&card["failed"], &card["compared"][0]["failed"]], [0, 2]);

    let page = checkout
        .run(&["eval", CASES, "--settings", "../light.toml", "--compare-config", "../opus.toml"])
        .await
        .exits(0)
        .stdout;
    assert!(
        page.lines()
            .any(|line| line.starts_with("Settings") && line.ends_with("../light.toml with ../opus.toml")),
        "{page}"
    );
    assert_eq!(checkout.model.requests_by("perf").iter().filter(|it| it.model.contains("opus")).count(), 2);
}

#[tokio::test]
async fn history_shows_what_todays_settings_would_have_blocked() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds_where_changed("bugs", vec![sql_injection()]);
    checkout.git.commit(&notes("a"));
    checkout.git.run(&["checkout", "--quiet", "main"]);
    checkout.git.commit(&health_check());
    checkout.git.run(&["merge", "--quiet", "--no-ff", "--message", "Merge the lookup", "topic"]);
    checkout.git.commit(&Change::new("Choose a panel").write(SETTINGS, "review.agents = ['bugs']"));

    let card = checkout.run(&["eval", "--history", "10", "--format", "json"]).await.exits(0).json();

    assert_eq!(of_cases(&card, "outcome"), json!(["passed", "blocked", "passed"]));
    assert!(
        card.get("precision").is_none()
            && card["falseBlocks"] == 0
            && card["usage"]["costUsd"].as_f64() > Some(0.0)
    );
    let page = checkout.run(&["eval", "--history", "2"]).await.exits(0).stdout;
    assert_says(
        &page,
        &["Would have been blocked", "Merge the lookup, shop/app.py:17: SQL injection", "1 of 2 reviewed"],
    );
}

#[tokio::test]
async fn aacr_benchs_pull_requests_are_fetched_or_taken_from_clones() {
    let mut checkout = Checkout::of(user_lookup()).await;
    checkout.model.finds("code-reviewer", sql_injection());
    let (git, head) = (&checkout.git, checkout.git.resolve("topic").unwrap());
    git.run(&["update-ref", "refs/pull/7/head", "topic"]);
    git.run(&["checkout", "--quiet", "main"]);
    git.run(&["branch", "-D", "topic"]);
    let comment = |path, line| json!({ "note": "Injection", "path": path, "side": "right", "from_line": line, "to_line": line });
    let pull = json!({
        "githubPrUrl": "https://github.com/acme/shop/pull/7", "source_commit": git.commit(&notes("later")), "target_commit": head,
        "comments": [comment("shop/app.py", json!(18)), comment("shop/notes.py", Value::Null)],
    });
    fs::write(git.dir.join(CASES), format!("{:#}", json!([pull]))).unwrap();
    let address = format!("file://{}", git.dir.display());
    checkout.configure(&format!("github.web_url = '{}'", checkout.model.url().replace("http:", "https:")));
    assert_eq!(eval(&checkout, &[]).await.exits(3).json()["failed"], 1);

    let card = eval(&checkout, &["--clones", ".."]).await.exits(0).json();
    assert_eq!((&card["cases"][0]["name"], &card["recall"]), (&json!("acme/shop#7"), &json!(0.5)));
    assert_eq!(card["cases"][0]["expected"][1]["unread"], "not part of the change");

    write(
        &checkout,
        &[
            json!({ "repo": address, "base": "HEAD", "head": head, "expected": label("shop/app.py", 17, "critical") }),
        ],
    );
    assert_eq!(eval(&checkout, &[]).await.exits(0).json()["f1"], 1.0);
}

#[tokio::test]
async fn a_mistake_in_the_cases_names_its_line_before_anything_is_spent() {
    let checkout = Checkout::start().await;
    let good = r#"{"repo": "shop", "base": "main", "head": "topic", "expected": []}"#;
    let mistakes = [
        (good.replace("expected", "expect"), "line 3: missing field `expected`"),
        (good.replace("[]", r#"[{"path": "a", "startLine": "1"}]"#), "line 3: `expected[0].startLine`"),
        (
            good.replace("[]", r#"[{"path": "a", "startLine": 5, "endLine": 4}]"#),
            "line 3: `expected[0]`: lines count",
        ),
        (good.replace("shop", "https://me:secret@example.com/a/b"), "line 3: `repo` must be"),
        (good.replace("[]", r#"[{"path": "a", "startLine": 1, "end_line": 4}]"#), "write `endLine`"),
        (good.replace(',', ""), "at line 3"),
    ];
    for (line, complaint) in mistakes {
        fs::write(checkout.git.dir.join(CASES), format!("\u{feff}{good}\r\n\r\n{line}\r\n")).unwrap();
        assert_says(&eval(&checkout, &[]).await.exits(2).stderr, &[complaint]);
    }
    fs::write(checkout.git.dir.join(CASES), good).unwrap();
    assert_says(
        eval(&checkout, &[]).await.exits(3).json()["cases"][0]["reason"].as_str().unwrap(),
        &["changes nothing"],
    );
    assert_eq!(checkout.model.calls(), 0);
}

#[tokio::test]
async fn every_label_of_the_starter_set_is_on_lines_that_its_change_adds() {
    let checkout = Checkout::start().await;
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join("evals/starter/cases.jsonl");
    let cases: Vec<Value> =
        fs::read_to_string(&file).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect();

    let card = checkout
        .run(&["eval", file.to_str().unwrap(), "--agents", "bugs", "--jobs", "1", "--format", "json"])
        .await
        .exits(0)
        .json();

    assert_eq!([&card["reviewed"], &card["counts"]["expected"]], [21, 17]);
    for (case, request) in cases.iter().zip(checkout.model.requests_by("bugs")) {
        for label in case["expected"].as_array().unwrap() {
            let header = format!(" b/{}\n", label["path"].as_str().unwrap());
            let (_, diff) = request.briefing.split_once(&header).unwrap();
            let lines = label["startLine"].as_u64().unwrap()..=label["endLine"].as_u64().unwrap();
            let added = |line: &str| line.split_once('+')?.0.trim().parse::<u64>().ok();
            assert!(diff.lines().filter_map(added).any(|line| lines.contains(&line)), "{label}");
        }
    }
}
