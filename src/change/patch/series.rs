//! Folds the patches of a series into one for each file, without needing the files.

use std::collections::{HashMap, VecDeque};

use super::{Fault, FilePatch, Fragment, Patch, Row};
use crate::domain::{LineKind, RepoPath, Side};

#[derive(Default)]
pub struct Series {
    files: Vec<FilePatch>,
    /// Each file's place in `files`, by its latest name.
    places: HashMap<RepoPath, usize>,
}

impl Series {
    pub fn push(&mut self, next: FilePatch) -> Result<(), Fault> {
        let source = next.old.as_ref().filter(|_| !next.copied).map_or(&next.path, |old| &old.path);
        let place = self.places.remove(source).unwrap_or(self.files.len());
        let taken = self.places.insert(next.path.clone(), place).and_then(|other| self.files.get(other));
        if taken.is_some_and(|other| other.new.is_some()) {
            return Err(Fault::OutOfOrder);
        }
        let Some(file) = self.files.get_mut(place) else {
            self.files.push(next);
            return Ok(());
        };
        if file.new.is_some() != next.old.is_some() || next.copied {
            return Err(Fault::OutOfOrder);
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

    /// Nothing, if no file was ever pushed.
    pub fn finish(mut self) -> Option<Patch> {
        self.files.first()?;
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
fn compose(first: Vec<Fragment>, second: Vec<Fragment>) -> Result<Vec<Fragment>, Fault> {
    let mut walk = Walk { ahead: pieces(first), behind: Vec::new() };
    for piece in pieces(second) {
        match piece {
            Piece::Unknown(lines) => walk.pass(lines),
            Piece::Known(row) if row.kind == LineKind::Added => walk.behind.push(Piece::Known(row)),
            Piece::Known(row) => walk.meet(row)?,
        }
    }
    fragments(walk.behind.into_iter().chain(walk.ahead)).ok_or(Fault::OutOfOrder)
}

/// A walk down the file as it is between two patches.
struct Walk {
    ahead: VecDeque<Piece>,
    behind: Vec<Piece>,
}

impl Walk {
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

    fn pass(&mut self, mut lines: u32) {
        while lines > 0 {
            let piece = self.next(lines);
            lines -= if let Piece::Unknown(passed) = piece { passed } else { 1 };
            self.behind.push(piece);
        }
    }

    /// Lays a context or removed line of the second patch over the next line.
    fn meet(&mut self, row: Row) -> Result<(), Fault> {
        let row = match self.next(1) {
            Piece::Unknown(_) => row,
            Piece::Known(known) if known.bytes.trim_ascii_end() != row.bytes.trim_ascii_end() => {
                return Err(Fault::OutOfOrder);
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
                open.get_or_insert(Fragment { old_offset: old, new_offset: new, rows: Vec::new() })
                    .rows
                    .push(row);
                lines
            }
        };
        (old, new) = (old.checked_add(old_lines)?, new.checked_add(new_lines)?);
    }
    fragments.extend(open);
    Some(fragments)
}
