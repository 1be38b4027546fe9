//! Which files are left out of a review, and by what rule.
//!
//! Every rule is built in or comes from the trusted side (the default branch). Nothing that a change writes into a
//! file, such as a "generated" marker, can exclude it.

mod attributes;
pub mod binary;
#[cfg(test)]
mod tests;

use ignore::Match;

use self::attributes::Attribute;
use super::patterns::{PatternError, Patterns};
use super::purpose::is_listed;
use crate::domain::{FileMode, RepoPath, SETTINGS_PATH};

const LOCK_FILES: &str = ".terraform.lock.hcl Cargo.lock Cartfile.resolved Chart.lock Gemfile.lock \
    Gopkg.lock MODULE.bazel.lock Package.resolved Pipfile.lock Podfile.lock bun.lock bun.lockb composer.lock \
    conan.lock deno.lock flake.lock go.sum go.work.sum gradle.lockfile mix.lock npm-shrinkwrap.json \
    package-lock.json packages.lock.json pdm.lock pixi.lock pnpm-lock.yaml poetry.lock pubspec.lock uv.lock \
    yarn.lock";

// The author picks a file's name, so these hold only for a file or a folder that the trusted side has.
const GENERATED: &[&str] = &["*.min.js", "*.min.css", "*.js.map", "*.css.map", "*.pb.go", "*_pb2.py"];
const VENDORED: &[&str] = &["/vendor/", "/third_party/", "/node_modules/"];

/// Whether a reason says that the team wants no review of a file, as opposed to its being unfit for a model.
pub fn is_waived(reason: &str) -> bool {
    reason.starts_with("ignored (") || reason.starts_with("vendored (")
}

/// The rules that go by a file's name. [`binary`] has the one that goes by its bytes.
pub struct Exclusions<'a> {
    exists_on_trusted_side: &'a dyn Fn(&str) -> bool,
    ignore: Patterns,
    generated: Patterns,
    marked_generated: Attribute,
    marked_vendored: Attribute,
    usually_generated: Patterns,
    usually_vendored: Patterns,
}

impl<'a> Exclusions<'a> {
    /// `gitattributes` holds the path and text of each `.gitattributes` file on the trusted side, and
    /// `exists_on_trusted_side` tells whether that side has a file or folder.
    pub fn new(
        ignore: &[String],
        generated: &[String],
        gitattributes: &[(RepoPath, String)],
        exists_on_trusted_side: &'a dyn Fn(&str) -> bool,
    ) -> Result<Self, PatternError> {
        Ok(Self {
            exists_on_trusted_side,
            ignore: Patterns::new(ignore)?,
            generated: Patterns::new(generated)?,
            marked_generated: Attribute::read("linguist-generated", gitattributes),
            marked_vendored: Attribute::read("linguist-vendored", gitattributes),
            usually_generated: Patterns::new(GENERATED)?,
            usually_vendored: Patterns::new(VENDORED)?,
        })
    }

    /// The rule that leaves this file out, if one does.
    pub fn reason(&self, path: &RepoPath, mode: FileMode) -> Option<String> {
        if path.as_str() == SETTINGS_PATH {
            return None;
        }
        let (ignore, listed) = (self.ignore.rule(path), self.generated.rule(path));
        let (generated, vendored) = (self.marked_generated.of(path), self.marked_vendored.of(path));
        match (&ignore, &listed, generated, vendored) {
            (Match::Ignore(rule), ..) => return Some(format!("ignored ({rule} in review.ignore)")),
            (Match::Whitelist(_), ..) | (_, Match::Whitelist(_), ..) => return None,
            (_, Match::Ignore(rule), ..) => return Some(format!("generated ({rule} in review.generated)")),
            (.., Some(true), _) => return Some("generated (linguist-generated in .gitattributes)".into()),
            (.., Some(true)) => return Some("vendored (linguist-vendored in .gitattributes)".into()),
            _ => {}
        }

        // The built-in rules never exclude CI files, or links, which can point anywhere.
        if path.is_under(".github") || matches!(mode, FileMode::Symlink | FileMode::Submodule) {
            return None;
        }
        if let (None, Match::Ignore(rule)) = (vendored, self.usually_vendored.rule(path))
            && (self.exists_on_trusted_side)(rule.trim_matches('/'))
        {
            return Some(format!("vendored ({})", rule.trim_start_matches('/')));
        }
        if generated.is_some() || mode == FileMode::Executable {
            return None;
        }
        if is_listed(LOCK_FILES, path.file_name()) {
            return Some("lock file".into());
        }
        let rule = self.usually_generated.rule(&RepoPath::new(path.file_name()));
        match rule.inner() {
            Some(rule) if (self.exists_on_trusted_side)(path.as_str()) => Some(format!("generated ({rule})")),
            _ => None,
        }
    }
}
