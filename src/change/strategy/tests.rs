use super::*;
use crate::change::fixtures::*;
use crate::domain::FileDiff;

fn plan(files: impl IntoIterator<Item = FileDiff>) -> Plan {
    let change = change(files);
    let plan = change.plan(&all_items(&change));
    if plan.strategy == Strategy::Msal {
        let mut assigned: Vec<_> = plan.modules.iter().flat_map(|module| module.items.clone()).collect();
        assigned.sort();
        assert_eq!(assigned, all_items(&change));
    }
    plan
}

fn strategy(files: impl IntoIterator<Item = FileDiff>) -> Strategy {
    plan(files).strategy
}

fn modules(files: impl IntoIterator<Item = FileDiff>) -> Vec<String> {
    plan(files).modules.iter().map(|module| format!("{} {}", module.name, module.lines)).collect()
}

fn sized(path: &str, lines: usize) -> FileDiff {
    added(path, &filler(lines))
}

/// A file in `folder` that defines three functions, and calls those of the folders in `uses`.
fn code(folder: &str, lines: usize, uses: &[&str]) -> FileDiff {
    let three =
        |form: &str, of: &str| (1..=3).map(|n| form.replace('_', &format!("{of}_{n}"))).collect::<String>();
    let text =
        three("def _(): ...\n", folder) + &uses.iter().map(|used| three("_()\n", used)).collect::<String>();
    added(&format!("{folder}/code.py"), &(filler(lines - text.lines().count()) + &text))
}

#[test]
fn the_borders_of_lines_are_exact() {
    let with_modules = |lines: usize| plan([sized("a/a.txt", 1_000), sized("b/b.txt", lines - 1_000)]);
    let strategies = [1_999, 2_000, 2_001].map(|lines| with_modules(lines).strategy);
    assert_eq!(strategies, [Strategy::Standard, Strategy::Focused, Strategy::Msal]);
    assert_eq!(
        with_modules(2_001).reason,
        "2001 changed lines in 2 files: over 2000 lines, in 2 independent modules"
    );
}

#[test]
fn the_border_of_files_is_exact_and_counts_only_the_items_asked_for() {
    let change = change((0..11).map(|name| sized(&format!("{name}/a.txt"), 1)));
    let items = all_items(&change);
    assert_eq!(change.plan(&items).strategy, Strategy::Focused);
    assert_eq!(change.plan(&items[1..]).strategy, Strategy::Standard);
}

#[test]
fn one_body_of_code_is_not_modules() {
    for other in ["a/b.txt", "tests/a.txt", "docs/a.md", ".github/workflows/a.yml"] {
        assert_eq!(strategy([sized("a/a.txt", 1_500), sized(other, 1_500)]), Strategy::Focused, "{other}");
    }
    assert_eq!(strategy([sized("a/a.txt", 2_500), sized("b/b.txt", 199)]), Strategy::Focused);
}

#[test]
fn modules_follow_packages_and_folders() {
    let packages = [
        sized("services/billing/api/a.txt", 600),
        sized("services/billing/db/a.txt", 600),
        sized("tools/lint/a.txt", 500),
        sized("tools/lint/package.json", 5),
        sized("tools/format/a.txt", 400),
        sized("README.md", 9),
    ];
    let expected = [
        "services/billing 1200",
        "tools/lint 500",
        "tools/format 400",
        "other files 9",
        "CI and packaging 5",
    ];
    assert_eq!(modules(packages), expected);

    let deep = ["a", "b"].map(|name| sized(&format!("src/main/java/io/acme/{name}/A.txt"), 1_100));
    assert_eq!(modules(deep), ["src/main/java/io/acme/a 1100", "src/main/java/io/acme/b 1100"]);
}

#[test]
fn folders_that_lean_on_each_other_are_joined() {
    let entangled = || [code("cart", 1_100, &["price"]), code("price", 1_000, &["cart"])];
    assert_eq!(strategy(entangled()), Strategy::Focused);
    assert_eq!(
        modules(entangled().into_iter().chain([code("mail", 300, &[])])),
        ["cart + price 2100", "mail 300"]
    );
    assert_eq!(strategy([code("cart", 1_100, &["price"]), code("price", 1_000, &[])]), Strategy::Focused);
}

#[test]
fn a_shared_helper_welds_nothing() {
    let with_helper =
        |helper| modules([code("cart", 1_100, &["util"]), code("mail", 1_000, &["util"]), helper]);
    assert_eq!(with_helper(code("util", 300, &[])), ["cart 1100", "mail 1000", "util 300"]);
    assert_eq!(with_helper(code("util", 20, &[])), ["cart 1100", "mail 1000", "other files 20"]);
    assert_eq!(with_helper(code("util", 20, &["cart", "mail"])).len(), 2);
}

#[test]
fn a_program_does_not_weld_its_libraries() {
    let files = [code("cart", 1_000, &[]), code("mail", 900, &[]), code("shop", 300, &["cart", "mail"])];
    assert_eq!(modules(files), ["cart 1000", "mail 900", "shop 300"]);
}

#[test]
fn tests_go_with_the_module_that_they_use() {
    let files = [code("cart", 1_000, &[]), code("mail", 1_000, &[]), code("tests", 50, &["mail"])];
    assert_eq!(modules(files), ["mail 1050", "cart 1000"]);
}

#[test]
fn risky_code_comes_first_and_tests_and_docs_last() {
    let files = [
        added("z/LoginForm.py", "def one(): ...\ndef two(): ...\n"),
        added("y/users.py", "checkPassword(user.SESSION_ID)\n"),
        added("x/parsers/csv.py", "a\n"),
        added("w/pool.go", "var a sync.Mutex\n"),
        added("v/migrations/0001.py", "a\n"),
        added(".github/workflows/ci.yml", "a\n"),
        added("u/author.py", "lock = 1\n"),
        added("tests/test_auth.py", "a\n"),
        added("docs/auth.md", "a\n"),
    ];
    let change = change(files.clone());
    let ordered = change.by_risk(&all_items(&change));
    let mut paths: Vec<_> = ordered.iter().map(|&id| &change.manifest().item(id).unwrap().path).collect();
    assert_eq!(paths.len(), change.manifest().items.len());
    paths.dedup();
    assert_eq!(paths, files.iter().map(|file| &file.path).collect::<Vec<_>>());
}
