//! `--diff`: patches as people save them.

use std::fs;
use std::process::Command;

use serde_json::Value;

use crate::support::samples::{self, INJECTION_LINE, sql_injection, user_lookup};
use crate::support::{Change, Checkout, ToolCall};

fn patch(checkout: &Checkout, command: &str) -> String {
    checkout.git.run(&command.split(' ').collect::<Vec<_>>()) + "\n"
}

async fn plan(checkout: &Checkout, patch: impl AsRef<[u8]>) -> Value {
    checkout.pipe(&["plan", "--format", "json", "--diff", "-"], patch.as_ref()).await.exits(0).json()
}

fn items(plan: &Value) -> Vec<String> {
    let label = |item: &Value| {
        let parts: Vec<_> = ["path", "symbol"].iter().filter_map(|key| item[key].as_str()).collect();
        parts.join(" :: ")
    };
    plan["items"].as_array().unwrap().iter().map(label).collect()
}

#[tokio::test]
async fn every_way_to_save_a_patch_gives_the_plan_of_its_branch() {
    let checkout = Checkout::of(user_lookup()).await;
    checkout.git.commit(&samples::health_check().rename("shop/db.py", "shop/données de base.py"));
    let expected = checkout.plan(&[]).await.exits(0).json();
    assert!(items(&expected).contains(&"shop/app.py :: find_user".into()));

    let clean = patch(&checkout, "diff main");
    let windows = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    let saved: [(&str, Vec<u8>); 7] = [
        ("clean", clean.clone().into()),
        ("a series", patch(&checkout, "format-patch --stdout main").into()),
        ("coloured", patch(&checkout, "diff --color=always --no-prefix main").into()),
        ("CRLF and a byte-order mark", windows.clone().into()),
        ("PowerShell", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("in a message", format!("Could you look at this?\n\n{clean}\nThanks\n").into()),
        ("trimmed", clean.replace("\n \n", "\n\n").into()),
    ];
    for branch in ["topic", "main"] {
        checkout.git.run(&["checkout", "--quiet", branch]);
        for (name, bytes) in &saved {
            assert_eq!(plan(&checkout, bytes).await["items"], expected["items"], "{name}, on {branch}");
        }
    }
}

#[tokio::test]
async fn a_diff_of_two_folders_is_planned_outside_any_repository() {
    let checkout = Checkout::start().await;
    let home = checkout.program.home();
    for (path, text) in [
        ("old/gone.py", "a = 1\n"),
        ("old/kept.py", "b = 1\n"),
        ("new/kept.py", "b = 2\n"),
        ("new/made.py", "def made():\n    pass\n"),
    ] {
        fs::create_dir_all(home.join(path).parent().unwrap()).unwrap();
        fs::write(home.join(path), text).unwrap();
    }
    let diff = Command::new("diff").args(["-ruN", "old", "new"]).current_dir(home).output().unwrap();
    fs::remove_dir_all(checkout.git.dir.join(".git")).unwrap();

    assert_eq!(
        items(&plan(&checkout, diff.stdout).await),
        ["gone.py", "kept.py", "made.py", "made.py :: made"]
    );
}

#[tokio::test]
async fn agents_see_the_files_as_a_patch_would_leave_them() {
    let checkout = Checkout::of(user_lookup()).await;
    let file = checkout.program.home().join("lookup.patch");
    fs::write(&file, patch(&checkout, "diff main")).unwrap();
    checkout.git.run(&["checkout", "--quiet", "main"]);
    checkout.model.calls_first("code-reviewer", vec![ToolCall::read_file("shop/app.py")]);
    checkout.model.finds("code-reviewer", sql_injection());

    let report = checkout.review(&["--diff", file.to_str().unwrap()]).await.exits(1).json();

    assert_eq!(report["findings"][0]["startLine"], INJECTION_LINE);
    let read = &checkout.model.requests_by("code-reviewer")[1].tool_results[0];
    assert!(read.contains("from flask import") && read.contains("def find_user"), "{read}");
    assert_eq!(checkout.git.run(&["status", "--porcelain"]), "");
}

#[tokio::test]
async fn a_patch_that_cannot_be_read_whole_is_an_error_not_a_pass() {
    let checkout = Checkout::of(user_lookup()).await;
    let clean = patch(&checkout, "diff main");
    let (cut, _) = clean.split_once("+    return jsonify(rows)").unwrap();
    checkout.git.apply(&Change::new("Hide a line").write("shop/db.py", "\0"));
    let opaque = patch(&checkout, "diff shop/db.py");
    checkout.git.run(&["checkout", "--quiet", "--", "."]);

    for (input, cause) in [
        ("", "the patch is empty"),
        ("Looks good to me.\n", "no patch was found"),
        (cut, "line 5 of the patch: the patch ends inside this hunk"),
        ("diff --cc shop/app.py\n", "line 1 of the patch: this is a merge's combined diff"),
        (&opaque, "git diff --text"),
    ] {
        let output = checkout.pipe(&["review", "--diff", "-"], input.as_bytes()).await.exits(2);
        assert!(output.stderr.contains(cause), "{}", output.stderr);
    }
    assert_eq!(checkout.model.calls(), 0);
}
