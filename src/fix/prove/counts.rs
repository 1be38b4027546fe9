//! Reads from a test runner's summary how many tests passed and failed.

use std::sync::LazyLock;

use regex::Regex;

use crate::domain::text::pattern;

static COLOUR: LazyLock<Regex> = LazyLock::new(|| pattern(r"\x1b\[[\d;]*m"));

static SUMMARY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx)
          ^=*\ ?(\d+\ \w+,?\ )+in\ [\d.]+s                   # pytest
        | ^Ran\ \d+\ tests?\ in\ \S+\s+(OK|FAILED).*         # unittest
        | ^test\ result:\ .*                                 # Cargo
        | ^\s*Tests:?\s+\d+\ .*                              # Jest, Vitest
        | ^\s+\d+\ (passing|failing)\b                       # Mocha
        | ^(\#|ℹ)\ (pass|fail|cancelled)\ \d+                # Node
        | ^\d+\ (runs|examples?),\ .*                        # Minitest, RSpec
        | Tests\ run:\ \d+,\ .*                              # JUnit
        ",
    )
});

/// Such as "3 passed", "errors=2" and "pass 3".
static COUNT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?<before>\d+) (?<word>[a-z]+)|(?<label>[A-Za-z][a-z ]*?)(?:=|: | )(?<after>\d+)(?:[,)]|$)")
});

static NO_TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"[Nn]o tests? (to run|files|ran|found|executed)|--- SKIP"));
/// Go lists the packages without tests beside those that passed.
static GO_PASSED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)--- PASS|^ok\s+\S+\s+([\d.]+s|\(cached\))(\s+coverage.*)?$"));
/// These print something whenever they run a test.
static FRAMEWORK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"unittest\.TestCase|\(TestCase\)|(?i:minitest|rspec)|test/unit"));
static PYTHON_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?m)^(?:async )?def (test\w*)"));
static JS_TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?m)^(?:(?:async )?function|const|let) (test\w+)"));

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Without those that were skipped, or were expected to fail.
    pub passed: u64,
    pub failed: u64,
}

/// `None` if the output has no summary in a known form.
pub fn of(output: &str) -> Option<Counts> {
    let output = COLOUR.replace_all(output, "");
    let summaries = SUMMARY.find_iter(&output).map(|summary| of_summary(summary.as_str()));
    summaries.reduce(|a, b| Counts { passed: a.passed + b.passed, failed: a.failed + b.failed })
}

fn of_summary(summary: &str) -> Counts {
    let mut counts = Counts::default();
    let mut total = None;
    let mut left_out = 0;
    for found in COUNT.captures_iter(summary) {
        let text = |a, b| found.name(a).or(found.name(b)).map_or("", |it| it.as_str());
        let number = text("before", "after").parse::<u32>().map_or(0, u64::from);
        match text("word", "label").to_lowercase().as_str() {
            "passed" | "passing" | "pass" => counts.passed += number,
            "failed" | "failing" | "fail" | "failure" | "failures" | "error" | "errors" | "cancelled" => {
                counts.failed += number;
            }
            "skipped" | "skips" | "pending" | "expected failures" => left_out += number,
            "test" | "tests" | "runs" | "example" | "examples" | "tests run" => total = Some(number),
            _ => {}
        }
    }
    // Some runners give the total, and not how many passed.
    if let Some(total) = total {
        counts.passed = total.saturating_sub(counts.failed + left_out);
    }
    counts
}

/// For a command that exited with 0. `test` is the text of the test's file.
pub fn ran_no_test(output: &str, test: &str) -> bool {
    let is_never_called = |found: regex::Captures| test.matches(&found[1]).count() == 1;
    if let Some(counts) = of(output) {
        // Node counts a file that registers no test as one that passed.
        return counts.passed == 0
            || output.contains(" pass 1\n") && JS_TEST.captures_iter(test).any(is_never_called);
    }
    if output.trim().is_empty() {
        return FRAMEWORK.is_match(test) || PYTHON_TEST.captures_iter(test).any(is_never_called);
    }
    NO_TESTS.is_match(output) && !GO_PASSED.is_match(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_summaries_of_common_runners_are_read() {
        let cases = [
            ("=== 1 failed, 2 passed, 1 skipped in 0.01s ===", 2, 1),
            ("\x1b[33m1 xfailed\x1b[0m in 0.01s", 0, 0),
            ("It printed: 1 skipped\nRan 1 test in 0.000s\n\nOK", 1, 0),
            ("Ran 4 tests in 0.000s\n\nOK (skipped=1, expected failures=1)", 2, 0),
            ("Ran 4 tests in 0.000s\n\nFAILED (failures=1, errors=1)", 2, 2),
            (
                "test result: ok. 0 passed; 0 failed; 1 ignored\ntest result: FAILED. 3 passed; 1 failed; 0 ignored",
                3,
                1,
            ),
            ("Test Suites: 1 passed, 1 total\nTests:       1 skipped, 2 passed, 3 total", 2, 0),
            ("      Tests  1 failed | 2 passed (3)", 2, 1),
            ("\n  2 passing (4ms)\n  1 failing\n", 2, 1),
            ("# tests 3\n# pass 1\n# fail 1\n# cancelled 1\n# todo 0", 1, 2),
            ("4 runs, 9 assertions, 1 failures, 0 errors, 1 skips", 2, 1),
            ("1 example, 0 failures, 1 pending", 0, 0),
            ("[INFO] Tests run: 4, Failures: 1, Errors: 0, Skipped: 1", 2, 1),
        ];
        for (output, passed, failed) in cases {
            assert_eq!(of(output), Some(Counts { passed, failed }), "{output}");
        }
        assert_eq!(of("imported 3 rows, 1 skipped"), None);
    }

    #[test]
    fn a_test_that_is_never_called_has_not_run() {
        assert!(ran_no_test("ok  \texample.com/shop\t0.002s [no tests to run]", ""));
        assert!(ran_no_test("", "class Total(unittest.TestCase):\n    def test_total(self): pass"));
        assert!(ran_no_test("", "require 'minitest'"));
        assert!(ran_no_test("# pass 1\n# fail 0", "const testTotal = () => assert(false)"));
        assert!(ran_no_test("# pass 1\n# fail 0", "function testTotal() { assert(false) }"));
        assert!(ran_no_test("", "def test_total():\n    assert False"));

        assert!(!ran_no_test(
            "?   \texample.com/shop/cmd\t[no test files]\nok  \texample.com/shop\t0.002s",
            ""
        ));
        assert!(!ran_no_test("", "def test_total():\n    assert True\ntest_total()"));
        assert!(!ran_no_test("", "assert total([]) == 0"));
    }
}
