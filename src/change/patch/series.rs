//! Combines a series of patches into one per file, without needing the files.

use std::collections::{HashMap, VecDeque};

use super::{FilePatch, Fragment, Patch, Problem, Row};
use crate::domain::{LineKind, RepoPath, Side};

#[derive(Default)]
pub struct Series {
    files: Vec<FilePatch>,
    /// Each file's place in `files`, by its latest name.
    places: HashMap<RepoPath, usize>,
}

impl Series {
    pub fn push(&mut self, next: FilePatch) -> Result<(), Problem> {
        let source = match &next.old {
            Some(old) if !next.copied => &old.path,
            _ => &next.path,
        };
        let place = self.places.remove(source).unwrap_or(self.files.len());
        let taken = self.places.insert(next.path.clone(), place).and_then(|other| self.files.get(other));
        if taken.is_some_and(|other| other.new.is_some()) {
            return Err(Problem::OutOfOrder);
        }
        let Some(file) = self.files.get_mut(place) else {
            self.files.push(next);
            return Ok(());
        };
        if file.new.is_some() != next.old.is_some() || next.copied {
            return Err(Problem::OutOfOrder);
        }

        file.opaque |= next.opaque;
        let earlier = std::mem::take(&mut file.fragments);
        if !file.opaque {
            file.fragments = compose(earlier, next.fragments)?;
        }
        let mode = file.new.as_ref().and_then(|new| new.mode);
        file.new = next.new;
        file.path = next.path;
        match (&mut file.old, &mut file.new) {
            (old, Some(new)) => {
                new.mode = new.mode.or(mode);
                if let Some(old) = old {
                    old.mode = old.mode.or(next.old.and_then(|between| between.mode));
                }
            }
            (Some(old), None) if !file.copied => file.path = old.path.clone(),
            (old, None) => *old = None,
        }
        Ok(())
    }

    /// `None` if no file was ever pushed.
    pub fn finish(mut self) -> Option<Patch> {
        if self.files.is_empty() {
            return None;
        }
        self.files.retain(|file| file.old.is_some() || file.new.is_some());
        self.files.sort_by(|a, b| a.path.cmp(&b.path));
        Some(Patch { files: self.files })
    }
}

/// A stretch of a file of which only the patched parts are known.
enum Piece {
    Unknown(u32),
    Known(Row),
}

/// The fragments that do what `first` and then `second` do.
fn compose(first: Vec<Fragment>, second: Vec<Fragment>) -> Result<Vec<Fragment>, Problem> {
    let mut cursor = Cursor { ahead: pieces(first), behind: Vec::new() };
    for piece in pieces(second) {
        match piece {
            Piece::Unknown(lines) => cursor.skip(lines),
            Piece::Known(row) if row.kind == LineKind::Added => cursor.behind.push(Piece::Known(row)),
            Piece::Known(row) => cursor.apply_row(row)?,
        }
    }
    fragments(cursor.behind.into_iter().chain(cursor.ahead)).ok_or(Problem::OutOfOrder)
}

/// A position in the file as it is between two patches.
struct Cursor {
    ahead: VecDeque<Piece>,
    behind: Vec<Piece>,
}

impl Cursor {
    /// Takes the next known line, or up to `most` unknown ones.
    fn next(&mut self, most: u32) -> Piece {
        loop {
            match self.ahead.pop_front() {
                Some(Piece::Known(row)) if row.kind == LineKind::Removed => {
                    self.behind.push(Piece::Known(row))
                }
                Some(Piece::Unknown(lines)) if lines > most => {
                    self.ahead.push_front(Piece::Unknown(lines - most));
                    return Piece::Unknown(most);
                }
                piece => return piece.unwrap_or(Piece::Unknown(most)),
            }
        }
    }

    fn skip(&mut self, mut lines: u32) {
        while lines > 0 {
            let piece = self.next(lines);
            lines -= if let Piece::Unknown(passed) = piece { passed } else { 1 };
            self.behind.push(piece);
        }
    }

    /// Applies a context or removed line of the second patch to the next line.
    fn apply_row(&mut self, row: Row) -> Result<(), Problem> {
        let row = match self.next(1) {
            Piece::Unknown(_) => row,
            Piece::Known(known) if known.bytes.trim_ascii_end() != row.bytes.trim_ascii_end() => {
                return Err(Problem::OutOfOrder);
            }
            Piece::Known(known) => match (known.kind, row.kind) {
                (LineKind::Added, LineKind::Removed) => return Ok(()),
                (LineKind::Added, _) => known,
                _ => row,
            },
        };
        self.behind.push(Piece::Known(row));
        Ok(())
    }
}

fn pieces(fragments: Vec<Fragment>) -> VecDeque<Piece> {
    let mut pieces = VecDeque::new();
    let mut end = 0;
    for fragment in fragments {
        if fragment.old_offset > end {
            pieces.push_back(Piece::Unknown(fragment.old_offset - end));
        }
        end = fragment.old_offset + fragment.lines(Side::Old).count() as u32;
        pieces.extend(fragment.rows.into_iter().map(Piece::Known));
    }
    pieces
}

fn fragments(pieces: impl Iterator<Item = Piece>) -> Option<Vec<Fragment>> {
    let mut fragments = Vec::new();
    let mut open = None;
    let (mut old, mut new) = (0_u32, 0_u32);
    for piece in pieces {
        let (old_lines, new_lines) = match piece {
            Piece::Unknown(lines) => {
                fragments.extend(open.take());
                (lines, lines)
            }
            Piece::Known(row) => {
                let lines = (row.is_on(Side::Old).into(), row.is_on(Side::New).into());
                let empty = Fragment { old_offset: old, new_offset: new, rows: Vec::new() };
                open.get_or_insert(empty).rows.push(row);
                lines
            }
        };
        (old, new) = (old.checked_add(old_lines)?, new.checked_add(new_lines)?);
    }
    fragments.extend(open);
    Some(fragments)
}
