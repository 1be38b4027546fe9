//! The record of what each agent was asked, what it read and what it answered.

use serde::Serialize;
use strum::{Display, EnumString};
use utoipa::ToSchema;

use super::Usage;

/// Tells one conversation from the others of its task.
#[derive(Clone, Debug)]
pub struct ConversationKey {
    pub id: i64,
    /// The label of its progress events.
    pub agent: String,
    pub model: String,
}

/// The names are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ToSchema, Display, EnumString)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum StepKind {
    System,
    /// The part of the prompt that agents share.
    Briefing,
    /// The assignment, or a later instruction.
    Prompt,
    /// One turn of the model, with its prose if it wrote any. Its tool calls follow.
    Reply,
    ToolCall,
    ToolResult,
    /// A remark by Tribunal that the model did not see, such as why the conversation failed.
    Note,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Step {
    pub kind: StepKind,
    /// For a tool's call or result.
    pub tool: Option<String>,
    pub text: String,
    /// For a reply, unless an earlier attempt paid for it.
    pub usage: Option<Usage>,
}

#[derive(Clone, Debug, Serialize, ToSchema)]
pub struct Conversation {
    /// The `label` of its events.
    pub agent: String,
    pub model: String,
    /// The sum over its replies.
    pub usage: Usage,
    pub steps: Vec<Step>,
}
