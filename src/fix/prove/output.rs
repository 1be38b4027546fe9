//! What a test runner's output says beyond its exit code.

use std::sync::LazyLock;

use regex::Regex;

use crate::domain::text::pattern;

static BUILD_ERROR: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        // Python, and JavaScript for SyntaxError
        r"^[\s#E]*(ModuleNotFoundError|ImportError|IndentationError|TabError|SyntaxError)\b",
        r"ERROR collecting|errors? during collection|Failed to import test module",
        // JavaScript and TypeScript
        r"Cannot find (module|package) '|ERR_MODULE_NOT_FOUND|does not provide an export named",
        r"Test suite failed to run|Failed to (resolve import|load url)|\berror TS\d+",
        // Rust and Go
        r"^error(\[E\d+\]|: could not compile|: aborting due to)|\[(build|setup) failed\]|^\S+\.go:\d+:\d+: ",
        // C, C++ and Swift
        r"^\S+:\d+:\d+: (fatal )?error\b|undefined reference to|ld returned \d+ exit status|linker command failed",
        // Java, Kotlin, C# and Elixir
        r"\.java:\d+: error:|COMPILATION ERROR|Compilation (failed|error)|\berror CS\d+|\(CompileError\)",
        // Ruby, PHP, Perl and the shell
        r"cannot load such file|\.rb:\d+: syntax error|Parse error: |Failed opening required",
        r"compilation aborted|: (line )?\d+: [Ss]yntax error",
    ])
});

/// JavaScript throws a SyntaxError for bad data too.
static BAD_DATA: LazyLock<Regex> =
    LazyLock::new(|| any_of(&["SyntaxError.*(JSON|Invalid regular expression|BigInt)"]));

/// Each has one group: the name.
static MISSING_NAME: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"(?:has no attribute|does not have the attribute|unexpected keyword argument) '(\w+)'",
        r"(\w+)'? is not (?:a function|a constructor|defined)",
        r"undefined (?:local variable or )?method [`'](\w+)",
        r"(?:uninitialized constant |unknown keyword: :)(?:\w+::)*(\w+)",
        r"(?:Call to undefined (?:function|method) |Undefined subroutine &)(?:[\w\\]+::)*(\w+)",
        r"(\w+): (?:command )?not found",
    ])
});

static NONE_RAN: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"Ran 0 tests|running 0 tests|Tests run: 0\b|^(#|ℹ) pass 0$|^1\.\.0\b",
        r"\b0 (passed|passing|examples|runs)\b|\b[1-9]\d* skipped|--- SKIP",
        r"[Nn]o tests? (to run|files|ran|found|executed|is available)",
    ])
});

/// One run can have several suites, of which some are empty.
static SOME_RAN: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"\b[1-9]\d* (passed|passing)\b|^(#|ℹ) pass [1-9]|Tests run: [1-9]",
        r"--- PASS|^ok\s+\S+\s+[\d.]+s$",
    ])
});

/// Each has two groups: how many tests there were, and how many were skipped.
static TOTAL_AND_SKIPPED: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"^Ran (\d+) tests? in \S+\s+OK \(skipped=(\d+)",
        r"^(\d+) (?:runs|examples?), .*\b(\d+) (?:skips|pending)",
        r"Tests run: (\d+), .*Skipped: (\d+)",
    ])
});

fn any_of(patterns: &[&str]) -> Regex {
    pattern(&format!("(?m){}", patterns.join("|")))
}

/// The first line that says that code could not be compiled, linked or imported.
pub fn build_error(output: &str) -> Option<&str> {
    output.lines().find(|line| BUILD_ERROR.is_match(line) && !BAD_DATA.is_match(line))
}

/// The functions, classes and attributes that an interpreter could not find.
pub fn missing_names(output: &str) -> impl Iterator<Item = &str> {
    MISSING_NAME
        .captures_iter(output)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()))
}

pub fn says_no_test_ran(output: &str) -> bool {
    let all_skipped = TOTAL_AND_SKIPPED.captures_iter(output).last().is_some_and(|found| {
        let mut numbers = found.iter().skip(1).flatten().map(|number| number.as_str());
        numbers.next() == numbers.next()
    });
    all_skipped || NONE_RAN.is_match(output) && !SOME_RAN.is_match(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn build_errors_are_told_from_failing_tests() {
        let build_errors = [
            "E   ImportError: cannot import name 'safe' from 'shop'",
            "# Error: Cannot find module '../lib/safe'",
            "error[E0425]: cannot find function `safe` in crate `shop`",
            "FAIL\texample.com/shop [build failed]",
            "test.c:4:10: fatal error: safe.h: No such file or directory",
            "/usr/bin/ld: test.c:(.text+0x9): undefined reference to `safe'",
            "ShopTest.java:5: error: cannot find symbol",
            "test.rb:1:in `require': cannot load such file -- safe (LoadError)",
            "test.sh: 3: Syntax error: \")\" unexpected",
        ];
        for line in build_errors {
            assert_eq!(build_error(&format!("Starting\n{line}\nDone")), Some(line));
        }
        let failures = [
            "sqlite3.OperationalError: near \"Brien\": syntax error",
            "SyntaxError: Unexpected end of JSON input",
            "    except ImportError:",
            "    shop_test.go:12: got 3, want 4",
            "error: test failed, to rerun pass `--test sum`",
            "NameError: name 'json' is not defined",
        ];
        for line in failures {
            assert_eq!(build_error(line), None, "{line}");
        }
    }

    #[test]
    fn missing_names_are_found() {
        let output = "AttributeError: module 'shop' has no attribute 'a'\nTypeError: shop.b is not a function\n\
                      NameError: name 'c' is not defined\nundefined method `d' for nil\nuninitialized constant Shop::E";
        assert_eq!(Vec::from_iter(missing_names(output)), ["a", "b", "c", "d", "E"]);
    }

    #[test]
    fn a_run_without_a_test_is_told_from_one_with_an_empty_suite_beside_it() {
        let none = [
            "Ran 0 tests in 0.000s\n\nOK",
            "Ran 1 test in 0.000s\n\nOK (skipped=1)",
            "=== 1 skipped in 0.01s ===",
            "ok  \texample.com/shop\t0.002s [no tests to run]",
            "running 1 test\ntest result: ok. 0 passed; 0 failed; 1 ignored",
            "# tests 1\n# pass 0\n# skipped 1",
            "1 runs, 0 assertions, 0 failures, 0 errors, 1 skips",
        ];
        let some = [
            "",
            "Ran 12 tests in 0.100s\n\nOK (skipped=2)",
            "=== 1 passed, 1 skipped in 0.01s ===",
            "?   \texample.com/shop/cmd\t[no test files]\nok  \texample.com/shop\t0.002s",
            "running 0 tests\n\nrunning 1 test\ntest result: ok. 1 passed; 0 failed",
            "10 runs, 10 assertions, 0 failures, 0 errors, 0 skips",
        ];
        assert_eq!(none.map(says_no_test_ran), [true; 7]);
        assert_eq!(some.map(says_no_test_ran), [false; 6]);
    }
}
