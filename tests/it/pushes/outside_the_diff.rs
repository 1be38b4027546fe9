//! What a push breaks or fixes without showing it in the diff: callers, reverts and rebases.

use super::{CHECKOUT, GUARD, WIPE, authorize, charge, file, unguarded, wrong_unit};
use crate::support::samples::notes;
use crate::support::{Answer, Change, Conclusion, Finding, Pull, World, assert_says};

async fn pull_beside_payments(world: &World) -> Pull<'_> {
    world.push("main", charge("dollars").write("shop/cart.py", CHECKOUT));
    world.settled_pull(notes("first"), Conclusion::Success).await
}

#[tokio::test]
async fn an_unchanged_caller_that_a_later_push_breaks_blocks_until_that_is_taken_back() {
    let world = World::start().await;
    let pull = pull_beside_payments(&world).await;
    world.model.finds("code-reviewer", wrong_unit());

    pull.push(charge("cents")).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    let verifier = world.model.requests_by("verifier").remove(0);
    assert_says(
        &verifier.assignment,
        &["This push leaves those lines alone", "if this push causes the defect"],
    );

    world.model.forget_script();
    world.model.judges(&wrong_unit().title, "rejected", None);
    pull.push(charge("dollars")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_finding_outside_the_push_does_not_count_if_its_verifier_rejects_it() {
    let world = World::start().await;
    let pull = pull_beside_payments(&world).await;
    world.model.finds("code-reviewer", wrong_unit());
    world.model.judges(&wrong_unit().title, "rejected", None);

    pull.push(notes("second").write("shop/more.py", "MORE = 1\n")).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_eq!(world.model.requests_by("verifier").len(), 1);
}

#[tokio::test]
async fn a_push_that_only_reverts_a_guard_has_the_code_that_relied_on_it_reviewed() {
    let world = World::start().await;
    world.push("main", authorize(""));
    let change = authorize(GUARD).write("shop/wipe.py", WIPE).write("shop/notes.py", "NOTE = 1\n");
    let pull = world.settled_pull(change, Conclusion::Success).await;
    let calls = world.model.calls();
    world.model.finds("code-reviewer", unguarded());

    pull.push(authorize("")).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_eq!(world.model.items_since(calls), ["shop/wipe.py :: wipe"]);
    let briefing = &world.model.requests()[calls].briefing;
    assert_says(briefing, &["Taken back: shop/auth.py :: authorize", "-    require_admin(user)"]);
}

#[tokio::test]
async fn reverting_a_guard_that_nothing_names_has_the_rest_reviewed_and_reverting_prose_is_free() {
    let world = World::start().await;
    let change =
        file("shop/wipe.py", WIPE).write("gateway.conf", "deny /wipe\n").write("docs/wipe.md", "Wipes.\n");
    let pull = world.settled_pull(change, Conclusion::Success).await;
    let before = pull.footprint();
    world.model.finds("code-reviewer", unguarded());

    pull.push(Change::new("Drop the page").delete("docs/wipe.md")).await;
    assert_eq!((pull.settled_check().await, pull.footprint()), (Conclusion::Success, before));

    pull.push(Change::new("Drop the rule").delete("gateway.conf")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn a_guard_counts_as_reverted_whatever_else_stays_in_its_function_or_comes_with_the_push() {
    for (before, after) in [(GUARD, "\n"), ("    log(user)\n    require_admin(user)\n", "    log(user)\n")] {
        let world = World::start().await;
        world.push("main", authorize(""));
        let pull =
            world.settled_pull(authorize(before).write("shop/wipe.py", WIPE), Conclusion::Success).await;
        let calls = world.model.calls();

        pull.push(authorize(after).write("README.md", "A shop.\n")).await;

        assert_eq!(pull.settled_check().await, Conclusion::Success);
        assert!(world.model.items_since(calls).contains(&"shop/wipe.py :: wipe".to_owned()));
        assert_says(&world.model.requests()[calls].briefing, &["Taken back: shop/auth.py :: authorize"]);
    }
}

#[tokio::test]
async fn only_a_revert_that_a_finding_names_closes_it_without_evidence() {
    let world = World::start().await;
    world.push("main", charge("dollars").write("shop/cart.py", "import pay\n"));
    let broken = Finding::critical("No such module").at("shop/cart.py", 1).quoting("import pay");
    world.model.finds("code-reviewer", broken.clone().because("It is now called money."));
    let change = notes("stays").rename("shop/pay.py", "shop/money.py").write("shop/scratch.py", "X = 1\n");
    let pull = world.settled_pull(change, Conclusion::Failure).await;
    assert!(world.model.requests()[0].shows("shop/cart.py:1: import pay"));
    world.model.forget_script();
    world.model.judges(&broken.title, "rejected", None);

    pull.push(Change::new("Tidy").delete("shop/scratch.py")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);

    pull.push(Change::new("Undo").rename("shop/money.py", "shop/pay.py")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
}

#[tokio::test]
async fn a_later_push_is_shown_the_callers_that_an_earlier_one_added() {
    let world = World::start().await;
    let pull =
        world.settled_pull(charge("dollars").write("shop/cart.py", CHECKOUT), Conclusion::Success).await;

    pull.push(charge("cents")).await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert!(world.model.requests().pop().unwrap().shows("shop/cart.py:2: return charge(cart.dollars)"));
}

#[tokio::test]
async fn a_part_that_the_base_has_taken_over_is_no_revert() {
    let world = World::start().await;
    world.push("main", authorize(""));
    let pull = world.settled_pull(authorize(GUARD).write("shop/wipe.py", WIPE), Conclusion::Success).await;
    let before = pull.footprint();

    world.push("main", authorize(GUARD));
    pull.rebase().await;

    assert_eq!((pull.settled_check().await, pull.footprint()), (Conclusion::Success, before));
}

#[tokio::test]
async fn a_rebase_has_a_function_reviewed_again_if_the_base_took_its_guard_out() {
    let steps: String = (0..10).map(|step| format!("    step({step})\n")).collect();
    // Shell has no parser here, so its functions are found by their indentation.
    for (path, opening) in [("shop/wipe.py", "def wipe(user):"), ("shop/wipe.sh", "wipe() {")] {
        let wipe = |guard: &str, last: &str| file(path, &format!("{opening}\n{guard}{steps}    {last}\n"));
        let world = World::start().await;
        world.push("main", wipe(GUARD, "db.delete_old()"));
        let change = wipe(GUARD, "db.delete_all()").write("shop/notes.py", "NOTE = 1\n");
        let pull = world.settled_pull(change, Conclusion::Success).await;
        let calls = world.model.calls();
        world.model.finds("code-reviewer", unguarded().at(path, 12));

        world.push("main", wipe("", "db.delete_old()"));
        pull.rebase().await;

        assert_eq!(pull.settled_check().await, Conclusion::Failure);
        assert!(world.model.items_since(calls).iter().all(|item| item.starts_with(path)));
        let briefing = &world.model.requests()[calls].briefing;
        assert_says(briefing, &["Changed by the base", "-    require_admin(user)"]);
    }
}

#[tokio::test]
async fn a_blocker_that_the_base_has_fixed_closes_after_a_rebase_on_evidence_from_the_base() {
    let world = World::start().await;
    let missing =
        Finding::critical("The helper does not exist").at("shop/price.py", 2).quoting("to_cents(amount)");
    world.model.finds("code-reviewer", missing.clone());
    let change = file("shop/price.py", "def price(amount):\n    return to_cents(amount)\n");
    let pull = world.settled_pull(change, Conclusion::Failure).await;
    world.model.forget_script();

    world.model.sees_fix(&missing.clone().at("shop/db.py", 1), "import sqlite3");
    world.push("main", file("shop/old.py", "def to_cents(amount):\n    raise NotImplementedError\n"));
    pull.rebase().await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure, "unchanged lines are no evidence");

    world.model.sees_fix(&missing.clone().at("shop/money.py", 1), "def to_cents(amount):");
    world.push("main", file("shop/money.py", "def to_cents(amount):\n    return round(amount * 100)\n"));
    pull.rebase().await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert!(world.model.requests().pop().unwrap().shows("+    return round(amount * 100)"));
}

#[tokio::test]
async fn a_ledger_that_does_not_record_its_items_takes_them_from_its_report() {
    let steps: String = (0..10).map(|step| format!("    step({step})\n")).collect();
    let wipe = |guard: &str, last: &str| {
        file("shop/wipe.py", &format!("def wipe(user):\n{guard}{steps}    {last}\n"))
    };
    let world = World::start().await;
    world.push("main", wipe(GUARD, "db.delete_old()"));
    let pull = world.settled_pull(wipe(GUARD, "db.delete_all()"), Conclusion::Success).await;
    let before = pull.footprint();
    let as_released =
        r#"UPDATE ledgers SET json = REPLACE(REPLACE(json, '"items":', '"x":'), '"base":', '"y":')"#;
    world.model.finds("code-reviewer", unguarded());

    world.database.execute(as_released).await;
    world.push("main", notes("elsewhere"));
    pull.rebase().await;
    assert_eq!((pull.settled_check().await, pull.footprint()), (Conclusion::Success, before));

    world.database.execute(as_released).await;
    world.push("main", wipe("", "db.delete_old()"));
    pull.rebase().await;
    assert_eq!(pull.settled_check().await, Conclusion::Failure);
}

#[tokio::test]
async fn a_revert_is_still_shown_after_a_review_of_it_has_failed() {
    let world = World::start().await;
    world.push("main", authorize(""));
    let pull = world.settled_pull(authorize(GUARD).write("shop/wipe.py", WIPE), Conclusion::Success).await;
    world.model.answers("pre-audit", Answer::Refusal);
    pull.push(authorize("")).await;
    assert_eq!(pull.settled_check().await, Conclusion::ActionRequired);
    world.model.forget_script();
    let calls = world.model.calls();

    pull.push_empty_commit().await;

    assert_eq!(pull.settled_check().await, Conclusion::Success);
    assert_says(&world.model.requests()[calls].briefing, &["Taken back: shop/auth.py :: authorize"]);
}

#[tokio::test]
async fn a_fix_with_no_line_to_quote_closes_a_blocker_by_naming_its_file() {
    let fixes = [
        ("run.sh", Change::new("Let it run").executable("run.sh")),
        ("shop/__init__.py", file("shop/__init__.py", "")),
        ("Cargo.lock", file("Cargo.lock", "version = 4\n")),
    ];
    for (path, fix) in fixes {
        let world = World::start().await;
        let broken = Finding::critical("It cannot start").at("run.sh", 1).quoting("start_the_shop");
        world.model.finds("code-reviewer", broken.clone());
        let pull = world.settled_pull(file("run.sh", "start_the_shop\n"), Conclusion::Failure).await;
        world.model.forget_script();
        world.model.sees_fix(&broken.at(path, 1), "");

        pull.push(notes("unrelated")).await;
        assert_eq!(pull.settled_check().await, Conclusion::Failure, "{path}");
        pull.push(fix).await;
        assert_eq!(pull.settled_check().await, Conclusion::Success, "{path}");
    }
}

#[tokio::test]
async fn a_rebase_over_a_function_that_only_shares_a_word_with_a_findings_prose_is_free() {
    let world = World::start().await;
    let pull = world.blocked_pull().await;
    let before = pull.footprint();

    world.push("main", file("shop/sql.py", "def statement():\n    return 1\n"));
    pull.rebase().await;

    assert_eq!((pull.settled_check().await, pull.footprint()), (Conclusion::Failure, before));
}
