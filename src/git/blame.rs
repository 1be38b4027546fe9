//! Finds the commits that last changed some lines.
//!
//! It uses the git program. libgit2 looks for renames in the whole tree at every commit that touches the file, and
//! takes minutes where git takes a second.

use super::command::Git;
use super::{Error, Local};
use crate::change::encoding;
use crate::domain::RepoPath;

#[derive(Debug, PartialEq, Eq)]
pub struct BlamedLine {
    /// The line that was asked about.
    pub asked: u32,
    pub commit: String,
    /// Where the line is in that commit.
    pub path: RepoPath,
    pub line: u32,
}

impl Local {
    /// Blames `lines` of the file as it is in `newest`, ignoring whitespace. A line that is older than `oldest` is
    /// given to that commit.
    pub async fn blame(
        &self,
        path: &RepoPath,
        lines: &[u32],
        newest: &str,
        oldest: Option<&str>,
    ) -> Result<Vec<BlamedLine>, Error> {
        // Git would blame the whole file for no lines, and HEAD for a range with no commit in it.
        if lines.is_empty() || oldest == Some(newest) {
            let own = |&line| BlamedLine { asked: line, commit: newest.to_owned(), path: path.clone(), line };
            return Ok(lines.iter().map(own).collect());
        }
        let git_dir = self.open_branch()?.0.commondir().to_owned();
        let ranges = lines.chunk_by(|a, b| a + 1 == *b).map(|run| format!("-L{},+{}", run[0], run.len()));
        let git = Git::with(&git_dir, "blame", &[("core.quotePath", "false"), ("core.bare", "true")])
            .args(["--incremental", "-w", "--no-textconv", "--no-ignore-revs-file"])
            .args(ranges)
            .args(oldest.map(|oldest| format!("^{oldest}")))
            .args([newest, "--", path.as_str()]);
        Ok(parse(&git.read_offline().await?, path))
    }
}

/// Each entry starts with "COMMIT ITS-LINE ASKED-LINE COUNT", and ends with its file's name.
fn parse(output: &[u8], asked_path: &RepoPath) -> Vec<BlamedLine> {
    let mut blamed = Vec::new();
    let mut entry_start = None;
    for line in output.split(|&byte| byte == b'\n') {
        let start = *entry_start.get_or_insert(line);
        let Some(name) = line.strip_prefix(b"filename ") else { continue };
        entry_start = None;
        let start = String::from_utf8_lossy(start);
        let Some((commit, numbers)) = start.split_once(' ') else { continue };
        let numbers: Vec<u32> = numbers.split(' ').filter_map(|number| number.parse().ok()).collect();
        let [line, asked, count] = numbers[..] else { continue };
        // Git quotes a name that holds a quote or a control character. Such a file is taken to have kept its name.
        let path = if name.starts_with(b"\"") { asked_path.clone() } else { encoding::path(name) };
        blamed.extend((0..count).map(|offset| BlamedLine {
            asked: asked + offset,
            commit: commit.to_owned(),
            path: path.clone(),
            line: line + offset,
        }));
    }
    blamed
}
