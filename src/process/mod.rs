//! Child processes that cannot outlive their use: each starts with a clean environment in a process group of
//! its own, which ends on a timeout, when its future is dropped, and when this process dies.

mod installation;
mod memory;
mod sandbox;
mod stream;

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{Child, Command};

pub use installation::Installation;
pub use sandbox::{NoSandbox, Room, Sandbox};
pub use stream::{Limits, Running};

/// How much of a child's error output is kept. The end is, since that is where programs say why they stopped.
const MAX_STDERR_BYTES: usize = 64 * 1024;

/// What a child needs to cross the operator's network.
const NETWORK: &[&str] = &[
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
    #[error("`{program}` was stopped for using more than {} MiB of memory (sandbox.memory_mib)", limit >> 20)]
    Memory { program: String, limit: u64 },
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
fn bare_command(program: impl AsRef<OsStr>, network: bool) -> Command {
    let inherited = ["TMPDIR"].iter().chain(NETWORK.iter().filter(|_| network));
    // Given a bare name, the standard library would fork, and all threads stall while this process's memory is copied.
    let program = Path::new(&program);
    let mut command = Command::new(installation::locate(program).as_deref().unwrap_or(program));
    command.env_clear().envs(inherited.filter_map(|name| Some((name, std::env::var_os(name)?))));
    let folders = std::env::join_paths(installation::folders()).ok().filter(|folders| !folders.is_empty());
    command.envs(folders.map(|folders| ("PATH", folders)));
    command
}

/// Runs `command` to its end, and then ends whatever it left running.
pub async fn run(mut command: Command, limit: Duration) -> Result<Exit, Error> {
    let program = command.as_std().get_program().to_string_lossy().into_owned();
    let running = async {
        let group = Group::start()?;
        let mut child = command
            .process_group(group.id.as_raw_pid())
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()?;
        let stderr = child.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?;
        let status = async {
            let status = child.wait().await;
            // A straggler would hold the pipe open.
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

async fn tail(mut stream: impl AsyncRead + Unpin) -> io::Result<String> {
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
struct Group {
    id: Pid,
    _leader: Child,
}

impl Group {
    fn start() -> io::Result<Self> {
        let leader = command("/bin/sh")
            .args(["-c", "read -r _; kill -s KILL 0"])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let id = leader.id().and_then(|id| Pid::from_raw(id.try_into().ok()?));
        Ok(Self { id: id.ok_or(io::ErrorKind::NotFound)?, _leader: leader })
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The leader has not been reaped, so the id cannot have passed to another group.
        let _ = kill_process_group(self.id, Signal::KILL);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const AMPLE: Duration = Duration::from_secs(120);

    fn shell(script: &str) -> Command {
        let mut shell = command("sh");
        shell.args(["-c", script]);
        shell
    }

    #[tokio::test]
    async fn a_child_sees_none_of_the_environment_but_the_listed_variables() {
        assert!(std::env::var_os("CARGO_PKG_NAME").is_some());
        let exit = run(shell("env >&2; exit 3"), AMPLE).await.unwrap();
        assert_eq!(exit.status.code(), Some(3));
        assert!(exit.stderr.contains("PATH=") && !exit.stderr.contains("CARGO_PKG_NAME"));
    }

    #[tokio::test]
    async fn only_the_end_of_long_output_is_kept() {
        let exit = run(shell("seq 100000 >&2"), AMPLE).await.unwrap();
        assert_eq!(exit.stderr.len(), MAX_STDERR_BYTES);
        assert!(exit.stderr.ends_with("\n100000\n"));
    }

    #[tokio::test]
    async fn a_straggler_does_not_hold_up_the_result() {
        assert!(run(shell("sleep 600 &"), AMPLE).await.unwrap().status.success());
    }

    #[tokio::test]
    async fn a_child_that_overstays_is_a_timeout() {
        let error = run(shell("sleep 600"), Duration::from_millis(20)).await.unwrap_err();
        assert!(matches!(error, Error::Timeout { .. }), "{error}");
    }

    #[tokio::test]
    async fn a_missing_program_is_named() {
        let error = run(command("no-such-program"), AMPLE).await.unwrap_err();
        assert!(error.to_string().starts_with("could not run `no-such-program`"), "{error}");
    }

    /// A child with a child of its own, and a pipe that stays open for as long as either lives.
    async fn family(group: &Group) -> (Child, tokio::process::ChildStdout) {
        let mut parent = shell("sleep 600 & echo; wait");
        let mut child = parent.process_group(group.id.as_raw_pid()).stdout(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdout.take().unwrap();
        pipe.read_u8().await.unwrap();
        (child, pipe)
    }

    #[tokio::test]
    async fn dropping_a_group_ends_grandchildren_too() {
        let group = Group::start().unwrap();
        let (_child, pipe) = family(&group).await;
        drop(group);
        tokio::time::timeout(AMPLE, tail(pipe)).await.unwrap().unwrap();
    }

    #[tokio::test]
    async fn a_group_ends_itself_when_its_owner_dies() {
        let mut group = Group::start().unwrap();
        let (_child, pipe) = family(&group).await;
        // All that the kernel does for a killed process is to close its files.
        drop(group._leader.stdin.take());
        tokio::time::timeout(AMPLE, tail(pipe)).await.unwrap().unwrap();
    }
}
