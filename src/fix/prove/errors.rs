//! Recognises the output of a test that failed before it reached the code under test.

use std::sync::LazyLock;

use regex::Regex;

use crate::domain::text::pattern;

const MAX_NAME_BYTES: usize = 200;
const MAX_NAMES: usize = 100;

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

/// Parsing bad data at run time throws a SyntaxError too.
static BAD_DATA: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&["SyntaxError.*(JSON|Invalid regular expression|BigInt)", r#"File "<(unknown|string)>""#])
});

/// Each has one group: the name. A missing attribute of a null value is a defect like any other, and is left out.
static UNUSABLE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    any_of(&[
        r"'NoneType' object has no attribute|undefined method \S+ for nil",
        r"(?:has no attribute|does not have the attribute|unexpected keyword argument) '(\w+)'",
        r"(\w+)\(\) (?:takes|missing) .*positional argument",
        r"(\w+)[)']? is not (?:a function|a constructor|defined)",
        r"(?:undefined|undefined local variable or|private|protected) method [`'](\w+)",
        r"wrong number of arguments .*\n.*:in [`'](?:[\w:]+[#.])?(\w+)",
        r"(?:uninitialized constant |unknown keyword: :)(?:\w+::)*(\w+)",
        r"(?:Call to undefined (?:function|method) |Undefined subroutine &)(?:[\w\\]+::)*(\w+)",
        r"(\w+): (?:command )?not found",
    ])
});

fn any_of(patterns: &[&str]) -> Regex {
    pattern(&format!("(?m){}", patterns.join("|")))
}

/// The first line that says that code could not be compiled, linked or imported.
pub fn build_error(output: &str) -> Option<&str> {
    let parses_bad_data = BAD_DATA.is_match(output);
    output
        .lines()
        .find(|line| BUILD_ERROR.is_match(line) && !(parses_bad_data && line.contains("SyntaxError")))
}

/// The functions, classes and attributes that an interpreter could not find, or could not call in that way.
pub fn unusable_names(output: &str) -> impl Iterator<Item = &str> {
    let names = UNUSABLE_NAME
        .captures_iter(output)
        .filter_map(|found| Some(found.iter().skip(1).flatten().next()?.as_str()));
    names.filter(|name| name.len() <= MAX_NAME_BYTES).take(MAX_NAMES)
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
            "E     File \"<unknown>\", line 0\nE   SyntaxError: invalid syntax",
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
    fn unusable_names_are_found() {
        let output = "AttributeError: module 'shop' has no attribute 'a'\nTypeError: shop.b is not a function\n\
                      TypeError: c() takes 2 positional arguments but 3 were given\nprivate method `d' called for Shop\n\
                      uninitialized constant Shop::E\nwrong number of arguments (given 3, expected 2)\n  shop.rb:2:in `f'\n\
                      'NoneType' object has no attribute 'strip'\nundefined method `size' for nil:NilClass";
        assert_eq!(Vec::from_iter(unusable_names(output)), ["a", "b", "c", "d", "E", "f"]);
    }
}
