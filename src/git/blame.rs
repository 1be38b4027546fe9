//! Finds the commits that last changed some lines.

use std::path::Path;

use git2::{BlameOptions, Oid};

use super::{Error, Local, blocking};
use crate::change::encoding;
use crate::domain::RepoPath;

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
        lines: Vec<u32>,
        newest: &str,
        oldest: Option<&str>,
    ) -> Result<Vec<BlamedLine>, Error> {
        let (local, path) = (self.clone(), path.clone());
        let newest = Oid::from_str(newest)?;
        let oldest = oldest.map(Oid::from_str).transpose()?;
        blocking(move || {
            let (repo, _) = local.open_branch()?;
            let mut options = BlameOptions::new();
            options.newest_commit(newest).ignore_whitespace(true);
            if let Some(oldest) = oldest {
                options.oldest_commit(oldest);
            }
            let Some((&first, &last)) = lines.iter().min().zip(lines.iter().max()) else {
                return Ok(Vec::new());
            };
            options.min_line(first as usize).max_line(last as usize);
            let blame = repo.blame_file(Path::new(path.as_str()), Some(&mut options))?;
            let blamed = lines.into_iter().filter_map(|asked| {
                let hunk = blame.get_line(asked as usize)?;
                Some(BlamedLine {
                    asked,
                    commit: hunk.final_commit_id().to_string(),
                    path: encoding::path(hunk.path()?.as_os_str().as_encoded_bytes()),
                    line: (hunk.orig_start_line() + asked as usize - hunk.final_start_line()) as u32,
                })
            });
            Ok(blamed.collect())
        })
        .await
    }
}
