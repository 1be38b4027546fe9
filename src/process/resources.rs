//! Limits on the memory, processes, CPU time and disk space of a child together with all that it starts.
//!
//! They are enforced by measuring. Control groups need rights that a container rarely has, and the kernel's resource
//! limits apply to each process or file separately. A limit on address space would also stop Node, Go and the JVM,
//! which reserve far more than they use.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use super::tree::ProcessTree;

/// An empty file uses up an inode, so it must count for something.
const MIN_FILE_BYTES: u64 = 4096;
/// Measuring many files is slow. Waiting this many times as long keeps it to a fifth of a core.
const DISK_CHECK_PAUSE: u32 = 4;

#[derive(Clone, Copy, Debug)]
pub struct ResourceLimits {
    pub memory_bytes: u64,
    /// Threads count too.
    pub processes: u64,
    pub cpu_time: Duration,
    pub disk_bytes: u64,
    /// What the child must leave free on the disk.
    pub min_free_bytes: u64,
}

/// Each message completes "it was stopped for".
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Exceeded {
    #[error("using more than {} MiB of memory (sandbox.memory_mib)", .0 >> 20)]
    Memory(u64),
    #[error("running more than {0} processes and threads (sandbox.processes)")]
    Processes(u64),
    #[error("using more than {} seconds of CPU time (sandbox.cpu_seconds)", .0.as_secs())]
    CpuTime(Duration),
    #[error("using more than {} MiB of disk space (sandbox.disk_mib)", .0 >> 20)]
    Disk(u64),
    #[error("leaving less than {} MiB of disk space free (worker.min_free_mib)", .0 >> 20)]
    FreeSpace(u64),
}

impl ResourceLimits {
    /// A shell command that has the kernel refuse a single huge file, which can be allocated between two measurements.
    /// The kernel's limit is twice ours, so that ours is passed first and is the one reported.
    pub fn ulimit_file_size(&self) -> String {
        format!("ulimit -f {} 2>/dev/null || :", self.disk_bytes * 2 / 512)
    }

    /// The same against a fork bomb. Only for the sandbox, outside which all of the user's processes would count.
    pub fn ulimit_processes(&self) -> String {
        // bash calls it -u, and dash -p.
        format!("{{ ulimit -u {0} || ulimit -p {0}; }} 2>/dev/null || :", self.processes * 2)
    }
}

/// Measures one child. Its methods block.
#[derive(Clone)]
pub struct ResourceMonitor {
    limits: ResourceLimits,
    /// Where the child can write.
    folders: Vec<PathBuf>,
    free_at_start: Option<u64>,
    next_disk_check: Instant,
}

impl ResourceMonitor {
    pub fn new(limits: ResourceLimits, folders: Vec<PathBuf>) -> Self {
        Self { limits, free_at_start: free_bytes(&folders), folders, next_disk_check: Instant::now() }
    }

    pub fn check_running(&mut self, child: u32) -> Result<(), Exceeded> {
        let ResourceLimits { memory_bytes, processes, cpu_time, .. } = self.limits;
        let tree = ProcessTree::of(child);
        if tree.threads() > processes {
            return Err(Exceeded::Processes(processes));
        }
        if tree.cpu_time() > cpu_time {
            return Err(Exceeded::CpuTime(cpu_time));
        }
        if tree.memory_bytes() > memory_bytes {
            return Err(Exceeded::Memory(memory_bytes));
        }
        self.check_free_space()?;
        let started = Instant::now();
        if started >= self.next_disk_check {
            self.check_disk(tree.deleted_file_bytes())?;
            self.next_disk_check = Instant::now() + started.elapsed() * DISK_CHECK_PAUSE;
        }
        Ok(())
    }

    /// A child that ended because it could write no more must not pass for one that simply failed.
    pub fn check_ended(&self) -> Result<(), Exceeded> {
        self.check_disk(0)?;
        self.check_free_space()
    }

    fn check_free_space(&self) -> Result<(), Exceeded> {
        let min_free = self.limits.min_free_bytes;
        match self.free_at_start.zip(free_bytes(&self.folders)) {
            // On a disk that was low already, the child may still use half of what was left.
            Some((at_start, now)) if now < min_free.min(at_start / 2) => Err(Exceeded::FreeSpace(min_free)),
            _ => Ok(()),
        }
    }

    fn check_disk(&self, deleted_file_bytes: u64) -> Result<(), Exceeded> {
        let mut used = deleted_file_bytes;
        let mut hard_links = HashSet::new();
        for entry in self.folders.iter().flat_map(WalkDir::new) {
            match entry.and_then(|entry| entry.metadata()) {
                Ok(file) if file.is_file() && file.nlink() > 1 && !hard_links.insert(file.ino()) => {}
                Ok(file) => used += MIN_FILE_BYTES.max(file.blocks() * 512),
                Err(error) if error.io_error().is_some_and(|it| it.kind() == ErrorKind::NotFound) => {}
                // What an unreadable folder holds is unknown, so all that the disk has lost counts.
                Err(_) => used = used.max(self.free_space_lost()),
            }
            if used > self.limits.disk_bytes {
                return Err(Exceeded::Disk(self.limits.disk_bytes));
            }
        }
        Ok(())
    }

    fn free_space_lost(&self) -> u64 {
        self.free_at_start
            .zip(free_bytes(&self.folders))
            .map_or(0, |(at_start, now)| at_start.saturating_sub(now))
    }
}

/// `None` if the file system does not report it.
fn free_bytes(folders: &[PathBuf]) -> Option<u64> {
    let disk = rustix::fs::statvfs(folders.first()?).ok().filter(|disk| disk.f_blocks > 0)?;
    Some(disk.f_bavail.saturating_mul(disk.f_frsize))
}
