//! The pre-audit of a round: one pass that reads the changed files whole, before any agent starts.

use std::collections::BTreeSet;

use minijinja::context;

use super::pass::Pass;
use super::{Harvest, Search};
use crate::agent::Interrupted;
use crate::domain::{FileDiff, FileStatus, Stage};
use crate::review::briefing::Round;
use crate::review::candidate::PRE_AUDIT;
use crate::review::prompts::{self, excerpt, fence};

const MAX_FILES_BYTES: usize = 200_000;
/// A longer file would crowd out the others, and is shown only this many lines to either side of each change.
const MAX_WHOLE_BYTES: usize = 64_000;
const SURROUNDING_LINES: u32 = 150;

impl Search<'_> {
    /// Its suspicions join the pool like any candidate, so each is verified whether or not an agent takes it up.
    pub(super) async fn pre_audit(&self, round: &Round) -> Result<Harvest, Interrupted> {
        let pass =
            Pass { stage: Stage::PreAudit, role: PRE_AUDIT, name: PRE_AUDIT.to_owned(), covers: false };
        self.pass(&pass, round, &|round| self.pre_audit_assignment(round)).await
    }

    fn pre_audit_assignment(&self, round: &Round) -> String {
        let for_names = round.fit.handover() / 2;
        let taken = round.briefing.len() + prompts::PRE_AUDIT.size() + for_names + 200;
        let room = round.fit.room.saturating_sub(taken).min(MAX_FILES_BYTES);

        let (mut files, mut unread) = (String::new(), String::new());
        for path in round.portion.paths() {
            let file = self.session.change().file(&path).filter(|file| file.status != FileStatus::Added);
            let Some((file, text)) = file.and_then(|file| Some((file, file.new_text.as_ref()?))) else {
                continue;
            };
            match numbered(file, text, room - files.len()) {
                Some(numbered) => files += &numbered,
                None => unread += &format!("- {path}\n"),
            }
        }
        prompts::PRE_AUDIT
            .fill(context! { files => fence(&files), unread => fence(&excerpt(&unread, for_names)) })
    }
}

/// Nothing if it takes more than `room`.
fn numbered(file: &FileDiff, text: &str, room: usize) -> Option<String> {
    let changed: BTreeSet<u32> = file.lines().filter_map(|line| line.new).collect();
    let is_shown = |number: u32| {
        let around = number.saturating_sub(SURROUNDING_LINES)..=number.saturating_add(SURROUNDING_LINES);
        text.len() <= MAX_WHOLE_BYTES || changed.range(around).next().is_some()
    };
    let mut shown = format!("=== {}\n", file.path);
    for (line, number) in text.lines().zip(1..) {
        if is_shown(number) {
            shown += &format!("{number} {line}\n");
        } else if number == 1 || is_shown(number - 1) {
            shown += "[lines far from any change are left out]\n";
        }
        if shown.len() > room {
            return None;
        }
    }
    Some(shown).filter(|shown| shown.len() <= room)
}
