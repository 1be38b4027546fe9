//! Tests on real repositories, which the git program builds.

mod diffs;
mod drafts;
mod errors;
mod local;
mod mirrors;
mod patches;
mod shallow;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::diff::Diff;
use super::search::Matches;
use super::*;
use crate::domain::{FileDiff, LineKind, RepoPath};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01";

struct Repo(TempDir);

impl Repo {
    fn new() -> Self {
        let repo = Self(TempDir::new().unwrap());
        repo.git("init -q -b main");
        repo
    }

    /// With `files` on `main`, and on a branch `topic` from there.
    fn with(files: &[(&str, &[u8])]) -> Self {
        let repo = Self::new();
        files.iter().for_each(|(path, bytes)| repo.write(path, bytes));
        repo.branch_off();
        repo
    }

    fn branch_off(&self) {
        self.commit("Start");
        self.git("checkout -q -b topic");
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn git(&self, args: &str) -> String {
        String::from_utf8(git(self.0.path(), args)).unwrap().trim_end().to_owned()
    }

    fn write(&self, name: impl AsRef<Path>, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn link(&self, name: &str, target: impl AsRef<Path>) {
        let _ = fs::remove_file(self.path(name));
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
    }

    fn make_executable(&self, name: &str) {
        fs::set_permissions(self.path(name), fs::Permissions::from_mode(0o755)).unwrap();
    }

    fn commit(&self, subject: &str) -> String {
        self.git("add -A");
        self.git(&format!("commit -q --allow-empty -m {subject}"));
        self.git("rev-parse HEAD")
    }

    fn local(&self) -> Local {
        Local { repo: self.0.path().into(), base: None, head: None }
    }

    async fn check_out(&self) -> Checkout {
        Checkout::local(self.local()).await.unwrap()
    }

    async fn outline(&self) -> Vec<String> {
        outline(&self.diff().await.unwrap())
    }

    async fn diff(&self) -> Result<Diff, Error> {
        Checkout::local(self.local()).await?.diff(&[], &[]).await
    }
}

fn git(folder: &Path, args: &str) -> Vec<u8> {
    let output = Command::new("git")
        .current_dir(folder)
        .env_clear()
        .env("PATH", std::env::var_os("PATH").unwrap())
        .env("GIT_CONFIG_NOSYSTEM", "1")
        .args(["-c", "user.name=author", "-c", "user.email=author@example.com"])
        .args(["-c", "maintenance.auto=false"])
        .args(args.split(' '))
        .output()
        .unwrap();
    assert!(output.status.success(), "git {args}: {}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

fn numbered(word: &str, lines: usize) -> String {
    (1..=lines).map(|number| format!("{word} {number}\n")).collect()
}

/// A line for each file: its status, its names and its changed lines, or why it is excluded.
fn outline(diff: &Diff) -> Vec<String> {
    let describe = |file: &FileDiff| {
        let from = file.renamed_from.as_ref().map(|old| format!("{old} to ")).unwrap_or_default();
        let lines = file.lines().map(|line| match line.kind {
            LineKind::Added => format!(" +{}", line.text),
            LineKind::Removed => format!(" -{}", line.text),
            LineKind::Context => String::new(),
        });
        format!("{:?} {from}{}{}", file.status, file.path, lines.collect::<String>())
    };
    let excluded = diff.excluded.iter().map(|file| format!("{}: {}", file.path, file.reason));
    diff.files.iter().map(describe).chain(excluded).collect()
}

async fn outline_of(checkout: &Checkout) -> Vec<String> {
    outline(&checkout.diff(&[], &[]).await.unwrap())
}

fn search(pattern: &str) -> Search {
    Search { pattern: pattern.into(), max_matches: 10, ..Search::default() }
}

async fn trusted(checkout: &Checkout, path: &str) -> Option<String> {
    checkout.trusted_file(&RepoPath::new(path)).await.unwrap().map(|bytes| String::from_utf8(bytes).unwrap())
}
