//! The tool loop. Every turn ends it, uses up a turn of reading, or uses up a retry, so it always ends.

use super::talk::Cue;
use super::tools::{Repository, Request};
use super::turns::{OutputLimit, Turns};
use super::{Answer, Failure, Overflow, schema, window};
use crate::domain::text::shorten;
use crate::llm::{Conversation, Stop, Tool, ToolCall};

const READING_TURNS: u32 = 25;
/// Enough to look up what an objection names.
const READING_TURNS_AFTER_OBJECTION: u32 = 5;
const EDITING_TURNS: u32 = 60;
const CALLS_PER_TURN: usize = 16;
const RESULT_BYTES: usize = 40_000;
/// With less space than this, a result says too little to be worth a turn.
const SMALLEST_RESULT_BYTES: usize = 1000;

const NO_CALL: &str = include_str!("../../prompts/agent/no_call.md");
const CUT_OFF: &str = include_str!("../../prompts/agent/cut_off.md");
const BROKEN: &str = include_str!("../../prompts/agent/broken.md");
const REPAIR: &str = include_str!("../../prompts/agent/repair.md");
const LAST_TURN: &str = include_str!("../../prompts/agent/last_turn.md");

pub struct Dialogue<'a> {
    pub(super) turns: Turns<'a>,
    repository: Option<&'a Repository>,
    tools: &'a [Tool],
    conversation: Conversation,
    reading_turns: u32,
    output_limit: OutputLimit,
    /// The calls of the last answer's turn, which have no results yet.
    answered: Vec<ToolCall>,
}

/// How many more retries of each kind are allowed on the way to one answer.
struct RetryBudget {
    repairs: u32,
    nudges: u32,
    cut_offs: u32,
    empty_replies: u32,
}

fn use_retry(left: &mut u32, otherwise: impl FnOnce() -> Failure) -> Result<(), Failure> {
    *left = left.checked_sub(1).ok_or_else(otherwise)?;
    Ok(())
}

fn unusable(what: impl std::fmt::Display) -> Failure {
    Failure::Unusable(format!("the model {what}"))
}

impl<'a> Dialogue<'a> {
    pub(super) fn new(
        turns: Turns<'a>,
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
            answered: Vec::new(),
        }
    }

    /// Goes on until a valid answer comes.
    pub(super) async fn answer<T: Answer>(&mut self, cue: Cue<'_>) -> Result<T, Failure> {
        let answered = std::mem::take(&mut self.answered);
        let edits = self.repository.is_some_and(|repository| repository.draft.is_some());
        self.reading_turns = if edits { EDITING_TURNS } else { READING_TURNS };
        match cue {
            Cue::Begin => {}
            Cue::Objection(objection) => {
                self.reading_turns = READING_TURNS_AFTER_OBJECTION;
                self.respond::<T>(&answered, Err(objection)).await?;
            }
            Cue::Sequel(text) => {
                self.respond::<T>(&answered, Ok("Recorded.")).await?;
                self.conversation.say(text);
            }
        }
        let mut retries = RetryBudget { repairs: 2, nudges: 2, cut_offs: 1, empty_replies: 2 };
        loop {
            let calls = self.calls::<T>(&mut retries).await?;
            let mut feedback = String::new();
            match self.submission::<T>(&calls) {
                Some(Ok(answer)) => {
                    self.answered = calls;
                    return Ok(answer);
                }
                Some(Err(problem)) => {
                    use_retry(&mut retries.repairs, || {
                        unusable(format!("gave no valid answer ({problem})"))
                    })?;
                    feedback = note::<T>(REPAIR).replace("{problem}", &problem);
                }
                None if self.is_full() => {
                    use_retry(&mut retries.nudges, || Failure::Overflow(Overflow::TooLong))?
                }
                None if self.reading_turns == 0 => {
                    use_retry(&mut retries.nudges, || unusable("kept reading and never gave its answer"))?;
                }
                None => {}
            }
            self.respond::<T>(&calls, Err(&feedback)).await?;
        }
    }

    /// Goes on until a whole turn with tool calls comes. A turn that is not whole never enters the history.
    async fn calls<T: Answer>(&mut self, retries: &mut RetryBudget) -> Result<Vec<ToolCall>, Failure> {
        loop {
            let reply = self.turns.next(&self.conversation, self.output_limit).await?;
            let advice = match reply.stop.clone() {
                Stop::Finished(calls) => {
                    self.conversation.hear(reply);
                    if !calls.is_empty() {
                        return Ok(calls);
                    }
                    use_retry(&mut retries.nudges, || {
                        unusable(format!(
                            "answered in prose and never called {}; it must support tools",
                            T::TOOL
                        ))
                    })?;
                    NO_CALL
                }
                Stop::CutOff => {
                    use_retry(&mut retries.cut_offs, || {
                        unusable("was cut off at the limit on an answer's length (max_output_tokens)")
                    })?;
                    self.output_limit = OutputLimit::Longest;
                    CUT_OFF
                }
                Stop::Broken(reason) => {
                    use_retry(&mut retries.repairs, || {
                        unusable(format!("did not finish its answer ({reason})"))
                    })?;
                    BROKEN
                }
                Stop::Empty => {
                    use_retry(&mut retries.empty_replies, || unusable("gave three empty replies"))?;
                    continue;
                }
                Stop::Truncated { counted } => {
                    return Err(Failure::Overflow(Overflow::Truncated { counted }));
                }
                Stop::ContextFull => return Err(Failure::Overflow(Overflow::TooLong)),
                Stop::Refused(reason) => return Err(Failure::Refused(reason)),
            };
            self.conversation.say(&note::<T>(advice));
        }
    }

    /// The answer that a turn tries to give, if it tries.
    fn submission<T: Answer>(&self, calls: &[ToolCall]) -> Option<Result<T, String>> {
        let mut right = calls.iter().filter(|call| call.name() == T::TOOL);
        match (right.next(), right.next()) {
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

    /// Gives each call its result, which for an answer is `feedback`, and says so when reading is over.
    async fn respond<T: Answer>(
        &mut self,
        calls: &[ToolCall],
        feedback: Result<&str, &str>,
    ) -> Result<(), Failure> {
        for (nth, call) in calls.iter().enumerate() {
            let result = if self.is_answer(call) {
                feedback.map(str::to_owned).map_err(str::to_owned)
            } else if self.reading_turns == 0 || self.is_full() {
                Err("Not run: you can read no more.".to_owned())
            } else if nth >= CALLS_PER_TURN {
                Err(format!("Not run: a turn takes {CALLS_PER_TURN} calls at most."))
            } else {
                self.read(call, calls.len().min(CALLS_PER_TURN) - nth).await?
            };
            self.conversation.resolve(call, result);
        }
        self.reading_turns = self.reading_turns.saturating_sub(1);
        let limit = match self.reading_turns {
            _ if self.is_full() => "the context is nearly full",
            0 => "your turns are used up",
            _ => return Ok(()),
        };
        self.conversation.say(&note::<T>(LAST_TURN).replace("{limit}", limit));
        Ok(())
    }

    /// `sharers` is the number of this turn's calls that have yet to get their part of the free space.
    async fn read(&self, call: &ToolCall, sharers: usize) -> Result<Result<String, String>, Failure> {
        let request = Request::parse(call.name(), call.arguments()).filter(|_| self.offers(call));
        let (request, repository) = match request.zip(self.repository) {
            Some((Ok(request), repository)) => (request, repository),
            Some((Err(problem), _)) => return Ok(Err(format!("The call is not valid: {problem}."))),
            None => {
                let names: Vec<_> = self.tools.iter().map(|tool| tool.name).collect();
                let name = shorten(call.name(), 64);
                return Ok(Err(format!("There is no tool {name:?}. The tools are {}.", names.join(", "))));
            }
        };
        self.turns.caller.report(&request.activity());
        // One share is held back, so that a single large file leaves space for a next question.
        let max_bytes = (self.free_bytes() / (sharers + 1)).clamp(SMALLEST_RESULT_BYTES, RESULT_BYTES);
        repository.run(request, max_bytes).await
    }

    fn is_answer(&self, call: &ToolCall) -> bool {
        !Request::NAMES.contains(&call.name()) && self.offers(call)
    }

    fn offers(&self, call: &ToolCall) -> bool {
        self.tools.iter().any(|tool| tool.name == call.name())
    }

    fn is_full(&self) -> bool {
        self.free_bytes() < SMALLEST_RESULT_BYTES
    }

    fn free_bytes(&self) -> usize {
        window::reading_bytes(self.turns.caller.model.spec(), &self.conversation)
    }
}

fn note<T: Answer>(template: &str) -> String {
    template.replace("{tool}", T::TOOL)
}
