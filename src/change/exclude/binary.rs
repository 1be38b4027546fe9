//! Tells binary files from text. Git's test, one NUL byte, would let an author hide any script.

use crate::change::encoding;
use crate::change::purpose::{extension, is_listed};
use crate::domain::{FileMode, RepoPath};

pub const REASON: &str = "binary file";

/// How many bytes at the start of a file are examined.
pub const SAMPLE_BYTES: usize = 8000;

const SOURCE_EXTENSIONS: &str = "asm asp aspx astro awk bash bat bazel bzl c cc cfg cjs clj cljs cmake cmd conf \
    cpp cr cs cshtml csproj css cts cu cxx dart dockerfile ejs el elm env erb erl ex exs f90 fish fs gemspec go \
    gql gradle graphql groovy h hcl hh hpp hrl hs htm html hxx inc ini ipynb java jl js json jsp jsx ksh kt kts \
    less lisp lua m md mjs mk ml mm mts nim nix php phtml pl pm properties props proto ps1 psd1 psm1 py pyi pyw \
    pyx r rake rb rs s sass sbt scala scm scss sh sol sql svelte svg swift targets tcl tf toml ts tsx txt vb vbs \
    vue xml yaml yml zig zsh";

const SOURCE_NAMES: &str = "bashrc brewfile build containerfile dockerfile env envrc gemfile gitattributes \
    gitignore gitmodules gnumakefile jenkinsfile justfile makefile npmrc podfile procfile profile rakefile \
    vagrantfile workspace zshrc";

/// Formats that can go a long way without a NUL byte.
const BINARY_EXTENSIONS: &str = "7z avif bin bmp bz2 dat eot gif gz ico jar jpeg jpg mp3 mp4 ogg otf pdf png \
    tar tgz tiff ttf wav webm webp woff woff2 xz zip zst";

/// Whether a file with this name and mode is reviewed whatever bytes it holds.
pub fn is_always_text(path: &RepoPath, mode: FileMode) -> bool {
    let stem = path.file_name().trim_start_matches('.');
    mode != FileMode::Regular
        || is_listed(SOURCE_EXTENSIONS, &extension(path))
        || is_listed(SOURCE_NAMES, &stem.to_ascii_lowercase())
}

/// Whether one version of a file is binary. A change is left out only if all its versions are.
pub fn is_binary(path: &RepoPath, mode: FileMode, bytes: &[u8]) -> bool {
    let sample = bytes.get(..SAMPLE_BYTES).unwrap_or(bytes);
    if is_always_text(path, mode) || sample.starts_with(b"#!") || encoding::utf16(sample).is_some() {
        return false;
    }
    let has_nul = sample.contains(&0);
    let undecodable: usize = sample.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    if is_listed(BINARY_EXTENSIONS, &extension(path)) {
        // The sample's end may cut a character.
        return has_nul || undecodable > 3;
    }
    let controls =
        sample.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    has_nul && (undecodable + controls) * 10 > sample.len()
}
