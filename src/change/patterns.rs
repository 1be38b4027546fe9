//! Sets of paths, written as in `.gitignore`.

use std::borrow::Borrow;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::domain::RepoPath;
use crate::domain::text::shorten;

#[derive(Debug, thiserror::Error)]
#[error("{pattern:?} is not a valid path pattern ({reason}); write it as in .gitignore")]
pub struct PatternError {
    pattern: String,
    reason: String,
}

impl PatternError {
    fn new(pattern: &str, error: ignore::Error) -> Self {
        let reason = match error {
            ignore::Error::Glob { err, .. } => err,
            other => other.to_string(),
        };
        Self { pattern: shorten(pattern, 200), reason }
    }
}

#[derive(Clone, Debug)]
pub struct Patterns(Gitignore);

impl Patterns {
    pub fn new(patterns: &[impl Borrow<str>]) -> Result<Self, PatternError> {
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        for pattern in patterns.iter().map(Borrow::borrow) {
            let line = pattern.strip_prefix('.').filter(|rest| rest.starts_with('/')).unwrap_or(pattern);
            builder.add_line(None, line).map_err(|error| PatternError::new(pattern, error))?;
        }
        builder.build().map(Self).map_err(|error| PatternError::new(&patterns.join(", "), error))
    }

    /// The pattern for this one file.
    pub fn literal(path: &RepoPath) -> String {
        let mut pattern = "/".to_owned();
        for c in path.as_str().chars() {
            if matches!(c, '\\' | '*' | '?' | '[' | ']' | '{' | '}') {
                pattern.push('\\');
            }
            pattern.push(c);
        }
        pattern
    }

    pub fn matches(&self, path: &RepoPath) -> bool {
        self.rule(path).is_ignore()
    }

    /// The pattern that decides about `path`. One for the file beats one for its folder, so `!` can take a
    /// single file back out of a folder.
    pub(super) fn rule(&self, path: &RepoPath) -> Match<&str> {
        std::iter::successors(Some(path.as_str()), |path| Some(path.rsplit_once('/')?.0))
            .enumerate()
            .map(|(depth, path)| self.0.matched(path, depth > 0).map(|glob| glob.original()))
            .find(|rule| !rule.is_none())
            .unwrap_or(Match::None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_read_as_in_gitignore() {
        let patterns = Patterns::new(&["docs/", "!docs/api.md", "*.snap", "/build", "./out/*.js"]).unwrap();
        for path in ["docs/a/b.md", "web/docs/a.md", "a/b.snap", "build/a.c", "out/a.js"] {
            assert!(patterns.matches(&RepoPath::new(path)), "{path}");
        }
        for path in ["docs", "docs/api.md", "src/build/a.c", "out/a/b.js", "", "/"] {
            assert!(!patterns.matches(&RepoPath::new(path)), "{path}");
        }
    }

    #[test]
    fn a_broken_pattern_is_named() {
        let error = Patterns::new(&["*.rs", "src/[a"]).unwrap_err().to_string();
        assert!(error.starts_with("\"src/[a\" is not a valid path pattern"), "{error}");
    }
}
