//! The diff as models see it: git's form, with a number before each line. Removed lines count in the old
//! file, and all others in the new one.

use super::{Excerpt, Portion, Row};
use crate::change::view::{ShownLine, Sign};
use crate::domain::{FileMode, FileStatus};

const NO_NEWLINE: &str = "\\ No newline at end of file\n";
const PART_OF_LINE: &str = "\\ Only a part of this line is shown here\n";

impl Portion {
    pub fn diff(&self) -> String {
        let mut out = String::new();
        for rows in self.files() {
            out += &self.file_header(&rows[0]);
            for run in rows.chunk_by(|a, b| self.shares_hunk_header(a, b)) {
                let excerpts = || run.iter().filter_map(|row| Some((row, row.excerpt.as_ref()?)));
                let lines = || excerpts().map(|(row, excerpt)| self.line(row, excerpt));
                let Some(first) = lines().next() else { continue };
                let old = span(first.offsets.old, lines().filter(|line| line.sign != Sign::Added).count());
                let new = span(first.offsets.new, lines().filter(|line| line.sign != Sign::Removed).count());
                let note = lines().find(|line| line.sign == Sign::Reindented).map(indentation_note);
                out += &format!("@@ -{old} +{new} @@{}\n", note.unwrap_or_default());
                excerpts().for_each(|(row, excerpt)| self.write_line(&mut out, row, excerpt));
            }
        }
        out
    }

    pub(super) fn file_header(&self, row: &Row) -> String {
        let file = &self.change.files[row.file];
        let old_path = file.renamed_from.as_ref().unwrap_or(&file.path);
        let mut out = format!("diff --git a/{old_path} b/{}\n", file.path);
        out += &match (file.status, file.old_mode, file.new_mode) {
            (FileStatus::Added, _, new) => format!("new file{}\n", new.map(mode).unwrap_or_default()),
            (FileStatus::Deleted, old, _) => format!("deleted file{}\n", old.map(mode).unwrap_or_default()),
            (_, Some(old), Some(new)) if old != new => format!("old{}\nnew{}\n", mode(old), mode(new)),
            (_, _, Some(kept @ (FileMode::Symlink | FileMode::Submodule))) => format!("file{}\n", mode(kept)),
            _ => String::new(),
        };
        if file.renamed_from.is_some() {
            out += &format!("rename from {old_path}\nrename to {}\n", file.path);
        }
        for note in &self.change.views[row.file].notes {
            out += &format!("{note}\n");
        }
        out
    }

    pub(super) fn write_line(&self, out: &mut String, row: &Row, excerpt: &Excerpt) {
        let line = self.line(row, excerpt);
        let sign = match line.sign {
            Sign::Context => ' ',
            Sign::Added => '+',
            Sign::Removed => '-',
            Sign::Reindented => '~',
        };
        *out += &format!("{} {sign}", line.number());
        for c in line.text.get(excerpt.bytes.clone()).unwrap_or_default().chars() {
            if is_hidden(c) { *out += &spelled_out(c) } else { out.push(c) }
        }
        out.push('\n');
        let is_cut = excerpt.bytes.len() < line.text.len();
        if is_cut || line.is_partial {
            *out += PART_OF_LINE;
        }
        if !is_cut && line.unterminated {
            *out += NO_NEWLINE;
        }
    }
}

/// What follows the `@@` above re-indented lines.
pub fn indentation_note(line: &ShownLine) -> String {
    line.indentation.as_ref().map(|change| format!(" ~ indentation: {change}")).unwrap_or_default()
}

fn span(lines_above: u32, length: usize) -> String {
    format!("{},{length}", u64::from(lines_above) + u64::from(length > 0))
}

fn mode(mode: FileMode) -> String {
    let meaning = match mode {
        FileMode::Regular => "",
        FileMode::Executable => " (executable)",
        FileMode::Symlink => " (symbolic link)",
        FileMode::Submodule => " (submodule)",
    };
    format!(" mode {}{meaning}", mode.octal())
}

/// Characters that cannot be seen, or that could break a line or reorder it.
pub fn is_hidden(c: char) -> bool {
    c.is_control() && c != '\t'
        || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
        || matches!(c, '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

fn spelled_out(c: char) -> String {
    format!("<U+{:04X}>", u32::from(c))
}

/// The bytes that a character includes the diff.
pub fn width(c: char) -> usize {
    if is_hidden(c) { spelled_out(c).len() } else { c.len_utf8() }
}
