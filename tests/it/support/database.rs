//! The service's database: its own SQLite file, or a new PostgreSQL database if `TEST_POSTGRES_URL` is set.
//!
//! Tests look into it only for what GitHub cannot show: that nothing was stored, or that no work is left.

use std::path::Path;

use sqlx::{AnyConnection, AssertSqlSafe, Connection};
use url::Url;

pub struct Database {
    url: String,
    postgres: Option<Postgres>,
}

struct Postgres {
    server: String,
    name: String,
}

impl Database {
    pub async fn create(data_dir: &Path) -> Self {
        sqlx::any::install_default_drivers();
        let Ok(server) = std::env::var("TEST_POSTGRES_URL") else {
            return Self {
                url: format!("sqlite://{}?mode=ro", data_dir.join("tribunal.db").display()),
                postgres: None,
            };
        };
        let name = format!("tribunal_test_{:016x}", rand::random::<u64>());
        execute(&server, format!("CREATE DATABASE {name}")).await.expect("TEST_POSTGRES_URL does not work");
        let mut url = Url::parse(&server).unwrap();
        url.set_path(&name);
        Self { url: url.into(), postgres: Some(Postgres { server, name }) }
    }

    /// The TOML that points the service here.
    pub fn settings(&self) -> String {
        self.postgres.as_ref().map(|_| format!("database_url = '{}'", self.url)).unwrap_or_default()
    }

    /// Counts the rows of `SELECT … FROM {rows}`.
    pub async fn count(&self, rows: &str) -> i64 {
        let mut connection = AnyConnection::connect(&self.url).await.unwrap();
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {rows}")));
        let count = query.fetch_one(&mut connection).await.unwrap();
        connection.close().await.unwrap();
        count
    }
}

async fn execute(url: &str, statement: String) -> sqlx::Result<()> {
    let mut connection = AnyConnection::connect(url).await?;
    sqlx::raw_sql(AssertSqlSafe(statement)).execute(&mut connection).await?;
    connection.close().await
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let removal = execute(&self.server, format!("DROP DATABASE {} WITH (FORCE)", self.name));
        // The test's own runtime cannot be entered from a destructor.
        let run = || tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(removal);
        if let Ok(Err(error)) = std::thread::scope(|scope| scope.spawn(run).join()) {
            eprintln!("the test's database was left behind: {error}");
        }
    }
}
