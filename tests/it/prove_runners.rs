//! `tribunal prove` with real test runners: each kind of test gets the right result in each language.

use std::path::Path;

use serde_json::Value;

use crate::support::samples::project;
use crate::support::{Change, Checkout, Finding, SETTINGS, ToolCall, assert_says};

/// A project whose `total` leaves out the first price.
struct Language {
    base: Change,
    command: String,
    path: &'static str,
    source: &'static str,
    faulty: &'static str,
    fixed: &'static str,
    /// Defines `helper`, which returns 3.
    helper: &'static str,
    test_file: &'static str,
    /// With `BODY` in the place of the test's statements.
    template: &'static str,
    skipped: &'static str,
    shows_the_bug: &'static str,
    always_fails: &'static str,
    always_passes: &'static str,
    uses_helper: &'static str,
    hangs: &'static str,
    fills_the_disk: &'static str,
}

impl Language {
    async fn checkout(&self) -> Checkout {
        let settings = format!("[fix]\ntest_file = {:?}\n", self.command);
        let mut checkout = Checkout::with_base(self.base.clone().write(SETTINGS, settings)).await;
        checkout.configure("sandbox.disk_mib = 64");
        checkout.git.commit(&Change::new("Add up prices").write(self.path, self.source));
        let finding = Finding::critical("The first price is left out").at(self.path, 2).quoting(self.faulty);
        checkout.model.finds("code-reviewer", finding);
        let report = checkout.review(&[]).await.exits(1).stdout;
        std::fs::write(checkout.git.dir.join("../report.json"), report).unwrap();
        checkout
    }

    async fn prove(&self, checkout: &Checkout, test: &str, fix: &str) -> Value {
        let edits = vec![ToolCall::write_file(self.test_file, test), ToolCall::write_file(self.path, fix)];
        checkout.model.proves(self.test_file, vec![edits]);
        checkout.run(&["prove", "--report", "../report.json", "--format", "json"]).await.json()["proofs"][0]
            .take()
    }

    async fn check(self) {
        let mut checkout = self.checkout().await;
        let fix = self.source.replace(self.faulty, self.fixed);
        let with_helper = format!("{fix}{}", self.helper);
        let test = |body| self.template.replace("BODY", body);
        let cases = [
            (test(self.shows_the_bug), &fix, "reproduced", ""),
            (test(self.always_passes), &fix, "not-reproduced", ""),
            (test(self.always_fails), &fix, "inconclusive", "and with the fix too"),
            (test("this is not ) code"), &fix, "inconclusive", "does not build or import"),
            (test(self.uses_helper), &with_helper, "inconclusive", "helper"),
            (self.skipped.to_owned(), &fix, "inconclusive", "found no test"),
            (test(self.fills_the_disk), &fix, "inconclusive", "more than 64 MiB of disk space"),
        ];
        for (test, fix, result, reason) in cases {
            let proof = self.prove(&checkout, &test, fix).await;
            assert_eq!(proof["result"], result, "{proof:#}");
            assert_says(proof["reason"].as_str().unwrap_or_default(), &[reason]);
        }

        checkout.configure("defaults.fix.timeout_seconds = 3");
        let proof = self.prove(&checkout, &test(self.hangs), &fix).await;
        assert_eq!(proof["result"], "inconclusive");
        assert_says(proof["reason"].as_str().unwrap(), &["did not finish on the head", "after 3 seconds"]);
    }
}

#[tokio::test]
async fn cargo_test() {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    let manifest = "[package]\nname = 'shop'\nversion = '0.1.0'\nedition = '2021'\n[workspace]\n";
    Language {
        base: project().write("Cargo.toml", manifest),
        command: format!("PATH='{toolchain}':$PATH cargo test --offline --test \"$(basename \"$TEST_FILE\" .rs)\""),
        path: "src/lib.rs",
        source: "pub fn total(prices: &[u32]) -> u32 {\n    prices.iter().skip(1).sum()\n}\n",
        faulty: "prices.iter().skip(1).sum()",
        fixed: "prices.iter().sum()",
        helper: "pub fn helper() -> u32 { 3 }\n",
        test_file: "tests/total.rs",
        template: "#[test]\nfn total() {\n    BODY\n}\n",
        skipped: "#[test]\n#[ignore]\nfn total() {}\n",
        shows_the_bug: "assert_eq!(shop::total(&[1, 2]), 3);",
        always_fails: "assert_eq!(shop::total(&[1, 2]), 4);",
        always_passes: "assert_eq!(shop::total(&[]), 0);",
        uses_helper: "assert_eq!(shop::helper(), 3);",
        hangs: "loop { std::thread::park() }",
        fills_the_disk: "for name in 0..2000 { std::fs::write(format!(\"{name}.bin\"), vec![1; 1 << 20]).unwrap() }",
    }
    .check()
    .await;
}

fn python() -> Language {
    Language {
        base: project(),
        command: "python3 -m unittest \"$TEST_FILE\"".into(),
        path: "prices.py",
        source: "def total(prices):\n    return sum(prices[1:])\n",
        faulty: "return sum(prices[1:])",
        fixed: "return sum(prices)",
        helper: "def helper():\n    return 3\n",
        test_file: "test_total.py",
        template: "import unittest\nimport prices\n\nclass Total(unittest.TestCase):\n    def test_total(self):\n        BODY\n",
        skipped: "import unittest\n\nclass Total(unittest.TestCase):\n    @unittest.skip('later')\n    def test_total(self):\n        pass\n",
        shows_the_bug: "self.assertEqual(prices.total([1, 2]), 3)",
        always_fails: "self.assertEqual(prices.total([1, 2]), 4)",
        always_passes: "self.assertEqual(prices.total([]), 0)",
        uses_helper: "self.assertEqual(prices.helper(), 3)",
        hangs: "while True: pass",
        fills_the_disk: "with open('big', 'wb') as file: [file.write(b'x' * 2**20) for _ in range(2000)]",
    }
}

#[tokio::test]
#[ignore = "needs Python"]
async fn python_unittest() {
    python().check().await;
}

#[tokio::test]
#[ignore = "needs Node.js"]
async fn node_test() {
    Language {
        base: project(),
        command: "node --test \"$TEST_FILE\"".into(),
        path: "prices.js",
        source: "exports.total = (prices) =>\n  prices.slice(1).reduce((a, b) => a + b, 0)\n",
        faulty: "prices.slice(1).reduce((a, b) => a + b, 0)",
        fixed: "prices.reduce((a, b) => a + b, 0)",
        helper: "exports.helper = () => 3\n",
        test_file: "test/total.test.js",
        template: "const prices = require('../prices')\nrequire('node:test')('total', (t) => {\n  BODY\n})\n",
        skipped: "require('node:test').skip('total', () => {})\n",
        shows_the_bug: "require('node:assert').equal(prices.total([1, 2]), 3)",
        always_fails: "require('node:assert').equal(prices.total([1, 2]), 4)",
        always_passes: "require('node:assert').equal(prices.total([]), 0)",
        uses_helper: "require('node:assert').equal(prices.helper(), 3)",
        hangs: "setInterval(() => {}, 100); return new Promise(() => {})",
        fills_the_disk: "for (let n = 0; n < 2000; n++) require('fs').appendFileSync(require('os').tmpdir() + '/big', Buffer.alloc(2 ** 20, 1))",
    }
    .check()
    .await;
}

#[tokio::test]
#[ignore = "needs Python"]
async fn only_the_new_test_decides_in_a_file_that_has_others() {
    let old = |assertion| {
        format!(
            "import unittest\nimport prices\n\nclass Total(unittest.TestCase):\n    def test_old(self):\n        {assertion}\n"
        )
    };
    let (green, red) = (old("pass"), old("assert prices.total([1]) == 1"));
    let cases = [
        (&green, "def test_new(self): assert prices.total([1, 2]) == 3", "reproduced", ""),
        (&green, "def test_new(self): assert prices.total([]) == 0", "not-reproduced", ""),
        (
            &green,
            "def misnamed(self): assert prices.total([1, 2]) == 3",
            "inconclusive",
            "No more tests passed",
        ),
        (
            &green,
            "@unittest.expectedFailure\n    def test_new(self): assert prices.total([1]) == 1",
            "inconclusive",
            "No more tests",
        ),
        (&red, "def test_new(self): pass", "inconclusive", "fails even without the new test"),
    ];
    for (old, new, result, reason) in cases {
        let language = Language { base: project().write("test_total.py", old), ..python() };
        let fix = language.source.replace(language.faulty, language.fixed);

        let proof = language.prove(&language.checkout().await, &format!("{old}\n    {new}\n"), &fix).await;

        assert_eq!(proof["result"], result, "{proof:#}");
        assert_says(proof["reason"].as_str().unwrap_or_default(), &[reason]);
    }
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_failure_of_the_command_or_of_a_call_that_only_the_fix_allows_is_no_proof() {
    let with_lint = Language { command: format!("{}; ! grep '1:' prices.py", python().command), ..python() };
    let cases = [
        (with_lint, "pass", "reports no failed test"),
        (python(), "prices.total([1], True)", "uses `total` in a way that only the fix allows"),
    ];
    for (language, body, reason) in cases {
        let fix = "def total(prices, strict=False):\n    return sum(prices)\n";

        let proof =
            language.prove(&language.checkout().await, &language.template.replace("BODY", body), fix).await;

        assert_eq!(proof["result"], "inconclusive");
        assert_says(proof["reason"].as_str().unwrap(), &[reason]);
    }
}

#[tokio::test]
#[ignore = "needs Python"]
async fn a_name_that_the_fix_adds_is_told_from_one_that_the_faulty_code_misuses() {
    let faulty = "return prices.get('all')";
    let language =
        Language { source: "def total(prices):\n    return prices.get('all')\n", faulty, ..python() };
    let checkout = language.checkout().await;
    let fix = "def total(prices):\n    return sum(prices) if type(prices) is list else prices.get('all')\ndef helper(): pass\n";

    for (body, result) in
        [("assert total({}.get('a', [1])) == 1", "reproduced"), ("helper()", "inconclusive")]
    {
        let test = language.template.replace("import prices", "from prices import *").replace("BODY", body);
        assert_eq!(language.prove(&checkout, &test, fix).await["result"], result);
    }
}
