//! How suggestions and suggested fixes are shown: five at most, the rest folded, and code with its tabs.

use serde_json::json;

use crate::support::{Change, Checkout, Conclusion, Finding, World, assert_says};

/// A file with one function for each suggestion.
fn module(name: &str, functions: u32) -> Change {
    let function = |number| format!("def {name}_{number}():\n    return load('{name}', {number})\n\n\n");
    Change::new("Add loaders")
        .write(&format!("shop/{name}.py"), (1..=functions).map(function).collect::<String>())
}

fn suggestions(name: &str, functions: u32) -> Vec<Finding> {
    let suggestion = |number| {
        Finding::suggestion(&format!("Cache {name} {number}"))
            .at(&format!("shop/{name}.py"), 4 * number - 2)
            .quoting(&format!("return load('{name}', {number})"))
    };
    (1..=functions).map(suggestion).collect()
}

#[tokio::test]
async fn five_suggestions_are_posted_and_new_ones_take_their_place_on_a_later_push() {
    let world = World::start().await;
    world.model.finds_where_changed("code-reviewer", suggestions("old", 8));

    let pull = world.settled_pull(module("old", 8), Conclusion::Success).await;

    let body = pull.only_review().body;
    let (shown, folded) = body.split_once("<summary>3 more suggestions</summary>").expect(&body);
    assert_eq!((shown.matches("**Cache").count(), folded.matches("**Cache").count()), (5, 3));
    assert_eq!(folded.matches("whenever this code runs").count(), 3);

    pull.push_empty_commit().await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(pull.reviews().len(), 1, "a folded suggestion is not news");

    world.model.forget_script();
    world.model.finds_where_changed("code-reviewer", suggestions("new", 2));
    pull.push(module("new", 2)).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    let body = pull.reviews().remove(1).body;
    let (shown, folded) = body.split_once("<summary>8 earlier suggestions</summary>").expect(&body);
    assert_eq!((shown.matches("**Cache new").count(), shown.matches("**Cache old").count()), (2, 0));
    assert!(!folded.contains("whenever this code runs"), "{body}");
}

#[tokio::test]
async fn the_terminal_and_json_hold_every_suggestion() {
    let checkout = Checkout::of(module("old", 8)).await;
    checkout.model.finds_where_changed("code-reviewer", suggestions("old", 8));

    let report = checkout.review(&[]).await.exits(0).json();
    let text = checkout.run(&["review"]).await.exits(0).stdout;

    assert_eq!(report["findings"].as_array().unwrap().len(), 8);
    assert_eq!(text.matches("whenever this code runs").count(), 8);
}

const QUOTE: &str = "\t\ttotal -= price";
const FIX: &str = "\t\tif price > 0 {\n\t\t\ttotal += price\n\t\t}";

fn go_sum() -> Change {
    let code = format!(
        "package shop\n\nfunc Sum(prices []int) (total int) {{\n\tfor _, price := range prices {{\n{QUOTE}\n\t}}\n\treturn\n}}\n"
    );
    Change::new("Add up prices").write("shop/sum.go", code)
}

fn wrong_sign() -> Finding {
    Finding::critical("The sum is negated").at("shop/sum.go", 5).quoting(QUOTE).with("fix", FIX)
}

#[tokio::test]
async fn tabs_reach_github_intact() {
    let world = World::start().await;
    world.model.finds("code-reviewer", wrong_sign());

    let pull = world.settled_pull(go_sum(), Conclusion::Failure).await;

    assert_says(&pull.inline_comments()[0].body, &[&format!("```suggestion\n{FIX}\n```")]);
    assert_says(&pull.check().output(), &[&format!("```go\n{QUOTE}\n```"), &format!("```go\n{FIX}\n```")]);
}

#[tokio::test]
async fn tabs_reach_the_terminal_and_sarif_intact() {
    let checkout = Checkout::of(go_sum()).await;
    checkout.model.finds("code-reviewer", wrong_sign());

    let text = checkout.run(&["review"]).await.exits(1).stdout;
    let sarif = checkout.run(&["review", "--format", "sarif"]).await.exits(1).json();

    assert_says(&text, &[&format!("| {QUOTE}\n"), "+ \t\tif price > 0 {\n    + \t\t\ttotal += price\n"]);
    let result = &sarif["runs"][0]["results"][0];
    assert_eq!(result["locations"][0]["physicalLocation"]["region"]["snippet"]["text"], QUOTE);
    assert_eq!(
        result["fixes"][0]["artifactChanges"][0]["replacements"],
        json!([{ "deletedRegion": { "startLine": 5, "endLine": 5 }, "insertedContent": { "text": FIX } }])
    );
}
