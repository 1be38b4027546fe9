//! The verdict does not depend on how a change was pushed: no defect hides behind an earlier finding, an earlier
//! review, a revert or a rebase.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::support::model::Request;
use crate::support::samples::notes;
use crate::support::{Answer, Change, Conclusion, Finding, Pull, ToolCall, World, assert_says};

fn file(path: &str, text: &str) -> Change {
    Change::new("Edit").write(path, text)
}

fn report(query: &str, guard: &str) -> Change {
    file("shop/report.py", &format!("def report(request):\n    q = {query}\n{guard}    return run(q)\n"))
}

fn on_run(finding: Finding) -> Finding {
    finding.at("shop/report.py", 3).quoting("return run(q)")
}

fn leak() -> Finding {
    on_run(Finding::critical("Connection is never closed"))
}

fn injection() -> Finding {
    on_run(Finding::critical("SQL injection"))
}

fn threads(pull: &Pull<'_>) -> usize {
    pull.inline_comments().iter().filter(|comment| comment.in_reply_to.is_none()).count()
}

async fn leaking_pull(world: &World) -> Pull<'_> {
    world.model.finds("code-reviewer", leak());
    let pull = world.settled_pull(report("'SELECT 1'", ""), Conclusion::Failure).await;
    world.model.forget_script();
    pull
}

async fn assert_injection_is_posted(world: &World, pull: &Pull<'_>, guard: &str) {
    world.model.finds("code-reviewer", injection());

    pull.push(report("request.args['q']", guard)).await;

    assert_eq!(pull.settled_check().await, Conclusion::Failure);
    assert_ne!(pull.id_of(&injection()), pull.id_of(&leak()));
    assert_says(&pull.check().output(), &[&injection().title, &leak().title]);
}

#[tokio::test]
async fn a_dismissed_finding_does_not_hide_another_defect_on_its_line() {
    let world = World::start().await;
    let pull = leaking_pull(&world).await;
    pull.command_in(pull.thread(&leak()), "maintainer", "/tribunal dismiss It is pooled").await;

    assert_injection_is_posted(&world, &pull, "").await;
}

#[tokio::test]
async fn a_verifier_takes_apart_what_the_consolidator_wrongly_merged_into_a_dismissed_finding() {
    let world = World::start().await;
    let pull = leaking_pull(&world).await;
    pull.command_in(pull.thread(&leak()), "maintainer", "/tribunal dismiss It is pooled").await;
    world.model.merges(&[&leak().title, &injection().title]);
    let verdict = json!({ "verdict": "confirmed", "reason": "Traced.", "same_defect": false });
    world.model.answers("verifier", ToolCall::new("submit_verdict", verdict));

    assert_injection_is_posted(&world, &pull, "").await;
}

#[tokio::test]
async fn a_question_becomes_a_blocker_when_a_push_makes_it_certain() {
    let world = World::start().await;
    world.model.finds("code-reviewer", injection());
    world.model.judges(&injection().title, "uncertain", None);
    let pull = world.settled_pull(report("build()", ""), Conclusion::Success).await;
    world.model.judges(&injection().title, "confirmed", None);

    pull.push(report("request.args['q']", "")).await;

    assert_eq!((pull.settled_check().await, threads(&pull)), (Conclusion::Failure, 1));
    let reviewer = world.model.requests_by("code-reviewer").pop().unwrap();
    assert_says(&reviewer.assignment, &["- [not counted] shop/report.py:3"]);
}

#[tokio::test]
async fn an_open_finding_does_not_hide_another_defect_on_its_line() {
    let world = World::start().await;
    let pull = leaking_pull(&world).await;

    assert_injection_is_posted(&world, &pull, "").await;
}

#[tokio::test]
async fn a_fixed_finding_does_not_give_its_id_and_thread_to_another_defect_on_its_line() {
    let world = World::start().await;
    let pull = leaking_pull(&world).await;
    world.model.sees_fix(&leak(), "close_later()");
    pull.push(report("'SELECT 1'", "    close_later()\n")).await;
    assert_eq!(pull.settled_check().await, Conclusion::Success);

    assert_injection_is_posted(&world, &pull, "    close_later()\n").await;

    assert_eq!(pull.replies(pull.thread(&leak())).len(), 1);
}

#[tokio::test]
async fn similar_titles_on_one_line_are_two_defects_unless_the_consolidator_says_otherwise() {
    let world = World::start().await;
    world.model.finds("code-reviewer", on_run(Finding::critical("Missing check for an absent user")));
    world.model.finds("code-reviewer", on_run(Finding::critical("Missing check for an absent order")));

    let pull = world.settled_pull(report("1", ""), Conclusion::Failure).await;

    assert_eq!(threads(&pull), 2);
}

#[tokio::test]
async fn a_critical_finding_on_the_line_of_a_dismissed_suggestion_gets_one_thread() {
    for title in ["SQL injection", "Name the query"] {
        let world = World::start().await;
        world.model.finds("code-reviewer", on_run(Finding::suggestion(title)));
        let pull = world.settled_pull(report("0", ""), Conclusion::Success).await;
        let body = pull.only_review().body;
        let id = body.lines().find(|line| line.contains(title)).unwrap().rsplit('`').nth(1).unwrap();
        pull.command("maintainer", &format!("/tribunal dismiss {id} Not worth it")).await;
        world.model.forget_script();
        world.model.finds("code-reviewer", injection());

        for query in ["1", "2", "3"] {
            pull.push(report(query, "")).await;
            assert_eq!(pull.settled_check().await, Conclusion::Failure);
        }

        assert_eq!(threads(&pull), 1);
        assert_says(&pull.check().output(), &["Blocked: 1 critical issue"]);
    }
}

#[tokio::test]
async fn a_finding_that_its_verifier_retitled_is_still_known_by_its_first_title() {
    let world = World::start().await;
    world.model.finds("code-reviewer", injection());
    let verdict =
        json!({ "verdict": "confirmed", "reason": "Traced.", "title": "The query is the caller's text" });
    world.model.answers("verifier", ToolCall::new("submit_verdict", verdict));
    let pull = world.settled_pull(report("1", ""), Conclusion::Failure).await;

    pull.push(report("2", "")).await;

    assert_eq!((pull.settled_check().await, threads(&pull)), (Conclusion::Failure, 1));
}

const CHECKOUT: &str = "def checkout(cart):\n    return charge(cart.dollars)\n";

fn charge(unit: &str) -> Change {
    file("shop/pay.py", &format!("def charge({unit}):\n    return bank.take({unit})\n"))
}

fn wrong_unit() -> Finding {
    Finding::critical("Checkout passes dollars as cents")
        .at("shop/cart.py", 2)
        .quoting("charge(cart.dollars)")
}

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

const GUARD: &str = "    require_admin(user)\n";
const WIPE: &str = "def wipe(user):\n    authorize(user)\n    db.delete_all()\n";

fn authorize(guard: &str) -> Change {
    file("shop/auth.py", &format!("def authorize(user):\n{guard}    return True\n"))
}

fn unguarded() -> Finding {
    Finding::critical("Anyone can wipe the shop").at("shop/wipe.py", 3).quoting("db.delete_all()")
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

/// Which edits a head of the pull request has.
#[derive(Clone, Copy, Debug, Default)]
struct Head {
    user_query: bool,
    leaks: bool,
    cents: bool,
    wipes: bool,
    guarded: bool,
}

struct Defect {
    finding: Finding,
    is_present: bool,
    /// A reviewer notices it only when this item is put before it.
    item: &'static str,
    fix_path: &'static str,
    fix_quote: &'static str,
}

impl Head {
    fn random(random: &mut StdRng) -> Self {
        let [user_query, leaks, cents, wipes, guarded] =
            [0.3, 0.3, 0.3, 0.7, 0.6].map(|it| random.random_bool(it));
        Self { user_query, leaks, cents, wipes, guarded }
    }

    fn change(self) -> Change {
        let query = if self.user_query { "request.args['q']" } else { "'SELECT 1'" };
        let unit = if self.cents { "cents" } else { "dollars" };
        let guard = if self.guarded { GUARD } else { "" };
        report(query, if self.leaks { "" } else { "    close_later()\n" })
            .write("shop/pay.py", format!("def charge({unit}):\n    return bank.take({unit})\n"))
            .write("shop/auth.py", format!("def authorize(user):\n{guard}    return True\n"))
            .write("shop/wipe.py", if self.wipes { WIPE } else { "" })
    }

    fn defects(self) -> [Defect; 4] {
        let defect = |finding, is_present, item, fix_path, fix_quote| Defect {
            finding,
            is_present,
            item,
            fix_path,
            fix_quote,
        };
        [
            defect(injection(), self.user_query, ":: report", "shop/report.py", "q = 'SELECT 1'"),
            defect(leak(), self.leaks, ":: report", "shop/report.py", "close_later()"),
            defect(wrong_unit(), self.cents, ":: charge", "shop/pay.py", "def charge(dollars):"),
            defect(unguarded(), self.wipes && !self.guarded, ":: wipe", "shop/auth.py", GUARD),
        ]
    }

    /// A model that is always right about this head.
    fn answer(self, request: &Request) -> Option<Answer> {
        let defects = self.defects().into_iter();
        if request.role == "code-reviewer" {
            let is_shown = |it: &Defect| request.items().iter().any(|(_, label)| label.ends_with(it.item));
            let found: Vec<_> =
                defects.filter(|it| it.is_present && is_shown(it)).map(|it| it.finding).collect();
            return Some(ToolCall::submit_review(&found, &request.item_ids()).into());
        }
        let fixed = defects
            .into_iter()
            .find(|it| !it.is_present && request.field("Title") == Some(&it.finding.title))?;
        let evidence = json!({ "path": fixed.fix_path, "start_line": 1, "quote": fixed.fix_quote });
        let verdict = json!({ "verdict": "rejected", "reason": "It is gone.", "evidence": evidence });
        Some(ToolCall::new("submit_verdict", verdict).into())
    }
}

#[tokio::test]
async fn however_a_change_is_split_into_pushes_the_verdict_is_the_same_and_nothing_is_posted_twice() {
    let world = World::start().await;
    world.push("main", charge("dollars").write("shop/cart.py", CHECKOUT));
    world.push("main", authorize("").write("shop/wipe.py", ""));
    let current = Arc::new(Mutex::new(Head::default()));
    let seen = current.clone();
    world.model.script(move |request| seen.lock().unwrap().answer(request));
    let mut outcomes = BTreeSet::new();

    for seed in 0..8 {
        let mut random = StdRng::seed_from_u64(seed);
        let heads: Vec<_> = (0..random.random_range(2..6)).map(|_| Head::random(&mut random)).collect();
        let pull = world.settled_pull(notes(&seed.to_string()), Conclusion::Success).await;
        for head in &heads {
            *current.lock().unwrap() = *head;
            pull.push(head.change()).await;

            // Each head is the last of some split, and one push of it would report exactly the defects that it has.
            let present = head.defects().iter().filter(|defect| defect.is_present).count();
            let title = match present {
                0 => "Passed: no findings".to_owned(),
                1 => "Blocked: 1 critical issue".to_owned(),
                _ => format!("Blocked: {present} critical issues"),
            };
            outcomes.insert(format!("{:?}", pull.settled_check().await));
            assert!(
                pull.check().output().contains(&title),
                "{head:?} of {heads:#?}: {}",
                pull.check().output()
            );
        }
        for Defect { finding, .. } in Head::default().defects() {
            let comments = pull.inline_comments().into_iter().map(|comment| comment.body);
            let posts = comments.chain(pull.reviews().into_iter().map(|review| review.body));
            assert!(posts.filter(|post| post.contains(&finding.body)).count() <= 1, "{heads:#?}");
        }
    }
    assert_eq!(outcomes.len(), 2);
}
