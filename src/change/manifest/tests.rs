use crate::change::fixtures::*;
use crate::domain::{FileDiff, FileMode, Group, RepoPath};

fn items(file: FileDiff) -> Vec<String> {
    let change = change([file]);
    let items = change.manifest().items.iter();
    items
        .map(|it| format!("{:?} {} {}", it.status, it.symbol.as_deref().unwrap_or("file"), it.lines))
        .collect()
}

fn item_id(file: FileDiff, symbol: Option<&str>) -> String {
    let change = change([file]);
    change.manifest().items.iter().find(|it| it.symbol.as_deref() == symbol).unwrap().patch_id.clone()
}

const CART: &str = "import os\nclass Cart:\n    size = 1\n    def add(self):\n        return 1\n    def drop(self):\n        pass\n";

#[test]
fn each_changed_line_belongs_to_the_innermost_definition() {
    let new =
        "import re\nclass Cart:\n    size = 2\n    def add(self):\n        return 2\ndef total(): ...\n";
    assert_eq!(
        items(edited("a.py", CART, new)),
        ["Modified file 2", "Modified Cart 2", "Modified Cart.add 2", "Deleted Cart.drop 2", "Added total 1"]
    );
}

#[test]
fn a_definition_that_only_loses_lines_is_modified() {
    let file = edited("a.py", "@login_required\ndef view():\n    pass\n", "def view():\n    pass\n");
    assert_eq!(items(file), ["Modified file 0", "Modified view 1"]);
}

#[test]
fn overloads_are_kept_apart() {
    let method = |kind, body| format!("  void add({kind} a) {{\n    {body}();\n  }}\n");
    let class = |methods: &[String]| format!("class A {{\n{}}}\n", methods.concat());
    let old = class(&[method("int", "one"), method("long", "two")]);
    let new = class(&[method("char", "zero"), method("int", "one"), method("long", "three")]);
    assert_eq!(items(edited("A.java", &old, &new)), ["Modified file 0", "Added A.add 3", "Modified A.add 2"]);
}

#[test]
fn what_cannot_be_parsed_falls_to_the_file() {
    let new = CART.replace("return 1", "return 2");
    assert_eq!(items(edited("a.txt", CART, &new)), ["Modified file 2"]);
    assert_eq!(items(as_patch(edited("a.py", CART, &new))), ["Modified file 2"]);
    assert_eq!(items(edited("a.py", CART, &CART.replace("return 1", "return (("))), ["Modified file 2"]);
    let link = FileDiff { new_mode: Some(FileMode::Symlink), ..added("a.py", "def a(): ...") };
    assert_eq!(items(link), ["Added file 1"]);
}

#[test]
fn files_without_lines_have_their_item() {
    assert_eq!(items(added("empty.py", "")), ["Added file 0"]);
    assert_eq!(items(renamed("old.py", edited("new.py", CART, CART))), ["Renamed file 0"]);
    assert_eq!(items(deleted("a.go", "package a\nfunc A() {}\n")), ["Deleted file 1", "Deleted A 1"]);
}

#[test]
fn the_order_of_files_does_not_matter_and_packaging_comes_last() {
    let files =
        [added("Cargo.toml", "a\n"), added("src/b.py", CART), added(".github/workflows/ci.yml", "a\n")];
    let (forward, backward) = (change(files.clone()), change(files.into_iter().rev()));
    assert_eq!(forward.manifest(), backward.manifest());
    let groups: Vec<_> = forward.manifest().items.iter().map(|item| item.group).collect();
    assert_eq!(groups, [[Group::Code; 4].as_slice(), &[Group::CiAndPackaging; 2]].concat());
    assert!(all_items(&forward).iter().map(|id| id.0).eq(1..=6));
}

#[test]
fn a_name_means_the_file_that_has_it_now() {
    let change = change([
        added("a.py", "x\n"),
        renamed("a.py", edited("b.py", CART, CART)),
        renamed("c.py", edited("d.py", "", "")),
    ]);
    let resolved = |name| change.file(&RepoPath::new(name)).map(|file| file.path.as_str());
    assert_eq!([resolved("a.py"), resolved("c.py"), resolved("e.py")], [Some("a.py"), Some("d.py"), None]);
}

const STEPS: &str = "def run():\n    one()\n    step()\n    step()\n    step()\n    two()\n";

/// `base` with a line added above its line `at`.
fn with_check(path: &str, base: &str, at: usize, line: &str) -> FileDiff {
    let mut lines: Vec<_> = base.split_inclusive('\n').collect();
    lines.insert(at - 1, line);
    edited(path, base, &lines.concat())
}

#[test]
fn patch_ids_survive_a_rebase() {
    let moved = format!("import os\ndef other():\n    pass\n{}", STEPS.replace("one()", "uno()\n    dos()"));
    for (path, symbol) in [("a.py", Some("run")), ("a.txt", None)] {
        let (before, after) =
            (with_check(path, STEPS, 5, "    check()\n"), with_check(path, &moved, 9, "    check()\n"));
        assert_eq!(change([before.clone()]).patch_id(), change([after.clone()]).patch_id());
        assert_eq!(item_id(before, symbol), item_id(after, symbol));
    }
}

#[test]
fn patch_ids_tell_every_place_and_indentation_apart() {
    for (path, symbol) in [("a.py", Some("run")), ("a.txt", None)] {
        let placed = (2..=7).map(|at| with_check(path, STEPS, at, "    check()\n"));
        let files: Vec<_> = placed.chain([with_check(path, STEPS, 7, "    check( 1)\n")]).collect();
        let distinct = |id: &dyn Fn(FileDiff) -> String| {
            files.iter().cloned().map(id).collect::<std::collections::HashSet<_>>().len()
        };
        assert_eq!(distinct(&|file| item_id(file, symbol)), files.len());
        assert_eq!(distinct(&|file| change([file]).patch_id()), files.len());
    }
    let base = "def run():\n    if a:\n        b()\n";
    let indented = |line| item_id(with_check("a.py", base, 4, line), Some("run"));
    assert_ne!(indented("    c()\n"), indented("        c()\n"));
}

#[test]
fn an_item_keeps_its_patch_id_while_its_neighbours_change() {
    let file = |first| added("a.py", &format!("{first}def two():\n    return 2\n"));
    let ids =
        ["", "def one():\n    return 1\n", "import os\n\n"].map(|first| item_id(file(first), Some("two")));
    assert_eq!([&ids[1], &ids[2]], [&ids[0]; 2]);
}

#[test]
fn the_file_s_patch_id_covers_its_name_and_mode() {
    let plain = edited("a.sh", "a\n", "b\n");
    let executable = FileDiff { new_mode: Some(FileMode::Executable), ..plain.clone() };
    for other in [executable, renamed("b.sh", plain.clone()), edited("a.sh", "a\n", "b")] {
        assert_ne!(change([plain.clone()]).patch_id(), change([other.clone()]).patch_id());
        assert_ne!(item_id(plain.clone(), None), item_id(other, None));
    }
}

fn same_change(path: &str, base: &str, one: &str, other: &str) -> bool {
    change([edited(path, base, one)]).patch_id() == change([edited(path, base, other)]).patch_id()
}

#[test]
fn the_change_s_patch_id_ignores_whitespace_that_the_language_ignores() {
    let base = "fn f() {\n    a();\n    c();\n}\n";
    let one = "fn f() {\n    a();\n    b(1, 2); // Why not.\n    c();\n}\n";
    for other in [
        "fn f() {\n    a();\n\n    b(\n        1,2\n    );  //  Why not.\n    c();\n}\n",
        "fn f()  {\n\ta();\n\tb(1, 2); // Why not.\n\tc();\n}\n\n",
        &one.replace('\n', "\r\n"),
    ] {
        assert!(same_change("a.rs", base, one, other), "{other}");
    }
    assert!(same_change("a.py", "a\n", "a\nb = f(1, 2)\n", "a\n\nb=f( 1,2 )  \n"));
    assert!(same_change("a.go", "package a\n", "package a\nvar b = 1\n", "package a\n\nvar b=1\n\n"));
    let with_reformatted =
        change([edited("a.rs", base, one), edited("b.rs", base, &base.replace("    ", "\t"))]);
    assert_eq!(with_reformatted.patch_id(), change([edited("a.rs", base, one)]).patch_id());
}

#[test]
fn the_change_s_patch_id_sees_whitespace_that_has_meaning() {
    for (path, one, other) in [
        ("a.rs", "const A: &str = \"a b\";\n", "const A: &str = \"a  b\";\n"),
        ("a.rs", "const A: char = ' ';\n", "const A: char = '\t';\n"),
        ("a.rs", "// a\nfn f() {}\n", "// a fn f() {}\n"),
        ("a.py", "if a:\n    b\n    c\n", "if a:\n    b\nc\n"),
        ("a.py", "a = '''\nb\n'''\n", "a = '''\n\nb\n'''\n"),
        ("a.js", "function f() { return a }\n", "function f() { return\na }\n"),
        ("a.js", "a = `${b} ${c}`\n", "a = `${b}${c}`\n"),
        ("a.rb", "a = <<X\n b\nX\n", "a = <<X\n  b\nX\n"),
        ("a.c", "#define F(x) x\n", "#define F (x) x\n"),
        ("a.yml", "a:\n  b: 1\n", "a:\nb: 1\n"),
        ("Makefile", "a:\n\tb\n", "a:\n b\n"),
    ] {
        assert!(!same_change(path, "", one, other), "{path}: {other}");
    }
}

/// Ledgers store these ids. If one changes, every open pull request is reviewed again.
#[test]
fn patch_ids_keep_their_released_values() {
    let files = change([
        edited("a.txt", "a\nb\n", "a\nc\n"),
        added("b.txt", "a\n"),
        deleted("c.txt", "a\n"),
        renamed("e.txt", edited("d.txt", "a\n", "a\n")),
    ]);
    let ids: Vec<_> = files.manifest().items.iter().map(|item| item.patch_id.as_str()).collect();
    assert_eq!(
        ids,
        [
            "6cbacf5d7a2dc215cb3ff596d2e5a0a9fbada0edd211dd8f644fbbff3be05a02",
            "770c2533a06c599b7e59ceaea524ba7f59ffa3a85fad976faf1b1036eaa5d2bc",
            "c59eee13ebed8c59d92634277e2ca7af7cb8e6b7ff25f1826b4f96cac4e53807",
            "9f47d108a5bc5b8eea7004e28a6c580676706b9034313ba1a210c03ed2daf9ed"
        ]
    );
    assert_eq!(files.patch_id(), "5766478f5ada728be0682e271f45839447a97d7daca9dfa2c7d294b3f84cf364");

    let code = change([edited("a.py", "def f():\n    return 1\n", "def f():\n    return 2\n")]);
    assert_eq!(code.patch_id(), "0ec65852e7503ca47ea3e7c621baf61675c0ee0f99cb8157e57a17c8e7f773c5");
    assert_eq!(code.code_of_items()[1].edits, [1258323019, 2078877160]);
}
