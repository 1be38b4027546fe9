//! Saves each turn of a conversation, so that a later attempt at the job replays it instead of paying for it again.
//!
//! Only the model's replies are saved. The tool loop runs over them again, which rebuilds the history and repeats a
//! fixer's edits. A reply is used only for the very request that it answered.

use serde::{Deserialize, Serialize};

use super::{AgentStore, Interrupted};
use crate::domain::text::digest;
use crate::llm::{Conversation, Reply, Stop};

pub struct TurnCheckpoints<'a> {
    store: &'a dyn AgentStore,
    prefix: String,
    turn: usize,
    /// Every turn so far came from a checkpoint.
    is_replaying: bool,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint<R> {
    request: String,
    reply: R,
}

impl<'a> TurnCheckpoints<'a> {
    pub fn new(store: &'a dyn AgentStore, assignment_key: &str, model: &str) -> Self {
        Self {
            store,
            prefix: format!("turn/{}", digest([assignment_key, model])),
            turn: 0,
            is_replaying: true,
        }
    }

    /// The saved reply to the conversation's next request.
    pub async fn load(&mut self, conversation: &Conversation) -> Result<Option<Reply>, Interrupted> {
        if !self.is_replaying {
            return Ok(None);
        }
        let json = self.store.load(&self.key(self.turn)).await?;
        let saved = json.and_then(|json| serde_json::from_str::<Checkpoint<Reply>>(&json).ok());
        let reply =
            saved.filter(|saved| saved.request == conversation.fingerprint()).map(|saved| saved.reply);
        self.is_replaying = reply.is_some();
        Ok(reply)
    }

    pub fn next_turn(&mut self) {
        self.turn += 1;
    }

    pub async fn save(&self, conversation: &Conversation, reply: &Reply) -> Result<(), Interrupted> {
        // The operator may raise the server's context before the next attempt.
        if matches!(reply.stop, Stop::ContextFull | Stop::Truncated { .. }) {
            return Ok(());
        }
        let checkpoint = Checkpoint { request: conversation.fingerprint(), reply };
        let json = serde_json::to_string(&checkpoint).map_err(|error| Interrupted(error.to_string()))?;
        self.store.save(&self.key(self.turn), json).await
    }

    /// Makes the next attempt start over, since a failed conversation would fail again if it were replayed.
    pub async fn discard(&self) -> Result<(), Interrupted> {
        // Checkpoints cannot be deleted, so the first is overwritten with a value that does not parse.
        self.store.save(&self.key(0), String::new()).await
    }

    fn key(&self, turn: usize) -> String {
        format!("{}/{turn}", self.prefix)
    }
}
