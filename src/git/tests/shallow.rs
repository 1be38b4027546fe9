use std::fmt::Write as _;
use std::io::Write as _;
use std::process::{Command, Stdio};

use super::*;
use crate::domain::{PullNumber, RepoId};

/// `main` has 3,000 commits. Pull request N is one commit on the Nth of them.
fn origin(pulls: &[usize]) -> TempDir {
    let folder = TempDir::new().unwrap();
    git(folder.path(), "init -q --bare");
    let mut script = String::new();
    let mut commit = |name: &str, mark: usize, parent: Option<usize>| {
        let from = parent.map(|parent| format!("from :{parent}\n")).unwrap_or_default();
        let file = format!("M 644 inline file\ndata 5\n{mark:05}");
        let committer = format!("committer A <a@example.com> {} +0000", 1_700_000_000 + mark);
        writeln!(script, "commit {name}\nmark :{mark}\n{committer}\ndata 0\n{from}{file}").unwrap();
    };
    (1..=3000).for_each(|mark| commit("refs/heads/main", mark, None));
    pulls.iter().for_each(|&pull| commit(&format!("refs/pull/{pull}/head"), 10_000 + pull, Some(pull)));
    let mut import = Command::new("git");
    let mut import =
        import.args(["fast-import", "--quiet"]).current_dir(&folder).stdin(Stdio::piped()).spawn().unwrap();
    import.stdin.take().unwrap().write_all(script.as_bytes()).unwrap();
    assert!(import.wait().unwrap().success());
    folder
}

fn text(folder: &Path, args: &str) -> String {
    String::from_utf8(git(folder, args)).unwrap().trim().to_owned()
}

#[tokio::test]
async fn a_mirror_holds_only_the_history_that_its_pull_requests_need_and_keeps_it() {
    let (origin, data) = (origin(&[2990, 2400, 10]), TempDir::new().unwrap());
    let mirror = data.path().join("mirrors/7.git");
    let mirrors =
        Mirrors::new(data.path(), Quota { mirrors: u64::MAX, min_free: 0 }, Default::default()).unwrap();
    let fetch = |pull: i64| Fetch {
        repo: RepoId(7),
        url: format!("file://{}", origin.path().display()),
        token: "token".into(),
        pull: PullNumber(pull),
        head: text(origin.path(), &format!("rev-parse refs/pull/{pull}/head")).parse().unwrap(),
        base_branch: "main".into(),
        default_branch: "main".into(),
    };
    let history_after = async |pull: i64| {
        let checkout = mirrors.check_out(fetch(pull)).await.unwrap();
        assert_eq!(
            checkout.base().unwrap().as_str(),
            text(origin.path(), &format!("rev-parse refs/pull/{pull}/head~"))
        );
        text(&mirror, "rev-list --count --glob=refs/branches").parse::<usize>().unwrap()
    };

    assert!((256..300).contains(&history_after(2990).await));
    assert!((1024..2000).contains(&history_after(2400).await));
    mirrors.check_out(Fetch { url: "file:///nowhere".into(), ..fetch(10) }).await.err().unwrap();
    assert!((1024..2000).contains(&history_after(2990).await));
    assert_eq!(history_after(10).await, 3000);
    assert!(!mirror.join("shallow").exists());
}
