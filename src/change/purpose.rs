//! What a file is for, as far as its name tells.

use crate::domain::{Group, RepoPath};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    Code,
    CiAndPackaging,
    Test,
    Documentation,
}

/// The lists hold words in lower case, apart by whitespace.
const PACKAGE_FILES: &str = "build.bazel build.gradle build.gradle.kts build.sbt cargo.toml composer.json \
    deno.json gemfile go.mod mix.exs package.json package.swift pom.xml pubspec.yaml pyproject.toml setup.py";
const PACKAGE_EXTENSIONS: &str = "cabal csproj fsproj gemspec podspec vbproj";
const BUILD_FILES: &str = ".dockerignore .drone.yml .gitlab-ci.yml .npmignore .npmrc .nvmrc \
    .pre-commit-config.yaml .python-version .ruby-version .tool-versions .travis.yml action.yaml action.yml \
    appveyor.yml bitbucket-pipelines.yml build.rs chart.yaml cloudbuild.yaml cmakelists.txt compose.yaml \
    compose.yml configure.ac conanfile.py conanfile.txt dependabot.yml environment.yml flake.nix global.json \
    gnumakefile go.work gradle.properties justfile manifest.in meson.build module.bazel noxfile.py \
    nuget.config pipfile pnpm-workspace.yaml procfile rakefile renovate.json rust-toolchain \
    rust-toolchain.toml settings.gradle.kts setup.cfg tox.ini vcpkg.json";
const BUILD_EXTENSIONS: &str = "bzl cmake dockerfile gradle mk nuspec props sln targets";
/// These come in variants, such as `Dockerfile.dev`.
const BUILD_STEMS: &str =
    "azure-pipelines containerfile docker-compose dockerfile goreleaser jenkinsfile makefile";
const CI_FOLDERS: &str = ".buildkite .ci .circleci .github/actions .github/scripts .github/workflows .gitlab \
    .woodpecker ci debian packaging";
const TEST_FOLDERS: &str = "__mocks__ __tests__ e2e fixtures spec test testdata tests";
const PROSE_EXTENSIONS: &str = "adoc markdown md mdx rst";
const SOURCE_EXTENSIONS: &str = "c cc cpp cs go h java js php py rb rs ts tsx";

pub fn of(path: &RepoPath) -> Purpose {
    let name = path.file_name().to_ascii_lowercase();
    let extension = extension(path);

    let stem = name.trim_start_matches('.').split('.').next().unwrap_or_default();
    let lists_requirements = extension == "txt" && path.as_str().contains("requirements");
    if marks_package(path)
        || is_listed(BUILD_FILES, &name)
        || is_listed(BUILD_EXTENSIONS, &extension)
        || is_listed(BUILD_STEMS, stem) && !is_listed(SOURCE_EXTENSIONS, &extension)
        || lists_requirements
        || CI_FOLDERS.split_whitespace().any(|folder| path.is_under(folder))
    {
        Purpose::CiAndPackaging
    } else if has_folder(path, TEST_FOLDERS) || is_named_as_test(path.file_name()) {
        Purpose::Test
    } else if is_listed(PROSE_EXTENSIONS, &extension)
        || has_folder(path, "doc docs") && !is_listed(SOURCE_EXTENSIONS, &extension)
        || is_listed("authors changelog license notice readme", name.trim_end_matches(".txt"))
    {
        Purpose::Documentation
    } else {
        Purpose::Code
    }
}

pub fn group(path: &RepoPath) -> Group {
    if of(path) == Purpose::CiAndPackaging { Group::CiAndPackaging } else { Group::Code }
}

/// Whether the file makes its folder a package.
pub fn marks_package(path: &RepoPath) -> bool {
    is_listed(PACKAGE_FILES, &path.file_name().to_ascii_lowercase())
        || path.extension().is_some_and(|extension| is_listed(PACKAGE_EXTENSIONS, extension))
}

pub fn is_named_as_test(name: &str) -> bool {
    let stem = name.rsplit_once('.').map_or(name, |(stem, _)| stem);
    stem.starts_with("test_")
        || is_listed("conftest test tests", stem)
        || ["_test", "_tests", "_spec", ".test", ".spec", "Test", "Tests"].iter().any(|it| stem.ends_with(it))
}

/// In lower case, and empty if there is none.
pub fn extension(path: &RepoPath) -> String {
    path.extension().unwrap_or_default().to_ascii_lowercase()
}

/// Whether any folder above the file is among `names`, whatever its case.
pub fn has_folder(path: &RepoPath, names: &str) -> bool {
    path.folder().split('/').any(|folder| is_listed(names, &folder.to_ascii_lowercase()))
}

pub fn is_listed(words: &str, word: &str) -> bool {
    words.split_ascii_whitespace().any(|it| it == word)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_what_files_are_for() {
        let cases = [
            (Purpose::CiAndPackaging, ".github/workflows/ci.yml web/package.json Dockerfile.dev Makefile"),
            (Purpose::CiAndPackaging, "requirements/dev.txt app/App.csproj .goreleaser.yml ci/release.sh"),
            (Purpose::Test, "tests/auth.py a/b_test.go src/a.spec.ts src/LoginTest.java src/a/tests.rs"),
            (Purpose::Documentation, "README.md docs/guide.html LICENSE"),
            (Purpose::Code, "src/latest.rs src/dockerfile.rs src/ci/status.go docs/conf.py src/license.rs"),
        ];
        for (purpose, paths) in cases {
            for path in paths.split(' ') {
                assert_eq!(of(&RepoPath::new(path)), purpose, "{path}");
            }
        }
    }
}
