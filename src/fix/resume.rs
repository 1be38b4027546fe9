//! What a fix saves after each round, so that it goes on from there after a crash.
//!
//! Where the implementer's conversation can be replayed, that repeats its edits, and the saved judgements stand in for
//! the gates and the cross-review. Where it cannot, as with a coding CLI, the saved edits are put back and a new
//! conversation starts with the next round.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};

use super::FixContext;
use crate::agent::Interrupted;
use crate::domain::fix::{Fix, FixTask, Round};
use crate::domain::{FileMode, RepoPath, Stage};
use crate::git::{Draft, Edit};
use crate::review::Error;

#[derive(Serialize, Deserialize)]
pub struct FinishedRounds {
    rounds: Vec<Round>,
    fix_tasks: Vec<FixTask>,
    edits: Vec<SavedEdit>,
}

#[derive(Serialize, Deserialize)]
struct SavedEdit {
    path: RepoPath,
    /// With the bytes in Base64. Absent for a deletion.
    file: Option<(FileMode, String)>,
}

impl FinishedRounds {
    pub async fn save(context: &FixContext<'_>, fix: &Fix, draft: &Draft) -> Result<(), Error> {
        let encode = |Edit { path, file }| SavedEdit {
            path,
            file: file.map(|(mode, bytes)| (mode, STANDARD.encode(bytes))),
        };
        let edits = draft.edits().await?.into_iter().map(encode).collect();
        let finished = Self { rounds: fix.rounds.clone(), fix_tasks: fix.fix_tasks.clone(), edits };
        Ok(context.save(&key(context), &finished).await?)
    }

    pub async fn load(context: &FixContext<'_>) -> Result<Option<Self>, Error> {
        Ok(context.load(&key(context)).await?)
    }

    pub fn restore(self, fix: &mut Fix, draft: &Draft) -> Result<(), Error> {
        for SavedEdit { path, file } in self.edits {
            let decode = |(mode, text)| STANDARD.decode(text).map(|bytes| (mode, bytes));
            let file = file.map(decode).transpose();
            let file = file.map_err(|error| Interrupted(format!("a saved edit is damaged: {error}")))?;
            draft.apply(Edit { path, file })?;
        }
        fix.rounds = self.rounds;
        fix.fix_tasks = self.fix_tasks;
        Ok(())
    }
}

/// Another model must not continue the edits, since a patch has a single implementer family.
fn key(context: &FixContext<'_>) -> String {
    format!("fixer/finished rounds/{}", context.models.for_stage(Stage::Fixer).spec().model)
}
