//! Bubblewrap: a child that sees the system's programs, its own two folders, and nothing else of this machine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use tokio::process::Command;
use tokio::sync::OnceCell;

use super::child;
use crate::domain::text::{one_line, shorten};

/// What programs need in order to start, to find hosts and to check certificates.
const SYSTEM_PATHS: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc/alternatives",
    "/etc/ca-certificates",
    "/etc/group",
    "/etc/hosts",
    "/etc/ld.so.cache",
    "/etc/localtime",
    "/etc/nsswitch.conf",
    "/etc/passwd",
    "/etc/pki/ca-trust",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
];
const WORK: &str = "/workspace";
const HOME: &str = "/home/tribunal";
const PROBE_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub struct Sandbox {
    program: PathBuf,
    readable: Vec<PathBuf>,
    hidden: Vec<PathBuf>,
    works: OnceCell<()>,
}

#[derive(Clone, Debug, thiserror::Error)]
#[error(
    "there is no sandbox ({0}); on Linux, install bubblewrap and allow this user to create user namespaces"
)]
pub struct NoSandbox(String);

/// Where a child runs, in the sandbox or without one.
pub struct ChildEnvironment<'a> {
    pub sandbox: Option<&'a Sandbox>,
    /// The working folder.
    pub work: &'a Path,
    pub work_is_writable: bool,
    /// Holds the child's `home` and `tmp`.
    pub private: &'a Path,
    /// The program's own files.
    pub installation: &'a [PathBuf],
    pub network: bool,
}

impl Sandbox {
    /// `hidden` is masked even where it lies within something `readable`.
    pub fn new(program: PathBuf, readable: Vec<PathBuf>, hidden: Vec<PathBuf>) -> Self {
        Self { program, readable, hidden, works: OnceCell::new() }
    }

    /// Runs an empty command inside. Only success is remembered, so a sandbox that is installed later is found.
    pub async fn check(&self) -> Result<(), NoSandbox> {
        let probe = async {
            let mut command = self.isolated_command(false);
            command.args(self.mounts(&[])).args(["--", "/bin/sh", "-c", ":"]);
            match child::run(command, PROBE_TIMEOUT).await {
                Ok(exit) if exit.status.success() => Ok(()),
                Ok(exit) => Err(NoSandbox(shorten(&one_line(&exit.stderr), 300))),
                Err(child::Error::Io { program, source }) => Err(NoSandbox(format!("{program}: {source}"))),
                Err(error) => Err(NoSandbox(error.to_string())),
            }
        };
        self.works.get_or_try_init(|| probe).await.copied()
    }

    fn isolated_command(&self, network: bool) -> Command {
        let mut command = child::bare_command(&self.program, network);
        command.arg("--unshare-all").args(network.then_some("--share-net"));
        command.args(["--die-with-parent", "--new-session", "--cap-drop", "ALL"]);
        command.args(["--proc", "/proc", "--dev", "/dev"]);
        // Root without capabilities could not start the sandbox that Codex puts around its own shell.
        if rustix::process::geteuid().is_root() {
            command.args(["--unshare-user", "--uid", "65534", "--gid", "65534"]);
        }
        command
    }

    fn mounts(&self, installation: &[PathBuf]) -> Vec<PathBuf> {
        let own = self.readable.iter().chain(installation).map(AsRef::as_ref);
        let shown = SYSTEM_PATHS.iter().map(Path::new).chain(own);
        let hidden: Vec<_> = self.hidden.iter().filter_map(|path| path.canonicalize().ok()).collect();
        let (mut mounts, mut masks) = (Vec::<PathBuf>::new(), Vec::<PathBuf>::new());
        for place in shown {
            let Ok(real) = place.canonicalize() else { continue };
            if hidden.iter().any(|secret| real.starts_with(secret)) {
                continue;
            }
            // What lies in a hidden folder is masked along with it.
            let outermost =
                hidden.iter().filter(|it| !hidden.iter().any(|other| other != *it && it.starts_with(other)));
            for (secret, inside) in
                outermost.filter_map(|it| Some((it, place.join(it.strip_prefix(&real).ok()?))))
            {
                if secret.is_dir() {
                    masks.extend(["--tmpfs".into(), inside.clone(), "--remount-ro".into(), inside]);
                } else {
                    masks.extend(["--ro-bind".into(), "/dev/null".into(), inside]);
                }
            }
            mounts.extend(["--ro-bind".into(), real, place.to_owned()]);
        }
        [mounts, masks].concat()
    }
}

impl ChildEnvironment<'_> {
    /// The working folder, as the child sees it.
    pub fn work_as_child(&self) -> &Path {
        if self.sandbox.is_some() { Path::new(WORK) } else { self.work }
    }

    pub fn home(&self) -> PathBuf {
        self.private.join("home")
    }

    pub fn writable_folders(&self) -> Vec<PathBuf> {
        let work = self.work_is_writable.then_some(self.work);
        [self.private].into_iter().chain(work).map(Path::to_owned).collect()
    }

    /// The home folder, as the child sees it.
    pub fn home_as_child(&self) -> PathBuf {
        if self.sandbox.is_some() { HOME.into() } else { self.home() }
    }

    /// A command with a home of its own and none of this process's secrets. Arguments added to it go to `program`.
    pub fn command(&self, program: &Path) -> std::io::Result<Command> {
        let (home, tmp) = (self.home(), self.private.join("tmp"));
        [&home, &tmp].into_iter().try_for_each(std::fs::create_dir_all)?;
        let Some(sandbox) = self.sandbox else {
            let mut command = child::command(program);
            command.current_dir(self.work).env("HOME", home).env("TMPDIR", tmp);
            return Ok(command);
        };
        let mut command = sandbox.isolated_command(self.network);
        // These are on disk, since what a memory file system holds would escape the limit on memory.
        for place in ["/tmp", "/dev/shm"] {
            command.arg("--bind").arg(&tmp).arg(place);
        }
        command.arg("--bind").arg(home).arg(HOME);
        command.arg(if self.work_is_writable { "--bind" } else { "--ro-bind" }).arg(self.work).arg(WORK);
        command.args(sandbox.mounts(self.installation));
        command.args(["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", WORK, "--"]).arg(program);
        command.env("HOME", HOME).env("TMPDIR", "/tmp");
        Ok(command)
    }
}
