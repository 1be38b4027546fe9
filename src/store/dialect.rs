//! All that differs between SQLite and PostgreSQL once a connection is open, and the values that both take.

use std::time::Duration;

use sqlx::any::AnyArguments;
use sqlx::migrate::Migrator;
use sqlx::{Any, AssertSqlSafe};

pub type Statement = sqlx::query::Query<'static, Any, AnyArguments>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Sqlite,
    Postgres,
}

impl Dialect {
    pub fn migrator(self) -> Migrator {
        match self {
            Self::Sqlite => sqlx::migrate!("migrations/sqlite"),
            Self::Postgres => sqlx::migrate!("migrations/postgres"),
        }
    }

    pub fn begin(self) -> &'static str {
        match self {
            Self::Sqlite => "BEGIN IMMEDIATE",
            Self::Postgres => "BEGIN ISOLATION LEVEL READ COMMITTED",
        }
    }

    /// Fills in `{now}`, `{skip_locked}` and `{entries}`, a table with a `value` for each entry of the JSON list in `$1`.
    /// The text is static, so nothing from outside can be part of it.
    pub fn statement(self, text: &'static str) -> Statement {
        let (now, skip_locked, entries) = match self {
            Self::Sqlite => ("CAST(unixepoch('subsec') * 1000 AS BIGINT)", "", "json_each($1)"),
            Self::Postgres => (
                "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)",
                "FOR NO KEY UPDATE SKIP LOCKED",
                "jsonb_array_elements(CAST($1 AS JSONB))",
            ),
        };
        sqlx::query(AssertSqlSafe(
            text.replace("{now}", now).replace("{skip_locked}", skip_locked).replace("{entries}", entries),
        ))
    }
}

/// PostgreSQL refuses text with a NUL in it.
pub fn text(value: &str) -> String {
    value.replace('\0', "\u{fffd}")
}

/// Capped far above any real amount, so that sums in the database cannot overflow.
pub fn integer(value: impl Into<u128>) -> i64 {
    value.into().min(1 << 46) as i64
}

pub fn millis(duration: Duration) -> i64 {
    integer(duration.as_millis())
}

/// A negative difference of times is no time at all.
pub fn duration(millis: i64) -> Duration {
    Duration::from_millis(millis.try_into().unwrap_or(0))
}
