use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::change::fixtures::seeded;
use crate::change::patch;

async fn read(folder: &Path, bytes: &[u8]) -> Result<Checkout, Error> {
    Checkout::of_patch(Local { repo: folder.into(), base: None, head: None }, patch::parse(bytes).unwrap())
        .await
}

async fn diff_in(folder: &Path, bytes: &[u8]) -> Diff {
    read(folder, bytes).await.unwrap().diff(&[], &[]).await.unwrap()
}

async fn diff_alone(bytes: &[u8]) -> Diff {
    diff_in(TempDir::new().unwrap().path(), bytes).await
}

/// Two commits with every kind of change, some to the same files.
fn busy_repo() -> Repo {
    let repo = Repo::with(&[
        ("src/a b.py", numbered("a", 30).replace("a 4\n", "\n").as_bytes()),
        ("moved.py", numbered("moved", 30).as_bytes()),
        ("gone", b"-- gone\n"),
        ("run", b"run"),
        ("now-link", b"text\n"),
    ]);
    let edit =
        |name, from, to| repo.write(name, fs::read_to_string(repo.path(name)).unwrap().replace(from, to));
    edit("src/a b.py", "a 5\n", "five\ninterim\n");
    repo.git("mv moved.py src/déplacé.py");
    repo.write("passing", "passing\n");
    repo.write("empty", "");
    repo.make_executable("run");
    repo.commit("One");
    edit("src/a b.py", "interim\n", "");
    edit("src/a b.py", "a 25\n", "++ late\n");
    edit("src/déplacé.py", "moved 9\n", "nine\n");
    repo.git("rm -q gone passing");
    repo.link("now-link", "run");
    repo.write("logo.png", PNG);
    repo.write("Cargo.lock", "lock\n");
    repo.commit("Two");
    repo
}

const COMMANDS: &[&str] = &[
    "diff main",
    "diff main --no-prefix",
    "-c diff.mnemonicPrefix=true -c core.quotePath=false diff main",
    "diff main --color=always --ws-error-highlight=all",
    "diff main --binary --stat --patch -U9",
    "-c diff.suppressBlankEmpty=true diff main",
    "format-patch --stdout main",
    "log --patch --reverse main..",
];

#[tokio::test]
async fn in_a_repository_a_patch_gives_the_diff_of_its_commits_applied_or_not() {
    let repo = busy_repo();
    let expected = repo.diff().await.unwrap();
    let patches: Vec<_> = COMMANDS.iter().map(|command| (command, git(repo.0.path(), command))).collect();
    for branch in ["topic", "main"] {
        repo.git(&format!("checkout -q {branch}"));
        for (command, patch) in &patches {
            assert_eq!(diff_in(repo.0.path(), patch).await, expected, "{command} on {branch}");
            let workspace = read(repo.0.path(), patch).await.unwrap().workspace();
            assert!(workspace.read("src/déplacé.py").await.unwrap().contains("nine\n"));
            assert!(matches!(workspace.read("moved.py").await, Err(ReadError::NotFound(_))));
        }
    }
}

#[tokio::test]
async fn outside_a_repository_every_way_to_save_a_patch_gives_the_same_hunks() {
    let repo = busy_repo();
    let clean = repo.git("diff main") + "\n";
    let expected = diff_alone(clean.as_bytes()).await;
    assert_eq!(outline(&expected), repo.outline().await);

    let crlf = clean.replace('\n', "\r\n");
    let wide = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect();
    let saved = [
        format!("\u{feff}{crlf}").into(),
        wide(&format!("\u{feff}{crlf}"), u16::to_le_bytes),
        wide(&clean, u16::to_be_bytes),
        format!("Please look:\n\n```diff\n{clean}```\n\n- Thanks\n").into(),
        clean.trim_end().into(),
        clean.replace('\n', " \n").into(),
        clean.replace('\n', "\r").into(),
    ];
    for patch in COMMANDS.iter().map(|command| git(repo.0.path(), command)).chain(saved) {
        assert_eq!(diff_alone(&patch).await, expected, "{}", String::from_utf8_lossy(&patch));
    }
}

#[tokio::test]
async fn a_patch_that_does_not_fit_is_reviewed_by_its_hunks() {
    let repo = Repo::with(&[("a", b"other\n")]);
    let checkout = read(repo.0.path(), b"--- a/a\n+++ b/a\n@@ -7 +7 @@\n-old\n+new\n").await.unwrap();

    let diff = checkout.diff(&[], &[]).await.unwrap();
    assert_eq!(outline(&diff), ["Modified a -old +new"]);
    assert_eq!((diff.files[0].hunks[0].lines[1].new, &diff.files[0].new_text), (Some(7), &None));
    assert!(matches!(checkout.workspace().read("a").await, Err(ReadError::OnlyPatch(_))));
}

#[tokio::test]
async fn a_script_that_git_calls_binary_is_recovered_or_refused() {
    let repo = Repo::with(&[("run.sh", b"a\n")]);
    repo.write("run.sh", "\0b\n");
    let patch = git(repo.0.path(), "diff");

    assert_eq!(outline(&diff_in(repo.0.path(), &patch).await), ["Modified run.sh -a +\0b"]);
    let alone = read(TempDir::new().unwrap().path(), &patch).await.unwrap();
    assert!(matches!(alone.diff(&[], &[]).await, Err(Error::BinaryInPatch(_))));
}

#[tokio::test]
async fn a_file_that_was_text_does_not_pass_as_binary_for_want_of_its_bytes() {
    let repo = Repo::with(&[("hook.custom", b"a\n")]);
    let checkout =
        read(repo.0.path(), b"Binary files a/hook.custom and b/hook.custom differ\n").await.unwrap();
    assert!(matches!(checkout.diff(&[], &[]).await, Err(Error::BinaryInPatch(_))));
}

#[tokio::test]
async fn the_repository_tells_a_folder_from_a_prefix() {
    let repo = Repo::with(&[("shop/app.py", b"new\n")]);
    let diff = diff_in(repo.0.path(), b"--- /tmp/app.py\n+++ shop/app.py\n@@ -1 +1 @@\n-old\n+new\n").await;
    assert_eq!(outline(&diff), ["Modified shop/app.py -old +new"]);
}

fn text() -> impl Strategy<Value = String> {
    let line = prop::sample::select(
        &["a\n", "b\n", "c\n", "\n", "d\r\n", "-- a/x\n", "++ b/x\n", "@@ -1 +1 @@\n", "\\ e\n"][..],
    );
    (prop::collection::vec(line, 0..25), prop::sample::select(&["", "end"][..]))
        .prop_map(|(lines, end)| lines.concat() + end)
}

proptest! {
    #![proptest_config(ProptestConfig { max_shrink_iters: 0, rng_seed: RngSeed::Fixed(1), ..seeded(4) })]

    /// A case holds many files, because starting git is what takes the time.
    #[test]
    fn a_series_by_git_leads_from_the_first_text_to_the_last(
        files in prop::collection::vec(([text(), text(), text()], [text(), text()]), 40),
        context in 0..4,
    ) {
        let version = |file: usize, commit: usize| {
            let (middles, [top, bottom]) = &files[file];
            format!("{top}{}{bottom}{}", middles[commit], middles[commit / 2])
        };
        let repo = Repo::new();
        for commit in 0..3 {
            (0..files.len()).for_each(|file| repo.write(file.to_string(), version(file, commit)));
            repo.commit("Edit");
        }
        let series = git(repo.0.path(), &format!("format-patch --stdout -U{context} -2"));

        let patch = patch::parse(&series).unwrap();
        prop_assert_eq!(patch.files.len(), files.len());
        for file in patch.files {
            let [old, new] = [0, 2].map(|commit| version(file.path.as_str().parse().unwrap(), commit).into_bytes());
            for known in [&old, &new] {
                prop_assert_eq!(file.recover(known), Some((old.clone(), new.clone())), "{}", file.path);
            }
        }
    }
}
