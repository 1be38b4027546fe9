use std::collections::BTreeSet;

use super::Extent;
use crate::change::Change;
use crate::change::fixtures::*;

fn sweeps(change: &Change) -> Vec<Vec<String>> {
    let sweeps = change.sweeps(&change.portion(&all_items(change)));
    sweeps.iter().map(|sweep| sweep.paths().iter().map(ToString::to_string).collect()).collect()
}

fn surroundings(path: &str, old: &str, new: &str) -> (Extent, String) {
    let change = change([edited(path, old, new)]);
    let portion = change.portion(&all_items(&change));
    let (path, lines) = portion.lines_by_file().remove(0);
    let extent = change.usual_extent(path, &lines);
    (extent, change.surroundings(path, &lines, extent).unwrap_or_default())
}

fn code_of_last_item(path: &str, new: &str) -> String {
    change([edited(path, &new.replace("edited", "old"), new)]).code_of_items().pop().unwrap().code
}

#[test]
fn a_file_is_swept_with_the_one_that_it_uses() {
    let change = change([
        added("a/one.py", &filler(300)),
        added("a/two.py", &format!("def transfer():\n    pass\n{}", filler(300))),
        added("z/caller.py", "transfer()\n"),
    ]);

    assert_eq!(sweeps(&change), [vec!["a/one.py"], vec!["a/two.py", "z/caller.py"]]);
}

#[test]
fn a_long_file_is_cut_into_sweeps_that_show_each_line_once() {
    let change = change([added("a.py", &filler(1700))]);

    let sweeps = change.sweeps(&change.portion(&all_items(&change)));

    assert!(sweeps.len() <= 5 && sweeps.iter().all(|sweep| sweep.changed_lines() <= 500));
    let lines = sweeps.iter().flat_map(|sweep| sweep.lines_by_file().remove(0).1);
    let numbers: Vec<_> = lines.filter(|line| line.is_changed()).map(|line| line.number()).collect();
    assert_eq!((numbers.len(), numbers.iter().collect::<BTreeSet<_>>().len()), (1700, 1700));
}

#[test]
fn a_file_is_shown_whole_if_it_is_small_or_much_changed() {
    let edit =
        |lines: usize, from: &str| surroundings("a.py", &filler(lines), &filler(lines).replace(from, "x = "));

    let (extent, small) = edit(100, "value_5 = ");
    assert!(extent == Extent::WholeFile && small.contains("100 value_100 = 100"));
    let (extent, long) = edit(600, "value_50 = ");
    assert!(extent == Extent::Definitions && long.contains("value_56 ") && !long.contains("value_57 "));
    assert_eq!(edit(900, " = ").0, Extent::WholeFile);
}

#[test]
fn a_long_function_is_shown_by_its_heading_and_the_lines_near_the_change() {
    let old = format!("def long(argument):\n{}", filler(600).replace("value", "    value"));

    let (_, shown) = surroundings("a.py", &old, &old.replace("value_300 = ", "changed = "));

    assert!(shown.contains("1 def long(argument):") && shown.contains("value_280 "), "{shown}");
    assert!(!shown.contains("value_279 "));
}

#[test]
fn an_items_code_is_its_definition_with_the_heading_of_its_owner() {
    let class = "@admin\nclass A:\n    size = 1\n    def f(self):\n        edited()\n    def g(self):\n        pass\n";
    assert_eq!(code_of_last_item("a.py", class), "@admin\nclass A:\n    def f(self):\n        edited()");

    let script = "set -e\nwipe() {\n  check\n\n  edited\n}\nother() {\n  true\n}\n";
    assert_eq!(code_of_last_item("a.sh", script), "wipe() {\n  check\n  edited");
    let class = format!("class A {{\n  fun f() {{\n    edited\n  }}\n{}}}\n", "  val other = 1\n".repeat(90));
    assert_eq!(code_of_last_item("a.kt", &class), "  fun f() {\n    edited");
    assert_eq!(code_of_last_item("package.json", "{\n  \"edited\": 1\n}\n"), "");
    assert_eq!(code_of_last_item("a.md", "One\n  edited\n"), "");
}
