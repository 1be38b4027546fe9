//! Gets one reply from a model: reserves, sends, settles, and tries again where that can help.

use tokio::time::{Instant, sleep};

use super::budget::Budget;
use super::{Failure, window};
use crate::domain::{Event, Progress, Spend, Tokens, Usage};
use crate::llm::{self, Conversation, Model, Reply};

pub struct Caller<'a> {
    pub model: &'a Model,
    pub budget: &'a Budget,
    pub deadline: Instant,
    pub progress: &'a Progress,
    pub label: &'a str,
    pub usage: &'a mut Usage,
}

impl Caller<'_> {
    pub async fn reply(&mut self, conversation: &Conversation) -> Result<Reply, Failure> {
        let max_output = window::max_output(self.model.spec(), conversation).ok_or(Failure::Overflow)?;
        let mut retries = 0;
        loop {
            let error = match self.attempt(conversation, max_output).await? {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let Some(pause) = error.pause(retries).filter(|pause| Instant::now() + *pause < self.deadline)
            else {
                return Err(error.into());
            };
            tracing::info!(agent = self.label, ?pause, "retrying, as {error}");
            self.report("waiting to try again");
            sleep(pause).await;
            retries += 1;
        }
    }

    pub fn report(&self, activity: &str) {
        (self.progress)(Event::Working { label: self.label.to_owned(), activity: activity.to_owned() });
    }

    async fn attempt(
        &mut self,
        conversation: &Conversation,
        max_output: u64,
    ) -> Result<Result<Reply, llm::Error>, Failure> {
        // A timeout polls its future before it looks at the clock, which would let one more call start.
        let is_late = || Instant::now() >= self.deadline;
        if is_late() {
            return Err(Failure::Deadline);
        }
        let (model, budget, input) = (self.model, self.budget, conversation.tokens());
        let spec = model.spec();
        let worst_case = spec.worst_case(input, max_output);
        let ticket = budget.admit(model.limiter(), worst_case, |activity| self.report(activity)).await?;
        // The place that it got may be that of a call which the deadline has just ended.
        if is_late() {
            ticket.settle(Spend::default()).await?;
            return Err(Failure::Deadline);
        }
        self.report("thinking");

        let before = *self.usage;
        let with_call = |tokens| {
            let mut usage = before;
            usage += Usage { calls: 1, tokens, cost_usd: spec.cost(tokens) };
            usage
        };
        // This estimate stands if the call never says what it used.
        *self.usage = with_call(Tokens { input_tokens: input, ..Tokens::default() });
        let result = model.call(conversation, max_output).await;
        match &result {
            Ok(reply) => {
                *self.usage = with_call(reply.tokens);
                ticket.settle(spec.spend(reply.tokens)).await?;
            }
            Err(error) if error.maybe_billed => drop(ticket),
            Err(_) => {
                *self.usage = with_call(Tokens::default());
                ticket.settle(Spend::default()).await?;
            }
        }
        Ok(result)
    }
}
