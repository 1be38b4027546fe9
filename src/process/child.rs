//! Starts a child in its own process group, and runs it to its end.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::Mutex;
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, kill_process_group, setrlimit};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

use super::executable;
use super::resources::Exceeded;

/// How much of a child's error output is kept. The end is, since that is where programs say why they stopped.
const MAX_STDERR_BYTES: usize = 64 * 1024;

/// Proxy and certificate variables, which a child with network access inherits.
const NETWORK_VARIABLES: &[&str] = &[
    "HTTPS_PROXY",
    "https_proxy",
    "HTTP_PROXY",
    "http_proxy",
    "ALL_PROXY",
    "all_proxy",
    "NO_PROXY",
    "no_proxy",
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "GIT_SSL_CAPATH",
];

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("could not run `{program}`: {source}; check that it is installed and on the PATH")]
    Io { program: String, source: io::Error },
    #[error("`{program}` was stopped after {} seconds", limit.as_secs())]
    Timeout { program: String, limit: Duration },
    #[error("`{program}` was stopped for printing more than {} MiB", limit >> 20)]
    Output { program: String, limit: usize },
    #[error("`{program}` was stopped for {exceeded}")]
    Resource { program: String, exceeded: Exceeded },
}

#[derive(Debug)]
pub struct Exit {
    pub status: ExitStatus,
    pub stderr: String,
}

/// A command that sees none of this process's secrets.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    bare_command(program, true)
}

/// A proxy's address can hold a password, so only a child that has the network gets it.
pub(super) fn bare_command(program: impl AsRef<OsStr>, network: bool) -> Command {
    let inherited = ["TMPDIR"].iter().chain(if network { NETWORK_VARIABLES } else { &[] });
    // Given a bare name, the standard library would fork, and all threads stall while this process's memory is copied.
    let program = Path::new(&program);
    let mut command = Command::new(executable::locate(program).as_deref().unwrap_or(program));
    command.env_clear().envs(inherited.filter_map(|name| Some((name, std::env::var_os(name)?))));
    let path_folders =
        std::env::join_paths(executable::path_folders()).ok().filter(|path_folders| !path_folders.is_empty());
    command.envs(path_folders.map(|path_folders| ("PATH", path_folders)));
    command
}

/// macOS cannot create a pipe and mark it close-on-exec in one step. A child that started in between would keep
/// another's pipe open.
pub(super) fn spawn(command: &mut Command) -> io::Result<Child> {
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _guard = cfg!(target_os = "macos").then(|| ONE_AT_A_TIME.lock());
    command.spawn()
}

/// macOS starts a process with a limit of 256, which the service's connections alone can reach.
pub fn raise_open_file_limit() {
    /// The most that macOS accepts.
    const WANTED: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let current = Some(limit.maximum.map_or(WANTED, |maximum| maximum.min(WANTED)));
        // The old limit is enough for most uses.
        setrlimit(Resource::Nofile, Rlimit { current, ..limit }).ok();
    }
}

/// Runs `command` to its end, and then ends whatever it left running.
pub async fn run(mut command: Command, limit: Duration) -> Result<Exit, Error> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let running = async {
        let group = ProcessGroup::start()?;
        command.process_group(group.id.as_raw_pid());
        let mut child = spawn(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::piped()))?;
        let stderr = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let status = async {
            let status = child.wait().await;
            // A leftover process would hold the pipe open.
            drop(group);
            status
        };
        let (status, stderr) = tokio::try_join!(status, tail(stderr))?;
        Ok(Exit { status, stderr })
    };
    match tokio::time::timeout(limit, running).await {
        Ok(result) => result.map_err(|source| Error::Io { program, source }),
        Err(_) => Err(Error::Timeout { program, limit }),
    }
}

pub(super) async fn tail(mut stream: impl AsyncRead + Unpin) -> io::Result<String> {
    let mut kept = Vec::with_capacity(8192);
    while stream.read_buf(&mut kept).await? > 0 {
        kept.drain(..kept.len().saturating_sub(MAX_STDERR_BYTES));
    }
    Ok(String::from_utf8_lossy(&kept).into_owned())
}

/// A process group that is killed on drop.
///
/// No destructor runs after `kill -9`. So the group's leader is a shell that waits for the end of a pipe which
/// only this process holds, and then kills the group itself.
pub(super) struct ProcessGroup {
    pub id: Pid,
    _leader: Child,
}

impl ProcessGroup {
    pub fn start() -> io::Result<Self> {
        let mut shell = command("/bin/sh");
        shell.args(["-c", "read -r _; kill -s KILL 0"]).process_group(0);
        let leader = spawn(shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()))?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { id: id.ok_or(io::ErrorKind::NotFound)?, _leader: leader })
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // The leader has not been reaped, so the id cannot have passed to another group.
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONG_TIMEOUT: Duration = Duration::from_secs(120);

    fn shell(script: &str) -> Command {
        let mut shell = command("sh");
        shell.args(["-c", script]);
        shell
    }

    #[tokio::test]
    async fn a_child_sees_none_of_the_environment_but_the_listed_variables() {
        assert!(std::env::var_os("CARGO_PKG_NAME").is_some());
        let exit = run(shell("env >&2; exit 3"), LONG_TIMEOUT).await.unwrap();
        assert_eq!(exit.status.code(), Some(3));
        assert!(exit.stderr.contains("PATH=") && !exit.stderr.contains("CARGO_PKG_NAME"));
    }

    #[tokio::test]
    async fn only_the_end_of_long_output_is_kept() {
        let exit = run(shell("seq 100000 >&2"), LONG_TIMEOUT).await.unwrap();
        assert_eq!(exit.stderr.len(), MAX_STDERR_BYTES);
        assert!(exit.stderr.ends_with("\n100000\n"));
    }

    #[tokio::test]
    async fn a_leftover_process_does_not_delay_the_result() {
        assert!(run(shell("sleep 600 &"), LONG_TIMEOUT).await.unwrap().status.success());
    }

    #[tokio::test]
    async fn a_slow_child_times_out() {
        let error = run(shell("sleep 600"), Duration::from_millis(20)).await.unwrap_err();
        assert!(matches!(error, Error::Timeout { .. }), "{error}");
    }

    #[tokio::test]
    async fn a_missing_program_is_named() {
        let error = run(command("no-such-program"), LONG_TIMEOUT).await.unwrap_err();
        assert!(error.to_string().starts_with("could not run `no-such-program`"), "{error}");
    }

    /// A child with a child of its own, and a pipe that stays open for as long as either lives.
    async fn process_tree(group: &ProcessGroup) -> (Child, tokio::process::ChildStdout) {
        let mut parent = shell("sleep 600 & echo; wait");
        let mut child = parent.process_group(group.id.as_raw_pid()).stdout(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdout.take().unwrap();
        pipe.read_u8().await.unwrap();
        (child, pipe)
    }

    #[tokio::test]
    async fn dropping_a_group_ends_grandchildren_too() {
        let group = ProcessGroup::start().unwrap();
        let (_child, pipe) = process_tree(&group).await;
        drop(group);
        tokio::time::timeout(LONG_TIMEOUT, tail(pipe)).await.unwrap().unwrap();
    }

    #[tokio::test]
    async fn a_group_ends_itself_when_its_owner_dies() {
        let mut group = ProcessGroup::start().unwrap();
        let (_child, pipe) = process_tree(&group).await;
        // All that the kernel does for a killed process is to close its files.
        drop(group._leader.stdin.take());
        tokio::time::timeout(LONG_TIMEOUT, tail(pipe)).await.unwrap().unwrap();
    }
}
