//! The line-by-line sweeps, what they pass to the agents, and the code that both are shown.

use serde_json::json;

use crate::support::samples::{self, sql_injection, user_lookup};
use crate::support::{Change, Checkout, ToolCall, assert_says, only};

#[tokio::test]
async fn sweeps_run_in_parallel_on_a_few_related_files_each() {
    let change = (0..7).fold(Change::new("Add parts"), |change, part| {
        change.write(&format!("shop/part{part}.py"), format!("PART = {part}\n"))
    });
    let checkout = Checkout::of(change.write("tests/test_part6.py", "assert PART == 6\n")).await;
    let sweeps = checkout.model.hold("pre-audit");

    let both_are_running = async {
        sweeps.reached_by(2).await;
        sweeps.release();
    };
    let (output, ()) = tokio::join!(checkout.review(&[]), both_are_running);

    output.exits(0);
    let sweeps = checkout.model.requests_by("pre-audit");
    assert_eq!(sweeps.iter().map(|sweep| sweep.items().len()).sum::<usize>(), 8);
    for sweep in sweeps {
        assert!(sweep.items().len() <= 5);
        assert_eq!(sweep.shows("+PART = 6"), sweep.shows("+assert PART == 6"));
    }
    assert_eq!(only(checkout.model.requests_by("code-reviewer")).items().len(), 8);
}

#[tokio::test]
async fn agents_get_a_suspicion_whole_and_confirm_or_dispute_it_by_id_but_only_its_verifier_decides() {
    let checkout = Checkout::of(user_lookup()).await;
    let body = format!("{}The last sentence.", "A long explanation. ".repeat(100));
    checkout.model.finds("pre-audit", sql_injection().because(&body));
    checkout.model.script(|request| {
        let mut answer = json!({ "findings": [], "reviewed": request.item_ids() });
        match request.role.as_str() {
            "code-reviewer" => answer["confirms"] = json!(["[S1]", "S9", "S0", ""]),
            "pre-audit" | "verifier" => return None,
            _ => answer["disputes"] = json!([{ "id": "S1", "reason": "Flask escapes it." }]),
        }
        Some(ToolCall::new("submit_review", answer).into())
    });

    let report = checkout.review(&[]).await.exits(1).json();

    assert_says(&only(checkout.model.requests_by("code-reviewer")).briefing, &["[S1] shop/app.py:17", &body]);
    assert_eq!(report["findings"][0]["foundBy"], json!(["code-reviewer", "pre-audit"]));
    assert!(only(checkout.model.requests_by("verifier")).shows("Flask escapes it."));
    assert_eq!(checkout.model.calls(), 8);
}

#[tokio::test]
async fn a_long_file_is_shown_by_its_outline_and_changed_function_with_the_uses_in_unchanged_files() {
    let function = |name: &str, last: &str| {
        let steps: String = (0..20).map(|step| format!("    step('{name}', {step})\n")).collect();
        format!("def {name}(amount):\n{steps}    return {last}\n\n\n")
    };
    let others: String = (0..20).map(|number| function(&format!("other_{number}"), "0")).collect();
    let base = samples::project()
        .write("shop/pay.py", function("charge", "amount") + &others + &function("refund", "0"))
        .write(
            "shop/cart.py",
            "def checkout(cart):\n    return charge(cart.total)\n\nundo = refund\nx = other_1\n",
        );
    let checkout = Checkout::with_base(base).await;
    checkout
        .git
        .commit(&Change::new("Use cents").write("shop/pay.py", function("charge", "amount * 100") + &others));

    checkout.review(&[]).await.exits(0);

    let briefing = only(checkout.model.requests_by("pre-audit")).briefing;
    assert_says(&briefing, &["Outline: charge 1-22, other_0 25-46", "2     step('charge', 0)"]);
    assert_says(
        &briefing,
        &["charge:\nshop/cart.py:2: return charge(cart.total)\n", "shop/cart.py:4: undo = refund"],
    );
    assert!(!briefing.contains("step('other_7'") && !briefing.contains("x = other_1"));
}
