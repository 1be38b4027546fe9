use insta::assert_snapshot;
use proptest::prelude::*;

use super::*;
use crate::change::fixtures::*;
use crate::domain::{FileDiff, FileMode};

fn whole(files: impl IntoIterator<Item = FileDiff>) -> Portion {
    let change = change(files);
    change.portion(&all_items(&change))
}

/// Each file's numbered lines, with the parts of a line that was cut put together again.
fn numbered_lines(portions: &[Portion]) -> Vec<(String, String)> {
    let (mut lines, mut file) = (Vec::<(String, String)>::new(), String::new());
    for line in portions.iter().map(Portion::diff).collect::<String>().lines() {
        if line.starts_with("diff --git") {
            file = line.to_owned();
        } else if line.starts_with(|c: char| c.is_ascii_digit()) {
            let (label, text) = line.split_at(line.find(' ').unwrap() + 2);
            match lines.last_mut().filter(|last| last.0 == format!("{file} {label}")) {
                Some(last) => last.1 += text,
                None => lines.push((format!("{file} {label}"), text.to_owned())),
            }
        }
    }
    lines
}

fn function(name: &str, lines: usize) -> String {
    format!("def {name}():\n{}", filler(lines).replace("value", "    value"))
}

#[test]
fn the_diff_has_headers_numbers_and_signs() {
    let portion = whole([
        edited("a.txt", &filler(12), &filler(12).replace("value_2 = 2\n", "").replace("= 12\n", "= 13")),
        renamed(
            "old name.sh",
            FileDiff { new_mode: Some(FileMode::Executable), ..edited("b.sh", "a\n", "a\n") },
        ),
        deleted("c.txt", "gone\n"),
        FileDiff { new_mode: Some(FileMode::Symlink), ..added("d", "/etc/passwd") },
        edited("e.txt", "a\r\n", "b\r\n"),
        edited("f\n.txt", "a\n", "a\r\n\0\u{1b}[2J\u{202e}\tb\n"),
    ]);
    assert_snapshot!(portion.diff(), @r"
    diff --git a/a.txt b/a.txt
    @@ -1,5 +1,4 @@
    1  value_1 = 1
    2 -value_2 = 2
    2  value_3 = 3
    3  value_4 = 4
    4  value_5 = 5
    @@ -9,4 +8,4 @@
    8  value_9 = 9
    9  value_10 = 10
    10  value_11 = 11
    12 -value_12 = 12
    11 +value_12 = 13
    \ No newline at end of file
    diff --git a/old name.sh b/b.sh
    old mode 100644
    new mode 100755 (executable)
    rename from old name.sh
    rename to b.sh
    diff --git a/c.txt b/c.txt
    deleted file mode 100644
    @@ -1,1 +0,0 @@
    1 -gone
    diff --git a/d b/d
    new file mode 120000 (symbolic link)
    @@ -0,0 +1,1 @@
    1 +/etc/passwd
    \ No newline at end of file
    diff --git a/e.txt b/e.txt
    line endings CRLF
    @@ -1,1 +1,1 @@
    1 -a
    1 +b
    diff --git a/f\n.txt b/f\n.txt
    @@ -1,1 +1,2 @@
    1 -a
    1 +a<U+000D>
    2 +<U+0000><U+001B>[2J<U+202E>	b
    ");
}

#[test]
fn a_portion_shows_its_own_items_in_the_order_given() {
    let old = "def one():\n    return 1\ndef two():\n    return 2\n";
    let change = change([edited("a.py", old, &old.replace("return", "yield")), added("b.txt", "b\n")]);
    let portion = change.portion(&[4, 3, 3, 99, 0].map(ItemId));

    assert_eq!(portion.items(), [4, 3].map(ItemId));
    assert_eq!(portion.paths(), ["b.txt", "a.py"].map(RepoPath::new));
    assert!(
        portion.diff().ends_with("b/a.py\n@@ -3,2 +3,2 @@\n3  def two():\n4 -    return 2\n4 +    yield 2\n")
    );
    assert_eq!(portion.size(), portion.diff().len() + "[M4] b.txt\n[M3] a.py :: two\n".len());
    assert_eq!(change.file_diff(&RepoPath::new("a.py")), Some(change.portion(&[1, 2, 3].map(ItemId)).diff()));
    assert_eq!(change.file_diff(&RepoPath::new("c.py")), None);
}

#[test]
fn small_files_are_packed_and_stay_whole() {
    let portions = whole((0..9).map(|name| added(&format!("{name}.txt"), &filler(13)))).split(1024);
    assert_eq!(portions.iter().map(|it| it.paths().len()).collect::<Vec<_>>(), [3, 3, 3]);
}

#[test]
fn a_large_file_is_cut_between_its_definitions() {
    let text: String = (0..6).map(|name| function(&format!("f{name}"), 15) + "\n").collect();
    let portions = whole([added("a.py", &text)]).split(1024);
    let definitions =
        |it: &Portion| it.items().iter().map(|id| id.0).filter(|&id| id > 1).collect::<Vec<_>>();
    assert_eq!(portions.iter().map(definitions).collect::<Vec<_>>(), [[2, 3], [4, 5], [6, 7]]);
}

#[test]
fn a_large_item_is_cut_between_its_hunks() {
    let old = function("f", 200);
    let portions = whole([edited("a.py", &old, &old.replace("5 = ", "5 += "))]).split(1024);
    assert!(portions.len() > 1);
    for portion in &portions {
        assert!(portion.items().contains(&ItemId(2)));
        assert!(portion.diff().lines().filter(|it| it.starts_with("@@")).all(|it| it.ends_with(",7 @@")));
    }
    assert_eq!(portions.iter().filter(|it| it.items().contains(&ItemId(1))).count(), 1);
}

#[test]
fn one_enormous_line_is_cut_too() {
    let portion = whole([added("a.txt", &"aé\0字".repeat(5_000))]);
    let portions = portion.split(1024);
    assert!(portions.iter().all(|it| it.size() <= 1024 && it.items() == [ItemId(1)]));
    assert!(portions.len() < portion.size() / 850);
    assert_eq!(numbered_lines(&portions), numbered_lines(&[portion]));
}

#[test]
fn a_path_longer_than_the_bound_still_loses_nothing() {
    let portion = whole([added(&"a".repeat(2_000), &filler(3))]);
    assert_eq!(numbered_lines(&portion.split(1024)), numbered_lines(&[portion]));
}

fn any_line() -> impl Strategy<Value = String> {
    prop_oneof![
        20 => "    [a-c]{1,20} = 1",
        5 => "def [a-z]{1,30}\\(\\): pass".prop_map(|line| line.replace(" pass", "\n    pass")),
        2 => Just(String::new()),
        1 => ("[a é\\x00]{1,4}", 1..600_usize).prop_map(|(unit, times)| format!("    # {}", unit.repeat(times))),
    ]
}

proptest! {
    #![proptest_config(seeded(48))]

    #[test]
    fn splitting_keeps_the_bound_and_loses_nothing(
        edits in prop::collection::vec(any_edit(any_line()), 1..4),
        omitted in 2..9_u32,
        bound in 1024..3000_usize,
    ) {
        let change = change(edits.iter().enumerate().map(|(name, (old, new))| {
            edited(&format!("{name}.py"), &format!("def f():\n{old}"), &format!("def f():\n{new}"))
        }));
        let all = change.portion(&all_items(&change));
        let is_changed = |line: &&(String, String)| !line.0.ends_with(' ');
        prop_assert_eq!(numbered_lines(&[all]).iter().filter(is_changed).count(), change.lines());

        let items: Vec<_> = all_items(&change).into_iter().filter(|id| id.0 % omitted != 0).collect();
        let portion = change.portion(&items);
        let coarse = portion.split(2 * bound);
        let fine: Vec<_> = coarse.iter().flat_map(|it| it.split(bound)).collect();
        prop_assert!(coarse.iter().all(|it| it.size() <= 2 * bound) && fine.iter().all(|it| it.size() <= bound));
        prop_assert_eq!(numbered_lines(&fine), numbered_lines(&[portion]));
        for id in all_items(&change) {
            let times = fine.iter().filter(|it| it.items().contains(&id)).count();
            prop_assert_eq!(times > 0, items.contains(&id));
            prop_assert!(times <= 1 || change.manifest().item(id).unwrap().lines > 0);
        }
    }
}
