//! Splits a prover's edits into its test and its fix, and checks that each is what it claims to be.

use regex::Regex;

use crate::change::purpose::{self, Purpose, extension, is_listed};
use crate::config::FixPolicy;
use crate::domain::proof::ProofTest;
use crate::domain::text::{one_line, pattern, shorten};
use crate::domain::{FileDiff, FileMode, FileStatus, Finding, LineKind, RepoPath};
use crate::fix::{proof_tests, protected};
use crate::git::{self, Checkout, Diff, Draft};

/// For the test and the fix together. They are stored with the proof.
const MAX_PATCH_BYTES: usize = 256 * 1024;
const MAX_TEST_FILE_BYTES: usize = 1 << 20;
/// A file whose name starts with one of these, up to its first dot, configures or replaces a test runner.
const RUNNER_FILE_STEMS: &str = "ava babel bunfig conftest cypress jasmine jest karma mocha nextest phpunit playwright pytest \
    setuptests sitecustomize tsconfig unittest usercustomize vite vitest";
/// A command names such a file to compile it, and not to run it.
const COMPILED_EXTENSIONS: &str = "c cc cpp cs go h java kt rs swift";

pub enum Test {
    Valid(ProofTest),
    /// With a sentence that says why.
    Refused(String),
}

pub async fn test_of(checkout: &Checkout, draft: &Draft, test_file: &str) -> Result<Test, git::Error> {
    let path = RepoPath::new(test_file.trim().trim_start_matches("./"));
    let refused = |problem: &str| {
        let name = shorten(&one_line(test_file), 200).replace('`', "'");
        Ok(Test::Refused(format!("The test file `{name}` {problem}.")))
    };
    let file = if draft.edited_paths().contains(&path) { draft.read(&path).await? } else { None };
    let Some((mode @ (FileMode::Regular | FileMode::Executable), bytes)) = file else {
        return refused("is not a file that the model wrote or edited");
    };
    if path.as_str().starts_with('-') || path.as_str().contains(char::is_control) {
        return refused("has a name that starts with a hyphen or holds a control character");
    }
    if bytes.len() > MAX_TEST_FILE_BYTES || draft.patch().await?.len() > MAX_PATCH_BYTES {
        return refused("is larger than 1 MiB, or its patch with the fix is larger than 256 KiB");
    }
    let Ok(content) = String::from_utf8(bytes.to_vec()) else { return refused("is not in UTF-8") };
    if protected::objection(std::slice::from_ref(&path)).is_some() {
        return refused("is a workflow, or a settings or guidance file, which only a person may change");
    }

    let mut test = ProofTest { path, is_executable: mode == FileMode::Executable, content, diff: None };
    let head = checkout.draft();
    if head.read(&test.path).await?.is_some() {
        // An edit to such a file could put in the very defect that it then shows.
        if purpose::of(&test.path) != Purpose::Test {
            return refused(
                "exists already, and is not a test file by its name; the test needs a file of its own",
            );
        }
        proof_tests::write(&head, &test)?;
        test.diff = Some(head.patch().await?);
    }
    Ok(Test::Valid(test))
}

/// All edits but the test.
pub struct ProposedFix {
    paths: Vec<RepoPath>,
    diff: Diff,
}

impl ProposedFix {
    pub async fn of(draft: &Draft, test: &ProofTest) -> Result<Self, git::Error> {
        let mut paths = draft.edited_paths();
        let mut diff = draft.diff().await?;
        paths.retain(|path| *path != test.path);
        diff.files.retain(|file| file.path != test.path);
        diff.excluded.retain(|file| file.path != test.path);
        Ok(Self { paths, diff })
    }

    /// Whether the test itself uses the name, and the fix adds it, redefines it or makes it visible.
    pub fn provides(&self, test: &ProofTest, name: &str) -> bool {
        let has_name =
            |text: &str| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| word == name);
        let was_there = self.diff.files.iter().filter_map(|file| file.old_text.as_deref()).any(has_name);
        let mut changed =
            self.diff.files.iter().flat_map(FileDiff::lines).filter(|line| line.kind != LineKind::Context);
        let declaration = declaration_of(name);
        has_name(&test.content)
            && changed.any(|line| !was_there && has_name(&line.text) || declaration.is_match(&line.text))
    }

    /// Why a test that passes with these edits would show nothing.
    pub fn objection(&self, finding: &Finding, policy: &FixPolicy) -> Option<String> {
        if self.paths.is_empty() {
            return Some(
                "The test fails on the head, but there is no fix to show that the finding is the cause."
                    .to_owned(),
            );
        }
        if let Some(objection) = protected::objection(&self.paths) {
            return Some(objection);
        }
        let scripts =
            [&policy.setup, &policy.test_file].map(|script| script.as_deref().unwrap_or_default()).join(" ");
        // The finding's own file is the code under test, even if it is named like a test.
        let is_part_of_runner = |path: &&RepoPath| {
            is_runner_file(path)
                || **path != finding.location.path
                    && (purpose::of(path) == Purpose::Test || is_run_by(&scripts, path))
        };
        if let Some(path) = self.paths.iter().find(is_part_of_runner) {
            return Some(format!(
                "The fix edits `{path}`, which belongs to the tests or to how they are built and run."
            ));
        }
        if let Some(file) = self.diff.excluded.first() {
            return Some(format!(
                "The fix edits `{}`, which is not source code ({}).",
                file.path, file.reason
            ));
        }
        if self.diff.files.iter().all(|file| file.status == FileStatus::Added) {
            return Some(
                "The fix only adds files, so the test may fail just because they are missing.".to_owned(),
            );
        }
        None
    }
}

/// Matches a line that defines or exports `name`, or that changes the visibility of the methods after it.
fn declaration_of(name: &str) -> Regex {
    let name = regex::escape(name);
    let forms = [
        format!(r"\b(def|function\*?|class|sub|export (const|let|var))\s+(self\.)?{name}\b"),
        format!(r"\bexports\.{name}\s*=|\bexports?\s*=?\s*\{{[^}}]*\b{name}\b|^\s*{name},?\s*$"),
        format!(r"^\s*(private|protected|public)(\s*$|\s.*:{name}\b)"),
    ];
    pattern(&forms.join("|"))
}

fn is_runner_file(path: &RepoPath) -> bool {
    let name = path.file_name().to_ascii_lowercase();
    purpose::of(path) == Purpose::CiAndPackaging
        || path.as_str().split('/').any(|part| part.starts_with('.'))
        || is_listed(RUNNER_FILE_STEMS, name.split('.').next().unwrap_or_default())
        || extension(path) == "pth"
}

/// Whether the commands name the file, by its path or as a Python module.
fn is_run_by(scripts: &str, path: &RepoPath) -> bool {
    let module = path.as_str().trim_end_matches(".py").trim_end_matches("/__main__").replace('/', ".");
    let words: Vec<_> = scripts.split(|c: char| c.is_whitespace() || "\"'`;&|()<>=".contains(c)).collect();
    let is_named = words.iter().any(|word| word.trim_start_matches("./") == path.as_str())
        || words.windows(2).any(|pair| pair == ["-m", &module]);
    is_named && !is_listed(COMPILED_EXTENSIONS, &extension(path))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_declares_a_name_is_told_from_one_that_uses_it() {
        let declaration = declaration_of("add");
        let declaring = [
            "def add(a, b, c):",
            "exports.add = add",
            "module.exports = { sum, add }",
            "  add,",
            "  private",
        ];
        let using =
            ["if (add) add()", "exports.sum = (add) => 1", "def sum(add):", "public int sum() { add(); }"];
        assert_eq!(declaring.map(|line| declaration.is_match(line)), [true; 5]);
        assert_eq!(using.map(|line| declaration.is_match(line)), [false; 4]);
    }

    #[test]
    fn the_runner_is_its_settings_its_helpers_and_what_the_commands_run() {
        let scripts = "cc src/sum.c && sh ./scripts/run.sh \"$TEST_FILE\"; python -m tools.check --require=boot.js --cov=shop";
        let is_runner = |path: &str| {
            let path = RepoPath::new(path);
            is_runner_file(&path) || is_run_by(scripts, &path)
        };
        let runner = "conftest.py package.json Makefile jest.config.js pytest.ini unittest.py .mocharc.yml \
                      .cargo/config.toml a.pth scripts/run.sh tools/check.py tools/check/__main__.py boot.js";
        for path in runner.split_whitespace() {
            assert!(is_runner(path), "{path}");
        }
        for path in ["src/sum.c", "lib/reply.js", "shop.py", "app.config.js", "scripts/deploy.sh"] {
            assert!(!is_runner(path), "{path}");
        }
    }
}
