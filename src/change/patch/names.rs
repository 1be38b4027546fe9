//! The file names in a patch's headers: quoted or not, and behind any prefix or none.

use crate::change::encoding;
use crate::domain::RepoPath;

const MAX_NAME_BYTES: usize = 16 * 1024;

/// What follows `---` or `+++`.
pub struct Label {
    /// Absent for `/dev/null`.
    pub name: Option<Vec<u8>>,
    /// `diff -N` dates a missing file at the epoch, in the local time zone.
    pub at_epoch: bool,
}

impl Label {
    pub fn parse(text: &[u8]) -> Self {
        let (name, date) = unquote(text).unwrap_or_else(|| {
            // Pasting turns the tab before the date into spaces.
            let spaced =
                |run: &[u8]| matches!(run, [b' ', b'1' | b'2', _, _, _, b'-', _, _, b'-', _, _, b' ']);
            let end =
                text.iter().position(|byte| *byte == b'\t').or_else(|| text.windows(12).position(spaced));
            let (name, date) = text.split_at(end.unwrap_or(text.len()));
            (name.trim_ascii_end().to_vec(), date)
        });
        let date = date.trim_ascii();
        let at_epoch = date.starts_with(b"1970-01-01")
            || date.starts_with(b"1969-12-31")
            || date.ends_with(b":00 1970")
            || date.ends_with(b":00 1969")
            || date == b"(nonexistent)";
        Self { name: (name != b"/dev/null").then_some(name), at_epoch }
    }
}

/// A name that fills the rest of its line.
pub fn whole(text: &[u8]) -> Vec<u8> {
    unquote(text).map_or_else(|| text.to_vec(), |(name, _)| name)
}

/// The one file that `OLD<separator>NEW` names. Either name may hold the separator too.
pub fn of_pair(text: &[u8], separator: &[u8]) -> Option<RepoPath> {
    if text.len() > MAX_NAME_BYTES {
        return None;
    }
    let splits = || {
        (0..text.len()).filter_map(|at| {
            let (old, rest) = text.split_at(at);
            let new = rest.strip_prefix(separator)?;
            Some((whole(old), whole(new)))
        })
    };
    let tail = |name: &[u8]| name.splitn(2, |byte| *byte == b'/').nth(1).map(<[u8]>::to_vec);
    let (old, new) = splits()
        .find(|(old, new)| old == new || tail(old).is_some_and(|old| Some(old) == tail(new)))
        .or_else(|| splits().next())?;
    let present = |name| Some(name).filter(|name| *name != b"/dev/null");
    common(present(old.as_slice()), present(new.as_slice()))
}

/// The file that two names stand for: the end that they share, as in `a/x` and `b/x`, or else the new one,
/// as in `x.orig` and `x`.
pub fn common(old: Option<&[u8]>, new: Option<&[u8]>) -> Option<RepoPath> {
    let (old, new) = (old.map(components).unwrap_or_default(), new.map(components).unwrap_or_default());
    let shared = old.iter().rev().zip(new.iter().rev()).take_while(|(old, new)| old == new).count();
    let prefixed = |name: &[&[u8]], prefix: &[u8]| name.is_empty() || name.len() > 1 && name[0] == prefix;
    let name = if new.is_empty() { &old } else { &new };
    let skip = match shared {
        0 => usize::from(prefixed(&old, b"a") && prefixed(&new, b"b")),
        _ => name.len() - shared,
    };
    let outside = name.iter().skip(skip).take_while(|part| **part == b"..").count();
    path(&name.get(skip + outside..)?.join(&b'/'))
}

/// `name` as a path, unless it leaves the repository.
pub fn path(name: &[u8]) -> Option<RepoPath> {
    let parts = components(name);
    let inside = !parts.is_empty() && name.len() <= MAX_NAME_BYTES && !parts.contains(&&b".."[..]);
    inside.then(|| encoding::path(&parts.join(&b'/')))
}

fn components(name: &[u8]) -> Vec<&[u8]> {
    name.split(|byte| *byte == b'/').filter(|part| !matches!(part, [] | [b'.'])).collect()
}

/// Reads a name in C's quotes, and gives what follows it too.
fn unquote(text: &[u8]) -> Option<(Vec<u8>, &[u8])> {
    let mut rest = text.strip_prefix(b"\"")?;
    let mut name = Vec::new();
    loop {
        let (byte, after) = match rest {
            [] => return None,
            [b'"', after @ ..] => return Some((name, after)),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', after @ ..] => {
                ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), after)
            }
            [b'\\', letter, after @ ..] => {
                let control = (7..).zip(b"abtnvfr").find(|(_, known)| *known == letter);
                (control.map_or(*letter, |(code, _)| code), after)
            }
            [byte, after @ ..] => (*byte, after),
        };
        name.push(byte);
        rest = after;
    }
}
