//! One conversation with a model, whether Tribunal runs the tool loop or a coding CLI does.

use std::pin::pin;
use std::sync::atomic::Ordering;

use super::coder::Session;
use super::dialogue::Dialogue;
use super::{Answer, Failure};
use crate::domain::{Event, Usage};

pub enum Talk<'a> {
    Direct(Box<Dialogue<'a>>),
    Coder(Box<Session<'a>>),
}

/// What the model is told before it answers.
#[derive(Clone, Copy)]
pub(super) enum Cue<'a> {
    /// Its assignment, which it has already.
    Begin,
    /// What is wrong with its last answer.
    Objection(&'a str),
    /// More work, now that its last answer has been acted on.
    Sequel(&'a str),
}

impl<'a> Talk<'a> {
    /// The answer to the assignment, or with a `sequel` to that. The model remembers all that went before.
    pub async fn next<T: Answer>(&mut self, sequel: Option<&str>) -> Result<T, Failure> {
        let (progress, label) = (self.caller().progress.clone(), self.caller().label.clone());
        progress(Event::Started { label: label.clone() });
        let result = self.answer(sequel.map_or(Cue::Begin, Cue::Sequel)).await;
        progress(Event::ended(label, result.as_ref().err()));
        result
    }

    /// The first answer, and a second if `check` objects to it and the model manages another. `follow_up_failed` is
    /// told why it did not.
    pub(super) async fn conclude<T: Answer, F: Future<Output = Option<String>>>(
        &mut self,
        check: impl FnOnce(T) -> F,
        follow_up_failed: impl FnOnce(Failure),
    ) -> Result<Vec<T>, Failure> {
        let first: T = self.answer(Cue::Begin).await?;
        let Some(objection) = check(first.clone()).await else {
            return Ok(vec![first]);
        };
        match self.answer(Cue::Objection(&objection)).await {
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

    pub(super) fn usage(&self) -> Usage {
        self.caller().usage()
    }

    async fn answer<T: Answer>(&mut self, cue: Cue<'_>) -> Result<T, Failure> {
        let (timer, is_out_of_time) = (self.caller().timer.clone(), self.caller().is_out_of_time);
        timer.share_waits();
        let answer = async {
            match self {
                Self::Direct(dialogue) => dialogue.answer(cue).await,
                Self::Coder(session) => session.answer(cue).await,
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
        timer.share_waits();
        result
    }

    fn caller(&self) -> &super::caller::Caller<'a> {
        match self {
            Self::Direct(dialogue) => &dialogue.turns.caller,
            Self::Coder(session) => &session.caller,
        }
    }
}
