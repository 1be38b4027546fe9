//! One conversation with a model, whether Tribunal runs the tool loop or a coding CLI does.

use std::pin::pin;
use std::sync::atomic::Ordering;

use super::assignment::Instruction;
use super::caller::Caller;
use super::cli::CliSession;
use super::tool_loop::ToolLoop;
use super::{Answer, Failure, Interrupted};
use crate::domain::Event;
use crate::domain::transcript::StepKind;

pub enum AgentSession<'a> {
    ToolLoop(Box<ToolLoop<'a>>),
    Cli(Box<CliSession<'a>>),
}

impl<'a> AgentSession<'a> {
    /// The answer to the assignment, or to `follow_up` if there is one. The model sees the whole conversation.
    pub async fn next<T: Answer>(&mut self, follow_up: Option<&str>) -> Result<T, Failure> {
        let progress = self.caller().progress.clone();
        let label = self.caller().label.clone();
        progress(Event::Started { label: label.clone() });
        let result = self.answer(follow_up.map_or(Instruction::Start, Instruction::FollowUp)).await;
        progress(Event::ended(label, result.as_ref().err()));
        result
    }

    /// Whether an earlier attempt saved the start of this very conversation. A coding CLI's turns are never saved.
    pub async fn can_replay(&mut self) -> Result<bool, Interrupted> {
        match self {
            Self::ToolLoop(tool_loop) => tool_loop.can_replay().await,
            Self::Cli(_) => Ok(false),
        }
    }

    /// The first answer, and a second one if `check` objects to it. If the second fails for good, `follow_up_failed`
    /// gets the reason and the first is returned alone.
    pub(super) async fn answer_with_check<T: Answer, F: Future<Output = Option<String>>>(
        &mut self,
        check: impl FnOnce(T) -> F,
        follow_up_failed: impl FnOnce(Failure),
    ) -> Result<Vec<T>, Failure> {
        let first: T = self.answer(Instruction::Start).await?;
        let Some(objection) = check(first.clone()).await else {
            return Ok(vec![first]);
        };
        match self.answer(Instruction::Objection(&objection)).await {
            Ok(second) => Ok(vec![first, second]),
            Err(
                failure @ (Failure::Overflow(_)
                | Failure::Refused(_)
                | Failure::Rejected(_)
                | Failure::Unusable(_)),
            ) => {
                follow_up_failed(failure);
                Ok(vec![first])
            }
            Err(failure) => Err(failure),
        }
    }

    async fn answer<T: Answer>(&mut self, instruction: Instruction<'_>) -> Result<T, Failure> {
        let timer = self.caller().timer.clone();
        let is_out_of_time = self.caller().is_out_of_time;
        timer.sync_wait_time();
        let answer = async {
            match self {
                Self::ToolLoop(tool_loop) => tool_loop.answer(instruction).await,
                Self::Cli(session) => session.answer(instruction).await,
            }
        };
        let result = {
            let mut answer = pin!(answer);
            let result = tokio::select! {
                biased;
                result = &mut answer => result,
                failure = timer.expired() => Err(failure),
            };
            // Before the call in flight is dropped, which gives its slot to the next one.
            if matches!(result, Err(Failure::Deadline)) {
                is_out_of_time.store(true, Ordering::Relaxed);
            }
            result
        };
        timer.sync_wait_time();
        if let Err(failure) = &result {
            self.caller().transcript.add(StepKind::Note, &format!("It failed: {failure}."));
        }
        result
    }

    pub(super) fn caller(&self) -> &Caller<'a> {
        match self {
            Self::ToolLoop(tool_loop) => &tool_loop.turns.caller,
            Self::Cli(session) => &session.caller,
        }
    }
}
