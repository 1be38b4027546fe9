//! `tribunal serve` or `tribunal worker` as a child process, with its log kept across restarts.

use std::fs::{self, File};
use std::path::PathBuf;
use std::process::{Child, ExitStatus};
use std::sync::Mutex;

use rustix::process::{Pid, Signal, kill_process};

use super::program::Program;
use super::wait::{lock, until, until_some};

pub struct Service {
    pub program: Program,
    pub command: &'static [&'static str],
    running: Mutex<Option<Child>>,
}

impl Service {
    pub fn new(program: Program) -> Self {
        Self { program, command: &["serve"], running: Mutex::default() }
    }

    /// Starts the service in its home folder, and returns its address once it listens.
    pub async fn start(&self) -> String {
        self.try_start().await.expect("the service has exited")
    }

    /// None if the service exits instead of listening. Its log says why.
    pub async fn try_start(&self) -> Option<String> {
        let earlier = self.addresses().len();
        self.spawn();
        until_some("the service listens or exits", async || {
            let address = self.addresses().into_iter().nth(earlier);
            (address.is_some() || self.exit_status().is_some()).then_some(address)
        })
        .await
    }

    /// Starts the process and waits for nothing.
    pub fn spawn(&self) {
        let log = File::options().create(true).append(true).open(self.log_file()).unwrap();
        let child =
            self.program.command(self.command).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap();
        assert!(lock(&self.running).replace(child).is_none(), "the service was running already");
    }

    pub fn pid(&self) -> u32 {
        lock(&self.running).as_ref().expect("the service is not running").id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
    }

    /// Lays TOML over the settings, sends SIGHUP, and waits until they are in force.
    pub async fn reload(&mut self, toml: &str) {
        let earlier = self.addresses().len();
        self.program.configure(toml);
        self.signal(Signal::HUP);
        until("the service has reloaded", || self.addresses().len() > earlier).await;
    }

    pub async fn logs(&self, words: &str) {
        until(&format!("the log says {words:?}"), || self.log().contains(words)).await;
    }

    /// Where the service last listened, as `http://ADDRESS`.
    pub fn url(&self) -> String {
        self.addresses().pop().expect("the service has never listened")
    }

    /// The link that an unconfigured service prints.
    pub async fn setup_link(&self) -> String {
        let link = || {
            self.log().lines().rfind(|line| line.contains("/setup?token=")).map(|line| line.trim().to_owned())
        };
        until_some("the link to the setup page is printed", async || link()).await
    }

    fn addresses(&self) -> Vec<String> {
        let address = |line: &str| {
            let (_, rest) = line.split_once("listening on http://")?;
            let (address, _) = rest.split_once(|c: char| !c.is_ascii_digit() && c != '.' && c != ':')?;
            Some(format!("http://{address}"))
        };
        self.log().split_inclusive('\n').filter_map(address).collect()
    }

    /// `kill -9`.
    pub fn kill(&self) {
        if let Some(mut child) = lock(&self.running).take() {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }

    /// Asks the service to stop, as an init system does, and waits until it has.
    pub async fn terminate(&self) -> ExitStatus {
        self.signal(Signal::TERM);
        let status = until_some("the service exits", async || self.exit_status()).await;
        lock(&self.running).take();
        status
    }

    /// Fails the test if the service has ended without being told to.
    pub fn assert_alive(&self) {
        assert_eq!(self.exit_status(), None, "the service has exited");
    }

    pub fn exit_status(&self) -> Option<ExitStatus> {
        lock(&self.running).as_mut()?.try_wait().unwrap()
    }

    /// Everything that the service has written to either stream.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.log_file()).unwrap_or_default()).into_owned()
    }

    fn log_file(&self) -> PathBuf {
        self.program.home().join("service.log")
    }

    pub fn data_dir(&self) -> PathBuf {
        self.program.home().join("tribunal-data")
    }

    /// Every file under the data folder.
    pub fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut unvisited) = (Vec::new(), vec![self.data_dir()]);
        while let Some(path) = unvisited.pop() {
            match fs::read_dir(&path) {
                Ok(entries) => unvisited.extend(entries.flatten().map(|entry| entry.path())),
                Err(_) => files.push(path),
            }
        }
        files
    }

    /// The folders that hold a bare repository.
    pub fn mirrors(&self) -> Vec<PathBuf> {
        let folders = self.folders_with("HEAD").into_iter();
        folders.filter(|folder| folder.join("objects").is_dir()).collect()
    }

    /// The folders in which the sample project is checked out.
    pub fn worktrees(&self) -> Vec<PathBuf> {
        self.folders_with("README.md")
    }

    /// Waits until there is neither a worktree nor a mirror's record of one.
    pub async fn tidied_up(&self) {
        until("no worktree is left", || {
            self.worktrees().is_empty() && self.folders_with("gitdir").is_empty()
        })
        .await;
    }

    fn folders_with(&self, name: &str) -> Vec<PathBuf> {
        let files = self.files().into_iter().filter(|file| file.ends_with(name));
        files.map(|file| file.parent().unwrap().into()).collect()
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let last = log.lines().skip(log.lines().count().saturating_sub(300));
            eprintln!(
                "--- the end of the log of {:?}\n{}",
                self.command,
                last.collect::<Vec<_>>().join("\n")
            );
        }
    }
}
