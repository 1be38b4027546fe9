//! A pull request that lives for a week: ten pushes, a rebase, arguments won and lost, a merge queue and a second pull
//! request, without noise and without a false pass.

use crate::support::github::MergeMethod;
use crate::support::samples::notes;
use crate::support::{Answer, Change, Finding, Proposal, Pull, Transcript, World};

const PATH: &str = "shop/orders.py";

const ORDERS: &str = r#"from shop.db import query


def find_orders(email):
    return query(f"SELECT id FROM orders WHERE email = '{email}'")


def cancel_order(customer, order):
    query("UPDATE orders SET state = 'cancelled' WHERE id = ?", (order.id,))


def order_total(order):
    return round(sum(line.price * line.count for line in order.lines), 2)
"#;

const REFUND: &str = r#"

def refund_order(order, bank):
    bank.transfer(order.customer, order_total(order))
"#;

const UNSAFE_SEARCH: &str = r#"query(f"SELECT id FROM orders WHERE email = '{email}'")"#;
const SAFE_SEARCH: &str = r#"query("SELECT id FROM orders WHERE email = ?", (email,))"#;
const CANCEL: &str = r#"query("UPDATE orders SET state = 'cancelled' WHERE id = ?", (order.id,))"#;
const OWNER_CHECK: &str = "if order.customer != customer:\n        raise PermissionError(order.id)";
const PRICE: &str = "return Decimal(text)";
const TRANSFER: &str = "bank.transfer(order.customer, order_total(order))";
const TRANSFER_ONCE: &str = "bank.transfer(order.customer, order_total(order), idempotency_key=order.id)";

/// The author's copy of the file, and the record of what each push and comment brought about.
struct Story<'a> {
    pull: Pull<'a>,
    code: String,
    pushes: usize,
    transcript: Transcript<'a>,
}

impl Story<'_> {
    fn edit(&mut self, old: &str, new: &str) -> Change {
        assert!(self.code.contains(old));
        self.code = self.code.replacen(old, new, 1);
        Change::new("Work on orders").write(PATH, &self.code)
    }

    async fn pushes(&mut self, what: &str, old: &str, new: &str) {
        let change = self.edit(old, new);
        self.pull.push(change).await;
        self.pushed(1, what).await;
    }

    async fn pushed(&mut self, count: usize, what: &str) {
        self.pushes += count;
        self.transcript.after(&format!("author pushes {what}")).await;
    }

    async fn says(&mut self, who: &str, text: &str) {
        self.pull.comment(who, text).await;
        self.transcript.after(&format!("{who}: {text}")).await;
    }

    async fn replies(&mut self, who: &str, finding: &Finding, text: &str) {
        self.pull.reply(who, self.pull.thread(finding), text).await;
        self.transcript.after(&format!("{who} ({}): {text}", finding.title)).await;
    }
}

#[tokio::test]
async fn a_pull_request_that_lives_for_a_week() {
    let injection = Finding::critical("SQL injection").at(PATH, 5).quoting(UNSAFE_SEARCH);
    let ownership = Finding::critical("Anyone can cancel any order").at(PATH, 9).quoting(CANCEL);
    let rounding = Finding::important("Money in floats").at(PATH, 13).quoting("return round(sum(line.price");
    let listing =
        Finding::important("Anyone can list any orders").at(PATH, 4).quoting("def find_orders(email):");
    let double_refund = Finding::critical("A retry refunds twice").at(PATH, 40).quoting(TRANSFER);

    let world = World::start().await;
    let model = &world.model;
    world.github.act(|state| state.grant("contents", "write")).await;
    world.adopt_settings("gate.approve = true");
    world.push(
        "main",
        Change::new("Add order lines").write("shop/lines.py", format!("def price(text):\n    {PRICE}\n")),
    );
    for finding in [&injection, &ownership, &rounding, &listing] {
        model.finds("code-reviewer", finding.clone());
    }
    let pull = world.open_pull(Change::new("Let customers manage their orders").write(PATH, ORDERS)).await;
    let mut story = Story { pull, code: ORDERS.into(), pushes: 0, transcript: Transcript::of(pull) };

    story.transcript.heading("Monday");
    story.transcript.after("author opens \"Let customers manage their orders\"").await;
    model.forget_script();
    model.sees_fix(&injection, SAFE_SEARCH);
    story.pushes("a one-line fix", UNSAFE_SEARCH, SAFE_SEARCH).await;

    story.transcript.heading("Tuesday");
    model.responds(
        "holds",
        "`cancel_order` still cancels any order: it never reads `customer` (`shop/orders.py:9`). If the gateway checks \
         the owner, it is not in this repository, so that is for a person to judge.",
    );
    story.replies("author", &ownership, "The gateway checks who owns the order.").await;
    pull.resolve("author", pull.thread(&ownership)).await;
    story.transcript.after("author resolves the thread of the blocker").await;
    story.replies("author", &ownership, "/tribunal dismiss The gateway checks it").await;
    story.says("author", "/review full").await;
    model.explains("It checks the session, but nothing compares `customer` with `order.customer`.");
    story.replies("maintainer", &ownership, "/tribunal ask Does the gateway check it?").await;
    story.says("reader", "/tribunal override We need this today").await;
    model.concedes(
        "You are right: a price is a `Decimal` from the start, so the sum is exact.",
        "shop/lines.py",
        PRICE,
    );
    story.replies("author", &rounding, "Prices are Decimals, see shop/lines.py").await;
    story.replies("author", &rounding, "Thanks!").await;
    story.replies("maintainer", &listing, "/tribunal dismiss The gateway allows only one's own email").await;

    story.transcript.heading("Wednesday");
    world.push("main", notes("someone else's work"));
    pull.rebase().await;
    story.transcript.after("author rebases on main").await;
    let burst = async {
        for text in ["# Orders", "# Orders\n\nCustomers can cancle.", "# Orders\n\nCustomers can cancel."] {
            pull.push(Change::new("Write it up").write("docs/orders.md", format!("{text}\n"))).await;
        }
    };
    let ((), mut events) = world.github.withholding(burst).await;
    events.swap(1, 2);
    world.github.deliver_all(&events).await;
    story.pushed(3, "three drafts of a page, which arrive out of order").await;
    model.finds("code-reviewer", Finding { title: "Missing authorisation".into(), ..ownership.clone() });
    let start = "def cancel_order(customer, order):\n";
    let log: String = (1..=20).map(|step| format!("    order.log({step})\n")).collect();
    story
        .pushes("twenty lines above the blocker, which the model rewords", start, &(start.to_owned() + &log))
        .await;

    story.transcript.heading("Thursday");
    model.forget_script();
    model.sees_fix(&ownership, OWNER_CHECK);
    story.pushes("a check of the owner", CANCEL, &format!("{OWNER_CHECK}\n    {CANCEL}")).await;
    model.answers("code-reviewer", Answer::Refusal);
    story
        .pushes("refunds, which one agent fails to review", "lines), 2)\n", &format!("lines), 2)\n{REFUND}"))
        .await;
    model.forget_script();
    model.finds("code-reviewer", double_refund.clone());
    pull.push_empty_commit().await;
    story.pushed(1, "an empty commit").await;

    story.transcript.heading("Friday");
    model.forget_script();
    story.pushes("a comment that promises a fix", TRANSFER, &format!("# Runs once.\n    {TRANSFER}")).await;
    model.sees_fix(&double_refund, TRANSFER_ONCE);
    story.pushes("the fix", TRANSFER, TRANSFER_ONCE).await;
    let group = pull.enqueue(MergeMethod::Merge, None).await;
    story.transcript.after_on("maintainer adds it to the merge queue", &group.head).await;

    story.transcript.heading("The next Monday");
    model.forget_script();
    model.finds("code-reviewer", listing.clone());
    world.push("release", notes("last year's release"));
    let backport = Change::new("Backport orders").write(PATH, &story.code);
    story.transcript.follow(world.open_pull(Proposal::from(backport).against("release")).await);
    story
        .transcript
        .after("author opens a backport, in which the model raises the dismissed finding again")
        .await;
    story.transcript.quote_check("dismissed earlier");

    assert_eq!(story.pushes, 10);
    assert!(pull.read(|repo| repo.check_runs.iter().all(|check| check.conclusion.is_some())));
    insta::assert_snapshot!(story.transcript.text, @r#"
    # Monday

    author opens "Let customers manage their orders"
        reads     shop/orders.py, cancel_order, find_orders, order_total
        review    requests changes
        thread    shop/orders.py:5 **SQL injection** (critical, `5a9aeb`)
        thread    shop/orders.py:9 **Anyone can cancel any order** (critical, `191f6c`)
        thread    shop/orders.py:4 **Anyone can list any orders** (important, `103e10`)
        thread    shop/orders.py:13 **Money in floats** (important, `50f5b2`)
        check     [Failure] Blocked: 2 critical issues, 2 important issues

    author pushes a one-line fix
        reads     find_orders
        rechecks  Anyone can cancel any order
        rechecks  Anyone can list any orders
        rechecks  Money in floats
        rechecks  SQL injection
        replies   (SQL injection) Fixed in dfebbdc, at `shop/orders.py:5`. The input that caused it is now
                  handled.
        resolves  SQL injection
        check     [Failure] Blocked: 1 critical issue, 2 important issues

    # Tuesday

    author (Anyone can cancel any order): The gateway checks who owns the order.
        reads     shop/orders.py, cancel_order, find_orders, order_total
        replies   (Anyone can cancel any order) `cancel_order` still cancels any order: it never reads
                  `customer` (`shop/orders.py:9`). If the gateway checks the owner, it is not in this
                  repository, so that is for a person to judge.

    author resolves the thread of the blocker
        replies   (Anyone can cancel any order) Resolving this thread did not close `191f6c`. A push that
                  fixes it will. If it is wrong, reply here and say why. Anyone with write access, other
                  than the author, can dismiss it with `/tribunal dismiss reason`.

    author (Anyone can cancel any order): /tribunal dismiss The gateway checks it
        reacts    :eyes:
        replies   (Anyone can cancel any order) `191f6c` can block your own pull request, so someone else
                  with write access has to dismiss it (`gate.author_may_dismiss`).

    author: /review full
        reads     shop/orders.py, cancel_order, find_orders, order_total
        reacts    :eyes:
        answers   Reviewing dfebbdc in full.
        check     [Failure] Blocked: 1 critical issue, 2 important issues

    maintainer (Anyone can cancel any order): /tribunal ask Does the gateway check it?
        reads     shop/orders.py, cancel_order, find_orders, order_total
        reacts    :eyes:
        replies   (Anyone can cancel any order) It checks the session, but nothing compares `customer` with
                  `order.customer`.

    reader: /tribunal override We need this today
        reacts    :-1:
        answers   Commands need write access to this repository.

    author (Money in floats): Prices are Decimals, see shop/lines.py
        reads     shop/orders.py, cancel_order, find_orders, order_total
        replies   (Money in floats) You are right: a price is a `Decimal` from the start, so the sum is
                  exact. `shop/lines.py:2`: ```py return Decimal(text) ``` I have withdrawn `50f5b2`.
        resolves  Money in floats
        check     [Failure] Blocked: 1 critical issue, 1 important issue

    author (Money in floats): Thanks!

    maintainer (Anyone can list any orders): /tribunal dismiss The gateway allows only one's own email
        reacts    :eyes:
        replies   (Anyone can list any orders) Dismissed `103e10`. It stays quiet until its code changes.
                  Later pull requests will remember this, as entry 1.
        resolves  Anyone can list any orders
        check     [Failure] Blocked: 1 critical issue

    # Wednesday

    author rebases on main
        check     [Failure] Blocked: 1 critical issue

    author pushes three drafts of a page, which arrive out of order
        reads     docs/orders.md
        rechecks  Anyone can cancel any order
        check     [Failure] Blocked: 1 critical issue

    author pushes twenty lines above the blocker, which the model rewords
        reads     cancel_order
        rechecks  Anyone can cancel any order
        check     [Failure] Blocked: 1 critical issue

    # Thursday

    author pushes a check of the owner
        reads     cancel_order
        rechecks  Anyone can cancel any order
        replies   (Anyone can cancel any order) Fixed in 47c207b, at `shop/orders.py:29-30`. The input that
                  caused it is now handled.
        withdraws Nothing blocks 47c207b.
        review    approves
        check     [Success] Passed: no open findings; 1 important issue dismissed; 1 important issue
                  withdrawn

    author pushes refunds, which one agent fails to review
        reads     shop/orders.py, refund_order
        withdraws The approval does not cover a0bd388, which is being reviewed.
        check     [ActionRequired] Incomplete: the model or its provider failed

    author pushes an empty commit
        reads     shop/orders.py, refund_order
        review    requests changes
        thread    shop/orders.py:39 **A retry refunds twice** (critical, `914a19`)
        check     [Failure] Blocked: 1 critical issue

    # Friday

    author pushes a comment that promises a fix
        reads     refund_order
        rechecks  A retry refunds twice
        check     [Failure] Blocked: 1 critical issue

    author pushes the fix
        reads     refund_order
        rechecks  A retry refunds twice
        replies   (A retry refunds twice) Fixed in 2bce345, at `shop/orders.py:40`. The input that caused it
                  is now handled.
        resolves  A retry refunds twice
        withdraws Nothing blocks 2bce345.
        review    approves
        check     [Success] Passed: no open findings; 1 important issue dismissed; 1 important issue
                  withdrawn

    maintainer adds it to the merge queue
        check     [Success] Every pull request in this group may merge

    # The next Monday

    author opens a backport, in which the model raises the dismissed finding again
        reads     shop/orders.py, cancel_order, find_orders, order_total, refund_order
        review    approves
        check     [Success] Passed: no open findings; 1 important issue dismissed

        lists     - **Anyone can list any orders** at `shop/orders.py:4` (`103e10`), dismissed earlier by
                  maintainer in #1 on DATE (remembered entry 1): The gateway allows only one's own email
    "#);
}
