//! Two weeks in the life of two repositories, with a pull request in each state, for the demo and the screenshots.

use super::samples::{SAFE_QUERY, health_check, project, safe_user_lookup, sql_injection, user_lookup};
use super::{Answer, Change, Finding, Proposal, Pull, SETTINGS, ToolCall, World};

const DAY_MILLIS: i64 = 86_400_000;

const REFUNDS: &str = r#"from decimal import Decimal

from shop import bank
from shop.db import query

MAX_ATTEMPTS = 3


def refund_order(order_id: int, amount: Decimal) -> str:
    """Refunds a part of an order, and returns the bank's reference."""
    (paid,) = query("SELECT paid FROM orders WHERE id = ?", (order_id,))[0]
    if amount > paid:
        raise ValueError("cannot refund more than was paid")

    # The bank often times out around midnight.
    for attempt in range(MAX_ATTEMPTS):
        try:
            return bank.refund(order_id, amount)
        except TimeoutError:
            continue
    return ""
"#;

const BANK: &str = r#"import httpx


def refund(order_id, amount, idempotency_key=None):
    """Without a key, the bank treats each request as a new refund."""
    headers = {"Idempotency-Key": idempotency_key} if idempotency_key else {}
    body = {"order": order_id, "amount": str(amount)}
    return httpx.post("https://bank.example.com/refunds", json=body, headers=headers).json()["reference"]
"#;

const ROUTINE_CHANGES: [&str; 9] = [
    "Cache the category tree",
    "Show delivery dates in the customer's time zone",
    "Retry the search index's nightly build",
    "Add an index on the orders' creation time",
    "Round tax for each line of an invoice",
    "Remove the old checkout flag",
    "Log slow queries",
    "Validate postcodes before saving an address",
    "Sort products by stock",
];

fn module(title: &str, name: &str, statement: &str) -> Change {
    Change::new(title).write(&format!("shop/{name}.py"), format!("def {name}(request):\n    {statement}\n"))
}

impl World {
    /// Returns the pull request that has most to show: it is blocked, and has findings of each severity.
    pub async fn fill_with_showcase(&self) -> Pull<'_> {
        let billing = self.github.state().create_repository("billing", &project());
        self.push("main", Change::new("Add the bank's client").write("shop/bank.py", BANK));
        self.add_history(billing).await;
        self.add_pulls_in_each_state(billing).await;
        self.add_refunds().await
    }

    async fn review_of(&self, repo: u64, proposal: impl Into<Proposal>, findings: &[Finding]) -> Pull<'_> {
        for finding in findings {
            self.model.finds("code-reviewer", finding.clone());
        }
        let pull = self.open_pull_in(repo, proposal).await;
        self.idle().await;
        self.model.forget_script();
        pull
    }

    /// Closed pull requests, whose runs are moved back to earlier days.
    async fn add_history(&self, billing: u64) {
        let days_ago = [12, 11, 9, 9, 8, 5, 4, 2, 2];
        for (index, (title, days)) in ROUTINE_CHANGES.into_iter().zip(days_ago).enumerate() {
            let repo = if index % 3 == 1 { billing } else { self.repo };
            let name = format!("step_{index}");
            let pull = if index % 4 == 2 {
                let pull = self.review_of(repo, user_lookup(), &[sql_injection()]).await;
                self.model.sees_fix(&sql_injection(), SAFE_QUERY);
                pull.push(safe_user_lookup()).await;
                self.idle().await;
                self.model.forget_script();
                pull
            } else {
                self.review_of(repo, module(title, &name, "return request.ok"), &[]).await
            };
            pull.close().await;
            self.idle().await;
            let shift = ["created_at", "started_at", "finished_at"]
                .map(|it| format!("{it} = {it} - {}", days * DAY_MILLIS));
            let update = format!(
                "UPDATE tasks SET {} WHERE repo_id = {repo} AND pull_number = {}",
                shift.join(", "),
                pull.number
            );
            self.database.execute(&update).await;
        }
    }

    async fn add_pulls_in_each_state(&self, billing: u64) {
        let draft = module("Try a new checkout layout", "checkout", "return request.cart");
        self.review_of(self.repo, Proposal::from(draft).draft(), &[]).await;
        let logo = Change::new("Update the logo").write("static/logo.png", b"\x89PNG\0");
        self.review_of(self.repo, Proposal::from(logo).by("maintainer"), &[]).await;
        self.review_of(self.repo, Proposal::from(health_check()).by("maintainer"), &[]).await;

        let unsigned = Finding::critical("The payment webhook is not authenticated")
            .at("shop/payments.py", 2)
            .quoting("return mark_paid(request.json)");
        let hotfix =
            module("Accept the provider's new webhook", "payments", "return mark_paid(request.json)");
        let pull = self.review_of(billing, hotfix, &[unsigned]).await;
        pull.command(
            "admin",
            "/tribunal override Payments are failing, and only the provider can reach this route",
        )
        .await;

        let export = Finding::critical("Anyone can export all invoices")
            .at("shop/export.py", 2)
            .quoting("return csv_of(all_invoices())");
        let change = module("Export invoices as CSV", "export", "return csv_of(all_invoices())");
        let pull = self.review_of(billing, change, std::slice::from_ref(&export)).await;
        pull.command_in(
            pull.thread(&export),
            "maintainer",
            "/tribunal dismiss The gateway lets only staff reach it",
        )
        .await;

        self.model.answers("type-design-analyzer", Answer::Refusal);
        self.review_of(billing, module("Add credit notes", "credit", "return -request.total"), &[]).await;
        self.review_of(self.repo, user_lookup(), &[sql_injection()]).await;

        let held = Change::new("Hold reviews").write(SETTINGS, "review.hold_drafts = true");
        self.github.state().repo(billing).push("main", &held);
        let floats = Finding::important("The discount is computed in floats")
            .at("shop/discount.py", 2)
            .quoting("return request.total * 0.85")
            .because("`total` is a `Decimal`, so multiplying it by a float raises a `TypeError`.");
        self.review_of(
            billing,
            module("Give a discount on yearly plans", "discount", "return request.total * 0.85"),
            &[floats],
        )
        .await;
    }

    async fn add_refunds(&self) -> Pull<'_> {
        let path = "shop/refunds.py";
        let findings = [
            Finding::critical("A timeout refunds the customer twice")
                .at(path, 18)
                .quoting("return bank.refund(order_id, amount)")
                .because(
                    "A request that times out may still have reached the bank. The retry has no `idempotency_key`, so \
                     `bank.refund` makes a second refund.\n\nCreate one key before the loop, and pass it on each attempt.",
                ),
            Finding::important("Three timeouts look like a refund")
                .at(path, 21)
                .quoting("return \"\"")
                .because("The caller gets an empty reference and no error, and tells the customer that the money is on its way."),
            Finding::suggestion("Earlier refunds are not counted")
                .at(path, 12)
                .quoting("if amount > paid:")
                .because("Compare the amount with what is left, so that two partial refunds cannot exceed the payment."),
        ];
        self.model.summarises(
            &[],
            "Adds `refund_order`, which refunds a part of an order through the bank. It tries three times if the bank times out.",
            &[(path, 16, "The retry loop around a call that moves money")],
        );
        self.model.calls_first(
            "silent-failure-hunter",
            vec![ToolCall::read_file("shop/bank.py"), ToolCall::read_file("shop/db.py")],
        );
        for finding in &findings {
            self.model.finds("silent-failure-hunter", finding.clone());
        }
        self.review_of(self.repo, Change::new("Refund a part of an order").write(path, REFUNDS), &[]).await
    }
}
