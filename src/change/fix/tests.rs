use crate::change::fixtures::*;
use crate::domain::{Encoding, FileDiff};

fn fix(file: FileDiff, quote: &str, replacement: &str) -> Option<String> {
    let change = change([file.clone()]);
    change.checked_fix(&change.locate(&file.path, quote, 0).unwrap(), replacement)
}

#[test]
fn a_fix_must_change_something_and_still_parse() {
    let fix = |replacement| fix(added("a.py", "def f():\n    a = 1\n    b = 2\n"), "a = 1", replacement);
    assert_eq!(fix("    a = 3\n").as_deref(), Some("    a = 3"));
    assert_eq!(fix("```py\n    a = 3\n```").as_deref(), Some("    a = 3"));
    assert_eq!(fix("").as_deref(), Some(""));
    for replacement in ["    a = 1", "    a = 1\r\n", "    a = (3", "a = 3"] {
        assert_eq!(fix(replacement), None, "{replacement}");
    }
}

#[test]
fn a_fix_takes_the_file_s_line_endings() {
    let fixed = fix(added("a.js", "one();\r\ntwo();"), "two()", "a();\nb();");
    assert_eq!(fixed.as_deref(), Some("a();\r\nb();"));
}

#[test]
fn a_fix_needs_new_lines_inside_one_hunk() {
    let file = || edited("a.py", &filler(20), &filler(20).replace("value_1 = 1", "first = 1"));
    assert!(fix(file(), "value_4 = 4", "a = 1").is_some());
    for quote in ["value_1 = 1", "value_4 = 4 value_5 = 5", "value_9 = 9"] {
        assert_eq!(fix(file(), quote, "a = 1"), None, "{quote}");
    }
}

#[test]
fn data_is_checked_by_its_own_parser_and_the_unknown_is_refused() {
    let (json, toml) = (|| added("a.json", "{\n\"port\": 1\n}\n"), || added("a.toml", "port = 1\nb = 2\n"));
    assert!(fix(json(), "port", "\"port\": 2").is_some() && fix(toml(), "port", "port = 2").is_some());
    assert_eq!(fix(json(), "port", "\"port\": 2,"), None);
    assert_eq!(fix(toml(), "port", "b = 3"), None);
    assert_eq!(fix(added("a.json", "{\nport\n"), "port", "still broken"), None);
    assert_eq!(fix(added("a.yml", "port: 1\n"), "port", "port: 2"), None);
    assert_eq!(fix(as_patch(added("a.py", "port = 1\n")), "port", "port = 2"), None);
}

const GO: &str = "package a\n\nfunc f() {\n\tif a {\n\t\tone()\n\t\ttwo()\n\t}\n}\n";

#[test]
fn a_fix_takes_the_file_s_indentation() {
    let fix = |quote, replacement| fix(added("a.go", GO), quote, replacement);
    for replacement in ["\t\tb()", "        b()", "    b()", "                b()", "b()"] {
        assert_eq!(fix("one()", replacement).as_deref(), Some("\t\tb()"), "{replacement}");
    }
    for replacement in
        ["        if b {\n            c()\n        }", "if b {\n    c()\n}", "if b {\n\t\t\tc()\n\t\t}"]
    {
        let fixed = fix("one()", replacement);
        assert_eq!(fixed.as_deref(), Some("\t\tif b {\n\t\t\tc()\n\t\t}"), "{replacement}");
    }
    assert_eq!(fix("one() two()", "\t\tone()\n        b()").as_deref(), Some("\t\tone()\n\t\tb()"));
    assert_eq!(fix("one() two()", "        b()\n\t\ttwo()").as_deref(), Some("\t\tb()\n\t\ttwo()"));
    assert_eq!(fix("one()", "        one()"), None);
}

#[test]
fn tabs_become_spaces_in_a_file_that_has_spaces() {
    let file = added("a.py", "def f():\n  if a:\n    one()\n");
    assert_eq!(fix(file, "one()", "\t\tif b:\n\t\t\tc()").as_deref(), Some("    if b:\n      c()"));
}

#[test]
fn python_loses_its_indentation_only_if_that_is_the_whole_fix() {
    let fix = |replacement| fix(added("a.py", "if a:\n    one()\n    two(0)\n"), "two(0)", replacement);
    assert_eq!((fix("two(0)").as_deref(), fix("two(1)")), (Some("two(0)"), None));
}

#[test]
fn the_inside_of_a_string_is_never_reindented() {
    let fix = |replacement| fix(added("a.go", GO), "one()", replacement);
    assert_eq!(fix("\t\tb(`\n    c`)").as_deref(), Some("\t\tb(`\n    c`)"));
    assert_eq!(fix("        b(`\n    c`)"), None);
}

#[test]
fn no_fix_is_offered_where_it_could_change_other_bytes() {
    let fix = |file| fix(file, "one()", "two()");
    assert!(fix(added("a.js", "// é\none()\n")).is_some());
    for encoding in [Encoding::Utf16, Encoding::Other, Encoding::Binary] {
        assert_eq!(fix(FileDiff { new_encoding: Some(encoding), ..added("a.js", "// é\none()\n") }), None);
    }
    let long_line = format!("one(); {}\n", "a();".repeat(1000));
    for text in [
        "\u{feff}a()\none()\n",
        "a()\r\none()\n",
        "a()\rb()\none()\n",
        "// \0\none()\n",
        "one() // \u{200b}\n",
        &long_line,
    ] {
        assert_eq!(fix(added("a.js", text)), None, "{text:?}");
    }
}
