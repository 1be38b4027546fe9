//! What a child and all its descendants use, as `/proc` reports it. Where there is no `/proc`, every figure is zero.

use std::collections::HashMap;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

/// Linux reports CPU time in these units, whatever its timer's frequency.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub struct ProcessTree(Vec<Process>);

struct Process {
    id: u64,
    parent: u64,
    group: u64,
    threads: u64,
    /// Includes the children that it has waited for.
    cpu_ticks: u64,
}

impl ProcessTree {
    /// Includes the rest of its process group, which is where its orphans are.
    pub fn of(root: u32) -> Self {
        let Some(root) = Process::read(root.into()) else { return Self(Vec::new()) };
        let mut children: HashMap<u64, Vec<Process>> = HashMap::new();
        let mut unvisited = Vec::new();
        for entry in fs::read_dir("/proc").into_iter().flatten().flatten() {
            let id = entry.file_name().to_str().and_then(|name| name.parse().ok());
            let Some(process) = id.and_then(Process::read) else { continue };
            if process.group == root.group {
                unvisited.push(process);
            } else {
                children.entry(process.parent).or_default().push(process);
            }
        }
        let mut processes = Vec::new();
        while let Some(process) = unvisited.pop() {
            unvisited.extend(children.remove(&process.id).unwrap_or_default());
            processes.push(process);
        }
        Self(processes)
    }

    pub fn threads(&self) -> u64 {
        self.0.iter().map(|process| process.threads).sum()
    }

    pub fn cpu_time(&self) -> Duration {
        let ticks: u64 = self.0.iter().map(|process| process.cpu_ticks).sum();
        CLOCK_TICK * u32::try_from(ticks).unwrap_or(u32::MAX)
    }

    /// Leaves out what is merely mapped from files.
    pub fn memory_bytes(&self) -> u64 {
        self.0.iter().map(Process::memory_bytes).sum()
    }

    /// The size of the files that are open but deleted. They take up disk space, and are in no folder.
    pub fn deleted_file_bytes(&self) -> u64 {
        let mut sizes = HashMap::new();
        for process in &self.0 {
            for open in fs::read_dir(format!("/proc/{}/fd", process.id)).into_iter().flatten().flatten() {
                if let Ok(file) = fs::metadata(open.path())
                    && file.is_file()
                    && file.nlink() == 0
                {
                    sizes.insert((file.dev(), file.ino()), file.blocks() * 512);
                }
            }
        }
        sizes.values().sum()
    }
}

impl Process {
    /// `None` if it has ended meanwhile.
    fn read(id: u64) -> Option<Self> {
        let stat = fs::read(format!("/proc/{id}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The second field is the program's name in brackets, which may hold anything.
        let from_third: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
        // Numbered as in proc_pid_stat(5).
        let field = |number: usize| from_third.get(number - 3)?.parse::<u64>().ok();
        let cpu_ticks = field(14)? + field(15)? + field(16)? + field(17)?;
        Some(Self { id, parent: field(4)?, group: field(5)?, threads: field(20)?, cpu_ticks })
    }

    fn memory_bytes(&self) -> u64 {
        let status = fs::read(format!("/proc/{}/status", self.id)).unwrap_or_default();
        let status = String::from_utf8_lossy(&status);
        let kib = |name: &str| {
            let value = status.lines().find_map(|line| line.strip_prefix(name));
            value.and_then(|value| value.split_whitespace().next()?.parse::<u64>().ok()).unwrap_or(0)
        };
        (kib("RssAnon:") + kib("RssShmem:")) * 1024
    }
}
