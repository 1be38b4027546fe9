use std::time::Duration;

use super::*;
use crate::domain::{PullNumber, RepoId};
use crate::git::worktree::Worktree;

const TOKEN: &str = "ghs_the-installation-token";

const NO_QUOTA: Quota = Quota { mirrors: u64::MAX, min_free: 0 };

struct Host {
    origin: Repo,
    data: TempDir,
    mirrors: Mirrors,
}

impl Host {
    fn new() -> Self {
        let data = TempDir::new().unwrap();
        let mirrors = Mirrors::new(data.path(), NO_QUOTA, Default::default()).unwrap();
        Self { origin: Repo::with(&[("a", b"a\n")]), data, mirrors }
    }

    /// Commits the origin's files as the head of a pull request.
    fn propose(&self, pull: i64) -> Fetch {
        let head = self.origin.commit("Propose");
        self.origin.git(&format!("update-ref refs/pull/{pull}/head HEAD"));
        Fetch {
            repo: RepoId(7),
            url: format!("file://{}", self.origin.0.path().display()),
            token: TOKEN.into(),
            pull: PullNumber(pull),
            head: head.parse().unwrap(),
            base_branch: "main".into(),
            default_branch: "main".into(),
        }
    }

    async fn check_out(&self, fetch: &Fetch) -> Checkout {
        self.mirrors.check_out(fetch.clone()).await.unwrap()
    }

    fn mirror(&self) -> PathBuf {
        self.data.path().join("mirrors/7.git")
    }

    fn git(&self, args: &str) -> String {
        String::from_utf8(git(&self.mirror(), args)).unwrap()
    }

    fn worktrees(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.data.path().join("worktrees")).unwrap();
        entries.map(|entry| entry.unwrap().path()).collect()
    }

    async fn worktrees_after_cleanup(&self) -> Vec<PathBuf> {
        self.mirrors.wait_for_cleanup().await;
        self.worktrees()
    }

    fn packs(&self) -> Vec<PathBuf> {
        let files =
            fs::read_dir(self.mirror().join("objects/pack")).unwrap().map(|entry| entry.unwrap().path());
        files.filter(|file| file.extension() == Some("pack".as_ref())).collect()
    }

    fn plant(&self, path: &str, text: &str) {
        let path = self.data.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
}

/// The checkout's files, with a worktree that has been filled.
async fn filled(checkout: &Checkout) -> Workspace {
    let workspace = Workspace::new(checkout.contents());
    let lease = checkout.scratch().lease().unwrap().clone();
    workspace.worktree.clone().fill(lease, checkout.contents()).await;
    workspace
}

#[tokio::test]
async fn a_worktree_holds_the_committed_bytes_until_the_review_ends() {
    let host = Host::new();
    host.origin.write("b", "$Id$\nb\n");
    host.origin.commit("Add");
    host.origin.write(".git/info/attributes", "* -text -ident !eol !working-tree-encoding\n");
    host.origin.write(".gitattributes", "b ident text eol=crlf working-tree-encoding=UTF-16 -diff\n");
    host.origin.write(".gitignore", "b\n");
    let fetch = host.propose(1);
    let checkout = host.check_out(&fetch).await;

    assert_eq!(outline_of(&checkout).await[2], "Added b +$Id$ +b");
    assert_eq!(filled(&checkout).await.search(search("^b$")).await.unwrap().matches.len(), 2);
    assert_eq!(fs::read_to_string(host.worktrees()[0].join("b")).unwrap(), "$Id$\nb\n");
    assert_eq!(trusted(&checkout, "b").await, None);

    drop(checkout);
    drop(host.check_out(&fetch).await);
    assert_eq!(host.worktrees_after_cleanup().await, [] as [PathBuf; 0]);
    assert_eq!(host.git("worktree list").lines().count(), 1);
}

#[tokio::test]
async fn no_path_reads_outside_the_worktree() {
    let host = Host::new();
    host.plant("secret", "the secret\n");
    let secret = host.data.path().join("secret");
    host.origin.link("link", &secret);
    host.origin.link("up", "../..");
    let checkout = host.check_out(&host.propose(1)).await;
    let workspace = filled(&checkout).await;

    for path in ["../../secret", "a/../../../secret", secret.to_str().unwrap()] {
        assert!(matches!(workspace.read(path).await, Err(ReadError::Outside(_))), "{path}");
    }
    for path in ["up/secret", ".git", ".git/config", "a\0"] {
        assert!(matches!(workspace.read(path).await, Err(ReadError::NotFound(_))), "{path}");
    }
    assert_eq!(
        workspace.read("./link").await.unwrap(),
        format!("(a symbolic link to {})\n", secret.display())
    );
    assert_eq!(workspace.search(search("secret")).await.unwrap(), Matches::default());
    assert_eq!(*workspace.files().await.unwrap(), ["a", "link", "up"].map(RepoPath::new));
    assert!(host.worktrees()[0].join("link").symlink_metadata().unwrap().is_file());
}

#[tokio::test]
async fn a_name_that_the_file_system_refuses_is_still_read() {
    let (host, name) = (Host::new(), "n".repeat(300));
    let blob = host.origin.git("rev-parse HEAD:a");
    host.origin.git(&format!("update-index --add --cacheinfo 100644,{blob},{name}"));
    host.origin.git(&format!("update-index --skip-worktree {name}"));
    let checkout = host.check_out(&host.propose(1)).await;
    let workspace = filled(&checkout).await;
    assert_eq!(workspace.read(&name).await.unwrap(), "a\n");
    assert_eq!(workspace.search(search("a")).await.unwrap().matches.len(), 2);
}

#[tokio::test]
async fn a_search_reads_the_worktree_only_if_it_has_one_file_for_each_path() {
    let host = Host::new();
    host.origin.write("folder/b", "b\n");
    let checkout = host.check_out(&host.propose(1)).await;
    let path = RepoPath::new("folder/b");
    let entry = checkout.contents().files.0[&path].clone();
    let read = |worktree: &Worktree| worktree.read(&path, &entry, &mut Vec::new()).map(<[u8]>::to_vec);

    assert_eq!(read(&Worktree::default()), None);
    assert_eq!(read(&filled(&checkout).await.worktree), Some(b"b\n".to_vec()));
    fs::write(host.worktrees()[0].join("stray"), "").unwrap();
    assert_eq!(read(&filled(&checkout).await.worktree), None);
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn a_name_that_spells_the_escape_of_another_does_not_hide_it_from_a_search() {
    let host = Host::new();
    host.origin.write(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(b"caf\xE9"), "hidden\n");
    host.origin.write(r"caf\xE9", "decoy\n");
    let checkout = host.check_out(&host.propose(1)).await;

    let found = filled(&checkout).await.search(search("hidden")).await.unwrap();

    assert_eq!(found.matches.len(), 1);
}

#[tokio::test]
async fn dropping_a_checkout_returns_before_the_worktree_is_removed() {
    let host = Host::new();
    let checkout = host.check_out(&host.propose(1)).await;
    filled(&checkout).await;

    // The runtime has one thread, so no cleanup can start before this test yields.
    drop(checkout);

    assert!(host.worktrees()[0].join("a").exists());
    assert_eq!(host.worktrees_after_cleanup().await, [] as [PathBuf; 0]);
}

#[tokio::test]
async fn a_running_review_survives_a_force_push_a_sweep_and_garbage_collection() {
    let host = Host::new();
    host.origin.write("a", "first\n");
    let stale = host.propose(1);
    let first = host.check_out(&stale).await;
    host.origin.git("reset -q --hard main");
    host.origin.write("a", "second\n");
    let second = host.check_out(&host.propose(1)).await;

    Mirrors::new(host.data.path(), NO_QUOTA, Default::default()).unwrap().clean_up_all().await;
    host.git("gc -q --prune=now");

    assert_eq!(outline_of(&first).await, ["Modified a -a +first"]);
    assert_eq!(first.workspace().read("a").await.unwrap(), "first\n");
    assert_eq!(second.workspace().read("a").await.unwrap(), "second\n");
    assert!(matches!(host.mirrors.check_out(stale).await, Err(Error::HeadMissing { .. })));
    assert_eq!(host.worktrees().len(), 2);

    drop((first, second));
    host.mirrors.wait_for_cleanup().await;
    drop(host.check_out(&host.propose(2)).await);
    assert!(!host.git("for-each-ref").contains("/7-1-"));
}

#[tokio::test]
async fn concurrent_reviews_of_one_repository_each_see_their_own_head() {
    let host = Host::new();
    let fetches = (1..=6).map(|pull| {
        host.origin.write("a", pull.to_string());
        host.propose(pull)
    });
    let reviews = Vec::from_iter(fetches).into_iter().map(async |fetch| {
        let checkout = host.check_out(&fetch).await;
        assert_eq!(checkout.workspace().read("a").await.unwrap(), fetch.pull.to_string());
    });
    futures::future::join_all(reviews).await;
    assert_eq!(host.worktrees_after_cleanup().await, [] as [PathBuf; 0]);
}

#[tokio::test]
async fn what_a_dead_process_left_does_not_block_a_fetch() {
    let host = Host::new();
    host.plant("mirrors/7.git/config.lock", "");
    drop(host.check_out(&host.propose(1)).await);
    let kept = host.git("for-each-ref --format=%(refname) refs/branches");
    host.plant(&format!("mirrors/7.git/{}.lock", kept.trim()), "");
    host.plant("mirrors/7.git/packed-refs.lock", "");
    host.plant("mirrors/7.git/worktrees/7-1-dead/HEAD", &"0".repeat(40));
    host.plant("mirrors/7.git/worktrees/7-1-dead/locked", "initializing");
    host.plant("worktrees/7-1-dead/a", "");
    host.plant("locks/7-1-dead", "");
    host.origin.git("branch -f main");

    drop(host.check_out(&host.propose(2)).await);
    assert_eq!(host.worktrees_after_cleanup().await, [] as [PathBuf; 0]);

    host.plant("worktrees/8-1-dead/a", "");
    host.mirrors.clean_up_all().await;
    assert_eq!(host.worktrees_after_cleanup().await, [] as [PathBuf; 0]);
}

#[tokio::test]
async fn a_damaged_mirror_is_fetched_anew() {
    let host = Host::new();
    drop(host.check_out(&host.propose(1)).await);
    host.mirrors.wait_for_cleanup().await;
    for pack in host.packs() {
        fs::remove_file(&pack).unwrap();
        fs::write(&pack, "").unwrap();
    }

    host.origin.write("a", "b\n");
    let checkout = host.check_out(&host.propose(2)).await;
    assert_eq!(outline_of(&checkout).await, ["Modified a -a +b"]);
}

#[tokio::test]
async fn failures_say_whether_to_try_again_and_never_hold_the_token() {
    let host = Host::new();
    let fetch = host.propose(1);
    let failure = async |fetch| {
        let error = host.mirrors.check_out(fetch).await.err().unwrap();
        (error.to_string(), error.is_transient())
    };

    let (message, transient) = failure(Fetch { pull: PullNumber(2), ..fetch.clone() }).await;
    assert!(message.starts_with("pull request 2 does not have the commit") && transient, "{message}");
    for branch in ["gone", "a:b", "*"] {
        let (message, transient) = failure(Fetch { base_branch: branch.into(), ..fetch.clone() }).await;
        assert!(message.contains(&format!("no branch {branch:?}")) && !transient, "{message}");
    }
    let (message, transient) =
        failure(Fetch { url: format!("{}/{TOKEN}", fetch.url), ..fetch.clone() }).await;
    assert!(message.contains("[token]") && !message.contains(TOKEN) && transient, "{message}");
    host.origin.git("checkout -q --orphan alone");
    host.origin.write("a", "alone\n");
    let (message, transient) = failure(host.propose(3)).await;
    assert!(message.contains("share no history") && !transient, "{message}");

    assert_eq!(host.worktrees_after_cleanup().await, [] as [PathBuf; 0]);
    host.mirrors.remove(RepoId(7)).await.unwrap();
    assert!(!host.mirror().exists());
}

#[tokio::test]
async fn a_sweep_repacks_a_mirror_after_many_fetches() {
    let host = Host::new();
    for _ in 0..=maintenance::MAX_PACKS {
        drop(host.check_out(&host.propose(1)).await);
    }
    assert!(host.packs().len() > maintenance::MAX_PACKS);

    host.mirrors.clean_up_all().await;

    let repacked = async {
        while host.packs().len() > 2 {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(120), repacked).await.unwrap();
    assert_eq!(host.check_out(&host.propose(1)).await.workspace().read("a").await.unwrap(), "a\n");
}
