//! All that differs between SQLite and PostgreSQL once a connection is open.

use sqlx::migrate::Migrator;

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

    /// A query that counts 1 if the schema has been set up, and otherwise 0.
    pub fn count_repositories_tables(self) -> &'static str {
        match self {
            Self::Sqlite => "SELECT COUNT(*) FROM sqlite_master WHERE name = 'repositories'",
            Self::Postgres => "SELECT COUNT(to_regclass('repositories'))",
        }
    }

    /// Fills in `{now}`, the database's time in milliseconds, and `{skip_locked}`.
    pub fn expand(self, sql: &str) -> String {
        let (now, skip_locked) = match self {
            Self::Sqlite => ("CAST(unixepoch('subsec') * 1000 AS BIGINT)", ""),
            Self::Postgres => (
                "CAST(EXTRACT(EPOCH FROM statement_timestamp()) * 1000 AS BIGINT)",
                "FOR NO KEY UPDATE SKIP LOCKED",
            ),
        };
        sql.replace("{now}", now).replace("{skip_locked}", skip_locked)
    }
}
