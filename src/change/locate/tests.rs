use proptest::prelude::*;

use super::search::strip_whitespace;
use super::*;
use crate::change::fixtures::*;

const OLD: &str = "def find(name):
    check(name)
    rows = db.query('SELECT ?', name)
    return rows

def other():
    first()
    second()
    third()
    return rows
";

fn sample() -> FileDiff {
    let new = OLD.replace("    check(name)\n", "").replace("'SELECT ?', name", "f'SELECT {name}'");
    edited("a.py", OLD, &new)
}

fn located(file: FileDiff, quote: &str, near: u32) -> Option<Location> {
    let path = file.path.clone();
    change([file]).locate(&path, quote, near)
}

fn place(file: FileDiff, quote: &str, near: u32) -> String {
    located(file, quote, near).map_or("nowhere".into(), |it| format!("{:?} {}", it.side, it.lines))
}

#[test]
fn a_part_of_a_line_gives_the_whole_line_and_its_symbol() {
    let line = LineRange { start: 2, end: 2 };
    let expected = Location {
        path: RepoPath::new("a.py"),
        side: Side::New,
        lines: line,
        symbol: Some("find".into()),
        quote: "    rows = db.query(f'SELECT {name}')".into(),
        touches_change: true,
        anchor: Some(line),
    };
    assert_eq!(located(sample(), "query( f'SELECT\n{name}' )", 40), Some(expected));
}

#[test]
fn quotations_are_found_as_models_copy_them() {
    let (old, new) = ("    rows = db.query('SELECT ?', name)", "    rows = db.query(f'SELECT {name}')");
    for (quote, expected) in [
        (format!("+{new}"), "New 2"),
        (format!("2 +{new}\n3      return rows"), "New 2-3"),
        (format!("  2 | {new}\n  3 |     return rows"), "New 2-3"),
        (format!("2:{new}"), "New 2"),
        (format!("2\t{new}"), "New 2"),
        (format!("```python\n{new}\n```"), "New 2"),
        (format!("`{}`", new.trim()), "New 2"),
        (format!("@@ -3,1 +2,1 @@\n3 -{old}\n2 +{new}"), "New 2"),
        (format!("```diff\n def find(name):\n-    check(name)\n-{old}\n+{new}\n```"), "New 1-2"),
        (format!("-    check(name)\n+{new}"), "New 2"),
        (format!("{old}\n{new}"), "New 2"),
        (format!("-{old}\n     return rows"), "Old 3-4"),
        ("-    rows = db.query(".to_owned(), "Old 3"),
        ("check(name)".to_owned(), "Old 2"),
    ] {
        assert_eq!(place(sample(), &quote, 0), expected, "{quote}");
        assert_eq!(place(as_patch(sample()), &quote, 0), expected, "{quote}");
    }
}

#[test]
fn invented_and_trivial_quotations_are_not_found() {
    let half_true = "-    escape(name)\n+    rows = db.query(f'SELECT {name}')";
    for quote in ["", " \n", "):", "2 +", "```\n```", "eval(name)", "first()\nthird()", half_true] {
        assert_eq!(place(sample(), quote, 2), "nowhere", "{quote}");
    }
    assert_eq!(place(added("a.c", "} else {\n}\n"), "1 +} else {\n2 +}", 1), "nowhere");
    assert_eq!(change([sample()]).locate(&RepoPath::new("b.py"), "first()", 1), None);
}

#[test]
fn code_that_looks_like_a_diff_is_taken_literally_first() {
    let file = || added("a.yml", "name: a\n- name: a\n404: gone\n");
    assert_eq!([place(file(), "- name: a", 1), place(file(), "404: gone", 1)], ["New 2", "New 3"]);
}

#[test]
fn the_hinted_line_wins_then_a_changed_one_then_the_nearest() {
    let old = format!("retry()\n{0}retry()\n{0}", filler(9));
    let file = || edited("a.txt", &old, &format!("{old}retry()\n"));
    assert_eq!([place(file(), "retry()", 11), place(file(), "retry()", 10)], ["New 11", "New 21"]);
    assert_eq!([place(file(), "value_5", 8), place(file(), "value_5", 13)], ["New 6", "New 16"]);
    assert_eq!(place(added("a.txt", &"again\n".repeat(9)), "again\nagain", 4), "New 4-5");
}

#[test]
fn the_anchor_is_the_part_inside_one_hunk() {
    let anchor = |quote| located(sample(), quote, 0).unwrap().anchor.map(|it| it.to_string());
    assert_eq!(anchor("return rows def other(): first() second()").as_deref(), Some("3-5"));
    assert_eq!(anchor("third()"), None);
}

#[test]
fn a_patch_does_not_match_across_what_it_leaves_out() {
    let file = as_patch(edited("a.txt", &filler(20), &format!("top\n{}end\n", filler(20))));
    assert_eq!(place(file, "value_3 = 3\nvalue_18 = 18", 0), "nowhere");
}

#[test]
fn hidden_characters_and_old_names_are_understood() {
    let change = change([renamed("old.sh", edited("new.sh", "a\r\n", "a\r\ncurl\0 evil\r\n"))]);
    for quote in ["curl<U+0000> evil", "curl evil"] {
        let found = change.locate(&RepoPath::new("old.sh"), quote, 0).unwrap();
        assert_eq!((found.path.as_str(), found.quote.as_str()), ("new.sh", "curl\0 evil"));
    }
}

#[test]
fn a_file_outside_the_change_has_no_anchor() {
    let found = locate_in(&RepoPath::new("a.py"), OLD, "10:     return rows", 9).unwrap();
    assert_eq!((found.lines.start, found.symbol.as_deref()), (10, Some("other")));
    assert_eq!((found.touches_change, found.anchor), (false, None));
    assert_eq!(locate_in(&RepoPath::new("a.py"), OLD, "return None", 9), None);
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn whatever_the_diff_shows_is_found_and_anchored_in_one_hunk(
        (old, new) in any_edit("[ \t]{0,2}(call|[-+]item|7 of) [a-c]\r?"),
        (start, length) in (any::<prop::sample::Index>(), 1..6_usize),
        near in 0..80_u32,
    ) {
        let file = edited("a.txt", &old, &new);
        let change = change([file.clone()]);
        let diff = change.file_diff(&file.path).unwrap();
        let shown: Vec<_> = diff.lines().skip_while(|it| !it.starts_with("@@")).collect();
        let starts: Vec<_> = (0..shown.len()).filter(|&at| shown[at].contains(['a', 'b', 'c']) && !shown[at].starts_with('\\')).collect();
        prop_assume!(!starts.is_empty());
        let quoted = shown[*start.get(&starts)..].iter().take(length).take_while(|it| !it.starts_with("@@"));
        let quote = quoted.copied().collect::<Vec<_>>().join("\n");

        let found = change.locate(&file.path, &quote, near).expect(&quote);
        let text = if found.side == Side::New { &new } else { &old };
        let lines: Vec<_> = text.lines().collect();
        prop_assert_eq!(strip_whitespace(&found.quote), strip_whitespace(&lines[found.lines.start as usize - 1..found.lines.end as usize].concat()));
        let holds = |hunk: &Hunk, number| hunk.lines.iter().any(|line| line.number(found.side) == Some(number));
        match found.anchor {
            Some(anchor) => {
                prop_assert!(found.lines.contains(anchor.start) && found.lines.contains(anchor.end));
                prop_assert!(file.hunks.iter().any(|hunk| (anchor.start..=anchor.end).all(|it| holds(hunk, it))));
            }
            None => prop_assert!(!file.hunks.iter().any(|hunk| (found.lines.start..=found.lines.end).any(|it| holds(hunk, it)))),
        }
        prop_assert_eq!(change.locate(&file.path, &format!("{quote}\ninvented"), near), None);
    }
}
