//! The tools with which an agent reads the repository, and a fixer edits its draft. None runs anything.

mod edit;
mod library;
mod list;
mod output;
mod page;
mod read;
mod search;
mod symbol;

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::OnceCell;

use super::schema;
use crate::change::Change;
use crate::config::RegistrySettings;
use crate::domain::text::{one_line, shorten};
use crate::git::{Draft, Export, Workspace};
use crate::llm::Tool;
use edit::{DeleteFile, EditFile, WriteFile};
use library::Libraries;
use list::ListFiles;

use output::Output;
pub use output::ToolError;
use read::{ReadDiff, ReadFile};
use search::Search;
use symbol::FindSymbol;

/// What the fence and the notes around a page take.
const FRAME_BYTES: usize = 400;

/// Declares each tool once: its name, which is also that of its description, and the type of its arguments.
macro_rules! tools {
    ($($name:literal => $arguments:ident),* $(,)?) => {
        pub enum Request {
            $($arguments($arguments)),*
        }

        impl Request {
            pub const NAMES: &[&str] = &[$($name),*];

            /// Absent if no tool has that name.
            pub fn parse(name: &str, arguments: Option<Value>) -> Option<Result<Self, String>> {
                match name {
                    $($name => Some(schema::read(arguments).map(Self::$arguments)),)*
                    _ => None,
                }
            }
        }

        fn all_definitions() -> Vec<Tool> {
            vec![$(Tool {
                name: $name,
                description: include_str!(concat!("../../../prompts/agent/", $name, ".md")).trim_end(),
                schema: schema::of::<$arguments>(),
            }),*]
        }
    };
}

tools! {
    "read_file" => ReadFile,
    "read_diff" => ReadDiff,
    "search" => Search,
    "list_files" => ListFiles,
    "find_symbol" => FindSymbol,
    "edit_file" => EditFile,
    "write_file" => WriteFile,
    "delete_file" => DeleteFile,
}

pub fn definitions(may_edit: bool, has_libraries: bool) -> Vec<Tool> {
    let mut tools = all_definitions();
    tools.retain(|tool| may_edit || !Request::EDITING.contains(&tool.name));
    if !has_libraries {
        for arguments in tools.iter_mut().filter_map(|tool| tool.schema["properties"].as_object_mut()) {
            arguments.remove("library");
        }
    }
    tools
}

impl Request {
    pub const EDITING: [&str; 3] = ["edit_file", "write_file", "delete_file"];

    /// Models fill in an empty string for what they mean to leave out.
    fn library(&self) -> Option<&str> {
        let library = match self {
            Self::ReadFile(request) => &request.library,
            Self::Search(request) => &request.library,
            Self::ListFiles(request) => &request.library,
            Self::FindSymbol(request) => &request.library,
            _ => &None,
        };
        library.as_deref().map(str::trim).filter(|library| !library.is_empty())
    }

    pub fn activity(&self) -> String {
        match self.library() {
            Some(library) => format!("{} in {library}", self.action()),
            None => self.action(),
        }
    }

    fn action(&self) -> String {
        match self {
            Self::ReadFile(request) => format!("reading {}", request.path),
            Self::ReadDiff(request) => format!("reading the diff of {}", request.path),
            Self::Search(request) => format!("searching for {}", request.pattern),
            Self::ListFiles(_) => "listing files".to_owned(),
            Self::FindSymbol(request) => format!("looking up {}", request.name),
            Self::EditFile(EditFile { path, .. }) | Self::WriteFile(WriteFile { path, .. }) => {
                format!("editing {path}")
            }
            Self::DeleteFile(request) => format!("deleting {}", request.path),
        }
    }
}

/// What the tools work on.
#[derive(Clone)]
pub struct Repository {
    workspace: Workspace,
    pub(super) change: Arc<Change>,
    pub(super) draft: Option<Draft>,
    pub(super) libraries: Option<Arc<Libraries>>,
    /// The files on disk, once a coding CLI has needed them.
    pub(super) export: Arc<OnceCell<Arc<Export>>>,
}

impl Repository {
    /// Where a coding CLI finds what `read_diff` would show.
    pub(super) const DIFF_FILE: &str = ".tribunal-run/change.diff";

    pub fn to_read(workspace: Workspace, change: Arc<Change>, registries: &RegistrySettings) -> Self {
        let libraries = Libraries::new(registries, workspace.clone()).map(Arc::new);
        Self { workspace, change, draft: None, libraries, export: Arc::default() }
    }

    pub fn to_edit(draft: Draft, change: Arc<Change>) -> Self {
        Self {
            workspace: draft.workspace(),
            change,
            draft: Some(draft),
            libraries: None,
            export: Arc::default(),
        }
    }

    pub(super) fn workspace(&self) -> Workspace {
        self.draft.as_ref().map_or_else(|| self.workspace.clone(), Draft::workspace)
    }

    /// The result for the model, within `max_bytes`.
    pub(super) async fn run(&self, request: Request, max_bytes: usize) -> Result<String, ToolError> {
        let max_bytes = max_bytes.saturating_sub(FRAME_BYTES);
        let workspace = match (request.library(), &self.libraries) {
            (None, _) => Ok(self.workspace()),
            (Some(library), Some(libraries)) => libraries.open(library).await,
            (Some(_), None) => Err("the operator has named no registry".to_owned()),
        };
        let workspace = match workspace {
            Ok(workspace) => workspace,
            Err(reason) => {
                let note = "That library's source cannot be read, for the reason above. Go on without it, and say so where it matters.";
                return Ok(Output { data: shorten(&reason, FRAME_BYTES), note: note.to_owned() }.fenced());
            }
        };
        let output = match (request, &self.draft) {
            (Request::ReadFile(request), _) => request.run(&workspace, &self.change, max_bytes).await,
            (Request::ReadDiff(request), _) => request.run(&self.change, max_bytes),
            (Request::Search(request), _) => request.run(&workspace, max_bytes).await,
            (Request::ListFiles(request), _) => request.run(&workspace, max_bytes).await,
            (Request::FindSymbol(request), _) => request.run(&workspace, max_bytes).await,
            (Request::EditFile(request), Some(draft)) => request.run(draft).await,
            (Request::WriteFile(request), Some(draft)) => request.run(draft).await,
            (Request::DeleteFile(request), Some(draft)) => request.run(draft).await,
            (_, None) => Err(ToolError::InvalidCall("You can only read.".to_owned())),
        };
        match output {
            Ok(output) => Ok(output.fenced()),
            Err(ToolError::InvalidCall(mistake)) => {
                Err(ToolError::InvalidCall(shorten(&one_line(&mistake), FRAME_BYTES)))
            }
            Err(internal) => Err(internal),
        }
    }
}
