//! `tribunal evolve`: from past reviews to proposals, and from a proposal to the next review.

use std::fs;

use serde_json::{Value, json};

use crate::support::git::Git;
use crate::support::model::{Model, Request};
use crate::support::program::Output;
use crate::support::samples::{
    INJECTION_LINE, SAFE_QUERY, notes, project, safe_user_lookup, sql_injection, user_lookup,
};
use crate::support::{Answer, Change, Checkout, Conclusion, Finding, SETTINGS, ToolCall, World, assert_says};

const COMMENTED: &str = "# Ours.\n[review]\nagents = [\n  'code-reviewer', # the main one\n  'perf',\n]\n\n[gate]\nblock_on = 'important' # strict\n# approve = true\n";

/// A proposal that cites every fact whose line has `citing`.
fn proposal(kind: &str, citing: &str, fields: Value) -> Value {
    let mut proposal = json!({ "kind": kind, "title": format!("Try {kind}"), "reason": "It recurs.", "evidence": citing, "confidence": 0.7 });
    proposal.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    proposal
}

fn proposes(model: &Model, proposals: Vec<Value>) {
    let cite = |request: &Request, proposal: &Value| {
        let Some(words) = proposal["evidence"].as_str() else { return proposal.clone() };
        let lines = request.briefing.lines().filter(|line| line.starts_with("[E") && line.contains(words));
        let mut proposal = proposal.clone();
        proposal["evidence"] = lines.map(|line| line.split(' ').next().unwrap()).collect();
        proposal
    };
    model.script(move |request| {
        let proposals: Vec<_> = proposals.iter().map(|it| cite(request, it)).collect();
        (request.role == "evolve")
            .then(|| ToolCall::new("submit_proposals", json!({ "proposals": proposals })).into())
    });
}

fn security() -> Value {
    proposal(
        "add-agent",
        "SQL injection",
        json!({ "name": "injection", "text": "Follow request data into queries." }),
    )
}

/// A checkout under these settings, with three saved reviews in `../reports`.
async fn reviewed(settings: &str) -> Checkout {
    let checkout = Checkout::with_base(project().write(SETTINGS, settings)).await;
    checkout.model.finds("code-reviewer", sql_injection());
    fs::create_dir(checkout.git.dir.join("../reports")).unwrap();
    for (index, change) in [user_lookup(), notes("a"), notes("b")].iter().enumerate() {
        checkout.git.commit(change);
        let report = checkout.review(&[]).await.exits(1).stdout;
        fs::write(checkout.git.dir.join(format!("../reports/{index}.json")), report).unwrap();
    }
    checkout
}

async fn evolve(checkout: &Checkout, args: &[&str]) -> Output {
    checkout.run(&[&["evolve", "--output", "../proposals.md", "--format", "json"], args].concat()).await
}

fn settings(checkout: &Checkout) -> String {
    fs::read_to_string(checkout.git.dir.join(SETTINGS)).unwrap()
}

fn each(list: &Value, field: &str) -> Vec<Value> {
    list.as_array().unwrap().iter().map(|entry| entry[field].clone()).collect()
}

#[tokio::test]
async fn run_evolve_apply_and_the_next_run_has_the_new_agent() {
    let checkout = reviewed(COMMENTED).await;
    let verifier = proposal("verifier-guidance", "SQL", json!({ "text": "The gateway checks every token." }));
    let paths =
        proposal("path-guidance", "SQL", json!({ "pattern": "shop/", "text": "All input here is public." }));
    proposes(
        &checkout.model,
        vec![security(), proposal("drop-agent", "role perf", json!({ "name": "perf" })), verifier, paths],
    );

    let evolution = evolve(&checkout, &["../reports"]).await.exits(0).json();

    assert_eq!(each(&evolution["proposals"], "narrows"), [false, true, true, true]);
    assert_eq!(settings(&checkout), COMMENTED);
    let page = fs::read_to_string(checkout.git.dir.join("../proposals.md")).unwrap();
    assert_says(
        &page,
        &[
            "## 1. Try add-agent",
            "Confidence: 0.70",
            "narrows the review",
            "perf ran in 3 reviews",
            "+name = \"injection\"",
        ],
    );

    fs::write(checkout.git.dir.join("../1.diff"), evolution["proposals"][0]["diff"].as_str().unwrap())
        .unwrap();
    evolve(&checkout, &["--apply", "1"]).await.exits(0);
    checkout.git.run(&["apply", "--reverse", "--check", "../1.diff"]);
    for number in ["4", "2", "3"] {
        evolve(&checkout, &["--apply", number]).await.exits(0);
    }
    assert_says(&evolve(&checkout, &["--apply", "4"]).await.exits(2).stderr, &["have it already"]);
    insta::assert_snapshot!(settings(&checkout));

    let adopted = Change::new("Evolve").write(SETTINGS, settings(&checkout));
    checkout.git.run(&["checkout", "--quiet", "--force", "main"]);
    checkout.git.commit(&adopted);
    let calls = checkout.model.calls();
    checkout.review(&["--head", "topic"]).await.exits(1);
    let requests = checkout.model.requests().split_off(calls);
    let by = |role| requests.iter().find(|request| request.role == role);
    assert!(
        by("injection").unwrap().shows("Follow request data")
            && by("injection").unwrap().shows("All input here is public")
    );
    assert!(by("verifier").unwrap().shows("The gateway checks") && by("perf").is_none());
}

#[tokio::test]
async fn an_invalid_or_forbidden_proposal_is_dropped_with_the_reason() {
    let checkout = reviewed(COMMENTED).await;
    let agent = |name: &str| proposal("add-agent", "SQL", json!({ "name": name, "text": "Look closely." }));
    let refused = [
        (
            proposal("edit-gate", "SQL", json!({ "text": "mode = 'advisory'" })),
            "can only be changed by a person",
        ),
        (proposal("ignore-path", "SQL", json!({ "pattern": "shop/" })), "can only be changed by a person"),
        (agent("verifier"), "not be valid"),
        (agent("x\"\n[gate]\nmode = \"advisory"), "not be valid"),
        (agent("Code-Reviewer"), "on the panel already"),
        (proposal("add-agent", "SQL", json!({ "name": "unheard-of" })), "no brief"),
        (
            proposal("path-guidance", "SQL", json!({ "pattern": "shop/", "text": "x".repeat(9000) })),
            "not be valid",
        ),
        (
            proposal("drop-agent", "role code-reviewer", json!({ "name": "code-reviewer" })),
            "1 finding that nobody dismissed",
        ),
        (proposal("suppress", "SQL", json!({ "text": "Injections" })), "0 dismissals"),
        (proposal("suggest-fixes", "SQL", json!({})), "have it already"),
        (proposal("add-case", "ended as", json!({})), "reviewer's own"),
        (proposal("add-agent", "", json!({ "name": "tests", "evidence": ["E999"] })), "not among the facts"),
        (proposal("add-agent", "", json!({ "name": "tests", "evidence": [] })), "no evidence"),
        (proposal("add-agent", "SQL", json!({ "name": "tests", "confidence": -1 })), "confidence"),
        (agent("a"), "same change as proposal 1"),
        (agent("f"), "only the 5"),
    ];
    let numbered = refused.iter().enumerate().map(|(index, (proposal, _))| {
        let mut proposal = proposal.clone();
        proposal["title"] = json!(index.to_string());
        proposal
    });
    proposes(&checkout.model, ["a", "b", "c", "d", "e"].map(agent).into_iter().chain(numbered).collect());

    let evolution = evolve(&checkout, &["../reports"]).await.exits(0).json();

    assert_eq!(
        (each(&evolution["proposals"], "number").len(), each(&evolution["dropped"], "title").len()),
        (5, refused.len())
    );
    for dropped in evolution["dropped"].as_array().unwrap() {
        let index: usize = dropped["title"].as_str().unwrap().parse().unwrap();
        assert_says(dropped["reason"].as_str().unwrap(), &[refused[index].1]);
    }

    let page = checkout.git.dir.join("../proposals.md");
    fs::write(&page, fs::read_to_string(&page).unwrap().replace("\"add-agent\"", "\"edit-gate\"")).unwrap();
    assert_says(
        &evolve(&checkout, &["--apply", "1"]).await.exits(2).stderr,
        &["not a change that can be proposed"],
    );
    assert_says(&evolve(&checkout, &["--apply", "6"]).await.exits(2).stderr, &["no proposal 6"]);
    assert_eq!(settings(&checkout), COMMENTED);
}

#[tokio::test]
async fn a_failure_or_a_slip_overwrites_nothing() {
    let checkout = reviewed("").await;
    checkout.model.answers("evolve", Answer::Error(400));

    evolve(&checkout, &["../reports"]).await.exits(3);

    assert!(!checkout.git.dir.join("../proposals.md").exists());
    assert_says(
        &checkout.run(&["evolve", "../reports", "--output", "README.md"]).await.exits(2).stderr,
        &["other than proposals"],
    );
    assert_says(&evolve(&checkout, &["README.md"]).await.exits(2).stderr, &["README.md is not what"]);
    assert_says(&evolve(&checkout, &["12"]).await.exits(2).stderr, &["no database", "--config"]);
}

#[tokio::test]
async fn fix_suggestions_can_be_off_and_are_turned_on_with_the_files_line_ends_kept() {
    let off = "\u{feff}[review]\r\n# From another editor.\nsuggest_fixes = false # for now\r\n";
    let checkout = reviewed(off).await;
    let fixed = sql_injection().with("fix", format!("    {}", SAFE_QUERY));
    checkout.model.finds_where_changed("code-reviewer", vec![fixed]);
    assert!(checkout.review(&[]).await.json()["findings"][0]["fix"].is_null());
    proposes(&checkout.model, vec![proposal("suggest-fixes", "SQL", json!({}))]);

    evolve(&checkout, &["../reports/0.json"]).await.exits(0);
    evolve(&checkout, &["--apply", "1"]).await.exits(0);

    assert_eq!(settings(&checkout), off.replace("false", "true"));
    checkout.git.run(&["checkout", "--quiet", "main"]);
    checkout.git.commit(&Change::new("Suggest fixes"));
    assert!(checkout.review(&["--head", "topic"]).await.json()["findings"][0]["fix"].is_string());
}

#[tokio::test]
async fn with_cases_each_proposal_has_figures_from_before_and_after() {
    let checkout = reviewed(COMMENTED).await;
    checkout.model.forget_script();
    checkout.model.finds("injection", sql_injection());
    let expected = json!([{ "path": "shop/app.py", "startLine": INJECTION_LINE, "title": "Injection" }]);
    let case = json!({ "repo": "shop", "base": "main", "head": "topic", "expected": expected });
    fs::write(checkout.git.dir.join("../cases.jsonl"), case.to_string()).unwrap();
    proposes(
        &checkout.model,
        vec![security(), proposal("drop-agent", "role perf", json!({ "name": "perf" }))],
    );

    let evolution = evolve(&checkout, &["../reports", "--cases", "../cases.jsonl"]).await.exits(0).json();

    let [added, dropped] = [0, 1].map(|index| &evolution["proposals"][index]["figures"]);
    assert_eq!(
        [&added["before"]["recall"], &added["after"]["recall"], &dropped["after"]["recall"]],
        [0.0, 1.0, 0.0]
    );
    assert!(dropped["after"]["tokens"].as_u64() < dropped["before"]["tokens"].as_u64());
    let page = fs::read_to_string(checkout.git.dir.join("../proposals.md")).unwrap();
    assert_says(&page.replace(' ', ""), &["|Recall|0.00|1.00|"]);
}

#[tokio::test]
async fn what_people_did_on_github_becomes_proposals_on_the_dashboard() {
    let world = World::start().await;
    world.adopt_settings(COMMENTED);
    let fixed = world.blocked_pull().await;
    world.model.forget_script();
    world.model.sees_fix(&sql_injection(), SAFE_QUERY);
    fixed.push(safe_user_lookup()).await;
    assert_eq!(fixed.settled_check().await, Conclusion::Success);
    for (name, command) in [
        ("a", "dismiss ID Notes need no test"),
        ("b", "dismiss ID As <b>before</b>"),
        ("c", "override Release day"),
    ] {
        let untested = Finding::important("The note has no test")
            .at("shop/notes.py", 1)
            .quoting(&format!("NOTE = '{name}'"));
        world.model.finds_where_changed("code-reviewer", vec![untested.clone()]);
        let pull = world.settled_pull(notes(name), Conclusion::Failure).await;
        pull.command("maintainer", &format!("/tribunal {}", command.replace("ID", &pull.id_of(&untested))))
            .await;
        assert_eq!(pull.settled_check().await, Conclusion::Success);
    }
    world
        .open_pull(notes("last"))
        .await
        .command("maintainer", "/tribunal remember Prices are Decimals")
        .await;
    let case = proposal("add-case", "review in pull request 1, task 1 ", json!({}));
    proposes(
        &world.model,
        vec![proposal("suppress", "Dismissed", json!({ "text": "Missing tests for notes" })), case],
    );
    let run = async |args: &[&str]| {
        Output::of(world.service.program.command(&[args, &["--config", "tribunal.toml"]].concat()), b"").await
    };

    let evolution = run(&["evolve", "--recent", "ACME/shop", "--format", "json"]).await.exits(0).json();

    let briefing = &world.model.requests_by("evolve")[0].briefing;
    let facts = [
        "Fixed: \"SQL injection",
        "Dismissed (\"Notes need no test\")",
        "overrode it: \"Release day\"",
        "asked reviews to remember: \"Prices are Decimals\"",
        "code-reviewer ran in 6 reviews",
    ];
    assert_says(briefing, &facts);
    assert_eq!(each(&evolution["proposals"], "kind"), ["suppress", "add-case"], "{evolution:#}");
    let page = world.operator().get(&format!("/repositories/{}", world.repo)).await;
    assert_says(
        page.page(200),
        &["Try suppress", "narrows the review", "Missing tests for notes", "the main one"],
    );
    assert!(!page.page(200).contains("<b>before"));

    let git = Git::init(world.service.program.home().join("clone"), &[]);
    git.run(&[
        "fetch",
        "--quiet",
        "--update-head-ok",
        world.service.mirrors()[0].to_str().unwrap(),
        &format!("{}:main", fixed.head()),
    ]);
    for number in ["1", "2"] {
        run(&["evolve", "--apply", number, "--repo", "clone"]).await.exits(0);
    }
    world.model.finds_where_changed("code-reviewer", vec![sql_injection()]);
    let file = format!("clone/{SETTINGS}");
    let card = run(&["eval", &file, "--settings", &file, "--format", "json"]).await.exits(0).json();
    assert_eq!(card["f1"], 1.0);
    assert!(world.model.requests_by("verifier").pop().unwrap().shows("- Missing tests for notes"));

    assert_eq!(run(&["evolve", "1", "--format", "json"]).await.exits(0).json()["runs"], 1);
    assert_says(&run(&["evolve", "9999"]).await.exits(2).stderr, &["no task 9999"]);
}

#[tokio::test]
async fn an_agent_that_failed_is_not_one_that_found_nothing() {
    let checkout = reviewed(COMMENTED).await;
    checkout.model.answers("perf", Answer::Error(400));
    fs::write(checkout.git.dir.join("../reports/0.json"), checkout.review(&[]).await.stdout).unwrap();
    proposes(&checkout.model, vec![proposal("drop-agent", "role perf", json!({ "name": "perf" }))]);

    let evolution = evolve(&checkout, &["../reports"]).await.exits(0).json();

    assert_says(evolution["dropped"][0]["reason"].as_str().unwrap(), &["fewer than 3"]);
    assert_says(
        &evolve(&checkout, &["../reports", "--max-usd", "1"]).await.exits(2).stderr,
        &["need --cases"],
    );
}
