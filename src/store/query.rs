//! One SQL statement with its parameters.

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::error::BoxDynError;
use sqlx::{Any, Arguments, AssertSqlSafe, Decode, Encode, FromRow, Type};

use super::error::Error;
use super::transaction::{Connection, Tx};
use crate::domain::Subject;

pub struct Query {
    text: &'static str,
    arguments: Result<AnyArguments, BoxDynError>,
}

/// The text is static, so nothing from outside can be part of it.
pub fn sql(text: &'static str) -> Query {
    Query { text, arguments: Ok(AnyArguments::default()) }
}

pub trait Decodable: for<'r> FromRow<'r, AnyRow> + Send {}
impl<T: for<'r> FromRow<'r, AnyRow> + Send> Decodable for T {}

impl Query {
    pub fn bind<'v>(self, value: impl Encode<'v, Any> + Type<Any>) -> Self {
        let arguments = self.arguments.and_then(|mut arguments| arguments.add(value).map(|()| arguments));
        Self { arguments, ..self }
    }

    /// Binds the repository's id and the pull request's number.
    pub fn bind_pull(self, subject: &Subject) -> Self {
        self.bind(subject.repository.id).bind(subject.pull)
    }

    /// Binds those two, the head and the base branch.
    pub fn bind_subject(self, subject: &Subject) -> Self {
        self.bind_pull(subject).bind(&subject.head).bind(&subject.base_branch)
    }

    /// Binds the repository's id and the head.
    pub fn bind_commit(self, subject: &Subject) -> Self {
        self.bind(subject.repository.id).bind(&subject.head)
    }

    pub async fn execute(self, tx: &mut Tx) -> Result<(), Error> {
        self.count_changes(tx).await.map(drop)
    }

    /// Returns the number of rows changed.
    pub async fn count_changes(self, tx: &mut Tx) -> Result<u64, Error> {
        let query = self.build(tx)?;
        let result = match &mut tx.connection {
            Connection::Transaction(transaction) => query.execute(&mut **transaction).await,
            Connection::Pool(pool) => query.execute(&*pool).await,
        };
        Ok(result?.rows_affected())
    }

    pub async fn all<T: Decodable>(self, tx: &mut Tx) -> Result<Vec<T>, Error> {
        let query = self.build(tx)?;
        let rows = match &mut tx.connection {
            Connection::Transaction(transaction) => query.fetch_all(&mut **transaction).await,
            Connection::Pool(pool) => query.fetch_all(&*pool).await,
        };
        Ok(rows?.iter().map(T::from_row).collect::<Result<_, _>>()?)
    }

    pub async fn optional<T: Decodable>(self, tx: &mut Tx) -> Result<Option<T>, Error> {
        Ok(self.all(tx).await?.pop())
    }

    pub async fn one<T: Decodable>(self, tx: &mut Tx) -> Result<T, Error> {
        self.optional(tx).await?.ok_or(Error::NOT_FOUND)
    }

    /// The first column of every row.
    pub async fn values<T: for<'r> Decode<'r, Any> + Type<Any> + Send>(
        self,
        tx: &mut Tx,
    ) -> Result<Vec<T>, Error> {
        Ok(self.all::<(T,)>(tx).await?.into_iter().map(|(value,)| value).collect())
    }

    pub async fn optional_value<T>(self, tx: &mut Tx) -> Result<Option<T>, Error>
    where
        T: for<'r> Decode<'r, Any> + Type<Any> + Send,
    {
        Ok(self.values(tx).await?.pop())
    }

    pub async fn value<T: for<'r> Decode<'r, Any> + Type<Any> + Send>(self, tx: &mut Tx) -> Result<T, Error> {
        self.optional_value(tx).await?.ok_or(Error::NOT_FOUND)
    }

    pub async fn exists(self, tx: &mut Tx) -> Result<bool, Error> {
        Ok(self.optional::<()>(tx).await?.is_some())
    }

    fn build(self, tx: &Tx) -> Result<sqlx::query::Query<'static, Any, AnyArguments>, Error> {
        let arguments = self.arguments.map_err(sqlx::Error::Encode)?;
        Ok(sqlx::query_with(AssertSqlSafe(tx.store.0.dialect.expand(self.text)), arguments))
    }
}
