//! Real git repositories for tests, driven through the git program.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::{env, fs};

/// The edits of one commit, with the words that describe them.
#[derive(Clone, Debug)]
pub struct Change {
    pub title: String,
    pub description: Option<String>,
    edits: Vec<(String, Edit)>,
}

#[derive(Clone, Debug)]
enum Edit {
    Write(Vec<u8>),
    Delete,
    RenameTo(String),
    LinkTo(PathBuf),
    MakeExecutable,
}

impl Change {
    pub fn new(title: &str) -> Self {
        Self { title: title.into(), description: None, edits: Vec::new() }
    }

    pub fn describe(self, description: &str) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    pub fn write(self, path: &str, content: impl AsRef<[u8]>) -> Self {
        self.edit(path, Edit::Write(content.as_ref().to_vec()))
    }

    pub fn delete(self, path: &str) -> Self {
        self.edit(path, Edit::Delete)
    }

    pub fn rename(self, from: &str, to: &str) -> Self {
        self.edit(from, Edit::RenameTo(to.into()))
    }

    pub fn symlink(self, path: &str, target: impl Into<PathBuf>) -> Self {
        self.edit(path, Edit::LinkTo(target.into()))
    }

    pub fn executable(self, path: &str) -> Self {
        self.edit(path, Edit::MakeExecutable)
    }

    fn edit(mut self, path: &str, edit: Edit) -> Self {
        self.edits.push((path.into(), edit));
        self
    }
}

/// A repository on disk. Its clock ticks once per commit, so commit ids are the same in every run.
#[derive(Debug)]
pub struct Git {
    pub dir: PathBuf,
    clock: AtomicU64,
}

impl Git {
    pub fn init(dir: PathBuf, flags: &[&str]) -> Self {
        fs::create_dir_all(&dir).unwrap();
        let git = Self { dir, clock: AtomicU64::new(1_700_000_000) };
        git.run(&[&["init", "--quiet", "--template=", "--initial-branch=main"], flags].concat());
        git
    }

    /// The git program, deaf to the settings of whoever runs the tests.
    pub fn command(dir: &Path) -> Command {
        let path = env::var_os("PATH").unwrap_or_default();
        // By its full name it is started without a fork, which would stall the stand-ins.
        let program = env::split_paths(&path).map(|folder| folder.join("git")).find(|file| file.is_file());
        let mut command = Command::new(program.expect("the tests need the git program"));
        command.current_dir(dir).env_clear().env("PATH", path);
        command.env("GIT_CONFIG_NOSYSTEM", "1").env("GIT_LITERAL_PATHSPECS", "1");
        command
    }

    /// Runs a command that must succeed, and returns its output.
    pub fn run(&self, args: &[&str]) -> String {
        self.try_run(args).unwrap_or_else(|error| panic!("git {args:?} failed: {error}"))
    }

    pub fn try_run(&self, args: &[&str]) -> Result<String, String> {
        let now = format!("{} +0000", self.clock.load(SeqCst));
        let output = Self::command(&self.dir)
            .args(["-c", "user.name=author", "-c", "user.email=author@example.com"])
            .args(["-c", "maintenance.auto=false"])
            .envs([("GIT_AUTHOR_DATE", &now), ("GIT_COMMITTER_DATE", &now)])
            .args(args)
            .output()
            .expect("the tests need the git program");
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
    }

    /// The full id of a commit, if the repository has it.
    pub fn resolve(&self, revision: &str) -> Option<String> {
        let commit = format!("{revision}^{{commit}}");
        let id = self.try_run(&["rev-parse", "--verify", "--end-of-options", &commit]).ok()?;
        Some(id.trim().into())
    }

    /// Edits the working tree and leaves the index alone.
    pub fn apply(&self, change: &Change) {
        let place = |path: &str| {
            let file = self.dir.join(path);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            file
        };
        for (path, edit) in &change.edits {
            let file = place(path);
            match edit {
                Edit::Write(content) => fs::write(file, content),
                Edit::Delete => fs::remove_file(file),
                Edit::RenameTo(to) => fs::rename(file, place(to)),
                Edit::LinkTo(target) => symlink(target, file),
                Edit::MakeExecutable => fs::set_permissions(file, fs::Permissions::from_mode(0o755)),
            }
            .unwrap_or_else(|error| panic!("cannot edit {path}: {error}"));
        }
    }

    /// Commits the change on top of `HEAD`, and returns the commit's id.
    pub fn commit(&self, change: &Change) -> String {
        self.apply(change);
        self.clock.fetch_add(60, SeqCst);
        self.run(&["add", "--all"]);
        self.run(&["commit", "--quiet", "--allow-empty", "--message", &change.title]);
        self.resolve("HEAD").unwrap()
    }
}
