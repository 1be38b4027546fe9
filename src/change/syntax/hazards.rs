//! Rejects or masks text that would make a grammar abort the process.
//!
//! A grammar's scanner saves its state in 1,024 bytes. Python's overruns them at several hundred levels of
//! indentation, and Ruby's with here-documents that are many, deeply nested or long in name.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};

use super::Language;

/// Python itself allows 100 levels, but continued lines add depths that are not levels.
const MAX_PYTHON_DEPTHS: usize = 300;

/// What to parse in place of `text`, with every line and offset where it was. `None` if nothing is safe.
pub fn safe_input(language: Language, text: &str) -> Option<Cow<'_, [u8]>> {
    match language {
        Language::Python if indentation_depths(text) > MAX_PYTHON_DEPTHS => None,
        Language::Ruby if text.contains("<<") => Some(without_here_documents(text).into()),
        _ => Some(text.as_bytes().into()),
    }
}

/// No less than the levels of indentation. A line with only a backslash hands its indentation on to the next.
fn indentation_depths(text: &str) -> usize {
    let indents: HashSet<_> = text.lines().filter_map(|line| line.strip_suffix(line.trim_start())).collect();
    indents.len() + text.lines().filter(|line| line.trim() == "\\").count()
}

/// Blanks each here-document, leaving its name behind as an ordinary expression. Whatever else could be
/// taken for the start of one is made an unmistakable operator.
fn without_here_documents(text: &str) -> Vec<u8> {
    let lines: Vec<_> = text.split('\n').collect();
    let mut rows_by_text: HashMap<&[u8], Vec<usize>> = HashMap::new();
    for (row, line) in lines.iter().enumerate() {
        rows_by_text.entry(line.trim().as_bytes()).or_default().push(row);
    }

    let mut out = Vec::with_capacity(lines.len());
    let mut blank_until = 0;
    for (row, line) in lines.iter().enumerate() {
        if row < blank_until {
            out.push(vec![b' '; line.len()]);
            continue;
        }
        blank_until = row + 1;
        let is_comment = line.trim_start().starts_with('#');
        let mut plain = line.as_bytes().to_vec();
        for at in 0..plain.len() {
            let Some((width, name)) = opener(&line.as_bytes()[at..]) else { continue };
            let rows = match rows_by_text.get(name) {
                Some(rows) if !is_comment => rows.as_slice(),
                _ => &[],
            };
            if let Some(last) = rows.get(rows.partition_point(|&it| it < blank_until)) {
                plain[at..at + width].fill(b' ');
                blank_until = last + 1;
            } else if at > 0 && plain[at - 1] == b' ' {
                plain[at - 1..at + 2].copy_from_slice(b"<< ");
            } else {
                plain[at + 1] = b' ';
            }
        }
        out.push(plain);
    }
    out.join(&b'\n')
}

/// If `text` starts like `<<~'NAME'`: the width of the `<<~`, and the name.
fn opener(text: &[u8]) -> Option<(usize, &[u8])> {
    let rest = text.strip_prefix(b"<<")?;
    let rest = rest.strip_prefix(b"~").or_else(|| rest.strip_prefix(b"-")).unwrap_or(rest);
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_' || !byte.is_ascii();
    let name = match rest.split_first()? {
        (quote @ (b'\'' | b'"' | b'`'), quoted) => quoted.split(|byte| byte == quote).next(),
        (first, _) if is_word(first) => rest.split(|byte| !is_word(byte)).next(),
        _ => None,
    };
    Some((text.len() - rest.len(), name?))
}
