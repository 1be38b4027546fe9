use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::change::fixtures::seeded;
use crate::domain::Side;

const HUNK: &str = "@@ -1,3 +1,3 @@ fn main\n one\n\n-two\n+three\n";

fn plain(old: &str, new: &str) -> String {
    format!("--- {old}\n+++ {new}\n{HUNK}")
}

fn only(patch: &str) -> FilePatch {
    let [file] = parse(patch.as_bytes()).unwrap().files.try_into().unwrap();
    file
}

#[test]
fn names_lose_their_prefixes_quotes_and_dates() {
    for (old, new, path) in [
        ("a/src/a.py", "b/src/a.py", "src/a.py"),
        ("src/a.py", "src/a.py", "src/a.py"),
        ("a/a.py", "a/a.py", "a/a.py"),
        ("src/a.py.orig\t2026-01-02 03:04:05.0 +0100", "src/a.py\t2026-01-02 03:04:06.0 +0100", "src/a.py"),
        ("old/a b.py    2026-01-02 03:04:05", "new/a b.py    2026-01-02 03:04:06", "a b.py"),
        ("/tmp/old/src/a.py", "./src/a.py", "src/a.py"),
        ("../a.bak", "../a.py", "a.py"),
        (r#""a/caf\303\251\t\".py""#, r#""b/caf\303\251\t\".py""#, "café\t\".py"),
    ] {
        assert_eq!(only(&plain(old, new)).path.as_str(), path);
    }
    for names in ["a/x b/y z b/x b/y z", "x b/y z x b/y z", "i/x b/y z w/x b/y z"] {
        let file = only(&format!("diff --git {names}\nold mode 100644\nnew mode 100755\n"));
        assert_eq!(file.path.as_str(), "x b/y z");
    }
}

#[test]
fn a_file_dated_at_the_epoch_is_missing() {
    let file = only(
        "--- old/a\t1969-12-31 16:00:00.0 -0800\n+++ new/a\t2026-01-02 03:04:05.0 -0800\n@@ -0,0 +1 @@\n+a\n",
    );
    assert_eq!((file.path.as_str(), file.old), ("a", None));
}

#[test]
fn what_cannot_be_read_names_its_cause_and_line() {
    let good = plain("a/x", "b/x");
    for (patch, line, problem) in [
        (good.replace("+three\n", ""), 3, Problem::Truncated),
        (good.replace("-two", "[-two-]"), 6, Problem::ShortHunk),
        (format!("{good}+four\n"), 8, Problem::LongHunk),
        (format!("{good}{HUNK}"), 8, Problem::Overlap),
        (format!("{good}text\n{HUNK}"), 9, Problem::StrayHunk),
        (format!("{good}{good}"), 8, Problem::OutOfOrder),
        (format!("{good}diff --git a/y b/y\nindex 1234567..89abcde 100644\n"), 8, Problem::NoHunks),
        (
            format!("{good}diff --git a/y b/y\nnew file mode 100644\nindex 0000000..89abcde\n"),
            8,
            Problem::NoHunks,
        ),
        (format!("{good}Only in new: y\n"), 8, Problem::OnlyIn),
        (format!("{good}Submodule lib 1234567..89abcde:\n"), 8, Problem::SubmoduleLog),
        (good.replace("-1,3", "-1,99999999999"), 3, Problem::HunkHeader),
        (good.replace(" one", "\u{a0}one"), 4, Problem::NoBreakSpace),
        (format!("{good}diff\u{a0}--git a/y b/y\n"), 8, Problem::NoBreakSpace),
        ("--- a/x\n+++ b/x\n".into(), 1, Problem::NoHunks),
        ("diff --git a/x b/y\nrename from x\nrename to ../y\n".into(), 1, Problem::Name),
        ("commit 1\n\ndiff --cc x\n".into(), 3, Problem::Combined),
        ("*** x\n--- y\n***************\n*** 1 ****\n! a\n".into(), 3, Problem::ContextFormat),
        ("2c2\n< a\n---\n> b\n".into(), 1, Problem::NormalFormat),
        (good.lines().map(|line| format!("> {line}\n")).collect(), 3, Problem::Indented),
    ] {
        assert_eq!(parse(patch.as_bytes()), Err(problem.at(line)), "{patch}");
    }
    assert_eq!(parse(b" \n"), Err(PatchError::Empty));
    assert_eq!(parse(b"Hello\n"), Err(PatchError::NoPatch));
    assert_eq!(parse(b"\xFF\xFEa\0b"), Err(PatchError::Encoding));
}

#[test]
fn colour_codes_in_a_plain_patch_are_text() {
    let file = only(&plain("a/x", "b/x").replace("three", "\x1b[31mred"));
    assert_eq!(file.fragments[0].text(Side::New), b"one\n\n\x1b[31mred\n");
}

#[test]
fn a_hunk_is_found_where_it_has_moved() {
    let file = only(&plain("a/x", "b/x"));
    let texts = (b"top\r\none\r\n\r\ntwo\r\n".to_vec(), b"top\r\none\r\n\r\nthree\r\n".to_vec());
    assert_eq!(file.recover(&texts.0).as_ref(), Some(&texts));
    assert_eq!(file.recover(&texts.1).as_ref(), Some(&texts));
    assert_eq!(file.recover(b"one\n\nfour\n"), None);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..seeded(2000) })]

    #[test]
    fn a_damaged_patch_never_causes_a_panic(
        edits in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(&b"\n\r -+@\\\"/019,\x1b\xff"[..])), 0..4),
    ) {
        let mut bytes = format!(
            "diff --git \"a/x\" \"b/x\"\nindex 1..2 100644\n{}--- a/x\n+++ b/x\n@@ -3 +3,2 @@\n three\n+four\n\\ No newline\n",
            plain("a/x", "b/x"),
        ).into_bytes();
        for (at, byte) in edits {
            *at.get_mut(&mut bytes) = byte;
        }
        for file in parse(&bytes).map(|patch| patch.files).unwrap_or_default() {
            let text = b"one\n\ntwo\n";
            if let Some((old, new)) = file.recover(text) {
                prop_assert!(old == text || new == text);
            }
        }
    }
}
