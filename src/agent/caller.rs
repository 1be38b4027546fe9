//! Gets one reply from a model: reserves, sends, settles, and tries again where that can help.

use tokio::time::{Instant, sleep};

use super::budget::{Budget, Ticket};
use super::tally::Meter;
use super::{Failure, window};
use crate::domain::text::{one_line, shorten};
use crate::domain::{Event, Progress, Spend, Tokens, Usage};
use crate::llm::{self, Conversation, Direct, Model, Reply};

const ACTIVITY_BYTES: usize = 100;

pub struct Caller<'a> {
    pub model: &'a Model,
    pub budget: &'a Budget,
    pub deadline: Instant,
    pub progress: &'a Progress,
    pub label: String,
    pub meter: Meter<'a>,
}

impl<'a> Caller<'a> {
    pub async fn reply(&mut self, direct: &Direct, conversation: &Conversation) -> Result<Reply, Failure> {
        let max_output = window::max_output(self.model.spec(), conversation).ok_or(Failure::Overflow)?;
        let mut retries = 0;
        loop {
            let error = match self.attempt(direct, conversation, max_output).await? {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let Some(pause) = pause(&error, retries).filter(|pause| Instant::now() + *pause < self.deadline)
            else {
                return Err(error.into());
            };
            // A provider's error can quote the model, and so the code.
            tracing::info!(
                agent = self.label.split(' ').next(),
                ?pause,
                "retrying a call that the provider failed"
            );
            self.report("waiting to try again");
            sleep(pause).await;
            retries += 1;
        }
    }

    /// For whoever watches, on a terminal perhaps, so a model's control characters are left out.
    pub fn report(&self, activity: &str) {
        let activity = one_line(&shorten(activity, ACTIVITY_BYTES).replace(char::is_control, " "));
        (self.progress)(Event::Working { label: self.label.clone(), activity });
    }

    /// Waits for a place at the provider and for `amount` in the budget.
    pub async fn admit(&self, amount: Spend) -> Result<Ticket<'a>, Failure> {
        // A timeout polls its future before it looks at the clock, which would let one more call start.
        let is_late = || Instant::now() >= self.deadline;
        if is_late() {
            return Err(Failure::Deadline);
        }
        let ticket =
            self.budget.admit(self.model.limiter(), amount, |activity| self.report(activity)).await?;
        // The place that it got may be that of a call which the deadline has just ended.
        if is_late() {
            ticket.settle(Spend::default(), Usage::default()).await?;
            return Err(Failure::Deadline);
        }
        self.report("thinking");
        Ok(ticket)
    }

    async fn attempt(
        &mut self,
        direct: &Direct,
        conversation: &Conversation,
        max_output: u64,
    ) -> Result<Result<Reply, llm::Error>, Failure> {
        let (spec, input) = (self.model.spec(), conversation.tokens());
        let ticket = self.admit(spec.worst_case(input, max_output)).await?;
        let before = self.meter.usage;
        let with_call = |tokens| {
            let mut usage = before;
            usage += Usage { calls: 1, tokens, cost_usd: spec.cost(tokens), estimated_calls: 0 };
            usage
        };
        // This estimate stands if the call never says what it used.
        self.meter.usage = with_call(Tokens { input_tokens: input, ..Tokens::default() });
        let result = direct
            .call(conversation, llm::CallOptions { max_output, effort: None }, Default::default())
            .await;
        match &result {
            Ok(reply) => {
                self.meter.usage = with_call(reply.tokens);
                ticket.settle(spec.spend(reply.tokens), Usage::default()).await?;
            }
            Err(error) if error.maybe_billed => drop(ticket),
            Err(_) => {
                self.meter.usage = with_call(Tokens::default());
                ticket.settle(Spend::default(), Usage::default()).await?;
            }
        }
        Ok(result)
    }
}

fn pause(error: &llm::Error, retries: u32) -> Option<std::time::Duration> {
    use std::time::Duration;
    match error.remedy {
        llm::Remedy::Retry { after } | llm::Remedy::Throttle { after } if retries < 2 => {
            Some(after.unwrap_or(Duration::from_millis(500 << retries))).filter(|it| it.as_secs() <= 60)
        }
        _ => None,
    }
}
