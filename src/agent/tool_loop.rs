//! The tool loop. Every turn ends it, uses up a turn of reading, or uses up a retry, so it always ends.

use super::assignment::Instruction;
use super::context_window::OutputLimit;
use super::tools::{Repository, Request, ToolError};
use super::turns::TurnRunner;
use super::{Answer, Failure, Interrupted, Overflow, context_window, schema};
use crate::domain::text::shorten;
use crate::domain::transcript::StepKind;
use crate::llm::{Conversation, Stop, Tool, ToolCall};

const READING_TURNS: u32 = 25;
/// Enough to look up what an objection names.
const READING_TURNS_AFTER_OBJECTION: u32 = 5;
const EDITING_TURNS: u32 = 60;
const CALLS_PER_TURN: usize = 16;
const MAX_RESULT_BYTES: usize = 40_000;
/// With less space than this, a result says too little to be worth a turn.
const MIN_RESULT_BYTES: usize = 1000;

const NO_CALL: &str = include_str!("../../prompts/agent/no_call.md");
const CUT_OFF: &str = include_str!("../../prompts/agent/cut_off.md");
const BROKEN: &str = include_str!("../../prompts/agent/broken.md");
const REPAIR: &str = include_str!("../../prompts/agent/repair.md");
const LAST_TURN: &str = include_str!("../../prompts/agent/last_turn.md");

pub struct ToolLoop<'a> {
    pub(super) turns: TurnRunner<'a>,
    repository: Option<&'a Repository>,
    tools: &'a [Tool],
    conversation: Conversation,
    reading_turns: u32,
    output_limit: OutputLimit,
    /// The calls of the last answer's turn, which have no results yet.
    pending_calls: Vec<ToolCall>,
}

/// How many more retries of each kind are allowed on the way to one answer.
struct RetryBudget {
    repairs: u32,
    reminders: u32,
    cut_offs: u32,
    empty_replies: u32,
}

fn use_retry(left: &mut u32, otherwise: Failure) -> Result<(), Failure> {
    *left = left.checked_sub(1).ok_or(otherwise)?;
    Ok(())
}

fn unusable(what: impl std::fmt::Display) -> Failure {
    Failure::Unusable(format!("the model {what}"))
}

impl<'a> ToolLoop<'a> {
    pub(super) fn new(
        turns: TurnRunner<'a>,
        repository: Option<&'a Repository>,
        tools: &'a [Tool],
        conversation: Conversation,
    ) -> Self {
        Self {
            turns,
            repository,
            tools,
            conversation,
            reading_turns: 0,
            output_limit: OutputLimit::Usual,
            pending_calls: Vec::new(),
        }
    }

    pub(super) async fn can_replay(&mut self) -> Result<bool, Interrupted> {
        Ok(self.turns.checkpoints.load(&self.conversation).await?.is_some())
    }

    /// Runs turns until the model gives a valid answer.
    pub(super) async fn answer<T: Answer>(&mut self, instruction: Instruction<'_>) -> Result<T, Failure> {
        let pending_calls = std::mem::take(&mut self.pending_calls);
        let edits = self.repository.is_some_and(|repository| repository.draft.is_some());
        self.reading_turns = if edits { EDITING_TURNS } else { READING_TURNS };
        match instruction {
            Instruction::Start => {}
            Instruction::Objection(objection) => {
                self.reading_turns = READING_TURNS_AFTER_OBJECTION;
                self.respond::<T>(&pending_calls, Some(Err(objection))).await?;
            }
            Instruction::FollowUp(text) => {
                self.respond::<T>(&pending_calls, Some(Ok("Recorded."))).await?;
                self.add_prompt(text);
            }
        }
        let mut retries = RetryBudget { repairs: 2, reminders: 2, cut_offs: 1, empty_replies: 2 };
        loop {
            let calls = self.next_tool_calls::<T>(&mut retries).await?;
            let mut feedback = None;
            match self.submission::<T>(&calls) {
                Some(Ok(answer)) => {
                    self.pending_calls = calls;
                    return Ok(answer);
                }
                Some(Err(problem)) => {
                    use_retry(&mut retries.repairs, unusable(format!("gave no valid answer ({problem})")))?;
                    feedback = Some(fill_tool_name::<T>(REPAIR).replace("{problem}", &problem));
                }
                None if self.is_full() => use_retry(&mut retries.reminders, Overflow::TooLong.into())?,
                None if self.reading_turns == 0 => {
                    use_retry(&mut retries.reminders, unusable("kept reading and never gave its answer"))?;
                }
                None => {}
            }
            self.respond::<T>(&calls, feedback.as_deref().map(Err)).await?;
        }
    }

    /// Asks until a complete turn has tool calls. An incomplete turn never enters the history.
    async fn next_tool_calls<T: Answer>(
        &mut self,
        retries: &mut RetryBudget,
    ) -> Result<Vec<ToolCall>, Failure> {
        loop {
            let reply = self.turns.next(&self.conversation, self.output_limit).await?;
            let advice = match reply.stop.clone() {
                Stop::Finished(calls) => {
                    self.conversation.add_reply(reply);
                    if !calls.is_empty() {
                        return Ok(calls);
                    }
                    let problem =
                        format!("answered in prose and never called {}; it must support tools", T::TOOL);
                    use_retry(&mut retries.reminders, unusable(problem))?;
                    NO_CALL
                }
                Stop::CutOff => {
                    let problem = "was cut off at the limit on an answer's length (max_output_tokens)";
                    use_retry(&mut retries.cut_offs, unusable(problem))?;
                    self.output_limit = OutputLimit::Longest;
                    CUT_OFF
                }
                Stop::Broken(reason) => {
                    let problem = format!("did not finish its answer ({reason})");
                    use_retry(&mut retries.repairs, unusable(problem))?;
                    BROKEN
                }
                Stop::Empty => {
                    use_retry(&mut retries.empty_replies, unusable("gave three empty replies"))?;
                    continue;
                }
                Stop::Truncated { counted } => return Err(Overflow::Truncated { counted }.into()),
                Stop::ContextFull => return Err(Overflow::TooLong.into()),
                Stop::Refused(reason) => return Err(Failure::Refused(reason)),
            };
            self.add_prompt(&fill_tool_name::<T>(advice));
        }
    }

    /// The submitted answer, or why it is invalid. `None` if the turn submits nothing.
    fn submission<T: Answer>(&self, calls: &[ToolCall]) -> Option<Result<T, String>> {
        let mut submissions = calls.iter().filter(|call| call.name() == T::TOOL);
        match (submissions.next(), submissions.next()) {
            // An edit that failed would go unseen.
            (Some(_), None)
                if calls.iter().any(|call| self.offers(call) && Request::EDITING.contains(&call.name())) =>
            {
                Some(Err("it came in one turn with edits; see their results first".to_owned()))
            }
            (Some(call), None) => Some(schema::read(call.arguments())),
            // Taking either would lose what the other holds.
            (Some(_), Some(_)) => Some(Err(format!("`{}` was called more than once in a turn", T::TOOL))),
            (None, _) => {
                let wrong = calls.iter().find(|call| self.is_answer(call))?;
                Some(Err(format!("`{}` belongs to another role", wrong.name())))
            }
        }
    }

    /// Adds each call's result, which for a submitted answer is `feedback`. Tells the model when it must stop reading.
    async fn respond<T: Answer>(
        &mut self,
        calls: &[ToolCall],
        feedback: Option<Result<&str, &str>>,
    ) -> Result<(), Failure> {
        for (nth, call) in calls.iter().enumerate() {
            let result = if let Some(feedback) = feedback
                && self.is_answer(call)
            {
                feedback.map(str::to_owned).map_err(str::to_owned)
            } else if self.reading_turns == 0 || self.is_full() {
                Err("Not run: you can read no more.".to_owned())
            } else if nth >= CALLS_PER_TURN {
                Err(format!("Not run: a turn takes {CALLS_PER_TURN} calls at most."))
            } else {
                match self.run_tool(call, calls.len().min(CALLS_PER_TURN) - nth).await {
                    Ok(text) => Ok(text),
                    Err(ToolError::InvalidCall(mistake)) => Err(mistake),
                    Err(ToolError::Internal(cause)) => {
                        return Err(Failure::Unusable(format!("the repository could not be read: {cause}")));
                    }
                }
            };
            let (Ok(text) | Err(text)) = &result;
            self.turns.caller.transcript.add_tool(StepKind::ToolResult, call.name(), text.clone());
            self.conversation.add_tool_result(call, result);
        }
        self.reading_turns = self.reading_turns.saturating_sub(1);
        let limit = match self.reading_turns {
            _ if self.is_full() => "the context is nearly full",
            0 => "your turns are used up",
            _ => return Ok(()),
        };
        self.add_prompt(&fill_tool_name::<T>(LAST_TURN).replace("{limit}", limit));
        Ok(())
    }

    /// `calls_left` is the number of this turn's calls that still share the free space.
    async fn run_tool(&self, call: &ToolCall, calls_left: usize) -> Result<String, ToolError> {
        let (request, repository) = match (Request::parse(call.name(), call.arguments()), self.repository) {
            (Some(request), Some(repository)) if self.offers(call) => (request, repository),
            _ => {
                let names: Vec<_> = self.tools.iter().map(|tool| tool.name).collect();
                let name = shorten(call.name(), 64);
                let message = format!("There is no tool {name:?}. The tools are {}.", names.join(", "));
                return Err(ToolError::InvalidCall(message));
            }
        };
        let request = request
            .map_err(|problem| ToolError::InvalidCall(format!("The call is not valid: {problem}.")))?;
        self.turns.caller.report(&request.activity());
        // One share is held back, so that a single large file leaves space for a next question.
        let max_bytes = (self.free_bytes() / (calls_left + 1)).clamp(MIN_RESULT_BYTES, MAX_RESULT_BYTES);
        repository.run(request, max_bytes).await
    }

    fn add_prompt(&mut self, text: &str) {
        self.turns.caller.transcript.add(StepKind::Prompt, text);
        self.conversation.add_user_text(text);
    }

    fn is_answer(&self, call: &ToolCall) -> bool {
        !Request::NAMES.contains(&call.name()) && self.offers(call)
    }

    fn offers(&self, call: &ToolCall) -> bool {
        self.tools.iter().any(|tool| tool.name == call.name())
    }

    fn is_full(&self) -> bool {
        self.free_bytes() < MIN_RESULT_BYTES
    }

    fn free_bytes(&self) -> usize {
        context_window::reading_bytes(self.turns.caller.model.spec(), &self.conversation)
    }
}

fn fill_tool_name<T: Answer>(template: &str) -> String {
    template.replace("{tool}", T::TOOL)
}
