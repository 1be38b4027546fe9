//! Typed answers, and the tools through which a model gives them.

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::schema;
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
}

/// The one list that every role gets, since a request's cached prefix starts with it.
pub(super) fn all_tools(repository_tools: Vec<Tool>, answers: &[AnswerTool]) -> Vec<Tool> {
    repository_tools.into_iter().chain(answers.iter().map(|answer| answer.0.clone())).collect()
}
