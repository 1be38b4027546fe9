use insta::assert_snapshot;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::change::fixtures::*;
use crate::change::{Change, Content};
use crate::domain::{Encoding, FileDiff, ItemId, RepoPath, Side, Strategy as ReviewStrategy};

fn reviewed(files: impl IntoIterator<Item = FileDiff>) -> Change {
    Change::for_review(files.into_iter().collect(), Vec::new())
}

fn diff(change: &Change) -> String {
    change.portion(&all_items(change)).diff()
}

fn rows(count: usize) -> String {
    (1..=count).map(|row| format!("{row},name {row}\n")).collect()
}

fn notebook(source: &str, run: u32) -> Value {
    let outputs = json!([{"data": {"image/png": run.to_string().repeat(50_000)}}]);
    json!({"cells": [{"cell_type": "code", "execution_count": run, "outputs": outputs, "source": [source]}]})
}

#[test]
fn large_data_is_a_count_and_a_sample() {
    let change = reviewed([deleted("users.csv", &rows(5000))]);
    assert_snapshot!(diff(&change), @r"
    diff --git a/users.csv b/users.csv
    deleted file mode 100644
    not shown: 5000 removed lines of data, except for a sample
    @@ -1,5 +0,0 @@
    1 -1,name 1
    2 -2,name 2
    3 -3,name 3
    4 -4,name 4
    5 -5,name 5
    @@ -4999,2 +0,0 @@
    4999 -4999,name 4999
    5000 -5000,name 5000
    ");
    assert_eq!(change.plan(&all_items(&change)).strategy, ReviewStrategy::Standard);
}

#[test]
fn a_summarised_item_s_patch_id_follows_what_is_not_shown() {
    let id = |change: Change| change.manifest().items[0].patch_id.clone();
    let file = |name| added("users.csv", &rows(5000).replace("name 2500", name));
    assert_ne!(id(reviewed([file("a")])), id(reviewed([file("b")])));
    assert_ne!(id(reviewed([file("a")])), id(change([file("a")])));
    assert_eq!(id(reviewed([added("a.csv", "a\n")])), id(change([added("a.csv", "a\n")])));
}

#[test]
fn many_small_data_files_are_bounded_together() {
    let change = reviewed((0..100).map(|name| added(&format!("{name}.csv"), &rows(500))));
    assert_eq!(change.manifest().summarised.len(), 95);
    assert!(diff(&change).len() < 64 * 1024);
}

#[test]
fn code_settings_and_guidance_are_shown_whole() {
    for path in
        ["a.py", "a.sql", "config.json", "data/a.yml", "AGENTS.md", ".github/a.csv", "policy.csv", "a.ipynb"]
    {
        let file = added(path, &rows(20_000));
        assert_eq!(diff(&reviewed([file.clone()])), diff(&change([file])), "{path}");
    }
    let line = "a = 1, ".repeat(10_000);
    assert!(reviewed([edited("a.js", &line, &format!("{line}b"))]).manifest().summarised.is_empty());
}

#[test]
fn every_edit_in_a_long_line_is_shown_and_can_be_quoted() {
    let old = Value::from_iter((0..20_000).map(|id| json!({"id": id, "name": "é"}))).to_string();
    let new = old.replace(":700,", ":\"first edit\",").replace(":19000,", ":\"second\",");
    for (path, end) in [("cities.json", ""), ("settings.json", ""), ("cities.json", "\n\n")] {
        let change = reviewed([edited(path, &old, &format!("{new}{end}"))]);
        let diff = diff(&change);
        assert!(diff.len() < 2000, "{diff}");
        assert!([":700,", "first edit", ":19000,", "second"].iter().all(|part| diff.contains(part)));
        let location = change.locate(&RepoPath::new(path), "1 +\"id\": \"first edit\"", 1).unwrap();
        assert_eq!(location.quote, "\"id\":\"first edit\"");
    }
}

#[test]
fn a_notebook_shows_its_source_under_the_file_s_line_numbers() {
    let path = RepoPath::new("a.ipynb");
    let file = |source| {
        edited("a.ipynb", &format!("{:#}", notebook("plot(a)", 1)), &format!("{:#}", notebook(source, 2)))
    };

    let change = reviewed([file("eval(a)")]);
    let line = change.locate(&path, "eval(a)", 0).unwrap().anchor.unwrap().start;
    assert!(diff(&change).contains(&format!("\n{line} +        \"eval(a)\"\n")));
    assert!(diff(&change).len() < 2000);
    assert_eq!(change.content_of(&path), Content::Code);

    let change = reviewed([file("plot(a)")]);
    assert!(diff(&change).contains("no cell's source changed"));
    assert_eq!(change.content_of(&path), Content::Data);
}

#[test]
fn a_notebook_on_one_line_shows_its_source_too() {
    let change =
        reviewed([edited("a.ipynb", &notebook("a", 1).to_string(), &notebook("eval(a)", 2).to_string())]);
    assert!(diff(&change).contains("1 +\"source\":[\"eval(a)\"]") && diff(&change).len() < 1000);
}

#[test]
fn output_that_becomes_source_is_shown_as_added() {
    let cell = |a: &str, b: &str| {
        format!(
            "{{\"cells\": [{{\n\"{a}\": [\n\"eval(a)\"\n],\n\"{b}\": [],\n\"id\": \"{}\"\n}}]}}\n",
            a.repeat(999)
        )
    };
    let change = reviewed([edited("a.ipynb", &cell("outputs", "source"), &cell("source", "outputs"))]);
    assert!(diff(&change).contains("\n3 +\"eval(a)\"\n"));
}

#[test]
fn converted_line_endings_are_one_sentence() {
    let old: String = (0..50).map(|name| format!("def f{name}():\n    return {name}\n")).collect();
    let crlf = old.replace('\n', "\r\n");

    let change = reviewed([edited("a.py", &old, &crlf)]);
    assert_snapshot!(diff(&change), @r"
    diff --git a/a.py b/a.py
    not shown: 100 lines whose line ending changed from LF to CRLF
    no other text changed
    @@ -1,4 +1,4 @@
    1  def f0():
    2      return 0
    3  def f1():
    4      return 1
    ");
    assert_eq!(change.manifest().items.len(), 1);
    assert_eq!(change.content_of(&RepoPath::new("a.py")), Content::LineEndings);

    let change = reviewed([edited("a.py", &crlf, &old.replace("return 30", "return -30"))]);
    assert!(diff(&change).contains("\n62 -    return 30\n62 +    return -30\n63  def f31():\n"));
    assert_eq!(change.manifest().items[1].symbol.as_deref(), Some("f30"));
    assert_eq!((change.manifest().items.len(), change.lines()), (2, 2));
    assert_eq!(change.content_of(&RepoPath::new("a.py")), Content::Code);
}

#[test]
fn line_endings_that_end_up_mixed_are_shown() {
    let change = reviewed([edited("a.sh", &filler(50), &filler(50).replacen('\n', "\r\n", 40))]);
    assert_eq!(diff(&change).matches("<U+000D>").count(), 40);
    assert_eq!(change.content_of(&RepoPath::new("a.sh")), Content::Code);
}

#[test]
fn a_converted_encoding_is_named() {
    let file = edited("a.ps1", &filler(20).replace('\n', "\r\n"), &filler(20));
    let change = reviewed([FileDiff { old_encoding: Some(Encoding::Utf16), ..file }]);
    assert_eq!(
        change.manifest().summarised[0].reason,
        "20 lines whose line ending changed from CRLF to LF and whose encoding changed from UTF-16 to UTF-8"
    );
}

#[test]
fn reindented_lines_are_shown_once_and_can_be_quoted() {
    let old = "def f():\n    load()\n    save(1)\n    close()\n    if a:\n        log()\n        stop()\n";
    let new = "def f():\n    with lock:\n        load()\n        save(2)\n        close()\n    if a:\n        log()\n    stop()\n";
    let change = reviewed([edited("a.py", old, new)]);
    assert_snapshot!(diff(&change), @r"
    diff --git a/a.py b/a.py
    lines marked ~ changed only in indentation, as their @@ line says, and are shown as they are now
    @@ -1,6 +1,7 @@ ~ indentation: 4 spaces added
    1  def f():
    2 +    with lock:
    3 ~        load()
    3 -    save(1)
    4 +        save(2)
    5 ~        close()
    6      if a:
    7          log()
    @@ -7,1 +8,1 @@ ~ indentation: 4 spaces removed
    8 ~    stop()
    ");
    assert!(change.manifest().summarised.is_empty());
    for quote in ["load()", "~        load()", "3 ~        load()", "3 ~  load()\n3 -  save(1)\n4 +  save(2)"]
    {
        let location = change.locate(&RepoPath::new("a.py"), quote, 3).unwrap();
        let found = (location.side, location.lines.start, location.touches_change);
        assert_eq!(found, (Side::New, 3, true), "{quote}");
    }
}

#[test]
fn a_line_that_moves_into_another_definition_is_shown_with_either() {
    let change =
        reviewed([edited("a.py", "def f():\n    run()\n", "class A:\n    def f():\n        run()\n")]);
    assert_eq!(change.portion(&all_items(&change)).items(), all_items(&change));
    let methods =
        change.manifest().items.iter().filter(|it| it.symbol.as_deref().is_some_and(|it| it.ends_with('f')));
    let ids: Vec<ItemId> = methods.map(|item| item.id).collect();
    assert_eq!(ids.len(), 2);
    assert!(ids.iter().all(|&id| change.portion(&[id]).diff().contains("3 ~        run()")));
}

proptest! {
    #![proptest_config(seeded(64))]

    #[test]
    fn marking_indentation_loses_no_line_and_keeps_the_bound((old, new) in any_edit("(  |\t){0,2}[a-c]{1,2}")) {
        let change = reviewed([edited("a.sh", &old, &new.replace("\na", "\n  a"))]);
        let file = &change.files()[0];
        let parts = change.portion(&all_items(&change)).split(400);
        prop_assert!(parts.iter().all(|part| part.size() <= 400));

        let mut changed = 0;
        for line in parts.iter().map(|part| part.diff()).collect::<String>().lines() {
            let Some((Ok(number), rest)) = line.split_once(' ').map(|(a, b)| (a.parse::<usize>(), b)) else { continue };
            let (sign, text) = rest.split_at(1);
            let whole = if sign == "-" { &file.old_text } else { &file.new_text };
            prop_assert_eq!(whole.as_ref().unwrap().lines().nth(number - 1), Some(text));
            changed += match sign { " " => 0, "~" => 2, _ => 1 };
        }
        prop_assert_eq!(changed, change.lines());
    }
}
