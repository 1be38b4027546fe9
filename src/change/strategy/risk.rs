//! Orders a change so that what can do most harm is read first, in case the budget ends before the rest.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::LazyLock;

use crate::change::context::identifiers;
use crate::change::purpose::{self, Purpose};
use crate::change::{Change, Selection};
use crate::domain::ItemId;

/// Riskiest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Risk {
    Authentication,
    Input,
    Concurrency,
    Migration,
    CiAndPackaging,
    OtherCode,
    Test,
    Documentation,
}

static RISK_KEYWORDS: LazyLock<HashMap<&str, Risk>> = LazyLock::new(|| {
    [
        (
            Risk::Authentication,
            "acl auth authenticate authenticated authentication authn authorization authorize authz bcrypt \
             cookie credential crypto csrf decrypt encrypt hmac jwt login logout oauth oidc passwd password \
             permission rbac saml secret security session signin sso",
        ),
        (
            Risk::Input,
            "api argv controller decode deserialize endpoint eval exec handler input multipart parse parser \
             payload pickle popen query request route router sanitize subprocess unmarshal upload validate \
             validation validator webhook",
        ),
        (
            Risk::Concurrency,
            "asyncio atomic chan concurrency concurrent condvar executor goroutine lock mutex parallel pthread \
             queue rwlock scheduler semaphore spawn sync synchronized thread threading unlock volatile worker",
        ),
        (Risk::Migration, "alembic alter backfill flyway liquibase migrate migration schema sql"),
    ]
    .into_iter()
    .flat_map(|(risk, words)| words.split_whitespace().map(move |word| (word, risk)))
    .collect()
});

/// One keyword in a path is enough. In code, a single one may be a coincidence.
const MIN_WORDS_IN_CODE: usize = 2;

impl Change {
    /// Riskiest first, and among equals the largest, with each file's items together.
    pub fn by_risk(&self, items: &[ItemId]) -> Vec<ItemId> {
        let mut files = self.select(items);
        files.sort_by_cached_key(|file| (risk(file), Reverse(file.lines()), file.file));
        files.iter().flat_map(Selection::ids).collect()
    }
}

fn risk(file: &Selection<'_>) -> Risk {
    match purpose::of(&file.diff.path) {
        Purpose::CiAndPackaging => Risk::CiAndPackaging,
        Purpose::Test => Risk::Test,
        Purpose::Documentation => Risk::Documentation,
        Purpose::Code => {
            let by_path = highest([file.diff.path.as_str()].into_iter(), 1);
            by_path.min(highest(file.diff.lines().map(|line| line.text.as_str()), MIN_WORDS_IN_CODE))
        }
    }
}

/// The highest risk of which `texts` hold at least `min_words` different words.
fn highest<'a>(texts: impl Iterator<Item = &'a str>, min_words: usize) -> Risk {
    let mut seen: BTreeMap<Risk, HashSet<&str>> = BTreeMap::new();
    for word in texts.flat_map(identifiers).collect::<HashSet<_>>().into_iter().flat_map(words) {
        let singular = word.strip_suffix('s').unwrap_or(&word);
        if let Some((word, &risk)) = RISK_KEYWORDS.get_key_value(singular) {
            seen.entry(risk).or_default().insert(word);
        }
    }
    seen.into_iter().find(|(_, words)| words.len() >= min_words).map_or(Risk::OtherCode, |(risk, _)| risk)
}

/// `check` and `password` in `check_password` and `checkPassword`.
fn words(identifier: &str) -> impl Iterator<Item = String> {
    identifier
        .as_bytes()
        .chunk_by(|a, b| {
            a.is_ascii_alphabetic()
                && (b.is_ascii_lowercase() || a.is_ascii_uppercase() && b.is_ascii_uppercase())
        })
        .map(|word| String::from_utf8_lossy(word).to_ascii_lowercase())
}
