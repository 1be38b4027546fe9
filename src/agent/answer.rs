//! Typed answers, and the tools through which a model gives them.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Repository, schema, tools};
use crate::llm::Tool;

/// What an assignment ends with. The doc comments of its fields are shown to the model.
pub trait Answer: Serialize + DeserializeOwned + JsonSchema + Clone + Send + Sync {
    const TOOL: &'static str;
    const DESCRIPTION: &'static str;
}

#[derive(Clone, Debug)]
pub struct AnswerTool(Tool);

impl AnswerTool {
    pub fn of<T: Answer>() -> Self {
        Self(Tool { name: T::TOOL, description: T::DESCRIPTION, schema: schema::of::<T>() })
    }

    pub(super) fn tool(&self) -> Tool {
        self.0.clone()
    }
}

/// The one list that every role gets, since a request's cached prefix starts with it.
pub(super) fn all_tools(repository: Option<&Repository>, answers: &[AnswerTool]) -> Vec<Tool> {
    let reading = repository.map(|it| tools::definitions(it.draft.is_some())).unwrap_or_default();
    reading.into_iter().chain(answers.iter().map(AnswerTool::tool)).collect()
}
