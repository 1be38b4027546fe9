//! The tools that a model is offered, and its calls of them.

use rig_core::completion::message;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: Value,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToolCall(pub(super) message::ToolCall);

impl ToolCall {
    pub fn name(&self) -> &str {
        self.0.function.name.as_str()
    }

    /// Absent unless the model wrote a whole JSON object. What could be salvaged of less is never used.
    pub fn arguments(&self) -> Option<Value> {
        let function = &self.0.function;
        function.invalid_arguments.is_none().then(|| function.arguments_value())
    }
}
