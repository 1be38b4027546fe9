//! The pre-audit of a round: one pass that reads the changed files whole, before any agent starts.

use minijinja::context;

use super::pass::Pass;
use super::{Harvest, Search};
use crate::agent::Interrupted;
use crate::domain::{FileStatus, Stage};
use crate::review::briefing::Round;
use crate::review::candidate::PRE_AUDIT;
use crate::review::prompts::{self, excerpt, fence};

const MAX_FILES_BYTES: usize = 200_000;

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
            let Some(text) = file.and_then(|file| file.new_text.as_ref()) else { continue };
            let numbered = (files.len() + text.len() <= room).then(|| {
                let lines = text.lines().zip(1..).map(|(line, number)| format!("{number} {line}\n"));
                format!("=== {path}\n{}", lines.collect::<String>())
            });
            match numbered.filter(|numbered| files.len() + numbered.len() <= room) {
                Some(numbered) => files += &numbered,
                None => unread += &format!("- {path}\n"),
            }
        }
        prompts::PRE_AUDIT
            .fill(context! { files => fence(&files), unread => fence(&excerpt(&unread, for_names)) })
    }
}
