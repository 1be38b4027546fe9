//! `remember` and `forget`.

use super::execution::{CommandResult, Execution};
use crate::domain::MemoryId;
use crate::service::{ErrorKind, ServiceError, memories};

impl Execution<'_> {
    pub(super) async fn remember(&self, text: &str) -> Result<CommandResult, ServiceError> {
        if text.is_empty() {
            return Err(ServiceError::new(
                ErrorKind::Invalid,
                "Put the note after `/tribunal remember`, on the same line.",
            ));
        }
        let mut tx = self.begin().await?;
        let id = memories::add_note(&mut tx, &self.subject, self.context.author, text).await?;
        let reply = format!(
            "Remembered for this repository's later reviews, as entry {id}. `/tribunal forget {id}` removes it."
        );
        self.commit(tx, CommandResult::reply(reply)).await
    }

    pub(super) async fn forget(&self, id: &str) -> Result<CommandResult, ServiceError> {
        let number = id.trim_start_matches("entry ").trim_matches(['`', '#', '.']).parse().map_err(|_| {
            let usage = "Write `/tribunal forget ID`, with the number of an entry on the repository's dashboard page.";
            ServiceError::new(ErrorKind::Invalid, usage)
        })?;
        let mut tx = self.begin().await?;
        if !tx.delete_memory(self.subject.repository.id, MemoryId(number)).await? {
            return Err(ServiceError::new(
                ErrorKind::NotFound,
                format!("This repository has no entry {number}."),
            ));
        }
        self.commit(
            tx,
            CommandResult::reply(format!("Forgot entry {number}. Reviews from now on do not use it.")),
        )
        .await
    }
}
