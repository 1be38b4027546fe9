//! The generated repository, and what `git grep` costs in it.

use std::fs::File;
use std::io::{BufWriter, Seek, Write};
use std::path::Path;

use anyhow::{Result, ensure};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::probe::cpu_seconds;
use crate::support::git::Git;

/// Stands in one file of 1,000.
pub const RARE_NAME: &str = "settle_overdue_invoices";
const FUNCTIONS_PER_FILE: usize = 8;
const GREP_RUNS: u32 = 5;
const WORDS: &str = "account address amount basket batch charge coupon customer discount entry invoice item \
    ledger limit order parcel payment price product rate receipt refund route session stock supplier tax total";

pub struct Grep {
    pub cpu_seconds: f64,
    pub lines: usize,
}

/// Adds `files` to `main`, in `clone` and in `origin`. Importing is many times faster than `git add`.
pub fn populate(clone: &Git, origin: &Git, files: usize) -> Result<()> {
    let mut stream = tempfile::tempfile()?;
    write_commit(&stream, files)?;
    stream.rewind()?;
    let import = Git::command(&clone.dir).args(["fast-import", "--quiet"]).stdin(stream).status()?;
    ensure!(import.success(), "git fast-import failed");
    // Git chooses the deltas anew, as it would for a real clone.
    clone.run(&["repack", "-adfq"]);
    clone.run(&["reset", "--quiet", "--hard", "main"]);
    clone.run(&["push", "--quiet", &origin.dir.to_string_lossy(), "main"]);
    Ok(())
}

/// The files are a hundred to a folder, and the same in every run.
fn write_commit(stream: &File, files: usize) -> Result<()> {
    let mut stream = BufWriter::new(stream);
    writeln!(stream, "commit refs/heads/main\ncommitter author <author@example.com> 1700001000 +0000")?;
    writeln!(stream, "data 4\nGrow\nfrom refs/heads/main^0")?;
    let words: Vec<_> = WORDS.split(' ').collect();
    let mut random = StdRng::seed_from_u64(1);
    let mut name = || {
        let [first, second] = [(); 2].map(|()| words[random.random_range(0..words.len())]);
        format!("{first}_{second}{}", random.random_range(0..100))
    };
    for number in 0..files {
        let mut text = String::new();
        for _ in 0..FUNCTIONS_PER_FILE {
            let [function, input, option, value, helper] = [(); 5].map(|()| name());
            text += &format!(
                "def {function}({input}, {option}):\n    {value} = {helper}({input})\n    \
                 return {value} + {option}\n\n\n"
            );
        }
        if number % 1000 == 0 {
            text += &format!("{RARE_NAME}()\n");
        }
        let path = format!("area{}/package{}/{}_{number}.py", number / 10_000, number / 100, name());
        writeln!(stream, "M 644 inline {path}\ndata {}\n{text}", text.len())?;
    }
    Ok(stream.flush()?)
}

pub fn git_grep(clone: &Path) -> Result<Grep> {
    let run = || -> Result<usize> {
        let output = Git::command(clone).args(["grep", "-n", RARE_NAME]).output()?;
        ensure!(output.status.success(), "git grep found nothing");
        Ok(String::from_utf8_lossy(&output.stdout).lines().count())
    };
    // This run fills the page cache.
    let lines = run()?;
    let before = cpu_seconds(std::process::id())?.children;
    for _ in 0..GREP_RUNS {
        run()?;
    }
    let after = cpu_seconds(std::process::id())?.children;
    Ok(Grep { cpu_seconds: (after - before) / f64::from(GREP_RUNS), lines })
}
