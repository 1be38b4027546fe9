//! The real `tribunal` program, cut off from the settings and keys of whoever runs the tests.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;
use tokio::io::AsyncWriteExt;
use toml::Table;

use super::wait::WAIT_TIMEOUT;

/// A new home folder, a settings file in it, and an environment that holds nothing else.
pub struct Program {
    home: TempDir,
    settings: Table,
    env: Vec<(String, String)>,
    /// A program and its arguments, through which this one is started.
    pub wrapper: Vec<String>,
}

/// How a command ended.
#[derive(Debug)]
pub struct Output {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Program {
    pub fn new() -> Self {
        Self { home: TempDir::new().unwrap(), settings: Table::new(), env: Vec::new(), wrapper: Vec::new() }
    }

    /// The same settings and environment on another machine.
    pub fn elsewhere(&self) -> Self {
        let mut program = Self { settings: self.settings.clone(), env: self.env.clone(), ..Self::new() };
        program.configure("");
        program
    }

    pub fn home(&self) -> &Path {
        self.home.path()
    }

    pub fn settings_file(&self) -> PathBuf {
        self.home().join("tribunal.toml")
    }

    /// Lays TOML over the settings so far, key by key.
    pub fn configure(&mut self, toml: &str) {
        merge(&mut self.settings, toml.parse().unwrap());
        fs::write(self.settings_file(), self.settings.to_string()).unwrap();
    }

    pub fn set_env(&mut self, name: &str, value: &str) {
        self.env.push((name.into(), value.into()));
    }

    pub fn binary() -> PathBuf {
        // Cargo builds no binary for an example, so the demo stands in for it.
        option_env!("CARGO_BIN_EXE_tribunal").map_or_else(|| env::current_exe().unwrap(), PathBuf::from)
    }

    /// The program with exactly these arguments, run from its home folder.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut words = self.wrapper.iter().map(PathBuf::from).chain([Self::binary()]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(args).current_dir(self.home()).stdin(Stdio::null());
        command.env_clear().env("PATH", env::var_os("PATH").unwrap_or_default()).env("HOME", self.home());
        command.envs(self.env.iter().cloned());
        command
    }
}

fn merge(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(toml::Value::Table(below)), toml::Value::Table(above)) => merge(below, above),
            (_, value) => drop(below.insert(key, value)),
        }
    }
}

impl Output {
    /// Runs a command to its end, with `input` on its standard input.
    pub async fn of(command: Command, input: &[u8]) -> Self {
        let mut command = tokio::process::Command::from(command);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let mut child = command.spawn().unwrap();
        let mut stdin = child.stdin.take().unwrap();
        // A command may rightly end without reading its input.
        let finished =
            async { tokio::join!(async move { stdin.write_all(input).await }, child.wait_with_output()).1 };
        let output =
            tokio::time::timeout(WAIT_TIMEOUT, finished).await.expect("the command did not end").unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        let code = output.status.code().unwrap_or_else(|| panic!("the command was killed: {output:?}"));
        Self { code, stdout: text(output.stdout), stderr: text(output.stderr) }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        match serde_json::from_str(&self.stdout) {
            Ok(json) => json,
            Err(error) => panic!("the output is not JSON ({error}): {self:#?}"),
        }
    }

    /// Checks the exit code, showing both streams if it is another.
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "\n--- stdout\n{}\n--- stderr\n{}", self.stdout, self.stderr);
        self
    }
}
