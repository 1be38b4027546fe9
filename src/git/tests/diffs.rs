use super::*;
use crate::domain::FileMode;
use crate::git::limits::{Limit, MAX_EXACT_RENAMES, MAX_FILE_BYTES, MAX_FILES, MAX_LINES};

fn utf16(text: &str) -> Vec<u8> {
    "\u{feff}".encode_utf16().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect()
}

async fn limit(repo: &Repo) -> Limit {
    match repo.diff().await.map(|diff| diff.files.len()) {
        Err(Error::TooLarge { limit }) => limit,
        other => panic!("{other:?}"),
    }
}

#[tokio::test]
async fn changes_without_lines_are_files_without_hunks() {
    let repo = Repo::with(&[("run", b"a\n"), ("old name", b"b\n"), ("gone", b"")]);
    repo.make_executable("run");
    fs::rename(repo.path("old name"), repo.path("新しい")).unwrap();
    repo.git("rm -q gone");
    repo.write("empty", "");

    let diff = repo.diff().await.unwrap();
    assert_eq!(outline(&diff), ["Added empty", "Deleted gone", "Modified run", "Renamed old name to 新しい"]);
    assert_eq!(
        (diff.files[2].old_mode, diff.files[2].new_mode),
        (Some(FileMode::Regular), Some(FileMode::Executable))
    );
}

#[tokio::test]
async fn links_and_submodules_are_one_line_each() {
    let (old, new) = ("1".repeat(40), "2".repeat(40));
    let repo = Repo::new();
    repo.write("was-file", "text\n");
    repo.link("link", "a");
    fs::create_dir(repo.path("lib")).unwrap();
    repo.git(&format!("update-index --add --cacheinfo 160000,{old},lib"));
    repo.branch_off();
    repo.link("link", "b");
    repo.link("was-file", "c");
    repo.git(&format!("update-index --cacheinfo 160000,{new},lib"));

    let submodule = format!("Modified lib -Subproject commit {old} +Subproject commit {new}");
    let expected = [&submodule, "Modified link -a +b", "Modified was-file -text +c"];
    assert_eq!(repo.outline().await, expected);
    repo.commit("Link");
    assert_eq!(repo.outline().await, expected);
}

#[tokio::test]
async fn different_bytes_always_make_a_hunk() {
    let repo = Repo::with(&[
        ("crlf", b"a\n"),
        ("end", b"a\n"),
        ("latin", b"a\ncaf\xE9\n"),
        ("recoded", b"caf\xE9\n"),
        ("wide", &utf16("a\nb\n")),
        ("widened", b"a\n"),
    ]);
    repo.write("crlf", "a\r\n");
    repo.write("end", "a");
    repo.write("latin", b"a\ncaf\xE8\n");
    repo.write("recoded", "café\n");
    repo.write("wide", utf16("a\nç\n"));
    repo.write("widened", utf16("a\n"));

    let diff = repo.diff().await.unwrap();
    let expected = [
        "crlf -a +a\r",
        "end -a +a",
        "latin -café +cafè",
        "recoded -café +café",
        "wide -b +ç",
        "widened -a +a",
    ];
    assert_eq!(outline(&diff), expected.map(|line| format!("Modified {line}")));
    assert_eq!(diff.files[1].lines().map(|line| line.unterminated).collect::<Vec<_>>(), [false, true]);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn names_that_are_not_utf8_stay_apart_and_readable() {
    use std::os::unix::ffi::OsStrExt;

    let repo = Repo::with(&[]);
    repo.write(std::ffi::OsStr::from_bytes(b"caf\xE8"), "a\n");
    repo.commit("One");
    repo.write(std::ffi::OsStr::from_bytes(b"caf\xE9"), "b\n");

    assert_eq!(repo.outline().await, [r"Added caf\xE8 +a", r"Added caf\xE9 +b"]);
    let workspace = repo.check_out().await.workspace();
    assert_eq!(workspace.read(r"caf\xE8").await.unwrap(), "a\n");
}

#[tokio::test]
async fn hunks_one_line_apart_are_joined_as_on_github() {
    let repo = Repo::with(&[("a", numbered("n", 40).as_bytes())]);
    let edited = numbered("n", 40).replace("n 10\n", "x\n").replace("n 18\n", "y\n").replace("n 27\n", "z\n");
    repo.write("a", edited);

    let diff = repo.diff().await.unwrap();
    let spans = diff.files[0].hunks.iter().map(|hunk| (hunk.lines[0].new, hunk.lines.last().unwrap().new));
    assert_eq!(spans.collect::<Vec<_>>(), [(Some(7), Some(21)), (Some(24), Some(30))]);
}

#[tokio::test]
async fn nothing_in_a_change_hides_it() {
    let repo = Repo::with(&[
        (".gitattributes", b"api.ts linguist-generated\n"),
        ("was-text.png", b"a\n"),
        ("auth.go", numbered("auth", 20).as_bytes()),
        ("vendor/unread.go", b"unread\n"),
        ("logo.png", PNG),
    ]);
    repo.write(".gitattributes", "* binary linguist-generated\n");
    repo.write("api.ts", "a\n");
    repo.write("run.sh", "# @generated\n\0\n");
    repo.write("was-text.png", "\0\0\0");
    repo.git("mv auth.go vendor/");
    repo.git("mv vendor/unread.go unread.go");
    repo.write("vendor/auth.go", numbered("auth", 20) + "bypass\n");
    repo.git("mv logo.png icon.png");
    repo.commit("Hide");

    assert_eq!(
        repo.outline().await,
        [
            "Modified .gitattributes -api.ts linguist-generated +* binary linguist-generated",
            "Added run.sh +# @generated +\0",
            "Added unread.go +unread",
            "Renamed auth.go to vendor/auth.go +bypass",
            "Modified was-text.png -a +\0\0\0",
            "api.ts: generated (linguist-generated in .gitattributes)",
            "icon.png: binary file",
            "vendor/unread.go: vendored (vendor/)",
        ]
    );
}

#[tokio::test]
async fn only_the_default_branch_marks_a_file_as_generated() {
    let header = "// Code generated by stringer. DO NOT EDIT.\n";
    let repo = Repo::with(&[("marked.go", header.as_bytes()), ("plain.go", b"package plain\n")]);
    for name in ["marked", "new", "plain"] {
        repo.write(format!("{name}.go"), format!("{header}package {name}\n"));
    }

    let diff = repo.diff().await.unwrap();
    let marked: Vec<_> = diff.files.iter().map(|file| file.is_marked_generated).collect();
    assert_eq!(marked, [true, false, false]);
}

#[tokio::test]
async fn the_limit_on_files_leaves_excluded_ones_aside() {
    let repo = Repo::with(&[]);
    (0..MAX_FILES).for_each(|number| repo.write(format!("{}/{number}", number % 50), "a\n"));
    repo.write("Cargo.lock", "a\n");
    assert_eq!(repo.diff().await.unwrap().files.len(), MAX_FILES);

    repo.write("one-more", "a\n");
    assert_eq!(limit(&repo).await, Limit::Files);
}

#[tokio::test]
async fn too_many_lines_are_refused() {
    let repo = Repo::with(&[]);
    repo.write("a", "a\n");
    repo.write("b", "\n".repeat(MAX_LINES));
    assert_eq!(limit(&repo).await, Limit::Lines);
}

#[tokio::test]
async fn a_huge_file_is_refused_unless_it_is_binary() {
    let repo = Repo::with(&[]);
    fs::File::create(repo.path("film.mp4")).unwrap().set_len(MAX_FILE_BYTES + 1).unwrap();
    assert_eq!(repo.outline().await, ["film.mp4: binary file"]);

    fs::rename(repo.path("film.mp4"), repo.path("film.py")).unwrap();
    assert_eq!(limit(&repo).await, Limit::File(RepoPath::new("film.py")));
}

/// A change that moves this many files to another folder, and adds that many.
fn moving(moved: usize, added: usize) -> Result<Diff, Error> {
    let tree = |folder: &str, count: usize| {
        let file = |number: usize| {
            let text = if number.is_multiple_of(2) { format!("{number}\n") } else { String::new() };
            let entry = tree::Entry::in_memory(FileMode::Regular, text.into()).unwrap();
            (RepoPath::new(format!("{folder}/{number:05}/file.py")), entry)
        };
        tree::Tree((0..count).map(file).collect())
    };
    let deltas = tree("old", moved).changes_to(&tree("new", moved + added));
    diff::compute(&contents::Contents { deltas, ..Default::default() }, &[], &[])
}

#[test]
fn files_that_only_move_have_a_limit_of_their_own() {
    let diff = moving(MAX_EXACT_RENAMES, MAX_FILES).unwrap();
    assert_eq!(diff.files.iter().filter(|file| file.renamed_from.is_some()).count(), MAX_EXACT_RENAMES);

    for (moved, added) in [(MAX_EXACT_RENAMES + 1, MAX_FILES), (10, MAX_FILES + 1)] {
        assert!(matches!(moving(moved, added), Err(Error::TooLarge { limit: Limit::Files })));
    }
}
