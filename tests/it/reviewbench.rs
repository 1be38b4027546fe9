//! `review --format reviewbench`, as ReviewBench's harness runs it.

use std::fs;

use serde_json::{Value, json};

use crate::support::samples::{APP, UNSAFE_ROUTE, sql_injection};
use crate::support::{Answer, Change, Checkout, Finding};

#[tokio::test]
async fn a_blocked_review_is_handed_in_with_lines_at_the_head_and_an_incomplete_one_is_not() {
    let removed = "    category = request.args.get(\"category\", \"all\")\n";
    let app = format!("# The shop\n{}{UNSAFE_ROUTE}", APP.replace(removed, ""));
    let mut checkout = Checkout::of(Change::new("Rework").write("shop/app.py", app)).await;
    let lost = Finding::important("The category is unset")
        .at("shop/app.py", 10)
        .quoting(removed)
        .because("It is still used.");
    checkout.model.finds("code-reviewer", sql_injection());
    checkout.model.finds("code-reviewer", lost);
    let (base, head) = (checkout.git.resolve("main").unwrap(), checkout.git.resolve("topic").unwrap());
    let [patch, pull, out] = ["diff.patch", "pr.json", "findings.json"]
        .map(|name| checkout.program.home().join(name).display().to_string());
    fs::write(&patch, checkout.git.run(&["diff", "main...topic"])).unwrap();
    fs::write(&pull, json!({ "title": "Find users for support", "body": null }).to_string()).unwrap();
    let variables = [
        ("NWO", "acme/shop"),
        ("PR_NUMBER", "7"),
        ("BASE", &base),
        ("HEAD", &head),
        ("AGENT", "ours"),
        ("PR_JSON", &pull),
        ("OUT", &out),
    ];
    variables.iter().for_each(|(name, value)| checkout.program.set_env(&format!("RB_{name}"), value));
    let command = ["review", "--diff", &patch, "--base", &base, "--head", &head, "--format", "reviewbench"];

    let printed = checkout.run(&command).await.exits(0).json();

    let finding = |line, message| json!({ "file": "shop/app.py", "start_line": line, "end_line": line, "message": message, "producer": "ours" });
    let injection = format!("{}\n\n{}", sql_injection().title, sql_injection().body);
    let expected = json!({
        "pr": { "repo": "https://github.com/acme/shop", "pr_number": 7, "base": base, "head": head },
        "agent": "ours",
        "findings": [finding(17, injection.as_str()), finding(11, "The category is unset\n\nIt is still used.")],
    });
    assert_eq!(
        [&printed, &serde_json::from_slice::<Value>(&fs::read(&out).unwrap()).unwrap()],
        [&expected; 2]
    );
    assert!(checkout.model.requests()[0].shows("Find users for support"));

    fs::remove_file(&out).unwrap();
    checkout.model.answers("code-simplifier", Answer::Error(400));
    assert_eq!(checkout.run(&command).await.exits(3).stdout, "");
    assert!(!fs::exists(&out).unwrap());
}
