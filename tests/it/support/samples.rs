//! A small web shop, and changes to it that many tests share.

use super::git::Change;
use super::model::{Finding, ToolCall};

const DB: &str = r#"import sqlite3


def query(sql, parameters=()):
    with sqlite3.connect("shop.db") as connection:
        return connection.execute(sql, parameters).fetchall()
"#;

pub const APP: &str = r#"from flask import Flask, jsonify, request

from shop.db import query

app = Flask(__name__)


@app.get("/products")
def products():
    category = request.args.get("category", "all")
    return jsonify(query("SELECT id, name FROM products WHERE category = ?", (category,)))
"#;

pub const UNSAFE_ROUTE: &str = r#"

@app.get("/users")
def find_user():
    name = request.args["name"]
    rows = query(f"SELECT id, email FROM users WHERE name = '{name}'")
    return jsonify(rows)
"#;

pub const SAFE_QUERY: &str = r#"rows = query("SELECT id, email FROM users WHERE name = ?", (name,))"#;

const HEALTH: &str = r#"from shop.app import app


@app.get("/health")
def health():
    return {"status": "ok"}
"#;

/// The roles of the default panel.
pub const PANEL: [&str; 6] = [
    "code-reviewer",
    "silent-failure-hunter",
    "pr-test-analyzer",
    "type-design-analyzer",
    "comment-analyzer",
    "code-simplifier",
];

/// The line of `shop/app.py` that [`user_lookup`] gets wrong.
pub const INJECTION_LINE: u32 = 17;

/// The first commit of every repository.
pub fn project() -> Change {
    Change::new("Start the shop")
        .write("README.md", "# Shop\n\nA small web shop.\n")
        .write("shop/db.py", DB)
        .write("shop/app.py", APP)
}

/// Adds a route with an SQL injection.
pub fn user_lookup() -> Change {
    Change::new("Look up users by name")
        .describe("Support staff need to find a customer's account from their name.")
        .write("shop/app.py", [APP, UNSAFE_ROUTE].concat())
}

/// [`user_lookup`] with its one bad line fixed.
pub fn safe_user_lookup() -> Change {
    let route = UNSAFE_ROUTE.replace(&sql_injection().quote, SAFE_QUERY);
    Change::new("Pass the name as a parameter").write("shop/app.py", [APP, &route].concat())
}

/// Writes a one-line file that no other sample touches.
pub fn notes(text: &str) -> Change {
    Change::new("Keep notes").write("shop/notes.py", format!("NOTE = '{text}'\n"))
}

/// Adds a route with nothing wrong.
pub fn health_check() -> Change {
    Change::new("Add a health check").write("shop/health.py", HEALTH)
}

/// What a reviewer should say about [`user_lookup`].
pub fn sql_injection() -> Finding {
    Finding::critical("SQL injection in the user lookup")
        .at("shop/app.py", INJECTION_LINE)
        .quoting(r#"rows = query(f"SELECT id, email FROM users WHERE name = '{name}'")"#)
        .because(
            "`name` comes straight from the query string and is formatted into the statement, so \
             `?name=' OR '1'='1` returns every user's email. Pass it as a parameter, as `products` does.",
        )
}

/// The edit that fixes [`sql_injection`].
pub fn parameterise() -> ToolCall {
    ToolCall::edit_file("shop/app.py", &sql_injection().quote, SAFE_QUERY)
}

pub fn add_test() -> ToolCall {
    ToolCall::write_file(
        "tests/test_users.py",
        "def test_a_quote_in_a_name_finds_nobody():\n    assert lookup(\"'\") == []\n",
    )
}

/// What a cross-reviewer should say about [`parameterise`] alone.
pub fn untested() -> serde_json::Value {
    super::model::issue("The fix has no test", None, "each changed behaviour has a test")
}

/// A gate that is red for as long as the injection is there.
pub const INJECTION_GATE: &str = "[fix]\ntest = \"! grep -n 'query(f' shop/app.py\"\n";

/// Settings under which a shell script is a test.
pub const SHELL_TESTS: &str = "[fix]\ntest_file = 'sh \"$TEST_FILE\"'\n";
pub const PROOF_FILE: &str = "tests/injection.sh";

pub fn write_proof(script: &str) -> ToolCall {
    ToolCall::write_file(PROOF_FILE, &format!("{script}\n"))
}

/// A test that fails for as long as the injection is there, and the fix.
pub fn injection_proof() -> Vec<ToolCall> {
    vec![write_proof("! grep 'query(f' shop/app.py"), parameterise()]
}
