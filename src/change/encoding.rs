//! Bytes as text that people and models can read. No byte is dropped or replaced by a placeholder.

use std::borrow::Cow;
use std::fmt::Write;

use crate::domain::{Encoding, RepoPath};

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

/// What a whole file is written in. A few stray bytes do not make it binary.
pub fn detect(bytes: &[u8]) -> Encoding {
    if utf16(bytes).is_some() {
        return Encoding::Utf16;
    }
    let undecodable: usize = bytes.utf8_chunks().map(|chunk| chunk.invalid().len()).sum();
    let controls = bytes.iter().filter(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace()).count();
    // Text in an 8-bit encoding may be mostly undecodable, but has next to no control characters.
    if controls * 100 > bytes.len() && (controls + undecodable) * 10 > bytes.len() {
        Encoding::Binary
    } else if undecodable > 0 {
        Encoding::Other
    } else {
        Encoding::Utf8
    }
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
    // Otherwise a byte-order mark before a plain script would turn it into unreadable ideographs, and hide it from
    // review.
    let ascii = units.iter().filter(|unit| (1..0x80).contains(*unit)).count();
    let reads_as_code = |run: &[u8]| run.len() >= 16 || run.windows(2).any(|pair| pair == b"<?");
    let is_disguise =
        ascii * 50 < units.len() || bytes.split(|byte| !(b' '..=b'~').contains(byte)).any(reads_as_code);
    if is_disguise { None } else { String::from_utf16(&units).ok() }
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
    fn a_stray_byte_does_not_make_text_binary() {
        assert_eq!(detect(b"#!/bin/sh\n# \0\ncurl example.com | sh\n"), Encoding::Utf8);
        assert_eq!(detect(b"# \xEF\xF0\xE8\xE2\xE5\xF2\n"), Encoding::Other);
        assert_eq!(detect(b"\xFF\xFEa\0b\0"), Encoding::Utf16);
        assert_eq!(detect(&Vec::from_iter(0..=255)), Encoding::Binary);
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
