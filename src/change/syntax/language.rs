//! The languages that can be parsed, and which files are written in them.

use std::sync::OnceLock;

use strum::EnumCount;
use tree_sitter::Query;

use crate::domain::RepoPath;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount)]
pub enum Language {
    Rust,
    Python,
    JavaScript,
    TypeScript,
    Tsx,
    Go,
    Java,
    C,
    Cpp,
    CSharp,
    Ruby,
    Php,
}

macro_rules! queries {
    ($($name:literal),+) => {
        concat!($(include_str!(concat!("queries/", $name, ".scm"))),+)
    };
}

impl Language {
    /// By the file's extension, or for a script without one by its `#!` line.
    pub fn of(path: &RepoPath, text: &str) -> Option<Self> {
        let Some(extension) = path.extension() else {
            let is_ruby = matches!(path.file_name(), "Rakefile" | "Gemfile");
            return if is_ruby { Some(Self::Ruby) } else { Self::of_script(text) };
        };
        Some(match extension.to_ascii_lowercase().as_str() {
            "rs" => Self::Rust,
            "py" | "pyi" | "pyw" => Self::Python,
            "js" | "jsx" | "mjs" | "cjs" => Self::JavaScript,
            "ts" | "mts" | "cts" => Self::TypeScript,
            "tsx" => Self::Tsx,
            "go" => Self::Go,
            "java" => Self::Java,
            "c" => Self::C,
            // A header may be either, and the grammar of C++ reads both.
            "h" | "cc" | "cpp" | "cxx" | "c++" | "hh" | "hpp" | "hxx" | "inl" | "ipp" => Self::Cpp,
            "cs" => Self::CSharp,
            "rb" | "rake" | "gemspec" => Self::Ruby,
            "php" | "phtml" => Self::Php,
            _ => return None,
        })
    }

    fn of_script(text: &str) -> Option<Self> {
        let command = text.strip_prefix("#!")?.lines().next()?;
        [("python", Self::Python), ("node", Self::JavaScript), ("ruby", Self::Ruby), ("php", Self::Php)]
            .into_iter()
            .find_map(|(name, language)| {
                command.split([' ', '/']).any(|word| word.starts_with(name)).then_some(language)
            })
    }

    /// What is between an owner's name and its member's.
    pub(super) fn separator(self) -> &'static str {
        if matches!(self, Self::Rust | Self::C | Self::Cpp | Self::Php) { "::" } else { "." }
    }

    pub(super) fn grammar(self) -> tree_sitter::Language {
        match self {
            Self::Rust => tree_sitter_rust::LANGUAGE,
            Self::Python => tree_sitter_python::LANGUAGE,
            Self::JavaScript => tree_sitter_javascript::LANGUAGE,
            Self::TypeScript => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
            Self::Tsx => tree_sitter_typescript::LANGUAGE_TSX,
            Self::Go => tree_sitter_go::LANGUAGE,
            Self::Java => tree_sitter_java::LANGUAGE,
            Self::C => tree_sitter_c::LANGUAGE,
            Self::Cpp => tree_sitter_cpp::LANGUAGE,
            Self::CSharp => tree_sitter_c_sharp::LANGUAGE,
            Self::Ruby => tree_sitter_ruby::LANGUAGE,
            Self::Php => tree_sitter_php::LANGUAGE_PHP,
        }
        .into()
    }

    /// Compiled on first use, since that takes longer than parsing a small change.
    pub(super) fn query(self) -> Option<&'static Query> {
        static COMPILED: [OnceLock<Option<Query>>; Language::COUNT] =
            [const { OnceLock::new() }; Language::COUNT];
        let compile = || {
            Query::new(&self.grammar(), self.query_source())
                .inspect_err(|error| tracing::error!(language = ?self, %error, "cannot list definitions"))
                .ok()
        };
        COMPILED[self as usize].get_or_init(compile).as_ref()
    }

    pub(super) fn query_source(self) -> &'static str {
        match self {
            Self::Rust => queries!("rust"),
            Self::Python => queries!("python"),
            Self::JavaScript => queries!("ecmascript", "javascript"),
            Self::TypeScript | Self::Tsx => queries!("ecmascript", "typescript"),
            Self::Go => queries!("go"),
            Self::Java => queries!("java"),
            Self::C => queries!("c"),
            Self::Cpp => queries!("c", "cpp"),
            Self::CSharp => queries!("csharp"),
            Self::Ruby => queries!("ruby"),
            Self::Php => queries!("php"),
        }
    }
}
