//! Coding CLIs as back ends. Each is started headless on a copy of the files, and trusted no more than a model.

mod claude;
mod codex;
mod pi;
mod run;

use std::sync::Arc;

use minijinja::context;
use serde_json::Value;

use super::caller::Caller;
use super::retry::Retries;
use super::talk::Cue;
use super::{Answer, Assignment, Failure, Repository, Setup, prompts, schema};
use crate::config::Coder;
use crate::git::{self, Audience, Export, Folder};
use crate::llm::Program;
use crate::process::Room;
use run::{Cli, Reach, Run};

const REPAIRS: usize = 2;
const REPAIR: &str = include_str!("../../../prompts/agent/coder_repair.md");

/// One conversation of a CLI, which each run after the first resumes.
pub struct Session<'a> {
    pub(super) caller: Caller<'a>,
    program: &'a Program,
    setup: &'a Setup,
    opening: String,
    /// Holds its home, and so its memory of the conversation.
    private: Option<Folder>,
    /// The CLI's own id of the conversation.
    id: Option<String>,
}

impl<'a> Session<'a> {
    pub fn new(caller: Caller<'a>, program: &'a Program, setup: &'a Setup, assignment: &Assignment) -> Self {
        let opening = [&*assignment.briefing, &assignment.handover, &assignment.text];
        let opening =
            opening.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n";
        Self { caller, program, setup, opening, private: None, id: None }
    }

    pub(super) async fn answer<T: Answer>(&mut self, cue: Cue<'_>) -> Result<T, Failure> {
        let mut prompt = match cue {
            Cue::Begin => self.opening.clone(),
            Cue::Objection(text) | Cue::Sequel(text) => text.to_owned(),
        };
        let mut repairs = 0;
        loop {
            let answer = self.run_with_retries::<T>(&prompt).await?;
            let answer = answer.ok_or_else(|| "it holds no JSON object".to_owned());
            match answer.and_then(|answer| schema::read(Some(answer))) {
                Ok(answer) => return Ok(answer),
                Err(problem) if repairs == REPAIRS => {
                    return Err(Failure::Unusable(format!(
                        "the coding CLI gave no valid answer ({problem})"
                    )));
                }
                Err(problem) => (prompt, repairs) = (REPAIR.replace("{problem}", &problem), repairs + 1),
            }
        }
    }

    async fn run_with_retries<T: Answer>(&mut self, prompt: &str) -> Result<Option<Value>, Failure> {
        let mut retries = Retries::only_within(self.setup.models.outage_grace());
        loop {
            let tokens_before = self.caller.usage().tokens;
            let outage = match self.run::<T>(prompt.to_owned()).await {
                Err(outage @ Failure::Unavailable { .. }) => outage,
                result => return result,
            };
            let was_billed = self.caller.usage().tokens != tokens_before;
            self.caller.wait_to_retry(retries.next_pause(None, was_billed).ok_or(outage)?).await;
            // With no conversation to resume, the next run must not find this one's records.
            if self.id.is_none() {
                self.private = None;
            }
        }
    }

    async fn run<T: Answer>(&mut self, prompt: String) -> Result<Option<Value>, Failure> {
        let (program, repository) = (self.program, self.setup.repository.as_ref());
        let (installation, sandbox) = program.prepare().await.map_err(Failure::Unusable)?;
        let private = match &self.private {
            Some(folder) => folder,
            None => self.private.insert(self.setup.scratch.folder().map_err(no_folder)?),
        };
        let (export, empty) = (self.setup.export().await.map_err(no_folder)?, private.path().join("empty"));
        std::fs::create_dir_all(&empty).map_err(no_folder)?;
        let draft = repository.and_then(|repository| repository.draft.as_ref());
        let (cli, schema) = (cli(program.coder), schema::of::<T>());
        let notes = prompts::CODER.fill(context! {
            has_files => export.is_some(),
            diff => Repository::DIFF_FILE,
            tool => T::TOOL,
            has_tool => program.coder == Coder::ClaudeCode,
            schema => schema.to_string(),
        });
        let run = Run {
            program,
            credential: None,
            effort: self.setup.models.effort_of(self.caller.model),
            spec: self.caller.model.spec(),
            room: Room {
                sandbox,
                work: export.as_ref().map_or(&empty, |export| export.path()),
                work_is_writable: draft.is_some(),
                private: private.path(),
                installation: &installation.files,
                network: true,
            },
            installation: &installation,
            reach: if draft.is_some() {
                Reach::Edit
            } else {
                repository.map_or(Reach::Nothing, |_| Reach::Read)
            },
            system: format!("{}\n\n{notes}", self.setup.system.trim_end()),
            schema,
            resume: self.id.clone(),
        };
        let result =
            run.carry_out(cli, prompt, &self.caller, program.share_of(self.setup.ceilings.review)).await;
        // Whatever became of the run, its edits are kept.
        if let Some((draft, export)) = draft.zip(export.clone()) {
            let adopted = draft.adopt(export, |bytes| program.endpoint.scrub_bytes(&bytes)).await;
            adopted.map_err(|error| {
                Failure::Unusable(format!("the coding CLI's edits cannot be taken: {error}"))
            })?;
        }
        let (id, answer) = result?;
        self.id = Some(id);
        Ok(answer)
    }
}

impl Setup {
    /// The files for every CLI of this runner, written when the first one needs them.
    async fn export(&self) -> Result<Option<Arc<Export>>, git::Error> {
        let Some(repository) = &self.repository else { return Ok(None) };
        let write = async || {
            let export = Export::of(&repository.workspace(), self.scratch.folder()?, Audience::Model).await?;
            let items: Vec<_> = repository.change.manifest().items.iter().map(|item| item.id).collect();
            export.note(Repository::DIFF_FILE, &repository.change.portion(&items).diff())?;
            Ok::<_, git::Error>(Arc::new(export))
        };
        repository.export.get_or_try_init(write).await.cloned().map(Some)
    }
}

fn cli(coder: Coder) -> &'static dyn Cli {
    match coder {
        Coder::ClaudeCode => &claude::ClaudeCode,
        Coder::Codex => &codex::Codex,
        Coder::Pi => &pi::Pi,
    }
}

fn no_folder(error: impl std::fmt::Display) -> Failure {
    Failure::Unusable(format!("the coding CLI's folder could not be made: {error}"))
}
