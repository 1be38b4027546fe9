//! Gets a conversation's next reply: from a checkpoint, or from the model with retries.

use std::sync::Arc;
use std::time::Duration;

use tokio::time::timeout;

use super::Failure;
use super::caller::{Admitted, Caller};
use super::checkpoints::TurnCheckpoints;
use super::context_window::{self, OutputLimit};
use super::failure::Overflow;
use super::retry::Retries;
use crate::config::Effort;
use crate::domain::{Spend, Tokens, Usage};
use crate::llm::{
    self, ApiBackend, CallMonitor, CallOptions, Conversation, FirstRequest, Permit, Reply, RetryPolicy,
};

/// A rate limit refuses a call at once, so a call that has had no answer for this long was accepted.
const ACCEPTANCE_TIMEOUT: Duration = Duration::from_secs(1);
/// How long requests wait for the first one with their prefix to begin its answer.
const CACHE_WRITE_TIMEOUT: Duration = Duration::from_secs(10);

pub struct TurnRunner<'a> {
    pub caller: Caller<'a>,
    pub api: &'a ApiBackend,
    pub checkpoints: TurnCheckpoints<'a>,
    pub effort: Option<Effort>,
    pub outage_grace: Duration,
    /// Names the start of the prompt that other conversations share. Absent after the first turn.
    pub shared_prefix: Option<String>,
    /// How many of the next request's tokens the provider should have in its cache, by [`Conversation::tokens`].
    pub cached_tokens: u64,
}

enum Attempt {
    Answered(Box<Reply>),
    /// The rate limiter has paused, and the call should queue again.
    Throttled,
    Failed(llm::Error),
}

impl TurnRunner<'_> {
    pub async fn next(&mut self, conversation: &Conversation, limit: OutputLimit) -> Result<Reply, Failure> {
        let reply = match self.checkpoints.load(conversation).await? {
            Some(reply) => {
                self.caller.meter.add_restored(self.usage(reply.tokens, reply.is_estimated));
                self.caller.transcript.add_reply(&reply, None);
                reply
            }
            None => {
                let reply = self.request(conversation, limit).await?;
                self.caller.transcript.add_reply(&reply, Some(self.usage(reply.tokens, reply.is_estimated)));
                reply
            }
        };
        self.checkpoints.next_turn();
        self.shared_prefix = None;
        self.cached_tokens = conversation.tokens();
        Ok(reply)
    }

    async fn request(&self, conversation: &Conversation, limit: OutputLimit) -> Result<Reply, Failure> {
        let mut limits = context_window::output_limits(self.caller.model, conversation, limit);
        if limits.is_empty() {
            return Err(Failure::Overflow(Overflow::TooLong));
        }
        // After a cut-off, the smallest limit is used only if the budget has no room for a larger one.
        let mut last_resort =
            if limit == OutputLimit::Longest && limits.len() > 1 { limits.pop() } else { None };
        let mut retries = Retries::new(self.outage_grace);
        loop {
            let error = match self.attempt(conversation, &limits).await {
                Ok(Attempt::Answered(reply)) => return Ok(*reply),
                Ok(Attempt::Throttled) => continue,
                Ok(Attempt::Failed(error)) => error,
                Err(Failure::Budget(_)) if last_resort.is_some() => {
                    limits = Vec::from_iter(last_resort.take());
                    continue;
                }
                Err(failure) => return Err(failure),
            };
            let pause = match error.policy {
                RetryPolicy::Retry { after } => retries.next_pause(after, error.maybe_billed),
                RetryPolicy::Throttle { after } if error.maybe_billed => retries.next_pause(after, true),
                RetryPolicy::Throttle { .. } | RetryPolicy::Shorten | RetryPolicy::GiveUp => None,
            };
            self.caller.wait_to_retry(pause.ok_or(error)?).await;
        }
    }

    async fn attempt(&self, conversation: &Conversation, limits: &[u64]) -> Result<Attempt, Failure> {
        let spec = self.caller.model.spec();
        let mut first = self.wait_for_shared_prefix().await;
        let expected = expected_tokens(conversation, if first.is_some() { 0 } else { self.cached_tokens });
        let monitor = Arc::new(CallMonitor::default());
        let estimate = || self.usage(monitor.tokens_so_far(expected), true);
        let worst_cases: Vec<_> =
            limits.iter().map(|limit| spec.worst_case(conversation.tokens(), *limit)).collect();
        let Admitted { choice, guard, mut permit } =
            self.caller.admit(&worst_cases, Box::new(estimate)).await?;

        let options = CallOptions { max_output: limits[choice], effort: self.effort };

        let result = tokio::select! {
            biased;
            result = self.api.call(conversation, options, monitor.clone()) => result,
            never = release_others(&monitor, &mut permit, &mut first) => never,
        };
        let error = match result {
            Ok(reply) => {
                if let Some(first) = first {
                    first.release_others();
                }
                permit.accepted();
                permit.observe(monitor.take_rate_limit());
                permit.answered(reply.tokens.total());
                let usage = self.usage(reply.tokens, reply.is_estimated);
                // Both writes start at once, so that stopping the job between them cannot lose a paid reply.
                let (settled, saved) = tokio::join!(
                    guard.settle(spec.spend(reply.tokens), usage),
                    self.checkpoints.save(conversation, &reply),
                );
                settled.and(saved)?;
                return Ok(Attempt::Answered(reply.into()));
            }
            Err(error) => error,
        };
        permit.observe(monitor.take_rate_limit());
        let mut queues_again = false;
        match error.policy {
            _ if error.maybe_billed => drop(permit),
            RetryPolicy::Throttle { after } => queues_again = permit.throttled(after),
            _ => permit.unused(),
        }
        if !error.maybe_billed {
            guard.settle(Spend::default(), Usage { calls: 1, ..Usage::default() }).await?;
        }
        Ok(if queues_again { Attempt::Throttled } else { Attempt::Failed(error) })
    }

    async fn wait_for_shared_prefix(&self) -> Option<FirstRequest> {
        let prefix = self.shared_prefix.as_ref()?;
        let _pause = self.caller.timer.pause();
        self.caller.model.prefixes.wait_for(prefix).await
    }

    fn usage(&self, tokens: Tokens, is_estimated: bool) -> Usage {
        let cost_usd = self.caller.model.spec().cost(tokens);
        Usage { calls: 1, tokens, cost_usd, estimated_calls: is_estimated.into() }
    }
}

/// Runs beside a call, and unblocks the calls that wait for its rate limit permit or its cache write. It never returns.
async fn release_others<T>(
    monitor: &CallMonitor,
    permit: &mut Permit<'_>,
    first: &mut Option<FirstRequest>,
) -> T {
    timeout(ACCEPTANCE_TIMEOUT, monitor.started()).await.ok();
    permit.accepted();
    permit.observe(monitor.take_rate_limit());
    timeout(CACHE_WRITE_TIMEOUT - ACCEPTANCE_TIMEOUT, monitor.started()).await.ok();
    permit.observe(monitor.take_rate_limit());
    if let Some(first) = first.take() {
        first.release_others();
    }
    std::future::pending().await
}

/// The likely input of the next request. The conversation's own count errs high by about a quarter.
fn expected_tokens(conversation: &Conversation, cached: u64) -> Tokens {
    let likely = |tokens: u64| tokens / 5 * 4;
    Tokens {
        input_tokens: likely(conversation.tokens().saturating_sub(cached)),
        cache_read_tokens: likely(cached),
        ..Tokens::default()
    }
}
