//! The conversations of a task's agents.

use sqlx::FromRow;

use super::columns::{Json, text};
use super::lease::BufferedStep;
use super::query::sql;
use super::{Error, Lease, Store, Tx};
use crate::domain::transcript::{Conversation, Step, StepKind};
use crate::domain::{TaskId, Usage};

/// In one read. A briefing is stored once, but is read once for each agent.
const MAX_READ_BYTES: usize = 32 << 20;
const LEFT_OUT: &str = "[Left out for its size. Ask for one agent's conversation.]";

#[derive(FromRow)]
struct StepRow {
    conversation: i64,
    agent: String,
    model: String,
    kind: StepKind,
    tool: Option<String>,
    digest: String,
    usage: Option<Json<Usage>>,
}

impl Tx {
    pub(super) async fn save_buffered_steps(&mut self, lease: &Lease) -> Result<(), Error> {
        let steps = std::mem::take(&mut lease.events.lock().steps);
        for BufferedStep { conversation, step, digest } in steps {
            let insert = sql(
                "INSERT INTO transcript_texts (task_id, digest, content) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING",
            );
            insert.bind(lease.task.id).bind(&digest).bind(text(&step.text)).execute(self).await?;
            sql("INSERT INTO transcript_steps (task_id, number, conversation, agent, model, kind, tool, digest, usage)
                 SELECT $1, COALESCE(MAX(number), 0) + 1, $2, $3, $4, $5, $6, $7, $8 FROM transcript_steps WHERE task_id = $1")
            .bind(lease.task.id)
            .bind(conversation.id)
            .bind(text(&conversation.agent))
            .bind(text(&conversation.model))
            .bind(step.kind)
            .bind(step.tool.as_deref().map(text))
            .bind(digest)
            .bind(step.usage.map(Json))
            .execute(self)
            .await?;
        }
        Ok(())
    }
}

impl Store {
    pub async fn has_transcript(&self, task: TaskId) -> Result<bool, Error> {
        sql("SELECT 1 FROM transcript_steps WHERE task_id = $1 LIMIT 1")
            .bind(task)
            .exists(&mut self.read())
            .await
    }

    /// The task's conversations in the order in which they began, with their usage but without their steps.
    pub async fn conversation_list(&self, task: TaskId) -> Result<Vec<Conversation>, Error> {
        let conversations = self.step_rows(task, None).await?;
        Ok(conversations.iter().filter_map(|rows| conversation(rows)).collect())
    }

    /// The same with their steps, for one agent or for all.
    pub async fn conversations(&self, task: TaskId, agent: Option<&str>) -> Result<Vec<Conversation>, Error> {
        let mut conversations = Vec::new();
        let mut bytes = 0;
        for rows in self.step_rows(task, agent).await? {
            let Some(mut conversation) = conversation(&rows) else { continue };
            for StepRow { kind, tool, digest, usage, .. } in rows {
                let mut text = LEFT_OUT.to_owned();
                if bytes < MAX_READ_BYTES {
                    let select =
                        sql("SELECT content FROM transcript_texts WHERE task_id = $1 AND digest = $2");
                    // It is absent if it is being pruned.
                    text = select
                        .bind(task)
                        .bind(digest)
                        .optional_value(&mut self.read())
                        .await?
                        .unwrap_or_default();
                }
                bytes += text.len();
                conversation.steps.push(Step { kind, tool, text, usage: usage.map(|Json(usage)| usage) });
            }
            conversations.push(conversation);
        }
        Ok(conversations)
    }

    /// Grouped by conversation.
    async fn step_rows(&self, task: TaskId, agent: Option<&str>) -> Result<Vec<Vec<StepRow>>, Error> {
        let select = sql("SELECT * FROM transcript_steps
             WHERE task_id = $1 AND (CAST($2 AS TEXT) IS NULL OR agent = $2)
             ORDER BY MIN(number) OVER (PARTITION BY conversation), number");
        let mut groups: Vec<Vec<StepRow>> = Vec::new();
        for row in select.bind(task).bind(agent.map(text)).all::<StepRow>(&mut self.read()).await? {
            match groups.last_mut() {
                Some(group) if group[0].conversation == row.conversation => group.push(row),
                _ => groups.push(vec![row]),
            }
        }
        Ok(groups)
    }
}

fn conversation(rows: &[StepRow]) -> Option<Conversation> {
    let StepRow { agent, model, .. } = rows.first()?;
    let usage = rows.iter().filter_map(|row| Some(row.usage.as_ref()?.0)).sum();
    Some(Conversation { agent: agent.clone(), model: model.clone(), usage, steps: Vec::new() })
}
