//! A child whose output is read as it comes, within limits on time, output and resources.

use std::io;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::{Child, ChildStdout, Command};
use tokio::time::{Instant, Interval, MissedTickBehavior, interval, sleep_until};
use tokio_util::task::AbortOnDropHandle;

use super::child::{Error, Exit, ProcessGroup, tail};
use super::resources::{Exceeded, ResourceLimits, ResourceMonitor};

const RESOURCE_CHECK_INTERVAL: Duration = Duration::from_millis(200);
/// How long a pipe is still read once its writer is gone. Something that left the group may hold it open.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Limits {
    pub time: Duration,
    pub output_bytes: usize,
    pub resources: Option<ResourceLimits>,
}

/// Dropping it ends the child and all that it started.
pub struct StreamingChild {
    name: String,
    limits: Limits,
    deadline: Instant,
    resource_check: Interval,
    monitor: Option<ResourceMonitor>,
    child: Child,
    group: Option<ProcessGroup>,
    status: Option<ExitStatus>,
    stdout: ChildStdout,
    printed: usize,
    stderr: AbortOnDropHandle<io::Result<String>>,
    _stdin: AbortOnDropHandle<io::Result<()>>,
}

impl StreamingChild {
    /// `name` stands for the program in errors. What `writable_folders` hold counts as its disk space.
    pub fn start(
        name: &str,
        mut command: Command,
        input: String,
        limits: Limits,
        writable_folders: Vec<PathBuf>,
    ) -> Result<Self, Error> {
        let start = || {
            let monitor = limits.resources.map(|limits| ResourceMonitor::new(limits, writable_folders));
            let group = ProcessGroup::start()?;
            command.process_group(group.id.as_raw_pid());
            let mut child = super::child::spawn(
                command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()),
            )?;
            let pipes = child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take());
            let ((mut stdin, stdout), stderr) = pipes.ok_or(io::ErrorKind::BrokenPipe)?;
            let mut resource_check = interval(RESOURCE_CHECK_INTERVAL);
            resource_check.set_missed_tick_behavior(MissedTickBehavior::Delay);
            Ok(Self {
                name: name.to_owned(),
                limits,
                deadline: Instant::now() + limits.time,
                resource_check,
                monitor,
                child,
                group: Some(group),
                status: None,
                stdout,
                printed: 0,
                stderr: AbortOnDropHandle::new(tokio::spawn(tail(stderr))),
                _stdin: AbortOnDropHandle::new(tokio::spawn(async move {
                    stdin.write_all(input.as_bytes()).await
                })),
            })
        };
        start().map_err(|source| Error::Io { program: name.to_owned(), source })
    }

    /// Appends what the child has printed, which after a short silence is nothing. False once its output has ended.
    pub async fn read(&mut self, output: &mut Vec<u8>) -> Result<bool, Error> {
        let program = self.name.clone();
        output.reserve(8192);
        tokio::select! {
            read = self.stdout.read_buf(output) => {
                let bytes = read.map_err(|source| Error::Io { program: program.clone(), source })?;
                self.printed += bytes;
                if self.printed > self.limits.output_bytes {
                    return Err(Error::Output { program, limit: self.limits.output_bytes });
                }
                Ok(bytes > 0)
            }
            status = self.child.wait(), if self.status.is_none() => {
                self.ended(status)?;
                Ok(true)
            }
            () = sleep_until(self.deadline) => match self.status {
                Some(_) => Ok(false),
                None => Err(Error::Timeout { program, limit: self.limits.time }),
            },
            _ = self.resource_check.tick() => self.check_resources().await.map(|()| true),
        }
    }

    /// Waits for the end of a child whose output has ended.
    pub async fn finish(mut self) -> Result<Exit, Error> {
        let status = loop {
            if let Some(status) = self.status {
                break status;
            }
            tokio::select! {
                status = self.child.wait() => self.ended(status)?,
                () = sleep_until(self.deadline) => {
                    return Err(Error::Timeout { program: self.name, limit: self.limits.time });
                }
                _ = self.resource_check.tick() => self.check_resources().await?,
            }
        };
        self.measure(|monitor| monitor.check_ended()).await?;
        let stderr = tokio::time::timeout(DRAIN_TIMEOUT, self.stderr).await;
        Ok(Exit { status, stderr: stderr.ok().and_then(Result::ok).and_then(Result::ok).unwrap_or_default() })
    }

    fn ended(&mut self, status: io::Result<ExitStatus>) -> Result<(), Error> {
        self.status = Some(status.map_err(|source| Error::Io { program: self.name.clone(), source })?);
        self.group = None;
        self.deadline = Instant::now() + DRAIN_TIMEOUT;
        Ok(())
    }

    async fn check_resources(&mut self) -> Result<(), Error> {
        let Some(id) = self.child.id() else { return Ok(()) };
        self.measure(move |monitor| monitor.check_running(id)).await
    }

    async fn measure(
        &mut self,
        check: impl FnOnce(&mut ResourceMonitor) -> Result<(), Exceeded> + Send + 'static,
    ) -> Result<(), Error> {
        let Some(mut monitor) = self.monitor.clone() else { return Ok(()) };
        let program = self.name.clone();
        let (result, monitor) =
            match tokio::task::spawn_blocking(move || (check(&mut monitor), monitor)).await {
                Ok(measured) => measured,
                Err(error) => return Err(Error::Io { program, source: error.into() }),
            };
        self.monitor = Some(monitor);
        result.map_err(|exceeded| Error::Resource { program, exceeded })
    }
}
