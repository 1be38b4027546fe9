//! Undoes what shells and terminals do to a patch on its way into a file.

use std::borrow::Cow;

use super::header::Header;
use super::{PatchError, Problem};
use crate::change::encoding::{self, lines};

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();
const ESCAPE: u8 = 0x1B;

/// The patch without UTF-16, a byte-order mark, colours, or lone CRs for line ends.
pub fn plain(bytes: &[u8]) -> Result<Cow<'_, [u8]>, PatchError> {
    let utf16 = |mark: &[u8]| {
        let text = encoding::utf16(&[mark, bytes].concat()).ok_or(PatchError::Encoding)?;
        Ok(Cow::Owned(text.into_bytes()))
    };
    let bytes = match bytes {
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => utf16(&[])?,
        [1..=0x7F, 0, 1..=0x7F, 0, ..] => utf16(&[0xFF, 0xFE])?,
        [0, 1..=0x7F, 0, 1..=0x7F, ..] => utf16(&[0xFE, 0xFF])?,
        _ => Cow::Borrowed(bytes.strip_prefix(BYTE_ORDER_MARK).unwrap_or(bytes)),
    };
    let bytes = if bytes.contains(&b'\n') {
        bytes
    } else {
        bytes.iter().map(|&byte| if byte == b'\r' { b'\n' } else { byte }).collect()
    };
    // Only a colour code at the start of a patch line counts. Elsewhere it may be part of a file's text.
    let coloured = lines(&bytes).filter(|line| line.first() == Some(&ESCAPE)).any(|line| {
        let line = without_colours(line);
        ["@@", "diff ", "--- ", "+"].iter().any(|start| line.starts_with(start.as_bytes()))
            || Header::default().parse_line(&line)
    });
    Ok(if coloured { Cow::Owned(without_colours(&bytes)) } else { bytes })
}

fn without_colours(mut bytes: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(bytes.len());
    while let [first, rest @ ..] = bytes {
        bytes = after_colour(bytes).unwrap_or_else(|| {
            plain.push(*first);
            rest
        });
    }
    plain
}

fn after_colour(bytes: &[u8]) -> Option<&[u8]> {
    let code = bytes.strip_prefix(&[ESCAPE, b'['])?;
    let end = code.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b';' | b':'))?;
    match code.get(end..)? {
        [b'm' | b'K', rest @ ..] => Some(rest),
        _ => None,
    }
}

/// Names no-break spaces as the cause, where they stand in the lines that could not be read.
pub fn explain(error: PatchError, bytes: &[u8]) -> PatchError {
    let PatchError::At { line, problem: Problem::NoHunks | Problem::ShortHunk | Problem::StrayHunk } = error
    else {
        return error;
    };
    let is_damaged = |line: &[u8]| {
        let text = String::from_utf8_lossy(line);
        text.split(' ').next().is_some_and(|word| word.contains('\u{a0}') && !word.starts_with(['+', '-']))
    };
    let damaged = lines(bytes).zip(1..).skip(line - 1).take(4).find(|(line, _)| is_damaged(line));
    damaged.map_or(error, |(_, number)| Problem::NoBreakSpace.at(number))
}

/// Says why no patch was found in `bytes`.
pub fn diagnose(bytes: &[u8]) -> PatchError {
    let problem = |line: &[u8]| {
        let line = String::from_utf8_lossy(line);
        let is_range = |text: &str| text.split(',').all(|number| number.parse::<u32>().is_ok());
        if line.trim_start_matches([' ', '\t', '>']).starts_with("@@ -") {
            return Some(Problem::Indented);
        }
        let (old, new) = line.trim_end().split_once(['a', 'c', 'd'])?;
        (is_range(old) && is_range(new)).then_some(Problem::NormalFormat)
    };
    let found = lines(bytes).zip(1..).find_map(|(line, number)| Some(problem(line)?.at(number)));
    found.unwrap_or(PatchError::NoPatch)
}
