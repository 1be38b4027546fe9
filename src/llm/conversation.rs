//! One conversation's history. It only grows: caches and signed reasoning both depend on all that came before.

use rig_core::completion::message::{Message, ToolName, ToolResultContent, UserContent};
use rig_core::completion::{CompletionRequest, ToolDefinition};

use super::truncation::LowerBound;
use super::{Reply, Tool, ToolCall, estimate_tokens};
use crate::domain::text::digest;

/// What a provider wraps around a message, a tool or a result.
const FRAMING_TOKENS: u64 = 32;
/// What a provider adds to the system prompt to explain tools.
const PREAMBLE_TOKENS: u64 = 400;

pub struct Conversation {
    tools: Vec<ToolDefinition>,
    history: Vec<Message>,
    /// Equal for conversations that share their tools, system prompt and briefing.
    pub cache_key: String,
    /// How many blocks at the start of the first user message other conversations have too.
    pub(super) shared_blocks: usize,
    tokens: u64,
    pub(super) lower_bound: LowerBound,
}

impl Conversation {
    /// All but the last block of the assignment is a prefix that conversations may share in the provider's cache.
    pub fn new(tools: &[Tool], system: &str, briefing: &str, assignment: &[&str]) -> Self {
        let described = tools.iter().map(|tool| {
            FRAMING_TOKENS + estimate_tokens(&format!("{}{}{}", tool.name, tool.description, tool.schema))
        });
        let definitions = tools.iter().filter_map(|tool| {
            Some(ToolDefinition::new(ToolName::new(tool.name).ok()?, tool.description, tool.schema.clone()))
        });
        let mut cache_key = digest(tools.iter().map(|tool| tool.name).chain([system, briefing]));
        cache_key.truncate(32);
        let shared = assignment.split_last().map(|(_, leading)| [&[briefing], leading].concat());
        let mut conversation = Self {
            tools: definitions.collect(),
            history: vec![Message::system(system)],
            cache_key,
            tokens: PREAMBLE_TOKENS + described.sum::<u64>() + estimate_tokens(system),
            shared_blocks: shared.unwrap_or_default().iter().filter(|block| !block.trim().is_empty()).count(),
            lower_bound: LowerBound::new(tools),
        };
        conversation.lower_bound.add_text(system);
        conversation.add_user_text(briefing);
        assignment.iter().for_each(|block| conversation.add_user_text(block));
        conversation
    }

    /// An estimate of the next request's input, which errs high.
    pub fn tokens(&self) -> u64 {
        self.tokens
    }

    /// Adds a block of text. It ends in a line break, since some servers join blocks with nothing between them.
    pub fn add_user_text(&mut self, text: &str) {
        self.tokens += FRAMING_TOKENS + estimate_tokens(text);
        if !text.trim().is_empty() {
            self.lower_bound.add_text(text);
            self.push(UserContent::text(format!("{text}{}", if text.ends_with('\n') { "" } else { "\n" })));
        }
    }

    /// Adds the model's turn, exactly as it came.
    pub fn add_reply(&mut self, reply: Reply) {
        self.lower_bound.add_answer(reply.prompt_count, reply.context_tokens.saturating_sub(self.tokens));
        self.tokens = reply.context_tokens;
        self.history.extend(reply.message);
    }

    /// Adds the result of a call. Every call of a turn needs one, before any other text is added.
    pub fn add_tool_result(&mut self, call: &ToolCall, result: Result<String, String>) {
        let (Ok(text) | Err(text)) = &result;
        self.tokens += FRAMING_TOKENS + estimate_tokens(text);
        self.lower_bound.add_text(text);
        let content = vec![ToolResultContent::text(text)];
        let result = if result.is_ok() { call.0.result(content) } else { call.0.error_result(content) };
        self.push(UserContent::ToolResult(result));
    }

    fn push(&mut self, block: UserContent) {
        match self.history.last_mut() {
            Some(Message::User { content }) => content.push(block),
            _ => self.history.push(Message::User { content: vec![block] }),
        }
    }

    /// A hash of this exact request. It is stored in checkpoints.
    pub fn fingerprint(&self) -> String {
        digest([self.cache_key.as_str(), &serde_json::to_string(&self.history).unwrap_or_default()])
    }

    pub(super) fn request(&self, max_output: u64) -> CompletionRequest {
        let mut request = CompletionRequest::new("").tools(self.tools.clone()).max_tokens(max_output);
        request.chat_history.clone_from(&self.history);
        request
    }
}
