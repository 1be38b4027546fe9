//! The verdict does not depend on how a change was pushed: no defect hides behind an earlier finding, an earlier
//! review, a revert or a rebase.

mod any_split;
mod outside_the_diff;
mod same_place;

use crate::support::{Change, Finding};

const CHECKOUT: &str = "def checkout(cart):\n    return charge(cart.dollars)\n";
const GUARD: &str = "    require_admin(user)\n";
const WIPE: &str = "def wipe(user):\n    authorize(user)\n    db.delete_all()\n";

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

fn charge(unit: &str) -> Change {
    file("shop/pay.py", &format!("def charge({unit}):\n    return bank.take({unit})\n"))
}

fn wrong_unit() -> Finding {
    Finding::critical("Checkout passes dollars as cents")
        .at("shop/cart.py", 2)
        .quoting("charge(cart.dollars)")
}

fn authorize(guard: &str) -> Change {
    file("shop/auth.py", &format!("def authorize(user):\n{guard}    return True\n"))
}

fn unguarded() -> Finding {
    Finding::critical("Anyone can wipe the shop").at("shop/wipe.py", 3).quoting("db.delete_all()")
}
