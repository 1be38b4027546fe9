//! Coding CLIs as back ends. Each is started headless on a copy of the files, and trusted no more than a model.

mod claude;
mod codex;
mod pi;
mod run;

use std::sync::Arc;

use minijinja::context;
use serde_json::Value;

use super::assignment::Instruction;
use super::caller::Caller;
use super::retry::Retries;
use super::{Answer, Assignment, Failure, Repository, Setup, prompts, schema};
use crate::config::CliKind;
use crate::domain::transcript::StepKind;
use crate::git::{self, Export, ExportFor, Folder};
use crate::llm::CliBackend;
use crate::process::ChildEnvironment;
use run::{CliAdapter, Run, ToolAccess};

const MAX_REPAIRS: usize = 2;
const REPAIR: &str = include_str!("../../../prompts/agent/coder_repair.md");

/// One conversation of a CLI, which each run after the first resumes.
pub struct CliSession<'a> {
    pub(super) caller: Caller<'a>,
    backend: &'a CliBackend,
    setup: &'a Setup,
    first_prompt: String,
    /// Holds the CLI's home folder, where it saves the conversation.
    private: Option<Folder>,
    /// The CLI's own id of the conversation.
    id: Option<String>,
}

impl<'a> CliSession<'a> {
    pub fn new(
        caller: Caller<'a>,
        backend: &'a CliBackend,
        setup: &'a Setup,
        assignment: &Assignment,
    ) -> Self {
        let first_prompt = [&*assignment.briefing, &assignment.shared_notes, &assignment.text];
        let first_prompt =
            first_prompt.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n";
        Self { caller, backend, setup, first_prompt, private: None, id: None }
    }

    pub(super) async fn answer<T: Answer>(&mut self, instruction: Instruction<'_>) -> Result<T, Failure> {
        let mut prompt = match instruction {
            Instruction::Start => self.first_prompt.clone(),
            Instruction::Objection(text) | Instruction::FollowUp(text) => {
                self.caller.transcript.add(StepKind::Prompt, text);
                text.to_owned()
            }
        };
        let mut repairs = 0;
        loop {
            let answer = self.run_with_retries::<T>(&prompt).await?;
            let answer = answer.ok_or_else(|| "it holds no JSON object".to_owned());
            match answer.and_then(|answer| schema::read(Some(answer))) {
                Ok(answer) => return Ok(answer),
                Err(problem) if repairs == MAX_REPAIRS => {
                    return Err(Failure::Unusable(format!(
                        "the coding CLI gave no valid answer ({problem})"
                    )));
                }
                Err(problem) => prompt = REPAIR.replace("{problem}", &problem),
            }
            self.caller.transcript.add(StepKind::Prompt, &prompt);
            repairs += 1;
        }
    }

    async fn run_with_retries<T: Answer>(&mut self, prompt: &str) -> Result<Option<Value>, Failure> {
        let mut retries = Retries::only_within(self.setup.models.outage_grace);
        loop {
            let tokens_before = self.caller.meter.usage().tokens;
            let outage = match self.run::<T>(prompt.to_owned()).await {
                Err(outage @ Failure::Unavailable { .. }) => outage,
                result => return result,
            };
            let was_billed = self.caller.meter.usage().tokens != tokens_before;
            self.caller.wait_to_retry(retries.next_pause(None, was_billed).ok_or(outage)?).await;
            // With no conversation to resume, the next run must not find this one's session log.
            if self.id.is_none() {
                self.private = None;
            }
        }
    }

    async fn run<T: Answer>(&mut self, prompt: String) -> Result<Option<Value>, Failure> {
        let backend = self.backend;
        let repository = self.setup.repository.as_ref();
        let (executable, sandbox) = backend.prepare().await.map_err(Failure::Unusable)?;
        let private = match &self.private {
            Some(folder) => folder,
            None => self.private.insert(self.setup.scratch.folder().map_err(folder_error)?),
        };
        let export = self.setup.export().await.map_err(folder_error)?;
        let empty = private.path().join("empty");
        std::fs::create_dir_all(&empty).map_err(folder_error)?;
        let draft = repository.and_then(|repository| repository.draft.as_ref());
        let schema = schema::of::<T>();
        let notes = prompts::CLI_NOTES.fill(context! {
            has_files => export.is_some(),
            diff => Repository::DIFF_FILE,
            tool => T::TOOL,
            has_tool => backend.kind == CliKind::ClaudeCode,
            schema => schema.to_string(),
        });
        let run = Run {
            backend,
            credential: None,
            effort: self.setup.models.effort_of(self.caller.model),
            spec: self.caller.model.spec(),
            environment: ChildEnvironment {
                sandbox,
                work: export.as_ref().map_or(&empty, |export| export.path()),
                work_is_writable: draft.is_some(),
                private: private.path(),
                installation: &executable.files,
                network: true,
            },
            executable: &executable,
            tool_access: match (draft, repository) {
                (Some(_), _) => ToolAccess::Edit,
                (None, Some(_)) => ToolAccess::Read,
                (None, None) => ToolAccess::NoFiles,
            },
            system: format!("{}\n\n{notes}", self.setup.system.trim_end()),
            schema,
            resume: self.id.clone(),
        };
        let share = backend.share_of(self.setup.ceilings.review);
        let result = run.execute(adapter_for(backend.kind), prompt, &self.caller, share).await;
        // The edits are kept even if the run failed.
        if let Some((draft, export)) = draft.zip(export.clone()) {
            let imported =
                draft.import_edits(export, |bytes| backend.endpoint.secrets.scrub_file(&bytes)).await;
            imported.map_err(|error| {
                Failure::Unusable(format!("the coding CLI's edits could not be applied: {error}"))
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
            let export =
                Export::of(&repository.workspace(), self.scratch.folder()?, ExportFor::CodingCli).await?;
            let items: Vec<_> = repository.change.manifest().items.iter().map(|item| item.id).collect();
            export.add_file(Repository::DIFF_FILE, &repository.change.portion(&items).diff())?;
            Ok::<_, git::Error>(Arc::new(export))
        };
        repository.export.get_or_try_init(write).await.cloned().map(Some)
    }
}

fn adapter_for(cli: CliKind) -> &'static dyn CliAdapter {
    match cli {
        CliKind::ClaudeCode => &claude::ClaudeCode,
        CliKind::Codex => &codex::Codex,
        CliKind::Pi => &pi::Pi,
    }
}

fn folder_error(error: impl std::fmt::Display) -> Failure {
    Failure::Unusable(format!("the coding CLI's folder could not be created: {error}"))
}
