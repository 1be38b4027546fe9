//! Reads commit history: merge bases, messages, authors, and files at a commit.

use std::collections::BTreeSet;
use std::path::Path;

use git2::{ErrorCode, Oid, Repository, Sort};

use super::Error;
use super::limits::MAX_TRUSTED_FILE_BYTES;
use crate::change::encoding;
use crate::domain::RepoPath;
use crate::domain::text::shorten;

const MAX_MESSAGES: usize = 50;
const MAX_MESSAGE_BYTES: usize = 16 * 1024;
const MAX_CREDITED_COMMITS: usize = 10_000;
const MAX_LINK_HOPS: usize = 8;

/// With several merge bases, a diff from any one of them would leave out what the change undoes of the others.
pub fn merge_base(repo: &Repository, base: Oid, base_name: &str, head: Oid) -> Result<Oid, Error> {
    match repo.merge_bases(base, head).as_deref() {
        Ok(&[only]) => Ok(only),
        Ok(_) => Err(Error::MultipleMergeBases(base_name.to_owned())),
        Err(error) => Err(match error.code() {
            ErrorCode::NotFound => Error::Unrelated(base_name.to_owned()),
            code => git2::Error::new(code, error.class(), error.message()).into(),
        }),
    }
}

/// The messages of the latest commits that `head` has and `base` has not, oldest first. Repeats, sign-offs and the
/// messages that git writes for a merge say nothing of the change, and are left out.
pub fn messages(repo: &Repository, base: Oid, head: Oid) -> Result<Vec<String>, Error> {
    let mut walk = repo.revwalk()?;
    walk.set_sorting(Sort::TOPOLOGICAL)?;
    walk.push(head)?;
    walk.hide(base)?;
    let mut messages = Vec::new();
    for id in walk.take(MAX_MESSAGES) {
        let commit = repo.find_commit(id?)?;
        let message = encoding::decode(commit.message_bytes());
        let lines: Vec<_> = message.lines().filter(|line| !line.starts_with("Signed-off-by: ")).collect();
        let is_routine = commit.parent_count() > 1
            && ["Merge branch '", "Merge remote-tracking branch '"].iter().any(|it| message.starts_with(it));
        let message = shorten(lines.join("\n").trim(), MAX_MESSAGE_BYTES);
        if !is_routine && !messages.contains(&message) {
            messages.push(message);
        }
    }
    messages.reverse();
    Ok(messages)
}

/// The authors and committers of the commits that `head` has and `base` has not, and the lines that credit another.
pub fn credits(repo: &Repository, base: Option<Oid>, head: Oid) -> Result<Vec<String>, Error> {
    let mut walk = repo.revwalk()?;
    walk.push(head)?;
    base.map(|base| walk.hide(base)).transpose()?;
    let is_credit = |line: &&str| {
        let line = line.to_lowercase();
        let key = line.split_once(':').map_or("", |(key, _)| key.trim());
        key.ends_with("-by")
            || key.ends_with("-with")
            || key.ends_with("model") && !key.contains(' ')
            || line.contains("generated with ")
    };
    let mut credits = BTreeSet::new();
    for id in walk.take(MAX_CREDITED_COMMITS) {
        let commit = repo.find_commit(id?)?;
        credits.extend([commit.author(), commit.committer()].map(|person| shorten(&person.to_string(), 300)));
        // The subject is skipped, as `model: support claude` credits nobody.
        let message = encoding::decode(commit.message_bytes());
        credits.extend(
            message.lines().skip(1).filter(is_credit).take(100).map(|line| shorten(line.trim(), 300)),
        );
    }
    Ok(credits.into_iter().collect())
}

/// A small file of a commit. A symlink is followed as long as it stays inside the commit.
pub fn file(repo: &Repository, commit: Oid, path: &RepoPath) -> Result<Option<Vec<u8>>, Error> {
    let tree = repo.find_commit(commit)?.tree()?;
    let mut name = path.clone();
    for _ in 0..MAX_LINK_HOPS {
        let Some(resolved) = resolve(name.as_str()) else { break };
        let entry = match tree.get_path(Path::new(resolved.as_str())) {
            Ok(entry) if entry.kind() == Some(git2::ObjectType::Blob) => entry,
            Err(error) if error.code() != ErrorCode::NotFound => return Err(error.into()),
            _ => break,
        };
        if repo.odb()?.read_header(entry.id())?.0 as u64 > MAX_TRUSTED_FILE_BYTES {
            return Err(Error::TrustedFileTooLarge(path.clone()));
        }
        let bytes = repo.find_blob(entry.id())?.content().to_vec();
        if entry.filemode() != i32::from(git2::FileMode::Link) {
            return Ok(Some(bytes));
        }
        if bytes.starts_with(b"/") {
            break;
        }
        name = RepoPath::new(format!("{}/{}", resolved.folder(), String::from_utf8_lossy(&bytes)));
    }
    Ok(None)
}

/// `path` without `.` and `..`, unless that leaves the root.
fn resolve(path: &str) -> Option<RepoPath> {
    let mut parts = Vec::new();
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    (!parts.is_empty() && !path.contains('\0')).then(|| RepoPath::new(parts.join("/")))
}
