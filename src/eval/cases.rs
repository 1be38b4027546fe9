//! Reads cases: our own JSON Lines, AACR-Bench's file, and the `[[cases]]` of a repository's settings.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use url::Url;

use crate::config::{CaseSpec, ExpectedSpec};
use crate::domain::case::{Case, CodeRange, Expected, Source};
use crate::domain::text::{one_line, prefix, shorten};
use crate::domain::{LineRange, RepoName, RepoPath, Side};

pub const MAX_BYTES: usize = 32 * 1024 * 1024;
pub const MAX_CASES: usize = 10_000;
const MAX_EXPECTED: usize = 500;
pub const MAX_OTHER_PLACES: usize = 500;

/// Where the repositories that cases name are found.
pub struct RepositorySources<'a> {
    /// The folder that relative paths start from.
    pub folder: &'a Path,
    /// GitHub's address, for AACR-Bench.
    pub web_url: &'a str,
    /// Holds clones as `owner/name` or `name`, to be used instead of fetching.
    pub clones: Option<&'a Path>,
}

#[derive(Deserialize)]
struct Line {
    name: Option<String>,
    repo: String,
    base: String,
    head: String,
    description: Option<String>,
    expected: Vec<Label>,
    /// A file may use this key for notes of its own.
    #[serde(default)]
    evidence: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Label {
    path: String,
    start_line: u32,
    end_line: Option<u32>,
    title: Option<String>,
    body: Option<String>,
    severity: Option<String>,
    removed: Option<bool>,
    #[serde(default)]
    also_at: Vec<CodeRange>,
    #[serde(flatten)]
    others: Map<String, Value>,
}

#[derive(Deserialize)]
struct AacrPull {
    #[serde(rename = "githubPrUrl")]
    url: String,
    source_commit: String,
    target_commit: String,
    comments: Vec<AacrComment>,
}

#[derive(Deserialize)]
struct AacrComment {
    note: String,
    path: String,
    side: Option<String>,
    from_line: Option<u32>,
    to_line: Option<u32>,
}

/// Takes JSON values one after another, each a case or a list of cases. An error names the line or the entry.
pub fn parse(text: &str, sources: &RepositorySources) -> Result<Vec<Case>, String> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<Value>();
    let mut cases = Vec::new();
    let mut line = 1;
    let mut offset = 0;
    while let Some(value) = values.next() {
        let value = value.map_err(|error| format!("not valid JSON: {error}"))?;
        let read = text.get(offset..values.byte_offset()).unwrap_or_default();
        let start = line + read.strip_suffix(read.trim_start()).unwrap_or_default().matches('\n').count();
        line += read.matches('\n').count();
        offset = values.byte_offset();
        let entries = match value {
            Value::Array(list) => (1..).map(|number| format!("entry {number}")).zip(list).collect(),
            value => vec![(format!("line {start}"), value)],
        };
        for (place, value) in entries {
            let case = match value.get("githubPrUrl") {
                Some(_) => deserialize_case(value).and_then(|pull| from_aacr(pull, sources)),
                None => deserialize_case(value).and_then(|line| from_line(line, sources)),
            };
            cases.push(case.map_err(|problem| format!("{place}: {}", shorten(&problem, 400)))?);
        }
    }
    match cases.len() {
        0 => Err("there is no case in it".to_owned()),
        1..=MAX_CASES => Ok(cases),
        _ => Err(format!("it has more than {MAX_CASES} cases; split it")),
    }
}

/// The cases of the repository in `folder`.
pub fn from_settings(specs: Vec<CaseSpec>, folder: &Path) -> Result<Vec<Case>, String> {
    if specs.is_empty() {
        return Err("it has no [[cases]]".to_owned());
    }
    let case = |(index, CaseSpec { name, base, head, expected }): (usize, CaseSpec)| {
        let label = |ExpectedSpec { path, start_line, end_line, title, severity, removed }| Label {
            path,
            start_line,
            end_line: Some(end_line),
            title: Some(title),
            body: None,
            severity: severity.map(|it| it.to_string()),
            removed,
            also_at: Vec::new(),
            others: Map::new(),
        };
        let expected = expected.into_iter().map(label).collect();
        let line = Line {
            name,
            repo: ".".to_owned(),
            base,
            head,
            description: None,
            expected,
            evidence: Value::Null,
        };
        from_line(line, &RepositorySources { folder, web_url: "", clones: None })
            .map_err(|problem| format!("case {}: {problem}", index + 1))
    };
    specs.into_iter().enumerate().map(case).collect()
}

fn deserialize_case<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    if !value.is_object() {
        return Err("a case is an object with `repo`, `base`, `head` and `expected`".to_owned());
    }
    serde_path_to_error::deserialize(value).map_err(|error| match error.path().iter().next() {
        Some(_) => format!("`{}`: {}", error.path(), error.inner()),
        None => error.inner().to_string(),
    })
}

fn from_line(line: Line, sources: &RepositorySources) -> Result<Case, String> {
    let [repo, base, head] = [&line.repo, &line.base, &line.head].map(|text| text.trim().to_owned());
    if let Some((key, _)) =
        [("repo", &repo), ("base", &base), ("head", &head)].iter().find(|it| it.1.is_empty())
    {
        return Err(format!("`{key}` is empty"));
    }
    let url = if repo.contains("://") { Url::parse(&repo).ok() } else { None };
    let source = match url {
        None => Source::Path(sources.folder.join(&repo)),
        Some(url)
            if url.password().is_some()
                || !url.username().is_empty()
                || !matches!(url.scheme(), "https" | "http" | "file") =>
        {
            return Err("`repo` must be a path, or a public https:// address with no credentials".to_owned());
        }
        Some(url) => sources.source(url.as_str(), url.path(), None),
    };
    check_label_count(line.expected.len())?;
    let label = |(index, label)| expected(label).map_err(|problem| format!("`expected[{index}]`: {problem}"));
    let name = line
        .name
        .unwrap_or_else(|| format!("{repo} at {}", prefix(&head, if head.len() == 40 { 7 } else { 60 })));
    Ok(Case {
        name: shorten(&one_line(&name), 120),
        expected: Some(line.expected.into_iter().enumerate().map(label).collect::<Result<_, _>>()?),
        description: line.description,
        evidence: serde_json::from_value(line.evidence).ok(),
        source,
        base,
        head,
    })
}

fn expected(label: Label) -> Result<Expected, String> {
    // Unknown keys are allowed, but a misspelt known key would silently change the score.
    for key in label.others.keys() {
        let is_misspelling_of =
            |ours: &&str| strsim::damerau_levenshtein(&key.to_lowercase(), &ours.to_lowercase()) <= 1;
        if let Some(ours) =
            ["endLine", "title", "body", "severity", "removed", "alsoAt"].into_iter().find(is_misspelling_of)
        {
            return Err(format!("write `{ours}` for {key:?}"));
        }
    }
    let lines = LineRange { start: label.start_line, end: label.end_line.unwrap_or(label.start_line) };
    let CodeRange { path, lines } = valid_place(CodeRange { path: RepoPath::new(label.path), lines })?;
    if label.also_at.len() > MAX_OTHER_PLACES {
        return Err(format!("`alsoAt` has more than {MAX_OTHER_PLACES} places"));
    }
    let severity = label.severity.map(|word| serde_json::from_value(word.trim().to_lowercase().into()));
    Ok(Expected {
        path,
        also_at: label.also_at.into_iter().map(valid_place).collect::<Result<_, _>>()?,
        side: if label.removed == Some(true) { Side::Old } else { Side::New },
        severity: severity.transpose().map_err(|_| "`severity` is critical, important or suggestion")?,
        title: shorten(&one_line(&label.title.unwrap_or_default()), 240),
        body: label.body.unwrap_or_default(),
        lines,
    })
}

fn valid_place(CodeRange { path, lines }: CodeRange) -> Result<CodeRange, String> {
    let path = path.as_str();
    if path.trim().is_empty() || path.starts_with('/') || path.starts_with(".\\") {
        return Err("`path` starts at the repository's root, and has forward slashes".to_owned());
    }
    if lines.start == 0 || lines.end < lines.start {
        return Err("lines count from 1, and the last must not come before the first".to_owned());
    }
    Ok(CodeRange { path: RepoPath::new(path.trim_start_matches("./")), lines })
}

fn from_aacr(pull: AacrPull, sources: &RepositorySources) -> Result<Case, String> {
    let parts = Url::parse(&pull.url).ok().and_then(|url| {
        let (name, number) = url.path().trim_matches('/').split_once("/pull/")?;
        Some((name.parse::<RepoName>().ok()?, number.parse::<u64>().ok()?))
    });
    let (name, number) = parts.ok_or("`githubPrUrl` is not the address of a pull request")?;
    check_label_count(pull.comments.len())?;
    let label = |comment: AacrComment| {
        // A comment with no line is about the whole file.
        let (from, to) = (comment.from_line.or(comment.to_line), comment.to_line.or(comment.from_line));
        let is_removed = comment.side.is_some_and(|side| side.eq_ignore_ascii_case("left"));
        Expected {
            path: RepoPath::new(comment.path),
            side: if is_removed { Side::Old } else { Side::New },
            lines: LineRange { start: from.min(to).unwrap_or(1), end: from.max(to).unwrap_or(u32::MAX) },
            also_at: Vec::new(),
            severity: None,
            title: shorten(&one_line(&comment.note), 120),
            body: comment.note,
        }
    };
    Ok(Case {
        name: format!("{name}#{number}"),
        source: sources.source(&format!("{}/{name}.git", sources.web_url), &name.to_string(), Some(number)),
        base: pull.source_commit,
        head: pull.target_commit,
        description: None,
        evidence: None,
        expected: Some(pull.comments.into_iter().map(label).collect()),
    })
}

fn check_label_count(count: usize) -> Result<(), String> {
    if count > MAX_EXPECTED { Err(format!("it expects more than {MAX_EXPECTED} findings")) } else { Ok(()) }
}

impl RepositorySources<'_> {
    fn source(&self, url: &str, path: &str, pull: Option<u64>) -> Source {
        let clone = self.clones.and_then(|clones| {
            let name = path.trim_matches('/').trim_end_matches(".git").parse::<RepoName>().ok()?;
            let spellings =
                [name.to_string(), name.name().to_owned()].map(|name| [format!("{name}.git"), name]);
            let is_repository =
                |folder: &Path| [".git", "HEAD"].iter().any(|part| folder.join(part).exists());
            spellings.as_flattened().iter().map(|name| clones.join(name)).find(|folder| is_repository(folder))
        });
        clone.map_or_else(|| Source::Url { url: url.to_owned(), pull }, Source::Path)
    }
}
