//! What a file's name says about who reads it: a person, a program, or a coding agent.

use crate::change::purpose::{self, Purpose, extension, has_folder, is_listed};
use crate::domain::RepoPath;

/// Words in the name of a page of instructions for agents, or of a folder above it.
const GUIDANCE_WORDS: &str = "agent agents aider claude codex conventions copilot cursor gemini instructions \
    llms prompt prompts qwen rules skill skills warp windsurf";
const GUIDANCE_NAMES: &str = "bugbot.md review.md";
const PAGE_EXTENSIONS: &str = "adoc markdown md mdc rst txt";
const SETTINGS_WORDS: &str = "access acl allowlist app appsettings auth blocklist cfg conf config \
    configuration configs constraints denylist deploy env firebase flags helm iam infra jsconfig k8s manifest \
    openapi permission permissions policies policy rbac robots role roles rules schema secrets security settings \
    swagger terraform tf tfvars tsconfig vercel";
const SETTINGS_EXTENSIONS: &str = "cfg conf env ini json json5 jsonc properties toml xml yaml yml";
const DATA_WORDS: &str = "corpus data dataset datasets dump dumps";
const TEST_INPUT_FOLDERS: &str = "__fixtures__ __snapshots__ fixture fixtures snapshots testdata";
/// Languages and frameworks load these files by their name alone.
const ENTRY_POINTS: &str = "__init__ __main__ conftest index init lib main middleware mod page route \
    sitecustomize usercustomize";
/// With one of these in its name, a file may be built only for that platform.
const PLATFORMS: &str = "386 amd64 android arm arm64 darwin freebsd ios js linux netbsd openbsd wasm windows";
/// Frameworks run the files in these folders because of their location.
const LOADED_FOLDERS: &str = "bin hooks initializers migrate migrations pages plugins public routes";

/// CI, packaging, guidance for agents, and all hidden files and folders, where tools keep their settings.
pub fn is_read_by_tools(path: &RepoPath) -> bool {
    let is_guidance = is_listed(GUIDANCE_NAMES, &path.file_name().to_ascii_lowercase())
        || is_listed(PAGE_EXTENSIONS, &extension(path)) && has_word(path.as_str(), GUIDANCE_WORDS);
    is_guidance
        || purpose::of(path) == Purpose::CiAndPackaging
        || path.as_str().split('/').any(|part| part.starts_with('.'))
}

/// `app` counts only in the name of the file, since many projects keep everything in a folder called so.
pub fn suggests_settings(path: &RepoPath) -> bool {
    let mut folders = path.folder().split('/').filter(|folder| *folder != "app");
    has_word(path.file_name(), SETTINGS_WORDS) || folders.any(|folder| has_word(folder, SETTINGS_WORDS))
}

/// Below a folder of source code, `data` is the name of a module.
pub fn suggests_data(path: &RepoPath) -> bool {
    (has_folder(path, DATA_WORDS) || has_word(path.file_name(), DATA_WORDS))
        && !has_folder(path, "packages src")
}

/// A test may depend on every byte of such a file.
pub fn is_test_input(path: &RepoPath) -> bool {
    has_folder(path, TEST_INPUT_FOLDERS)
}

/// Whether the same bytes do the same job under both names.
pub fn is_same_kind(old: &RepoPath, new: &RepoPath) -> bool {
    let is_found_by_name = |path: &RepoPath| {
        let stem = path.file_name().split('.').next().unwrap_or_default();
        is_listed(ENTRY_POINTS, stem) || has_word(stem, PLATFORMS) || path.extension().is_none()
    };
    let is_found_by_place = |path: &RepoPath| {
        is_listed(SETTINGS_EXTENSIONS, &extension(path))
            || has_word(path.file_name(), "conf config settings")
            || has_word(path.folder(), LOADED_FOLDERS)
    };
    let keeps_name = old.file_name() == new.file_name();
    suffixes(old) == suffixes(new)
        && purpose::of(old) == purpose::of(new)
        && purpose::is_named_as_test(old.file_name()) == purpose::is_named_as_test(new.file_name())
        && (keeps_name || !is_found_by_name(old) && !is_found_by_name(new))
        && !is_found_by_place(old)
        && !is_found_by_place(new)
}

/// Everything after the first dot, such as `d.ts`.
fn suffixes(path: &RepoPath) -> Option<&str> {
    path.file_name().split_once('.').map(|(_, suffixes)| suffixes)
}

fn has_word(text: &str, words: &str) -> bool {
    let is_match = |word: &[u8]| is_listed(words, &String::from_utf8_lossy(word).to_ascii_lowercase());
    text.split(['/', '.', '-', '_', ' ']).map(str::as_bytes).any(|part| {
        let mut camel_case = part.chunk_by(|a, b| !(a.is_ascii_lowercase() && b.is_ascii_uppercase()));
        is_match(part) || camel_case.any(is_match)
    })
}
