//! What agents may read: the tracked files of the change's head, and nothing else.
//!
//! A path is only ever a key into that list of files, so no spelling of one can reach outside.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{SearcherBuilder, sinks};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Error;
use super::checkout::Contents;
use super::tree::{Bytes, Entry, Objects};
use crate::change::{PatternError, Patterns, encoding};
use crate::domain::text::shorten;
use crate::domain::{FileMode, RepoPath};

const MAX_PATTERN_BYTES: usize = 2000;
const MAX_REGEX_BYTES: usize = 10 * 1024 * 1024;
const MAX_MATCH_BYTES: usize = 400;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("{0} is outside the repository; give a path from its root, without `..`")]
    Outside(RepoPath),
    #[error("there is no file {0} in the repository after this change")]
    NotFound(RepoPath),
    #[error("{0} is a folder; list its files instead")]
    Folder(RepoPath),
    #[error("of {0}, only the lines in the patch are known; read its diff instead")]
    OnlyPatch(RepoPath),
    #[error("{0} is a binary file")]
    Binary(RepoPath),
    #[error("{0} is larger than 32 MiB, which is too large to read")]
    TooLarge(RepoPath),
    #[error("the search pattern is not valid: {0}")]
    Pattern(String),
    #[error(transparent)]
    Glob(#[from] PatternError),
    #[error(transparent)]
    Git(#[from] Error),
}

#[derive(Clone, Debug, Default)]
pub struct Search {
    pub pattern: String,
    /// Take the pattern as plain text, not as a regular expression.
    pub literal: bool,
    pub ignore_case: bool,
    pub whole_word: bool,
    /// The files to search, in `.gitignore` syntax.
    pub glob: Option<String>,
    pub max_matches: usize,
}

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Matches {
    pub matches: Vec<Match>,
    /// There are more than were asked for.
    pub more: bool,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Match {
    pub path: RepoPath,
    pub line: u32,
    pub text: String,
}

#[derive(Clone)]
pub struct Workspace {
    contents: Arc<Contents>,
    worktree: Option<watch::Receiver<Option<PathBuf>>>,
}

impl Workspace {
    pub(super) fn new(contents: Arc<Contents>, worktree: Option<watch::Receiver<Option<PathBuf>>>) -> Self {
        Self { contents, worktree }
    }

    pub(super) fn contents(&self) -> Arc<Contents> {
        self.contents.clone()
    }

    /// Sorted.
    pub async fn files(&self) -> Result<Arc<[RepoPath]>, ReadError> {
        self.with_reader(|reader| {
            let patched =
                reader.contents.excerpts.iter().filter_map(|file| Some(&file.patch.new.as_ref()?.path));
            let mut files: Vec<_> = reader.contents.files.0.keys().chain(patched).cloned().collect();
            files.sort();
            Ok(files.into())
        })
        .await
    }

    /// A file's text, decoded as in the diff. A symlink or submodule reads as a note of where it points.
    pub async fn read(&self, path: &str) -> Result<String, ReadError> {
        let (path, entry) = self.find(path)?;
        self.with_reader(move |reader| {
            let text = reader.text(&path, &entry)?;
            Ok(match entry.mode {
                FileMode::Symlink => format!("(a symbolic link to {text})\n"),
                FileMode::Submodule => format!("(a submodule, whose files are not here)\n{text}"),
                FileMode::Regular | FileMode::Executable => text,
            })
        })
        .await
    }

    /// The matching lines of all text files, in the order of their paths.
    pub async fn search(&self, search: Search) -> Result<Matches, ReadError> {
        let cancel = CancellationToken::new();
        let _on_drop = cancel.clone().drop_guard();
        self.with_reader(move |reader| reader.search(&search, &cancel)).await
    }

    fn find(&self, asked: &str) -> Result<(RepoPath, Entry), ReadError> {
        let parts: Vec<&str> = asked.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let shown = RepoPath::new(shorten(asked, 300));
        if asked.starts_with('/') || parts.contains(&"..") {
            return Err(ReadError::Outside(shown));
        }
        let (path, files) = (RepoPath::new(parts.join("/")), &self.contents.files.0);
        // Models are shown names with their control characters escaped.
        let as_shown =
            || files.iter().find(|(name, _)| asked.contains('\\') && name.to_string() == path.as_str());
        match files.get_key_value(&path).or_else(as_shown) {
            Some((path, entry)) => Ok((path.clone(), entry.clone())),
            None if self.contents.excerpts.iter().any(|file| file.patch.path == path) => {
                Err(ReadError::OnlyPatch(shown))
            }
            None if files.keys().any(|file| file.is_under(path.as_str())) => Err(ReadError::Folder(shown)),
            None => Err(ReadError::NotFound(shown)),
        }
    }

    async fn with_reader<T: Send + 'static>(
        &self,
        work: impl FnOnce(Reader) -> Result<T, ReadError> + Send + 'static,
    ) -> Result<T, ReadError> {
        let worktree = match self.worktree.clone() {
            Some(mut folder) => folder.wait_for(Option::is_some).await.ok().and_then(|folder| folder.clone()),
            None => None,
        };
        let contents = self.contents.clone();
        let reading = move || {
            work(Reader { objects: contents.objects()?, contents: &contents, worktree: worktree.as_deref() })
        };
        tokio::task::spawn_blocking(reading).await.map_err(Error::from)?
    }
}

struct Reader<'a> {
    contents: &'a Contents,
    objects: Objects,
    worktree: Option<&'a Path>,
}

impl Reader<'_> {
    fn text(&self, path: &RepoPath, entry: &Entry) -> Result<String, ReadError> {
        let bytes = self.checked_out(path, entry).map_or_else(|| self.objects.read(path, entry), Ok)?;
        if bytes.is_binary(path, entry.mode) {
            return Err(ReadError::Binary(path.clone()));
        }
        let bytes = bytes.whole().ok_or_else(|| ReadError::TooLarge(path.clone()))?;
        Ok(encoding::decode(&bytes).into_owned())
    }

    /// The worktree's copy, if it is the committed file. Where a file system folds the case of names, two
    /// files can share one.
    fn checked_out(&self, path: &RepoPath, entry: &Entry) -> Option<Bytes> {
        let bytes = Bytes::of_file(&self.worktree?.join(path.as_str())).ok()?.whole()?;
        (git2::Oid::hash_object(git2::ObjectType::Blob, &bytes).ok()? == entry.id)
            .then_some(Bytes::Whole(bytes))
    }

    fn search(&self, search: &Search, cancel: &CancellationToken) -> Result<Matches, ReadError> {
        let matcher = matcher(search)?;
        let glob = search.glob.as_deref().filter(|glob| !matches!(glob.trim(), "" | "." | "./"));
        // On its own, `!x` would select nothing.
        let all_but = |glob: &str| glob.starts_with('!').then(|| "*".to_owned());
        let only = glob
            .map(|glob| Patterns::new(&Vec::from_iter(all_but(glob).into_iter().chain([glob.to_owned()]))))
            .transpose()?;
        let mut searcher = SearcherBuilder::new().bom_sniffing(false).build();
        let mut found = Matches::default();
        for (path, entry) in &self.contents.files.0 {
            if found.more || cancel.is_cancelled() {
                break;
            }
            if matches!(entry.mode, FileMode::Symlink | FileMode::Submodule)
                || only.as_ref().is_some_and(|only| !only.matches(path))
            {
                continue;
            }
            let text = match self.text(path, entry) {
                Err(ReadError::Binary(_) | ReadError::TooLarge(_)) => continue,
                text => text?,
            };
            let sink = sinks::Lossy(|line, text| {
                found.more = found.matches.len() >= search.max_matches;
                if !found.more {
                    let text = shorten(text.trim_end_matches(['\r', '\n']), MAX_MATCH_BYTES);
                    found.matches.push(Match { path: path.clone(), line: line as u32, text });
                }
                Ok(!found.more)
            });
            searcher
                .search_slice(&matcher, text.as_bytes(), sink)
                .map_err(Error::io(Path::new(path.as_str())))?;
        }
        Ok(found)
    }
}

fn matcher(search: &Search) -> Result<RegexMatcher, ReadError> {
    if !(1..=MAX_PATTERN_BYTES).contains(&search.pattern.len()) {
        return Err(ReadError::Pattern(format!("it must have 1 to {MAX_PATTERN_BYTES} bytes")));
    }
    RegexMatcherBuilder::new()
        .fixed_strings(search.literal)
        .case_insensitive(search.ignore_case)
        .word(search.whole_word)
        .multi_line(true)
        .crlf(true)
        .line_terminator(Some(b'\n'))
        .size_limit(MAX_REGEX_BYTES)
        .build(&search.pattern)
        .map_err(|error| ReadError::Pattern(error.to_string()))
}
