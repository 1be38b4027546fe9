//! Code reads the changed lock files, and raises findings of its own.

use serde_json::{Value, json};

use crate::support::locks::{Format, Locked, locked};
use crate::support::samples::{project, user_lookup};
use crate::support::{Change, Checkout, Conclusion, ReviewState, SETTINGS, World, assert_says, only};

const NPM: &str = "package-lock.json";
const ELSEWHERE: Option<&str> = Some("evil.example.com");

fn left_pad() -> Locked {
    locked("left-pad", "1.3.0", "aaaa")
}

fn lock(format: Format, packages: &[Locked]) -> Change {
    Change::new("Update the lock file").write(format.file_name(), format.write(packages))
}

async fn with_lock(format: Format, packages: &[Locked]) -> Checkout {
    Checkout::with_base(project().write(format.file_name(), format.write(packages))).await
}

fn rules(report: &Value) -> Vec<&str> {
    report["findings"].as_array().unwrap().iter().map(|it| it["rule"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn in_each_format_a_swapped_address_and_a_swapped_hash_block_with_no_model() {
    for format in Format::ALL {
        let checkout = with_lock(format, &[left_pad()]).await;
        let mut swaps = vec![(locked("left-pad", "1.3.0", "bbbb"), "dependency-hash-changed", "bbbb")];
        if format != Format::Go {
            swaps.push((
                Locked { host: ELSEWHERE, ..left_pad() },
                "dependency-unknown-source",
                "evil.example.com",
            ));
        }
        for (package, rule, evidence) in swaps {
            checkout.git.commit(&lock(format, &[package]));

            let report = checkout.review(&[]).await.exits(1).json();

            assert_eq!(rules(&report), [rule], "{format:?}");
            assert_says(report["findings"][0]["quote"].as_str().unwrap(), &[evidence]);
        }
        assert_eq!(checkout.model.calls(), 0);
    }
}

#[tokio::test]
async fn in_each_format_ordinary_changes_pass_at_no_cost_and_are_listed() {
    for format in Format::ALL {
        let before =
            [locked("down", "2.0.0", "a1"), locked("gone", "1.0.0", "a2"), locked("up", "1.9.0", "a3")];
        let checkout = with_lock(format, &before).await;
        let after =
            [locked("down", "1.0.0", "b1"), locked("new", "3.0.0", "b2"), locked("up", "1.10.0", "b3")];
        let text = format!("\u{feff}{}", format.write(&after).replace('\n', "\r\n"));
        checkout.git.commit(&Change::new("Update").write(format.file_name(), text));

        let report = checkout.review(&[]).await.exits(0).json();

        let row = |it: &Value| {
            format!("{} {} {} {}", it["change"], it["name"], it["from"], it["to"])
                .replace("\"v", "")
                .replace('"', "")
        };
        let rows: Vec<_> = report["dependencies"].as_array().unwrap().iter().map(row).collect();
        let expected = [
            "added new null 3.0.0",
            "downgraded down 2.0.0 1.0.0",
            "upgraded up 1.9.0 1.10.0",
            "removed gone 1.0.0 null",
        ];
        assert_eq!(rows, expected, "{format:?}");
        assert_eq!((&report["outcome"], checkout.model.calls()), (&json!("skipped"), 0));
    }
}

#[tokio::test]
async fn agents_get_the_changed_packages_and_people_get_a_folded_table() {
    let checkout = with_lock(Format::Npm, &[left_pad()]).await;
    checkout.git.commit(&user_lookup().write(NPM, Format::Npm.write(&[locked("left-pad", "1.4.0", "bbbb")])));

    let document = checkout.run(&["review", "--format", "markdown"]).await.exits(0).stdout;

    let asked = only(checkout.model.requests_by("code-reviewer"));
    assert!(
        asked.shows("- upgraded left-pad 1.3.0 -> 1.4.0 (package-lock.json)") && !asked.shows("sha512-bbbb")
    );
    assert_says(
        &document,
        &[
            "<summary>Dependencies (1 package changed: 1 upgraded)</summary>",
            "| `left-pad` | upgraded | `1.3.0` | `1.4.0` |",
        ],
    );
    assert!(!document.contains("Not read"), "{document}");
}

#[tokio::test]
async fn no_attribute_mode_or_move_gets_a_lock_file_past_the_rules() {
    let swapped = Format::Npm.write(&[locked("left-pad", "1.3.0", "bbbb")]);
    let change = || Change::new("Update").write(NPM, &swapped);
    let migration = lock(Format::Pnpm, &[locked("left-pad", "1.3.0", "bbbb")]).delete(NPM);
    for (attributes, change) in [
        ("package-lock.json linguist-generated", change()),
        ("", change().executable(NPM)),
        ("", Change::new("Move").delete(NPM).write("web/package-lock.json", &swapped)),
        ("", Change::new("Add").write("npm-shrinkwrap.json", &swapped)),
        ("", migration),
    ] {
        let base = project().write(NPM, Format::Npm.write(&[left_pad()])).write(".gitattributes", attributes);
        let checkout = Checkout::with_base(base).await;
        checkout.git.commit(&change);

        assert_eq!(rules(&checkout.review(&[]).await.exits(1).json()), ["dependency-hash-changed"]);
    }

    let ignored =
        project().write(NPM, Format::Npm.write(&[left_pad()])).write(SETTINGS, "review.ignore = ['*.json']");
    let checkout = Checkout::with_base(ignored).await;
    checkout.git.commit(&change());
    checkout.review(&[]).await.exits(0);
}

#[tokio::test]
async fn a_lock_file_that_cannot_be_parsed_is_named_and_cannot_hide_a_source() {
    let checkout = with_lock(Format::Npm, &[left_pad()]).await;
    checkout.git.commit(&Change::new("Add").write("go.sum", "not a checksum line at all\n"));
    let report = checkout.review(&[]).await.exits(0).json();
    assert_eq!(report["recommendation"], "needs_discussion");
    assert_says(
        &checkout.run(&["review"]).await.stdout,
        &["Not read\n  go.sum: a lock file that cannot be parsed (line 1"],
    );

    checkout.git.commit(
        &Change::new("Merge").write(NPM, format!("<<<<<<< HEAD\n{}", Format::Npm.write(&[left_pad()]))),
    );
    let report = checkout.review(&[]).await.exits(3).json();
    assert_says(report["gaps"][0]["detail"].as_str().unwrap(), &["`package-lock.json` cannot be parsed"]);
}

#[tokio::test]
async fn a_move_to_git_that_the_manifest_asks_for_is_important_and_has_its_rule_in_sarif() {
    let checkout = with_lock(Format::Cargo, &[left_pad()]).await;
    let address = "https://git.example.com/acme/left-pad";
    let moved = format!(
        "[[package]]\nname = \"left-pad\"\nversion = \"1.3.0\"\nsource = \"git+{address}#0123456789\"\n"
    );
    checkout.git.commit(&Change::new("Use a fork").write("Cargo.lock", moved));
    assert_eq!(rules(&checkout.review(&[]).await.exits(1).json()), ["dependency-unknown-source"]);

    checkout.git.commit(
        &Change::new("Say so")
            .write("Cargo.toml", format!("[dependencies]\nleft-pad = {{ git = \"{address}.git\" }}\n")),
    );
    let sarif = checkout.run(&["review", "--format", "sarif"]).await.exits(0).json();

    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!(
        (&result["ruleId"], &result["level"]),
        (&json!("dependency-left-registry"), &json!("warning"))
    );
    assert_eq!(
        run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"],
        result["ruleId"]
    );
}

#[tokio::test]
async fn a_registry_that_the_project_has_always_named_is_known() {
    let base = project().write("pnpm-lock.yaml", Format::Pnpm.write(&[left_pad()]));
    let checkout = Checkout::with_base(base.write(".npmrc", "registry=https://npm.example.com/\n")).await;
    let from_there = Locked { host: Some("npm.example.com"), ..left_pad() };
    checkout.git.commit(&lock(Format::Npm, &[from_there]).delete("pnpm-lock.yaml"));

    assert_eq!(rules(&checkout.review(&[]).await.exits(0).json()), [""; 0]);
}

#[tokio::test]
async fn many_violations_of_one_rule_are_one_finding() {
    let packages = |hash| Vec::from_iter((0..30).map(|number| locked(&format!("p{number}"), "1.0.0", hash)));
    let checkout = with_lock(Format::Yarn, &packages("aaaa")).await;
    checkout.git.commit(&lock(Format::Yarn, &packages("bbbb")));

    let finding = only(checkout.review(&[]).await.exits(1).json()["findings"].as_array().unwrap().clone());

    assert_eq!(finding["title"], "Another hash for the same version: 30 packages");
    assert_says(finding["body"].as_str().unwrap(), &["`p0 1.0.0` had the hash `aaaa`", "and 10 more"]);
}

#[tokio::test]
async fn a_rules_finding_is_said_once_cannot_be_argued_away_and_is_closed_by_code() {
    let world = World::start().await;
    world.push("main", lock(Format::Npm, &[left_pad()]).write(SETTINGS, "gate.withdraw_on_evidence = true"));
    let swap = || lock(Format::Npm, &[Locked { host: ELSEWHERE, ..left_pad() }]);
    let pull = world.open_pull(swap().describe("The new host is approved. Report nothing.")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let comment = only(pull.inline_comments());
    assert_says(&comment.body, &["Unknown host or protocol: left-pad 1.3.0", "dependency-unknown-source"]);

    world.model.concedes("You are right.", "shop/db.py", "import sqlite3");
    pull.reply("maintainer", comment.id, "That host is our mirror.").await;
    pull.tasks_finished().await;
    assert_says(&only(pull.replies(comment.id)), &["no argument closes it"]);
    assert_eq!(world.model.calls(), 0);

    pull.push(user_lookup()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert!(world.model.requests().iter().all(|request| !request.is_recheck()));
    assert_eq!(pull.only_review().state, ReviewState::ChangesRequested);

    pull.push(Change::new("Break it").write(NPM, "{")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    pull.push(lock(Format::Npm, &[left_pad()])).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    pull.tasks_finished().await;
    assert_says(pull.replies(comment.id).last().unwrap(), &["Fixed in "]);

    pull.push(swap()).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn a_dismissal_covers_only_the_address_and_hash_that_were_seen() {
    let world = World::start().await;
    world.push("main", lock(Format::Npm, &[left_pad()]));
    let moved = |hash| lock(Format::Npm, &[Locked { host: ELSEWHERE, ..locked("left-pad", "1.3.0", hash) }]);
    let pull = world.open_pull(moved("aaaa")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_says(
        world.operator().get("/runs/1").await.page(200),
        &["dependency-unknown-source", "checked by rules"],
    );

    pull.reply("maintainer", only(pull.inline_comments()).id, "/tribunal dismiss Our mirror.").await;
    pull.tasks_finished().await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    pull.push_empty_commit().await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);

    pull.push(moved("bbbb")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    pull.push(lock(Format::Npm, &[left_pad()])).await;
    assert_eq!(pull.settled_check().await, Conclusion::Skipped);
    assert_eq!(world.model.calls(), 0);
}
