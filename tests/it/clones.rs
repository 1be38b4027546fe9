//! The shallow and partial clones that CI makes. Each works, or is refused with a command that makes it work.

use std::path::Path;
use std::process::Command;

use crate::support::git::Git;
use crate::support::program::Output;
use crate::support::samples::{notes, project, user_lookup};
use crate::support::{Change, Checkout, SETTINGS};

/// `$URL` is the origin.
const KINDS: [&str; 13] = [
    "git clone --depth 1 --branch topic $URL .",
    "git clone --depth 1 --no-single-branch --branch topic $URL .",
    "git clone --depth 50 --no-single-branch --branch topic $URL .",
    "git clone --single-branch --branch topic $URL .",
    "git clone --filter=blob:none --branch topic $URL .",
    "git clone --filter=blob:limit=1k --branch topic $URL .",
    "git clone --filter=tree:0 --branch topic $URL .",
    "git clone --filter=tree:0 --depth 1 --branch topic $URL .",
    "git clone --filter=blob:none --sparse --branch topic $URL .",
    "git clone --branch topic $URL . && git sparse-checkout set --sparse-index docs",
    "git clone --bare --depth 1 --no-single-branch $URL .store && git -C .store worktree add ../tree topic \
     && mv tree/* tree/.git* . && git -C .store worktree repair .. && echo .store >> .store/info/exclude",
    // An older git's partial clone.
    "git clone --filter=blob:none --branch topic $URL . && git config extensions.partialClone origin",
    // What actions/checkout does.
    "git init && git remote add origin $URL && git fetch --depth 1 origin +topic:refs/remotes/pull/1/merge \
     && git checkout refs/remotes/pull/1/merge",
];

fn shell(folder: &Path, script: &str, url: &str) {
    let mut shell = Command::new("sh");
    shell.args(["-c", script]).current_dir(folder).env_clear().env("URL", url);
    let output =
        shell.envs(Git::command(folder).get_envs().filter_map(|(name, value)| Some((name, value?)))).output();
    assert!(output.as_ref().unwrap().status.success(), "{script}: {output:?}");
}

/// The default branch's settings have changed since the branch left it, so that a clone has to read those.
async fn origin() -> (Checkout, String) {
    let origin = Checkout::with_base(project().write(SETTINGS, "")).await;
    origin.git.commit(&user_lookup());
    origin.git.commit(&Change::new("Count the stock").write("shop/stock.py", "STOCK = 1\n"));
    origin.git.run(&["checkout", "--quiet", "main"]);
    origin.git.commit(&notes("meanwhile").write(SETTINGS, "review.ignore = ['shop/stock.py']"));
    origin.git.run(&["config", "uploadpack.allowFilter", "true"]);
    origin.git.run(&["config", "uploadpack.allowAnySHA1InWant", "true"]);
    let url = format!("file://{}", origin.git.dir.display());
    (origin, url)
}

#[tokio::test]
async fn each_kind_gives_the_full_clones_plan_after_the_commands_that_it_is_told() {
    let (origin, url) = origin().await;
    let expected = origin.plan(&["--head", "topic"]).await.exits(0).json();
    assert_eq!(expected["excluded"][0]["path"], "shop/stock.py");

    for (kind, flags) in
        KINDS.iter().flat_map(|kind| [(kind, &[][..]), (kind, &["--base", "main", "--head", "HEAD"])])
    {
        let clone = tempfile::tempdir().unwrap();
        shell(clone.path(), kind, &url);
        let plan = async || origin.plan(&[&["--repo", clone.path().to_str().unwrap()], flags].concat()).await;
        let mut output: Output = plan().await;
        for _ in 0..2 {
            if output.code == 0 {
                break;
            }
            let advice = output.stderr.split_once("run `").and_then(|(_, rest)| rest.split_once('`'));
            let (command, _) = advice.unwrap_or_else(|| panic!("{kind}: no command in {}", output.stderr));
            shell(clone.path(), command, &url);
            output = plan().await;
        }

        let plan = output.exits(0).json();
        assert_eq!(
            (&plan["items"], &plan["excluded"]),
            (&expected["items"], &expected["excluded"]),
            "{kind}"
        );
    }
}

#[tokio::test]
async fn settings_in_a_folder_that_the_clone_lacks_are_not_taken_for_absent() {
    let (origin, url) = origin().await;
    let clone = tempfile::tempdir().unwrap();
    let script = "git clone --filter=tree:0 --branch topic $URL . && git checkout topic~2 && git checkout topic \
                  && git fetch --filter=tree:1 --refetch origin main";
    shell(clone.path(), script, &url);

    let output = origin.plan(&["--repo", clone.path().to_str().unwrap()]).await.exits(2);

    assert!(output.stderr.contains("git fetch --refetch --no-filter"), "{}", output.stderr);
}

#[tokio::test]
async fn a_shallow_clone_whose_only_common_commit_is_not_the_merge_base_is_refused() {
    let origin = Checkout::with_base(project()).await;
    let script = "git config user.name A && git config user.email a@example.com
                  commit() { git commit -q --allow-empty -m \"$1\"; }
                  git branch side && git checkout -q main && commit fix
                  git checkout -q topic && commit work && git merge -q --no-edit main
                  git checkout -q side && commit old
                  git checkout -q main && for n in 1 2 3 4 5 6; do commit $n; done && git merge -q --no-edit side";
    shell(&origin.git.dir, script, "");
    let clone = tempfile::tempdir().unwrap();
    let url = format!("file://{}", origin.git.dir.display());
    shell(
        clone.path(),
        "git clone --depth 4 --no-single-branch --branch topic $URL . && git merge-base HEAD origin/main",
        &url,
    );

    let output = origin.plan(&["--repo", clone.path().to_str().unwrap()]).await.exits(2);

    assert!(output.stderr.contains("git fetch --unshallow"), "{}", output.stderr);
}
