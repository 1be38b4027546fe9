//! The webhook deliveries that were received, by GitHub's id, which a redelivery keeps.

use sqlx::FromRow;

use super::columns::text;
use super::query::sql;
use super::{Error, Tx};
use crate::domain::TaskId;

#[derive(FromRow)]
pub struct StoredDelivery {
    pub task_id: Option<TaskId>,
}

impl Tx {
    pub async fn delivery(&mut self, id: &str) -> Result<Option<StoredDelivery>, Error> {
        sql("SELECT task_id FROM deliveries WHERE id = $1").bind(text(id)).optional(self).await
    }

    pub async fn add_delivery(&mut self, id: &str, task: Option<TaskId>) -> Result<(), Error> {
        let insert = sql(
            "INSERT INTO deliveries (id, task_id, received_at) VALUES ($1, $2, {now}) ON CONFLICT DO NOTHING",
        );
        insert.bind(id).bind(task).execute(self).await
    }
}
