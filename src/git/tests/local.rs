use std::time::SystemTime;

use super::*;

fn fingerprint(folder: &Path) -> Vec<(PathBuf, SystemTime)> {
    let entries = walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().map(Result::unwrap);
    entries.map(|entry| (entry.path().into(), entry.metadata().unwrap().modified().unwrap())).collect()
}

async fn refusal(local: Local) -> String {
    Checkout::local(local).await.err().unwrap().to_string()
}

#[tokio::test]
async fn all_work_is_reviewed_and_nothing_is_written_or_run() {
    let repo = Repo::with(&[(".gitignore", b".env\nout/\n"), ("src/edited", b"a\n"), ("gone", b"gone\n")]);
    repo.write("committed", "b\n");
    repo.write("out/forced", "c\n");
    repo.git("add -f out/forced");
    repo.commit("Work");
    repo.write("staged", "d\n");
    repo.git("add staged");
    repo.write("src/edited", "e\n");
    repo.write("new/untracked", "f\n");
    fs::remove_file(repo.path("gone")).unwrap();
    repo.write(".git/info/exclude", "private\n");
    for ignored in [".env", "new/.env", "out/built", "private"] {
        repo.write(ignored, "secret\n");
    }
    repo.write(".git/spy", format!("#!/bin/sh\ntouch {}\n", repo.path("ran").display()));
    repo.make_executable(".git/spy");
    repo.write(".git/info/attributes", "* filter=spy diff=spy\n");
    for key in ["core.fsmonitor", "filter.spy.clean", "diff.spy.textconv"] {
        repo.git(&format!("config {key} {}", repo.path(".git/spy").display()));
    }
    let before = fingerprint(repo.0.path());

    let checkout = Checkout::local(Local { repo: repo.path("src"), ..repo.local() }).await.unwrap();

    assert_eq!(
        outline_of(&checkout).await,
        [
            "Added committed +b",
            "Deleted gone -gone",
            "Added new/untracked +f",
            "Added out/forced +c",
            "Modified src/edited -a +e",
            "Added staged +d",
        ]
    );
    assert_eq!((checkout.head(), checkout.messages()), (None, &["Work".to_owned()][..]));
    assert!(matches!(checkout.workspace().read(".env").await, Err(ReadError::NotFound(_))));
    assert_eq!(checkout.workspace().search(search("secret")).await.unwrap(), Matches::default());
    drop(checkout);
    assert_eq!(fingerprint(repo.0.path()), before);
}

#[tokio::test]
async fn the_diff_starts_at_the_merge_base_and_trusted_files_come_from_the_tip() {
    let repo = Repo::with(&[("AGENTS.md", b"old\n")]);
    let fork = repo.git("rev-parse HEAD");
    repo.write("a", "a\n");
    repo.commit("First");
    let head = repo.commit("Second");
    repo.git("checkout -q main");
    repo.write("AGENTS.md", "new\n");
    repo.link("CLAUDE.md", "./AGENTS.md");
    repo.link("REVIEW.md", "../AGENTS.md");
    repo.write("large", vec![b'a'; (1 << 20) + 1]);
    repo.commit("Later");
    repo.write("uncommitted", "b\n");

    let checkout = Checkout::local(Local { head: Some("topic".into()), ..repo.local() }).await.unwrap();

    assert_eq!(outline_of(&checkout).await, ["Added a +a"]);
    assert_eq!([checkout.base(), checkout.head()].map(|id| id.unwrap().to_string()), [fork, head]);
    assert_eq!(checkout.messages(), ["First", "Second"]);
    assert_eq!(trusted(&checkout, "CLAUDE.md").await.as_deref(), Some("new\n"));
    assert_eq!(trusted(&checkout, "REVIEW.md").await, None);
    assert_eq!(trusted(&checkout, "AGENTS.md/a").await, None);
    let large = checkout.trusted_file(&RepoPath::new("large")).await;
    assert!(matches!(large, Err(Error::TrustedFileTooLarge(_))));
}

#[tokio::test]
async fn the_remote_default_branch_is_the_first_choice_of_base() {
    let repo = Repo::with(&[]);
    let tip = repo.commit("Trunk");
    repo.git("update-ref refs/remotes/origin/trunk HEAD");
    repo.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/trunk");
    assert_eq!(repo.check_out().await.base().unwrap().as_str(), tip);
}

#[tokio::test]
async fn a_detached_linked_worktree_is_reviewed_on_its_own() {
    let repo = Repo::with(&[("a", b"a\n")]);
    repo.git("worktree add -q --detach linked");
    repo.write("a", "elsewhere\n");
    repo.write("linked/a", "b\n");

    let checkout = Checkout::local(Local { repo: repo.path("linked"), ..repo.local() }).await.unwrap();
    assert_eq!(outline_of(&checkout).await, ["Modified a -a +b"]);
    assert_eq!(repo.outline().await, ["Modified a -a +elsewhere"]);
}

#[tokio::test]
async fn before_the_first_commit_everything_is_new() {
    let repo = Repo::new();
    repo.write("a", "a\n");
    assert_eq!(repo.outline().await, ["Added a +a"]);
}

#[tokio::test]
async fn line_endings_are_read_as_git_would_store_them() {
    let repo = Repo::with(&[("lf", b"a\nb\n"), ("same", b"a\n"), ("crlf", b"a\r\nb\r\n")]);
    repo.git("config core.autocrlf true");
    repo.write("lf", "a\r\nc\r\n");
    repo.write("same", "a\r\n");
    repo.write("crlf", "a\r\nc\r\n");
    assert_eq!(repo.outline().await, ["Modified crlf -b\r +c\r", "Modified lf -b +c"]);
}

#[tokio::test]
async fn a_sparse_checkout_has_deleted_nothing() {
    let repo = Repo::with(&[("in/a", b"a\n"), ("out/b", b"b\n")]);
    repo.git("sparse-checkout set in");
    repo.write("in/a", "c\n");
    assert_eq!(repo.outline().await, ["Modified in/a -a +c"]);
}

#[tokio::test]
async fn what_cannot_be_compared_says_what_to_do() {
    let repo = Repo::with(&[]);
    repo.commit("Work");
    let against = |base: &str| Local { base: Some(base.into()), ..repo.local() };
    assert!(refusal(against("mian")).await.starts_with("\"mian\", given for --base, names no commit"));

    let clones = TempDir::new().unwrap();
    let elsewhere =
        |name| Local { repo: clones.path().join(name), base: Some("origin/main".into()), head: None };
    assert!(refusal(elsewhere("")).await.contains("is not in a git repository"));
    for (name, flag) in [("all", "--no-single-branch"), ("one", "--single-branch")] {
        git(clones.path(), &format!("clone -q --depth 1 {flag} file://{} {name}", repo.0.path().display()));
        assert!(refusal(elsewhere(name)).await.contains("git fetch --unshallow"));
    }

    repo.git("checkout -q --orphan alone");
    repo.commit("Alone");
    assert!(refusal(repo.local()).await.starts_with("main and the change share no history"));
    repo.git("branch -m main trunk");
    assert!(refusal(repo.local()).await.ends_with("name the base with --base"));
}

#[tokio::test]
async fn a_search_is_as_narrow_as_asked() {
    let repo = Repo::with(&[
        ("a.rs", b"Sum\r\nsum(a)\r\nsummit\r\n"),
        ("lib/b.py", b"sum\n"),
        ("sum.png", b"\0sum\n"),
        ("sum.jpg", b"\0\xFFsum\n"),
        ("latin.txt", b"caf\xE9\n"),
    ]);
    let workspace = repo.check_out().await.workspace();
    let found = async |search| {
        let Matches { matches, more } = workspace.search(search).await.unwrap();
        let places = matches.iter().map(|found| format!("{}:{}", found.path, found.line));
        places.chain(more.then(|| "more".into())).collect::<Vec<_>>().join(" ")
    };

    assert_eq!(found(search("sum")).await, "a.rs:2 a.rs:3 lib/b.py:1");
    assert_eq!(found(Search { ignore_case: true, ..search("^sum$") }).await, "a.rs:1 lib/b.py:1");
    assert_eq!(found(Search { whole_word: true, ..search("sum") }).await, "a.rs:2 lib/b.py:1");
    assert_eq!(found(Search { literal: true, ..search("sum(") }).await, "a.rs:2");
    assert_eq!(found(Search { glob: Some("lib".into()), ..search("sum") }).await, "lib/b.py:1");
    assert_eq!(found(Search { glob: Some("!*.rs".into()), ..search("sum") }).await, "lib/b.py:1");
    let without =
        |globs: &[&str]| Search { exclude: globs.iter().map(|it| it.to_string()).collect(), ..search("sum") };
    assert_eq!(found(without(&["lib/"])).await, "a.rs:2 a.rs:3");
    assert_eq!(found(Search { glob: Some("*.py".into()), ..without(&["lib"]) }).await, "");
    assert!(matches!(workspace.search(without(&["a"; 51])).await, Err(ReadError::Pattern(_))));
    assert_eq!(found(search("café")).await, "latin.txt:1");
    assert_eq!(found(Search { max_matches: 2, ..search("sum") }).await, "a.rs:2 a.rs:3 more");
    assert!(matches!(workspace.search(search("sum(")).await, Err(ReadError::Pattern(_))));
    assert!(matches!(workspace.read("sum.png").await, Err(ReadError::Binary(_))));
    assert!(matches!(workspace.read("lib/").await, Err(ReadError::Folder(_))));
}

#[tokio::test]
async fn a_change_with_two_merge_bases_is_refused() {
    let repo = Repo::with(&[("auth", b"open\n")]);
    repo.git("checkout -q -b fix main");
    repo.write("auth", "closed\n");
    repo.commit("Fix");
    repo.git("checkout -q main");
    repo.commit("Meanwhile");
    repo.git("checkout -q -B topic");
    repo.git("merge -q -s ours --no-edit fix");
    repo.git("checkout -q main");
    repo.git("merge -q --no-edit fix");
    repo.git("checkout -q topic");

    assert!(matches!(repo.diff().await, Err(Error::MultipleMergeBases(_))));
}
