//! `/tribunal amend`: which review and which of its parts are meant.

use super::Answer::{self, Refused};
use super::finding_of_thread;
use super::obey::Scene;
use crate::domain::command::{Commission, Order, Work};
use crate::store::Act;
use crate::worker::Setback;

const USAGE: &str = "Write `/tribunal amend instruction`, or `/tribunal amend parts: instruction`, where a part is a \
                     finding's id, `critical`, `important`, `suggestions`, `strengths` or `recommendation`.";

impl Scene<'_> {
    pub(super) async fn amend(
        &self,
        order: &Order,
        index: usize,
        parts: &[String],
        instruction: &str,
    ) -> Result<Answer, Setback> {
        let (store, mut parts) = (&self.worker.store, parts.to_vec());
        if instruction.is_empty() {
            return Ok(Refused(USAGE.to_owned()));
        }
        let Some(review) = store.latest_review(&self.claim.task.subject).await? else {
            return Ok(Refused("This pull request has no review to amend yet.".to_owned()));
        };
        if parts.is_empty() {
            let ledger = store.ledger(self.claim).await?;
            let own = finding_of_thread(&self.client, self.pull.number, order.source, &ledger).await?;
            parts.extend(own.map(|entry| entry.finding.id.to_string()));
        }
        let work = Work::Amend { review, parts, instruction: instruction.to_owned() };
        let request = Commission { by: order.author.clone(), source: Some(order.source), work };
        self.act(order, index, Act::Commission(&request), "", "").await
    }
}
