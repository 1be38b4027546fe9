//! Bytes as text that people and models can read. No byte is dropped or replaced by a placeholder.

use std::borrow::Cow;
use std::fmt::Write;

use crate::domain::RepoPath;

/// A file's text, from UTF-8, from UTF-16 with a byte-order mark, or from Latin-1. Where UTF-8 is merely
/// damaged, the stray bytes are written `\xNN`.
pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = str::from_utf8(bytes) {
        return text.into();
    }
    if let Some(text) = utf16(bytes) {
        return text.into();
    }
    if bytes.utf8_chunks().all(|chunk| chunk.valid().is_ascii()) {
        return bytes.iter().copied().map(char::from).collect();
    }
    escape(bytes).into()
}

/// The text of a file that is flawless UTF-16 behind a byte-order mark.
pub fn utf16(bytes: &[u8]) -> Option<String> {
    let unit = match bytes.first_chunk()? {
        [0xFF, 0xFE] => u16::from_le_bytes,
        [0xFE, 0xFF] => u16::from_be_bytes,
        _ => return None,
    };
    let ([_mark, pairs @ ..], []) = bytes.as_chunks() else { return None };
    let units: Vec<u16> = pairs.iter().copied().map(unit).collect();
    // A mark put before a plain script would otherwise turn it into ideographs that nobody can review.
    let ascii = units.iter().filter(|unit| (1..0x80).contains(*unit)).count();
    let reads_as_code = |run: &[u8]| run.len() >= 16 || run.windows(2).any(|pair| pair == b"<?");
    let is_disguise =
        ascii * 50 < units.len() || bytes.split(|byte| !(b' '..=b'~').contains(byte)).any(reads_as_code);
    String::from_utf16(&units).ok().filter(|_| !is_disguise)
}

/// A file's name. Different bytes always give different names.
pub fn path(bytes: &[u8]) -> RepoPath {
    RepoPath::new(escape(bytes))
}

fn escape(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        // What looks like an escape is escaped too, or it could pass for the byte that it spells.
        text.push_str(&chunk.valid().replace(r"\x", r"\x5Cx"));
        for byte in chunk.invalid() {
            let _ = write!(text, r"\x{byte:02X}");
        }
    }
    text
}

/// The lines of `bytes`, each with its `\n`.
pub fn lines(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split_inclusive(|byte| *byte == b'\n')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_is_decoded_by_what_it_is() {
        assert_eq!(decode("café".as_bytes()), "café");
        assert_eq!(decode(b"caf\xE9"), "café");
        assert_eq!(decode(b"\xFF\xFEa\0\xE9\0"), "aé");
        assert_eq!(decode(b"\xFE\xFF\0a\0\xE9"), "aé");
        assert_eq!(decode(b"caf\xC3\xA9 \xE9"), r"café \xE9");
    }

    #[test]
    fn a_false_byte_order_mark_leaves_a_script_readable() {
        assert_eq!(decode(b"\xFF\xFE\nrm -r a\n\n"), "ÿþ\nrm -r a\n\n");
        assert!(decode(b"\xFF\xFE<?php system($c); ?>\n\0").contains("system($c)"));
    }

    #[test]
    fn names_stay_distinct() {
        let names = [&b"caf\xE9"[..], b"caf\xE8", b"caf\xC3\xA9", br"caf\xE9"].map(path);
        assert_eq!(names, [r"caf\xE9", r"caf\xE8", "café", r"caf\x5CxE9"].map(RepoPath::new));
    }
}
