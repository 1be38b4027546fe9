//! People's edits to a review's wording. Each revision holds all edits so far, and rows are only ever added.

use sqlx::FromRow;

use super::columns::{Json, text};
use super::query::sql;
use super::{Error, Tx};
use crate::domain::TaskId;
use crate::domain::document::{Edits, Revision};

#[derive(FromRow)]
struct RevisionRow {
    number: i64,
    author: String,
    amendment: Option<String>,
    edits: Json<Edits>,
    made_at: i64,
}

impl Tx {
    /// Oldest first.
    pub async fn revisions(&mut self, review: TaskId) -> Result<Vec<Revision>, Error> {
        let rows = sql("SELECT * FROM revisions WHERE review_id = $1 ORDER BY number")
            .bind(review)
            .all(self)
            .await?;
        let revision = |RevisionRow { number, author, amendment, edits, made_at }| Revision {
            number,
            author,
            amendment,
            edits: edits.0,
            made_at,
        };
        Ok(rows.into_iter().map(revision).collect())
    }

    pub async fn add_revision(&mut self, review: TaskId, revision: &Revision) -> Result<(), Error> {
        sql("INSERT INTO revisions (review_id, number, author, amendment, edits, made_at)
             VALUES ($1, $2, $3, $4, $5, $6)")
        .bind(review)
        .bind(revision.number)
        .bind(&revision.author)
        .bind(revision.amendment.as_deref().map(text))
        .bind(Json(&revision.edits))
        .bind(revision.made_at)
        .execute(self)
        .await
    }
}
