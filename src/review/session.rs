//! What all stages of one review share.

use std::sync::Arc;

use tokio::time::Instant;

use super::briefing::{BriefingBuilder, RelatedCode};
use super::guidance::Guidance;
use super::stage_runner::StageRunner;
use super::{Input, Prepared, prompts};
use crate::agent::{AgentStore, AnswerTool, Deadline, Repository, Runner, Setup};
use crate::change::{self, Change};
use crate::domain::ledger::Entry;
use crate::domain::memory::Memory;
use crate::domain::{Ceilings, Finding, Location, Progress, RepoPath, Sha, Side, Spend, Stage};
use crate::git::{self, Workspace};
use crate::llm::Models;

/// The tenths of the review's budget and time that discovery may use. The rest is reserved, so that a review which runs
/// out can still verify what it found.
const DISCOVERY_TENTHS: u32 = 9;

pub struct Session {
    pub prepared: Prepared,
    pub briefing_builder: BriefingBuilder,
    /// For the roles that look for defects.
    pub finder_runner: StageRunner,
    /// For a deep review's second sweep, if a model of another family is configured.
    pub second_sweep_runner: Option<StageRunner>,
    /// For the roles that merge, verify and recheck findings.
    pub judge: StageRunner,
    pub progress: Progress,
    pub store: Arc<dyn AgentStore>,
    pub started: Instant,
    /// The id of the whole patch under review.
    pub patch_id: String,
    pub base: Option<Sha>,
    /// The commit that the change exactly reverts. Only a review looks for one.
    pub reverts: Option<Sha>,
    pub memories: Vec<Memory>,
    pub workspace: Workspace,
}

impl Session {
    pub async fn open(
        input: &Input<'_>,
        prepared: Prepared,
        related_code: RelatedCode,
        answers: Vec<AnswerTool>,
    ) -> Result<Self, git::Error> {
        let started = Instant::now();
        let Prepared { policy, change, .. } = &prepared;
        let deadline = Deadline::after(policy.deadline);
        let workspace = input.checkout.workspace();
        let guidance = Guidance::load(input.checkout, policy, change).await?.with_notes(&input.memories);
        let repository = Repository::to_read(workspace.clone(), change.clone(), &input.settings.registries);
        let language = policy.language.clone();
        let briefing_builder =
            BriefingBuilder::new(&prepared, guidance, language, &input.context, related_code);
        let runner = |models: Models, tenths: u32| {
            let Spend { tokens, micro_usd } = policy.ceilings.review;
            let part = |whole: u64| whole - whole / 10 * u64::from(10 - tenths);
            let review = Spend { tokens: part(tokens), micro_usd: part(micro_usd) };
            StageRunner::new(Runner::new(Setup {
                models,
                store: input.store.clone(),
                ceilings: Ceilings { review, ..policy.ceilings },
                deadline: deadline.with_duration(policy.deadline * tenths / 10),
                progress: input.progress.clone(),
                repository: Some(repository.clone()),
                scratch: input.checkout.scratch(),
                system: prompts::SYSTEM.to_owned(),
                answers: answers.clone(),
            }))
        };
        Ok(Self {
            briefing_builder,
            finder_runner: runner(input.models.clone(), DISCOVERY_TENTHS),
            second_sweep_runner: input
                .models
                .for_second_sweep()
                .map(|models| runner(models, DISCOVERY_TENTHS)),
            judge: runner(input.models.clone(), 10),
            progress: input.progress.clone(),
            store: input.store.clone(),
            started,
            patch_id: change.patch_id(),
            base: input.checkout.base().cloned(),
            reverts: None,
            memories: input.memories.clone(),
            workspace,
            prepared,
        })
    }

    pub fn change(&self) -> &Arc<Change> {
        &self.prepared.change
    }

    /// A file's text before or after the change.
    pub async fn text_of(&self, path: &RepoPath, side: Side) -> Option<String> {
        match (self.change().file(path), side) {
            (Some(file), Side::Old) => file.old_text.as_deref().map(str::to_owned),
            (Some(file), Side::New) => file.new_text.as_deref().map(str::to_owned),
            (None, _) => self.workspace.read(path.as_str()).await.ok(),
        }
    }

    /// Whether the lines are among those that an exact revert brings back.
    pub fn is_restored(&self, location: &Location) -> bool {
        self.reverts.is_some() && location.side == Side::New && location.touches_change
    }

    /// An open finding that holds in the patch under review.
    pub fn new_entry(&self, finding: Finding, other_titles: Vec<String>) -> Entry {
        Entry {
            pre_existing_in_revert: finding.pre_existing && self.is_restored(&finding.location),
            other_titles,
            base: self.base.clone(),
            ..Entry::open(finding, self.patch_id.clone())
        }
    }

    pub fn runners(&self) -> impl Iterator<Item = &StageRunner> {
        [&self.finder_runner].into_iter().chain(&self.second_sweep_runner).chain([&self.judge])
    }

    /// Briefings without a diff, each shorter than the last, for a judging role to fall back on.
    pub fn overviews(&self, stage: Stage) -> [Arc<str>; 2] {
        let room = self.judge.max_prompt_bytes(stage);
        [self.briefing_builder.overview(room), self.briefing_builder.overview(room / 16)]
    }

    /// Looks for a quotation in a changed file, on either side, or in any other file of the repository.
    pub async fn locate(&self, path: &str, quote: &str, near: u32) -> Option<Location> {
        let path = path.trim();
        let bare = ["./", "a/", "b/"].iter().find_map(|prefix| path.strip_prefix(prefix));
        for path in [Some(path), bare].into_iter().flatten().map(RepoPath::new) {
            let found = match self.change().file(&path) {
                Some(_) => self.change().locate(&path, quote, near),
                // The workspace accepts other spellings of a path, under which a changed file would look unchanged.
                None if !self.has_file(&path).await => None,
                None => {
                    let text = self.workspace.read(path.as_str()).await.ok();
                    text.and_then(|text| change::locate_in(&path, &text, quote, near))
                }
            };
            if found.is_some() {
                return found;
            }
        }
        None
    }

    async fn has_file(&self, path: &RepoPath) -> bool {
        self.workspace.files().await.is_ok_and(|files| files.binary_search(path).is_ok())
    }
}
