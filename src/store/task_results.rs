//! What a task other than a review has produced so far, such as a fix's report.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::columns::Json;
use super::query::sql;
use super::{Error, Lease, Store, Tx};
use crate::domain::job::JobKind;
use crate::domain::{StageUsage, Subject, TaskId};

impl Tx {
    /// A result that lists `stages` gets the usage of all the task's attempts.
    pub async fn result<T: DeserializeOwned>(&mut self, task: TaskId) -> Result<Option<T>, Error> {
        let select = sql("SELECT json FROM task_results WHERE task_id = $1").bind(task);
        let Some(Json::<Value>(mut result)) = select.optional_value(self).await? else { return Ok(None) };
        let usage = self.usage(task).await?;
        if !usage.is_empty()
            && let Some(stages) = result.get_mut("stages")
        {
            let timed: Vec<StageUsage> = serde_json::from_value(stages.take())?;
            result["stages"] = json!(usage.stages(&timed));
            result["usage"] = json!(usage.total());
        }
        Ok(serde_json::from_value(result)?)
    }

    /// The result's `outcome`, if it has one, becomes the task's.
    pub async fn save_result(&mut self, task: TaskId, result: &impl Serialize) -> Result<(), Error> {
        let result = serde_json::to_value(result)?;
        self.set_outcome(task, result["outcome"].as_str()).await?;
        let upsert = sql("INSERT INTO task_results (task_id, json) VALUES ($1, $2)
             ON CONFLICT (task_id) DO UPDATE SET json = $2");
        upsert.bind(task).bind(Json(result)).execute(self).await
    }

    /// The last 20 results of this kind for the subject's pull request and head, newest first.
    pub async fn results_of_head<T>(&mut self, kind: JobKind, subject: &Subject) -> Result<Vec<T>, Error>
    where
        T: DeserializeOwned + Send,
    {
        let select = sql("SELECT json FROM task_results JOIN tasks ON id = task_id
             WHERE repo_id = $1 AND head = $2 AND pull_number = $3 AND kind = $4 ORDER BY id DESC LIMIT 20");
        let results = select.bind_commit(subject).bind(subject.pull).bind(kind).values(self).await?;
        Ok(results.into_iter().map(|Json(result)| result).collect())
    }

    /// The last 100 results of this kind for the subject's pull request, each with its task, newest first.
    pub async fn results_of_pull<T>(
        &mut self,
        kind: JobKind,
        subject: &Subject,
    ) -> Result<Vec<(TaskId, T)>, Error>
    where
        T: DeserializeOwned + Send + Unpin,
    {
        let select = sql(
            "SELECT id, json FROM task_results JOIN tasks ON id = task_id
             WHERE listed = 1 AND repo_id = $1 AND pull_number = $2 AND kind = $3 ORDER BY id DESC LIMIT 100",
        );
        let results: Vec<(TaskId, Json<T>)> = select.bind_pull(subject).bind(kind).all(self).await?;
        Ok(results.into_iter().map(|(task, Json(result))| (task, result)).collect())
    }
}

impl Store {
    pub async fn save_result(&self, lease: &Lease, result: &impl Serialize) -> Result<(), Error> {
        lease.flush_usage().await;
        let mut tx = self.begin_leased(lease).await?;
        tx.save_result(lease.task.id, result).await?;
        tx.commit().await
    }
}
