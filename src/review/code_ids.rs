//! Works out the [`CodeId`] of places at the head under review, and parses each file once.

use std::collections::HashMap;

use super::session::Session;
use crate::change::CodeTokens;
use crate::domain::memory::{CodeId, RememberedFinding};
use crate::domain::text::digest;
use crate::domain::{LineRange, Location, RepoPath, Side};

const WHOLE_FILE: LineRange = LineRange { start: 1, end: u32::MAX };

pub struct CodeIds<'a> {
    session: &'a Session,
    files: HashMap<(RepoPath, Side), CodeTokens>,
}

impl<'a> CodeIds<'a> {
    pub fn new(session: &'a Session) -> Self {
        Self { session, files: HashMap::new() }
    }

    /// For removed lines, what has taken their definition's place counts too.
    pub async fn of(&mut self, location: &Location) -> Option<CodeId> {
        let Location { path, side, lines, symbol, .. } = location;
        let mut id = self.tokens(path, *side).await.id(*lines)?;
        if *side == Side::Old {
            let now =
                symbol.as_deref().and_then(|name| self.session.change().lines_of(path, name, Side::New));
            let replacement = self.tokens(path, Side::New).await.id(now.unwrap_or(WHOLE_FILE));
            id.definition = digest([id.definition, replacement.map(|it| it.definition).unwrap_or_default()]);
        }
        Some(id)
    }

    /// Whether `location` is in the code that a remembered finding was about.
    pub async fn is_same_code(&mut self, location: &Location, remembered: &RememberedFinding) -> bool {
        let was = &remembered.finding.location;
        let old_name = self.session.change().file(&location.path).and_then(|file| file.renamed_from.as_ref());
        (location.path == was.path || old_name == Some(&was.path))
            && location.side == was.side
            && self.of(location).await.is_some_and(|id| id.overlaps(&remembered.code))
    }

    /// A digest of the definitions around a finding and around the evidence that defeats it.
    pub async fn of_definitions(&mut self, finding: &Location, evidence: &Location) -> Option<String> {
        Some(digest([self.of(finding).await?.definition, self.of(evidence).await?.definition]))
    }

    async fn tokens(&mut self, path: &RepoPath, side: Side) -> &CodeTokens {
        let key = (path.clone(), side);
        if !self.files.contains_key(&key) {
            let text = self.session.text_of(path, side).await;
            self.files.insert(key.clone(), CodeTokens::of(path, &text.unwrap_or_default()));
        }
        &self.files[&key]
    }
}
