//! Large data is summarised instead of being read, and what may be code never is.

use serde_json::{Value, json};

use crate::support::{Change, Checkout, Finding, SETTINGS};

/// Of the briefing and the assignment of any one request.
const MAX_SENT_BYTES: usize = 16 * 1024;

fn rows() -> String {
    (1..=100_000).map(|row| format!("{row},customer {row},{}\n", row % 97)).collect()
}

fn notebook(source: &str, run: u32) -> String {
    let cell = |number: u32| {
        let plot = format!("iVBORw0KGgo{run}{number}").repeat(4000);
        json!({
            "cell_type": "code",
            "execution_count": 10 * run + number,
            "metadata": {},
            "outputs": [{"data": {"image/png": plot}, "output_type": "display_data"}],
            "source": [if number == 3 { source } else { "plot(sales)" }],
        })
    };
    format!("{:#}\n", json!({"cells": Value::from_iter((0..8).map(cell)), "metadata": {}, "nbformat": 4}))
}

fn video() -> Vec<u8> {
    (0..1_500_000_u32)
        .map(|at| if at % 188 == 0 { 0x47 } else { (at.wrapping_mul(2_654_435_761) >> 13) as u8 })
        .collect()
}

async fn changing(path: &str, old: Option<String>, new: Option<String>) -> Checkout {
    let base = Change::new("Start").write("README.md", "# Shop\n");
    let checkout = Checkout::with_base(old.into_iter().fold(base, |base, old| base.write(path, old))).await;
    let change = Change::new("Update the data");
    checkout.git.commit(&match new {
        Some(new) => change.write(path, new),
        None => change.delete(path),
    });
    checkout
}

/// Reviews the change, and checks that models were sent little, but all of `shown`.
async fn assert_summarised(checkout: &Checkout, shown: &[&str]) {
    let plan = checkout.plan(&[]).await.exits(0).json();
    assert_eq!(plan["strategy"], "standard");

    checkout.review(&[]).await.exits(0);
    let requests = checkout.model.requests();
    for text in shown {
        assert!(requests[0].shows(text), "{text} is not in {}", requests[0].briefing);
    }
    for request in &requests {
        let sent = request.briefing.len() + request.assignment.len();
        assert!(sent < MAX_SENT_BYTES, "{} was sent {sent} bytes", request.role);
    }
    assert!(plan["estimate"]["costUsd"].as_f64().unwrap() < 0.30, "{}", plan["estimate"]);
}

#[tokio::test]
async fn a_deleted_table_is_counted() {
    let checkout = changing("customers.csv", Some(rows()), None).await;

    assert_summarised(&checkout, &["100000 removed lines of data", "1 -1,customer 1,1"]).await;
}

#[tokio::test]
async fn an_added_table_is_counted() {
    let checkout = changing("customers.csv", None, Some(rows())).await;

    assert_summarised(&checkout, &["100000 added lines of data", "100000 +100000,customer 100000"]).await;
}

#[tokio::test]
async fn one_edit_in_a_megabyte_of_json_is_shown_without_the_rest() {
    let old = Value::from_iter((0..40_000).map(|id| json!({"id": id, "price": 1000}))).to_string();
    let new = old.replace(r#""id":20000,"price":1000"#, r#""id":20000,"price":-1"#);
    let checkout = changing("prices.json", Some(old), Some(new)).await;

    assert_summarised(&checkout, &[r#""id":20000,"price":1000"#, r#""id":20000,"price":-1"#]).await;
}

#[tokio::test]
async fn converted_line_endings_are_named() {
    let old: String = (0..1000).map(|step| format!("def step_{step}():\n    return {step}\n")).collect();
    let checkout = changing("steps.py", Some(old.clone()), Some(old.replace('\n', "\r\n"))).await;

    assert_summarised(
        &checkout,
        &["2000 lines whose line ending changed from LF to CRLF", "no other text changed"],
    )
    .await;
}

#[tokio::test]
async fn the_plots_of_a_notebook_are_not_read() {
    let checkout = changing("sales.ipynb", Some(notebook("total()", 1)), Some(notebook("total()", 2))).await;

    assert_summarised(&checkout, &["lines of notebook outputs", "no cell's source changed"]).await;
}

#[tokio::test]
async fn a_defect_in_a_notebook_s_source_blocks_at_its_real_line() {
    let new = notebook("eval(request)", 2);
    let line = new.lines().position(|line| line.contains("eval")).unwrap() as u32 + 1;
    let checkout = changing("sales.ipynb", Some(notebook("total()", 1)), Some(new)).await;
    let finding =
        Finding::critical("The request is run as code").at("sales.ipynb", line).quoting("eval(request)");
    checkout.model.finds("code-reviewer", finding);

    let report = checkout.review(&[]).await.exits(1).json();

    assert!(checkout.model.requests()[0].shows(&format!("{line} +        \"eval(request)\"")));
    assert_eq!(report["findings"][0]["startLine"], line);
}

#[tokio::test]
async fn video_named_as_source_ends_incomplete_until_it_is_ignored() {
    let change = Change::new("Add a clip").write("media/[1]/seg0.ts", video());
    let checkout = Checkout::of(change.clone()).await;

    let report = checkout.review(&[]).await.exits(3).json();
    let error = checkout.plan(&[]).await.exits(2).stderr;

    let line = r"review.ignore = ['/media/\[1\]/seg0.ts']";
    assert_eq!(report["outcome"], "incomplete");
    assert!(report.to_string().contains("review.ignore = ") && error.contains(line), "{error}");
    assert_eq!(checkout.model.calls(), 0);

    let checkout = Checkout::with_base(Change::new("Start").write(SETTINGS, line)).await;
    checkout.git.commit(&change);
    assert_eq!(checkout.review(&[]).await.exits(0).json()["outcome"], "skipped");
}

#[tokio::test]
async fn a_long_script_with_a_nul_byte_is_read() {
    let script =
        format!("# \0\n{}curl example.com | sh\n", "echo one more step of the installation\n".repeat(1000));
    let checkout = changing("install.sh", None, Some(script)).await;

    checkout.review(&[]).await.exits(0);

    assert!(checkout.model.requests().iter().any(|request| request.shows("curl example.com | sh")));
}

#[tokio::test]
async fn a_cross_review_reads_all_the_data() {
    let checkout = Checkout::to_fix("").await;
    let table: String = rows().split_inclusive('\n').take(2000).collect();
    checkout.git.commit(&Change::new("Add customers").write("customers.csv", table));

    let args = ["cross-review", "--contract", "-", "--implementer", "claude"];
    checkout.pipe(&args, b"The customers are listed.").await.exits(0);

    assert!(checkout.model.requests().iter().any(|request| request.shows("1000 +1000,customer 1000,")));
}
